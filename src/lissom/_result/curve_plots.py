"""The traces that `CurveFit.plot` draws."""

import numpy as np
lazy from matplotlib.axes import Axes

from lissom._result.plotting import (
    MAX_PLOTTED_CURVES,
    CurveTrace,
    label_axes,
    plot_traces,
    subsample_indices,
)
lazy from lissom._result.curve_fit import CurveFit


def plot_curves(fit: CurveFit, axes: Axes, simultaneous: bool) -> None:
    layout = fit._layout
    key_columns = layout.get_key_columns()
    fitted_indices = np.flatnonzero(~np.isnan(fit._curves.df))
    traces = []
    for index in fitted_indices[subsample_indices(len(fitted_indices), MAX_PLOTTED_CURVES)]:
        label = ", ".join(str(keys[index]) for keys in key_columns.values())
        traces.append(build_trace(fit._extract_curve(index), label, simultaneous))
    plot_traces(axes, traces, ", ".join(key_columns))
    label_axes(axes, layout.time_encoding.format_axis_label(layout.names.x), layout.names.y)


def build_trace(fit: CurveFit, label: str = "", simultaneous: bool = False) -> CurveTrace:
    """Evaluate a single curve and its 95% band."""
    batch, encoding = fit._curves.batch, fit._layout.time_encoding
    used, stats = batch.get_used_mask(batch.all_curves), batch.stats[0]
    point_count = int(np.clip(10 * fit.df, 400, 10_000))
    grid = encoding.to_times(np.linspace(stats["x_min"], stats["x_max"], point_count))
    # The curve is evaluated at the mean offset, and y is adjusted to that offset.
    y, offset = batch.y[used], None
    if batch.offset is not None:
        offset = batch.offset[used].mean()
        y = fit._curves.link.shift_mean(y, offset - batch.offset[used])
    values = fit.predict(grid, extrapolate="constant", offset=offset)
    interval = fit.interval(grid, simultaneous=simultaneous, extrapolate="constant", offset=offset)
    x, data_x = map(encoding.decode_for_plotting, (encoding.encode(grid, "x"), batch.x[used]))
    return CurveTrace(x, values, *interval, data_x, y, label)
