"""An interpreter for the expressions of a formula: arithmetic, comparisons, and factors."""

import ast
import operator
from collections.abc import Callable, Mapping
from functools import lru_cache, partial, reduce
from typing import Any, NamedTuple

import numpy as np

from lissom._basis.knots import format_values
from lissom._input.arrays import read_values
from lissom._input.frames import suggest_name
from lissom._input.groups import factorize
from lissom._input.time_encoding import NUMERIC_ENCODING, TimeEncoding
from lissom._kernels.records import Floats
from lissom._models.gam.formula.model_frame import Categorical, ModelFrame, Variable
from lissom._models.gam.formula.parser import (
    format_node,
    get_column_name,
    get_function_name,
    parse_expression,
    unescape_names,
)
from lissom._models.gam.formula.r_syntax import FUNCTION_HINTS
from lissom._run.validation import InputError, check_finite
lazy from lissom._models.gam.terms.registry import get_term_functions

_FUNCTIONS = frozendict(
    log=np.log, log2=np.log2, log10=np.log10, log1p=np.log1p, exp=np.exp, sqrt=np.sqrt, abs=np.abs
)
_FACTOR_FUNCTIONS = ("C", "factor", "ordered")
_OPERATORS: Mapping[type, Callable[..., Any]] = frozendict({
    ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide,
    ast.Pow: np.power, ast.Mod: np.mod, ast.FloorDiv: np.floor_divide,
    ast.USub: np.negative, ast.UAdd: np.positive,
    ast.BitAnd: np.logical_and, ast.BitOr: np.logical_or, ast.Invert: np.logical_not,
    ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.LtE: operator.le,
    ast.Gt: operator.gt, ast.GtE: operator.ge,
})  # fmt: skip


class _Dates(NamedTuple):
    """Days since an origin that differs between columns, so that only differences are numbers."""

    days: Floats
    time_encoding: TimeEncoding


def evaluate_expression(source: str, frame: ModelFrame) -> Variable:
    """Return a label or a finite number for each row. Dates are days in their column's encoding."""
    node = parse_expression(source)
    column = get_column_name(node)
    values = _compute_expression(node, frame) if column is None else frame[column]
    if not isinstance(values, Categorical) and values.dtype.kind == "f":
        name = repr(unescape_names(source))
        check_finite(values, name, allow_nan=False, get_row_index=frame.get_original_index)
    return values


@np.errstate(all="ignore")
def _compute_expression(node: ast.expr, frame: ModelFrame) -> Variable:
    values = _evaluate_node(node, frame)
    if isinstance(values, Categorical):
        return values
    array = np.asarray(values.days if isinstance(values, _Dates) else values)
    if array.ndim == 0:
        raise InputError(f"{format_node(node)!r} in the formula uses no column.")
    return array


def is_factor(source: str, frame: ModelFrame) -> bool:
    """Return whether an expression has labels. Reject text that is probably misread numbers."""
    values = evaluate_expression(source, frame)
    if isinstance(values, Categorical) and values.is_numeric_text():
        raise values.make_non_numeric_error(unescape_names(source))
    return isinstance(values, Categorical)


def evaluate_numeric(source: str, frame: ModelFrame) -> Floats:
    """Return the values as a new float64 array."""
    values = evaluate_expression(source, frame)
    if isinstance(values, Categorical):
        raise values.make_non_numeric_error(unescape_names(source))
    return values.astype(np.float64)


def evaluate_categorical(source: str, frame: ModelFrame) -> Categorical:
    return to_categorical(evaluate_expression(source, frame))


def to_categorical(values: Variable) -> Categorical:
    if isinstance(values, Categorical):
        return values
    return Categorical(*factorize(values, "a factor"))


@lru_cache(maxsize=4096)
def strip_wrappers(source: str) -> str:
    """Return an expression without any enclosing I(), C(), factor() or ordered()."""
    match parse_expression(source):
        case ast.Call(ast.Name(name), [inner]) if name in ("I", *_FACTOR_FUNCTIONS):
            return strip_wrappers(ast.unparse(inner))
    return source


