"""A batch in which each curve selects one of several candidate fits."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from typing import Any, cast

import numpy as np

from lissom._glm.links import Link
from lissom._inference.nested_models import DevianceStatistics
from lissom._input.selection import CurveSelection
from lissom._kernels.enums import Extrapolation
from lissom._kernels.records import Floats, Indices, QueryPoints
from lissom._models.basis.model import BasisCurves
from lissom._result.fitted_curves import FittedCurves, PerCurve
lazy from lissom._inference.correlation import ErrorCorrelation, SelectedCorrelation
lazy from lissom._result.grids import Limits, Panels, merge_panels


def _select_statistic(name: str) -> Any:
    """Return a property that takes each curve's value from its selected candidate."""
    return property(lambda self: self._select_values(attrgetter(name)))


@dataclass(eq=False, repr=False)
class SelectedCurves(FittedCurves):
    candidates: tuple[BasisCurves, ...]
    choice: PerCurve[Indices]

    def _select_values(
        self, get_values: Callable[[BasisCurves], Floats], starts: Indices | None = None
    ) -> Floats:
        """Gather one value per curve or, given their `starts`, several."""
        choice = self.choice if starts is None else self.choice.repeat(np.diff(starts))
        selected = np.empty(len(choice))
        for index, candidate in enumerate(self.candidates):
            np.copyto(selected, get_values(candidate), where=choice == index)
        return selected

    def select_curves(self, selection: CurveSelection) -> FittedCurves:
        choice = self.choice[selection.curves]
        if not selection.batch.layout.shape:
            return self.candidates[int(choice[0])].select_curves(selection)
        candidates = tuple(
            cast(BasisCurves, fit.select_curves(selection)) for fit in self.candidates
        )
        status = self.status[selection.curves]
        return replace(
            self, batch=selection.batch, status=status, candidates=candidates, choice=choice
        )

    @property
    def title(self) -> str:
        return f"{self.candidates[0].title.partition(' on ')[0]} on each curve's best basis"

    @property
    def link(self) -> Link:
        return self.candidates[0].link

    @property
    def is_gaussian(self) -> bool:
        return self.candidates[0].is_gaussian

    @property
    def max_error_order(self) -> int:
        return self.polynomial_degree or 0

    @property
    def polynomial_degree(self) -> int | None:
        degrees = [d for fit in self.candidates if (d := fit.polynomial_degree) is not None]
        return max(degrees) if len(degrees) == len(self.candidates) else None

    def build_grid(self, limits: Limits) -> Panels:
        return merge_panels(
            *(
                fit.build_grid(
                    limits._replace(low=np.where(self.choice == index, limits.low, np.nan))
                )
                for index, fit in enumerate(self.candidates)
            )
        )

    @property
    def default_extrapolation(self) -> Extrapolation:
        return Extrapolation.BASIS

    def get_summary_notes(self) -> list[str]:
        return self.candidates[0].get_label_notes()

    @property
    def method_statistics(self) -> dict[str, Floats]:
        return {name: getattr(self, name) for name in self.candidates[0].method_statistics}

    deviance = _select_statistic("deviance")
    aic = _select_statistic("aic")
    lam = _select_statistic("lam")
    theta = _select_statistic("theta")
    statistic = _select_statistic("statistic")
    p_value = _select_statistic("p_value")
    df = _select_statistic("df")
    rms_residual = _select_statistic("rms_residual")
    rms_loo_residual = _select_statistic("rms_loo_residual")
    residual_df_fraction = _select_statistic("residual_df_fraction")

    @cached_property
    def sigma_and_df(self) -> tuple[Floats, Floats]:
        sigma = self._select_values(lambda fit: fit.sigma_and_df[0])
        return sigma, self._select_values(lambda fit: fit.sigma_and_df[1])

    @cached_property
    def fitted_values(self) -> Floats:
        return self._select_values(lambda fit: fit.fitted_values, self.batch.starts)

    @cached_property
    def leverage(self) -> Floats:
        return self._select_values(lambda fit: fit.leverage, self.batch.starts)

    def get_deviance_statistics(self) -> DevianceStatistics:
        statistics = [fit.get_deviance_statistics() for fit in self.candidates]
        families, *fields = zip(*statistics, strict=True)
        curves = np.arange(len(self.choice))
        stacked = (np.array(np.broadcast_arrays(curves, *field)[1:]) for field in fields)
        return DevianceStatistics(families[0], *(field[self.choice, curves] for field in stacked))

    def predict_values(self, points: QueryPoints, nu: int, extrapolation: Extrapolation) -> Floats:
        return self._select_values(
            lambda fit: fit.predict_values(points, nu, _resolve_extrapolation(fit, extrapolation)),
            points.starts,
        )

    def compute_variances(
        self, points: QueryPoints, nu: int, extrapolation: Extrapolation
    ) -> Floats:
        return self._select_values(
            lambda fit: fit.compute_variances(
                points, nu, _resolve_extrapolation(fit, extrapolation)
            ),
            points.starts,
        )

    def correlate_errors(
        self, points: QueryPoints, nu: int, extrapolation: Extrapolation
    ) -> ErrorCorrelation:
        candidates = [
            fit.correlate_errors(points, nu, _resolve_extrapolation(fit, extrapolation))
            for fit in self.candidates
        ]
        return SelectedCorrelation(candidates, self.choice, points.starts)


def _resolve_extrapolation(fit: BasisCurves, extrapolation: Extrapolation) -> Extrapolation:
    return fit.default_extrapolation if extrapolation == Extrapolation.BASIS else extrapolation
