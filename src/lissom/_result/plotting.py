"""Plotting with matplotlib. Labels are rendered literally, without mathtext."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from matplotlib.artist import Artist
lazy from matplotlib.axes import Axes

from lissom._run.optional_imports import import_optional
from lissom._run.validation import (
    InputError,
)

MAX_PLOTTED_CURVES = 6
MAX_SCATTER_POINTS = 20_000  # for each curve; larger data are subsampled

type AxesArray = NDArray[Any]
type AxesLike = Axes | Sequence[Axes] | AxesArray


class CurveTrace(NamedTuple):
    """A curve with its confidence band and its training data."""

    x: NDArray[Any]
    y: NDArray[Any]
    lower: NDArray[Any]
    upper: NDArray[Any]
    data_x: NDArray[Any]
    data_y: NDArray[Any]
    label: str = ""


def get_or_create_axes(ax: Axes | None) -> Axes:
    if ax is None:
        ax = import_optional("matplotlib.pyplot", "plot").subplots(layout="constrained")[1]
    return ax


def get_or_create_panels(axes: AxesLike | None, count: int) -> AxesArray:
    """Return an array of at least `count` Axes."""
    if axes is None:
        columns = min(count, 3)
        rows = -(-count // columns)
        figure = import_optional("matplotlib.pyplot", "plot").figure(
            figsize=(3.8 * columns, 3.2 * rows), layout="constrained"
        )
        axes = [figure.add_subplot(rows, columns, k + 1) for k in range(count)]
    panels = np.array(axes, object).ravel()
    if len(panels) < count:
        raise InputError(f"ax must hold {count} Axes, one for each panel; got {len(panels)}.")
    return panels


def subsample_indices(size: int, max_count: int) -> NDArray[np.int64]:
    """Return up to `max_count` evenly spaced indices below `size`."""
    return np.linspace(0, size - 1, min(size, max_count)).round().astype(np.int64)


def label_axes(ax: Axes, x: str, y: str) -> None:
    ax.set_xlabel(x, parse_math=False)
    ax.set_ylabel(y, parse_math=False)


def add_legend(
    ax: Axes, handles: Sequence[Artist], labels: Sequence[str], title: str | None
) -> None:
    legend = ax.legend(handles, [""] * len(handles), title=title, fontsize="small")
    legend.get_title().set_parse_math(False)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, parse_math=False)


def plot_traces(ax: Axes, traces: Sequence[CurveTrace], legend_title: str | None = None) -> None:
    lines = []
    for trace in traces:
        (line,) = ax.plot(trace.x, trace.y, zorder=3)
        colour = line.get_color()
        ax.fill_between(trace.x, trace.lower, trace.upper, color=colour, alpha=0.25, linewidth=0)
        indices = subsample_indices(len(trace.data_x), MAX_SCATTER_POINTS)
        ax.scatter(
            trace.data_x[indices],
            trace.data_y[indices],
            s=10,
            color=colour if len(traces) > 1 else "0.4",
            alpha=float(np.clip(15 / np.sqrt(len(indices) + 1), 0.1, 0.7)),
            linewidths=0,
            zorder=0.5,
        )
        lines.append(line)
    if any(trace.label for trace in traces):
        add_legend(ax, lines, [trace.label for trace in traces], legend_title)
