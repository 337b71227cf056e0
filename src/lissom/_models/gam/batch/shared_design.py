"""Many responses on one design, fitted a chunk at a time so that a sparse y stays sparse."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, override

import numpy as np

from lissom._input.arrays import read_floats
from lissom._input.frames import Table
from lissom._input.layout import Layout
from lissom._kernels.records import Floats, Indices, StatusCodes
from lissom._models.gam.batch.base import (
    ModelBatch,
    RowFunction,
    build_prediction,
    compute_fingerprint,
    has_estimates,
)
from lissom._models.gam.batch.responses import (
    ResponseChunk,
    ResponseMatrix,
    is_matrix,
    read_response_matrix,
)
from lissom._models.gam.batch.stack import ModelStack, can_stack, multiply_rows
from lissom._models.gam.batch.statistics import BatchStatistics, LikelihoodStatistics
from lissom._models.gam.design import AdditiveDesign, assemble_design
from lissom._models.gam.formula.parser import parse_formula, unescape_names
from lissom._models.gam.model import AdditiveModel, GAMData
from lissom._models.gam.model_fitting import (
    GAMOptions,
    RowArguments,
    attach_estimates,
    build_template,
)
from lissom._models.gam.observations import read_complete_rows
from lissom._models.gam.prediction_rows import PredictionRows
from lissom._models.gam.shapes import impose_shapes
from lissom._models.gam.solver.estimation import Estimates, estimate_response_cost, fit_responses
from lissom._models.gam.terms.term import Term
from lissom._run.blas import limit_blas_threads
from lissom._run.limits import check_array_size
from lissom._run.status import Status, is_partial_batch
from lissom._run.threads import SERIAL_RUNNER, Runner, split_rows
from lissom._run.validation import InputError
from lissom._typing import ArrayLike, DataFrameLike, PredictionScale

# A chunk of responses amortises the NumPy calls of the tests, as far as memory allows.
MIN_CHUNK_NANOSECONDS, MIN_CHUNK_SIZE, MAX_CHUNK_VALUES = 20_000_000, 60, 1_200_000


@dataclass(frozen=True, eq=False)
class FittedChunk:
    """The estimates of the responses from `start` on."""

    template: AdditiveModel
    design: AdditiveDesign
    responses: ResponseChunk
    estimates: Estimates
    start: int

    def build_model(self, index: int) -> AdditiveModel:
        """Return the model of one response, on the rows that it has."""
        sample, chunk = self.template.sample, self.responses.select(slice(index, index + 1))
        y, w, offset = (each[0] for each in chunk.fill_gaps(sample))
        sample = replace(
            sample,
            y=y,
            w=None if sample.w is chunk.weights is None else w,
            offset=None if chunk.get_offsets(sample) is None else offset.copy(),
        )
        sample = sample if w.all() else sample.select_rows(np.flatnonzero(w))
        model = attach_estimates(self.template, self.design, self.estimates, index, sample=sample)
        return impose_shapes(model)

    def iterate_fits(
        self, needs_tests: bool
    ) -> Iterator[tuple[Indices, ModelStack | AdditiveModel]]:
        """Yield indices in the batch with their fits: most in stacks, and the rest singly."""
        is_single = has_estimates(self.estimates.status)
        is_stacked = (
            is_single & (self.estimates.status != Status.SEPARATED) & can_stack(self.design)
        )
        is_stacked[list(self.estimates.aliasing)] = False
        if len(indices := np.flatnonzero(is_stacked)):
            stack = self._build_stack(indices)
            if needs_tests and 0 < stack.is_small_sample.sum() < len(indices):
                for subset in indices[stack.is_small_sample], indices[~stack.is_small_sample]:
                    yield self.start + subset, self._build_stack(subset)
            else:
                yield self.start + indices, stack
        for index in np.flatnonzero(is_single & ~is_stacked):
            yield np.array([self.start + index]), self.build_model(int(index))

    def _build_stack(self, indices: Indices) -> ModelStack:
        subset = slice(None) if len(indices) == len(self.responses.y) else indices
        return ModelStack(self.template, self.design, self.estimates, self.responses, subset)


@dataclass(eq=False, repr=False)
class ResponseBatch(ModelBatch):
    """No covariance is kept, since it would be the bulk of the memory. `get_model` fits again."""

    template: AdditiveModel  # its y and its estimates are 0
    responses: ResponseMatrix
    status: StatusCodes
    statistics: BatchStatistics
    beta: Floats  # times `eta_scale`
    eta_shift: Floats

    @property
    @override
    def layout(self) -> Layout:
        return self.responses.layout

    @property
    @override
    def terms(self) -> list[Term]:
        return list(self.template.terms)

    @property
    @override
    def offset(self) -> Floats | None:
        return super().offset if self.responses.offsets is None else self.responses.offsets

    @cached_property
    def design(self) -> AdditiveDesign:
        model, sample = self.template, self.template.sample
        return assemble_design(
            model.blocks, sample.design_blocks, model.terms, sample.w, model.n, model.runner
        )

    def fit_chunk(self, part: slice, runner: Runner) -> FittedChunk:
        template = replace(self.template, runner=runner)
        sample, family = template.sample, template.family
        chunk = self.responses.get_chunk(part, sample.rows)
        y = chunk.y
        if family.y_min > -np.inf and (is_outside := self._find_outside_domain(chunk)).any():
            y = np.where(is_outside.any(axis=1, keepdims=True), np.inf, y)  # NON_FINITE
        estimates = fit_responses(
            *(self.design, y, family, template.method, runner),
            weights=chunk.weights,
            offsets=chunk.get_offsets(sample),
        )
        return FittedChunk(template, self.design, chunk, estimates, part.start)

    def _find_outside_domain(self, chunk: ResponseChunk) -> np.typing.NDArray[np.bool_]:
        family = self.template.family
        is_outside = (chunk.y < family.y_min) | (chunk.y > family.y_max)
        return is_outside if chunk.weights is None else is_outside & (chunk.weights > 0)

    def map_chunks(self, task: Callable[[FittedChunk], None]) -> None:
        cost, matrix = estimate_response_cost(self.design, self.template.family), self.design.matrix
        max_size = MAX_CHUNK_VALUES / (matrix.row_count + matrix.entry_count)
        size = min(max(MIN_CHUNK_NANOSECONDS / cost, MIN_CHUNK_SIZE), max_size)
        parts, runner = split_rows(len(self.status), cost, size * cost), self.template.runner
        inner_runner = runner.quiet if len(parts) == 1 else SERIAL_RUNNER
        with limit_blas_threads():
            runner.map(lambda part: task(self.fit_chunk(part, inner_runner)), parts, "responses")

    def write_chunk(self, chunk: FittedChunk) -> None:
        labels = [term.label for term in self.terms if not term.is_intercept]
        self.status[chunk.start :][: len(chunk.estimates.status)] = chunk.estimates.status
        for rows, fits in chunk.iterate_fits(needs_tests=True):
            self.beta[rows] = fits.beta * np.reshape(fits.eta_scale, (-1, 1))
            self.eta_shift[rows] = fits.eta_shift
            if isinstance(fits, ModelStack):
                fits.write_statistics(self.statistics, rows)
            else:
                self.statistics.write_model(int(rows[0]), fits, labels)
                self.status[rows] = fits.status
        rows = chunk.start + np.flatnonzero(chunk.estimates.y_span == 0)
        self.status[rows[has_estimates(self.status[rows])]] = Status.CONSTANT_RESPONSE
        self.statistics.clear_tests(rows)

    def check_domain(self) -> None:
        """Raise if no response could be fitted, and the first is outside the family's domain."""
        if (self.status == Status.NON_FINITE).all() and not is_partial_batch():
            chunk = self.responses.get_chunk(slice(0, 1), self.template.sample.rows)
            if (invalid := chunk.y[self._find_outside_domain(chunk)]).size:
                raise self.template.family.make_domain_error("y", invalid.min(), invalid.max())

    @override
    def get_model(self, index: int) -> AdditiveModel | None:
        if not has_estimates(self.status[index : index + 1])[0]:
            return None
        chunk = self.fit_chunk(slice(index, index + 1), self.template.runner.quiet)
        labels = self.layout.labels
        return replace(chunk.build_model(0), response="y" if labels is None else str(labels[index]))

    def _uncentre_coefficients(self) -> Floats:
        coef, dense = self.beta.copy(), self.template.partition.dense
        coef[:, dense] = coef[:, dense] @ self.template.coefficient_map.T
        return coef

    @override
    def compute_coefficients(self) -> Floats:
        coef = self._uncentre_coefficients()
        coef[:, 0] += self.eta_shift
        return coef

    @override
    def compute_likelihood_statistics(self) -> LikelihoodStatistics:
        statistics = LikelihoodStatistics.allocate(len(self.status))

        def write_chunk(chunk: FittedChunk) -> None:
            for rows, fits in chunk.iterate_fits(needs_tests=False):
                statistics.write_fits(rows, fits)

        self.map_chunks(write_chunk)
        return statistics

    @override
    def compute_fingerprints(self) -> Floats:
        sample = self.template.sample
        indices = np.arange(self.template.n) if sample.rows is None else sample.rows

        def summarise_part(part: slice) -> Floats:
            y, weights, _ = self.responses.get_chunk(part, sample.rows).fill_gaps(sample)
            return compute_fingerprint(y, weights, indices)

        parts = split_rows(len(self.status), 10 * self.template.n)
        return np.hstack(self.template.runner.quiet.map(summarise_part, parts))

    @override
    def compute_residuals(self) -> Floats:
        fitted, rows = self.predict(None, "response", None, []), slice(None)
        return np.asarray(self.responses.get_chunk(rows, None).y.T - fitted)

    def _read_offsets(self, data: DataFrameLike | None, offset: Any) -> Floats | None:
        """Return the offsets if they differ between the responses, with a column for each."""
        if not is_matrix(offset):
            if offset is not None or self.responses.offsets is None:
                return None
            if data is not None:
                raise InputError(
                    "The models were fitted with a matrix as offset, so new rows require offset= "
                    "too. Pass their offsets, or offset=0 for predictions without one."
                )
            return self.responses.offsets.T
        offsets = read_floats(offset, "offset")
        if offsets.shape[1] != len(self.status):
            raise InputError(
                f"offset must have a column for each of the {len(self.status)} responses, but has "
                f"the shape {offsets.shape}."
            )
        return offsets

    @override
    def predict(
        self,
        data: DataFrameLike | None,
        scale: PredictionScale,
        offset: ArrayLike | None,
        exclude: list[str],
    ) -> Floats:
        offsets = self._read_offsets(data, offset)
        prediction = build_prediction(
            self.template, data, scale, offset if offsets is None else 0, exclude
        )
        size = prediction.rows.input_count * len(self.status)
        check_array_size(size, "The predictions", "Predict fewer rows at a time.")
        beta = self.beta if prediction.mapping is None else self._uncentre_coefficients()
        eta = prediction.rows.restore(multiply_rows(prediction.design, beta)).T
        eta += self.eta_shift
        eta += np.reshape(prediction.offset, (-1, 1)) if offsets is None else offsets
        return prediction.link.apply_inverse(eta)

    @override
    def map_rows(
        self, function: RowFunction, data: DataFrameLike | None, offset: ArrayLike | None
    ) -> Floats:
        offsets = self._read_offsets(data, offset)
        results: dict[int, Floats] = {}

        def apply_to_chunk(chunk: FittedChunk) -> None:
            for index in np.flatnonzero(has_estimates(chunk.estimates.status)).tolist():
                response, model = chunk.start + index, chunk.build_model(index)
                own_offset = offset if offsets is None else np.nan_to_num(offsets[:, response])
                results[response] = function(model, data, own_offset)

        self.map_chunks(apply_to_chunk)
        if not results:
            results[0] = np.full(PredictionRows(self.template, data).input_count, np.nan)
        missing = np.nan * next(iter(results.values()))
        return np.stack([results.get(index, missing) for index in range(len(self.status))], -1)


