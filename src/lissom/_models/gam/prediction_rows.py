"""The rows at which an additive model predicts, with any terms excluded."""

from collections.abc import Collection
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array

from lissom._input.alignment import check_index_alignment
from lissom._input.frames import Table
from lissom._kernels.records import DesignBlock, Floats
from lissom._models.gam.analysis.design_rows import (
    DesignRows,
    build_design_rows,
    scatter_by_level,
    uncentre_block,
)
from lissom._models.gam.formula.expressions import evaluate_categorical, evaluate_numeric
from lissom._models.gam.formula.model_frame import ModelFrame
from lissom._models.gam.formula.parser import find_column_names, parse_formula
from lissom._models.gam.model import AdditiveModel
from lissom._models.gam.model_matrix import evaluate_level_columns
from lissom._result.prediction import read_row_values
from lissom._run.validation import InputError
from lissom._typing import ArrayLike, DataFrameLike


class PredictionRows:
    """The design blocks of the complete rows of `data`, or of the training rows.

    The terms at the indices `excluded` are 0, and `data` need not have their columns. With
    `needs_offset`, it must have those of the formula's offset.
    """

    def __init__(
        self,
        model: AdditiveModel,
        data: DataFrameLike | None,
        excluded: Collection[int] = (),
        needs_offset: bool = False,
    ) -> None:
        self.model, sample = model, model.sample
        self.included = [index for index in range(len(model.terms)) if index not in excluded]
        used = sorted({model.terms[index].block for index in self.included})
        self.table = None if data is None else read_new_rows(data)
        if self.table is None:
            blocks = {index: sample.design_blocks[index] for index in used}
            self.size, self.indices, self.input_count = model.n, sample.rows, sample.input_row_count
        else:
            has_offset = needs_offset and sample.offset is not None
            self._offset_source = parse_formula(model.formula).offset if has_offset else None
            sources = [source for index in used for source in model.blocks[index].sources]
            names = find_column_names(*sources, self._offset_source)
            self._frame = frame = _build_model_frame(model, self.table, names)
            blocks = {index: model.blocks[index].build_design_block(frame) for index in used}
            self.size, self.indices, self.input_count = (
                frame.size,
                frame.rows,
                frame.input_row_count,
            )
        self.blocks = [
            blocks[index] if index in blocks else self._build_unused_block(index, blocks)
            for index in range(len(model.blocks))
        ]
        for term in (model.terms[index] for index in excluded):
            block = self.blocks[term.block]
            scale = np.ones(self.size) if block.scale is None else block.scale.copy()
            rows = term.get_rows(block) if term.block in blocks else slice(None)
            scale[rows] = -model.blocks[term.block].centre
            self.blocks[term.block] = block._replace(scale=scale)

    def _build_unused_block(self, index: int, used: dict[int, DesignBlock]) -> DesignBlock:
        """Repeat the first training row, at the levels of any other eliminated block."""
        block, rows = self.model.sample.design_blocks[index], np.zeros(self.size, np.int64)
        eliminated = {term.block for term in self.model.terms if term.is_eliminated}
        codes = None if block.codes is None else rows
        if index in eliminated:
            codes = next((used[other].codes for other in eliminated if other in used), rows)
        columns = None if block.columns is None else block.columns[rows]
        xs = tuple(x[rows] for x in block.xs)
        return block._replace(scale=None, codes=codes, xs=xs, columns=columns)

    def restore(self, values: Floats) -> Floats:
        """Expand the last axis to all the input rows, with NaN for the incomplete ones."""
        if self.indices is None:
            return values
        restored = np.full((*values.shape[:-1], self.input_count), np.nan)
        restored[..., self.indices] = values
        return restored

    def read_offset(self, offset: ArrayLike | None) -> Floats | float:
        """Return the offset of each input row: `offset`, or else the one that the model implies."""
        model, fitted_offset = self.model, self.model.sample.offset
        if offset is None and fitted_offset is not None:
            if self.table is None:
                return self.restore(fitted_offset)
            if self._offset_source:
                return self.restore(evaluate_numeric(self._offset_source, self._frame))
            if (offset := model.offset_column) is None and fitted_offset.any():
                raise InputError(
                    "The model was fitted with an array as offset, so new rows require offset= "
                    "too. Pass their offsets, or offset=0 for predictions without one."
                )
        if offset is None:
            return 0.0
        return read_row_values(offset, "offset", self.table, self.input_count)

    def build_design_rows(self) -> DesignRows:
        model = self.model
        centres = [block.centre for block in model.blocks]
        blocks = list(map(uncentre_block, self.blocks, centres, strict=True))
        parts = [(k, model.terms[k], blocks[model.terms[k].block]) for k in self.included]
        return build_design_rows(model, parts, self.size)

    def build_unseen_factor(self, index: int) -> csr_array:
        """Return F such that FF' is the covariance that a term's unseen levels add, at scale 1."""
        model, term = self.model, self.model.terms[index]
        block, (coding,) = self.blocks[term.block], model.blocks[term.block].codings
        block = block._replace(scale=block.unseen_scale)
        values = evaluate_level_columns(term, block, len(coding.levels), model.runner)
        values /= np.sqrt(model.penalty[model.coefficient_slices[index]][: values.shape[1]])
        levels = evaluate_categorical(coding.source, self._frame).drop_unused_levels()
        return scatter_by_level(values, levels.codes.astype(np.int64), len(levels.levels))


def read_new_rows(data: Any) -> Table:
    """Read new rows. The scalars of a dict are broadcast to the length of its columns."""
    if isinstance(data, dict):
        scalars = [k for k, v in data.items() if np.isscalar(v) or not hasattr(v, "__len__")]
        row_count = next((len(value) for name, value in data.items() if name not in scalars), 1)
        data = data | {name: [data[name]] * row_count for name in scalars}
    return Table(data)


def _build_model_frame(model: AdditiveModel, table: Table, names: tuple[str, ...]) -> ModelFrame:
    columns = {name: table[name] for name in names}
    check_index_alignment({f"column {name!r}": column for name, column in columns.items()})
    row_count = len(table[table.names[0]]) if table.names and not columns else 0
    return ModelFrame(columns, dict(model.time_encodings), {}, row_count)
