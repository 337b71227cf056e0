"""The lasso where a few weights dominate, so that X'WX would lose the other rows to rounding.

An active-set method (Osborne, Presnell and Turlach, 2000) works on the rows themselves. Householder
QR with sorted rows and column pivoting keeps each row's relative accuracy (Cox and Higham, 1998).
"""

import numpy as np
lazy from scipy.linalg import qr, solve_triangular

from lissom._kernels.interrupt import poll_interrupt
from lissom._kernels.records import Floats
from lissom._models.linear.penalty import Penalty
from lissom._models.linear.problem import LinearProblem
from lissom._models.linear.splits import Fold

# A ridge of this fraction of the lightest rows' column norms keeps collinear columns regular.
REGULARIZATION = 1e-7


class GradedTrainingSet:
    """It has the interface of `TrainingSet`."""

    def __init__(self, problem: LinearProblem, fold: Fold, penalty: Penalty) -> None:
        self._problem, self._test = problem, fold.test
        rows = np.delete(np.arange(problem.n), fold.excluded)
        rows = rows[np.argsort(-problem.sqrt_w[rows], stable=True)]
        sqrt_w, size = problem.sqrt_w[rows], problem.coef_count - 1
        data = np.hstack([problem.get_rows(rows)[:, 1:], problem.y[rows] / sqrt_w[:, None]])
        origin, data = data[0], data - data[0]
        self.weight_sum = float(sqrt_w @ sqrt_w)
        mean = sqrt_w**2 @ data / self.weight_sum
        self.centre, self.mean = np.split(origin + mean, [size])
        # The reflection that eliminates the intercept, and with it the heaviest row.
        contrasts = data - mean / (1 + sqrt_w[0] / np.sqrt(self.weight_sum))
        contrasts[0] = 0
        x, y = np.hsplit(contrasts * sqrt_w[:, None], [size])
        self.norm, self.yy = np.linalg.norm(x, axis=0), np.sum(y**2, axis=0)
        scales = penalty.get_column_scales(self.norm / np.sqrt(self.weight_sum))
        self.penalty_factor = penalty.factors * scales
        max_lam = 2 * np.max(abs(y.T @ x) / self.penalty_factor, axis=1)
        self.max_lam = np.where(max_lam > 0, max_lam, 1)
        self._ridge = REGULARIZATION * sqrt_w[-1] * np.linalg.norm(data[:, :size], axis=0)
        q, r, order = qr(np.roll(x, -1, axis=0), mode="economic", pivoting=True)
        self._x, self._y = r[:, np.argsort(order)], q.T @ np.roll(y, -1, axis=0)

    def _solve_active(self, response: int, signs: Floats) -> tuple[Floats, Floats]:
        """Return the coefficients and gradients for fixed signs, each as `a + b * lam / 2`."""
        poll_interrupt()
        active, (row_count, size) = np.flatnonzero(signs), self._x.shape
        count, coef = len(active), np.zeros((2, size))
        q, r, order = qr(
            np.vstack([self._x[:, active], np.diag(self._ridge[active])]), pivoting=True
        )
        active, r, q = active[order], r[:count], q[:row_count]
        z = self._y[:, response] @ q
        dual = solve_triangular(r, (signs * self.penalty_factor)[active], "T")
        coef[:, active] = solve_triangular(r, np.column_stack([z[:count], -dual])).T
        return coef, np.array([q[:, count:] @ z[count:], q[:, :count] @ dual]) @ self._x

    def solve_path(self, response: int, lam: Floats, coef: Floats) -> tuple[bool, bool]:
        """Write a row of `coef` for each descending `lam`. Return two flags, as the kernel."""
        beta, signs = np.zeros((2, len(self.norm)))
        lines, converged = self._solve_active(response, signs), True
        for index, threshold in enumerate(np.minimum(lam, self.max_lam[response]) / 2):
            for _ in range(100 + 10 * len(beta)):
                target, gradient = (line[0] + threshold * line[1] for line in lines)
                ratios = abs(gradient) / self.penalty_factor * (signs == 0)
                if len(crossing := np.flatnonzero(target * signs < 0)):
                    lengths = beta[crossing] / (beta - target)[crossing]
                    beta += lengths.min() * (target - beta)
                    beta[crossing[lengths.argmin()]] = signs[crossing[lengths.argmin()]] = 0
                elif ratios.max() > (1 + 1e-9) * threshold:
                    beta, signs[ratios.argmax()] = target, np.sign(gradient[ratios.argmax()])
                else:
                    beta = target
                    break
                lines = self._solve_active(response, signs)
            else:
                converged = False
            coef[index] = beta
        return converged, True

    def count_df(self, coef: Floats, is_unique: bool) -> int:
        """The active columns are independent."""
        return int(np.count_nonzero(coef))

    def compute_validation_rss(self, response: int, coef: Floats) -> Floats:
        """Return the RSS on the held-out fold for each row of `coef`."""
        level = self.mean[response] - coef @ self.centre
        return self._problem.compute_rss(self._test, response, level, coef)
