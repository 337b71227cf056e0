"""Smooths with a `shape`: the refit of an additive model subject to linear inequalities.

The smoothing parameters and theta stay those of the unconstrained fit.
"""

from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np
lazy from scipy.linalg import solve_triangular

from lissom._kernels.enums import Weighting
from lissom._kernels.gam import shape_cone
from lissom._kernels.records import Floats, Indices, Response
from lissom._models.gam.arrow_matrix import ArrowMatrix
from lissom._models.gam.model import AdditiveModel
from lissom._models.gam.model_matrix import WorkingSums, get_transform
from lissom._models.gam.posterior import Posterior
from lissom._run.status import Status
from lissom._run.validation import InputError

MAX_ITERATIONS = 200
ETA_TOLERANCE = 1e-6
ROUNDING_TOLERANCE = 1e-9  # for a product, relative to the product of the absolute values


class Cone(NamedTuple):
    """The inequalities `normals @ beta[dense][columns] >= 0`, for the dense columns of a model."""

    columns: Indices
    normals: Floats


class Projection(NamedTuple):
    step: Floats  # from the unconstrained coefficients to the nearest feasible ones
    squared_distance: float  # in the norm of the penalised Hessian
    # A penalty on the dense columns that is 0 there, and halves the variance of each active normal.
    penalty: Floats
    is_converged: bool


class Iterate(NamedTuple):
    fit: AdditiveModel
    sums: WorkingSums
    objective: float  # the penalised deviance; inf if it is undefined


def _multiply_exactly(left: Floats, right: Floats) -> Floats:
    """Return the product, with zeros where it is a rounding error."""
    product = left @ right
    is_nonzero = abs(product) > ROUNDING_TOLERANCE * (abs(left) @ abs(right))
    return np.asarray(np.where(is_nonzero, product, 0))


def _build_cone(model: AdditiveModel) -> Cone | None:
    """Return None if every smooth already has its shape."""
    transform, beta = get_transform(model.terms), model.beta[model.partition.dense]
    blocks, is_feasible = [], True
    for index, term in enumerate(model.terms):
        if term.shape is None:
            continue
        # Under a decreasing link, the mean has the shape if the negative of eta has it.
        sign = 1 if model.family.link.is_increasing else -1
        mapping = sign * term.mapping @ transform[model.get_dense_slice(index)]
        (space,) = model.blocks[term.block].spaces
        entries, has_shape = shape_cone.build_normals(
            space, term.shape, space.breaks[1], space.breaks[-1], mapping @ beta
        )
        blocks.append(_multiply_exactly(np.reshape(entries, (-1, space.size)), mapping))
        is_feasible &= has_shape
        norms = np.linalg.norm(model.null_space, axis=1) * abs(blocks[-1]).max()
        if (abs(blocks[-1] @ model.null_space.T) > 1e-6 * norms).any():
            raise InputError(
                f"The shape of {term.label} is not identifiable, since another term can absorb "
                "its slope. Remove the term that is linear in the same variable."
            )
    normals = np.vstack(blocks)
    columns = np.flatnonzero(normals.any(axis=0))
    return None if is_feasible else Cone(columns, normals[normals.any(axis=1)][:, columns])


def _project(cone: Cone, posterior: Posterior, beta: Floats) -> Projection:
    """Minimise the Mahalanobis distance from `beta`, in coordinates that make it Euclidean."""
    dense, cross, _ = posterior.covariance
    indices = np.ix_(cone.columns, cone.columns)
    root = np.linalg.cholesky(dense[indices] + np.diag(1e-13 * dense[indices].diagonal()))
    whitening = solve_triangular(root, np.eye(len(root)), lower=True, check_finite=False)
    start, normals = whitening @ posterior.split(beta)[0][cone.columns], cone.normals @ root
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    point, active_basis = start.copy(), np.empty_like(root)
    is_converged = shape_cone.project_onto_cone(normals, point, active_basis)
    force = (point - start) @ whitening
    step = posterior.join(dense[:, cone.columns] @ force, cross[:, cone.columns] @ force)
    penalty, active_normals = np.zeros_like(dense), active_basis @ whitening
    penalty[indices] = active_normals.T @ active_normals
    return Projection(step, float(np.sum((point - start) ** 2)), penalty, is_converged)


