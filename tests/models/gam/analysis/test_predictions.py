"""The design matrix, excluded terms, draws and simultaneous intervals."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from lissom import FitWarning, InputError, gam

FORMULAS = [
    "g * z + s(x, k=6, by=g) + re(site)",
    "g * year + s(x, k=6) + te(z, u, k=3) + re(site)",
    "s(x, z, k=8) + fs(u, g, k=4) + re(site, by=z) + re(site)",
    "0 + g + ns(x, df=3) + s(u, k=5, by=z) + re(site)",
]


@pytest.fixture(scope="module")
def data(simulated):
    return simulated.assign(year=2000 + simulated.noise)


@pytest.fixture(scope="module", params=FORMULAS)
def fit(request, data):
    return gam(f"gaussian ~ {request.param}", data)


def compute_se(matrix, cov):
    return np.sqrt(np.vecdot(matrix @ cov, matrix))


def test_design_matrix_gives_predictions_and_errors(fit, data):
    new = data[:20].assign(x=[np.nan, *np.linspace(-1, 2, 19)])
    matrix = fit.build_design_matrix(new)
    assert matrix.shape == (20, len(fit.names))
    assert_allclose(matrix @ fit.coef, fit.predict(new), atol=1e-9)
    assert_allclose(compute_se(matrix, fit.cov), fit.se(new), rtol=1e-6)
    assert_allclose(fit.build_design_matrix(new, sparse=True) @ fit.coef, matrix @ fit.coef)
    assert_allclose(fit.build_design_matrix() @ fit.coef, fit.fitted, atol=1e-9)


def test_design_matrix_has_the_columns_of_the_formula(data):
    fit = gam("poisson ~ g * year + I(year**2)", data, family="poisson", offset="shift")
    matrix = pd.DataFrame(fit.build_design_matrix(data.drop(columns="shift")), columns=fit.names)
    assert_allclose(matrix["g[b]:year"], (data.g == "b") * data.year)
    assert_allclose(matrix @ fit.coef + data["shift"], np.log(fit.fitted), atol=1e-6)


def test_excluded_term_has_zero_columns(fit, data):
    matrix = fit.build_design_matrix()
    for label, columns in zip(fit.edf, fit._model.coefficient_slices[-len(fit.edf) :], strict=True):
        expected = matrix.copy()
        expected[:, columns] = 0
        for rows in (None, data):
            assert_allclose(fit.predict(rows, exclude=label), expected @ fit.coef, atol=1e-8)
            assert_allclose(fit.se(rows, exclude=[label]), compute_se(expected, fit.cov), rtol=1e-6)


def test_excluded_term_needs_no_valid_column(fit, data):
    labels = [label for label in fit.edf if "site" in label]
    expected = fit.interval(data[:3], exclude=labels)
    for new in (data[:3].drop(columns="site"), data[:3].assign(site=["a", None, "unseen"])):
        assert_array_equal(fit.interval(new, exclude=labels), expected)


def test_unknown_excluded_term_is_rejected(fit):
    with pytest.raises(InputError, match=r"no single term 're\(sites\)'.*re\(site\)"):
        fit.predict(exclude=["re(sites)"])


def test_draws_have_the_posterior_moments(fit, data):
    draws, matrix = fit.sample(data[:4], 4000, seed=0), fit.build_design_matrix(data[:4])
    se = fit.se(data[:4])
    assert_allclose((draws.mean(axis=0) - fit.predict(data[:4])) / se, 0, atol=0.06)
    assert_allclose(
        (np.cov(draws.T) - matrix @ fit.cov @ matrix.T) / np.outer(se, se), 0, atol=0.08
    )


def test_draws_are_the_same_functions_at_any_rows(fit, data):
    new = data[:5].assign(x=[0.1, np.nan, 0.3, 0.4, 0.5])
    draws = fit.sample(new, 3, seed=1)
    assert np.isnan(draws[:, 1]).all()
    assert_allclose(draws[:, 3:], fit.sample(new[3:], 3, seed=1))


def test_draws_of_a_small_sample_have_students_tails(data):
    fit = gam("gaussian ~ x", data[:6])
    for kind in ("confidence", "prediction"):
        lower, upper = fit.interval({"x": 2}, kind=kind)
        draws = fit.sample({"x": 2}, 4000, seed=0, kind=kind)
        assert np.mean((draws < lower) | (draws > upper)) == pytest.approx(0.05, abs=0.012)


def test_rows_of_one_unseen_level_share_its_draw(data):
    fit, new = gam("gaussian ~ re(site)", data), {"site": ["new", "new", "other", "a"]}
    with pytest.warns(FitWarning, match="not in the fit"):
        draws, se = fit.sample(new, 4000, seed=0), fit.se(new)
    assert_allclose(draws[:, 0], draws[:, 1])
    assert_allclose(draws.std(axis=0), se, rtol=0.05)
    deviation = np.sqrt(2) * fit.variance_components["re(site)"]
    assert np.std(draws[:, 0] - draws[:, 2]) == pytest.approx(deviation, rel=0.05)


def test_draws_of_unseen_curves_and_slopes_have_their_standard_errors(data):
    fit = gam("gaussian ~ fs(x, site, k=4, lam=[0.1, 3, 5]) + re(site, by=z, lam=2)", data)
    new = {"site": "new", "x": [0.1, 0.5, 0.5], "z": [0, 2, -2]}
    with pytest.warns(FitWarning, match="not in the fit"):
        draws, se = fit.sample(new, 4000, seed=0), fit.se(new)
    assert_allclose(draws.std(axis=0), se, rtol=0.05)
    assert np.std(draws[:, 1] - draws[:, 2]) == pytest.approx(4 * fit.sigma / np.sqrt(2), rel=0.05)


def test_offset_of_the_formula_is_evaluated_on_new_rows(data):
    fit = gam("poisson ~ x + offset(log(w))", data, family="poisson")
    new = data[:3].assign(w=[2, np.nan, 5])
    rates = fit.predict(new.drop(columns="w"), offset=0)
    assert_allclose(fit.predict(new), rates * new.w)
    assert_allclose(fit.predict(data), fit.fitted)


def test_simultaneous_intervals_of_independent_rows_are_sidaks(data):
    fit, new = gam("poisson ~ site", data, family="poisson"), {"site": data.site.unique()}
    table = fit.table(new, scale="link", simultaneous=True)
    expected = stats.norm.isf((1 - 0.95 ** (1 / 12)) / 2)
    assert_allclose((table.upper - table.fit) / table.se, expected, atol=0.03)


def test_simultaneous_intervals_skip_missing_rows_and_include_unseen_levels(data):
    fit = gam("gaussian ~ x + re(site)", data)
    new = {"x": [0.5, np.nan, 0.5, 0.5], "site": ["a", "a", "new", "other"]}
    with pytest.warns(FitWarning, match="not in the fit"):
        table = fit.table(new, simultaneous=True)
    ratios = ((table.upper - table.fit) / table.se).to_numpy()
    assert np.isnan(ratios[1])
    assert_allclose(ratios[2:], ratios[0])
    assert 2.3 < ratios[0] < 3.2  # three nearly independent rows, on about ten df


def test_simultaneous_prediction_intervals_are_rejected(fit):
    with pytest.raises(InputError, match=r"simultaneous=True .* kind='prediction'"):
        fit.interval(kind="prediction", simultaneous=True)
