"""Print the level of `check_fit`'s tests and the coverage of bands, as Markdown tables.

python -m tests.models.gam.analysis.survey SIMULATION REPLICATES [FAMILY ...]
"""

import sys
from functools import partial

import numpy as np

from tests.models.gam.analysis.simulation import (
    SAMPLERS,
    simulate_bands,
    simulate_checks,
    simulate_predictions,
)

SIMULATIONS = {
    "checks": simulate_checks,
    "bands": simulate_bands,
    "weak_bands": partial(simulate_bands, amplitude=0.15),
    "predictions": simulate_predictions,
}

if __name__ == "__main__":
    simulate, replicate_count = SIMULATIONS[sys.argv[1]], int(sys.argv[2])
    for index, family in enumerate(sys.argv[3:] or SAMPLERS):
        rng = np.random.default_rng(0)
        results = [simulate(rng, family) for _ in range(replicate_count)]
        if not index:
            print("| Family |", " | ".join(results[0]), "|\n|" + " --- |" * (len(results[0]) + 1))
        means = 100 * np.mean([list(each.values()) for each in results], axis=0)
        print(f"| {family} |", " | ".join(f"{mean:.1f}".replace("nan", "") for mean in means), "|")
