"""The quasi, Tweedie, beta and Student's t families and other links, in curves and in GAMs."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from lissom import (
    FitWarning,
    InputError,
    NaturalBasis,
    PolynomialBasis,
    Status,
    anova,
    basis_regression,
    gam,
    load,
    select_basis,
)
from tests.references import load_reference
from tests.synthetic_responses import SAMPLERS

R = load_reference("families")
DATA = {name: np.array(column) for name, column in R["data"].items()}
X = np.random.default_rng(0).random(200)
BASIS = NaturalBasis(knots=np.quantile(X, np.linspace(0, 1, 10))[1:-1])
ADDITIVE = " + ".join(f"s({name}, knots={knots})" for name, knots in R["knots"].items())
FITS = {
    "curve": lambda y, **options: basis_regression(X, y, BASIS, lam="reml", **options),
    "gam": lambda y, **options: gam("y ~ s(x, k=10)", {"x": X, "y": y}, **options),
}


def draw_curve(family, count=()):
    return SAMPLERS[family](np.random.default_rng(1), np.broadcast_to(np.sin(6 * X), (*count, 200)))


def fit_reference_model(model, y, options):
    """Return the fit, the name of mgcv's, and the standard errors of the linear predictor."""
    if model.startswith("gam"):
        name = "additive" if model == "gam" else "linear"
        fit = gam(f"{y} ~ {ADDITIVE if model == 'gam' else 'poly(x, 3)'}", DATA, **options)
        return fit, name, fit.se(DATA, scale="link")
    basis, lam = PolynomialBasis(3), 0
    if model == "curve":
        basis, lam = NaturalBasis(R["knots"]["x"][1:-1]), "reml"
    fit = basis_regression("x", y, basis, lam=lam, data=DATA, **options)
    return fit, model, fit.se(DATA["x"], scale="link")


@pytest.mark.parametrize("model", ["linear", "curve", "gam", "gam without smooths"])
@pytest.mark.parametrize("case", R["cases"], ids=lambda case: str([*case["options"].values()]))
def test_fits_match_mgcv(case, model):
    options = case["options"]
    fit, name, se = fit_reference_model(model, case["y"], options)
    expected, family = case["fits"][name], options["family"]
    assert fit.status == Status.OK
    assert_allclose(fit.fitted[:12], expected["fitted"], atol=3e-4 * fit.fitted.std(), rtol=0)
    if expected["theta"]:
        assert_allclose(fit.theta, expected["theta"][0], rtol=2e-3)
    # mgcv divides Student's deviance by the scale, and omits its weights from the covariance.
    # At a fixed Tweedie power it reports Pearson's scale.
    is_student = family == "student_t"
    assert_allclose(fit.deviance / fit.sigma ** (2 * is_student), expected["deviance"], rtol=1e-3)
    if not (is_student and options["weights"]) and (family, options["theta"]) != ("tweedie", 1.6):
        assert_allclose(se[:12], expected["se"], rtol=1e-3)
        assert_allclose(fit.df, expected["df"], atol=5e-3)


@pytest.mark.parametrize("model", FITS)
@pytest.mark.parametrize("unit", [1e-12, 1e12])
@pytest.mark.parametrize(
    ("family", "link"),
    [
        ("quasi_poisson", None),
        ("tweedie", None),
        ("student_t", None),
        ("gaussian", "log"),
        ("gamma", "inverse"),
    ],
)
def test_a_fit_does_not_depend_on_the_unit_of_y(family, link, unit, model):
    y = np.exp(draw_curve("student_t")) if link else draw_curve(family)
    plain, scaled = (FITS[model](y * each, family=family, link=link) for each in (1, unit))
    assert scaled.status == Status.OK
    assert_allclose(scaled.fitted / unit, plain.fitted, atol=2e-3 * plain.fitted.std())


@pytest.mark.parametrize("model", FITS)
def test_student_t_ignores_gross_outliers(model):
    y = draw_curve("student_t")
    is_outlier = np.arange(200) % 20 == 0
    fit = FITS[model](np.where(is_outlier, 1e8, y), family="student_t")
    assert fit.status == Status.OK
    assert np.sqrt(np.mean((fit.fitted - np.sin(6 * X)) ** 2)) < 0.1


@pytest.mark.parametrize("model", FITS)
def test_an_optimum_on_the_boundary_of_the_link_is_reported(model):
    y = np.random.default_rng(0).poisson(3 * np.maximum(np.sin(6 * X), 0))
    with pytest.warns(FitWarning):
        fit = FITS[model](y, family="poisson", link="identity")
    assert fit.status == Status.SEPARATED
    assert np.all(fit.fitted >= -1e-9)


