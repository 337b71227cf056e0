"""Writes baselines.json with pybaselines: `python tests/references/baselines.py`."""

import json
from pathlib import Path

import numpy as np
import pybaselines

LAM = 1e5

if __name__ == "__main__":
    x = np.arange(400)
    peaks = [(60, 4, 1.0), (150, 6, 0.4), (170, 3, 0.7), (310, 8, 0.6)]
    y = 0.5 * np.sin(x / 150) + np.random.default_rng(0).normal(0, 0.01, x.size)
    y += sum(height * np.exp(-(((x - centre) / width) ** 2)) for centre, width, height in peaks)
    y = (y - y.min()).round(5)  # with a minimum of 0, both libraries stop airPLS alike
    reference = {"version": pybaselines.__version__, "lam": LAM, "y": y.tolist()}
    for method in ("arpls", "asls", "airpls"):
        baseline, _ = getattr(pybaselines.Baseline(), method)(y, lam=LAM)
        reference[method] = baseline.round(8).tolist()
    Path(__file__).with_suffix(".json").write_text(json.dumps(reference) + "\n")
