"""Fill a cloudy satellite cube along its upper envelope, and date each pixel's fastest growth."""

import matplotlib.pyplot as plt
import numpy as np
from scipy.special import expit

import lissom

# A simulated vegetation index: 40 × 60 pixels, seen every fifth day.
rng = np.random.default_rng(0)
days = np.arange("2025-01-01", "2026-01-01", dtype="datetime64[D]")
dates, t = days[::5], np.arange(0, 365, 5)
north, east = np.mgrid[:40, :60]
spring = 110 + north + 12 * np.sin(east / 7)  # the true day of fastest growth
truth = 0.2 + 0.6 * (expit((t - spring[..., None]) / 10) - expit((t - 290) / 14))
cube = truth + rng.normal(0, 0.015, truth.shape)
cube *= np.where(rng.random(cube.shape) < 0.2, rng.uniform(0.4, 0.9, cube.shape), 1)  # haze
cube[rng.random(cube.shape) < 0.25] = np.nan  # clouds

# Haze only lowers the index, so a high expectile follows the clear days.
plain = lissom.smoothing_spline(dates, cube, extrapolate="constant")
envelope = lissom.smoothing_spline(dates, cube, expectile=0.95, extrapolate="constant")

fastest = envelope(days, nu=1).argmax(axis=-1)
date_error = np.median(abs(fastest - spring))
errors = [np.sqrt(np.mean((fit.fitted - truth) ** 2)) for fit in (plain, envelope)]
print(f"RMS error of the filled cube: {errors[0]:.3f} plain, {errors[1]:.3f} along the envelope")
print(f"Median error in the date of fastest growth: {date_error:.1f} days")
print(f"Pixel (20, 30) grows fastest on {days[fastest[20, 30]]}")

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
left.plot(dates, cube[20, 30], ".", color="0.4")
left.plot(days, plain[20, 30](days), label="plain")
left.plot(days, envelope[20, 30](days), label="envelope")
left.axvline(days[fastest[20, 30]], color="0.4", linestyle=":")
left.set(title="One pixel", ylabel="vegetation index", xticks=days[[0, 120, 243, 364]])
left.legend()
figure.colorbar(right.imshow(fastest + 1, origin="lower"), label="day of the year")
right.set_title("Fastest growth")
figure.savefig("satellite.png", dpi=90)
