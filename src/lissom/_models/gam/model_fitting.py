"""The steps from a formula and a table to an `AdditiveModel`, which batches share."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lissom._glm.families import Family
from lissom._input.frames import Table
from lissom._kernels.records import Floats
from lissom._models.gam.arrow_matrix import ArrowMatrix
from lissom._models.gam.design import AdditiveDesign, build_design
from lissom._models.gam.formula.model_frame import ModelFrame
from lissom._models.gam.formula.parser import parse_formula, unescape_names
from lissom._models.gam.model import AdditiveModel, GAMData
from lissom._models.gam.observations import read_complete_rows, read_response
from lissom._models.gam.shapes import impose_shapes
from lissom._models.gam.solver.estimation import Estimates, fit_responses
from lissom._models.gam.terms.construction import build_terms
from lissom._models.gam.terms.registry import find_predictor_columns
from lissom._run.status import Status
from lissom._run.threads import Runner
from lissom._run.validation import OutOfRangeError
lazy from lissom._models.gam.correlated import fit_correlated_model
lazy from lissom._models.gam.series import SeriesOrder


class GAMOptions(NamedTuple):
    """The validated arguments of `gam` that do not depend on the rows."""

    formula: str
    family: Family
    method: str
    select: bool
    is_correlated: bool
    rho: float | None
    runner: Runner


class RowArguments(NamedTuple):
    """Each is None, a column's name, or a value for each row."""

    weights: Any
    offset: Any
    series: Any
    time: Any


def build_template(
    options: GAMOptions, table: Table, frame: ModelFrame, sample: GAMData, offset: object
) -> tuple[AdditiveDesign, AdditiveModel]:
    """Return the design, and a model on it whose estimates are all 0."""
    parsed, runner = parse_formula(options.formula), options.runner
    built_terms = build_terms(parsed, frame, runner, options.select)
    design = build_design(*built_terms, sample.w, frame.size, runner, not options.is_correlated)
    matrix, aliasing = design.matrix, design.aliasing
    return design, AdditiveModel(
        formula=options.formula,
        response=unescape_names(parsed.response) or "y",
        family=options.family,
        method=options.method,
        library=table.library,
        offset_column=offset if isinstance(offset, str) else None,
        time_encodings=frame.time_encodings,
        blocks=design.blocks,
        terms=design.terms,
        sample=replace(sample, design_blocks=design.design_blocks),
        runner=runner,
        eta_shift=0.0,
        eta_scale=1.0,
        beta=np.zeros(matrix.size),
        gram=matrix.split_entries(np.zeros(matrix.entry_count)),
        penalty=np.zeros(matrix.size),
        fixed_penalty=aliasing.fixed_penalty,
        null_space=aliasing.null_space,
        aliased=aliasing.columns,
        lam=((),) * len(design.terms),
        theta=np.inf,
        scaled_deviance=0.0,
        status=Status.OK.value,
    )


def attach_estimates(
    template: AdditiveModel, design: AdditiveDesign, estimates: Estimates, index: int, **fields: Any
) -> AdditiveModel:
    """Return `template` with the estimates of response `index`, and with any other `fields`."""
    aliasing, rho = estimates.aliasing.get(index, design.aliasing), estimates.rho[index]
    has_scale = template.family.has_likelihood_scale
    return replace(
        template,
        eta_shift=float(estimates.eta_shift[index]),
        eta_scale=float(estimates.eta_scale[index]),
        beta=estimates.beta[index],
        gram=ArrowMatrix(*(part[index] for part in estimates.gram)),
        penalty=design.penalties.compute_diagonal(rho),
        fixed_penalty=aliasing.fixed_penalty,
        null_space=aliasing.null_space,
        aliased=aliasing.columns,
        lam=design.penalties.get_term_lams(rho),
        theta=float(estimates.theta[index]),
        likelihood_scale=float(estimates.scale[index]) if has_scale else 1.0,
        scaled_deviance=float(estimates.deviance[index]),
        status=int(estimates.status[index]),
        **fields,
    )


def fit_model(
    options: GAMOptions, table: Table, arguments: RowArguments
) -> tuple[AdditiveModel, Floats]:
    """Fit the formula's response. Also return the direction in which a SEPARATED fit diverges."""
    parsed, family = parse_formula(options.formula), options.family
    frame, w, offsets = read_complete_rows(parsed, table, arguments.weights, arguments.offset)
    y, positive_label = read_response(parsed.response, frame, family)
    sample = GAMData((), y, w, offsets, frame.rows, frame.input_row_count)
    design, template = build_template(options, table, frame, sample, arguments.offset)
    # One response is a batch of one.
    estimates = fit_responses(
        design, y[None], family, options.method, options.runner, offsets=offsets
    )
    if estimates.status[0] == Status.NON_FINITE:
        raise OutOfRangeError(
            "The model's terms are too nearly collinear, or too large, to be fitted."
        )
    model = attach_estimates(template, design, estimates, 0, positive_label=positive_label)
    if options.is_correlated:
        covariates = list(find_predictor_columns(parsed))
        order = SeriesOrder(frame, covariates, table, arguments.series, arguments.time)
        model = fit_correlated_model(design, model, order, options.rho)
    else:
        model = impose_shapes(model)
    return model, estimates.separation_direction[0]