@pytest.mark.parametrize("model", FITS)
@pytest.mark.parametrize(
    "options",
    [{"family": family} for family in SAMPLERS]
    + [{"family": "beta", "link": "probit", "theta": 8}],
    ids=str,
)
def test_a_fit_is_saved_and_loaded(options, model, tmp_path):
    fit = FITS[model](draw_curve(options["family"]), **options)
    fit.save(tmp_path / "fit.lissom")
    loaded, points = load(tmp_path / "fit.lissom"), X if model == "curve" else {"x": X}
    assert_array_equal(loaded.interval(points), fit.interval(points))
    assert_array_equal([loaded.theta, loaded.aic], [fit.theta, fit.aic])
    assert str(loaded.summary()) == str(fit.summary())


@pytest.mark.parametrize("family", SAMPLERS)
def test_a_batch_with_gaps_matches_its_curves(family):
    y = draw_curve(family, (4,))
    y[1, ::3], y[2], y[3] = np.nan, np.nan, 0.25
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        batch = FITS["curve"](y, family=family)
    assert_array_equal(batch.status, [Status.OK, Status.OK, Status.TOO_FEW_POINTS, Status.OK])
    assert_allclose(batch.fitted[3], 0.25, rtol=1e-6)
    assert batch.p_value[3] == 1
    is_used = ~np.isnan(y[1])
    alone = basis_regression(X[is_used], y[1, is_used], batch.basis, family=family, lam="reml")
    for name in ("sigma", "theta", "aic", "df"):
        assert_allclose(getattr(batch[1], name), getattr(alone, name), rtol=1e-5)
    assert_allclose(batch.fitted[1, is_used], alone.fitted, rtol=1e-5)


@pytest.mark.parametrize("family", SAMPLERS)
def test_selection_and_anova_find_the_true_degree(family):
    y = SAMPLERS[family](np.random.default_rng(1), 8 * (X - 0.5) ** 2 - 1)
    bases = [PolynomialBasis(degree) for degree in (1, 2, 14)]
    assert select_basis(X, y, bases, family=family, cv=5).best == 1
    p_values = anova([basis_regression(X, y, basis, family=family) for basis in bases]).p_value
    assert p_values[1] < 1e-6 < 0.01 < p_values[2]


def test_an_exact_beta_fit_has_a_likelihood():
    fit = FITS["curve"](expit(X), family="beta")
    assert np.isfinite(fit.aic)
    assert fit.p_value < 1e-100


def test_an_interval_under_the_inverse_link_is_ordered():
    fit = FITS["curve"](np.exp(draw_curve("student_t")), family="gamma", link="inverse")
    lower, upper = fit.interval(X)
    assert np.all((lower < fit.fitted) & (fit.fitted < upper))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "tweedie", "lam": "gcv"}, "family='tweedie' needs lam='reml'"),
        ({"family": "beta"}, "strictly between 0 and 1"),
        ({"family": "tweedie", "theta": 2}, "at most 1.99"),
    ],
)
def test_invalid_arguments_name_their_cause(options, message):
    with pytest.raises(InputError, match=message):
        basis_regression(X, X > 0.5, BASIS, **options)


@pytest.mark.slow
@pytest.mark.parametrize(("row_count", "lam"), [(30, 0), (60, "reml")])
@pytest.mark.parametrize("family", SAMPLERS)
def test_the_test_of_a_curve_holds_its_level(family, row_count, lam):
    y = SAMPLERS[family](np.random.default_rng(0), np.zeros((2000, row_count)))
    fit = basis_regression(X[:row_count], y, NaturalBasis(df=4), family=family, lam=lam)
    assert 0.025 <= np.mean(fit.p_value < 0.05) <= 0.068
    assert np.mean(fit.p_value < 0.001) <= 0.003


@pytest.mark.slow
@pytest.mark.parametrize("family", SAMPLERS)
def test_the_test_of_a_term_holds_its_level(family):
    rng = np.random.default_rng(2)
    data = {"x": X[:80], "z": rng.random(80)}
    y = SAMPLERS[family](rng, np.broadcast_to(np.sin(4 * X[:80, None]), (80, 300)))
    fit = gam("~ s(x, k=6) + s(z, k=6)", data, y=y, family=family)
    assert 0.02 <= np.mean(fit.p_value["s(z)"] < 0.05) <= 0.085


@pytest.mark.slow
@pytest.mark.parametrize("family", SAMPLERS)
def test_intervals_cover_the_mean(family):
    lower, upper = FITS["curve"](draw_curve(family, (200,)), family=family).interval(X)
    inverse_link = {"student_t": np.array, "beta": expit, "quasi_binomial": expit}.get(
        family, np.exp
    )
    mean = inverse_link(np.sin(6 * X))
    assert 0.93 <= np.mean((lower < mean) & (mean < upper)) <= 0.98
