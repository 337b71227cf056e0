"""Permuting the columns of X permutes the coefficients, and changes nothing else."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lissom
from tests.models.linear.conftest import make_regression


def make_data(kind, rng):
    x = make_regression(60, 25, rng.integers(1000))[0]
    match kind:
        case "wide":
            x = x[:15]
        case "duplicates":
            x = np.column_stack([x[:, :6], x[:, 0], 3 - x[:, 1], x[:, 0]])
        case "factorial":
            x = np.array(list(product([-1.0, 1.0], repeat=5)) * 2)
        case "one-hot":
            x = np.column_stack([np.eye(4)[np.arange(60) % 4], np.eye(6)[rng.integers(6, size=60)]])
        case "sparse wide":
            x = 1.0 * (rng.random((24, 120)) < 0.1)
    y = x[:, :4] @ [2, -2, 1, -1] + 0.5 * rng.standard_normal(len(x))
    return x, np.round(y) if kind in ("factorial", "one-hot") else y


KINDS = ["continuous", "wide", "duplicates", "factorial", "one-hot", "sparse wide"]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("method", [lissom.ridge, lissom.lasso])
def test_fit_is_invariant_to_permutations_and_column_signs(method, kind, standardize, seed):
    rng = np.random.default_rng(seed)
    x, y = make_data(kind, rng)
    rows, columns = map(rng.permutation, x.shape)
    signs = rng.choice([-1, 1], len(columns))
    expected = method(x, y, standardize=standardize)
    actual = method(x[rows][:, columns] * signs, y[rows], standardize=standardize)
    assert_allclose(actual.path.score, expected.path.score, rtol=1e-6)
    assert_allclose(actual.path.coef * signs, expected.path.coef[:, columns], atol=1e-6)
    assert_allclose(actual.coef * signs, expected.coef[columns], atol=1e-6)
    assert_allclose(actual.df, expected.df, atol=1e-5)


def test_duplicate_columns_share_a_lasso_coefficient_and_its_df():
    x, y, _ = make_regression(40, 3)
    expected = lissom.lasso(x, y, lam=2)
    actual = lissom.lasso(np.column_stack([x, -x[:, 0]]), y, lam=2)
    assert_allclose(actual.coef, expected.coef[[0, 1, 2, 0]] * [0.5, 1, 1, -0.5])
    assert_allclose([actual.df, actual.sigma], [4, expected.sigma])


@pytest.mark.parametrize("means", [[-3, -1, 2, 4], [-1, 0, 1, 30]])
def test_lasso_returns_the_solution_of_minimum_norm(means):
    """A constant can be added to the coefficients of all four levels, between two medians."""
    x = np.eye(4)[np.arange(40) % 4]
    fit = lissom.lasso(x, x @ means, lam=2)
    shrunk = means - 0.1 * np.array([-1, -1, 1, 1])
    intercept = np.clip(shrunk.mean(), shrunk[1], shrunk[2])
    assert_allclose([fit.intercept, *fit.coef], [intercept, *shrunk - intercept], atol=1e-10)
    assert fit.df == 4
