"""Reading the complete rows of a GAM's data, with their weights, offset and response."""

from numbers import Real

import numpy as np

from lissom._glm.families import Family, encode_binary_labels
from lissom._input.alignment import check_index_alignment
from lissom._input.arguments import read_row_argument, resolve_argument
from lissom._input.frames import FRAME_LIBRARIES, Table
from lissom._kernels.records import Floats
from lissom._models.gam.formula.expressions import (
    evaluate_expression,
    evaluate_numeric,
    get_time_encoding,
)
from lissom._models.gam.formula.model_frame import Categorical, ModelFrame, restore_rows
from lissom._models.gam.formula.parser import (
    Formula,
    find_column_names,
    get_call_arguments,
    unescape_names,
)
from lissom._models.gam.terms.registry import find_predictor_columns
from lissom._run.validation import (
    WEIGHT_LIMIT,
    InputError,
    check_finite,
    check_magnitude,
    check_range,
)


def read_complete_rows(
    formula: Formula, table: Table, weights: object, offset: object, row_count: int = 0
) -> tuple[ModelFrame, Floats | None, Floats | None]:
    """Return the rows with no missing value and a positive weight, and their weights and offset.

    The weights include the numbers of trials of a response `cbind(successes, failures)`.
    `row_count` applies if the formula names no column.
    """
    if formula.offset and offset is not None:
        raise InputError("Pass offset= or write offset() in the formula, not both.")
    names = [*find_column_names(formula.response), *find_predictor_columns(formula)]
    columns = {name: table[name] for name in names}
    arguments = {
        name: resolve_argument(value, name, table)
        for name, value in (("weights", weights), ("offset", offset))
        if value is not None
    }
    if arguments or table.library not in FRAME_LIBRARIES:
        labelled = {f"column {name!r}": column for name, column in columns.items()}
        check_index_alignment(labelled | {name: each.value for name, each in arguments.items()})
    arrays = {name: read_row_argument(argument) for name, argument in arguments.items()}
    missing_masks = {
        name: ~(values > 0) if name == "weights" else np.isnan(values)
        for name, values in arrays.items()
    }
    frame = ModelFrame(columns, {}, missing_masks, row_count)
    trials = _read_trial_counts(formula.response, frame) if frame.size else None
    if trials is not None and not trials.all():
        has_no_trial = restore_rows(trials, frame.rows, frame.input_row_count) == 0
        frame, trials = (
            ModelFrame(columns, {}, missing_masks | {"trials": has_no_trial}),
            trials[trials > 0],
        )
    if not frame.size:
        row_count = frame.input_row_count
        causes = [f" Column {name!r} has no value." for name in frame.empty_columns if row_count]
        raise InputError(
            f"There is nothing to fit: none of the {row_count} rows is complete and has a "
            f"positive weight.{''.join(causes)}"
        )
    arrays = {name: frame.select_complete_rows(values) for name, values in arrays.items()}
    for name, values in arrays.items():
        check_finite(values, arguments[name].label, get_row_index=frame.get_original_index)
    if trials is not None:
        arrays["weights"] = trials * arrays.get("weights", 1)
    if formula.offset:
        arrays["offset"] = evaluate_numeric(formula.offset, frame)
    if "weights" in arrays:
        check_magnitude(arrays["weights"].max(), "The largest weight", WEIGHT_LIMIT)
    return frame, arrays.get("weights"), arrays.get("offset")


def _read_trial_counts(response: str, frame: ModelFrame) -> Floats | None:
    """Return successes + failures, if the response is a `cbind` of them."""
    if not (sources := get_call_arguments(response, "cbind", 2)):
        return None
    successes, failures = counts = [evaluate_numeric(source, frame) for source in sources]
    for source, values in zip(sources, counts, strict=True):
        check_range(values, f"{unescape_names(source)!r} in cbind(successes, failures)", 0)
    return successes + failures


def read_response(source: str, frame: ModelFrame, family: Family) -> tuple[Floats, str | None]:
    """Return the response as numbers and, if it holds two labels, the label that is coded as 1."""
    if not source:
        raise InputError("The formula needs a response, as in 'y ~ s(x)', unless y= is passed.")
    if (trials := _read_trial_counts(source, frame)) is not None:
        if not family.is_proportion:
            raise InputError(
                f"cbind(successes, failures) needs a binomial family, but family={family.name!r}."
            )
        return evaluate_numeric(get_call_arguments(source, "cbind", 2)[0], frame) / trials, None
    values, label, positive_label = evaluate_expression(source, frame), unescape_names(source), None
    if isinstance(values, Categorical):
        if not family.is_proportion:
            raise values.make_non_numeric_error(label)
        codes, levels, *_ = values.drop_unused_levels()
        if all(isinstance(level, Real) for level in levels.tolist()):
            values = levels[codes]
        else:
            values, positive_label = encode_binary_labels(codes, levels, label), str(levels[1])
    elif get_time_encoding(source, frame.time_encodings).dtype[0] == "M":
        raise TypeError(f"The response {label!r} must hold numbers, but holds dates.")
    y = family.read_response(values, label).astype(np.float64)
    if y.min() < family.y_min or y.max() > family.y_max:
        raise family.make_domain_error(label, y.min(), y.max())
    return y, positive_label
