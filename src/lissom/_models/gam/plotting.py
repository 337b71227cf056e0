"""Partial effect plots. The axes of a term's effect determine how it is drawn."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import product
from typing import Any, NamedTuple, cast

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
lazy from matplotlib.legend import Legend
lazy from matplotlib.ticker import MaxNLocator
lazy from scipy.spatial import KDTree
lazy from scipy.special import ndtr, ndtri

from lissom._basis.knots import format_values
from lissom._kernels.records import Floats, Indices
from lissom._models.gam.analysis.residuals import compute_working_residuals
from lissom._models.gam.effects import EffectAxis, TermEffect, expand_grid
from lissom._models.gam.model import AdditiveModel
from lissom._result.plotting import (
    AxesArray,
    AxesLike,
    CurveTrace,
    add_legend,
    get_or_create_panels,
    label_axes,
    plot_traces,
    subsample_indices,
)
from lissom._run.validation import InputError

MAX_DATA_MARKERS = 2000
MAX_TICK_LABELS = 30  # a random term with more levels is drawn as a QQ plot
MAX_LABELLED_CURVES = 10  # the length of matplotlib's colour cycle
MAX_LEVEL_CURVES = 100
SURFACE_GRID_SIZE = 100
SLICE_QUANTILES = (0.1, 0.5, 0.9)
SLICE_DISTANCE_FACTOR = 0.4  # a slice represents a wide range of the further variables
REFERENCE_LINE: Mapping[str, Any] = frozendict(color="0.6", linewidth=0.8, linestyle=":", zorder=1)


class PlotOptions(NamedTuple):
    residuals: bool
    simultaneous: bool
    sharey: bool
    max_distance: float


def plot_terms(
    model: AdditiveModel, indices: list[int], axes: AxesLike | None, options: PlotOptions
) -> AxesArray:
    """Draw the terms at `indices`, and return the array of Axes."""
    if not indices:
        raise InputError("The model has no term to plot.")
    effects = [TermEffect(model, index) for index in indices]
    drawings = [(effect, draw) for effect in effects for draw in _plan_panels(effect, options)]
    panels, comparable = get_or_create_panels(axes, len(drawings)), []
    for (effect, draw), ax in zip(drawings, panels, strict=False):
        draw(ax)
        _shorten_date_labels(ax)
        if effect.numeric_axis_count < 2:
            ax.axhline(0, **REFERENCE_LINE)
            comparable += [] if effect.is_multiplied else [ax]
    if options.sharey and len(comparable) > 1:
        lows, highs = zip(*(ax.get_ylim() for ax in comparable), strict=True)
        for ax in comparable:
            ax.set_ylim(min(lows), max(highs))
    return panels


def _shorten_date_labels(ax: Axes) -> None:
    """Matplotlib's default labels overlap in a panel of this width."""
    for axis in (ax.xaxis, ax.yaxis):
        if isinstance(default := axis.get_major_locator(), AutoDateLocator):
            locator = AutoDateLocator(default.tz, minticks=3, maxticks=8)  # type: ignore[no-untyped-call]
            axis.set_major_locator(locator)
            axis.set_major_formatter(ConciseDateFormatter(locator, default.tz))  # type: ignore[no-untyped-call]


def _plan_panels(effect: TermEffect, options: PlotOptions) -> list[Callable[[Axes], None]]:
    """Return a function that draws each of a term's panels."""
    if effect.numeric_axis_count >= 2:
        surface = Surface(effect, options.max_distance)
        return [partial(surface.draw_slice, index) for index in range(len(surface.slices))]
    panel, level_count = TermPanel(effect, options), np.prod(effect.block.level_counts)
    if effect.numeric_axis_count:
        has_bands = level_count <= MAX_LABELLED_CURVES and not effect.term.is_random
        return [panel.draw_curves if has_bands else panel.draw_level_curves]
    is_many = effect.term.is_random and level_count > MAX_TICK_LABELS
    return [panel.draw_level_quantiles if is_many else panel.draw_levels]


def _format_title(effect: TermEffect) -> str:
    return effect.label if effect.term.is_parametric else f"{effect.label}, edf {effect.edf:.2f}"


def compute_normal_scores(count: int) -> tuple[Indices, Floats]:
    """Return some ranks of `count` values, including those in the tails, and their quantiles."""
    ranks = np.arange(count)
    if count > MAX_DATA_MARKERS:
        limit = ndtri(0.5 / count)
        ranks = np.unique((count * ndtr(np.linspace(limit, -limit, MAX_DATA_MARKERS))).astype(int))
    return ranks, ndtri((ranks + 0.5) / count)


