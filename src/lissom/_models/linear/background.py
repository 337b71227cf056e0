"""Answering Ctrl-C during LAPACK calls, which cannot be interrupted."""

import atexit
import sys
import threading
from collections.abc import Callable
lazy from concurrent.futures import CancelledError, Future, wait

from lissom._kernels.interrupt import interrupt_handler, poll_interrupt
from lissom._run.blas import inherit_blas_limit

POLL_SECONDS = 0.05


def run_in_background[T](task: Callable[[], T]) -> T:
    """Run `task` in a thread, and wait. After Ctrl-C, the thread ends at its next poll."""
    future, is_cancelled = Future[T](), threading.Event()

    def check_cancelled() -> None:
        if is_cancelled.is_set():
            raise CancelledError

    def run_task() -> None:
        interrupt_handler.callback = check_cancelled
        try:
            future.set_result(task())
        except BaseException as error:
            future.set_exception(error)

    thread = threading.Thread(target=inherit_blas_limit(run_task), name="lissom", daemon=True)
    try:
        thread.start()
        while not wait([future], POLL_SECONDS).done:
            poll_interrupt()
    except BaseException:
        is_cancelled.set()
        atexit.register(_join_before_exit, thread)
        raise
    thread.join()
    return future.result()


def _join_before_exit(thread: threading.Thread) -> None:
    """Wait, since unloading BLAS under a running call would crash.

    A script that did not catch Ctrl-C need not wait: Python ends it by a signal, before unloading.
    """
    is_interrupted = isinstance(getattr(sys, "last_exc", None), KeyboardInterrupt)
    if thread.is_alive() and (hasattr(sys, "ps1") or not is_interrupted):
        thread.join()
