"""The records of linear models."""

from collections.abc import Iterator
from math import prod
from typing import Any

import numpy as np

from lissom._files.codecs import (
    BOOL,
    FLOAT,
    INT,
    KEYS,
    STR,
    Bounded,
    Choice,
    DenseOrSparse,
    Dict,
    Field,
    Record,
    Requirement,
    Tuple,
    float_array,
    index_array,
)
from lissom._files.schema.common import RUNNER, STATUSES
from lissom._files.schema.inputs import LAYOUT, TIME_ENCODING

FAMILY_NAME = Choice({name: name for name in ("gaussian", "binomial", "poisson")})
FACTOR = Record(
    "linear_factor", "_models.linear.predictors:Factor", levels=KEYS, has_reference=BOOL
)
PREDICTORS = Record(
    "predictors",
    "_models.linear.predictors:Predictors",
    names=Tuple(STR),
    named=Field(BOOL, "has_names"),
    time_encodings=Dict(TIME_ENCODING),
    factors=Field(Dict(FACTOR), default=frozendict()),
    source_names=Field(Tuple(STR) | None, default=None),
)
SAMPLE = Record(
    "linear_sample",
    "_models.linear.data:LinearData",
    predictors=PREDICTORS,
    layout=LAYOUT,
    x=DenseOrSparse(),
    shift=float_array("columns"),
    y=float_array("rows", "responses"),
    w=float_array("rows"),
    family=Field(FAMILY_NAME, "family_name", default="gaussian"),
    offset=Field(float_array("rows") | None, default=None),
    has_intercept=Field(BOOL, default=True),
    positive_label=Field(STR | None, default=None),
)
SPECTRUM = Record(
    "spectrum",
    "_models.linear.solution:RidgeDecomposition",
    weight_sum=FLOAT,
    center=Field(float_array("columns"), "centre"),
    penalty_factor=float_array("columns"),
    root=Field(float_array("rank", "columns"), "gram_root"),
    whitener=Field(float_array("columns", "rank"), "whitening_matrix"),
    eigenvalues=float_array("rank"),
    z=Field(float_array("rank", "responses"), "projected_y"),
)
TUNING = Record(
    "tuning",
    "_models.linear.solution:CrossValidationPath",
    lam=float_array("responses", "trials"),
    score=float_array("responses", "trials"),
    score_se=Field(float_array("responses", "trials") | None, default=None),
)
SOLUTION = Record(
    "linear_solution",
    "_models.linear.solution:LinearSolution",
    responses=index_array("responses"),
    n=INT,
    intercept=Field(float_array("responses"), "level"),
    coef=float_array("responses", "columns"),
    lam=float_array("responses"),
    df=float_array("responses"),
    residual_df=float_array("responses"),
    root_rss=Field(float_array("responses"), "residual_norm"),
    root_tss=Field(float_array("responses"), "total_norm"),
    converged=float_array("responses"),
    aliased=index_array("aliased"),
    spectrum=Field(SPECTRUM | None, "decomposition"),
    tuning=Field(TUNING | None, "cv_path"),
    is_separated=Field(BOOL, default=False),
)
MODEL = Record(
    "linear_model",
    "_models.linear.model:LinearModel",
    method=Choice("lissom._models.linear.model:METHODS"),
    l1_ratio=Field(Bounded(FLOAT, 0, 1), default=1.0),
    standardize=BOOL,
    penalty_factor=Field(Bounded(float_array("columns"), 0) | None, default=None),
    sample=SAMPLE,
    runner=RUNNER,
    status=STATUSES,
    solutions=Tuple(SOLUTION),
)
LINEAR_FIT = Record("linear_fit", "_models.linear.result:LinearFit", model=Field(MODEL, "_model"))


@MODEL.add_validator
def _check_model(model: Any) -> Iterator[Requirement]:
    data, column_count, response_count = model.sample, model.column_count, len(model.status)
    predictors, x_shape = data.predictors, (len(data.y), 1 + column_count)
    yield "sample", f"must have an x of shape {x_shape}", data.x.shape == x_shape
    counts = len(predictors.names), sum(predictors.count_source_columns())
    yield (
        "sample",
        "must have the same columns in shift and predictors",
        set(counts) == {column_count},
    )
    yield (
        "penalty_factor",
        "must have a value per column",
        len(model.penalty.factors) == column_count,
    )
    shape = data.layout.length, prod(data.layout.shape)
    yield "sample", f"must have a y of shape {shape}", data.y.shape == shape
    yield "status", "must have one value per response", response_count == shape[1]
    for solution in model.solutions:
        shape, responses = (len(solution.responses), column_count), solution.responses
        yield "solutions", f"must have a coef of shape {shape}", solution.coef.shape == shape
        yield "solutions", "must index responses", (responses >= 0) & (responses < response_count)
        yield "solutions", "must index columns", np.isin(solution.aliased, range(column_count))
        if (decomposition := solution.decomposition) is not None:
            actual = decomposition.projected_y.shape[1], len(decomposition.centre)
            yield "solutions", "must have a spectrum that matches coef", actual == shape
        if (path := solution.cv_path) is not None:
            yield "solutions", "must have a tuning row per response", len(path.lam) == shape[0]
            has_start = path.lam.size > 0 and not np.isnan(path.lam[:, 0]).any()
            yield "solutions", "must have a tuning that starts with a lam", has_start
