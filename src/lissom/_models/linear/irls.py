"""IRLS under an elastic-net penalty, for several training sets that share each pass over X.

The gradient is always exact, so the Hessian may be approximate. It covers only the columns that are
active or nearly so, and is kept for as long as the iterations converge quickly.
"""

import math
from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lissom._kernels.enums import Status
from lissom._kernels.lasso import elastic_net, row_sums
from lissom._kernels.lasso.matrix import KernelMatrix
from lissom._kernels.records import Floats, Indices
from lissom._models.linear.data import to_dense
from lissom._models.linear.penalty import Penalty
from lissom._models.linear.problem import LinearProblem, compute_gram, map_by_cost
from lissom._models.linear.splits import Fold, is_partition
from lissom._run.limits import check_array_size
from lissom._run.threads import split_rows

# Unless the solution must be exact, a step this small is taken without another pass. It is relative
# to the root of the deviance, and the remaining error is a few percent of it.
STEP_TOLERANCE = 1e-4
WARM_START_RATIO = 0.5  # of successive penalties
MAX_WARM_START_STEPS = 40
# The Hessian is recomputed after this change of eta, or if successive steps exceed this ratio.
MAX_ETA_DRIFT = 2
MAX_CONTRACTION = 0.2
MAX_SHARED_ITERATIONS = 4  # at one penalty, before each fold gets a Hessian of its own
MAX_GRAM_COLUMNS = 400  # unless X is tall, which makes a Gram matrix worth more
MIN_TALL_RATIO = 20  # of rows to working columns
MAX_GRAM_VALUES = 2**25  # of all training sets
MAX_PASS_PARTS = 8  # each holds a gradient


class PenalizedResponse:
    """One response on its valid rows, with weights of mean 1."""

    def __init__(self, problem: LinearProblem) -> None:
        sample, rows = problem.sample, slice(None) if problem.rows is None else problem.rows
        self.problem, self.family, self.runner = problem, sample.family, problem.runner.quiet
        self.x = sample.x if problem.rows is None else sample.x[rows]
        self.y = problem.y[:, 0] / problem.sqrt_w
        self.mean_weight = float(np.mean(problem.sqrt_w**2))
        self.w = problem.sqrt_w**2 / self.mean_weight
        self.offset = np.zeros(problem.n)
        if sample.offset is not None and not self.family.is_least_squares:
            self.offset = sample.offset[rows]
        self.kernel_x = KernelMatrix.from_matrix(self.x)

    @cached_property
    def transposed_x(self) -> KernelMatrix:
        return KernelMatrix.from_matrix(self.x.T)

    def compute_information(self, linear: Floats) -> Floats:
        """Return each row's IRLS weight, apart from its prior weight."""
        return self.family.compute_deviance_terms(self.y, linear + self.offset).observed

    def compute_gram(self, columns: Indices, w: Floats, rows: Indices | None = None) -> Floats:
        """Return X'WX of some columns, and of some or all rows."""
        rows = np.arange(self.problem.n) if rows is None else rows
        if isinstance(self.x, np.ndarray):
            return compute_gram(self.x, rows, columns, np.sqrt(w[rows]))
        weighted: Any = self.x[:, columns][rows] * np.sqrt(w[rows, None])
        return to_dense(weighted.T @ weighted)

    def compute_deviances(self, rows: Indices, beta: Floats) -> Floats:
        """Return the deviance of `rows` under the original weights, for each column of `beta`."""
        total = np.zeros(beta.shape[1])
        for block in self.problem.split_blocks(slice(0, len(rows)), self.problem.stored_block_rows):
            index = rows[block]
            eta = self.x[index] @ beta + self.offset[index, None]
            y = self.y[index].repeat(beta.shape[1])
            deviance = self.family.compute_deviance_terms(y, eta.ravel()).deviance
            total += self.w[index] @ deviance.reshape(eta.shape)
        return total * self.mean_weight


