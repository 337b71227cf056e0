"""Fitting one block of a DataArray: the whole array in memory, or one Dask chunk."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lissom._input.time_encoding import TimeEncoding
from lissom._input.times import NAIVE, TimeSystem
from lissom._result.curve_fit import CurveFit
from lissom._result.quantile_fit import QuantileFit
from lissom._run.status import mark_partial_batch
from lissom.xarray._arguments import PER_ROW, label_argument
from lissom.xarray._features import FeatureRequest

RANGE_FIGURES = ("x_min", "x_max")

type Blocks = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class BlockFitter:
    """The function that `apply_ufunc` calls. The fitted dimension is last in each block.

    It returns the curves and their errors for each order, then the figures, then the features.
    """

    function: Callable[..., CurveFit | QuantileFit]
    options: dict[str, Any]
    argument_names: tuple[str, ...]  # of the blocks after y
    points: NDArray[Any] | None  # that all curves share; each curve's own are the block "at"
    se: bool
    nu: int | tuple[int, ...]
    figures: tuple[str, ...]
    features: dict[str, FeatureRequest]
    is_lazy: bool
    time_system: TimeSystem  # of x

    def __call__(self, y: NDArray[Any], *blocks: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        named_blocks = dict(zip(self.argument_names, blocks, strict=True))
        if not self.is_lazy:
            return self._fit_block(y, named_blocks)
        # The extra axis makes a single curve a batch, so that a failure is a status.
        with mark_partial_batch():
            return tuple(values[0] for values in self._fit_block(y[None], named_blocks))

    def _fit_block(self, y: NDArray[Any], blocks: Blocks) -> tuple[NDArray[Any], ...]:
        blocks = {
            name: self.time_system.attach(_broadcast_block(name, block, y.shape))
            for name, block in blocks.items()
        }
        arguments = {name: block for name, block in blocks.items() if name.isidentifier()}
        arguments.pop("at", None)
        fit = self.function(y=y, **self.options, **arguments)
        curves = self._evaluate_curves(fit, blocks.get("at", self.points), "at" in blocks)
        if isinstance(fit, QuantileFit):  # the levels become the last core dimension
            curves = [np.moveaxis(values, 0, -1) for values in curves]
            levels = [self._summarise_curves(level, blocks) for level in fit.fits]
            summaries = [np.stack(values, -1) for values in zip(*levels, strict=True)]
        else:
            summaries = self._summarise_curves(fit, blocks)
        return *(np.require(values, requirements="W") for values in curves), *summaries

    def _evaluate_curves(
        self, fit: CurveFit | QuantileFit, points: NDArray[Any] | None, paired: bool
    ) -> list[NDArray[Any]]:
        query: dict[str, Any] = {"x": points, "paired": paired}
        query["extrapolate"] = self.options.get("extrapolate") or "nan"
        model = (fit.fits[0] if isinstance(fit, QuantileFit) else fit)._curves
        max_order, curves = model.max_error_order if model.link.is_identity else 0, []
        for nu in self.nu if isinstance(self.nu, tuple) else [self.nu]:
            curves.append(fit.fitted if points is None and not nu else fit.predict(nu=nu, **query))
            if self.se and isinstance(self.nu, tuple) and nu > max_order:
                curves.append(np.full_like(curves[-1], np.nan))
            elif self.se:
                curves.append(fit.se(nu=nu, **query))
        return curves

    def _summarise_curves(self, fit: CurveFit, blocks: Blocks) -> list[NDArray[Any]]:
        summaries = [_get_figure(fit, name) for name in self.figures]
        encoding = fit._layout.time_encoding.refine()
        for key, request in self.features.items():
            bound = request.map_arguments(
                lambda name, value, key=key: blocks.get(label_argument(key, name), value)  # type: ignore[misc]
            )
            for name, values in bound.compute_columns(fit, self.se).items():
                if name in ("x_se", "width"):
                    summaries.append(encoding.to_durations(values))
                else:
                    summaries.append(
                        _decode_x(values, encoding) if name == "x" else np.array(values)
                    )
        return summaries


def _broadcast_block(name: str, block: Any, shape: tuple[int, ...]) -> NDArray[Any]:
    """A per-row argument that all curves share stays 1-D, which selects the shared-x kernels."""
    if name == "at":
        return np.broadcast_to(block, (*shape[:-1], block.shape[-1]))
    if name in PER_ROW and block.size == shape[-1]:
        return np.ravel(block)
    return np.broadcast_to(block, shape if name in PER_ROW else shape[:-1])


def _get_figure(fit: CurveFit, name: str) -> NDArray[Any]:
    if name not in RANGE_FIGURES:
        return np.array(getattr(fit, name), np.int8 if name == "status" else None)
    days = fit._curves.batch.stats[name].reshape(fit._layout.shape)
    return _decode_x(days, fit._layout.time_encoding)


def _decode_x(days: NDArray[Any], encoding: TimeEncoding) -> NDArray[Any]:
    # An N-D array has no time zone, and xarray can neither write nor read a missing cftime date.
    if encoding.calendar or not encoding.is_time:
        return np.asarray(days + encoding.origin_in_days)
    return NAIVE.attach(encoding.to_times(days))
