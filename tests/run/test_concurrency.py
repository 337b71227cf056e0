"""Threads, forks, interruption, progress and instruction sets."""

import ctypes
import gc
import inspect
import itertools
import os
import platform
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lissom
from lissom._kernels import AVAILABLE, interrupt
from lissom._run import progress
from lissom._run.threads import Runner
from tests.run.workloads import CALLS
from tests.synthetic_data import Y0, U, make_curve, make_curves


def run_python(code, **environment):
    return subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )


def test_every_public_name_is_found():
    assert all(hasattr(lissom, name) for name in dir(lissom))
    assert not hasattr(lissom, "smoothing_splines")


def test_importing_loads_no_other_library():
    loaded = run_python("import sys, lissom; print(*sys.modules)").stdout.split()
    assert "lissom" in loaded
    assert not {"scipy", "pandas", "narwhals", "tqdm", "matplotlib", "formulaic"} & set(loaded)


@pytest.mark.parametrize("name", AVAILABLE)
@pytest.mark.slow
def test_instruction_sets_agree(name, tmp_path):
    code = f"""
import numpy, lissom
from tests.run.workloads import CALLS
lissom.show_config()
numpy.savez({str(tmp_path / "out")!r}, **{{key: call(70, 45)() for key, call in CALLS.items()}})
"""
    assert f"instruction set: {name}" in run_python(code, LISSOM_INSTRUCTION_SET=name).stdout
    with np.load(tmp_path / "out.npz") as actual:
        for key, call in CALLS.items():
            assert_allclose(actual[key], call(70, 45)(), atol=1e-7, err_msg=key)


def test_an_unknown_instruction_set_is_rejected():
    assert "runs only baseline" in run_python("import lissom", LISSOM_INSTRUCTION_SET="z80").stderr


def test_a_warning_is_attributed_to_the_caller():
    with pytest.warns(lissom.FitWarning) as record:
        lissom.smoothing_spline(U, [Y0, Y0 * np.nan])
    assert record[0].filename == __file__


def test_small_jobs_start_no_thread(monkeypatch):
    monkeypatch.delattr(threading.Thread, "start")
    assert lissom.smoothing_spline(*make_curves(20, 50), n_jobs=4).se(0.5).shape == (20,)


def test_a_failure_in_a_thread_reaches_the_caller():
    def task(part):
        return 1 / (part.start - 5)

    with pytest.raises(ZeroDivisionError):
        Runner(3).map(task, [slice(k, k + 1) for k in range(9)])


@pytest.mark.slow
def test_calls_from_many_threads():
    x, y = make_curves(600, 60)
    shared = lissom.smoothing_spline(x, y)
    with ThreadPoolExecutor(6) as pool:
        results = pool.map(lambda _: [lissom.smoothing_spline(x, y).se(x), shared.se(x)], range(12))
        for private_result, shared_result in results:
            assert_array_equal(private_result, shared_result)


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.slow
def test_every_method_from_many_threads(name):
    """Each thread also queries a shared fit, whose statistics are computed on first use."""
    call = CALLS[name]
    expected, shared = call(100, 40)(), call(100, 40)
    with ThreadPoolExecutor(6) as pool:
        for shared_result, private_result in pool.map(
            lambda _: (shared(), call(100, 40)()), range(6)
        ):
            assert_allclose(shared_result, expected, rtol=1e-9, atol=1e-12)
            assert_allclose(private_result, expected, rtol=1e-9, atol=1e-12)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.slow
def test_every_method_after_a_fork():
    code = """
import os, signal, numpy
from tests.run.workloads import CALLS
fit = lambda: [call(600, 40, n_jobs=2)() for call in CALLS.values()]
before = fit()
if os.fork() == 0:
    signal.alarm(200)
    os._exit(int(not all(map(numpy.allclose, fit(), before))))
print(os.wait()[1])
"""
    assert run_python(code).stdout == "0\n"


@pytest.mark.usefixtures("sigint_handler")
@pytest.mark.parametrize("name", CALLS)
@pytest.mark.slow
def test_every_method_after_ctrl_c(name):
    """Raise SIGINT at increasingly late calls within lissom, until the job completes."""

    def run_job():
        return CALLS[name](100, 40, n_jobs=2)()

    def signal_at_target_call(frame, event, _):
        is_in_lissom = event == "call" and frame.f_globals.get("__name__", "").startswith("lissom.")
        if (
            is_in_lissom
            and not frame.f_code.co_flags & inspect.CO_GENERATOR
            and next(calls) == target_call
        ):
            signal.raise_signal(signal.SIGINT)

    expected, threads = run_job(), threading.active_count()
    for target_call in (3**k for k in itertools.count(1)):
        calls = itertools.count()
        sys.setprofile(signal_at_target_call)
        try:
            actual = run_job()
            break
        except KeyboardInterrupt:
            assert next(calls) > target_call
        finally:
            sys.setprofile(None)
    assert target_call > 27
    assert threading.active_count() <= threads
    assert_array_equal(actual, expected)


