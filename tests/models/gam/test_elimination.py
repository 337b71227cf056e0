"""Eliminating a random factor by a Schur complement gives the fit of the dense equations."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

from lissom import InputError, gam
from lissom._glm.families import FAMILIES
from lissom._models.gam.solver.estimation import fit_responses

from .test_solver import RUNNER, build_test_design, simulate_response

FORMULAS = [
    "y ~ s(x, k=6) + re(site) + re(block) + z",
    "y ~ re(site) + s(x, k=6, df=3) + re(site, by=z)",
    "y ~ fs(x, block, k=4) + s(z, k=5)",
    "y ~ 0 + re(site)",
]


def simulate_levels(family, row_count=700, level_count=70):
    rng = np.random.default_rng(0)
    x, z = rng.random((2, row_count))
    site, block = np.arange(row_count) % level_count, rng.integers(0, 18, row_count)
    intercepts, slopes = rng.normal(0, 0.5, (2, level_count))
    eta = np.sin(5 * x + np.cos(block)) + intercepts[site] + slopes[site] * z
    data = {"x": x, "z": z, "site": site, "block": block, "w": rng.uniform(0.5, 2, row_count)}
    return data | {"y": simulate_response(rng, family, eta)}


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize(
    ("family", "method"),
    [
        *(("gaussian", method) for method in ("reml", "ml", "gcv")),
        *(("binomial", "reml"), ("poisson", "gcv"), ("gamma", "gcv"), ("negative_binomial", "ml")),
    ],
)
def test_elimination_matches_the_dense_fit(formula, family, method):
    data = simulate_levels(family)
    y = np.where(np.arange(700) % 70 == 3, np.nan, data["y"])[None]  # one level is empty
    design, dense_design = (build_test_design(data, formula, "w", flag) for flag in (True, False))
    fit, expected = (
        fit_responses(each, y, FAMILIES[family], method, RUNNER) for each in (design, dense_design)
    )
    dense, levels = design.matrix.partition
    assert levels.size >= 70
    assert fit.status == expected.status == 0
    assert_allclose([fit.score, fit.df], [expected.score, expected.df], atol=0.01, rtol=0)
    assert_allclose(fit.beta, expected.beta, atol=2e-3)
    # The stored entries are those of the full matrices.
    gram = expected.gram.dense[0]
    inverse = np.linalg.inv(gram + np.diag(design.penalties.compute_diagonal(fit.rho[0])))
    for arrow, matrix in ((fit.gram, gram), (fit.inverse, inverse)):
        tolerance = 2e-3 * abs(matrix).max()
        assert_allclose(arrow.dense[0], matrix[dense][:, dense], atol=tolerance)
        assert_allclose(arrow.cross[0], matrix[:, dense][levels], atol=tolerance)
        assert_allclose(arrow.blocks[0], matrix[levels[..., None], levels[:, None]], atol=tolerance)


@pytest.mark.slow
def test_fit_of_100_000_levels_recovers_their_variance():
    data = simulate_levels("gaussian", 300_000, 100_000)
    tracemalloc.start()
    fit = gam("y ~ s(x, k=6) + re(site)", data)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 200e6
    # The slopes add 0.5**2 times the squared mean of z to the intercepts' variance of 0.5**2.
    assert fit.sigma**2 / fit.lam["re(site)"] == pytest.approx(0.25 * 1.25, rel=0.03)


def test_levels_that_are_not_eliminated_count_towards_the_limit():
    data = simulate_levels("gaussian", 12_000, 6000) | {"other": np.arange(12_000) // 2}
    with pytest.raises(InputError, match="the limit is 5,000"):
        gam("y ~ re(site) + re(other)", data)


def test_cross_products_are_limited_before_they_are_allocated():
    data = simulate_levels("gaussian", 30_000, 30_000) | {"other": np.arange(30_000) % 2000}
    with pytest.raises(InputError, match=r"30,000 coefficients, and one level .* have 2,002"):
        gam("y ~ re(site) + re(other)", data)


def test_model_without_dense_terms_shrinks_each_mean():
    data = simulate_levels("gaussian")
    fit = gam("y ~ 0 + re(site)", data)
    assert_allclose(fit.coef, np.bincount(data["site"], data["y"]) / (10 + fit.lam["re(site)"]))
    assert "re(site)" in fit.summary()
