"""Remove the fluorescence background from Raman spectra, and calibrate a band's height."""

import matplotlib.pyplot as plt
import numpy as np

import lissom

# 40 simulated spectra: Lorentzian bands, scaled by a concentration, on a broad background.
rng = np.random.default_rng(0)
shift = np.linspace(400, 1800, 1000)
centres, heights = np.array([[620, 790, 1003, 1155, 1450, 1602], [0.3, 0.4, 1, 0.2, 0.35, 0.6]])
bands = (heights / (1 + ((shift[:, None] - centres) / 5) ** 2)).sum(axis=1)
concentration, size, mode = rng.uniform([0.5, 1, 800], [2, 4, 1400], (40, 3)).T
background = size[:, None] * np.exp(-(((shift - mode[:, None]) / 600) ** 2))
spectra = background + concentration[:, None] * bands + rng.normal(0, 0.015, background.shape)

baseline = lissom.fit_baseline(shift, spectra)
corrected = baseline.residuals

band = bands.argmax()
estimates = [values[:, band] / bands[band] for values in (spectra, corrected)]
errors = [np.std(estimate - concentration) for estimate in estimates]
print(f"Error in the concentration: {errors[0]:.3f} raw, {errors[1]:.3f} corrected")

figure, (left, middle, right) = plt.subplots(1, 3, figsize=(11, 3.4), layout="constrained")
left.plot(shift, spectra[:3].T, linewidth=0.8)
left.plot(shift, baseline.fitted[:3].T, "k--", linewidth=0.8)
left.set(title="Spectra and baselines", xlabel="Raman shift (1/cm)")
middle.plot(shift, corrected[:3].T, linewidth=0.8)
middle.set(title="Corrected", xlabel="Raman shift (1/cm)")
right.plot(concentration, np.transpose(estimates), ".", label=["raw", "corrected"])
right.set(title="Height of the band at 1003/cm", xlabel="concentration")
right.legend()
figure.savefig("spectra.png", dpi=90)
