"""Plots of a linear model's coefficients and regularisation path."""

import numpy as np
lazy from matplotlib.axes import Axes

from lissom._kernels.records import Floats
from lissom._models.linear.model import LinearModel
from lissom._result.plotting import (
    AxesArray,
    AxesLike,
    add_legend,
    get_or_create_axes,
    get_or_create_panels,
    label_axes,
)
from lissom._result.prediction import Estimates

MAX_LEGEND_ENTRIES = 8
MAX_LEGEND_CHARACTERS = 28
LEGEND_INCHES = 1.4
MAX_PATH_LINES = 200
MAX_COEFFICIENTS = 40


def plot_path(
    model: LinearModel,
    lam: Floats,
    coef: Floats,
    score: Floats,
    score_se: Floats,
    selected_lam: float,
    axes: AxesLike | None,
) -> AxesArray:
    """Plot the coefficients and the score against `lam`, and mark `selected_lam`."""
    panels = get_or_create_panels(axes, 2)
    coef_axes, score_axes = panels[:2]
    lam, coef, score, score_se = (values[~np.isnan(lam)] for values in (lam, coef, score, score_se))
    magnitudes = abs(coef).max(axis=0, initial=0)
    order = np.argsort(-magnitudes)[: min(np.count_nonzero(magnitudes > 0), MAX_PATH_LINES)]
    for column in order[MAX_LEGEND_ENTRIES:]:
        coef_axes.plot(lam, coef[:, column], color="0.75", linewidth=0.8)
    labelled = order[:MAX_LEGEND_ENTRIES]
    if lines := [coef_axes.plot(lam, coef[:, column])[0] for column in labelled]:
        names = [_shorten_name(model.sample.predictors.names[j]) for j in labelled]
        add_legend(coef_axes, lines, names, None)
        # Beside the Axes, since paths can pass through every corner.
        legend = coef_axes.get_legend()
        legend.set(loc="upper left", bbox_to_anchor=(1, 1), frame_on=False)
        if axes is None:
            coef_axes.figure.set_figwidth(coef_axes.figure.get_figwidth() + LEGEND_INCHES)
    (line,) = score_axes.plot(lam, score)
    band = score - score_se, score + score_se
    score_axes.fill_between(lam, *band, color=line.get_color(), alpha=0.25, linewidth=0)
    name = "square" if model.sample.family.is_least_squares else "deviance"
    for ax, label in ((coef_axes, "coefficient"), (score_axes, f"held-out mean {name} ± 1 se")):
        if len(lam):
            ax.axvline(np.clip(selected_lam, lam[-1], lam[0]), color="k", linestyle=":")
        ax.set_xscale("log")
        label_axes(ax, "lam", label)
    return panels


def _shorten_name(name: str) -> str:
    half = MAX_LEGEND_CHARACTERS // 2
    return name if len(name) <= MAX_LEGEND_CHARACTERS else f"{name[:half]}…{name[1 - half :]}"


def plot_coefficients(model: LinearModel, response: int, ax: Axes | None) -> Axes:
    """Plot the largest coefficients, with 95% confidence intervals except for a lasso."""
    axes = get_or_create_axes(ax)
    coef, half_widths = model.coef[response], None
    indices = np.sort(np.argsort(-abs(coef))[:MAX_COEFFICIENTS])
    if model.has_se:
        se, df = model.parameter_se[response, 1 + indices], model.sigma_df[response]
        half_widths = Estimates(np.zeros_like(se), se, df).compute_interval().upper
    positions = -np.arange(len(indices))
    axes.errorbar(coef[indices], positions, xerr=half_widths, fmt="o", ms=4)
    axes.axvline(0, color="0.75", zorder=0)
    names = [model.sample.predictors.names[j] for j in indices]
    axes.set_yticks(positions, names, parse_math=False)
    label_axes(axes, "coefficient", "")
    return axes
