"""Find the genes that change along two lineages, and those that a treatment changes."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.sparse import csr_array

import lissom

# Simulated counts of 600 genes in 1,200 cells. The second batch has more late cells, and shifts
# every gene. Genes 0-59 have a peak or a dip in lineage A, and genes 40-99 respond to a drug.
rng = np.random.default_rng(0)
time, size = rng.random(1200), rng.lognormal(0, 0.4, 1200)
is_second, in_a, is_treated = rng.random((3, 1200)) < [time, [0.5] * 1200, [0.5] * 1200]
genes = np.arange(600)
changes, responds = genes < 60, (genes >= 40) & (genes < 100)
height, effect = rng.choice([-1, 1], (2, 600)) * rng.uniform([[0.7], [0.3]], [[2], [1]], (2, 600))
bump = np.exp(-(((time[:, None] - rng.random(600)) / 0.25) ** 2))
log_mean = rng.normal(0, 0.7, 600) + np.outer(is_second, rng.normal(0, 0.4, 600))
log_mean += np.outer(in_a, changes * height) * bump + np.outer(is_treated, responds * effect)
counts = csr_array(rng.negative_binomial(3, 3 / (3 + size[:, None] * np.exp(log_mean))))
cells = pd.DataFrame({"time": time, "size": size, "batch": np.where(is_second, "2nd", "1st")})
cells["lineage"], cells["condition"] = (
    np.where(in_a, "A", "B"),
    np.where(is_treated, "drug", "control"),
)

# With an AnnData, these two lines replace the simulation:
#     counts = adata.X
#     cells = adata.obs.assign(size=np.ravel(counts.sum(axis=1)))
formula = "~ batch + condition + lineage + s(time, by=lineage, k=6) + offset(log(size))"
fit = lissom.gam(formula, cells, y=counts, family="negative_binomial")
dynamic, responsive = fit.q_value["s(time):lineage[A]"] < 0.05, fit.q_value["condition"] < 0.05
print(fit.summary())
print(f"Along lineage A, {dynamic.sum()} genes change; {(dynamic & changes).sum()} truly do.")
print(f"{responsive.sum()} genes respond to the drug; {(responsive & responds).sum()} truly do.")

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
log2_change = fit.coef[:, fit.names.index("condition[drug]")] / np.log(2)
evidence = -np.log10(fit.p_value["condition"])
left.scatter(log2_change, evidence, s=10, c=np.where(responsive, "C3", "0.6"))
left.set(title="Response to the drug", xlabel="log₂ fold change", ylabel="−log₁₀ p")
grid = {"time": np.linspace(0, 1, 50), "lineage": "A", "batch": "1st", "condition": "control"}
curves = fit.predict(grid, scale="link", offset=0).T[dynamic]
curves -= curves.mean(axis=1, keepdims=True)
by_peak = curves[np.argsort(curves.argmax(axis=1))]
image = right.imshow(
    by_peak, cmap="RdBu_r", vmin=-1.5, vmax=1.5, aspect="auto", extent=(0, 1, dynamic.sum(), 0)
)
figure.colorbar(image, label="log fold change")
right.set(title="Genes that change along lineage A", xlabel="pseudotime")
figure.savefig("genes.png", dpi=90)
