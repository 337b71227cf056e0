"""Printable summaries."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from scipy.special import stdtr

from lissom._kernels.records import Floats, StatusCodes
from lissom._result.fitted_curves import FittedCurves
from lissom._run.status import Status, count_statuses


class Summary(str):
    """A string whose `repr` has no quotes, for display at a prompt."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


def format_number(value: object) -> str:
    return f"{value:.5g}" if isinstance(value, float) else str(value)


def format_table(rows: Iterable[Sequence[Any]]) -> list[str]:
    """Return the lines of a table. The first column is left-aligned, the others right-aligned."""
    cells = [[format_number(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join(
            ["", row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=True)]
        ).rstrip()
        for row in cells
    ]


def run_wald_tests(coef: Floats, se: Floats, df: Floats | float) -> tuple[Floats, Floats]:
    """Return the t or z statistic of each coefficient, and its two-sided p-value."""
    with np.errstate(all="ignore"):
        statistic = coef / se
    return statistic, 2 * stdtr(df, -abs(statistic))


def build_coefficient_rows(
    names: Iterable[str], coef: Floats, se: Floats, df: float
) -> list[Sequence[Any]]:
    letter = "z" if np.isinf(df) else "t"
    heading = ("", "Estimate", "Std. Error", f"{letter} value", f"Pr(>|{letter}|)")
    return [heading, *zip(names, coef, se, *run_wald_tests(coef, se, df), strict=True)]


def get_curve_statistics(curves: FittedCurves) -> dict[str, Floats]:
    """Return the statistics of each curve, for summaries and tables."""
    return {
        "n": curves.batch.stats["n"],
        "df": curves.df,
        **curves.method_statistics,
        "sigma": curves.noise_sigma,
        "loocv": curves.loocv,
        "gcv": curves.gcv,
    }


def format_curve_summary(curves: FittedCurves) -> Summary:
    layout = curves.batch.layout
    heading = f"{curves.title} of {layout.names.y} on {layout.names.x}"
    if layout.shape:
        grouping = f" by {', '.join(layout.groups.names)}" if layout.groups else ""
        heading += f": {curves.batch.curve_count:,} curves{grouping}"
    lines = format_statistics(get_curve_statistics(curves), curves.status, bool(layout.shape))
    return Summary("\n".join([heading, *lines, *curves.get_summary_notes()]))


def format_statistics(
    columns: Mapping[str, NDArray[Any]], status: StatusCodes, is_batch: bool
) -> list[str]:
    """Format one fit's statistics; for a batch, the status counts and the quantiles of each."""
    if not is_batch:
        scalars = [(name, values.item()) for name, values in columns.items()]
        return format_table([*scalars, ("status", Status(status[0]).name)])
    counts = ", ".join(f"{count:,} {code.name}" for code, count in count_statuses(status).items())
    return [f"  Status: {counts}", *_format_quantiles(columns, ~np.isnan(columns["df"]))]


def _format_quantiles(columns: Mapping[str, Floats], is_fitted: NDArray[np.bool_]) -> list[str]:
    rows: list[Sequence[Any]] = [("", "min", "25%", "median", "75%", "max")]
    for name, values in columns.items():
        valid = values[is_fitted & ~np.isnan(values)]
        if valid.size:
            rows.append((name, *np.quantile(valid, [0, 0.25, 0.5, 0.75, 1], method="nearest")))
    return format_table(rows) if len(rows) > 1 else []
