"""Diagnostics of a fitted model: aliasing, separation and residual structure."""

import numpy as np

from lissom._basis.knots import format_values
from lissom._inference.residual_tests import get_autocorrelation_notes, get_overdispersion_notes
from lissom._kernels.records import Floats, Indices
from lissom._models.gam.analysis.residual_correlation import build_residuals, find_neighbours
from lissom._models.gam.analysis.residuals import MIN_SCALE, compute_score_residuals
from lissom._models.gam.arrow_matrix import get_coefficient_slices, get_dense_terms
from lissom._models.gam.formula.expressions import get_time_encoding
from lissom._models.gam.formula.parser import unescape_names
from lissom._models.gam.terms.overlap import find_overlapping_columns
from lissom._run.status import warn_about_aliasing
lazy from lissom._models.gam.model import AdditiveModel

MAX_LISTED_LEVELS = 5
TREND_SIGNIFICANCE_LEVEL = 2.3e-4  # 3.5 standard deviations


def warn_aliased_columns(model: AdditiveModel) -> None:
    """Warn of aliased columns, except where a smooth overlaps a term or a basis spans a gap."""
    if not len(model.aliased):
        return
    terms = get_dense_terms(model.terms)
    names, overlapping = [], find_overlapping_columns(model.blocks, terms)
    first, column_norms = int(terms[0].is_intercept), np.sqrt(abs(model.gram.dense.diagonal()))
    for term, columns in zip(terms, get_coefficient_slices(terms), strict=True):
        for column, direction in zip(model.aliased, model.null_space, strict=True):
            if columns.start <= column < columns.stop and column not in overlapping:
                # In a gap of the data, a basis is aliased with no other term than the intercept.
                contributions = (abs(direction) * column_norms)[first : columns.start]
                if term.null_space_penalty is None or (contributions >= 1e-6).any():
                    names.append(term.names[column - columns.start])
    warn_about_aliasing(names, "cannot be estimated")


def describe_separated_terms(model: AdditiveModel, separation_direction: Floats) -> str:
    """Name the factor levels whose responses are all at a bound, or else the diverging terms."""
    levels = []
    for block, design_block in zip(model.blocks, model.sample.design_blocks, strict=True):
        codes = design_block.codes
        if len(block.codings) == 1 and codes is not None and not block.allows_unseen_levels:
            ((source, values),) = block.codings
            means = np.bincount(codes, model.sample.y) / np.bincount(codes)
            encoding = get_time_encoding(source, model.time_encodings)
            values = encoding.decode(values)[(means == 0) | (means == model.family.y_max)]
            labels = format_values(values) if encoding.is_time else values.tolist()
            levels += [f"the level {label!r} of {unescape_names(source)!r}" for label in labels]
    if levels:
        return ", ".join(list(dict.fromkeys(levels))[:MAX_LISTED_LEVELS])
    eta_ranges = {}
    for term, columns in zip(model.terms, model.coefficient_slices, strict=True):
        direction = np.zeros(len(separation_direction))
        direction[columns] = separation_direction[columns]
        eta_ranges[term.label] = np.ptp(model.design.multiply_coefficients(direction))
    threshold = max(0.1 * max(eta_ranges.values()), 1e-3)
    labels = [label for label, eta_range in eta_ranges.items() if eta_range > threshold]
    return ", ".join(labels) or "a constant response"


def get_residual_notes(model: AdditiveModel) -> list[str]:
    """Return summary lines on overdispersion, and on the first ordering with autocorrelation."""
    if not model.scale[0] >= MIN_SCALE:
        return []
    y, residuals = model.sample.y, compute_score_residuals(model)
    notes = get_overdispersion_notes(model.family, y, model.mean, model.weights, model.df)
    for name, x in get_ordering_variables(model).items():
        order = np.argsort(x)
        if correlated := get_autocorrelation_notes(residuals[order], x=x[order], order=name):
            return notes + correlated
    if not has_informative_row_order(model):
        return notes
    return notes + get_autocorrelation_notes(residuals, order="the row order")


def has_informative_row_order(model: AdditiveModel) -> bool:
    """Sorting by y correlates any residuals."""
    y = model.sample.y
    return not ((y[1:] >= y[:-1]).all() or (y[1:] <= y[:-1]).all())


def has_residual_trend(model: AdditiveModel, rows: Indices | slice, x: Floats) -> bool:
    """Test whether residuals at `rows` that are adjacent in `x` are positively correlated.

    This is the idea of the basis dimension check in Wood (2017), Generalized Additive Models,
    section 5.9, with a self-normalised sum in place of permutations.
    """
    if not model.scale[0] >= MIN_SCALE:
        return False
    residuals = build_residuals(model, has_errors=False).select_rows(rows)
    return residuals.test_pairs(*find_neighbours([x[rows]]))[1] < TREND_SIGNIFICANCE_LEVEL


def get_ordering_variables(model: AdditiveModel) -> dict[str, Floats]:
    """Return the variables of the bases, and the times that are linear terms, by name."""
    variables: dict[str, Floats] = {}
    for block, design_block in zip(model.blocks, model.sample.design_blocks, strict=True):
        variables |= dict(zip(map(unescape_names, block.variables), design_block.xs, strict=True))
        if len(block.multipliers) == 1 and design_block.scale is not None:
            (source,) = block.multipliers
            if get_time_encoding(source, model.time_encodings).is_time:
                variables[unescape_names(source)] = design_block.scale
    return variables
