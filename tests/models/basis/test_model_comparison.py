"""`select_basis` and `anova`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import lissom
from lissom import NaturalBasis, PolynomialBasis, StepBasis, anova, basis_regression, select_basis
from tests.references import load_reference
from tests.synthetic_data import Y0, U, make_curve, make_curves

DEGREES = [PolynomialBasis(degree) for degree in range(1, 6)]
DATA = load_reference("bases")["data"]


def test_nested_polynomials_of_wages(wage):
    table = anova(*(basis_regression("age", "wage", basis, data=wage) for basis in DEGREES))
    assert_allclose(table.statistic, [np.nan, 143.59311, 9.88876, 3.80981, 0.80498], atol=1e-5)
    assert_allclose(table.p_value[1:], stats.f.sf(table.statistic[1:], 1, 2994))
    assert table.table().df.tolist() == [2, 3, 4, 5, 6]
    assert_array_equal(table.table().test_df, [np.nan, 1, 1, 1, 1])
    assert "test df" in repr(table)
    assert "143.59" in repr(table)


@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
def test_counts_use_the_likelihood_ratio(family):
    small, large = (
        basis_regression("t", family, DEGREES[k], family=family, data=DATA) for k in (1, 3)
    )
    table = anova(small, large)
    assert_allclose(table.statistic[1], small.aic - large.aic + 4)
    assert 1 < table.p_value[1] / stats.chi2.sf(table.statistic[1], 2) < 1.2  # corrected for n
    assert_allclose(anova(large, small).p_value, table.p_value)


def test_batches_are_compared_curve_by_curve():
    x, y = make_curves(6, 50)
    fits = [basis_regression(x, y.reshape(2, 3, 50), basis) for basis in DEGREES[:3]]
    assert_allclose(anova(*fits).p_value[:, 1, 2], anova(*(fit[1, 2] for fit in fits)).p_value)


def test_anova_rejects_incomparable_fits():
    fit = basis_regression(U, Y0, DEGREES[0])
    with pytest.raises(ValueError, match="different rows"):
        anova(fit, basis_regression(U[1:], Y0[1:], DEGREES[1]))
    with pytest.raises(TypeError, match="basis_regression or gam"):
        anova(fit, lissom.smoothing_spline(U, Y0))


@pytest.mark.parametrize("cv", ["loo", 30])
def test_scores_equal_refitting_without_each_row(cv):
    x, y = make_curve("random", 30)
    selection = select_basis(x, y, DEGREES, cv=cv)
    losses = np.array(
        [
            [
                (y[i] - np.polyval(np.polyfit(np.delete(x, i), np.delete(y, i), k), x[i])) ** 2
                for k in range(1, 6)
            ]
            for i in range(30)
        ]
    )
    assert_allclose([selection.scores, selection.score_se], [losses.mean(0), stats.sem(losses)])
    assert selection.best == losses.mean(0).argmin()
    assert selection.fit.df == selection.best + 2
    assert len(selection.plot().containers) == 1


def test_each_curve_of_a_batch_gets_its_own_basis():
    y = np.array([2 * U, U**3, U >= 0.5, Y0])
    candidates = [*DEGREES, StepBasis(2), NaturalBasis(df=4)]
    selection = select_basis(U, y, candidates, cv=5)
    assert_array_equal(selection.best[:3], [0, 2, 5])
    for i, best in enumerate(selection.best):
        single_fit = basis_regression(U, y[i], candidates[best])
        assert_allclose(selection.fit([0.3, 1.5])[i], single_fit([0.3, 1.5]))
        assert_allclose(selection.fit[i].coef, single_fit.coef, atol=1e-12)
        assert_allclose(
            selection.scores[i], select_basis(U, y[i], candidates, cv=5).scores, atol=1e-20
        )
    assert len(selection.fit.table()) == 4


def test_other_families_need_folds():
    with pytest.raises(ValueError, match="cv=10"):
        select_basis("t", "poisson", DEGREES, family="poisson", data=DATA)
    assert select_basis("t", "poisson", DEGREES, family="poisson", data=DATA, cv=10).best >= 2