def get_interaction_operands(source: str) -> frozenset[str]:
    """Return the arguments of interaction(), or else `source` itself, without wrappers."""
    match parse_expression(strip_wrappers(source)):
        case ast.Call(ast.Name("interaction"), operands):
            return frozenset(strip_wrappers(ast.unparse(each)) for each in operands)
    return frozenset([strip_wrappers(source)])


def get_time_encoding(source: str, time_encodings: Mapping[str, TimeEncoding]) -> TimeEncoding:
    """Return the encoding of a column, also within I() or C(). Other expressions are numeric."""
    name = get_column_name(parse_expression(strip_wrappers(source)))
    return NUMERIC_ENCODING if name is None else time_encodings.get(name, NUMERIC_ENCODING)


def _evaluate_node(node: ast.expr, frame: ModelFrame) -> Any:
    match node:
        case ast.Name() if (name := get_column_name(node)) is not None:
            values, time_encoding = frame[name], frame.time_encodings.get(name, NUMERIC_ENCODING)
            is_date = time_encoding.dtype[0] == "M" and not isinstance(values, Categorical)
            return _Dates(np.asarray(values), time_encoding) if is_date else values
        case ast.Constant(value=int() | float() | str() as value):
            return value
        case ast.BinOp(left, ast.Sub(), right):
            return np.subtract(*_evaluate_operands(left, right, frame))
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _apply_operator(op, *(_evaluate_number(each, frame) for each in (left, right)))
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            return _apply_operator(op, _evaluate_number(operand, frame))
        case ast.Compare(first, ops, others) if all(type(op) in _OPERATORS for op in ops):
            comparisons = zip([first, *others], ops, others, strict=False)
            results = (_evaluate_comparison(*each, frame) for each in comparisons)
            return reduce(partial(_apply_operator, ast.BitAnd()), results)
        case ast.Call(_, [argument], []) if (name := get_function_name(node)) in _FUNCTIONS:
            return _FUNCTIONS[name](_evaluate_number(argument, frame))
        case ast.Call(ast.Name("I"), [argument], []):
            return _evaluate_node(argument, frame)
        case ast.Call(ast.Name(name), [_]) if name in _FACTOR_FUNCTIONS:
            return _evaluate_factor(node, frame)
        case ast.Call(ast.Name("interaction"), [_, _, *_] as operands, []):
            return _evaluate_interaction(operands, frame)
    raise _make_syntax_error(node)


def _evaluate_number(node: ast.expr, frame: ModelFrame) -> Floats:
    return _to_number(_evaluate_node(node, frame), node)


def _to_number(value: Any, node: ast.expr) -> Floats:
    if isinstance(value, Categorical):
        raise value.make_non_numeric_error(format_node(node))
    if isinstance(value, _Dates):
        raise InputError(
            f"{format_node(node)!r} holds dates, which a formula can only compare "
            "with or subtract from dates or ISO 8601 text. Compute anything else as a column."
        )
    if isinstance(value, str):
        raise InputError(f"The formula uses the text {value!r} as a number.")
    return np.asarray(value, np.float64)


def _evaluate_operands(left: ast.expr, right: ast.expr, frame: ModelFrame) -> tuple[Floats, Floats]:
    """Return both operands as numbers; two dates become their difference in days, and 0."""
    first, second = _evaluate_node(left, frame), _evaluate_node(right, frame)
    first, second = _parse_date_literal(first, second), _parse_date_literal(second, first)
    if isinstance(first, _Dates) and isinstance(second, _Dates):
        origin_difference = first.time_encoding.origin_in_days - second.time_encoding.origin_in_days
        days = first.days - second.days + origin_difference
        days[abs(days) < 1e-10] = 0  # equal instants round differently in different encodings
        return days, np.zeros(len(days))
    return _to_number(first, left), _to_number(second, right)


