"""The records of a fitted additive model."""

from collections.abc import Iterator
from pkgutil import resolve_name
from typing import Any

import numpy as np

from lissom._files.codecs import (
    BOOL,
    FLOAT,
    INT,
    STR,
    Bounded,
    Dict,
    Field,
    OneOf,
    Record,
    Requirement,
    Tuple,
    float_array,
    index_array,
)
from lissom._files.schema.common import RUNNER
from lissom._files.schema.family import FAMILY
from lissom._files.schema.gam_terms import BLOCK, DESIGN_BLOCK, TERM
from lissom._files.schema.inputs import TIME_ENCODING
from lissom._run.status import Status

FIND_EQUIVALENT = "lissom._models.gam.terms.centring:find_equivalent_coefficients"

SAMPLE = Record(
    "gam_sample",
    "_models.gam.model:GAMData",
    design_blocks=Tuple(DESIGN_BLOCK),
    y=float_array("rows"),
    w=float_array("rows") | None,
    offset=float_array("rows") | None,
    rows=index_array("rows") | None,
    input_row_count=INT,
)
ARROW_MATRIX = Record(
    "arrow_matrix",
    "_models.gam.arrow_matrix:ArrowMatrix",
    dense=float_array("dense", "dense"),
    cross=float_array("levels", "level_columns", "dense"),
    blocks=float_array("levels", "level_columns", "level_columns"),
)
MODEL = Record(
    "gam_model",
    "_models.gam.model:AdditiveModel",
    formula=STR,
    response=STR,
    family=FAMILY,
    method=STR,
    library=STR,
    offset_column=STR | None,
    time_encodings=Dict(TIME_ENCODING),
    blocks=Tuple(BLOCK),
    terms=Tuple(TERM),
    sample=SAMPLE,
    runner=RUNNER,
    eta_shift=FLOAT,
    eta_scale=FLOAT,
    beta=float_array("columns"),
    gram=ARROW_MATRIX,
    penalty=float_array("columns"),
    fixed_penalty=float_array("dense", "dense"),
    null_space=float_array("nullity", "dense"),
    aliased=index_array("aliased"),
    lam=Tuple(Tuple(FLOAT)),
    theta=FLOAT,
    scaled_deviance=FLOAT,
    status=Bounded(INT, 0, max(Status)),
    positive_label=Field(STR | None, default=None),
    likelihood_scale=Field(FLOAT, default=1.0),
)
ROW_PAIRS = Record(
    "row_pairs",
    "_models.gam.series:RowPairs",
    rows=index_array("pairs"),
    previous_rows=index_array("pairs"),
    lags=Bounded(float_array("pairs"), 0),
)
CONDITIONAL_FIT = Record(
    "conditional_fit",
    "_models.gam.correlated:ConditionalFit",
    probability=Bounded(FLOAT, 0, 1),
    **{
        name: MODEL.fields[name]
        for name in ("beta", "gram", "penalty", "fixed_penalty", "scaled_deviance")
    },
)
CORRELATED_MODEL = Record(
    "correlated_gam_model",
    "_models.gam.correlated:CorrelatedModel",
    **{name: field.codec for name, field in MODEL.fields.items()},  # none is optional
    pairs=ROW_PAIRS,
    error_correlation=Bounded(FLOAT, 0, 1),
    is_rho_estimated=BOOL,
    whitened_deviance=FLOAT,
    conditional_fits=Tuple(CONDITIONAL_FIT),
)
GAM_FIT = Record(
    "gam_fit", "_models.gam.result:GAMFit", model=Field(OneOf(MODEL, CORRELATED_MODEL), "_model")
)


@SAMPLE.add_validator
def _check_sample(sample: Any) -> Iterator[Requirement]:
    rows, input_count, row_count = sample.rows, sample.input_row_count, len(sample.y)
    is_valid = row_count == input_count if rows is None else (rows >= 0) & (rows < input_count)
    yield "rows", "must select the fitted rows from `input_row_count`", is_valid
    for block in sample.design_blocks:
        yield (
            "design_blocks",
            "must have one valid row for each y",
            block.has_valid_shape(row_count),
        )


@MODEL.add_validator
def _check_model(model: Any) -> Iterator[Requirement]:
    blocks, terms, design_blocks = model.blocks, model.terms, model.sample.design_blocks
    sizes = [
        [(b.size, [s.size for s in b.spaces]) for b in each] for each in (blocks, design_blocks)
    ]
    yield "blocks", "must match the sample's design blocks", sizes[0] == sizes[1]
    for block in blocks:
        has_factor = bool(block.codings) or not block.allows_unseen_levels
        yield "blocks", "must have a factor if they are random", has_factor
    yield "terms", "must have an entry of `lam` each", len(terms) == len(model.lam) > 0
    yield "terms", "must match `beta`", model.coefficient_slices[-1].stop == len(model.beta)
    for term in terms:
        yield "terms", "must index `blocks`", term.block in range(len(blocks))
        max_first = blocks[term.block].size - len(term.mapping) * term.level_count
        yield "terms", "must lie within their blocks", 0 <= term.first <= max_first
        column_counts = {term.mapping.shape[1] * term.level_count, len(term.names)}
        has_columns = term.transform is None or term.transform.shape[1:] == (len(term.names),)
        yield "terms", "must have a column per name", has_columns and len(column_counts) == 1
    level_counts = {term.level_count for term in terms if term.is_eliminated}
    yield "terms", "must have the same levels if they are eliminated", len(level_counts) <= 1
    dense, levels = model.partition
    yield "gram", "must match `terms`", model.gram.cross.shape == (*levels.shape, len(dense))
    yield "fixed_penalty", "must match `gram`", model.fixed_penalty.shape == model.gram.dense.shape
    for index, term in enumerate(terms):
        if blocks[term.block].centre:
            coefficients = resolve_name(FIND_EQUIVALENT)(index, blocks, terms)
            yield "terms", "must span the shift of each centred block", coefficients is not None
    yield "aliased", "must index `beta`", np.isin(model.aliased, range(len(dense)))


@CORRELATED_MODEL.add_validator
def _check_correlated_model(model: Any) -> Iterator[Requirement]:
    for validator in MODEL.validators:
        yield from validator(model)
    yield "pairs", "must index the sample", np.isin(model.pairs[:2], range(model.n))
    for fit in model.conditional_fits:
        is_valid = fit.beta.shape == model.beta.shape and all(
            matrix.shape == model.gram.dense.shape for matrix in (fit.gram.dense, fit.fixed_penalty)
        )
        yield "conditional_fits", "must match `beta`", is_valid
