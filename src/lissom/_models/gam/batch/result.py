"""The result of `gam` with `y=` or `by=`."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, override

import numpy as np
from numpy.typing import NDArray

from lissom._inference.false_discovery import compute_q_values
from lissom._inference.nested_models import DevianceStatistics
from lissom._input.layout import Layout, make_read_only
from lissom._kernels.records import Floats, Indices, StatusCodes
from lissom._models.gam.batch.base import ModelBatch, build_prediction, has_estimates
from lissom._models.gam.batch.statistics import LikelihoodStatistics
from lissom._models.gam.model import AdditiveModel
from lissom._models.gam.result import GAMFit
from lissom._models.gam.term_lookup import TermDict
from lissom._result.base import Fit
from lissom._result.interval import Interval
from lissom._result.summary import Summary, format_statistics, format_table
from lissom._result.tables import make_table, merge_columns
from lissom._run.status import STATUS_DESCRIPTIONS, Status
from lissom._run.validation import InputError
from lissom._typing import (
    ArrayLike,
    ColumnName,
    DataFrameLike,
    DataFrameResult,
    IntervalKind,
    PredictionScale,
)

SUMMARY_FALSE_DISCOVERY_RATE = 0.05


class GAMBatchFit(Fit):
    """An additive model for each response or group, returned by `gam` with `y=` or `by=`.

    Statistics have a value for each model, which is NaN if it has no fit. `fit[key]` is one model,
    as a `GAMFit`.

    Examples
    --------
    >>> import numpy as np
    >>> import lissom
    >>> x, noise = np.linspace(0, 1, 100), np.random.default_rng(1).normal(size=(100, 3))
    >>> fit = lissom.gam("~ s(x)", {"x": x}, y=noise + np.outer(np.sin(6 * x), [0, 2, 0]))
    >>> (fit.q_value["s(x)"] < 0.05).tolist()
    [False, True, False]
    """

    _batch: ModelBatch

    def __init__(self, batch: ModelBatch) -> None:
        self.__dict__["_batch"] = batch

    def __repr__(self) -> str:
        return f"<GAMBatchFit: {self._batch.template.formula}, {len(self):,} models>"

    def __len__(self) -> int:
        return len(self._batch.status)

    def __getitem__(self, key: ColumnName) -> GAMFit:
        """Select one model: by index or column name for `y=`, or by key for `by=`."""
        index = self._batch.layout.get_index(key)
        if (model := self._batch.get_model(index)) is None:
            status = Status(self.status[index])
            raise InputError(
                f"{key!r} has no fit: it is {status.name} ({STATUS_DESCRIPTIONS[status]})."
            )
        return GAMFit(model)

    def __iter__(self) -> Iterator[GAMFit | None]:
        """Iterate over the models, in the order of the statistics. One without a fit is None."""
        models = map(self._batch.get_model, range(len(self)))
        return (None if model is None else GAMFit(model) for model in models)

    def __contains__(self, key: object) -> bool:
        """Return whether a fit with `by=` has a group for `key`."""
        groups = self._batch.layout.groups
        return groups is not None and groups.get_index(key) >= 0

    @property
    def groups(self) -> NDArray[Any] | None:
        """The keys of `by` in ascending order, as tuples for several columns; else None."""
        groups = self._batch.layout.groups
        return None if groups is None else make_read_only(groups.keys)

    @property
    def status(self) -> StatusCodes:
        """Each model's `Status`, as an integer."""
        return make_read_only(self._batch.status)

    @property
    def n(self) -> Indices:
        """The number of rows that each model used; 0 if it has no fit."""
        return np.nan_to_num(self._batch.statistics.n).astype(np.int64)

    @property
    def df(self) -> Floats:
        """The effective degrees of freedom of each model."""
        return make_read_only(self._batch.statistics.df)

    @property
    def deviance(self) -> Floats:
        """The deviance; the RSS for the Gaussian family."""
        return make_read_only(self._batch.statistics.deviance)

    @property
    def sigma(self) -> Floats:
        """The square root of the scale; if Gaussian, the noise standard deviation at weight 1."""
        return make_read_only(self._batch.statistics.sigma)

    @property
    def theta(self) -> Floats:
        """The family's extra parameter; NaN if it has none."""
        return np.where(self._batch.template.family.has_theta, self._batch.statistics.theta, np.nan)

    @cached_property
    def _likelihood_statistics(self) -> LikelihoodStatistics:
        return self._batch.compute_likelihood_statistics()

    @property
    def aic(self) -> Floats:
        """Akaike's information criterion. With `y=`, its first use takes as long as the fit."""
        return make_read_only(self._likelihood_statistics.aic)

    @cached_property
    def _labels(self) -> list[str]:
        return [term.label for term in self._batch.terms if not term.is_intercept]

    def _split_terms(self, values: Floats) -> dict[str, Floats]:
        return TermDict(zip(self._labels, make_read_only(values).T, strict=True))

    @property
    def edf(self) -> dict[str, Floats]:
        """Each term's effective degrees of freedom."""
        return self._split_terms(self._batch.statistics.edf)

    @property
    def lam(self) -> dict[str, Floats]:
        """Each penalised term's lam, with a column for each penalty if it has several."""
        counts = [len(term.lam) for term in self._batch.terms if not term.is_intercept]
        lams = make_read_only(self._batch.statistics.lam).swapaxes(0, 1)
        return TermDict(
            (label, lam[:, 0] if count == 1 else lam[:, :count])
            for label, lam, count in zip(self._labels, lams, counts, strict=True)
            if count
        )

    @property
    def p_value(self) -> dict[str, Floats]:
        """For each term, the p-values of the test that it is zero."""
        return self._split_terms(self._batch.statistics.p_value)

    @cached_property
    def _q_values(self) -> Floats:
        return compute_q_values(self._batch.statistics.p_value.T).T

    @property
    def q_value(self) -> dict[str, Floats]:
        """For each term, `p_value` adjusted over the models by Benjamini and Hochberg's method."""
        return self._split_terms(self._q_values)

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the coefficients."""
        return tuple(self._batch.names)

    @cached_property
    def coef(self) -> Floats:
        """A row of coefficients for each model; NaN for one that a group's model lacks."""
        return make_read_only(self._batch.compute_coefficients())

    @cached_property
    def fitted(self) -> Floats:
        """The fitted means, shaped like `y`, or with a value for each row under `by=`.

        They are computed on first use, and are dense even if `y` is sparse.
        """
        return make_read_only(self.predict())

    @cached_property
    def residuals(self) -> Floats:
        """The response residuals, `y - fitted`."""
        return make_read_only(self._batch.compute_residuals())

    def predict(
        self,
        data: DataFrameLike | None = None,
        scale: PredictionScale = "response",
        *,
        offset: ArrayLike | None = None,
        exclude: str | Iterable[str] | None = None,
    ) -> Floats:
        """Predict with every model. The parameters are those of `GAMFit.predict`.

        With `y=`, `offset` may also have a column for each response.

        Returns
        -------
        numpy.ndarray
            A row for each row of `data`, and a column for each model. But under `by=`, if `data`
            has the key columns or is None, each row has the one value of its own group's model.

        Examples
        --------
        >>> import lissom
        >>> fit = lissom.gam("~ x", {"x": [0, 1, 2]}, y=[[1.0, 0.0], [3.5, 1.5], [5.0, 1.0]])
        >>> fit.predict({"x": [1]}).round(2)
        array([[3.17, 0.83]])
        """
        return self._batch.predict(data, scale, offset, _read_names(exclude))

    def se(
        self,
        data: DataFrameLike | None = None,
        scale: PredictionScale = "response",
        *,
        offset: ArrayLike | None = None,
        exclude: str | Iterable[str] | None = None,
    ) -> Floats:
        """Compute the standard errors of `predict`, which has the same parameters.

        Returns
        -------
        numpy.ndarray
            Shaped like the result of `predict`.
        """
        names = _read_names(exclude)

        def compute_se(model: AdditiveModel, rows: Any, offsets: Any) -> Floats:
            return np.asarray(build_prediction(model, rows, scale, offsets, names).compute_se())

        return self._batch.map_rows(compute_se, data, offset)

    def interval(
        self,
        data: DataFrameLike | None = None,
        level: float = 0.95,
        kind: IntervalKind = "confidence",
        *,
        scale: PredictionScale = "response",
        offset: ArrayLike | None = None,
        exclude: str | Iterable[str] | None = None,
    ) -> Interval:
        """Compute pointwise intervals. The parameters are those of `GAMFit.interval`.

        Returns
        -------
        Interval
            `lower` and `upper`, each shaped like the result of `predict`.
        """
        names = _read_names(exclude)

        def compute_limits(model: AdditiveModel, rows: Any, offsets: Any) -> Floats:
            return np.array(
                build_prediction(model, rows, scale, offsets, names).compute_interval(level, kind)
            )

        limits = self._batch.map_rows(compute_limits, data, offset)
        return Interval(*limits) if has_estimates(self.status).any() else Interval(limits, limits)

    def table(self) -> DataFrameResult:
        """Tabulate the tests of the terms.

        Returns
        -------
        DataFrame
            A row for each model and term: the response or the group's key, `term`, `edf`, `ref_df`,
            `statistic`, `p_value`, `q_value` and `status`. It is of the same library as the data.
        """
        layout, statistics, term_count = (
            self._batch.layout,
            self._batch.statistics,
            len(self._labels),
        )
        keys = layout.get_key_columns()
        keys = {"response": keys["curve"]} if layout.groups is None else keys
        columns = {
            "term": np.tile(np.array(self._labels, object), len(self)),
            "edf": statistics.edf.ravel(),
            "ref_df": statistics.test_df.ravel(),
            "statistic": statistics.statistic.ravel(),
            "p_value": statistics.p_value.ravel(),
            "q_value": self._q_values.ravel(),
            "status": self.status.repeat(term_count),
        }
        keys = {name: key.repeat(term_count) for name, key in keys.items()}
        return make_table(merge_columns(keys, columns), layout.names, layout.names.library)

    @override
    def summary(self) -> Summary:
        """Return the counts of statuses and of discoveries, and quantiles of the statistics."""
        template, statistics = self._batch.template, self._batch.statistics
        columns = {"n": statistics.n, "df": self.df, "sigma": self.sigma, "theta": self.theta}
        columns |= {f"edf of {label}": edf for label, edf in self.edf.items()}
        rate = SUMMARY_FALSE_DISCOVERY_RATE
        counts = [(label, np.count_nonzero(q < rate)) for label, q in self.q_value.items()]
        lines = [
            f"{len(self):,} additive models ({template.family.name}): {template.formula}",
            *format_statistics(columns, self.status, is_batch=True),
            *format_table([("Term", f"q < {rate}"), *counts]),
        ]
        return Summary("\n".join(lines))

    def _get_anova_inputs(self) -> tuple[Layout, Floats, DevianceStatistics]:
        if self._batch.template.rho is not None:
            self._batch.template.get_deviance_statistics()  # raises, and names the cause
        batch, figures = self._batch, self._likelihood_statistics.figures
        statistics = DevianceStatistics(batch.template.family, *figures)
        return batch.layout, batch.compute_fingerprints(), statistics


def _read_names(names: str | Iterable[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else [*(() if names is None else names)]
