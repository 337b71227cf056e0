"""The search of `scalar_search.pxd` for many curves, for callers that score in Python."""

from libc.math cimport INFINITY, NAN, exp, log, round
from libcpp.vector cimport vector

from lissom._kernels.core.buffers cimport get_doubles, get_writable_doubles
from lissom._kernels.core.scalar_search cimport (
    MAX_TRIALS,
    ScalarSearch,
    find_best_index,
    propose_trial,
    record_trial,
)


cdef bint has_tried(const ScalarSearch* search, double trial) noexcept nogil:
    cdef int i
    for i in range(search.count):
        if abs(search.position[i] - trial) < 1e-12:
            return True
    return False


cdef double propose_nearby_integer(const ScalarSearch* search) noexcept nogil:
    """An untried integer near the best trial, since scores are nonsmooth at small integers."""
    cdef double best = round(exp(search.position[find_best_index(search)])), trial
    cdef double low = search.position[search.count - 1], high = search.position[0]
    cdef int step
    for step in range(2, 80 if best < 1000 else 0):
        trial = log(max(best + (step // 2) * (1 if step % 2 else -1), 1.0))
        if low < trial < high and not has_tried(search, trial):
            return trial
    return NAN


cdef double propose_gap_midpoint(const ScalarSearch* search) noexcept nogil:
    """The midpoint of the interval with the least Lipschitz lower bound (Shubert 1972)."""
    cdef double width, lower_bound, min_bound = INFINITY, trial = NAN
    cdef int i
    for i in range(1, search.count):
        width = search.position[i - 1] - search.position[i]
        lower_bound = 0.5 * (search.score[i - 1] + search.score[i]) - 0.5 * min(width, 0.3)
        if width > 0.02 and lower_bound < min_bound:
            min_bound, trial = lower_bound, search.position[i] + 0.5 * width
    return trial


cdef class BatchSearch:
    cdef vector[ScalarSearch] searches
    cdef bint is_nonsmooth

    def __init__(self, Py_ssize_t count, bint is_integer, bint is_nonsmooth):
        cdef Py_ssize_t c
        self.is_nonsmooth = is_nonsmooth
        self.searches.resize(count)
        for c in range(count):
            self.searches[c].is_integer = is_integer

    def record_trials(self, settings, scores):
        cdef Py_ssize_t c, count = self.searches.size()
        cdef const double* setting = get_doubles(settings, count)
        cdef const double* score = get_doubles(scores, count)
        cdef ScalarSearch* search
        with nogil:
            for c in range(count):
                search = &self.searches[c]
                if setting[c] > 0 and search.count < MAX_TRIALS:
                    if not has_tried(search, log(setting[c])):
                        record_trial(search, log(setting[c]), log(score[c]))

    def propose_trials(self, settings):
        cdef Py_ssize_t c, active_count = 0, count = self.searches.size()
        cdef double* setting = get_writable_doubles(settings, count)
        cdef ScalarSearch* search
        cdef double trial
        with nogil:
            for c in range(count):
                search = &self.searches[c]
                trial = propose_trial(search) if search.count else NAN
                if trial != trial and search.count and self.is_nonsmooth:
                    trial = (
                        propose_nearby_integer(search) if search.is_integer
                        else propose_gap_midpoint(search)
                    )
                setting[c] = round(exp(trial)) if search.is_integer else exp(trial)
                active_count += trial == trial
        return active_count

    def write_best(self, settings):
        cdef Py_ssize_t c, count = self.searches.size()
        cdef double* setting = get_writable_doubles(settings, count)
        cdef ScalarSearch* search
        for c in range(count):
            search = &self.searches[c]
            if not search.count:
                setting[c] = NAN
            elif self.is_nonsmooth:
                setting[c] = exp(search.position[find_best_index(search)])
            else:
                propose_trial(search)  # updates search.minimiser
                setting[c] = exp(search.minimiser)
            if search.is_integer:
                setting[c] = round(setting[c])
