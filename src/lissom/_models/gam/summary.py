"""The summary and the table of a fitted model."""

import numpy as np

from lissom._models.gam.arrow_matrix import get_dense_terms
from lissom._models.gam.diagnostics import get_residual_notes
from lissom._models.gam.effects import TermEffect
from lissom._models.gam.model import AdditiveModel
from lissom._result.prediction import Estimates
from lissom._result.summary import Summary, build_coefficient_rows, format_table, run_wald_tests
from lissom._result.tables import TableColumns
from lissom._run.status import STATUS_DESCRIPTIONS, Status


def build_term_table(model: AdditiveModel) -> TableColumns:
    """Return the edf and the test of each term but the intercept."""
    indices = model.non_intercept_terms
    ref_df, statistic, p_value = np.array([model.tests[i] for i in indices]).reshape(-1, 3).T
    return {
        "term": np.array([model.terms[index].label for index in indices], object),
        "edf": np.array([model.get_edf(index) for index in indices]),
        "ref_df": ref_df,
        "statistic": statistic,
        "p_value": p_value,
    }


def build_coefficient_table(model: AdditiveModel, level: float) -> TableColumns:
    """Return the estimate, test and interval of each parametric coefficient."""
    terms, scale_df = get_dense_terms(model.terms), model.scale[1]
    is_parametric = np.array([term.is_parametric for term in terms for _ in term.names], bool)
    rows = model.coefficient_map[is_parametric]
    se = np.full(len(is_parametric), np.nan)
    variances = np.vecdot(rows @ model.posterior.covariance.dense, rows)
    se[is_parametric] = model.sigma * np.sqrt(np.maximum(variances, 0))
    se[model.aliased] = np.nan  # not estimable
    coef, se = model.coef[model.partition.dense][is_parametric], se[is_parametric]
    statistic, wald_p_value = run_wald_tests(coef, se, scale_df)
    p_value = np.array(model.coefficient_p_values)
    if model.terms[0].is_intercept:  # the term tests do not know `eta_shift`
        p_value[0] = wald_p_value[0]
    return {
        "term": np.array([name for t in terms if t.is_parametric for name in t.names], object),
        "coef": coef,
        "se": se,
        "statistic": statistic,
        "p_value": p_value,
        **Estimates(coef, se, scale_df).compute_interval(level)._asdict(),
    }


def format_summary(model: AdditiveModel, explained: float) -> Summary:
    """Format the summary. `explained` is a fraction of the null deviance."""
    family, (scale, scale_df) = model.family, model.scale
    theta = f" (theta = {model.theta:.4g})" if family.has_theta else ""
    lines = [f"Family: {family.name}{theta}", f"Link function: {family.link.name}"]
    if model.rho is not None:
        lines.append(f"Errors: AR(1), rho = {model.rho:.4g}")
    if model.positive_label is not None:
        lines.append(f"Response: {model.positive_label!r} counts as 1.")
    lines += ["", "Formula:", model.formula]
    table = build_coefficient_table(model, 0.95)
    if len(table["term"]):
        wald_rows = build_coefficient_rows(table["term"], table["coef"], table["se"], scale_df)
        p_values = ["p-value", *table["p_value"]]
        rows = [(*row[:-1], p_value) for row, p_value in zip(wald_rows, p_values, strict=True)]
        lines += ["", "Parametric coefficients:", *format_table(rows)]
    effects = [TermEffect(model, i) for i, term in enumerate(model.terms) if not term.is_parametric]
    if effects:
        rows = [
            (each.term.label, each.edf, *map(float, model.tests[each.index])) for each in effects
        ]
        heading = ("", "edf", "Ref.df", "Chi.sq" if np.isinf(scale_df) else "F", "p-value")
        lines += ["", "Approximate significance of smooth terms:", *format_table([heading, *rows])]
    dropped_count = model.sample.input_row_count - model.n
    r_squared = _compute_adjusted_r_squared(model)
    scale = scale * model.eta_scale * model.eta_scale
    lines += [
        "",
        f"R-sq.(adj) = {r_squared:.3g}   Deviance explained = {explained:.1%}",
        f"Method: {model.method.upper()}   Scale est. = {scale:.6g}   n = {model.n}",
    ]
    if dropped_count:
        lines[-1] += f" ({dropped_count} rows dropped for missing values or zero weights)"
    lines += [note for effect in effects for note in effect.term.get_summary_notes(effect)]
    lines += get_residual_notes(model)
    if len(model.aliased):
        names = np.array([name for t in get_dense_terms(model.terms) for name in t.names], object)
        lines.append(f"Aliased with earlier columns: {', '.join(names[model.aliased])}.")
    if status := Status(model.status):
        lines.append(f"Status: {status.name}: {STATUS_DESCRIPTIONS[status]}.")
    return Summary("\n".join(lines))


def _compute_adjusted_r_squared(model: AdditiveModel) -> float:
    y, w = model.sample.y, model.weights
    with np.errstate(over="ignore"):
        rss = w @ ((y - model.mean) / model.eta_scale) ** 2
        tss = w @ ((y - np.average(y, weights=w)) / model.eta_scale) ** 2
    if not (0 < tss < np.inf and model.n > model.df + 1e-6):
        return np.nan
    return float(1 - rss / tss * (model.n - 1) / (model.n - model.df))