def _parse_date_literal(value: Any, other: Any) -> Any:
    """Convert ISO 8601 text to a date if `other` has dates. Return any other `value` as it is."""
    if not (isinstance(value, str) and isinstance(other, _Dates)):
        return value
    name = f"The text {value!r} in the formula"
    return other._replace(days=other.time_encoding.encode(read_values([value], name), name))


def _apply_operator(op: ast.AST, *operands: Floats) -> Any:
    """Apply `op`. A boolean result is NaN where an operand is, as in `log(-1) > 0`."""
    result = _OPERATORS[type(op)](*operands)
    if result.dtype == bool and (is_nan := reduce(np.logical_or, map(np.isnan, operands))).any():
        return np.where(is_nan, np.nan, result)
    return result


def _evaluate_comparison(left: ast.expr, op: ast.cmpop, right: ast.expr, frame: ModelFrame) -> Any:
    for operand, constant in ((left, right), (right, left)):
        if (
            isinstance(op, ast.Eq | ast.NotEq)
            and isinstance(constant, ast.Constant)
            and isinstance(factor := _evaluate_node(operand, frame), Categorical)
        ):
            levels, compare = factor.levels.tolist(), _OPERATORS[type(op)]
            if isinstance(constant.value, str) == isinstance(levels[0], str):
                return np.array([compare(level, constant.value) for level in levels])[factor.codes]
    return _apply_operator(op, *_evaluate_operands(left, right, frame))


def _evaluate_factor(call: ast.Call, frame: ModelFrame) -> Categorical:
    """Evaluate C(), factor() or ordered()."""
    factor = evaluate_categorical(ast.unparse(call.args[0]), frame)
    match call.keywords:
        case [ast.keyword("ref", ast.Constant(reference))]:
            factor = factor._replace(reference=reference)
        case [ast.keyword("ref", ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)))]:
            factor = factor._replace(reference=-number)
        case [_, *_]:
            raise _make_syntax_error(call)
    return factor._replace(
        column="", ordered=factor.ordered or get_function_name(call) == "ordered"
    )


def _evaluate_interaction(operands: list[ast.expr], frame: ModelFrame) -> Categorical:
    """Return a factor whose levels, such as "a:b", are the combinations that occur."""
    codes, labels = np.zeros(frame.size, np.int64), np.array([""], object)
    for index, source in enumerate(map(ast.unparse, operands)):
        factor = evaluate_categorical(source, frame)
        levels = get_time_encoding(source, frame.time_encodings).decode(factor.levels)
        texts = np.array(format_values(levels), object)
        if levels.dtype.kind == "f":  # 1.0 in new rows is the level 1
            texts[:] = [text.removesuffix(".0") for text in texts]
        codes, pairs = factorize(codes * len(texts) + factor.codes, "an interaction")
        labels = labels[pairs // len(texts)] + (":" if index else "") + texts[pairs % len(texts)]
    if len(set(labels)) < len(labels):
        raise InputError("An interaction has ambiguous levels, since its labels contain colons.")
    return Categorical(codes, labels)


def _make_syntax_error(node: ast.expr) -> InputError:
    return InputError(
        f"Unsupported expression {format_node(node)!r:.200} in the formula. "
        f"{_get_syntax_hint(node)}"
    )


def _get_syntax_hint(node: ast.expr) -> str:
    name, term_functions = get_function_name(node), get_term_functions()
    functions = (*_FUNCTIONS, *term_functions, *_FACTOR_FUNCTIONS, "I", "interaction")
    if name in FUNCTION_HINTS:
        return FUNCTION_HINTS[name]
    if name in term_functions:
        return f"{name}() creates a term, and cannot be used within an expression."
    if name in _FACTOR_FUNCTIONS:
        return f"{name}() takes one variable, and optionally its first level, as in ref='b'."
    if name == "interaction":
        return "interaction() takes two or more variables, and no option."
    if name in functions:
        return f"{name}() takes one argument."
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.MatMult):
        return "Write interaction(a, b) for a combination of factors, or a * b for a product."
    hint = "Compute it first, and add it to the data as a column."
    return f"{hint} {suggest_name(name, functions)}" if name else hint
