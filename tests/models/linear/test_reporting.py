"""The statistics, tables and plots of a linear fit, against their definitions."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

import lissom
from tests.models.linear.conftest import make_regression

X, Y, W = make_regression(20, 4)


@pytest.mark.parametrize("method", [lissom.ols, lissom.ridge, lissom.lasso])
def test_sigma_and_r_squared_match_their_definitions(method):
    fit = method(X, Y, weights=W)
    rss, tss = W @ fit.residuals**2, W @ (Y - np.average(Y, weights=W)) ** 2
    assert_allclose([fit.sigma**2, fit.r_squared], [rss / (20 - fit.df), 1 - rss / tss])
    adjusted = float(re.search(r"adjusted R²\s+(\S+)", fit.summary())[1])
    assert_allclose(adjusted, 1 - fit.sigma**2 / (tss / 19), atol=1e-4)


def test_table_labels_the_rows_of_each_response():
    fit = lissom.ols(X, pd.DataFrame({"a": Y, "b": W}))
    table = fit.table().query("response == 'b'")
    assert_allclose(table["coef"], [fit.intercept[1], *fit.coef[1]])


def test_coefficient_plot_shows_95_percent_intervals():
    fit = lissom.ols(X, Y)
    segments = np.array(fit.plot().collections[0].get_segments())
    assert_allclose(segments[:, :, 0], fit.table()[["lower", "upper"]][1:])


@pytest.mark.parametrize(("response", "index"), [(None, 0), ("b", 1)])
def test_path_plot_shows_the_requested_response(response, index):
    fit = lissom.lasso(X, pd.DataFrame({"a": Y, "b": -2 * Y}))
    scores, marker = fit.plot(response=response)[1].lines
    assert_allclose(scores.get_data(), [fit.path.lam[index], fit.path.score[index]])
    assert_allclose(marker.get_xdata(), fit.lam[index])


def test_new_weights_with_another_index_are_rejected():
    frame, weights = pd.DataFrame(X), pd.Series(W)[::-1]
    with pytest.raises(ValueError, match="different pandas indexes"):
        lissom.ols(frame, Y).interval(frame, kind="prediction", weights=weights)


@pytest.mark.slow
def test_path_plot_shows_the_standard_errors_and_keeps_the_legend_off_the_paths():
    fit = lissom.lasso(X, Y)
    coef_axes, score_axes = fit.plot()
    coef_axes.figure.canvas.draw()
    for ax in (coef_axes, score_axes):
        assert not coef_axes.get_legend().get_window_extent().overlaps(ax.get_window_extent())
    band = score_axes.collections[0].get_paths()[0].vertices[:, 1]
    assert np.isin(fit.path.score + np.outer([-1, 1], fit.path.score_se), band).all()


def test_aic_counts_the_scale_as_r_does():
    expected = sm.WLS(Y, sm.add_constant(X), W).fit()
    fit = lissom.ols(X, Y, weights=W)
    assert_allclose([fit.aic, fit.deviance], [expected.aic + 2, expected.ssr])


def test_anova_agrees_with_statsmodels_for_each_response():
    y = np.column_stack([Y, np.where(W > 2.5, np.nan, X[:, 3] + W)])
    result = lissom.anova([lissom.ols(X[:, :count], y, weights=W) for count in (2, 3, 4)])
    for k in range(2):
        models = [sm.WLS(y[:, k], sm.add_constant(X[:, :count]), W, "drop") for count in (2, 3, 4)]
        fits = [model.fit() for model in models]
        statistic = -np.diff([fit.ssr for fit in fits]) / fits[-1].scale
        assert_allclose(result.statistic[1:, k], statistic)
        assert_allclose(result.p_value[1:, k], stats.f.sf(statistic, 1, fits[-1].df_resid))
    assert len(result.table()) == 6


def test_anova_rejects_penalised_fits_and_different_rows():
    with pytest.raises(TypeError, match="not of ridge or lasso"):
        lissom.anova(lissom.ols(X[:, :2], Y), lissom.ridge(X, Y))
    with pytest.raises(lissom.InputError, match="different rows"):
        lissom.anova(lissom.ols(X[1:, :2], Y[1:]), lissom.ols(X, Y))