class MallocStatistics(ctypes.Structure):
    """glibc's `struct mallinfo2`."""

    _fields_ = (("counters", ctypes.c_size_t * 10),)


def count_allocated_bytes():
    """Count what malloc holds, for C++ and NumPy too, and at least 16 bytes a Python object."""
    gc.collect()
    mallinfo2 = ctypes.CDLL(None).mallinfo2
    mallinfo2.restype = MallocStatistics
    counters = mallinfo2().counters
    mapped, in_use = counters[4], counters[7]
    return mapped + in_use + 16 * sys.getallocatedblocks()


def leaks_memory(function, call_count=30):
    """Caches fill for a while, so only growth in every round is a leak."""
    for _ in range(20):
        before = count_allocated_bytes()
        for _ in range(call_count):
            function()
        if count_allocated_bytes() - before < 100 * call_count:  # under half a copy of x a call
            return False
    return True


requires_glibc_malloc = pytest.mark.skipif(
    platform.libc_ver()[0] != "glibc" or "LD_PRELOAD" in os.environ, reason="needs glibc's malloc"
)


@requires_glibc_malloc
@pytest.mark.slow
def test_a_leak_outside_python_is_detected():
    malloc = ctypes.CDLL(None).malloc
    assert leaks_memory(lambda: malloc(240))


@requires_glibc_malloc
@pytest.mark.parametrize("name", CALLS)
@pytest.mark.slow
def test_repeated_calls_do_not_leak(name):
    assert not leaks_memory(lambda: CALLS[name](2, 30)())


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.slow
def test_threads_work_after_a_fork():
    code = """
import os, lissom
from tests.synthetic_data import make_curves
fit = lambda: lissom.smoothing_spline(*make_curves(3000, 60), n_jobs=2).df.sum()
before = fit()
if os.fork() == 0:
    os._exit(int(fit() != before))
print(os.wait()[1])
"""
    assert run_python(code).stdout == "0\n"


@pytest.mark.usefixtures("sigint_handler")
@pytest.mark.parametrize("method", [lissom.smoothing_spline, lissom.local_regression])
@pytest.mark.slow
def test_ctrl_c_stops_a_kernel_midway(method, monkeypatch):
    """Only a kernel's poll raises the signal. In a batch, one kernel call fits a whole curve."""
    x, y = make_curve("random", 400_000)
    with monkeypatch.context() as patch:
        patch.setattr(interrupt, "poll_interrupt", lambda: signal.raise_signal(signal.SIGINT))
        with pytest.raises(KeyboardInterrupt):
            method(x, [y, -y], n_jobs=1)
    assert_allclose(lissom.smoothing_spline(U, Y0, lam="gcv").df, 6.859, atol=1e-3)


@pytest.mark.usefixtures("sigint_handler")
def test_ctrl_c_stops_the_worker_threads():
    worker_started, worker_stopped = threading.Event(), threading.Event()
    started_parts = []

    def task(part):
        started_parts.append(part)
        if threading.current_thread() is threading.main_thread():
            worker_started.wait(30)
            signal.raise_signal(signal.SIGINT)
        worker_started.set()
        try:
            for _ in range(3000):
                interrupt.poll_interrupt()
                time.sleep(0.01)
        except Exception:
            worker_stopped.set()
            raise

    with pytest.raises(KeyboardInterrupt):
        Runner(2).map(task, [slice(k, k + 1) for k in range(9)])
    assert worker_stopped.wait(30)
    assert len(started_parts) == 2


@pytest.mark.parametrize(
    ("enabled", "terminal", "delay", "is_displayed"),
    [
        (True, False, 100, True),
        (False, True, 0, False),
        (None, True, 0, True),
        (None, True, 100, False),
        (None, False, 0, False),
    ],
)
def test_progress(enabled, terminal, delay, is_displayed, capsys, monkeypatch):
    monkeypatch.setattr(progress, "DISPLAY_DELAY_SECONDS", delay)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    lissom.smoothing_spline(*make_curves(2000, 50), progress=enabled)
    assert ("2000/2000" in capsys.readouterr().err) == is_displayed
