"""Linear models beside their peers."""

import numpy as np

import lissom

from .. import workloads
from ..linear import make_logistic_data
from .harness import extrapolate_loop_time, measure_call, measure_in_r, register_job


def get_coefficients(fit):
    return fit.coef if isinstance(fit, lissom.LinearFit) else fit.coef_


@register_job("OLS, 200,000 × 90", "scikit-learn `Ridge(0)`", 3, 1e-10)
def compare_ols():
    from sklearn.linear_model import Ridge

    x, y = workloads.make_linear_data(200_000, 90)
    peer = measure_call(lambda: Ridge(0).fit(x, y), get_coefficients)
    return peer, measure_call(lambda: lissom.ols(x, y), get_coefficients)


@register_job("Ridge by LOOCV, 50,000 × 180", "scikit-learn `RidgeCV`, 50 values", 30, 1e-3)
def compare_ridge():
    from sklearn.linear_model import RidgeCV

    x, y = workloads.make_linear_data(50_000, 180)
    peer = measure_call(lambda: RidgeCV(np.geomspace(1e-2, 1e6, 50)).fit(x, y), get_coefficients)
    return peer, measure_call(lambda: lissom.ridge(x, y), get_coefficients)


@register_job("Lasso, 10 folds, 50,000 × 180", "scikit-learn `LassoCV`", 35, 0.02)
def compare_tall_lasso():
    from sklearn.linear_model import LassoCV

    x, y = workloads.make_linear_data(50_000, 180)
    peer = measure_call(lambda: LassoCV(cv=10, n_jobs=-1).fit(x, y), get_coefficients)
    return peer, measure_call(lambda: lissom.lasso(x, y), get_coefficients)


def compare_with_glmnet(x, y, family):
    """Both use the same folds. The coefficients are compared at the penalty that lissom selects.

    The score is flat near its minimum, so glmnet's convergence error can move its own choice.
    """
    folds = np.arange(len(y)) % 10 + 1
    glmnet_lambda = lissom.lasso(x, y, family=family, cv=folds).lam / (2 * len(y))
    call = f"cv.glmnet(x, y, family = '{family}', foldid = folds, standardize = FALSE)"
    values = f"coef(result, s = {glmnet_lambda})[-1]"
    peer = measure_in_r(call, values, "library(glmnet)", x=x, y=y, folds=folds)
    return peer, measure_call(lambda: lissom.lasso(x, y, family=family, cv=folds), get_coefficients)


@register_job("Lasso, 10 folds, 300 × 5,000", "R `cv.glmnet`", 7, 0.02)
def compare_wide_lasso():
    return compare_with_glmnet(*workloads.make_linear_data(300, 5000), "gaussian")


@register_job("Logistic lasso, 10 folds, 30,000 × 150", "R `cv.glmnet`", 3, 0.02)
def compare_logistic_lasso():
    peer, own = compare_with_glmnet(*make_logistic_data(30_000, 150), "binomial")
    return extrapolate_loop_time(peer, 1), own  # as if its folds used every core
