"""Estimation of the coefficients, the smoothing parameters and theta of a batch of responses.

References
----------
Wood, S. N. (2011). Fast stable restricted maximum likelihood and marginal likelihood estimation
of semiparametric generalized linear models. Journal of the Royal Statistical Society B 73, 3–36.
"""

from collections.abc import Callable
from contextlib import closing, nullcontext
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lissom._glm.families import Family
from lissom._kernels.gam import additive_model as kernels
from lissom._kernels.records import (
    Floats,
    GAMHypothesis,
    GAMProblem,
    GAMResponses,
    Identification,
    StatusCodes,
)
from lissom._models.gam.arrow_matrix import ArrowMatrix, get_dense_terms
from lissom._models.gam.design import AdditiveDesign, cap_dominant_weights
from lissom._models.gam.model_matrix import GAUSSIAN, WorkingSums
from lissom._models.gam.solver.aliasing import Aliasing, resolve_aliasing
from lissom._run.blas import limit_blas_threads
from lissom._run.progress import ProgressBar
from lissom._run.threads import Runner, split_rows

# For fewer dense coefficients, BLAS threads only compete with the passes over the rows.
MIN_THREADED_BLAS_SIZE = 300
MAX_SERIAL_BLAS_SIZE = 48  # coefficients, for which BLAS starts no threads and needs no limit
CONSTRAINT_STIFFNESS = 1e8  # balances the violation of a constraint against rounding error
TYPICAL_PASS_COUNT = 20  # for a family other than least squares


class Estimates(NamedTuple):
    """Arrays have a row for each response, which is NaN if it is TOO_FEW_POINTS or NON_FINITE."""

    status: StatusCodes
    beta: Floats
    rho: Floats  # log(lam), for each of the design's penalties
    gram: ArrowMatrix  # X'WX under the expected weights
    inverse: ArrowMatrix  # the same entries of the inverse of `gram` plus all the penalties
    separation_direction: Floats  # in which beta diverges; 0 unless SEPARATED
    aliasing: dict[int, Aliasing]  # of the responses whose aliasing is not the design's
    theta: Floats
    scale: Floats  # at which the criterion is evaluated; NaN for least squares
    deviance: Floats  # in units of `eta_scale`
    df: Floats
    score: Floats  # the criterion, on the scale of -2 log L
    misfit: Floats  # the penalised deviance, plus the terms of -2 log L in theta times the scale
    y_span: Floats  # 0 for a constant response
    row_count: Floats
    eta_shift: Floats  # eta is `eta_shift + eta_scale * X @ beta`
    eta_scale: Floats


class NullHypothesis(NamedTuple):
    """`constraints @ beta` is 0, at fixed smoothing parameters; not for least squares."""

    constraints: Floats  # on the dense columns
    # A row for each response.
    penalty: Floats  # the diagonal of the total penalty
    theta: Floats
    scale: Floats  # read only if the family `has_likelihood_scale`
    estimates_theta: NDArray[np.bool_]  # whether theta and that scale are estimated again


class _Estimation:
    """The outputs of one call, and the kernel's `AliasingResolver`."""

    def __init__(self, design: AdditiveDesign, response_count: int) -> None:
        self._design, matrix = design, design.matrix
        self._aliasing: dict[int, Aliasing] = {}
        self.gram, self.inverse = (np.empty((response_count, matrix.entry_count)) for _ in range(2))
        self.arrays = Estimates(
            np.empty(response_count, np.int8),
            np.empty((response_count, matrix.size)),
            np.empty((response_count, len(design.penalties.diagonals))),
            matrix.split_entries(self.gram),
            matrix.split_entries(self.inverse),
            np.zeros((response_count, matrix.size)),
            self._aliasing,
            *np.full((10, response_count), np.nan),
        )

    def describe_problem(self, method: str, sums: WorkingSums) -> GAMProblem:
        design = self._design
        gram = sums.arrow if design.matrix.partition.levels.size and sums.arrow else [sums.gram]
        return GAMProblem(
            method,
            design.matrix.sort_columns(design.penalties.diagonals),
            design.penalties.fixed_rho,
            self._describe_aliasing(design.aliasing),
            self,
            np.concatenate(gram, axis=None),
            design.matrix.sort_columns(design.sums.norm_bounds),
        )

    def get_estimates(self) -> Estimates:
        restore, arrays = self._design.matrix.restore_columns, self.arrays
        direction = restore(arrays.separation_direction)
        return arrays._replace(beta=restore(arrays.beta), separation_direction=direction)

    def resolve_response(self, index: int, gram: bytes, norm_bounds: bytes) -> Identification:
        design, norms = self._design, np.frombuffer(norm_bounds)
        unpenalised = np.flatnonzero(~design.penalties.is_penalised[design.matrix.partition.dense])
        matrix = np.frombuffer(gram).reshape(len(norms), len(norms))
        terms = get_dense_terms(design.terms)
        self._aliasing[index] = resolve_aliasing(terms, unpenalised, matrix, norms)
        return self._describe_aliasing(self._aliasing[index])

    def set_fixed_penalty(self, index: int, fixed_penalty: bytes) -> None:
        aliasing = self._aliasing.get(index, self._design.aliasing)
        penalty = np.frombuffer(fixed_penalty).reshape(aliasing.fixed_penalty.shape)
        self._aliasing[index] = aliasing._replace(fixed_penalty=penalty.copy())

    def _describe_aliasing(self, aliasing: Aliasing) -> Identification:
        design, penalty = self._design, aliasing.fixed_penalty
        columns = design.matrix.partition.dense[aliasing.columns]
        return Identification(
            np.ascontiguousarray(penalty) if penalty.any() else None,
            len(columns),
            design.penalties.compute_target_shrinkage(columns),
            aliasing.information,
        )


