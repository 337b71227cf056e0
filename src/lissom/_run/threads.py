"""Threads that run kernels over ranges of curves or rows.

Threads exist only during one job, so a fork never inherits any. The ranges depend only on the
data, so the number of threads never changes a result.
"""

import threading
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from lissom._kernels.interrupt import interrupt_handler
from lissom._kernels.records import Indices
from lissom._run.blas import inherit_blas_limit
from lissom._run.cores import count_usable_cores
from lissom._run.progress import ProgressBar
from lissom._run.validation import InputError, is_integer, validate_boolean

# The cost of one part: a smaller one is dominated by overhead, and a larger one delays Ctrl-C.
MIN_PART_NANOSECONDS = 250_000
MAX_PART_NANOSECONDS = 8_000_000
TARGET_PART_COUNT = 64


def _compute_part_size(size: int, cost: float) -> int:
    nanoseconds = max(size * cost / TARGET_PART_COUNT, MIN_PART_NANOSECONDS)
    return max(1, int(min(nanoseconds, MAX_PART_NANOSECONDS) / cost))


def split_rows(size: int, cost: float, min_nanoseconds: float = 0) -> list[slice]:
    """Split `size` items of about `cost` nanoseconds each into equal ranges."""
    count = max(1, size // max(_compute_part_size(size, cost), int(min_nanoseconds / cost)))
    return [slice(size * k // count, size * (k + 1) // count) for k in range(count)]


def split_curves(starts: Indices, cost: float) -> list[slice]:
    """Split curves into ranges, given that a row takes about `cost` nanoseconds."""
    count = len(starts) - 1
    if count == 1 or (size := int(starts[count])) * cost < 2 * MIN_PART_NANOSECONDS:
        return [slice(0, count)]
    step = _compute_part_size(size, cost)
    # Ranges of short curves start at multiples of 8, which fills the SIMD lanes.
    alignment = 8 if size < count * 32768 else 1
    cuts = np.searchsorted(starts, np.arange(step, size, step)) // alignment * alignment
    return [slice(a, b) for a, b in pairwise(sorted({0, count, *cuts.tolist()}))]


class Runner(NamedTuple):
    """Execution options: `n_jobs` and `progress`."""

    n_jobs: int | None = None
    progress: bool | None = None

    @classmethod
    def from_arguments(cls, n_jobs: Any, progress: object) -> Runner:
        if n_jobs is None and progress is None:
            return DEFAULT_RUNNER
        enabled = None if progress is None else validate_boolean(progress, "progress")
        if n_jobs is None:
            return cls(None, enabled)
        if not is_integer(n_jobs) or (count := int(n_jobs)) == 0:
            error = InputError if is_integer(n_jobs) else TypeError
            raise error(f"n_jobs must be a nonzero integer or None; got {n_jobs!r}.")
        if count < -1:  # as in joblib, -2 leaves one core free
            count = max(1, count_usable_cores() + 1 + count)
        return cls(None if count == -1 else count, enabled)

    @property
    def quiet(self) -> Runner:
        """The runner for auxiliary jobs, which show a progress bar only after a delay."""
        return Runner(self.n_jobs, None) if self.progress else self

    def map[T](
        self, task: Callable[[slice], T], parts: Sequence[slice], unit: str = "curves"
    ) -> list[T]:
        """Run `task` on each part, in parallel, and return the results in order."""
        if len(parts) <= 1 and not self.progress:
            return [task(parts[0])] if parts else []
        thread_count = min(self.n_jobs or count_usable_cores(), len(parts))
        total = sum(part.stop - part.start for part in parts)
        return _Job(task, parts, ProgressBar(total, f" {unit}", self.progress)).run(thread_count)

    def map_items[S, T](self, task: Callable[[S], T], items: Sequence[S], unit: str) -> list[T]:
        """Like `map`, with one part for each item."""
        parts = [slice(index, index + 1) for index in range(len(items))]
        return self.map(lambda part: task(items[part.start]), parts, unit)


DEFAULT_RUNNER = Runner()
SERIAL_RUNNER = Runner(1, False)  # for the work inside one part of a job


class _StoppedError(Exception):
    """Unwinds a thread whose job has failed elsewhere."""


class _Job[T]:
    """One call of `Runner.map`. The calling thread also processes parts, and updates the bar."""

    def __init__(
        self, task: Callable[[slice], T], parts: Sequence[slice], bar: ProgressBar
    ) -> None:
        self._task, self._bar = task, bar
        self._pending = iter(enumerate(parts))
        self._lock = threading.Lock()
        self._results: dict[int, T] = {}
        self._completed_count = 0
        self._failure: BaseException | None = None
        self._calling_thread = threading.get_ident()

    def run(self, thread_count: int) -> list[T]:
        target = inherit_blas_limit(self._process_parts)
        workers = [threading.Thread(target=target, name="lissom") for _ in range(thread_count - 1)]
        try:
            for worker in workers:
                worker.start()
            self._process_parts()
            for worker in workers:
                while worker.is_alive():
                    worker.join(0.1)
            if self._failure is not None:
                raise self._failure
            self._bar.update_count(self._completed_count)
        except BaseException as error:
            self._failure = error
            raise
        finally:
            self._bar.close()
        return [self._results[index] for index in range(len(self._results))]

    def _poll(self) -> None:
        if self._failure is not None:
            raise _StoppedError
        if threading.get_ident() == self._calling_thread:
            self._bar.update_count(self._completed_count)

    def _process_parts(self) -> None:
        previous_callback, interrupt_handler.callback = interrupt_handler.callback, self._poll
        try:
            while True:
                self._poll()
                with self._lock:
                    index, part = next(self._pending, (0, None))
                if part is None:
                    return
                self._results[index] = self._task(part)
                with self._lock:
                    self._completed_count += part.stop - part.start
        except _StoppedError:
            pass
        except BaseException as error:
            self._failure = self._failure or error
        finally:
            interrupt_handler.callback = previous_callback
