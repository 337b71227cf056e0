"""Limiting BLAS to one thread while lissom's own threads work.

The limit of MKL, and of OpenBLAS on OpenMP, belongs to a thread, so each thread sets its own. Any
other limit belongs to the process: the first of several concurrent calls sets it, and the last
restores it.
"""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from typing import Any

lazy from threadpoolctl import ThreadpoolController

_is_limited = ContextVar("is_limited", default=False)


@cache
def _find_libraries() -> tuple[Any, Any]:
    """Return controllers of the libraries with a per-thread and with a process-wide limit."""
    import_module("scipy.linalg")  # loads SciPy's own BLAS
    blas = ThreadpoolController().select(user_api="blas")
    paths: dict[bool, list[str]] = {True: [], False: []}
    for info in blas.info():
        is_per_thread = info["internal_api"] == "mkl" or info.get("threading_layer") == "openmp"
        paths[is_per_thread].append(info["filepath"])
    return blas.select(filepath=paths[True]), blas.select(filepath=paths[False])


class _ProcessLimit:
    """A reference-counted limit on the libraries whose thread count is process-wide."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders: set[object] = set()
        self._original_counts: dict[Any, int] = {}

    def acquire(self, holder: object) -> None:
        with self._lock:
            self._holders.add(holder)
            for library in _find_libraries()[1].lib_controllers:
                if (count := library.num_threads) != 1:
                    self._original_counts[library] = count
                    _set_thread_count(library, 1)
                    if library.num_threads != 1:  # the caller's limit in another thread prevails
                        del self._original_counts[library]

    def release(self, holder: object) -> None:
        with self._lock:
            self._holders.discard(holder)
            while self._original_counts and not self._holders:
                library, count = self._original_counts.popitem()
                if library.num_threads == 1:  # otherwise the caller has set it since
                    _set_thread_count(library, count)

    def reset_after_fork(self) -> None:
        """Release the limit of the parent's threads, which the child does not have."""
        self._lock, self._holders = threading.Lock(), set()
        self.release(None)


def _set_thread_count(library: Any, count: int) -> None:
    # The thread that sets OpenBLAS's limit owns it, and other threads' limits are ignored, until
    # its outermost `with` block of threadpoolctl ends. A block on no libraries restores nothing.
    with _find_libraries()[1].select(filepath=[]).limit():
        library.set_num_threads(count)


_process_limit = _ProcessLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_process_limit.reset_after_fork)


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread, here and in the worker threads of `Runner`."""
    holder = object()
    try:
        _process_limit.acquire(holder)
        with _find_libraries()[0].limit(limits=1), _is_limited.set(True):
            yield
    finally:
        _process_limit.release(holder)


def inherit_blas_limit(target: Callable[[], None]) -> Callable[[], None]:
    """Wrap the target of a new thread, so that it runs under the current thread's limit."""
    return limit_blas_threads()(target) if _is_limited.get() else target
