"""Paths and cross-validation against glmnet, with the conversion of lam that the manual gives."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lissom
from tests.references import load_reference

REFERENCE = load_reference("glmnet")


def convert_penalty(glmnet_lambda, alpha, weight_sum, y_scale):
    """Return `lam` and `l1_ratio`."""
    l1, l2 = 2 * alpha, (1 - alpha) / y_scale
    return weight_sum * np.array(glmnet_lambda) * (l1 + l2), l1 / (l1 + l2)


def describe_case(case):
    return "-".join(str(case[key]) for key in ("shape", "family", "alpha", "options"))


@pytest.mark.parametrize("case", REFERENCE["cases"], ids=describe_case)
def test_path_and_scores_agree_with_glmnet(case):
    data = {name: np.array(values) for name, values in REFERENCE["data"][case["shape"]].items()}
    family, has_intercept = case["family"], case["options"] != "no intercept"
    y, w, offset = data[family], np.ones(len(data["x"])), 0
    options = {"standardize": case["options"] != "plain", "intercept": has_intercept}
    if case["options"] == "weighted":
        w, offset, factors = data["w"], data["offset"], data["factors"] / data["factors"].mean()
        options |= {"weights": w, "offset": offset, "penalty_factor": factors}
    centred = y - offset - has_intercept * np.average(y - offset, weights=w)
    y_scale = np.sqrt(np.average(centred**2, weights=w)) if family == "gaussian" else 1
    grid, l1_ratio = convert_penalty(case["lambda"], case["alpha"], w.sum(), y_scale)
    options |= {"family": family, "l1_ratio": l1_ratio, "grid": grid, "cv": data["folds"]}

    fit, expected = lissom.lasso(data["x"], y, **options), np.array(case["coef"])
    assert_allclose(fit.path.coef, expected[:, 1:], atol=1e-7)
    assert_allclose(fit.intercept, expected[fit.path.score.argmin(), 0], atol=1e-7)
    if family == "gaussian" and l1_ratio < 1:
        return  # glmnet scales each fold's ridge penalty by that fold's own y
    assert_allclose([fit.path.score, fit.path.score_se], [case["score"], case["se"]], atol=1e-5)
    selected = fit.lam, lissom.lasso(data["x"], y, lam="1se", **options).lam
    assert_allclose(
        selected, grid[0] / case["lambda"][0] * np.r_[case["lambda_min"], case["lambda_1se"]]
    )
