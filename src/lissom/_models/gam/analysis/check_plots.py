"""The panels of `FitCheck.plot`."""

import numpy as np
lazy from matplotlib.axes import Axes
lazy from scipy.special import betaincinv, ndtri

from lissom._kernels.records import Floats
from lissom._models.gam.model import AdditiveModel
from lissom._models.gam.plotting import MAX_DATA_MARKERS, REFERENCE_LINE, compute_normal_scores
from lissom._result.plotting import (
    AxesArray,
    AxesLike,
    get_or_create_panels,
    label_axes,
    subsample_indices,
)
from lissom._result.tables import TableColumns
lazy from lissom._models.gam.analysis.fit_check import FitCheck

MAX_LAG = 25
MIN_CORRELATION_LIMIT = 0.25  # of the axis, so that negligible correlations look small
BIN_COUNT = 12
CONCURVITY_THRESHOLD = 0.8  # a common rule of thumb
RESIDUAL_LABEL = "Quantile residual"


def plot_checks(
    check: FitCheck,
    model: AdditiveModel,
    residuals: Floats,
    series: tuple[str, Floats],
    axes: AxesLike | None,
) -> AxesArray:
    """`series` has the name of an order, and the residuals in that order."""
    basis, is_valid = check._basis_dimension, ~np.isnan(residuals)
    has_smooths = len(basis["term"]) > 0
    panels = get_or_create_panels(axes, 6 if has_smooths else 4)
    _draw_quantiles(panels[0], residuals[is_valid])
    _set_title(panels[0], "Normal QQ plot", check.normality.p_value)
    _draw_residuals(panels[1], model.eta[is_valid], residuals[is_valid])
    _draw_responses(panels[2], model)
    dispersion, p_value = check.overdispersion
    title = "Response and fit" if np.isnan(p_value) else f"Dispersion {dispersion:.2f}"
    _set_title(panels[2], title, p_value)
    _draw_autocorrelations(panels[3], *series)
    if has_smooths:
        _draw_basis_dimensions(panels[4], basis)
        _draw_concurvity(panels[5], check._concurvity)
    return panels


def _set_title(ax: Axes, title: str, p_value: float = np.nan) -> None:
    suffix = "" if np.isnan(p_value) else f", {_format_p_value(p_value)}"
    ax.set_title(title + suffix, fontsize="medium", parse_math=False)


def _format_p_value(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"


def _draw_points(ax: Axes, x: Floats, y: Floats) -> None:
    rows = subsample_indices(len(x), MAX_DATA_MARKERS)
    ax.scatter(x[rows], y[rows], 8, "0.3", alpha=0.3 if len(x) > 200 else 0.6, linewidths=0)


def _draw_quantiles(ax: Axes, residuals: Floats) -> None:
    """The band has the pointwise 95% limits of normal order statistics."""
    ranks, scores = compute_normal_scores(len(residuals))
    limits = ndtri(betaincinv(ranks + 1, len(residuals) - ranks, [[0.025], [0.975]]))
    ax.scatter(scores, np.sort(residuals)[ranks], 8, "0.3", linewidths=0, zorder=3)
    ax.fill_between(scores, limits[0], limits[1], color="C0", alpha=0.25, linewidth=0)
    ax.plot(scores, scores, color="C0", linewidth=1)
    label_axes(ax, "Normal quantile", RESIDUAL_LABEL)


def _draw_residuals(ax: Axes, eta: Floats, residuals: Floats) -> None:
    """Lines join the quartiles within bins of equal size."""
    _draw_points(ax, eta, residuals)
    if bin_count := min(len(eta) // 25, BIN_COUNT):
        bins = np.array_split(np.argsort(eta), bin_count)
        quartiles = [np.quantile(residuals[rows], [0.25, 0.5, 0.75]) for rows in bins]
        ax.plot([np.median(eta[rows]) for rows in bins], quartiles, color="C0")
    for quartile in ndtri([0.25, 0.5, 0.75]):
        ax.axhline(quartile, **REFERENCE_LINE)
    label_axes(ax, "Linear predictor", RESIDUAL_LABEL)
    _set_title(ax, "Residuals, with their quartiles")


def _draw_responses(ax: Axes, model: AdditiveModel) -> None:
    _draw_points(ax, model.mean, model.sample.y)
    limits = [model.mean.min(), model.mean.max()]
    ax.plot(limits, limits, color="C0")
    label_axes(ax, "Fitted mean", model.response)


def _draw_autocorrelations(ax: Axes, order: str, residuals: Floats) -> None:
    lags = np.arange(1, min(MAX_LAG + 1, len(residuals)))
    products = np.array([residuals[lag:] @ residuals[:-lag] for lag in lags])
    ax.vlines(lags, 0, products / (residuals @ residuals or 1), "0.3", linewidth=2)
    limit = 1.96 / np.sqrt(len(residuals) or 1)
    ax.axhspan(-limit, limit, color="C0", alpha=0.25, linewidth=0)
    ax.axhline(0, **REFERENCE_LINE)
    ax.update_datalim([(1, -MIN_CORRELATION_LIMIT), (1, MIN_CORRELATION_LIMIT)])
    ax.autoscale_view()
    label_axes(ax, f"Lag along {order or 'the row order'}", "Correlation")
    _set_title(ax, "Autocorrelation")


def _draw_basis_dimensions(ax: Axes, table: TableColumns) -> None:
    _draw_bars(ax, table, "max_edf", "edf")
    for row, (size, p_value) in enumerate(zip(table["max_edf"], table["p_value"], strict=True)):
        ax.text(size, row, f" {_format_p_value(p_value)}", va="center", fontsize="small")
    ax.set_xlim(0, 1.45 * table["max_edf"].max())
    ax.set_xlabel("edf, and its maximum")
    _set_title(ax, "Basis dimension")


def _draw_concurvity(ax: Axes, table: TableColumns) -> None:
    _draw_bars(ax, table, "worst", "observed")
    ax.axvline(CONCURVITY_THRESHOLD, **REFERENCE_LINE)
    ax.set(xlim=(0, 1), xlabel="Observed, and worst case")
    _set_title(ax, "Concurvity")


def _draw_bars(ax: Axes, table: TableColumns, limit_name: str, value_name: str) -> None:
    rows = np.arange(len(table["term"]))
    ax.barh(rows, table[limit_name], 0.6, color="0.85")
    ax.barh(rows, table[value_name], 0.6, color="C0")
    ax.set_yticks(rows, table["term"], parse_math=False)
    ax.set_ylim(max(len(rows), 3) - 0.5, -0.5)
