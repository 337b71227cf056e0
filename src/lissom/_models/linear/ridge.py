"""Ridge regression (Hoerl and Kennard, 1970) by SVD, and least squares as its case lam = 0."""

from dataclasses import replace

import numpy as np
lazy from scipy.linalg import qr, svd

from lissom._kernels.core import batch_search
from lissom._kernels.interrupt import poll_interrupt
from lissom._kernels.records import Floats, Indices
from lissom._models.linear.background import run_in_background
from lissom._models.linear.data import check_predictor_count
from lissom._models.linear.graded_svd import (
    GradedSVD,
    compute_ridge_scales,
    decompose_graded,
    is_graded,
)
from lissom._models.linear.penalty import Penalty
from lissom._models.linear.problem import BLOCK_SIZE, LinearProblem
from lissom._models.linear.qr import QRFactorization, factorize_qr, invert_triangular
from lissom._models.linear.solution import CrossValidationPath, LinearSolution, RidgeDecomposition
from lissom._run.limits import check_array_size

MAX_DECOMPOSED_SPARSE_SIZE = 2**24  # of rows times columns
MAX_FOREGROUND_WORK = 700**3  # of a dense factorisation, which then takes a fraction of a second
PATH_LENGTH = 50
MIN_BASIS_ROWS, MIN_BASIS_RANK, MAX_BASIS_CONDITION = 2000, 60, 1e4  # see `_find_shrinkage_basis`
SCORE_BATCH_SIZE = 128  # residual vectors that LOOCV evaluates together
MIN_LEVERAGE_COMPLEMENT = 1e-6  # below this, 1 - leverage may be only rounding error


def can_decompose(problem: LinearProblem) -> bool:
    """Return whether the factors of X, which are dense, have a reasonable size."""
    size = problem.n * problem.coef_count
    return not problem.sample.is_sparse or size <= MAX_DECOMPOSED_SPARSE_SIZE


def solve_ridge(
    problem: LinearProblem, lam: Floats | None, penalty: Penalty, grid: Floats | None = None
) -> LinearSolution:
    """Solve at `lam`; if it is None, select each response's by leave-one-out cross-validation."""
    if min(problem.n, problem.coef_count) ** 2 * problem.coef_count > MAX_FOREGROUND_WORK:
        return run_in_background(lambda: _solve_ridge(problem, lam, penalty, grid))
    return _solve_ridge(problem, lam, penalty, grid)


def _solve_ridge(
    problem: LinearProblem, lam: Floats | None, penalty: Penalty, grid: Floats | None
) -> LinearSolution:
    is_penalized = lam is None or bool(lam.any())
    graded, cv_path, aliased = None, None, np.empty(0, np.int64)
    if problem.sample.is_sparse:
        _check_dense_size(problem, is_penalized)
    if is_penalized and is_graded(problem):
        graded = decompose_graded(problem, penalty)
        decomposition, rss = graded.decomposition, np.sum(graded.residuals**2, axis=0)
        mean = problem.mean
    else:
        factorization = factorize_qr(problem)
        decomposition, rss = _build_decomposition(factorization), factorization.rss
        if is_penalized:
            root = decomposition.gram_root
            deviation = np.linalg.norm(root, axis=0) / np.sqrt(decomposition.weight_sum)
            scales = compute_ridge_scales(problem, penalty, deviation)
            decomposition = _diagonalize(decomposition._replace(penalty_factor=scales))
        mean = factorization.projected_y[0] / factorization.r[0, 0]
    poll_interrupt()
    if lam is None:
        lam, cv_path = _LeaveOneOut(problem, decomposition, graded).select_lam(grid)
    projected_y, y_scale = decomposition.projected_y, problem.y_scale
    filter_factors = decomposition.compute_filter_factors(lam)
    if is_penalized:
        coef = decomposition.whitening_matrix @ (projected_y * filter_factors)
        level = mean - decomposition.centre @ coef
    else:
        aliased = np.setdiff1d(np.arange(problem.coef_count), factorization.pivots) - 1
        coef = np.zeros((problem.coef_count - 1, len(lam)))
        coef[factorization.pivots[1:] - 1] = factorization.beta[1:]
        level = factorization.beta[0]
    shrinkage, intercept_df = decomposition.compute_shrinkage(lam), problem.sample.has_intercept
    return LinearSolution(
        responses=problem.responses,
        n=problem.n,
        level=problem.y_offset + y_scale * level,
        coef=(coef * y_scale).T,
        lam=lam,
        df=intercept_df + filter_factors.sum(axis=0),
        residual_df=problem.n - intercept_df - len(decomposition.gram_root) + shrinkage.sum(axis=0),
        residual_norm=y_scale * np.sqrt(rss + np.sum((shrinkage * projected_y) ** 2, axis=0)),
        total_norm=y_scale * np.sqrt(rss + np.sum(projected_y**2, axis=0)),
        converged=np.ones(len(lam)),
        aliased=aliased,
        decomposition=decomposition._replace(projected_y=projected_y * y_scale),
        cv_path=cv_path,
    )