class ElasticNetFits:
    """A fit for each fold, or one for all rows. Arrays have a row for each fit.

    `beta` is where `gradient` and `deviance` were last summed, starting with the intercept.
    """

    def __init__(self, response: PenalizedResponse, penalty: Penalty, folds: list[Fold]) -> None:
        problem, count = response.problem, max(len(folds), 1)
        self._response, self._folds, self._count = response, folds, count
        self._is_partition = is_partition(folds, problem.n)
        width = row_sums.round_up_to_lanes(count)
        size = width * (3 * problem.n + 20 * problem.coef_count)
        check_array_size(size, "Cross-validation", "Use fewer folds.")
        self._w, self._linear = np.zeros((2, problem.n, width))
        self._w[:, :count] = response.w[:, None]
        for k, fold in enumerate(folds):
            self._w[fold.excluded, k] = 0
        self.weight_sums = self._w.sum(axis=0)[:count]
        self._set_penalty(penalty)
        self._solvers = [elastic_net.ElasticNetSolver(problem.coef_count) for _ in range(count)]
        self.beta = np.zeros((count, problem.coef_count))
        self._is_covered = np.zeros(self.beta.shape, bool)  # by the Hessian
        self._drift = np.zeros(count)  # of eta, since the Hessian was computed
        self._lam, self.converged = np.inf, True
        if problem.sample.has_intercept:
            y, offset = np.array([response.y, response.offset]) @ self._w[:, :count]
            mean = response.family.link.apply(y / self.weight_sums)
            self.beta[:, 0] = mean - offset / self.weight_sums
        self._sum_rows()
        self.null_deviance = self._fit_null_model()
        self.max_lam = self._compute_max_lam()

    def _set_penalty(self, penalty: Penalty) -> None:
        """Set what multiplies lam in l1 and l2. A fold's lam has its fraction of the weight."""
        problem = self._response.problem
        variance, mean_square = problem.compute_moments(self._w[:, : self._count])
        self.column_squares = variance if problem.sample.has_intercept else mean_square
        self._is_fixed = self.column_squares == 0
        scales = penalty.get_column_scales(np.sqrt(variance))
        fractions = self.weight_sums[:, None] / problem.n / self._response.mean_weight
        factors = fractions * np.append(0, penalty.factors) * scales
        self.l1_factor = factors * (penalty.l1_ratio / 2 / problem.y_scale[0])
        self.l2_factor = factors * scales * (1 - penalty.l1_ratio)

    def _fit_null_model(self) -> float:
        """Fit the intercept alone, and return its deviance. Then add the unpenalised columns."""
        zeros = np.zeros(self.beta.shape)
        self._iterate(np.where(np.arange(zeros.shape[1]), np.inf, zeros), zeros, is_exact=True)
        deviance = float(self.deviance[0])
        if np.any((self.l1_factor + self.l2_factor == 0) & ~self._is_fixed):
            self._iterate(*self._get_penalties(np.inf), is_exact=True)
        return deviance

    def _compute_max_lam(self) -> float:
        """Return where the first penalised coefficient becomes nonzero; 0 for a ridge."""
        mask = (self.l1_factor > 0) & ~self._is_fixed
        return float(np.max(abs(self.gradient[mask]) / self.l1_factor[mask], initial=0))

    def _get_penalties(self, lam: float) -> tuple[Floats, Floats]:
        is_fixed = self._is_fixed
        if lam == np.inf:
            lam, is_fixed = 0, is_fixed | (self.l1_factor + self.l2_factor > 0)
        with np.errstate(over="ignore"):
            return np.where(is_fixed, np.inf, lam * self.l1_factor), lam * self.l2_factor

    def solve(self, lam: float, is_exact: bool) -> Floats:
        """Return the coefficients at `lam`, which must not exceed the previous one."""
        start = min(self._lam, self.max_lam)
        if 0 < lam < WARM_START_RATIO * start:
            step_count = (math.log(lam) - math.log(start)) / math.log(WARM_START_RATIO)
            count = min(math.ceil(step_count), MAX_WARM_START_STEPS)
            for warm_lam in np.geomspace(start, lam, count + 1)[1:-1]:
                self._iterate(*self._get_penalties(warm_lam), tolerance=np.inf)
        self._lam = lam
        # At max_lam, rounding error would decide whether a coefficient is exactly 0.
        penalties = self._get_penalties(np.inf if lam >= self.max_lam > 0 else lam)
        beta = self._iterate(*penalties)
        if is_exact:
            beta = self._iterate(*penalties, is_exact=True)
        self.converged &= all(each.status != Status.NOT_CONVERGED for each in self._solvers)
        return beta

    @property
    def is_separated(self) -> bool:
        return any(solver.status == Status.SEPARATED for solver in self._solvers)

    def compute_weights(self, k: int) -> Floats:
        """Return the IRLS weights of fit `k` at `beta`."""
        return self._w[:, k] * self._response.compute_information(self._linear[:, k])

    def _iterate(
        self, l1: Floats, l2: Floats, is_exact: bool = False, tolerance: float = STEP_TOLERANCE
    ) -> Floats:
        """Alternate steps and passes. An infinite `tolerance` accepts any short first step."""
        beta, iteration = self.beta.copy(), 0
        step_sizes, is_slow = np.full(self._count, np.inf), np.zeros(self._count, bool)
        is_pending = np.ones(self._count, bool)
        while True:
            is_needed = (abs(self.gradient) > l1) | (beta != 0)
            is_stale = np.any(is_needed & ~self._is_covered, axis=1) | ~self._is_covered[:, 0]
            is_stale = is_pending & (is_stale | is_slow | (self._drift > MAX_ETA_DRIFT))
            if is_stale.any() and iteration < MAX_SHARED_ITERATIONS:
                is_stale &= not self._share_hessian(l1)
            previous_sizes = step_sizes.copy()
            step_sizes[is_pending] = self._take_steps(
                np.flatnonzero(is_pending), is_stale, beta, l1, l2, iteration == 0, is_exact
            )
            is_slow = step_sizes > MAX_CONTRACTION * previous_sizes
            if is_exact:
                is_pending = (step_sizes > 0) | (iteration == 0)
            elif tolerance < np.inf:
                is_pending = step_sizes > tolerance
            if not is_pending.any():
                return beta
            self.beta, iteration = beta.copy(), iteration + 1
            self._sum_rows()
            if tolerance == np.inf and self._max_eta_change.max() < 1:
                return beta
            tolerance = min(tolerance, STEP_TOLERANCE)

    def _take_steps(
        self,
        fits: Indices,
        is_stale: NDArray[np.bool_],
        beta: Floats,
        l1: Floats,
        l2: Floats,
        is_first: bool,
        is_exact: bool,
    ) -> list[float]:
        """Update the rows `fits` of `beta`, and return the sizes of their steps."""

        def take_step(k: int) -> float:
            if is_stale[k]:
                self._update_hessian(k, l1[k], is_exact)
            sums = self.gradient[k], self.deviance[k], self._max_eta_change[k]
            return self._solvers[k].take_step(beta[k], *sums, l1[k], l2[k], is_first, is_exact)

        size = self._is_covered[fits[0]].sum()
        cost = 3 * size**2 + is_stale.any() * self._response.problem.n * size
        return map_by_cost(self._response.runner, take_step, fits.tolist(), cost * len(fits))

    def _select_columns(self, k: int | slice, l1: Floats, fraction: float) -> Indices:
        """Return the columns that are nonzero, or whose gradient exceeds `fraction * l1`."""
        mask = (abs(self.gradient[k]) > fraction * l1) | (self.beta[k] != 0)
        mask = mask.reshape(-1, self.beta.shape[1]).any(axis=0)
        mask[0] = True
        return np.flatnonzero(mask)

    def _is_tall(self, columns: Indices) -> bool:
        problem = self._response.problem
        fits_memory = self._count * len(columns) ** 2 <= MAX_GRAM_VALUES
        is_dense = not problem.sample.is_sparse
        return is_dense and fits_memory and problem.n >= MIN_TALL_RATIO * len(columns)

    def _cover_columns(self, k: int | slice, columns: Indices, drift: float) -> None:
        self._is_covered[k] = False
        self._is_covered[k, columns] = True
        self._drift[k] = drift

    def _share_hessian(self, l1: Floats) -> bool:
        """If X is tall, set all Hessians from one pass at the mean eta, and return True."""
        response, problem = self._response, self._response.problem
        columns = self._select_columns(slice(None), l1, 0.5)
        if 2 * len(columns) > problem.coef_count:
            columns = np.arange(problem.coef_count)
        if not self._is_tall(columns) or (self._folds and not self._is_partition):
            return False
        w = response.w * response.compute_information(self._linear[:, : self._count].mean(axis=1))
        blocks = [fold.test for fold in self._folds] or np.array_split(
            np.arange(problem.n), MAX_PASS_PARTS
        )
        parts = map_by_cost(
            response.runner,
            lambda rows: response.compute_gram(columns, w, rows),
            blocks,
            problem.n * len(columns) ** 2 / 30,
        )
        if self._folds:
            # The sums before and after each fold, since subtracting from the total could cancel.
            grams = np.zeros((self._count, len(columns), len(columns)))
            grams[1:] += np.cumsum(parts[:-1], axis=0)
            grams[:-1] += np.cumsum(parts[:0:-1], axis=0)[::-1]
        else:
            grams = np.sum(parts, axis=0, keepdims=True)
        for solver, gram in zip(self._solvers, grams, strict=True):
            solver.set_gram(columns, gram)
        self._cover_columns(slice(None), columns, 0)
        return True

    def _update_hessian(self, k: int, l1: Floats, is_exact: bool) -> None:
        response, w = self._response, self.compute_weights(k)
        columns = self._select_columns(k, l1, 0.85)
        is_small = len(columns) <= min(MAX_GRAM_COLUMNS, math.sqrt(MAX_GRAM_VALUES / self._count))
        if self._is_tall(columns) or (
            is_small and (is_exact or not response.problem.sample.is_sparse)
        ):
            self._solvers[k].set_gram(columns, response.compute_gram(columns, w))
            self._cover_columns(k, columns, 0)
        else:
            self._solvers[k].set_weights(columns, response.transposed_x, w)
            self._cover_columns(k, columns, np.inf)  # new weights cost little

    def _sum_rows(self) -> None:
        response, (row_count, width) = self._response, self._w.shape
        beta = np.zeros((self.beta.shape[1], width))
        beta[:, : self._count] = self.beta.T
        active = np.flatnonzero(self.beta.any(axis=0))

        def sum_part(rows: slice) -> Floats:
            sums = np.zeros((len(beta) + 2, width))
            row_sums.sum_rows(
                response.kernel_x, response.family, response.y[rows], response.offset[rows],
                self._w[rows], beta, active, self._linear[rows], sums, rows.start,
            )  # fmt: skip
            return sums

        cost = width * (5 + response.x.size / row_count / 10)
        parts = split_rows(row_count, cost, max(cost * row_count / MAX_PASS_PARTS, 2 * beta.size))
        sums = response.runner.map(sum_part, parts, "rows")
        self._max_eta_change = np.max([part[-1, : self._count] for part in sums], axis=0)
        total = reduce(np.add, sums)[:, : self._count]
        self.gradient, self.deviance = total[:-2].T.copy(), total[-2]
        if not response.family.is_least_squares:
            self._drift += self._max_eta_change
