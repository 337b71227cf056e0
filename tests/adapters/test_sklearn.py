import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import lissom
from lissom.sklearn import (
    BaselineRegressor,
    BasisRegressor,
    BasisTransformer,
    GAMClassifier,
    GAMRegressor,
    LassoClassifier,
    LassoRegressor,
    LocalRegressor,
    RidgeClassifier,
    RidgeRegressor,
    SmoothingSplineRegressor,
)

ESTIMATORS = [
    SmoothingSplineRegressor(),
    SmoothingSplineRegressor(lam=0.01),
    BaselineRegressor(),
    LocalRegressor(),
    BasisRegressor(),
    BasisTransformer(),
    GAMRegressor(),
    GAMClassifier(),
    RidgeRegressor(),
    LassoRegressor(),
    RidgeClassifier(cv=3),
    LassoClassifier(cv=3),
]


def get_expected_failures(estimator):
    if not isinstance(estimator, BaselineRegressor | BasisRegressor | BasisTransformer):
        return {}
    reason = "Weights are precisions: knots, spans and scores count a row once, not its weight."
    return {"check_sample_weight_equivalence_on_dense_data": reason}


@estimator_checks.parametrize_with_checks(ESTIMATORS, expected_failed_checks=get_expected_failures)
@pytest.mark.filterwarnings("ignore:The fit is SEPARATED")
@pytest.mark.filterwarnings("ignore:Earlier columns span the aliased")
@pytest.mark.slow
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform,
    ],
)
def test_scikit_learns_checks_of_names(check):
    check("BasisTransformer", BasisTransformer())


@pytest.mark.parametrize(
    ("estimator", "function", "options"),
    [
        (SmoothingSplineRegressor, lissom.smoothing_spline, {"lam": "reml"}),
        (LocalRegressor, lissom.local_regression, {"span": 0.4, "degree": 2}),
        (BasisRegressor, lissom.basis_regression, {"basis": lissom.NaturalBasis(df=4)}),
    ],
)
@pytest.mark.parametrize("feature", [1, "age"])
def test_curve_regressors_equal_their_functions(estimator, function, options, feature, wage):
    data = wage.sample(400, random_state=0)
    weights = pd.Series(np.arange(400) % 3)
    model = estimator(feature=feature, **options).fit(data, data["wage"], sample_weight=weights)
    expected = function("age", "wage", data=data, weights=weights.to_numpy(), **options)
    assert_array_equal(model.predict(wage), expected(wage["age"]))


def test_an_unknown_feature_is_named(wage):
    with pytest.raises(ValueError, match="Did you mean 'age'"):
        LocalRegressor("agee").fit(wage, wage["wage"])


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_gams_default_to_a_smooth_for_each_number(convert, wage):
    x = convert(wage[["age", "education"]].assign(y=wage["year"] > 2005))
    expected = lissom.gam("wage ~ s(age) + education + I(year > 2005)", wage)
    assert_allclose(GAMRegressor().fit(x, wage["wage"]).predict(x), expected.fitted)


def test_the_classifier_equals_a_logistic_gam(wage):
    labels = np.where(wage["wage"] > 150, "rich", "other")
    model = GAMClassifier("s(age) + year").fit(wage, labels)
    expected = lissom.gam("I(wage > 150) ~ s(age) + year", wage, family="binomial")
    assert_allclose(model.predict_proba(wage)[:, 1], expected.fitted)
    with pytest.raises(ValueError, match="has no class"):
        model.predict(wage.assign(age=np.nan))


@pytest.mark.slow
def test_in_a_pipeline_and_a_search(wage):
    columns = ColumnTransformer([("bases", BasisTransformer(), ["age", "year"])])
    pipeline = make_pipeline(columns, LinearRegression()).set_output(transform="pandas")
    bases = [lissom.PolynomialBasis(1), lissom.NaturalBasis(df=3)]
    search = GridSearchCV(pipeline, {"columntransformer__bases__basis": bases})
    best = search.fit(wage, wage["wage"]).best_estimator_
    assert best[0].transform(wage).columns[0] == "bases__age[ns1]"
    assert_allclose(best.predict(wage), lissom.gam("wage ~ ns(age, 3) + ns(year, 3)", wage).fitted)


