"""The records of smoothing splines and local regressions, and the fit that wraps any curves."""

from typing import Any

import numpy as np

from lissom._files.codecs import (
    BOOL,
    FLOAT,
    INT,
    STR,
    Bounded,
    Choice,
    Field,
    OneOf,
    Record,
    Table,
    Tuple,
    float_array,
)
from lissom._files.schema.common import RUNNER, STATUSES
from lissom._files.schema.inputs import BATCH
from lissom._files.schema.regression import BASIS_REGRESSION, BASIS_SELECTION, SHAPE_CONSTRAINTS
from lissom._kernels.enums import Kernel
from lissom._kernels.records import SPLINE_STATISTICS_DTYPE

CRITERION = Field(STR | None, default=None)
ROBUST_WEIGHTS = Bounded(float_array("rows"), 0, 1) | None
SPLINE_STATISTICS = dict.fromkeys(["df", "residual_df", "rms_residual", "rms_loo_residual"], "f8")
SPLINE = Record(
    "spline",
    "_models.spline.model:SplineCurves",
    batch=BATCH,
    runner=RUNNER,
    status=STATUSES,
    lam=float_array("curves"),
    knot_values=float_array("rows"),
    statistics=Table("curves", SPLINE_STATISTICS, SPLINE_STATISTICS_DTYPE),
    robust_weights=ROBUST_WEIGHTS,
    criterion=CRITERION,
)
CORRELATED_SPLINE = Record(
    "correlated_spline",
    "_models.spline.correlated:CorrelatedSplineCurves",
    **SPLINE.fields,
    rho=Bounded(float_array("curves"), 0, 1),
    is_rho_estimated=BOOL,
    is_pooled=BOOL,
)
CORRELATED_SPLINE.validators = SPLINE.validators
CONSTRAINED_SPLINE = Record(
    "constrained_spline",
    "_models.spline.constrained:ConstrainedSplineCurves",
    **SPLINE.fields,
    constraints=SHAPE_CONSTRAINTS,
    knot_slopes=float_array("rows"),
    knot_curvatures=float_array("rows"),
    knot_leverages=float_array("rows"),
    unconstrained_statistics=SPLINE.fields["statistics"].codec,
)
CONSTRAINED_SPLINE.validators = SPLINE.validators
LOSS_SPLINE = Record(
    "loss_spline",
    "_models.spline.loss_model:LossCurves",
    **SPLINE.fields | {"criterion": Field(STR | None)},
    loss_name=Choice({name: name for name in ("expectile", "quantile", "arpls", "asls", "airpls")}),
    level=Bounded(FLOAT, 0, 1),
    working_y=float_array("rows"),
    working_weights=Bounded(float_array("rows"), 0),
)
LOSS_SPLINE.validators = SPLINE.validators
CONSTRAINED_LOSS_SPLINE = Record(
    "constrained_loss_spline",
    "_models.spline.constrained:ConstrainedLossCurves",
    **CONSTRAINED_SPLINE.fields | LOSS_SPLINE.fields,
)
CONSTRAINED_LOSS_SPLINE.validators = LOSS_SPLINE.validators
LOCAL_OPTIONS = Record(
    "local_options",
    "_kernels.records:LocalRegressionOptions",
    kernel=Choice({kernel.name.lower(): kernel for kernel in Kernel}),
    degree=Bounded(INT, 0, 2),
    by_span=BOOL,
)
LOCAL_REGRESSION = Record(
    "local_regression",
    "_models.local.model:LocalCurves",
    batch=BATCH,
    runner=RUNNER,
    status=STATUSES,
    options=LOCAL_OPTIONS,
    window_size=float_array("curves"),
    robust_weights=ROBUST_WEIGHTS,
    criterion=CRITERION,
)
EXTRAPOLATION_MODE = Choice({mode: mode for mode in ("linear", "constant", "nan", "raise")})
CURVE_FIT = Record(
    "curve_fit",
    "_result.curve_fit:CurveFit",
    curves=Field(
        OneOf(
            SPLINE,
            CONSTRAINED_SPLINE,
            CONSTRAINED_LOSS_SPLINE,
            CORRELATED_SPLINE,
            LOSS_SPLINE,
            LOCAL_REGRESSION,
            BASIS_REGRESSION,
            BASIS_SELECTION,
        ),
        "_curves",
    ),
    extrapolate=Field(EXTRAPOLATION_MODE | None, "_extrapolate"),
    max_gap=Field(Bounded(FLOAT, 0) | None, "_max_gap", default=None),
)
QUANTILE_FIT = Record(
    "quantile_fit",
    "_result.quantile_fit:QuantileFit",
    levels=Bounded(float_array("levels"), 0, 1),
    fits=Tuple(CURVE_FIT),
)
QUANTILE_FIT.add_check(
    "fits", "must have one per level", lambda q: 0 < len(q.fits) == len(q.levels)
)


def _has_weight_per_row(curves: Any) -> bool:
    return curves.robust_weights is None or len(curves.robust_weights) == curves.batch.row_count


def _preserves_statuses(curves: Any) -> Any:
    statuses = curves.map_curves(lambda part: curves.get_weighted_rows(part).stats["status"], 2)
    return np.concatenate(statuses) == curves.batch.stats["status"]


def _has_valid_window_sizes(curves: Any) -> Any:
    sizes = curves.window_size[curves.batch.stats["status"] == 0]
    return (sizes > 0) & (sizes <= (1 if curves.options.by_span else np.inf))


for record in (SPLINE, LOCAL_REGRESSION, BASIS_REGRESSION, BASIS_SELECTION):
    record.add_check(
        "status", "must have one value per curve", lambda c: len(c.status) == c.batch.curve_count
    )
for record in (SPLINE, LOCAL_REGRESSION):
    record.add_check("robust_weights", "must have one value per row", _has_weight_per_row)
    record.add_check("robust_weights", "must leave each curve two distinct x", _preserves_statuses)
SPLINE.add_check(
    "knot_values", "must have one value per row", lambda c: len(c.knot_values) == c.batch.row_count
)
SPLINE.add_check("lam", "must be 0 or more", lambda c: c.lam[c.batch.stats["status"] == 0] >= 0)
LOCAL_REGRESSION.add_check(
    "window_size", "must be positive, and a span at most 1", _has_valid_window_sizes
)
