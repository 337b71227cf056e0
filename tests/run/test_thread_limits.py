"""The default number of threads, and the limit on BLAS's threads."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

import lissom
from lissom._run import blas, cores, threads
from lissom._run.blas import limit_blas_threads
from lissom._run.threads import Runner
from tests.run.test_concurrency import run_python


def test_omp_num_threads_caps_the_default(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert cores.count_usable_cores() == 1


@pytest.mark.slow
def test_python_cpu_count_sets_the_default():
    process = run_python("import lissom; lissom.show_config()", PYTHON_CPU_COUNT="1")
    assert "threads: 1\n" in process.stdout


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/a/b", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "800000 100000"}, 3),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
        (
            "3:memory:/x\n2:cpu,cpuacct:/docker/abc",
            {"cpu,cpuacct/cpu.cfs_quota_us": "50000", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
            1,
        ),
        (None, {}, 64),
    ],
)
def test_a_cpu_quota_caps_the_default(membership, files, expected, tmp_path, monkeypatch):
    contents = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (contents | ({"proc/self/cgroup": membership} if membership else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    quotas = cores.read_cpu_quotas(tmp_path)
    monkeypatch.setattr(cores, "read_cpu_quotas", lambda: quotas)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 64)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert cores.count_usable_cores() == expected


@pytest.mark.parametrize(("n_jobs", "expected"), [(-1, None), (-2, 7), (-8, 1), (-99, 1)])
def test_negative_n_jobs_counts_back_from_all_cores(n_jobs, expected, monkeypatch):
    monkeypatch.setattr(threads, "count_usable_cores", lambda: 8)
    assert Runner.from_arguments(n_jobs, None).n_jobs == expected


def get_thread_counts():
    return {info["num_threads"] for info in threadpool_info() if info["user_api"] == "blas"}


def get_thread_counts_under_limit(limit):
    with threadpool_limits(limit):
        return get_thread_counts()


@pytest.fixture
def other_thread():
    """Run a function in one long-lived thread. OpenBLAS has three threads and no owner."""
    import scipy.linalg  # noqa: F401

    libraries = ThreadpoolController().select(user_api="blas")
    if {info.get("threading_layer") for info in libraries.info()} != {"pthreads"}:
        pytest.skip("needs a BLAS with a process-wide limit")
    limit = libraries.limit(limits=3)
    threadpoolctl.OpenBLASController.clear_controlling_thread()
    with ThreadPoolExecutor(1) as executor:
        yield lambda *call: executor.submit(*call).result()
    limit.restore_original_limits()
    threadpoolctl.OpenBLASController.clear_controlling_thread()


def test_the_last_of_overlapping_calls_restores_blas(other_thread):
    first = limit_blas_threads()
    other_thread(first.__enter__)
    with limit_blas_threads():
        other_thread(first.__exit__, None, None, None)
        assert get_thread_counts() == {1}
    assert get_thread_counts() == {3}


def test_any_thread_can_set_the_limit_after_a_fit(other_thread):
    other_thread(lissom.ols, np.arange(5.0), [1, 3, 2, 5, 4])
    assert get_thread_counts() == {3}
    assert get_thread_counts_under_limit(2) == {2}


def test_a_callers_limit_is_unchanged_by_a_fit(other_thread):
    with threadpool_limits(2):
        with limit_blas_threads():
            assert get_thread_counts() == {1}
        assert get_thread_counts() == {2}
        assert other_thread(get_thread_counts_under_limit, 1) == {2}  # this thread still owns it
    assert get_thread_counts() == {3}


@pytest.mark.parametrize("limit", [1, 2])
def test_a_callers_limit_may_end_during_a_fit(limit, other_thread):
    fit = limit_blas_threads()
    with threadpool_limits(limit):
        other_thread(fit.__enter__)
        assert get_thread_counts() == {limit}
    other_thread(fit.__exit__, None, None, None)
    assert get_thread_counts() == {3}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_a_fork_during_a_fit_restores_blas_in_the_child(other_thread):
    fit = limit_blas_threads()
    other_thread(fit.__enter__)
    if (child := os.fork()) == 0:
        os._exit(int(get_thread_counts() != {3}))
    other_thread(fit.__exit__, None, None, None)
    assert os.waitpid(child, 0)[1] == 0


class PerThreadLibrary(threading.local):
    """A mock of threadpoolctl's controller for MKL."""

    user_api, internal_api, prefix, filepath, num_threads = "blas", "mkl", "mkl", "mkl.so", 4

    def info(self, **_):
        return {name: getattr(self, name) for name in dir(self) if not name.startswith("_")}

    def set_num_threads(self, count):
        self.num_threads = count


def test_a_per_thread_limit_applies_to_every_worker(monkeypatch):
    library, barrier = PerThreadLibrary(), threading.Barrier(3)
    controller = ThreadpoolController()
    controller.lib_controllers = [library]
    monkeypatch.setattr(blas, "ThreadpoolController", lambda: controller)
    monkeypatch.setattr(blas, "_find_libraries", blas._find_libraries.__wrapped__)

    def task(_):
        barrier.wait(30)
        return library.num_threads

    parts = [slice(k, k + 1) for k in range(3)]
    with limit_blas_threads():
        assert Runner(3).map(task, parts) == [1, 1, 1]
    assert Runner(3).map(task, parts) == [4, 4, 4]