def estimate_response_cost(design: AdditiveDesign, family: Family) -> float:
    """Return the approximate nanoseconds that one response takes."""
    matrix = design.matrix
    cost: float = 5 * matrix.row_count + matrix.entry_count * (30 + len(matrix.partition.dense))
    return cost if family.is_least_squares else 4 * TYPICAL_PASS_COUNT * cost


def fit_responses(
    design: AdditiveDesign,
    y: Floats,
    family: Family,
    method: str,
    runner: Runner,
    *,
    weights: Floats | None = None,
    offsets: Floats | None = None,
    hypothesis: NullHypothesis | None = None,
) -> Estimates:
    """Fit each row of `y`, independently of the others. No argument is modified.

    `weights` has a row for each response, and replaces the design's. `offsets` has one row, or a
    row for each response. A NaN in any of them, or a weight of 0, is a gap. `method` is "reml",
    "ml" or "gcv".
    """
    kernel_hypothesis = None
    if hypothesis is not None:
        design = replace(design, penalties=design.penalties.merge_penalties())
        kernel_hypothesis = GAMHypothesis(
            _build_constraint_penalty(design, hypothesis.constraints),
            design.matrix.sort_columns(hypothesis.penalty),
            *(np.ascontiguousarray(values, np.float64) for values in hypothesis[2:]),
        )
    matrix, estimation = design.matrix, _Estimation(design, len(y))
    problem = estimation.describe_problem(method, design.sums)
    w, typical_w = (
        (design.weights, design.typical_weights) if weights is None else _cap_rows(design, weights)
    )
    responses = GAMResponses(
        y, w, typical_w, offsets, family, design.terms[0].is_intercept, kernel_hypothesis
    )

    def fit_part(part: slice, run_parts: kernels.PartRunner = None) -> None:
        outputs = estimation.arrays, estimation.gram, estimation.inverse
        kernels.fit_responses(matrix.kernel, run_parts, problem, responses, part, *outputs)

    def run_pass(task: Callable[[int], None]) -> None:
        bar.update_count(next(pass_counter))
        matrix.run_parts(task, runner.quiet)

    size = len(matrix.partition.dense)
    splits_rows = len(y) == 1 or len(y) < matrix.part_count
    is_blas_serial = matrix.size <= MAX_SERIAL_BLAS_SIZE
    needs_blas_threads = splits_rows and size >= MIN_THREADED_BLAS_SIZE
    with nullcontext() if is_blas_serial or needs_blas_threads else limit_blas_threads():
        if splits_rows:
            is_long, pass_counter = matrix.part_count > 1 or needs_blas_threads, count(1)
            with closing(ProgressBar(None, " passes", runner.progress)) as bar:
                fit_part(slice(0, len(y)), run_pass if is_long or runner.progress else None)
        else:
            parts = split_rows(len(y), estimate_response_cost(design, family))
            runner.map(fit_part, parts, "responses")
    return estimation.get_estimates()


def fit_sums(
    design: AdditiveDesign,
    sums: WorkingSums,
    row_count: int,
    method: str,
    beta: Floats | None = None,
) -> Estimates:
    """Fit one response by least squares from its sums at `beta`, which is 0 by default.

    The rows are not read, so a deviance far below `sums.deviance` loses digits.
    """
    estimation = _Estimation(design, 1)
    kernels.fit_sums(
        design.matrix.kernel,
        estimation.describe_problem(method, sums),
        GAUSSIAN,
        np.zeros(design.matrix.size) if beta is None else design.matrix.sort_columns(beta),
        design.matrix.sort_columns(sums.gradient),
        sums.deviance,
        row_count,
        estimation.arrays,
        estimation.gram,
        estimation.inverse,
    )
    return estimation.get_estimates()


def _build_constraint_penalty(design: AdditiveDesign, constraints: Floats) -> Floats:
    """Return a penalty that is `CONSTRAINT_STIFFNESS` times the information, where it is not 0."""
    aliasing, norms = design.aliasing, design.sums.norm_bounds[design.matrix.partition.dense]
    norms = np.where(norms > 0, norms, 1)
    # The second block prevents an aliased column from replacing the constrained ones.
    rows = np.vstack([constraints, aliasing.null_space @ aliasing.fixed_penalty]) / norms
    rows /= np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-300)
    _, singular_values, basis = np.linalg.svd(rows, full_matrices=False)
    root = basis[singular_values > 1e-10] * norms
    return np.asarray(CONSTRAINT_STIFFNESS * root.T @ root, np.float64)


def _cap_rows(design: AdditiveDesign, weights: Floats) -> tuple[Floats, Floats | None]:
    """Apply `cap_dominant_weights` to each row."""
    capped, typical = weights, None
    for index, row in enumerate(weights):
        if not 0 <= np.nanmin(row, initial=0) <= np.nanmax(row, initial=0) < np.inf:
            continue
        capped_row, typical_row = cap_dominant_weights(design.matrix, np.fmax(row, 0))
        if typical_row is not None:
            if typical is None:
                capped, typical = weights.copy(), weights.copy()
            capped[index], typical[index] = capped_row, typical_row
    return capped, typical
