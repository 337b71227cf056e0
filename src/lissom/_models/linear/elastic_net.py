"""The elastic net (Zou and Hastie, 2005) of any family, for a dense or sparse X."""

from functools import cached_property
from typing import override

import numpy as np
from numpy.typing import NDArray

from lissom._kernels.records import Floats, Indices
from lissom._models.linear.irls import MIN_TALL_RATIO, ElasticNetFits, PenalizedResponse
from lissom._models.linear.penalty import Penalty
from lissom._models.linear.problem import LinearProblem, map_by_cost
from lissom._models.linear.ridge import can_decompose, decompose_working_model
from lissom._models.linear.selection import PathSolver, average_folds
from lissom._models.linear.solution import LinearSolution
from lissom._models.linear.splits import Fold
from lissom._run.threads import Runner
from lissom._run.validation import InputError

# Penalties that are scored together. A path can stop after a segment, but rarely for a tall X.
SEGMENT_LENGTH, TALL_SEGMENT_LENGTH = 5, 25
MAX_DF_COLUMNS = 2000
MAX_WEIGHT_DOMINANCE = 1e10  # above which the gradient loses the other rows to rounding


class DegenerateResponseError(InputError):
    """All training rows have y at one end of its domain, so the intercept is infinite."""


class ElasticNetSolver(PathSolver):
    """The problem must have one response."""

    def __init__(self, problem: LinearProblem, penalty: Penalty, folds: list[Fold]) -> None:
        super().__init__(problem, penalty, folds)
        if problem.weight_dominance > MAX_WEIGHT_DOMINANCE:
            raise InputError(
                f"The largest weights inflate a column's sum of squares "
                f"{problem.weight_dominance:.1e} times. Above {MAX_WEIGHT_DOMINANCE:.0e}, only ols "
                "and the Gaussian ridge and lasso are accurate, with their default options."
            )
        self._response = PenalizedResponse(problem)
        if problem.sample.has_intercept:
            self._check_response()

    def _check_response(self) -> None:
        family, y = self._response.family, self._response.y
        name = self.problem.sample.layout.names.y
        for bound, is_other in ((family.y_min, y > family.y_min), (family.y_max, y < family.y_max)):
            if not (count := np.count_nonzero(is_other)):
                raise DegenerateResponseError(
                    f"{name} is {bound:g} in every valid row, so the {family.name} intercept is "
                    "infinite." + " It needs both classes." * family.is_proportion
                )
            for index, fold in enumerate(self.folds):
                if np.count_nonzero(is_other[fold.excluded]) == count:
                    raise DegenerateResponseError(
                        f"{name} is {bound:g} in every training row of fold {index}, which "
                        f"excludes the only {count} other row(s). Give a number as lam"
                        + ("." if count == 1 else ", or stratified folds as cv.")
                    )

    @cached_property
    def _full_fit(self) -> ElasticNetFits:
        return ElasticNetFits(self._response, self.penalty, [])

    @override
    def compute_lam_range(self) -> tuple[Floats, float]:
        fit = self._full_fit
        information = fit.compute_weights(0).sum() * fit.column_squares[0]
        l1, l2 = fit.l1_factor[0], fit.l2_factor[0]
        mask = (information > 0) & (l1 + l2 > 0)
        if not mask.any():
            return np.ones(1), self.min_lam_ratio
        # The path extends until neither part of the penalty shrinks the smallest column much.
        max_lam, min_lam = fit.max_lam, np.inf
        if max_lam:
            scales = np.sqrt(information[mask]) / l1[mask]
            min_lam = max_lam * scales.min() / scales.max()
        if self.penalty.l1_ratio < 1:
            half_shrinkage_lam = information[mask] / l2[mask]
            max_lam = max_lam or 100 * half_shrinkage_lam.sum()  # where df is below 0.01
            min_lam = min(min_lam, half_shrinkage_lam.min())
        max_lam = max_lam or 1
        return np.array([max_lam]), self.min_lam_ratio * min(min_lam / max_lam, 1)

    @override
    def cross_validate(
        self, responses: Indices, lam: Floats, may_stop: bool
    ) -> tuple[Floats, NDArray[np.bool_]]:
        response, folds = self._response, self.folds
        fits = ElasticNetFits(response, self.penalty, folds)
        deviance = np.full((len(folds), lam.shape[1]), np.nan)
        is_overfitted = False

        def score_segment(segment: slice) -> None:
            nonlocal is_overfitted
            if is_overfitted:
                return
            beta = np.empty((*fits.beta.shape, len(lam[0, segment])))
            for index, value in enumerate(lam[0, segment]):
                beta[:, :, index] = fits.solve(value, is_exact=False)
            deviance[:, segment] = map_by_cost(
                response.runner,
                lambda k: response.compute_deviances(folds[k].test, beta[k]),
                range(len(folds)),
                response.x.size + 100 * self.problem.n,
            )
            training_score = fits.deviance.sum() / fits.weight_sums.sum()
            is_overfitted = may_stop and self._is_overfitted(
                deviance[:, : segment.stop], training_score
            )

        is_tall = self.problem.n >= MIN_TALL_RATIO * self.problem.coef_count
        length, count = TALL_SEGMENT_LENGTH if is_tall else SEGMENT_LENGTH, lam.shape[1]
        segments = [slice(start, min(start + length, count)) for start in range(0, count, length)]
        Runner(1, self.problem.runner.progress).map(score_segment, segments, "penalties")
        return deviance[:, None], np.array([fits.converged])

    def _is_overfitted(self, deviance: Floats, training_score: float) -> bool:
        """Return whether the score has clearly risen, well above that of the training rows."""
        score, score_se = average_folds(deviance, self.test_weights[:, None])
        best = score.argmin()
        has_risen = score[-1] - score[best] > np.fmin(2 * score_se[best], 0.1 * score[best])
        return bool(
            has_risen and best < len(score) - SEGMENT_LENGTH and training_score < 0.8 * score[-1]
        )

    @override
    def compute_path(self, lam: Floats) -> Floats:
        coef = np.full((*lam.shape, self.problem.coef_count - 1), np.nan)
        for index in np.flatnonzero(~np.isnan(lam[0])):
            coef[0, index] = self._full_fit.solve(lam[0, index], is_exact=True)[0, 1:]
        return np.asarray(coef * self.problem.y_scale)

    @override
    def solve(self, lam: Floats) -> LinearSolution:
        problem, response, fit = self.problem, self._response, self._full_fit
        (beta,), y_scale = fit.solve(lam[0], is_exact=True), problem.y_scale
        w, l2_factor, decomposition = fit.compute_weights(0), fit.l2_factor[0], None
        if self.penalty.l1_ratio == 0 and self.penalty.factors.all() and can_decompose(problem):
            mean_weight = response.mean_weight
            decomposition = decompose_working_model(
                problem, w * mean_weight, l2_factor * mean_weight
            )
            df = decomposition.compute_filter_factors(lam).sum(axis=0)
        else:
            l2 = np.where(l2_factor > 0, lam[0], 0) * l2_factor
            df = np.array([self._compute_df(beta, w, l2)], np.float64)
        df += problem.sample.has_intercept
        root_deviances = np.sqrt(
            np.maximum([fit.deviance[0], fit.null_deviance], 0) * response.mean_weight
        )
        return LinearSolution(
            responses=problem.responses,
            n=problem.n,
            level=problem.y_offset + y_scale * beta[0],
            coef=beta[None, 1:] * y_scale,
            lam=lam,
            df=df,
            residual_df=problem.n - df,
            residual_norm=y_scale * root_deviances[0],
            total_norm=y_scale * root_deviances[1],
            converged=np.array([float(fit.converged)]),
            aliased=np.empty(0, np.int64),
            decomposition=decomposition,
            cv_path=None,
            is_separated=fit.is_separated,
        )

    def _compute_df(self, beta: Floats, w: Floats, l2: Floats) -> float:
        """Return the trace of the active columns' hat matrix (Tibshirani and Taylor, 2012)."""
        active, is_lasso = 1 + np.flatnonzero(beta[1:]), self.penalty.l1_ratio == 1
        if not 0 < len(active) <= MAX_DF_COLUMNS:
            return len(active) if is_lasso or not len(active) else np.nan
        gram = self._response.compute_gram(np.append(0, active), w)
        gram = gram[1:, 1:] - np.outer(gram[0, 1:], gram[0, 1:] / (gram[0, 0] or 1))
        # The shift gives a null direction of collinear columns the df 0.
        shift = l2[active] + 1e-10 * abs(gram.diagonal()) + 1e-300
        df = float(np.linalg.solve(gram + np.diag(shift), gram).trace())
        return round(df) if is_lasso else df