def _check_dense_size(problem: LinearProblem, is_penalized: bool) -> None:
    """Check the peak memory of factorising a sparse X, whose blocks of rows are made dense."""
    n, size = problem.n, problem.coef_count
    check_predictor_count((n, size - 1))
    peak = size * (6 * min(n, 8 * size) + is_penalized * n)
    check_array_size(peak, "The dense factors of X", "Use lasso, or ridge with lam='cv'.")


def decompose_working_model(
    problem: LinearProblem, w: Floats, factors: Floats
) -> RidgeDecomposition:
    """Decompose X under the IRLS weights `w`. `factors` starts with that of the intercept."""
    sample = problem.sample
    weights = np.zeros(len(sample.w))
    weights[sample.get_used_mask(problem.responses[0])] = np.maximum(w, 1e-30 * w.max())
    working = replace(sample, w=weights, family_name="gaussian", offset=None)
    subproblem = LinearProblem.from_sample(working, problem.responses, problem.runner.quiet)
    return solve_ridge(subproblem, np.ones(1), Penalty(0, False, factors[1:])).get_decomposition()


def compute_ridge_path(decomposition: RidgeDecomposition, lam: Floats) -> Floats:
    """Return the coefficients, of shape `(responses, penalties, columns)`."""
    filtered_z = decomposition.compute_filter_factors(lam) * decomposition.projected_y[:, :, None]
    return np.asarray(filtered_z.transpose(1, 2, 0) @ decomposition.whitening_matrix.T)


def compute_loocv(
    problem: LinearProblem, decomposition: RidgeDecomposition, lam: Floats, penalty: Penalty
) -> Floats:
    """Return each response's LOOCV score; NaN if a left-out row is not estimable."""
    if lam.any() and is_graded(problem):
        graded = decompose_graded(problem, penalty)
        scorer = _LeaveOneOut(problem, graded.decomposition, graded)
    else:
        projected_y = decomposition.projected_y / problem.y_scale
        scorer = _LeaveOneOut(problem, decomposition._replace(projected_y=projected_y), None)
    with np.errstate(over="ignore"):
        return np.asarray(scorer.compute_moments(lam[None])[0, 0] * problem.y_scale**2)


def _build_decomposition(factorization: QRFactorization) -> RidgeDecomposition:
    """Convert a QR factorisation. The result is valid only for lam = 0."""
    r, pivots = factorization.r, factorization.pivots[1:] - 1
    root, weight_sum = r[1:, 1:], float(r[0, 0] ** 2)
    whitening_matrix = np.zeros(root.shape[::-1])
    if len(pivots):
        whitening_matrix[pivots] = invert_triangular(root[:, pivots])
    centre, penalty_factor = r[0, 1:] / r[0, 0], np.ones(root.shape[1])
    eigenvalues, projected_y = np.ones(len(root)), factorization.projected_y[1:]
    return RidgeDecomposition(
        weight_sum, centre, penalty_factor, root, whitening_matrix, eigenvalues, projected_y
    )


