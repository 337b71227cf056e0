"""Measure scaling, overheads and memory, and print a Markdown table.

Run `python -m benchmarks.survey.limits [keywords]`, on Linux.
"""

import multiprocessing
import os
import re
import signal
import subprocess
import sys
import threading
import time
from functools import partial
from pathlib import Path

import numpy as np

import lissom

from .. import workloads
from .calls import CURVES, measure_best_time

METHODS = {name: CURVES[name] for name in ("spline", "local, span", "basis")}
FORMULA = "y ~ s(a) + s(b) + s(c) + s(d)"


def measure_fit(fit, *arguments, **options):
    return min(measure_best_time(lambda: fit(*arguments, **options).fitted) for _ in range(3))


def measure_growth():
    for name, fit in METHODS.items():
        ratios = [
            measure_fit(fit, *workloads.make_curve(10**6, spacing))
            / measure_fit(fit, *workloads.make_curve(10**5, spacing))
            for spacing in ("uniform", "clustered", "tied")
        ]
        yield f"Time for ten times the rows, worst spacing: {name}", max(ratios), 13
        small, large = (measure_fit(fit, *workloads.make_curves(count)) for count in (10**4, 10**5))
        yield f"Time for ten times the curves: {name}", large / small, 13


def measure_threads():
    x, y = workloads.make_curves(100_000)
    for name, fit in METHODS.items():
        one, two = (measure_fit(fit, x, y, n_jobs=count) for count in (1, 2))
        yield f"Speed-up on two threads: {name}", one / two, 1.8


def measure_input_forms():
    import pandas as pd

    x, y = workloads.make_curves(20_000)
    order = np.random.default_rng(0).permutation(len(x))
    input_forms = {
        "other axis": ((x, y.T.copy()), {"axis": 0}),
        "float32": ((x, y.astype(np.float32)), {}),
        "unsorted x": ((x[order], y[:, order].copy()), {}),
        "data frame": ((x, pd.DataFrame(y.T)), {}),
    }
    for name, fit in METHODS.items():
        plain = measure_fit(fit, x, y)
        for form, (arguments, options) in input_forms.items():
            yield f"Cost of {form}: {name}", measure_fit(fit, *arguments, **options) / plain, 1.5


def measure_adapters():
    import pandas as pd
    import xarray as xr
    from seaborn._core.groupby import GroupBy

    import lissom.xarray
    from lissom import sklearn
    from lissom.seaborn import Smooth

    def measure_overhead(adapted, plain):
        return min(map(measure_best_time, [adapted] * 3)) / min(map(measure_best_time, [plain] * 3))

    x, y = workloads.make_curves(100_000)
    cube = xr.DataArray(y, {"x": x}, ("pixel", "x"))
    plain = partial(lissom.smoothing_spline, x, y)
    for name, array in {"xarray": cube, "xarray on Dask": cube.chunk(pixel=10_000)}.items():
        fit = partial(array.lissom.smoothing_spline, "x")
        yield (
            f"Cost of {name}",
            measure_overhead(lambda fit=fit: fit().compute(), lambda: plain().fitted),
            1.5,
        )
    data = workloads.make_additive_data(100_000)
    columns, x, y = np.column_stack([data[name] for name in "abcd"]), data["a"], data["y"]
    binary = data | {"y": y > 0}
    estimators = {
        sklearn.SmoothingSplineRegressor(): lambda: lissom.smoothing_spline(x, y),
        sklearn.LocalRegressor(): lambda: lissom.local_regression(x, y),
        sklearn.BasisRegressor(): lambda: CURVES["basis"](x, y),
        sklearn.GAMRegressor(): lambda: lissom.gam(FORMULA, data),
        sklearn.GAMClassifier(): lambda: lissom.gam(FORMULA, binary, family="binomial"),
    }
    for estimator, call in estimators.items():
        target = binary["y"] if isinstance(estimator, sklearn.GAMClassifier) else y
        yield (
            f"Cost of `{estimator}`",
            measure_overhead(partial(estimator.fit, columns, target), call),
            1.5,
        )
    expand, basis = sklearn.BasisTransformer().fit_transform, lissom.BSplineBasis(df=6)
    ratio = measure_overhead(
        lambda: expand(columns), lambda: np.hstack([basis.fit(c)(c) for c in columns.T])
    )
    yield "Cost of `BasisTransformer()`", ratio, 1.5
    frame = pd.DataFrame({"x": x, "y": y, "color": np.arange(len(x)) % 4})
    grid = np.linspace(0, 1, 200)
    ratio = measure_overhead(
        lambda: Smooth()(frame, GroupBy(["color"]), "x", {}),
        lambda: lissom.smoothing_spline("x", "y", by="color", data=frame).interval(grid),
    )
    yield "Cost of `Smooth()`", ratio, 1.5


def read_memory_bytes(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def measure_peak_memory(name):
    if name == "gam":
        call, unit = partial(lissom.gam, FORMULA, workloads.make_additive_data(10**7)), 1e9
    else:
        x, y = workloads.make_curves(100_000, missing=0.1)
        call, unit = partial(CURVES[name], x, y), y.nbytes
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = read_memory_bytes("VmRSS")
    fit = call()
    assert fit.fitted.size
    fit.table()
    return (read_memory_bytes("VmHWM") - before) / unit


def measure_memory():
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for name in METHODS:
            yield f"Peak memory over that of y: {name}", pool.apply(measure_peak_memory, [name]), 5
        yield "Peak GB of a GAM of 1e7 rows", pool.apply(measure_peak_memory, ["gam"]), 1.5


def measure_responsiveness():
    code = (
        "import time, numpy; t = time.perf_counter(); import lissom; print(time.perf_counter() - t)"
    )
    imports = [float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(9)]
    yield "Milliseconds that `import lissom` adds", 1000 * min(imports), 10
    long_curve, batch = workloads.make_curve(10**7), workloads.make_curves(500_000, missing=0.1)
    jobs = [
        partial(CURVES[name], *data) for name in ("spline", "local") for data in (long_curve, batch)
    ]
    jobs.append(
        partial(
            lissom.gam, FORMULA, workloads.make_additive_data(5 * 10**6, True), family="binomial"
        )
    )
    jobs.append(partial(lissom.lasso, *workloads.make_linear_data(1000, 20_000)))
    latencies = []
    for job in jobs:
        timer, start_time = (
            threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]),
            time.monotonic(),
        )
        timer.start()
        try:
            job()
            timer.cancel()
        except KeyboardInterrupt:
            latencies.append(time.monotonic() - start_time - 0.5)
    yield f"Seconds to answer Ctrl-C, worst of {len(latencies)} jobs", max(latencies), 0.5


if __name__ == "__main__":
    print("| Measure | Measured | Goal |\n|---|--:|--:|")
    for measure in (
        measure_growth,
        measure_threads,
        measure_input_forms,
        measure_adapters,
        measure_memory,
        measure_responsiveness,
    ):
        if all(word in measure.__name__ for word in sys.argv[1:]):
            for name, value, goal in measure():
                print(f"| {name} | {value:.3g} | {goal} |", flush=True)
