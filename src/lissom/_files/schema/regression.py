"""The records of basis regressions."""

import numpy as np

from lissom._files.codecs import (
    BOOL,
    FLOAT,
    INT,
    STR,
    Bounded,
    Field,
    Record,
    Table,
    Tuple,
    float_array,
    index_array,
)
from lissom._files.schema.bases import BASIS
from lissom._files.schema.common import RUNNER, STATUSES
from lissom._files.schema.family import FAMILY
from lissom._files.schema.inputs import BATCH
from lissom._kernels.records import ESTIMATES_DTYPE

ESTIMATES = dict.fromkeys(["intercept", "root_deviance", "lam", "theta", "status"], "f8")
SHAPE_CONSTRAINTS = Record(
    "shape_constraints",
    "_kernels.records:ShapeConstraints",
    slope_sign=Bounded(INT, -1, 1),
    curvature_sign=Bounded(INT, -1, 1),
    low=FLOAT,
    high=FLOAT,
)
SHAPE_CONSTRAINTS.add_check("low", "must be below high", lambda each: each.low < each.high)
BASIS_REGRESSION = Record(
    "basis_regression",
    "_models.basis.model:BasisCurves",
    batch=BATCH,
    runner=RUNNER,
    status=STATUSES,
    basis=BASIS,
    family=FAMILY,
    penalized=Field(BOOL, "penalised"),
    theta_estimated=BOOL,
    estimates=Table("curves", ESTIMATES, ESTIMATES_DTYPE),
    coefficients=Field(float_array("curves", "functions"), "alpha"),
    criterion=Field(Bounded(INT, 0, 2), default=0),
    candidate_bases=Field(Tuple(BASIS), default=()),
    positive_label=Field(STR | None, default=None),
    constraints=Field(SHAPE_CONSTRAINTS | None, default=None),
    likelihood_scale=Field(Bounded(float_array("curves"), 0) | None, default=None),
)
BASIS_REGRESSION.add_check(
    "coefficients",
    "must have one column per basis function",
    lambda fit: fit.alpha.shape[1] == len(fit.basis._solver_basis.constant),
)
BASIS_REGRESSION.add_check(
    "likelihood_scale",
    "must be stored exactly for the families that estimate it",
    lambda fit: (fit.likelihood_scale is not None) == fit.family.has_likelihood_scale,
)
BASIS_REGRESSION.add_check("estimates", "must have no negative lam", lambda fit: ~(fit.lam < 0))
BASIS_SELECTION = Record(
    "basis_selection",
    "_models.basis.selected_model:SelectedCurves",
    batch=BATCH,
    runner=RUNNER,
    status=STATUSES,
    candidates=Tuple(BASIS_REGRESSION),
    choice=index_array("curves"),
)
BASIS_SELECTION.add_check(
    "candidates",
    "must have the rows of the batch",
    lambda fit: [np.array_equal(each.batch.starts, fit.batch.starts) for each in fit.candidates],
)
BASIS_SELECTION.add_check(
    "choice",
    "must index the candidates",
    lambda fit: (fit.choice >= 0) & (fit.choice < len(fit.candidates)),
)
