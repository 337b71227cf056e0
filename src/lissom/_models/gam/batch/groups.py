"""A model for each group of rows, with the knots and the levels of its own rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, override

import numpy as np

from lissom._input.alignment import check_index_alignment
from lissom._input.arguments import is_column_list, resolve_key_columns
from lissom._input.columns import take_rows
from lissom._input.frames import Table
from lissom._input.groups import Groups, group_by_code
from lissom._input.layout import Layout, Names
from lissom._kernels.records import Floats, Indices, StatusCodes
from lissom._models.gam.batch.base import (
    ModelBatch,
    RowFunction,
    build_prediction,
    compute_fingerprint,
)
from lissom._models.gam.batch.statistics import BatchStatistics, LikelihoodStatistics
from lissom._models.gam.formula.model_frame import restore_rows
from lissom._models.gam.formula.parser import find_column_names, parse_formula
from lissom._models.gam.model import AdditiveModel
from lissom._models.gam.model_fitting import GAMOptions, RowArguments, fit_model
from lissom._models.gam.prediction_rows import read_new_rows
from lissom._models.gam.terms.registry import find_predictor_columns
from lissom._models.gam.terms.term import Term
from lissom._run.blas import limit_blas_threads
from lissom._run.status import Status, emit_fit_warning
from lissom._run.threads import SERIAL_RUNNER
from lissom._run.validation import InputError, OutOfRangeError
from lissom._typing import ArrayLike, DataFrameLike, PredictionScale


@dataclass(eq=False, repr=False)
class GroupBatch(ModelBatch):
    """Group k has the input rows `layout.order[starts[k]:starts[k + 1]]`."""

    _layout: Layout
    starts: Indices
    status: StatusCodes
    models: tuple[AdditiveModel | None, ...]
    key_names: tuple[str, ...]  # the columns of `by`, if new rows can have them

    @property
    @override
    def layout(self) -> Layout:
        return self._layout

    @cached_property
    def _fitted(self) -> dict[int, AdditiveModel]:
        return {index: model for index, model in enumerate(self.models) if model is not None}

    @cached_property
    def template(self) -> AdditiveModel:  # type: ignore[override]
        return next(iter(self._fitted.values()))

    @property
    @override
    def terms(self) -> list[Term]:
        by_label: dict[str, Term] = {}
        for model in self._fitted.values():
            for term in model.terms:
                by_label.setdefault(term.label, term)
        return list(by_label.values())

    @property
    @override
    def names(self) -> list[str]:
        models = self._fitted.values()
        return list(dict.fromkeys(name for m in models for term in m.terms for name in term.names))

    @cached_property
    def statistics(self) -> BatchStatistics:  # type: ignore[override]
        labels = [term.label for term in self.terms if not term.is_intercept]
        statistics = BatchStatistics.allocate(len(self.models), len(labels))
        for index, model in self._fitted.items():
            statistics.write_model(index, model, labels)
        statistics.clear_tests(np.flatnonzero(self.status == Status.CONSTANT_RESPONSE))
        return statistics

    @override
    def get_model(self, index: int) -> AdditiveModel | None:
        return self.models[index]

    @override
    def compute_coefficients(self) -> Floats:
        columns = {name: column for column, name in enumerate(self.names)}
        coef = np.full((len(self.models), len(columns)), np.nan)
        for index, model in self._fitted.items():
            coef[index, [columns[name] for term in model.terms for name in term.names]] = model.coef
        return coef

    @override
    def compute_likelihood_statistics(self) -> LikelihoodStatistics:
        statistics = LikelihoodStatistics.allocate(len(self.models))
        for index, model in self._fitted.items():
            statistics.aic[index] = model.aic
            if model.rho is None:
                statistics.write_fits(np.array([index]), model)
        return statistics

    @override
    def compute_fingerprints(self) -> Floats:
        fingerprints = np.full((2, len(self.models)), np.nan)
        for index, model in self._fitted.items():
            rows = np.arange(model.n) if model.sample.rows is None else model.sample.rows
            fingerprints[:, index] = compute_fingerprint(model.y, model.weights, rows)
        return fingerprints

    @override
    def compute_residuals(self) -> Floats:
        def compute_residuals(model: AdditiveModel, *_: object) -> Floats:
            sample = model.sample
            return restore_rows(sample.y - model.mean, sample.rows, sample.input_row_count)

        return self.map_rows(compute_residuals, None, None)

    @override
    def predict(
        self,
        data: DataFrameLike | None,
        scale: PredictionScale,
        offset: ArrayLike | None,
        exclude: list[str],
    ) -> Floats:
        def predict_rows(model: AdditiveModel, rows: Any, offsets: Any) -> Floats:
            return np.asarray(
                build_prediction(model, rows, scale, offsets, exclude).compute_values()
            )

        return self.map_rows(predict_rows, data, offset)

    @override
    def map_rows(
        self, function: RowFunction, data: DataFrameLike | None, offset: ArrayLike | None
    ) -> Floats:
        """If `data` lacks the key columns, every model takes all its rows."""
        table = None if data is None else read_new_rows(data)
        if table is not None and not (self.key_names and all(n in table for n in self.key_names)):
            results = {
                index: function(model, data, offset) for index, model in self._fitted.items()
            }
            missing = np.nan * next(iter(results.values()))
            return np.stack([results.get(index, missing) for index in range(len(self.models))], -1)
        starts, order, row_count = self._group_rows(table)
        assert order is not None
        names = [] if table is None else [n for n in self._get_column_names(offset) if n in table]
        columns = {} if table is None else {name: table[name] for name in names}
        select_group = _sort_by_group(columns, {"offset": offset}, starts, order, row_count)
        values: Floats | None = None
        for index, model in self._fitted.items():
            if len(rows := order[starts[index] : starts[index + 1]]):
                group, arguments = select_group(index)
                result = function(model, None if table is None else group, arguments["offset"])
                values = (
                    np.full((*result.shape[:-1], row_count), np.nan) if values is None else values
                )
                values[..., rows] = result
        if values is None:
            raise InputError("No row of data belongs to a group that has a fit. See fit.groups.")
        return values

    def _get_column_names(self, offset: object) -> list[str]:
        parsed, template = parse_formula(self.template.formula), self.template
        names = [*find_predictor_columns(parsed), *self.key_names, template.offset_column, offset]
        return [name for name in names if isinstance(name, str)]

    def _group_rows(self, table: Table | None) -> tuple[Indices, Indices | None, int]:
        """Return the starts and the order of the rows of each fitted group, and the row count."""
        if table is None:
            return self.starts, self.layout.order, self.layout.length
        assert self.layout.groups is not None
        groups, codes = Groups.from_columns({name: table[name] for name in self.key_names})
        indices = self.layout.groups.get_indices(groups)
        if unknown := groups.keys[indices < 0].tolist():
            emit_fit_warning(
                f"{len(unknown)} key(s) were not fitted and give NaN, such as {unknown[0]!r}."
            )
        return *group_by_code(np.append(indices, -1)[codes], len(self.models)), len(codes)


def _sort_by_group(
    columns: Mapping[str, Any],
    arguments: Mapping[str, Any],
    starts: Indices,
    order: Indices,
    row_count: int,
) -> Callable[[int], tuple[dict[str, Any], dict[str, Any]]]:
    """Return a function that selects one group's rows of `columns` and of the array `arguments`."""
    arrays = {name: value for name, value in arguments.items() if _has_rows(value, columns)}
    labelled = {f"column {name!r}": column for name, column in columns.items()} | arrays
    check_index_alignment(labelled)
    for label, values in labelled.items():
        if len(values) != row_count:
            raise InputError(f"{label} has {len(values)} rows, but by has {row_count}.")
    sorted_columns, sorted_arrays = (
        {name: take_rows(values, order) for name, values in each.items()}
        for each in (columns, arrays)
    )

    def select_group(index: int) -> tuple[dict[str, Any], dict[str, Any]]:
        rows = slice(int(starts[index]), int(starts[index + 1]))
        group, selected = (
            {name: take_rows(values, rows) for name, values in each.items()}
            for each in (sorted_columns, sorted_arrays)
        )
        return group, {**arguments, **selected}

    return select_group