def _diagonalize(decomposition: RidgeDecomposition) -> RidgeDecomposition:
    """Rotate to the basis of singular vectors, in which the penalty is diagonal."""
    varying = decomposition.gram_root.any(axis=0)
    if not varying.any():
        return decomposition
    poll_interrupt()
    scaled_root = decomposition.gram_root / decomposition.penalty_factor
    left, values, right = _compute_svd(scaled_root[:, varying])
    directions = np.zeros(decomposition.gram_root.shape)
    directions[:, varying] = right
    return decomposition._replace(
        gram_root=values[:, None] * directions * decomposition.penalty_factor,
        whitening_matrix=(directions / decomposition.penalty_factor).T / values,
        eigenvalues=values**2,
        projected_y=left.T @ decomposition.projected_y,
    )


def _compute_svd(matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the SVD. If column scales differ, pivoted QR preserves small singular values."""
    norms = np.linalg.norm(matrix, axis=0)
    if norms.min() > 1e-3 * norms.max():
        right, values, left = np.linalg.svd(matrix.T, full_matrices=False)
        return left.T, values, right.T
    q, r, order = qr(matrix, pivoting=True, mode="economic")
    right, values, left = svd(r.T, full_matrices=False, lapack_driver="gesvd")
    return q @ left.T, values, right[np.argsort(order)].T


class _LeaveOneOut:
    """Exact LOOCV from the residuals divided by 1 - leverage (Allen's PRESS, 1974).

    Both are computed as their least-squares value plus a shrinkage term, so that neither
    cancels when the fit nearly interpolates.
    """

    def __init__(
        self, problem: LinearProblem, decomposition: RidgeDecomposition, graded: GradedSVD | None
    ) -> None:
        self._problem, self._decomposition = problem, decomposition
        self._refits: list[_Refit] = []
        self._basis = None if graded else _find_shrinkage_basis(problem, decomposition)
        if graded:
            _, self._u, self._leverage_complement, self._residuals = graded
            return
        mean, intercept_df = problem.mean, problem.sample.has_intercept
        rank, basis = len(decomposition.gram_root), self._basis
        # With a basis, only the products of U and U² with it are kept.
        self._u = np.empty((problem.n, rank if basis is None else 2 * basis.shape[1]))
        self._leverage_complement, self._residuals = np.empty(problem.n), np.empty_like(problem.y)
        whitening = decomposition.whitening_matrix
        whitening = np.vstack([-decomposition.centre @ whitening, whitening])

        def compute_residuals(rows: slice) -> float:
            out, sqrt_w = self._u[rows] if basis is None else None, problem.sqrt_w[rows]
            u = np.matmul(problem.get_weighted_rows(rows), whitening, out=out)
            complement = 1 - intercept_df * sqrt_w**2 / decomposition.weight_sum
            complement -= np.einsum("ij,ij->i", u, u)
            has_residual = (complement > 1e-10) & (rank + intercept_df < problem.n)
            residuals = problem.y[rows] - np.outer(sqrt_w, mean) - u @ decomposition.projected_y
            self._leverage_complement[rows] = complement * has_residual
            self._residuals[rows] = residuals * has_residual[:, None]
            if basis is not None:
                error_part = u @ (basis * decomposition.projected_y)
                self._u[rows] = np.hstack([error_part, np.square(u, out=u) @ basis])
            return 0

        problem.map_reduce(compute_residuals, problem.coef_count * rank / 20 + 10)
        dominant_rows = _find_dominant_rows(problem, self._leverage_complement)
        self._refits = [_Refit(problem, row, decomposition.penalty_factor) for row in dominant_rows]
        self._leverage_complement[dominant_rows] = np.inf  # only the refits score these rows

    def select_lam(self, user_grid: Floats | None) -> tuple[Floats, CrossValidationPath]:
        """Minimise each response's score on `user_grid`, or else over a continuous range."""
        if user_grid is None:
            lam, path, moments = self._search_lam()
        else:
            path, moments = user_grid, self.compute_moments(user_grid[:, None])
            lam = path[np.nan_to_num(moments[0], nan=np.inf).argmin(axis=0)]
        with np.errstate(all="ignore"):
            variances = np.maximum(moments[1] - moments[0] ** 2, 0) / (self._problem.n - 1)
            scores = np.array([moments[0], np.sqrt(variances)]) * self._problem.y_scale**2
        return lam, CrossValidationPath(np.tile(path, (len(lam), 1)), *scores.transpose(0, 2, 1))

    def _search_lam(self) -> tuple[Floats, Floats, Floats]:
        """Search a grid and refine within a bracket. Return lam, and the path with its moments."""
        decomposition, response_count = self._decomposition, len(self._problem.responses)
        squares = decomposition.eigenvalues if len(decomposition.gram_root) else np.ones(1)
        path = np.geomspace(1e3 * squares.max(), 1e-4 * squares.min(), PATH_LENGTH)
        # Outside the path the fit changes little, so a coarse grid extends to both limits.
        grid = np.r_[path, path[0] * np.logspace(1, 13, 5), path[-1] / np.logspace(1, 13, 7)]
        search = batch_search.BatchSearch(response_count, is_integer=False, is_nonsmooth=False)
        moments = self.compute_moments(grid[:, None])
        for lam, score in zip(grid, moments[0], strict=True):
            search.record_trials(np.full(response_count, lam), score + 1e-300)
        trial = np.empty(response_count)
        for _ in range(40):
            if not search.propose_trials(trial):
                break
            search.record_trials(trial, self.compute_moments(trial[None])[0, 0] + 1e-300)
        search.write_best(trial)
        return trial, path, moments[:, :PATH_LENGTH]

    def compute_moments(self, lam: Floats) -> Floats:
        """Return the weighted means of the errors' second and fourth powers, along a first axis.

        Each row of `lam` has one penalty per response, or one for all.
        """
        response_count = self._residuals.shape[1]
        batch_count = min(len(lam), 1 + len(lam) * response_count // SCORE_BATCH_SIZE)
        sums = np.hstack(list(map(self._score_batch, np.array_split(lam, batch_count))))
        return sums / self._decomposition.weight_sum

    def _score_batch(self, lam: Floats) -> Floats:
        shrinkage = self._decomposition.compute_shrinkage(lam)
        if self._basis is None:
            shrunk = shrinkage * self._decomposition.projected_y[:, None]
        else:
            shrunk = shrinkage = np.tensordot(self._basis.T, shrinkage, 1)

        factors = [
            each.reshape(len(each), len(lam) * each.shape[2]) for each in (shrunk, shrinkage)
        ]

        def sum_errors(rows: slice) -> Floats:
            u = self._u[rows]
            u, squares = (u, u * u) if self._basis is None else np.hsplit(u, 2)
            errors = (u @ factors[0]).reshape(len(u), len(lam), -1)
            complement = (squares @ factors[1]).reshape(len(u), len(lam), -1)
            errors += self._residuals[rows, None]
            complement += self._leverage_complement[rows, None, None]
            with np.errstate(all="ignore"):
                errors /= complement
            return self._sum_powers(errors, rows)

        block_rows = BLOCK_SIZE // (2 * (1 + self._u.shape[1] + lam.size))
        total = self._problem.map_reduce(
            sum_errors, shrunk.size / 10 + len(shrunk) + 10, block_rows=block_rows
        )
        for refit in self._refits:
            total += self._sum_powers(
                refit.compute_errors(lam)[None], slice(refit.row, refit.row + 1)
            )
        return total

    @np.errstate(all="ignore")
    def _sum_powers(self, errors: Floats, rows: slice) -> Floats:
        """Overwrite `errors`, which include the roots of the weights."""
        powers = np.square(errors, out=errors).reshape(len(errors), -1)
        squares = np.ones(len(powers)) @ powers
        fourth_powers = self._problem.sqrt_w[rows] ** -2 @ np.square(powers, out=powers)
        return np.reshape([squares, fourth_powers], (2, *errors.shape[1:]))


def _find_shrinkage_basis(
    problem: LinearProblem, decomposition: RidgeDecomposition
) -> Floats | None:
    """Return a few orthonormal columns that span the shrinkage at every lam, if that saves time.

    The shrinkage is smooth in the eigenvalues, so it has a low rank if their range is small.
    """
    eigenvalues = decomposition.eigenvalues
    is_large = problem.n >= MIN_BASIS_ROWS and len(eigenvalues) >= MIN_BASIS_RANK
    if not is_large or len(problem.responses) > 1:
        return None
    if eigenvalues.max() > MAX_BASIS_CONDITION * eigenvalues.min():
        return None
    lam = np.append(0, np.geomspace(eigenvalues.min() / 1e2, eigenvalues.max() * 1e2, 60))
    samples = np.column_stack([1 / np.add.outer(eigenvalues, lam), np.ones(len(eigenvalues))])
    left, values, _ = np.linalg.svd(samples / samples.max(axis=0), full_matrices=False)
    return np.asarray(left[:, values > 1e-14 * values[0]])


def _find_dominant_rows(problem: LinearProblem, leverage_complement: Floats) -> Indices:
    """Return the rows whose leverage is near 1 because they dominate some column.

    Other high leverages, such as that of a dummy's only nonzero row, are exactly 1.
    """
    is_high_leverage = leverage_complement < MIN_LEVERAGE_COMPLEMENT
    rows = np.flatnonzero(is_high_leverage)
    if len(rows) in (0, problem.n):
        return rows[:0]

    def sum_squares(part: slice) -> Floats:
        x = problem.get_weighted_rows(part)[~is_high_leverage[part]]
        return np.asarray(np.einsum("ij,ij->j", x, x))

    other_norms = np.sqrt(problem.map_reduce(sum_squares, problem.coef_count))
    is_dominant = (abs(problem.get_weighted_rows(rows)) > 100 * other_norms) & (other_norms > 0)
    return rows[is_dominant.any(axis=1)]


class _Refit:
    """One row's leave-one-out errors, from an explicit fit without that row."""

    def __init__(self, problem: LinearProblem, row: int, penalty_factor: Floats) -> None:
        sample, self.row = problem.sample, row
        sample_row = row if problem.rows is None else problem.rows[row]
        w = sample.w.copy()
        w[sample_row] = 0
        runner = problem.runner.quiet
        subproblem = LinearProblem.from_sample(replace(sample, w=w), problem.responses, runner)
        factorization = factorize_qr(subproblem)
        decomposition = _build_decomposition(factorization)
        decomposition = _diagonalize(decomposition._replace(penalty_factor=penalty_factor))
        self._decomposition, y_scale = decomposition, subproblem.y_scale
        centred = problem.get_rows(np.array([row]))[0, 1:] - decomposition.centre
        mean = subproblem.y_offset + y_scale * factorization.projected_y[0] / factorization.r[0, 0]
        scale = problem.sqrt_w[row] / problem.y_scale
        self._deviation = scale * (sample.target[sample_row, problem.responses] - mean)
        coordinates = centred @ decomposition.whitening_matrix
        self._components = coordinates[:, None] * decomposition.projected_y * (scale * y_scale)
        self._needs_penalty = bool(
            not decomposition.is_full_rank
            and decomposition.project_on_null_space(centred[None], is_penalized=False).any()
        )

    def compute_errors(self, lam: Floats) -> Floats:
        filter_factors = self._decomposition.compute_filter_factors(lam)
        explained = np.sum(filter_factors * self._components[:, None], axis=0)
        errors: Floats = self._deviation - explained
        return np.where((lam == 0) & self._needs_penalty, np.nan, errors)