def test_sparse_output(wage):
    x = wage[["age", "year"]]
    matrix = BasisTransformer(sparse_output=True).fit_transform(x)
    assert_allclose(matrix.toarray(), BasisTransformer().fit_transform(x))


@pytest.mark.parametrize("constant", [3.0, np.nan, pd.Timestamp("2020")])
def test_a_constant_feature_gives_no_columns(constant, wage):
    x = wage[["year", "age"]].assign(year=constant)
    model = BasisTransformer().fit(x)
    assert_array_equal(model.transform(x), BasisTransformer().fit_transform(x[["age"]]))
    assert model.get_feature_names_out().tolist() == [f"age[bs{j}]" for j in range(1, 7)]
    with pytest.raises(ValueError, match="all are constant"):
        model.fit(x[["year"]])
    with pytest.raises(NotFittedError):
        model.transform(x[["year"]])


def test_column_names_must_stay_distinct(wage):
    with pytest.raises(ValueError, match="Rename one"):
        GAMRegressor().fit(wage[["age", "year"]].set_axis(["a`", "a'"], axis=1), wage["wage"])


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.parametrize("weight", [2, np.float32(2), np.array(2.0)])
def test_a_scalar_sample_weight_applies_to_every_row(estimator, weight, wage):
    x, y = wage[["age"]][:200], wage["wage"][:200] > 110
    method = "transform" if hasattr(estimator, "transform") else "predict"
    actual, expected = (
        getattr(clone(estimator).fit(x, y, sample_weight=sample_weight), method)(x)
        for sample_weight in (weight, np.full(200, 2.0))
    )
    assert_array_equal(actual, expected)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.parametrize("is_refit", [False, True])
def test_a_failed_fit_leaves_the_estimator_unfitted(estimator, is_refit, wage):
    x, y, model = wage[["age"]][:200], wage["wage"][:200] > 110, clone(estimator)
    if is_refit:
        model.fit(x, y)
    with pytest.raises(ValueError, match=r"Negative values.*sample_weight"):
        model.fit(x, y, sample_weight=np.arange(200) - 1)
    with pytest.raises(NotFittedError):
        (model.transform if hasattr(model, "transform") else model.predict)(x)


def test_negative_n_jobs(wage):
    x, y = wage[["age"]], wage["wage"]
    expected = SmoothingSplineRegressor().fit(x, y).predict(x)
    assert_array_equal(SmoothingSplineRegressor(n_jobs=-2).fit(x, y).predict(x), expected)


def test_the_response_of_a_formula_may_be_named_but_not_computed(wage):
    x, y = wage[["age"]].set_axis(["a~b"], axis=1), wage["wage"]
    expected = lissom.gam("wage ~ s(age)", wage).fitted
    for formula in ("s(`a~b`)", "~ s(`a~b`)", "wage ~ s(`a~b`)", "`my wage` ~ s(`a~b`)"):
        assert_allclose(GAMRegressor(formula).fit(x, y).predict(x), expected)
    with pytest.raises(ValueError, match=r"cannot compute the response 'log\(wage\)'"):
        GAMRegressor("log(wage) ~ s(`a~b`)").fit(x, y)


@pytest.mark.parametrize(
    ("regressor", "classifier", "function", "options"),
    [
        (RidgeRegressor, RidgeClassifier, lissom.ridge, {"penalty_factor": {"age": 9}}),
        (LassoRegressor, LassoClassifier, lissom.lasso, {"l1_ratio": 0.5, "lam": "1se"}),
    ],
)
def test_linear_estimators_equal_their_functions(regressor, classifier, function, options, wage):
    x, y = wage[["age", "education"]][:300], wage["year"][:300] - 2003
    options = options | {"cv": 3, "grid": [100, 10], "standardize": True}
    model = regressor(family="poisson", **options).fit(x, y)
    assert_allclose(model.predict(x), function(x, y, family="poisson", **options).fitted)
    model = classifier(**options).fit(x, np.where(y > 2, "late", "early"))
    expected = function(x, y > 2, family="binomial", **options)
    assert_allclose(model.predict_proba(x)[:, 1], expected.fitted)
    assert_allclose([model.lam_, *model.coef_], [expected.lam, *expected.coef])
