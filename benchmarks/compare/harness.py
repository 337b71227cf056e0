"""Timing a call in this Python, in another or in R, and the registry of jobs."""

import inspect
import os
import subprocess
import tempfile
import textwrap
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

CORE_COUNT = os.cpu_count()
JOBS = []


class Timing(NamedTuple):
    seconds: float
    values: np.ndarray


class Job(NamedTuple):
    name: str
    peer: str  # "≈" marks one that approximates, or solves a slightly different problem
    goal: float
    tolerance: float  # of the root mean square difference, over the standard deviation
    run: Callable[[], tuple[Timing, Timing]]  # the peer's, and lissom's


def register_job(name, peer, goal, tolerance):
    return lambda run: JOBS.append(Job(name, peer, goal, tolerance, run))


def format_duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def measure_call(call, values=np.asarray):
    """The best time of a call, over about two seconds."""
    time.sleep(0.3)  # lets the previous call's spinning BLAS threads become idle
    start_time = time.perf_counter()
    result = call()
    first_seconds = time.perf_counter() - start_time
    result = np.array(values(result), float)
    number = max(1, int(0.05 / first_seconds))
    repeat = int(np.clip(2 / (first_seconds * number), 2, 15))
    return Timing(min(timeit.repeat(call, number=number, repeat=repeat)) / number, result)


def extrapolate_loop_time(sample, scale):
    """A peer's time for the whole job from that of a sample, as if it used every core."""
    return Timing(sample.seconds * scale / CORE_COUNT, sample.values)


PEER_SCRIPT = """
import numpy as np
from benchmarks.compare.harness import measure_call
{source}
timing = measure_call(*{name}(**np.load("arrays.npz")))
np.savez("out.npz", **timing._asdict())
"""


def measure_in_peer_python(prepare, **arrays):
    """Time a peer with no build for this Python, in the interpreter `$LISSOM_PEER_PYTHON`.

    `prepare(**arrays)` returns the arguments of `measure_call`. Only its source is sent, so it
    imports what it needs, except `np`.
    """
    interpreter = os.environ.get("LISSOM_PEER_PYTHON", "python3.14")
    source = textwrap.dedent(inspect.getsource(prepare))
    script = PEER_SCRIPT.format(source=source, name=prepare.__name__)
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    with tempfile.TemporaryDirectory() as directory:
        np.savez(Path(directory, "arrays.npz"), **arrays)
        subprocess.run([interpreter, "-c", script], cwd=directory, env=environment, check=True)
        with np.load(Path(directory, "out.npz")) as out:
            return Timing(float(out["seconds"]), out["values"])


R_SCRIPT = """
suppressMessages({{ {setup} }})
call <- function() {{ {call} }}
clock <- function(times) {{
  began <- Sys.time()
  for (i in seq_len(times)) result <<- call()
  as.numeric(Sys.time() - began, units = "secs") / times
}}
first <- clock(1)
times <- max(1, floor(0.2 / first))
seconds <- min(replicate(if (first > 1) 1 else 5, clock(times)))
writeBin(as.numeric(c(seconds, {values})), "out")
"""


def measure_in_r(call, values, setup="", **arrays):
    """The best time of R code. `values` is an expression in its `result`."""
    with tempfile.TemporaryDirectory() as directory:
        read_statements = []
        for name, array in arrays.items():
            np.asarray(array, float).ravel("F").tofile(Path(directory, name))
            read_statements.append(f'{name} <- readBin("{name}", "double", {array.size})')
            if array.ndim == 2:
                read_statements.append(f"dim({name}) <- c{array.shape}")
        script = R_SCRIPT.format(
            setup="; ".join([*read_statements, setup]), call=call, values=values
        )
        Path(directory, "job.R").write_text(script)
        subprocess.run(["Rscript", "job.R"], cwd=directory, check=True)
        out = np.fromfile(Path(directory, "out"))
    return Timing(out[0], out[1:])
