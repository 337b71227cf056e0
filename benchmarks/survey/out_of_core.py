"""Smooth a Zarr cube from disk to disk, on workers whose memory holds a fraction of it.

Run `python -m benchmarks.survey.out_of_core`. It needs 5 GB in the temporary directory.
"""

import tempfile
import time
from pathlib import Path

import numpy as np

SHAPE, CHUNKS = (200, 1200, 1200), (200, 50, 50)
WORKERS, MEMORY_LIMIT = 2, 500e6


def main():
    import dask.array
    import xarray as xr
    from distributed import Client, LocalCluster
    from distributed.diagnostics import MemorySampler

    import lissom.xarray

    days = np.linspace(0, 365, SHAPE[0])
    noise = dask.array.random.default_rng(0).normal(0, 0.2, SHAPE, chunks=CHUNKS)
    values = dask.array.where(noise > 0.3, np.nan, noise + np.sin(days / 58)[:, None, None])
    cube = xr.DataArray(values, {"day": days}, ("day", "y", "x"), name="ndvi")
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        tempfile.TemporaryDirectory() as directory,
        LocalCluster(n_workers=WORKERS, memory_limit=MEMORY_LIMIT, **options) as cluster,
        Client(cluster),
    ):
        source, target, sampler = Path(directory, "in"), Path(directory, "out"), MemorySampler()
        cube.to_zarr(source, consolidated=False)
        stored, start_time = xr.open_zarr(source, consolidated=False)["ndvi"], time.perf_counter()
        with sampler.sample("fit"):
            stored.lissom.smoothing_spline("day").to_zarr(target, consolidated=False)
        seconds = time.perf_counter() - start_time
        corner = {"y": slice(-20, None), "x": slice(-20, None)}
        actual = xr.open_zarr(target, consolidated=False)["fitted"][corner]
        expected = lissom.smoothing_spline(days, stored[corner].compute(), axis="day").fitted
        np.testing.assert_allclose(actual, expected, atol=1e-6)
    peak = max(size for _, size in sampler.samples["fit"])
    print(f"{cube[0].size:,} curves, {cube.nbytes / 1e9:.1f} GB, in {seconds:.0f} s.")
    print(f"The workers may hold {WORKERS * MEMORY_LIMIT / 1e9} GB, and held {peak / 1e9:.2f} GB.")


if __name__ == "__main__":
    main()