def _build_regular_posterior(model: AdditiveModel) -> Posterior:
    """Keep the variance that `fixed_penalty` gives aliased columns, so that it has full rank."""
    no_null_space = model.null_space[:0]
    return Posterior(model.partition, model.gram, model.penalty, model.fixed_penalty, no_null_space)


def _apply_penalty(model: AdditiveModel, beta: Floats) -> Floats:
    """Return half the gradient of the total penalty."""
    product, dense = model.penalty * beta, model.partition.dense
    product[dense] += model.fixed_penalty @ beta[dense]
    return product


def _compute_objective(model: AdditiveModel) -> float:
    return model.scaled_deviance + float(model.beta @ _apply_penalty(model, model.beta))


def _solve_newton_step(posterior: Posterior, gradient: Floats) -> Floats:
    (dense, cross, levels), (dense_part, level_part) = (
        posterior.covariance,
        posterior.split(gradient),
    )
    level_step = cross @ dense_part + levels.multiply(level_part[:, None])[:, 0]
    return posterior.join(dense @ dense_part + level_part @ cross, level_step)


def _constrain_least_squares(model: AdditiveModel, cone: Cone) -> tuple[AdditiveModel, Projection]:
    """The deviance is quadratic, so no pass over the rows is needed."""
    projection = _project(cone, _build_regular_posterior(model), model.beta)
    fit = replace(model, beta=model.beta + projection.step, scaled_deviance=0.0)
    objective = _compute_objective(model) + projection.squared_distance
    return replace(fit, scaled_deviance=max(objective - _compute_objective(fit), 0)), projection


def _constrain_likelihood(model: AdditiveModel, cone: Cone) -> tuple[AdditiveModel, Projection]:
    """Newton's method in which each step is projected, and halved until the objective falls."""
    sample, matrix = model.sample, model.design
    response = Response(
        sample.y, sample.w, sample.offset, model.family, model.theta, model.likelihood_scale
    )

    def evaluate(beta: Floats, step: Floats | None = None) -> Iterate:
        sums = matrix.compute_sums(response, Weighting.POSITIVE, beta, step)
        fit = replace(
            model, beta=beta, gram=cast("ArrowMatrix", sums.arrow), scaled_deviance=sums.deviance
        )
        objective = float(np.nan_to_num(_compute_objective(fit), nan=np.inf, posinf=np.inf))
        return Iterate(fit, sums, objective)

    # The projection can be far off where weights vanish. A smooth of 0 is always feasible.
    projection = _project(cone, _build_regular_posterior(model), model.beta)
    current = evaluate(model.beta + projection.step)
    if not current.objective < _compute_objective(model) + 2 * projection.squared_distance + 1:
        flat = model.beta.copy()
        flat[model.partition.dense[cone.columns]] = 0
        current = min(current, evaluate(flat), key=lambda each: each.objective)
    for _ in range(MAX_ITERATIONS):
        beta, posterior = current.fit.beta, _build_regular_posterior(current.fit)
        step = _solve_newton_step(posterior, current.sums.gradient - _apply_penalty(model, beta))
        projection = _project(cone, posterior, beta + step)
        step += projection.step
        trial = evaluate(beta + step, step)
        while trial.objective > current.objective and trial.sums.max_eta_change > ETA_TOLERANCE:
            step /= 2
            trial = evaluate(beta + step, step)
        is_stalled = current.objective - trial.objective < 1e-12 * abs(trial.objective)
        current = trial
        if is_stalled or trial.sums.max_eta_change <= ETA_TOLERANCE:
            break
    else:
        projection = projection._replace(is_converged=False)
    if model.family.has_canonical_link:
        return current.fit, projection
    information = matrix.compute_sums(response, Weighting.EXPECTED, current.fit.beta).arrow
    return replace(current.fit, gram=cast("ArrowMatrix", information)), projection


def impose_shapes(model: AdditiveModel) -> AdditiveModel:
    """Return `model` refitted so that each smooth has its shape.

    The new covariance is the mean of those with the active inequalities fixed and without any.
    """
    if all(term.shape is None for term in model.terms) or not (cone := _build_cone(model)):
        return model
    constrain = _constrain_least_squares if model.family.is_least_squares else _constrain_likelihood
    with np.errstate(over="ignore", invalid="ignore"):  # a step that overflows is halved
        fit, projection = constrain(model, cone)
    status = model.status or (Status.OK if projection.is_converged else Status.NOT_CONVERGED)
    return replace(fit, fixed_penalty=model.fixed_penalty + projection.penalty, status=int(status))