def fit_response_matrix(
    options: GAMOptions, table: Table, arguments: RowArguments, y: Any
) -> ResponseBatch:
    parsed = parse_formula(options.formula)
    if parsed.response:
        raise InputError(
            f"The formula names the response {unescape_names(parsed.response)!r}, but y= is passed "
            "too. Leave the left side empty, as in '~ s(x)'."
        )
    if options.is_correlated:
        raise InputError(
            "y= cannot be combined with correlation='ar1'. Stack the responses in one column, and "
            "pass their names as by=."
        )
    pair = arguments.weights, arguments.offset
    weights, offset = (None if is_matrix(value) else value for value in pair)
    if parsed.offset and is_matrix(arguments.offset):
        raise InputError("Pass offset= or write offset() in the formula, not both.")
    weight_matrix, offset_matrix = (value if is_matrix(value) else None for value in pair)
    responses = read_response_matrix(y, weight_matrix, offset_matrix, table, options.runner.quiet)
    row_count, (count,) = responses.layout.length, responses.layout.shape
    frame, w, offsets = read_complete_rows(parsed, table, weights, offset, row_count)
    if frame.input_row_count != row_count:
        hint = " Did you mean y.T?" if count == frame.input_row_count else ""
        raise InputError(
            f"y must have a row for each of the {frame.input_row_count} rows of data, but has the "
            f"shape {(row_count, count)}.{hint}"
        )
    sample = GAMData((), np.zeros(frame.size), w, offsets, frame.rows, row_count)
    design, template = build_template(options, table, frame, sample, offset)
    batch = ResponseBatch(
        template,
        responses,
        status=np.empty(count, np.int8),
        statistics=BatchStatistics.allocate(count, len(template.non_intercept_terms)),
        beta=np.full((count, design.matrix.size), np.nan),
        eta_shift=np.full(count, np.nan),
    )
    batch.design = design
    batch.map_chunks(batch.write_chunk)
    batch.check_domain()
    return batch
