"""Leverages, and the statistics of a fit that are sums over its rows."""

from typing import NamedTuple

import numpy as np

from lissom._glm.families import DevianceTerms
from lissom._kernels.enums import Extrapolation
from lissom._kernels.records import CurveRows, Floats, QueryPoints
lazy from lissom._models.basis.model import BasisCurves


class FittedRows(NamedTuple):
    rows: CurveRows
    w: Floats  # 0 for a row that is not used
    eta: Floats
    terms: DevianceTerms


class ResidualNorms(NamedTuple):
    rms_residual: Floats
    rms_loo_residual: Floats
    pearson: Floats  # the root of Pearson's statistic


def evaluate_rows(fit: BasisCurves, curves: slice) -> FittedRows:
    rows = fit.batch.get_rows(curves)
    eta = fit.compute_linear_predictor(curves, rows)
    terms = fit.compute_deviance_terms(curves, rows, eta)
    return FittedRows(rows, fit.batch.get_weights(curves), eta, terms)


def compute_leverage(fit: BasisCurves, curves: slice, fitted: FittedRows | None = None) -> Floats:
    rows, w, _, terms = fitted or evaluate_rows(fit, curves)
    variances, points = np.empty(len(w)), QueryPoints(rows.x, rows.starts)
    fit.evaluate_points(curves, points, variances, 0, Extrapolation.CONSTANT, variances=True)
    with np.errstate(invalid="ignore"):
        leverage = np.where(w > 0, np.minimum(variances * w * terms.expected, 1), 0)
    leverage[np.isnan(fit.lam[curves]).repeat(np.diff(rows.starts))] = np.nan
    return leverage


def compute_loo_residuals(residuals: Floats, leverage: Floats) -> Floats:
    """The result is NaN for a row that the fit interpolates."""
    return residuals / np.where(leverage < 1 - 1e-10, 1 - leverage, np.nan)


def compute_residual_norms(fit: BasisCurves, curves: slice) -> ResidualNorms:
    rows, w, eta, terms = fitted = evaluate_rows(fit, curves)
    leverage = compute_leverage(fit, curves, fitted)
    y_unit = np.maximum(abs(rows.stats["y_min"]), abs(rows.stats["y_max"])) + 1e-300
    with np.errstate(all="ignore"):
        residuals = (rows.y - fit.link.apply_inverse(eta)) / y_unit.repeat(np.diff(rows.starts))
        # An interpolated row adds 0, even if the fit capped its weight.
        pearson = np.where(leverage == 1, 0, terms.score**2 / terms.expected)
        squares = [residuals**2, compute_loo_residuals(residuals, leverage) ** 2, pearson]
        sums = np.add.reduceat(np.where(w > 0, w * squares, 0), rows.starts[:-1], axis=1)
        rms_residual, rms_loo_residual = np.sqrt(sums[:2] / rows.stats["w_sum"]) * y_unit
        return ResidualNorms(rms_residual, rms_loo_residual, np.sqrt(sums[2]))


def sum_saturated_log_likelihood(
    fit: BasisCurves, scale: Floats, y_unit: Floats, curves: slice
) -> Floats:
    """Each curve's `scale` is in units of its `y_unit` squared."""
    rows, w = fit.batch.get_rows(curves), fit.batch.get_weights(curves)
    sizes = np.diff(rows.starts)
    with np.errstate(all="ignore"):
        terms = fit.family.compute_saturated_log_likelihood(
            rows.y, w, scale[curves].repeat(sizes), fit.theta[curves].repeat(sizes)
        )
        total = np.add.reduceat(np.where(w > 0, terms, 0), rows.starts[:-1])
        return np.asarray(total - rows.stats["n"] * np.log(y_unit[curves]))
