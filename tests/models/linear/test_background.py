"""Large factorisations run in a thread, so that the caller can be interrupted."""

import subprocess
import sys
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lissom
from lissom._kernels.interrupt import interrupt_handler
from lissom._models.linear import qr, ridge
from tests.models.linear.conftest import make_regression

X, Y, _ = make_regression(30, 9)


def test_an_interrupt_does_not_wait_for_the_svd(monkeypatch):
    has_started, is_released, svd, completed = (
        threading.Event(),
        threading.Event(),
        np.linalg.svd,
        [],
    )

    def compute_blocked_svd(*args, **kwargs):
        has_started.set()
        completed.append(is_released.wait(10))
        return svd(*args, **kwargs)

    def interrupt_once_started():
        if has_started.is_set():
            raise KeyboardInterrupt

    monkeypatch.setattr(ridge, "MAX_FOREGROUND_WORK", 0)
    monkeypatch.setattr(np.linalg, "svd", compute_blocked_svd)
    monkeypatch.setattr(interrupt_handler, "callback", interrupt_once_started)
    with pytest.raises(KeyboardInterrupt):
        lissom.ridge(X, Y)
    assert not completed
    (worker,) = (thread for thread in threading.enumerate() if thread.name == "lissom")
    is_released.set()
    worker.join(10)
    assert not worker.is_alive()


EXIT_SCRIPT = """
import signal, time
from lissom._models.linear.background import run_in_background

def compute():
    signal.raise_signal(signal.SIGINT)
    time.sleep({seconds})
    print("completed")

signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    run_in_background(compute)
except {caught}:
    pass
"""


@pytest.mark.parametrize(
    ("caught", "seconds", "expected"), [("KeyboardInterrupt", 0.5, "completed"), ("()", 30, "")]
)
@pytest.mark.slow
def test_exit_waits_for_the_thread_unless_ctrl_c_ends_the_script(caught, seconds, expected):
    script = EXIT_SCRIPT.format(caught=caught, seconds=seconds)
    result = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=False
    )
    assert result.stdout.strip() == expected
    assert ("KeyboardInterrupt" in result.stderr) == (not expected)


def test_the_paths_for_large_matrices_give_the_same_results_and_errors(monkeypatch):
    expected = lissom.ols(X, Y).cov
    monkeypatch.setattr(ridge, "MAX_FOREGROUND_WORK", 0)
    monkeypatch.setattr(qr, "MAX_INVERSE_BLOCK", 2)
    assert_allclose(lissom.ols(X, Y).cov, expected)
    with pytest.raises(lissom.InputError, match="range of column"):
        lissom.ols(1e200 * X, Y)
