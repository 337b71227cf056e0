"""Held-out deviances of candidate bases."""

from dataclasses import replace

import numpy as np

from lissom._input.batch import Batch
from lissom._kernels.core import preprocessing
from lissom._kernels.enums import Status
from lissom._kernels.records import Floats, Indices
from lissom._models.basis.model import BasisCurves, fit_curves
from lissom._models.basis.residuals import compute_loo_residuals
from lissom._models.folds import assign_folds


def score_candidates(
    fits: tuple[BasisCurves, ...], folds: Indices | None
) -> tuple[Floats, Floats, Indices]:
    """Return the mean losses, their standard errors, and each curve's best candidate.

    `folds` has each row's fold, or is None for leave-one-out.
    """
    batch, family = fits[0].batch, fits[0].family
    # Deviances are comparable only at one theta and scale: those of the most flexible fit.
    largest = max(fits, key=lambda fit: fit.basis.df)
    # Squared errors are in units of max |y|, to prevent overflow and underflow.
    y_max = np.maximum(abs(batch.stats["y_min"]), abs(batch.stats["y_max"]))
    y_unit = np.where(family.is_least_squares & (y_max > 0) & (y_max < np.inf), y_max, 1.0)
    row_units = y_unit.repeat(np.diff(batch.starts))
    losses = (
        _compute_loo_losses(fit, row_units)
        if folds is None
        else _compute_fold_losses(fit, folds, largest, row_units)
        for fit in fits
    )
    scores, errors = np.stack([_summarise_losses(batch, loss) for loss in losses], axis=-1)
    # Of the scores that differ from the lowest only by rounding, select the smallest basis.
    order = np.argsort([fit.basis.df for fit in fits], kind="stable")
    sorted_scores = np.where(np.isnan(scores), np.inf, scores)[:, order]
    threshold = sorted_scores.min(axis=1) * (1 + 1e-10) + family.estimate_deviance_rounding(y_max)
    best = order[(sorted_scores <= threshold[:, None]).argmax(axis=1)]
    with np.errstate(over="ignore"):
        scores, errors = (each * y_unit[:, None] * y_unit[:, None] for each in (scores, errors))
    return scores, errors, best


def assign_row_folds(batch: Batch, fold_count: int, seed: int) -> Indices:
    """Assign neighbours in x to different folds, independently of the other curves."""
    is_used, sizes = batch.get_used_mask(batch.all_curves), np.diff(batch.starts)
    preceding_count: Indices = np.cumsum(is_used) - is_used
    rank = preceding_count - preceding_count[batch.starts[:-1]].repeat(sizes)
    folds: Indices = assign_folds(int(sizes.max()) + 1, fold_count, seed)[rank]
    if np.any(batch.x[1:] == batch.x[:-1]):
        rows = np.flatnonzero(is_used)
        folds[_shuffle_ties(batch, rows, rank[rows], seed)] = folds[rows]
    return folds


def _shuffle_ties(batch: Batch, rows: Indices, rank: Indices, seed: int) -> Indices:
    """Permute the rows that tie in x randomly, and independently of their input order."""
    x, y = np.resize(batch.x, batch.row_count)[rows], batch.get_rows(batch.all_curves).y[rows]
    tie_group = np.cumsum((rank == 0) | np.append(True, x[1:] != x[:-1])[: len(rows)])
    keys = [batch.get_weights(batch.all_curves)[rows], y, tie_group]
    if batch.offset is not None:
        keys.insert(0, np.resize(batch.offset, batch.row_count)[rows])
    # In the order of y, the folds would be stratified, and less variable than new data.
    random_keys = np.random.default_rng([seed, 1]).random(rank.max(initial=0) + 1)[rank]
    return np.asarray(rows[np.lexsort(keys)][np.lexsort((random_keys, tie_group))])


def _compute_loo_losses(fit: BasisCurves, row_units: Floats) -> Floats:
    y = fit.batch.get_rows(fit.batch.all_curves).y
    with np.errstate(over="ignore"):  # rows that are not used may hold any value
        return compute_loo_residuals((y - fit.fitted_values) / row_units, fit.leverage) ** 2


def _compute_fold_losses(
    fit: BasisCurves, folds: Indices, largest: BasisCurves, row_units: Floats
) -> Floats:
    batch, curves = fit.batch, fit.batch.all_curves
    rows, w = batch.get_rows(curves), batch.get_weights(curves)
    eta = np.full(batch.row_count, np.nan)
    for fold in range(folds.max() + 1):
        train = replace(batch, w=np.where(folds == fold, 0, w), stats=np.empty_like(batch.stats))
        preprocessing.compute_curve_statistics(train.get_rows(curves))
        train.stats["status"] = np.maximum(train.stats["status"], batch.stats["status"])
        fold_fit = fit_curves(
            train, fit.runner.quiet, fit.basis, fit.family, 0 * fit.lam, largest.theta
        )
        fold_eta = fold_fit.compute_linear_predictor(curves, rows, fit.default_extrapolation)
        np.copyto(eta, fold_eta, where=folds == fold)
    with np.errstate(over="ignore"):
        y, eta = rows.y / row_units, eta / row_units
    deviance = largest.compute_deviance_terms(curves, rows._replace(y=y), eta).deviance
    return np.where(np.isnan(eta), np.nan, deviance)


def _summarise_losses(batch: Batch, loss: Floats) -> Floats:
    """Return each curve's weighted mean loss, and its standard error."""
    w, starts, n = batch.get_weights(batch.all_curves), batch.starts[:-1], batch.stats["n"]
    with np.errstate(all="ignore"):
        fractions = w / batch.stats["w_sum"].repeat(np.diff(batch.starts))
        mean = np.add.reduceat(np.where(w > 0, fractions * loss, 0), starts)
        squares = (fractions * (loss - mean.repeat(np.diff(batch.starts)))) ** 2
        error = np.sqrt(np.add.reduceat(np.where(w > 0, squares, 0), starts) * n / (n - 1))
    return np.where(batch.stats["status"] == Status.OK, [mean, error], np.nan)