class TermPanel:
    """The drawings of an effect that has at most one numeric axis."""

    def __init__(self, effect: TermEffect, options: PlotOptions) -> None:
        self.effect, self.options = effect, options
        self.grids = [axis.build_grid(effect.grid_size) for axis in effect.axes]

    def draw_curves(self, ax: Axes) -> None:
        """Draw a curve with its band for each combination of levels, and a rug."""
        axis, effect = self.effect.axes[0], self.effect
        x, data = map(axis.time_encoding.decode_for_plotting, (self.grids[0], axis.wrap_values()))
        data, residuals = data[effect.rows], self._compute_partial_residuals()
        estimates = effect.compute_partial(None, 0, 0.95, self.options.simultaneous)
        arrays = estimates.effect, estimates.lower, estimates.upper
        curves = (each.reshape(len(x), -1).T for each in arrays)
        traces = [
            CurveTrace(x, y, lower, upper, data[: len(residuals)], residuals, name)
            for y, lower, upper, name in zip(*curves, self._format_levels(), strict=True)
        ]
        plot_traces(ax, traces)
        rug, bottom = data[subsample_indices(len(data), MAX_DATA_MARKERS)], ax.get_xaxis_transform()
        ax.plot(rug, np.zeros(len(rug)), "k|", ms=8, alpha=0.3, transform=bottom, scaley=False)
        label_axes(ax, axis.name, _format_title(effect))

    def draw_level_curves(self, ax: Axes) -> None:
        """Draw the curves of many or random levels without bands, each over its own rows."""
        effect, (axis, *_) = self.effect, self.effect.axes
        cells, x = np.asarray(effect.training_block.codes), axis.wrap_values()
        level_counts = effect.block.level_counts
        lows, highs = np.full((2, np.prod(level_counts)), np.nan)
        np.fmin.at(lows, cells, x)
        np.fmax.at(highs, cells, x)
        shown = np.flatnonzero(~np.isnan(lows))
        shown = shown[subsample_indices(len(shown), MAX_LEVEL_CURVES)]
        grid = np.linspace(lows[shown], highs[shown], effect.grid_size)
        codes = np.unravel_index(np.tile(shown, len(grid)), level_counts)
        values = effect.predict_values([grid.ravel(), *(1.0 * each for each in codes)]).values
        is_labelled = len(lows) <= MAX_LABELLED_CURVES
        style: dict[str, Any] = {} if is_labelled else {"color": "C0", "alpha": 0.5, "lw": 0.8}
        points = axis.time_encoding.decode_for_plotting(grid.ravel()).reshape(grid.shape)
        lines = ax.plot(points, values.reshape(grid.shape), **style)
        if is_labelled:
            names = self._format_levels()
            add_legend(ax, lines, [names[cell] for cell in shown], None)
            cast(Legend, ax.get_legend()).set(
                loc="upper left", bbox_to_anchor=(1, 1), frame_on=False
            )
        label_axes(ax, axis.name, _format_title(effect))

    def draw_levels(self, ax: Axes) -> None:
        """Draw an error bar for each combination of levels."""
        axes, names = self.effect.axes, self._format_levels()
        if len(residuals := self._compute_partial_residuals()):
            rows = subsample_indices(len(residuals), MAX_DATA_MARKERS)
            jittered = axes[0].values[rows] + np.linspace(-0.2, 0.2, len(rows))
            ax.scatter(jittered, residuals[rows], 8, "0.4", alpha=0.2, linewidths=0)
        estimates = self.effect.compute_partial(None, 0, 0.95, self.options.simultaneous)
        half_widths = estimates.upper - estimates.effect
        ax.errorbar(np.arange(len(names)), estimates.effect, half_widths, fmt="o", ms=4)
        ticks = subsample_indices(len(names), MAX_TICK_LABELS)
        ax.set_xticks(ticks, [names[i] for i in ticks], rotation=30, ha="right", parse_math=False)
        ax.set_xlim(-0.5, len(names) - 0.5)
        label_axes(ax, ":".join(axis.name for axis in axes), _format_title(self.effect))

    def draw_level_quantiles(self, ax: Axes) -> None:
        """Draw a normal QQ plot of the levels' effects, with a line through their quartiles."""
        values = np.sort(self.effect.predict_values(expand_grid(self.grids)).values)
        ranks, scores = compute_normal_scores(len(values))
        ax.scatter(scores, values[ranks], 10, "C0", linewidths=0, zorder=3)
        low, high = np.quantile(values, [0.25, 0.75])
        line = (low + high) / 2 + (high - low) / (2 * ndtri(0.75)) * scores[[0, -1]]
        ax.plot(scores[[0, -1]], line, color="0.3", linewidth=1)
        label_axes(ax, f"Normal quantile of {len(values):,} levels", _format_title(self.effect))

    def _format_levels(self) -> list[str]:
        """Return a label for each combination of levels; [""] if there is no factor."""
        levels = [a.time_encoding.decode(a.coding.levels) for a in self.effect.axes if a.coding]
        return [":".join(map(str, cell)) for cell in product(*levels)]

    def _compute_partial_residuals(self) -> Floats:
        """Return the effect plus the working residual at the term's rows, if they are shown."""
        effect = self.effect
        # The residuals are not on the scale of an effect that another variable multiplies.
        if not self.options.residuals or len(effect.axes) > 1 or effect.is_multiplied:
            return np.empty(0)
        values = effect.predict_values([1.0 * effect.axes[0].values]).values
        return (values + compute_working_residuals(effect.model))[effect.rows]


