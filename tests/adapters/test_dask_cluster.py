"""On a real cluster of two worker processes."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client, LocalCluster, as_completed, futures_of, get_task_stream

import lissom
from tests.adapters.test_xarray import make_cube
from tests.docs.runner import ROOT, run_example

# A stopped worker leaves its connections to the garbage collector.
pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings(
        "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
    ),
]


@pytest.fixture
def client():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, processes=True, **options) as cluster, Client(cluster) as client:
        yield client


def compute_on_cluster(client, lazy, stop_a_worker):
    """Once the first chunk is ready, kill the worker that holds it."""
    persisted = client.persist(lazy)
    if stop_a_worker:
        first = next(as_completed(futures_of(persisted)))
        (address, *_) = client.who_has([first])[first.key]
        client.restart_workers([address])
    return persisted.compute()


@pytest.mark.parametrize("stop_a_worker", [False, True])
def test_a_cube(client, stop_a_worker):
    array = make_cube(400)
    lazy = array.chunk(row=10).lissom.smoothing_spline("time", se=True)
    expected = array.lissom.smoothing_spline("time", se=True)
    xr.testing.assert_allclose(compute_on_cluster(client, lazy, stop_a_worker), expected)


@pytest.mark.parametrize("stop_a_worker", [False, True])
def test_ragged_groups(client, stop_a_worker, bikeshare):
    def add_fitted(part):
        fit = lissom.smoothing_spline("hr", "bikers", by="day", data=part, n_jobs=1)
        return part.assign(fitted=fit.fitted)

    rows = bikeshare.sample(frac=1, random_state=0)[["day", "hr", "bikers"]]
    frame = dd.from_pandas(rows, npartitions=12, sort=False).shuffle("day")
    lazy = frame.map_partitions(
        lambda part: add_fitted(part) if len(part) else part.assign(fitted=0.0),
        meta=rows.head(0).assign(fitted=0.0),
    )
    actual = compute_on_cluster(client, lazy, stop_a_worker)
    pd.testing.assert_frame_equal(actual.sort_index(), add_fitted(rows).sort_index(), rtol=1e-6)


def test_the_phenology_example(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with get_task_stream(client) as stream:
        example = run_example(ROOT / "examples" / "phenology.py")
    assert len({task["worker"] for task in stream.data}) == 2
    maps, is_lake = example["maps"], example["ndvi"].isnull().all("time")
    assert example["counts"].sel(status="TOO_FEW_POINTS") == is_lake.sum() > 0
    start, peak = example["true_start"], example["true_peak"]
    for name, expected in {"start": start, "peak": peak, "end": peak + (peak - start)}.items():
        xr.testing.assert_equal(maps[name].isnull(), is_lake)
        errors = abs((maps[name] - expected) / maps[f"{name}_se"])
        assert (errors < 1.96).sum() / errors.count() > 0.9
        assert (maps[f"{name}_se"] / np.timedelta64(1, "D")).median() < 8
