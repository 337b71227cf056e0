"""Baselines, expectiles and quantiles beside their peers, which loop over a sample of curves."""

import numpy as np

import lissom

from .. import workloads
from ..losses import make_spectra
from .harness import extrapolate_loop_time, measure_call, measure_in_peer_python, register_job


def compare_with_loop(prepare_peer, sample_count, fit_curves, x, y):
    sample = measure_in_peer_python(prepare_peer, x=x, y=y[:sample_count])
    return extrapolate_loop_time(sample, len(y) / sample_count), measure_call(
        lambda: fit_curves(x, y), lambda fit: fit.fitted[:sample_count]
    )


@register_job("4,000 arPLS baselines of 1,000 points, fixed λ", "baselines-rs loop", 8, 1e-3)
def compare_baselines():
    def prepare_peer(x, y):
        import baselines_rs

        return (lambda: [baselines_rs.baseline(row, "arpls") for row in y],)

    def fit_curves(x, y):
        return lissom.fit_baseline(x, y, lam=1e6)  # the only lam of the peer

    return compare_with_loop(prepare_peer, 400, fit_curves, *make_spectra(4_000))


@register_job("10,000 expectile curves", "vam.whittaker `ws2doptvp` loop ≈", 10, 0.2)
def compare_expectiles():
    def prepare_peer(x, y):
        from array import array

        from vam.whittaker import ws2doptvp

        weights, log_lams = np.ones(len(x)), array("d", np.linspace(-2, 4, 31))
        return (lambda: [ws2doptvp(row, weights, log_lams, 0.9)[0] for row in y],)

    def fit_curves(x, y):
        return lissom.smoothing_spline(x, y, expectile=0.9)

    rng, x = np.random.default_rng(0), np.linspace(0, 1, 200)  # the peer needs even x
    y = np.sin(rng.uniform(2, 20, (10_000, 1)) * x) + rng.normal(0, 0.3, (10_000, x.size))
    return compare_with_loop(prepare_peer, 400, fit_curves, x, y)


@register_job("2,000 quantile curves", "gamrs `fit_quantile` loop ≈", 20, 0.3)
def compare_quantiles():
    def prepare_peer(x, y):
        import gamrs

        return (lambda: [gamrs.fit_quantile(x, row, 0.9).predict(x[:, None]) for row in y],)

    def fit_curves(x, y):
        return lissom.smoothing_spline(x, y, quantile=0.9)

    return compare_with_loop(prepare_peer, 10, fit_curves, *workloads.make_curves(2_000))