def _has_rows(value: object, columns: Mapping[str, Any]) -> bool:
    """Whether an argument has a value for each row, as opposed to a scalar or column names."""
    is_sized = hasattr(value, "__len__") and getattr(value, "ndim", 1) > 0
    return is_sized and not isinstance(value, str) and not is_column_list(value, Table(columns))


def fit_groups(
    options: GAMOptions, table: Table, arguments: RowArguments, by: Any
) -> tuple[GroupBatch, str]:
    """Also return the cause of the first failure, as a sentence for the warning."""
    parsed, keys = parse_formula(options.formula), resolve_key_columns(by, table)
    groups, codes = Groups.from_columns(keys)
    if not len(groups):
        raise InputError("There is nothing to fit: by holds no key.")
    starts, order = group_by_code(codes, len(groups))
    names = [*find_column_names(parsed.response), *find_predictor_columns(parsed)]
    for value in arguments:
        names += value if is_column_list(value, table) else [value] * isinstance(value, str)
    columns = {name: table[name] for name in names}
    check_index_alignment(
        {"data": next(iter(columns.values()), None), "by": next(iter(keys.values()))}
    )
    select_group = _sort_by_group(columns, arguments._asdict(), starts, order, len(codes))
    inner_options = options._replace(
        runner=SERIAL_RUNNER if len(groups) > 1 else options.runner.quiet
    )

    def fit_group(index: int) -> AdditiveModel | InputError:
        group, group_arguments = select_group(index)
        try:
            model = fit_model(inner_options, Table(group), RowArguments(**group_arguments))[0]
        except InputError as error:
            return error.with_traceback(None)
        return replace(model, library=table.library, runner=options.runner)

    with limit_blas_threads():
        results = options.runner.map_items(fit_group, range(len(groups)), "groups")
    errors = {index: each for index, each in enumerate(results) if isinstance(each, InputError)}
    if len(errors) == len(results):
        raise errors[0]
    models = tuple(None if isinstance(each, InputError) else each for each in results)
    status = np.array([_get_status(each) for each in results], np.int8)
    layout = Layout((len(groups),), len(codes), order=order, groups=groups)
    layout.names = Names(library=table.library)
    key_names = groups.names if all(name in table for name in groups.names) else ()
    causes = [f" For {groups.keys[index]!r}: {error}" for index, error in errors.items()]
    return GroupBatch(layout, starts, status, models, key_names), "".join(causes[:1])


def _get_status(result: AdditiveModel | InputError) -> int:
    if isinstance(result, AdditiveModel):
        return result.status if np.ptp(result.y) else Status.CONSTANT_RESPONSE
    return Status.NON_FINITE if isinstance(result, OutOfRangeError) else Status.TOO_FEW_POINTS
