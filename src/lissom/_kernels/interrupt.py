"""Cooperative cancellation of long-running kernels."""

import threading
from collections.abc import Callable


class _InterruptHandler(threading.local):
    callback: Callable[[], None] | None = None


interrupt_handler = _InterruptHandler()


def poll_interrupt() -> None:
    """Raise if this thread's job was stopped. Kernels call this every few milliseconds.

    In the main thread, running any Python code is what lets Ctrl-C be raised.
    """
    if interrupt_handler.callback is not None:
        interrupt_handler.callback()