class Surface:
    """An effect over its first two axes, in a slice for some values of any further axes.

    Points farther than `max_distance` from every row are masked, so that extrapolation does not
    set the colour scale. Distances are in units of each variable's range.
    """

    def __init__(self, effect: TermEffect, max_distance: float) -> None:
        axes = effect.axes
        self.effect, self.grids = effect, [a.build_grid(SURFACE_GRID_SIZE) for a in axes[:2]]
        self.data = np.column_stack([axis.wrap_values()[effect.rows] for axis in axes])
        self.slices = list(product(*map(self._choose_slice_values, axes[2:])))
        spans = np.array([np.ptp(axis.build_grid(2)) or 1 for axis in axes])
        # A factor's other levels are infinitely far.
        factors = [1e6 if axis.coding else SLICE_DISTANCE_FACTOR for axis in axes[2:]]
        self.scales = np.append([1, 1], factors) / spans
        tree, self.surfaces = KDTree(np.unique(self.data * self.scales, axis=0)), []
        for fixed in self.slices:
            columns = expand_grid([*self.grids, *np.reshape(fixed, (-1, 1))])
            distances = tree.query(np.column_stack(columns) * self.scales)[0]
            values = np.where(
                distances <= max_distance, effect.predict_values(columns).values, np.nan
            )
            self.surfaces.append(values.reshape(SURFACE_GRID_SIZE, -1))
        limit = np.nanmax(np.abs(self.surfaces), initial=0) or 1
        self.levels = MaxNLocator(14, symmetric=True).tick_values(-limit, limit)

    def _choose_slice_values(self, axis: EffectAxis) -> Floats:
        if axis.coding:
            return axis.build_grid(0)
        values = axis.wrap_values()[self.effect.rows]
        return np.unique(np.quantile(values, SLICE_QUANTILES, method="nearest"))

    def draw_slice(self, index: int, ax: Axes) -> None:
        axes, surface = self.effect.axes, self.surfaces[index]
        decoders = [axis.time_encoding.decode_for_plotting for axis in axes[:2]]
        grids = [decode(grid) for decode, grid in zip(decoders, self.grids, strict=True)]
        mesh = *np.meshgrid(*grids, indexing="ij"), np.ma.masked_invalid(surface), self.levels
        ax.figure.colorbar(ax.contourf(*mesh, cmap="RdBu_r"), ax=ax)
        ax.contour(*mesh, colors="k", linewidths=0.4, alpha=0.4, linestyles="solid")
        ax.set_facecolor("0.85")  # unlike white, it differs from the colour of 0
        data = self.data[self._find_nearest_slices() == index]
        data = data[subsample_indices(len(data), MAX_DATA_MARKERS)]
        ax.scatter(decoders[0](data[:, 0]), decoders[1](data[:, 1]), 2, "k", alpha=0.4, lw=0)
        label_axes(ax, axes[0].name, axes[1].name)
        settings = map(_format_setting, axes[2:], self.slices[index], strict=True)
        title = "\n".join([_format_title(self.effect), *settings])
        ax.set_title(title, fontsize="medium", parse_math=False)

    def _find_nearest_slices(self) -> Indices:
        differences = self.data[:, None, 2:] - np.reshape(self.slices, (len(self.slices), -1))
        return np.asarray(np.linalg.norm(differences * self.scales[2:], axis=2).argmin(axis=1))


def _format_setting(axis: EffectAxis, value: float) -> str:
    is_number = not (axis.coding or axis.time_encoding.is_time)
    text = f"{value:.4g}" if is_number else format_values(axis.decode(np.array([value])))[0]
    return f"{axis.name} = {text}"
