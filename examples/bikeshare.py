"""Bike rentals from polars: a curve for each day, and a count model with a daily cycle."""

import matplotlib.pyplot as plt
import numpy as np
import polars as pl

import lissom

bikes = pl.from_pandas(lissom.datasets.bikeshare()).with_columns(
    kind=pl.when(pl.col("workingday") == 1).then(pl.lit("work")).otherwise(pl.lit("rest"))
)

# Some days lack hours, so the groups are ragged. Tables come back as polars frames.
days = lissom.smoothing_spline("hr", "bikers", by="day", data=bikes, extrapolate="constant")
peaks = (
    days.table(np.arange(0, 23.1, 0.25))
    .group_by("day")
    .agg(pl.col("hr").get(pl.col("fit").arg_max()))
    .join(bikes.select("day", "kind").unique(), on="day")
)
busiest = dict(peaks.group_by("kind").agg(pl.col("hr").median()).rows())
print(f"The busiest hour is {busiest['work']} on working days and {busiest['rest']} on others.\n")

model = lissom.gam(
    "bikers ~ s(hr, k=24, period=24, by=kind) + s(temp) + s(hum)",
    bikes,
    family="negative_binomial",
)
print(model.summary())

figure, axes = plt.subplots(2, 2, figsize=(10, 6), layout="constrained")
days[200].plot(axes[0, 0]).set_title("Day 200")
model.plot(["s(temp)", "s(hr):kind[work]", "s(hr):kind[rest]"], axes.flat[1:])
figure.savefig("bikeshare.png", dpi=90)
