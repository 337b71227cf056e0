"""The summary and the tables of a linear model."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from lissom._kernels.records import Floats
from lissom._models.linear.model import LinearModel
from lissom._result.prediction import Estimates
from lissom._result.summary import (
    Summary,
    build_coefficient_rows,
    format_statistics,
    format_table,
    run_wald_tests,
)
from lissom._result.tables import TableColumns

MAX_SUMMARY_ROWS = 100


def stack_responses(model: LinearModel, columns: TableColumns) -> TableColumns:
    """Flatten arrays that have a row for each response, and prepend a `response` column."""
    flat = {name: values.ravel() for name, values in columns.items()}
    if not model.sample.layout.shape:
        return flat
    rows_per_response = next(iter(columns.values())).shape[1]
    responses = model.sample.layout.get_key_columns()["curve"]
    return {"response": responses.repeat(rows_per_response)} | flat


def _get_parameters(model: LinearModel) -> tuple[NDArray[np.object_], Floats]:
    names = np.array(["Intercept", *model.sample.predictors.names], object)
    return names, np.column_stack([model.intercept, model.coef])


def build_coefficient_table(model: LinearModel, level: float) -> TableColumns:
    names, coef = _get_parameters(model)
    columns = {"term": np.broadcast_to(names, coef.shape), "coef": coef}
    if model.has_se:
        se, df = model.parameter_se, model.sigma_df[:, None]
        statistic, p_value = run_wald_tests(coef, se, df)
        columns |= {"se": se, "t_value": statistic, "p_value": p_value}
        columns |= Estimates(coef, se, df).compute_interval(level)._asdict()
    first = int(not model.sample.has_intercept)
    return stack_responses(model, {name: values[:, first:] for name, values in columns.items()})


def build_summary(model: LinearModel, aliased: Sequence[str]) -> Summary:
    layout = model.sample.layout
    statistics = {"n": model.n, "df": model.gather_field("df")}
    if model.method.has_lam:
        statistics["lam"] = model.gather_field("lam")
    if model.method.selects_variables and model.l1_ratio < 1:
        statistics["l1_ratio"] = np.full(len(model.n), model.l1_ratio)
    if model.sample.family.is_least_squares:
        null_df = model.n - model.sample.has_intercept
        adjusted = 1 - (1 - model.r_squared) * null_df / model.residual_df
        statistics |= {"sigma": model.sigma, "R²": model.r_squared, "adjusted R²": adjusted}
        if model.has_se:
            statistics["loocv"] = model.loocv
    else:
        statistics |= {"deviance": model.deviance, "deviance explained": model.r_squared}
    label = model.sample.positive_label
    response = layout.names.y if label is None else f"{layout.names.y} = {label}"
    heading = f"{model.title} of {response} on {model.column_count} column(s)"
    lines = format_statistics(statistics, model.status, bool(layout.shape))
    if layout.shape:
        heading += f": {len(model.status):,} responses"
    else:
        lines += ["", *_format_coefficients(model)]
    if aliased:
        lines.append(f"Aliased with earlier columns: {', '.join(aliased[:MAX_SUMMARY_ROWS])}.")
    return Summary("\n".join([heading, *lines]))


def _format_coefficients(model: LinearModel) -> list[str]:
    names, (coef,) = _get_parameters(model)
    first = int(not model.sample.has_intercept)
    if model.has_se:
        indices = np.arange(first, len(coef))[:MAX_SUMMARY_ROWS]
        se = model.parameter_se[0, indices]
        rows = build_coefficient_rows(names[indices], coef[indices], se, model.sigma_df[0])
    else:
        indices = np.append(0, 1 + np.flatnonzero(coef[1:]))[first:MAX_SUMMARY_ROWS]
        rows = [("", "Estimate"), *zip(names[indices], coef[indices], strict=True)]
    lines = format_table(rows)
    if omitted_count := len(coef) - first - len(indices):
        lines.append(f"table() has the other {omitted_count:,} coefficients.")
    return lines
