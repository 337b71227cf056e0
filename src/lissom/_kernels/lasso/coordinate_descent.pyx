"""The lasso path by coordinate descent with warm starts (Friedman, Hastie and Tibshirani, 2010)."""

from lissom._kernels.core.buffers cimport fill_array, get_doubles, get_writable_doubles
from lissom._kernels.lasso.active_set cimport ActiveSet
from lissom._kernels.lasso.active_set_newton cimport compute_tie_threshold, solve_at_threshold
from lissom._kernels.lasso.minimum_norm cimport write_minimum_norm
from lissom._kernels.lasso.working_set cimport LassoProblem, WorkingSet, initialize_working_set


def solve_path(problem, lam, coef):
    cdef LassoProblem x
    cdef WorkingSet work
    cdef ActiveSet active
    cdef Py_ssize_t step, operation_count = 0, step_count = len(lam)
    cdef Py_ssize_t first_output = step_count - len(coef)
    cdef size_t k
    cdef bint converged = True, is_unique = True
    x.size, x.rows, x.yy = len(problem.norm), len(problem.w), problem.yy
    x.matrix = get_doubles(problem.matrix, x.size * (x.rows or x.size))
    x.w, x.y = get_doubles(problem.w, x.rows), get_doubles(problem.y, x.rows)
    x.centre, x.norm = get_doubles(problem.centre, x.size), get_doubles(problem.norm, x.size)
    x.penalty_factor = get_doubles(problem.penalty_factor, x.size)
    x.xy = get_doubles(problem.xy, x.size)
    cdef const double* penalty = get_doubles(lam, step_count)
    cdef double* out = get_writable_doubles(coef, len(coef) * x.size)
    if first_output < 0:
        raise ValueError(f"coef has {len(coef)} rows, but lam has only {step_count} values.")
    with nogil:
        initialize_working_set(&work, &x)
        fill_array(out, (step_count - first_output) * x.size, 0)
        for step in range(step_count):
            converged &= solve_at_threshold(&work, &active, &x, penalty[step] / 2, &operation_count)
            if step < first_output:
                continue
            for k in range(work.indices.size()):
                out[work.indices[k]] = work.beta[k]
            is_unique = not converged or write_minimum_norm(
                &work, &active, &x, compute_tie_threshold(penalty[step] / 2), out
            )
            out += x.size
    return converged, is_unique
