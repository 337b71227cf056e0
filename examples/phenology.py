"""Map the start, peak and end of the growing season, with their errors, from a gappy Zarr cube."""

import dask
import matplotlib.pyplot as plt
import numpy as np
import xarray as xr

from lissom.xarray import Crossings, Peaks, count_statuses

# A simulated vegetation index: 40 × 60 pixels, seen every fifth day, with clouds and a lake.
rng = np.random.default_rng(0)
new_year, day = np.datetime64("2025-01-01", "s"), np.timedelta64(86_400, "s")
time = xr.DataArray(new_year + np.arange(0, 365, 5) * day, dims="time")
y, x = xr.DataArray(np.arange(40), dims="y"), xr.DataArray(np.arange(60), dims="x")
true_peak = new_year + (165 + y + 12 * np.sin(x / 7)) * day
true_start = true_peak - 55 * day  # at half the amplitude
ndvi = 0.2 + 0.6 * 0.5 ** (((time - true_peak) / (55 * day)) ** 2)
ndvi = (ndvi + rng.normal(0, 0.03, ndvi.shape)).where(rng.random(ndvi.shape) > 0.3)
ndvi = ndvi.where(np.hypot(x - 45, y - 10) > 5).assign_coords(time=time)
ndvi.chunk(y=20, x=30).to_dataset(name="ndvi").to_zarr("ndvi.zarr", mode="w", consolidated=False)

cube = xr.open_zarr("ndvi.zarr", consolidated=False)["ndvi"]
features = {
    "start": Crossings(0.5, "up", relative=True),
    "peak": Peaks(),
    "end": Crossings(0.5, "down", relative=True),
}
season = cube.lissom.smoothing_spline("time", nu=(), se=True, features=features)
maps, counts = dask.compute(season, count_statuses(season))

print(counts.to_series().loc[lambda count: count > 0].to_string())
figure, axes = plt.subplots(2, 3, figsize=(10, 4.4), layout="constrained")
for name, (top, bottom) in zip(features, axes.T, strict=True):
    day_of_year, error = (maps[name] - new_year) / day + 1, maps[f"{name}_se"] / day
    print(f"{name}: day {day_of_year.median():.0f} ± {error.median():.1f} at the median")
    figure.colorbar(top.imshow(day_of_year, origin="lower"), label="day of the year")
    image = bottom.imshow(error, "magma", vmax=error.quantile(0.98), origin="lower")
    figure.colorbar(image, label="days")
    top.set(title=f"{name.capitalize()} of the season", xticks=[], yticks=[])
    bottom.set(title="Standard error", xticks=[], yticks=[])
figure.savefig("phenology.png", dpi=90)
