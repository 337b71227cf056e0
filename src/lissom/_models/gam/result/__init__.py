"""The result of `gam`."""

from collections.abc import Iterable
from typing import override

import numpy as np

from lissom._inference.nested_models import DevianceStatistics
from lissom._input.frames import get_library, make_frame
from lissom._input.layout import Layout, Names
from lissom._kernels.records import Floats
from lissom._models.basis.null_model import compute_null_root_deviance
from lissom._models.gam.analysis.fit_check import FitCheck
from lissom._models.gam.analysis.residuals import MIN_SCALE, compute_deleted_residuals
from lissom._models.gam.result.effects import GAMEffects
from lissom._models.gam.result.predictions import GAMPredictions
from lissom._models.gam.summary import build_coefficient_table, build_term_table, format_summary
from lissom._models.gam.term_lookup import TermDict
from lissom._result.summary import Summary
from lissom._run.validation import InputError
from lissom._typing import ArrayLike, DataFrameLike, DataFrameResult, IntervalKind, PredictionScale

_ByTerm = TermDict  # its name in pickles of lissom 0.1.0


class GAMFit(GAMPredictions, GAMEffects):
    """A fitted generalised additive model, returned by `gam`.

    Arrays with a value for each row have NaN for the dropped rows.

    References
    ----------
    Wood, S. N. (2017). *Generalized Additive Models: An Introduction with R*, 2nd edition,
    chapter 6.

    Examples
    --------
    >>> import lissom
    >>> fit = lissom.gam("wage ~ s(age) + year", lissom.datasets.wage())
    >>> fit.n, fit.p_value["s(age)"] < 0.001
    (3000, True)
    """

    def __repr__(self) -> str:
        return f"<GAMFit: {self._model.formula}, n={self.n}, df={self.df:.4g}>"

    def table(
        self,
        data: DataFrameLike | None = None,
        level: float = 0.95,
        kind: IntervalKind = "confidence",
        *,
        scale: PredictionScale = "response",
        offset: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        exclude: str | Iterable[str] | None = None,
        simultaneous: bool = False,
    ) -> DataFrameResult:
        """Tabulate the terms, or the predictions at `data`. Parameters are as for `interval`.

        Returns
        -------
        DataFrame
            A row for each term; or, given `data`, `fit`, `se`, `lower` and `upper` for each of
            its rows. It is of the same library as the input, or pandas for a dict.
        """
        if data is None:
            if offset is not None or weights is not None or exclude is not None or simultaneous:
                raise InputError(
                    "offset, weights, exclude and simultaneous apply to rows, so they require data."
                )
            return make_frame(build_term_table(self._model), self._model.library)
        prediction = self._build_prediction(data, scale, offset, exclude, simultaneous)
        return make_frame(prediction.compute_columns(level, kind, weights), get_library(data))

    def tabulate_coefficients(self, level: float = 0.95) -> DataFrameResult:
        """Tabulate the coefficients of the parametric terms.

        Parameters
        ----------
        level
            The coverage probability of the intervals.

        Returns
        -------
        DataFrame
            For each coefficient: `term`, `coef`, `se`, Wald's `statistic`, the summary's `p_value`,
            and Wald's interval from `lower` to `upper`.

        Examples
        --------
        >>> import lissom
        >>> fit = lissom.gam("wage ~ s(age) + year", lissom.datasets.wage())
        >>> fit.tabulate_coefficients()["term"].tolist()
        ['Intercept', 'year']
        """
        return make_frame(build_coefficient_table(self._model, level), self._model.library)

    def check_fit(self, seed: int | np.random.Generator | None = 0) -> FitCheck:
        """Check the residuals, each smooth's basis dimension, and concurvity.

        Parameters
        ----------
        seed
            Randomises the quantile residuals of a discrete response.

        Returns
        -------
        FitCheck
            The diagnostics, which print as a summary and have a `plot` method.
        """
        if not self._model.scale[0] >= MIN_SCALE:
            raise InputError("check_fit needs residuals, but the model interpolates its rows.")
        return FitCheck(self, compute_deleted_residuals(self._model, np.random.default_rng(seed)))

    @override
    def summary(self) -> Summary:
        """Return a printable summary, with a note for each smooth whose `k` may be too small."""
        model, sample = self._model, self._model.sample
        root = compute_null_root_deviance(
            sample.y, sample.w, sample.offset, model.family, model.theta, model.likelihood_scale
        )
        explained = (
            1 - model.scaled_deviance * (model.eta_scale / root) ** 2 if root > 0 else np.nan
        )
        return format_summary(model, explained)

    def _get_anova_inputs(self) -> tuple[Layout, Floats, DevianceStatistics]:
        """Return the layout, y and the weights of the used rows, and the deviance statistics."""
        model = self._model
        layout = Layout((), model.n, names=Names(library=model.library))
        return layout, np.array([model.sample.y, model.weights]), model.get_deviance_statistics()
