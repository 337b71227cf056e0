"""Covariances of the coefficients at scale 1, their traces, and their decomposition."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lissom._glm.families import FAMILIES
from lissom._kernels.enums import Status
from lissom._kernels.glm import regression
from lissom._kernels.records import TRACES_DTYPE, Floats
from lissom._models.basis.design import RegressionDesign, prepare_kernel_arguments
from lissom._run.limits import check_array_size
lazy from lissom._models.basis.model import BasisCurves


class CovarianceRoots(NamedTuple):
    roots: Floats  # R with covariance R @ R.T; the columns from the rank on span the null space
    ranks: Floats


class PenalisedComponents(NamedTuple):
    """Demmler-Reinsch (1975) coordinates without the constant, by increasing penalty."""

    estimates: Floats  # each has the posterior variance 1
    shrinkage: Floats  # the penalty on each; 1 - shrinkage is its effective df


def _run_kernel(
    fit: BasisCurves, curves: slice, design: RegressionDesign, roots: Floats | None = None
) -> NDArray[np.void]:
    traces = np.empty(curves.stop - curves.start, TRACES_DTYPE)
    arguments = prepare_kernel_arguments(fit.batch, curves, design, fit.basis)
    regression.compute_covariances(
        *arguments,
        fit.estimates[curves],
        fit.get_likelihood_scale(curves),
        fit.alpha[curves],
        traces,
        roots,
        fit.link_constraints,
    )
    return traces


def compute_traces(fit: BasisCurves, curves: slice) -> NDArray[np.void]:
    traces = _run_kernel(fit, curves, fit.design)
    # Under separation the IRLS weights vanish, but every coefficient was still estimated.
    is_separated = (fit.status[curves] == Status.SEPARATED) & (fit.lam[curves] == 0)
    if is_separated.any():
        unweighted = fit.design._replace(family=FAMILIES["gaussian"])
        traces[is_separated] = _run_kernel(fit, curves, unweighted)[is_separated]
    return traces


def compute_roots(fit: BasisCurves, curves: slice) -> CovarianceRoots:
    roots = np.empty((curves.stop - curves.start, *fit.design.shape))
    return CovarianceRoots(roots, _run_kernel(fit, curves, fit.design, roots)["rank"].copy())


def compute_unscaled_cov(fit: BasisCurves) -> Floats:
    """Return the covariance of `coef`. An unidentified coefficient has an infinite variance."""
    coefficient_map = fit.basis._coefficient_map
    size = len(coefficient_map)
    check_array_size(
        fit.batch.curve_count * size**2, "cov", "Take it for one curve, as fit[i].cov."
    )

    def compute_slice(curves: slice) -> Floats:
        roots, ranks = fit.get_roots(curves)
        roots = coefficient_map @ roots
        is_null = np.arange(roots.shape[2]) >= ranks[:, None, None]
        range_roots = np.where(is_null, 0, roots)
        with np.errstate(over="ignore", invalid="ignore"):  # as for powers of a tiny x
            cov: Floats = range_roots @ range_roots.mT
        unidentified = abs(roots * is_null).sum(axis=2) > 1e-7 * abs(coefficient_map).max(axis=1)
        cov[unidentified[:, :, None] & np.eye(size, dtype=bool)] = np.inf
        return cov

    return np.concatenate(fit.map_curves(compute_slice, fit.row_cost))


def compute_components(fit: BasisCurves) -> PenalisedComponents:
    """The components are 0 for a curve without a finite positive lam, or without full rank."""
    size, sigma = fit.design.shape[1], fit.sigma_and_df[0]
    estimates, shrinkage = np.zeros((2, fit.batch.curve_count, (size - 1) * fit.penalised))
    is_regular = (fit.lam > 0) & (fit.lam < np.inf) & (sigma > 0) & (fit.traces["rank"] == size)

    def decompose_slice(curves: slice) -> None:
        indices = curves.start + np.flatnonzero(is_regular[curves])
        inverse_transform = np.linalg.pinv(fit.design.coordinates.to_dense())
        roots = inverse_transform @ fit.get_roots(curves).roots[is_regular[curves]]
        beta = fit.alpha[indices] / sigma[indices, None] @ inverse_transform.T
        constant = np.broadcast_to(np.eye(1, size, len(fit.design.coordinates.core)), beta.shape)
        whitened = np.linalg.solve(roots, np.stack([beta, constant], axis=2))
        beta, constant = np.unstack(whitened, axis=2)
        constant /= np.linalg.norm(constant, axis=1, keepdims=True)
        penalty = fit.lam[indices, None, None] * (roots.mT @ fit.design.build_penalty() @ roots)
        # The eigenvalue 2 sorts the constant last.
        values, vectors = np.linalg.eigh(penalty + 2 * constant[:, None] * constant[:, :, None])
        estimates[indices] = np.vecmat(beta, vectors)[:, :-1]
        shrinkage[indices] = np.clip(values[:, :-1], 0, 1)

    if is_regular.any():
        fit.map_curves(decompose_slice, 20 * fit.row_cost)
    return PenalisedComponents(estimates, shrinkage)
