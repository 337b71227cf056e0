"""Binomial, Poisson and elastic-net fits, against their optimality conditions and definitions."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.special import expit, xlogy

import lissom
from lissom import FitWarning, InputError, Status
from tests.models.linear.conftest import FAMILIES, make_regression, make_response

INVERSE_LINKS = {"gaussian": lambda eta: eta, "binomial": expit, "poisson": np.exp}


def compute_deviance(family, y, mean):
    if family == "binomial":
        return -2 * (xlogy(y, mean) + xlogy(1 - y, 1 - mean))
    return 2 * (xlogy(y, y / mean) - y + mean) if family == "poisson" else (y - mean) ** 2


def solve_intercept(family, y, w, eta):
    intercept = 0.0
    for _ in range(200):
        mean = INVERSE_LINKS[family](eta + intercept)
        variance = {"gaussian": 1 + 0 * mean, "binomial": mean * (1 - mean), "poisson": mean}[
            family
        ]
        intercept += np.clip(step := w @ (y - mean) / (w @ variance), -2, 2)
        if abs(step) < 1e-14:
            break
    return intercept


def assert_optimal(x, y, w, family, lam, coef, intercept, l1_ratio=1, factors=1, offset=0):
    """Check the KKT conditions to 1e-6 of `lam`."""
    gradient = 2 * x.T @ (w * (y - INVERSE_LINKS[family](x @ coef + intercept + offset)))
    gradient -= 2 * lam * (1 - l1_ratio) * factors * coef
    threshold = lam * l1_ratio * factors
    errors = np.where(
        coef == 0, abs(gradient) - threshold, abs(gradient - threshold * np.sign(coef))
    )
    assert errors.max() <= 1e-6 * lam


def make_design(kind, rng):
    x = make_regression(*((25, 40) if kind == "wide" else (90, 8)), rng.integers(1000))[0]
    x -= x.mean(axis=0) - 1
    match kind:
        case "duplicates":
            return x[:, [0, 1, 2, 0, 1, 3, 3]]
        case "one-hot":
            return np.column_stack([x[:, :2], np.eye(5)[rng.integers(5, size=90)]])
        case "scales":
            return x * np.geomspace(0.1, 10, 8)
        case "correlated":
            return 0.1 * x + x[:, :1]
        case "sparse":
            return csr_array(x * (rng.random(x.shape) < 0.4))
    return x


KINDS = ["wide", "duplicates", "one-hot", "scales", "correlated", "sparse"]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_default_path_satisfies_the_kkt_conditions(kind, family):
    l1_ratio = [1, 0.5, 0][(KINDS.index(kind) + FAMILIES.index(family)) % 3]
    rng = np.random.default_rng([len(kind), len(family), int(2 * l1_ratio)])
    x = make_design(kind, rng)
    y, w, offset = make_response(x, family), *rng.uniform(0.5, 1.5, (2, x.shape[0]))
    factors = np.append(0, rng.uniform(0.5, 2, x.shape[1] - 1))
    options = {"family": family, "weights": w, "offset": offset, "penalty_factor": factors}
    fit = lissom.lasso(x, y, l1_ratio=l1_ratio, cv=2, **options)
    assert_optimal(x, y, w, family, fit.lam, fit.coef, fit.intercept, l1_ratio, factors, offset)
    assert l1_ratio == 0 or not fit.path.coef[0, 1:].any()
    for lam, coef in zip(fit.path.lam, fit.path.coef, strict=True):
        intercept = solve_intercept(family, y, w, x @ coef + offset)
        assert_optimal(x, y, w, family, lam, coef, intercept, l1_ratio, factors, offset)


@pytest.mark.parametrize(
    ("l1_ratio", "lam", "convert"), [(1, 0.5, csr_array), (0.1, 1, np.asarray), (0, 1, csr_array)]
)
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.slow
def test_large_active_sets_satisfy_the_kkt_conditions(family, l1_ratio, lam, convert):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((700, 900)) * (rng.random((700, 900)) < 0.02)
    y = make_response(x, family)
    fit = lissom.lasso(convert(x), y, family=family, lam=lam, l1_ratio=l1_ratio)
    assert np.count_nonzero(fit.coef) > 400
    assert_optimal(x, y, 1, family, lam, fit.coef, fit.intercept, l1_ratio)


@pytest.mark.parametrize("shape", [(2000, 12), (40, 60)])
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.slow
def test_scores_equal_those_of_exact_refits(family, shape):
    x, _, w = make_regression(*shape)
    y, folds = make_response(x, family), np.arange(len(x)) % 3
    options = {"family": family, "l1_ratio": 0.8, "standardize": True}
    path = lissom.lasso(x, y, weights=w, cv=folds, **options).path
    for index in range(0, len(path.lam), 19):
        mean = np.empty(len(y))
        for fold in range(3):
            weights = w * (folds != fold)
            lam = path.lam[index] * weights.sum() / w.sum()
            mean[folds == fold] = lissom.lasso(x, y, weights=weights, lam=lam, **options).fitted[
                folds == fold
            ]
        assert_allclose(
            path.score[index], np.average(compute_deviance(family, y, mean), 0, w), 1e-4
        )


@pytest.mark.parametrize("method", [lissom.ridge, lissom.lasso])
@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_zero_lam_equals_the_glm_of_statsmodels(family, method):
    x, _, w = make_regression(120, 4)
    y, offset = make_response(x, family), w / 3
    fit = method(x, y, family=family, lam=0, offset=offset)
    model = sm.GLM(y, sm.add_constant(x), getattr(sm.families, family.title())(), offset)
    expected = model.fit(tol=1e-13)
    assert_allclose([fit.intercept, *fit.coef], expected.params, rtol=1e-8)
    assert_allclose([fit.deviance, fit.aic, fit.df], [expected.deviance, expected.aic, 5])
    assert_allclose(fit.r_squared, 1 - expected.deviance / expected.null_deviance)
    assert_allclose(fit.predict(x[:5], offset=offset[:5]), expected.mu[:5])
    if method is lissom.ridge:
        assert_allclose(fit.table()[["se", "p_value"]].T, [expected.bse, expected.pvalues], 1e-6)
        assert_allclose(
            np.transpose(fit.interval()),
            expected.get_prediction(model.exog, offset=offset).conf_int(),
            1e-6,
        )


@pytest.mark.parametrize("shape", [(60, 5), (15, 30)])
def test_logistic_ridge_has_the_laplace_covariance(shape):
    x, _, w = make_regression(*shape)
    fit = lissom.ridge(x, make_response(x, "binomial"), family="binomial", lam=2, weights=w)
    design, information = sm.add_constant(x), w * fit.fitted * (1 - fit.fitted)
    cov = np.linalg.inv(design.T * information @ design + np.diag([0] + [2] * shape[1]))
    leverage = information * np.sum(design @ cov * design, axis=1)
    assert_allclose(fit.cov, cov, atol=1e-9)
    assert_allclose([fit.df, *fit.leverage], [leverage.sum(), *leverage])
    with pytest.raises(InputError, match="kind='prediction' does not apply"):
        fit.interval(kind="prediction")


def test_elastic_net_df_is_the_trace_of_the_active_hat_matrix():
    x, y, _ = make_regression(40, 10)
    fit = lissom.lasso(x, y, lam=30, l1_ratio=0.5)
    squares = np.linalg.svdvals((x - x.mean(axis=0))[:, fit.coef != 0]) ** 2
    assert 0 < len(squares) < 10
    assert_allclose(fit.df, 1 + np.sum(squares / (squares + 15)))


@pytest.mark.parametrize("method", [lissom.ridge, lissom.lasso])
@pytest.mark.slow
def test_separable_classes_get_a_finite_fit(method):
    x = make_regression(60, 3)[0]
    y = x[:, 0] > np.median(x[:, 0])
    x[:, 0] += y
    fit = method(x, y, family="binomial")
    assert np.isfinite([fit.intercept, *fit.coef]).all()
    assert_array_equal(fit.fitted > 0.5, y)
    for options in ({"lam": 0}, {"lam": 1, "penalty_factor": [0, 1, 1]}):
        with pytest.warns(FitWarning, match="SEPARATED"):
            assert np.isfinite(method(x, y, family="binomial", **options).coef).all()


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("seed", range(5))
def test_folds_are_stratified_so_that_two_positive_rows_suffice(family, seed):
    x, y = make_regression(25, 2, seed)[0], np.arange(25) < 2
    fit = lissom.lasso(x, y, family=family, cv=2, seed=seed, grid=[1, 0.5])
    assert np.isfinite(fit.path.score).all()


def test_a_class_that_is_missing_from_a_training_set_is_reported():
    x, y = make_regression(20, 2)[0], np.arange(20) < 3
    with pytest.raises(InputError, match=r"0 in every training row of fold 0.*stratified"):
        lissom.lasso(x, y, family="binomial", cv=np.arange(20) // 5)
    with pytest.raises(InputError, match="y is 1 in every valid row"):
        lissom.ridge(x, np.ones(20), family="binomial", lam=1)
    with pytest.warns(FitWarning, match="1 of 2 responses"):
        fit = lissom.lasso(x, np.column_stack([0 * y, y]), family="poisson", lam=1)
    assert fit.status.tolist() == [Status.TOO_FEW_POINTS, Status.OK]


@pytest.mark.parametrize("l1_ratio", [1, 0])
@pytest.mark.parametrize("standardize", [False, True])
def test_a_constant_column_changes_nothing(standardize, l1_ratio):
    x = make_regression(50, 3)[0]
    options = {"family": "binomial", "l1_ratio": l1_ratio, "standardize": standardize, "cv": 2}
    y = make_response(x, "binomial")
    actual = lissom.lasso(np.column_stack([x, np.full(50, 0.1)]), y, **options)
    assert_allclose(actual.coef, [*lissom.lasso(x, y, **options).coef, 0])


def test_labels_and_proportions_equal_binary_rows():
    x = np.repeat(make_regression(20, 3)[0], 4, axis=0)
    y = make_response(x, "binomial")
    expected = lissom.lasso(x, y, family="binomial", lam=2)
    labelled = lissom.lasso(x, np.where(y, "yes", "no"), family="binomial", lam=2)
    proportions = y.reshape(20, 4).mean(axis=1)
    grouped = lissom.lasso(x[::4], proportions, family="binomial", lam=2, weights=np.full(20, 4))
    assert_allclose([labelled.coef, grouped.coef], [expected.coef] * 2)
    assert "y = yes" in labelled.summary()


@pytest.mark.slow
def test_fit_is_invariant_to_threads_row_order_and_units():
    x, _, w = make_regression(4000, 15)
    y, options = make_response(x, "poisson"), {"family": "poisson", "cv": 4}
    expected = lissom.lasso(x, y, weights=w, n_jobs=1, **options)
    assert_array_equal(
        lissom.lasso(x, y, weights=w, n_jobs=3, **options).path.score, expected.path.score
    )
    actual = lissom.lasso(1e-20 * (x[::-1] + 1e4), y[::-1], weights=1e-9 * w[::-1], **options)
    assert_allclose(actual.fitted[::-1], expected.fitted, rtol=1e-7)


@pytest.mark.slow
def test_responses_with_paths_of_different_lengths_match_separate_fits():
    x, y, w = make_regression(30, 50)
    y = np.column_stack([x[:, 0], w])
    fit = lissom.lasso(x, y, l1_ratio=0.99, cv=3)
    assert np.isnan(fit.path.lam[:, -1]).tolist() == [False, True]
    for k in range(2):
        single_fit = lissom.lasso(x, y[:, k], l1_ratio=0.99, cv=3)
        assert_allclose(fit.path.coef[k, : len(single_fit.path.lam)], single_fit.path.coef)
        assert_allclose(fit.coef[k], single_fit.coef)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "gamma"}, "family must be one of 'gaussian', 'binomial', 'poisson'"),
        ({"family": "poisson"}, "needs counts of 0 or more"),
        ({"l1_ratio": 1.5}, "l1_ratio must be 0 or more, and at most 1"),
        ({"offset": [1, 2]}, r"offset must be a scalar or have shape \(20,\)"),
    ],
)
def test_invalid_options_are_rejected(options, message):
    x, y, _ = make_regression(20, 2)
    with pytest.raises(InputError, match=message):
        lissom.lasso(x, y - y.mean(), **options)


@pytest.mark.parametrize("l1_ratio", [1, 0])
def test_a_tiny_penalty_on_a_separating_column_is_solved_exactly(l1_ratio):
    x, y = 1.0 * (np.arange(12)[:, None] < 3), np.append([1, 1, 1], np.arange(9) % 2)
    fit = lissom.lasso(x, y, family="binomial", lam=1e-9, l1_ratio=l1_ratio)
    slope = 1 if l1_ratio else 2 * fit.coef[0]
    assert_allclose(6 * expit(-fit.intercept - fit.coef[0]), 1e-9 * slope, rtol=1e-3)


@pytest.mark.filterwarnings("ignore::lissom.FitWarning")
@pytest.mark.slow
def test_random_options_give_a_finite_fit_on_small_and_extreme_data():
    for seed in range(60):
        rng = np.random.default_rng(seed)
        n, p = rng.integers(6, 12), rng.integers(2, 9)
        x = rng.choice([0, 0, 1, -1, 0.1, 3, 1e-9, 1e9], (n, p))
        options = {
            "family": str(rng.choice(FAMILIES)),
            "l1_ratio": rng.choice([0, 0.5, 1]),
            "lam": ["1se", 1, 1e-6, 0, np.inf][seed % 5],
            "intercept": rng.random() < 0.7,
            "standardize": rng.random() < 0.5,
            "penalty_factor": np.append(rng.integers(2), np.ones(p - 1)),
            "offset": rng.standard_normal(n),
        }
        fit = lissom.lasso(csr_array(x) if seed % 2 else x, np.arange(n) % 2, cv=2, **options)
        assert np.isfinite([*fit.coef, *fit.fitted, fit.df]).all(), seed
        assert fit.status == Status.OK or fit.lam < 1 or not options["penalty_factor"][0], seed
        assert fit.summary()
