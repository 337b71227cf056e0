"""The records of additive models for many responses or groups."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lissom._files.codecs import (
    STR,
    Array,
    Bounded,
    DenseOrSparse,
    Field,
    OneOf,
    Record,
    Requirement,
    Tuple,
    float_array,
    index_array,
)
from lissom._files.schema.gam import CORRELATED_MODEL, MODEL
from lissom._files.schema.inputs import LAYOUT
from lissom._run.status import Status

STATUS = Bounded(Array(np.dtype(np.int8), ("fits",)), 0, max(Status))
STATISTICS = Record(
    "gam_batch_statistics",
    "_models.gam.batch.statistics:BatchStatistics",
    **dict.fromkeys(["n", "df", "deviance", "sigma", "theta"], float_array("fits")),
    **dict.fromkeys(["edf", "test_df", "statistic", "p_value"], float_array("fits", "terms")),
    lam=float_array("fits", "terms", "penalties"),
)
RESPONSES = Record(
    "gam_responses",
    "_models.gam.batch.responses:ResponseMatrix",
    y=DenseOrSparse(),
    weights=float_array("fits", "rows") | None,
    offsets=float_array("fits", "rows") | None,
    layout=LAYOUT,
)
RESPONSE_BATCH = Record(
    "gam_response_batch",
    "_models.gam.batch.shared_design:ResponseBatch",
    template=MODEL,
    responses=RESPONSES,
    status=STATUS,
    statistics=STATISTICS,
    beta=float_array("fits", "columns"),
    eta_shift=float_array("fits"),
)
GROUP_BATCH = Record(
    "gam_group_batch",
    "_models.gam.batch.groups:GroupBatch",
    layout=Field(LAYOUT, "_layout"),
    starts=index_array("bounds"),
    status=STATUS,
    models=Tuple(OneOf(MODEL, CORRELATED_MODEL) | None),
    key_names=Tuple(STR),
)
GAM_BATCH_FIT = Record(
    "gam_batch_fit",
    "_models.gam.batch.result:GAMBatchFit",
    batch=Field(OneOf(RESPONSE_BATCH, GROUP_BATCH), "_batch"),
)


@RESPONSE_BATCH.add_validator
def _check_response_batch(batch: Any) -> Iterator[Requirement]:
    template, responses, count = batch.template, batch.responses, len(batch.status)
    shape = count, template.sample.input_row_count
    matrices = [
        each for each in (responses.y, responses.weights, responses.offsets) if each is not None
    ]
    has_layout = (*responses.layout.shape, responses.layout.length) == shape
    yield (
        "responses",
        f"must have the shape {shape}",
        has_layout and all(m.shape == shape for m in matrices),
    )
    yield "beta", "must match `template`", batch.beta.shape[1] == len(template.beta)
    has_terms = batch.statistics.edf.shape == (count, len(template.non_intercept_terms))
    yield "statistics", "must have each response and term", has_terms


@GROUP_BATCH.add_validator
def _check_group_batch(batch: Any) -> Iterator[Requirement]:
    layout, sizes = batch.layout, np.diff(batch.starts)
    yield "layout", "must have groups and an order", layout.groups and layout.order is not None
    is_per_group = layout.shape == sizes.shape == batch.status.shape == (len(batch.models),)
    yield "models", "must match `layout`, `starts` and `status`", is_per_group and any(batch.models)
    yield "starts", "must divide the order", batch.starts[[0, -1]] == [0, len(layout.order)]
    for model, size in zip(batch.models, sizes, strict=True):
        yield "starts", "must match `models`", model is None or model.sample.input_row_count == size
