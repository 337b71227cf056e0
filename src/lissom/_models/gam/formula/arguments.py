"""Binding the arguments of a term's function call, such as `s(x, k=5)`, to its parameters."""

import ast
from collections.abc import Mapping
from itertools import takewhile
from math import inf
from numbers import Real
from typing import Any, NamedTuple

from lissom._input.frames import suggest_name
from lissom._models.gam.formula.parser import find_column_names, format_node, get_column_name
from lissom._run.validation import InputError, check_range

type Options = Mapping[str, Any]  # literals by parameter name; "by" holds an expression


# R's constants that are valid column names, and so are recognised only in an option.
_OPTION_CONSTANTS = frozendict(
    {"T": True, "F": False} | dict.fromkeys(("Inf", "inf", "np.inf", "numpy.inf"), inf)
)


class Signature(NamedTuple):
    """The arguments of a formula function: some expressions, and then options."""

    variable_count: int
    parameters: tuple[str, ...]
    keyword_only: bool = True
    keyword_hints: Mapping[str, str] = frozendict()  # appended to the error for a keyword
    variable_hint: str = ""  # appended to the error for another number of variables
    max_variable_count: int = 0  # if it exceeds `variable_count`
    # Further keywords, with their valid values. They select among types that share a function.
    selectors: Mapping[str, tuple[object, ...]] = frozendict()

    @property
    def variable_counts(self) -> range:
        return range(self.variable_count, max(self.variable_count, self.max_variable_count) + 1)

    def count_variables(self, call: ast.Call) -> int:
        """Return the number of leading arguments that use a column."""
        sources = map(ast.unparse, call.args[: self.variable_counts.stop])
        return len(list(takewhile(find_column_names, sources)))

    def find_mismatch(self, call: ast.Call) -> str | None:
        """Return the first selector that has an invalid value in `call`."""
        arguments = {keyword.arg: keyword.value for keyword in call.keywords}
        for name, valid_values in self.selectors.items():
            value = _parse_option(name, arguments[name]) if name in arguments else []
            values = value if isinstance(value, list | tuple) else [value]
            if not all(each in valid_values for each in values):
                return name
        return None

    def bind(self, call: ast.Call, function: str) -> tuple[tuple[str, ...], Options]:
        """Return the source of each variable, and the options that are not None."""
        count, counts = self.count_variables(call), self.variable_counts
        if count not in counts:
            allowed = f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else counts[0]
            raise InputError(
                f"{function}() takes {allowed} unquoted variable(s).{self.variable_hint}"
            )
        if len(call.args) > count + len(self.parameters):
            raise InputError(f"{function}() has too many arguments.")
        arguments = dict(zip(self.parameters, call.args[count:], strict=False))
        for keyword in call.keywords:
            name = keyword.arg or "**"
            if name not in self.parameters and name not in self.selectors:
                hint = self.keyword_hints.get(name) or suggest_name(name, self.parameters)
                raise InputError(f"{function}() has no argument {name!r}. {hint}")
            if name in arguments:
                raise InputError(f"{function}() got {name} twice.")
            arguments[name] = keyword.value
        if self.keyword_only and len(call.args) > count:
            raise InputError(
                f"{function}() takes its options by keyword ({'=, '.join(self.parameters)}=), but "
                f"got the ambiguous positional argument {format_node(call.args[count])}."
            )
        if selector := self.find_mismatch(call):
            raise InputError(
                f"{selector}={format_node(arguments[selector])} is not supported here. "
                f"{self.keyword_hints[selector]}"
            )
        options = {name: _parse_option(name, node) for name, node in arguments.items()}
        variables = tuple(map(ast.unparse, call.args[:count]))
        return variables, {name: value for name, value in options.items() if value is not None}


def _parse_option(name: str, node: ast.expr) -> Any:
    source, text = ast.unparse(node), format_node(node)
    if name == "by" and source != "None":
        if not find_column_names(source):
            raise InputError(f"by must be an unquoted column name, but got {text}.")
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.MatMult):
            operands = text.replace(":", ", ")
            raise InputError(
                f"by={text} is ambiguous. Write by=interaction({operands}) for a curve for each "
                f"combination of levels, or by=I({text.replace(':', ' * ')}) for a product."
            )
        return source
    try:
        value = _evaluate_literal(node)
    except ValueError, TypeError:
        raise InputError(f"{name} must be a literal, such as a number, but got {text}.") from None
    if name == "k" and value == -1:  # mgcv's spelling of the default
        return None
    return value.lower() if name in ("bs", "xt") and isinstance(value, str) else value


def _evaluate_literal(node: ast.expr) -> Any:
    """Evaluate a Python literal, which may contain R's c() and constants."""
    match node:
        case ast.Call(ast.Name("c" | "list"), items, []) | ast.List(items):
            return list(map(_evaluate_literal, items))
        case ast.Call(ast.Name("list"), [], [ast.keyword("bs", basis)]):  # mgcv's xt=list(bs=)
            return _evaluate_literal(basis)
        case ast.Tuple(items):
            return tuple(map(_evaluate_literal, items))
        case ast.Name() if (name := get_column_name(node)) in _OPTION_CONSTANTS:
            return _OPTION_CONSTANTS[name]
    value = ast.literal_eval(node)
    if not isinstance(value, int | float | str | None):
        raise TypeError(f"Expected a real number or text; got {type(value).__name__}.")
    return value


def broadcast_option(
    options: Options, name: str, count: int, default: float | None = None
) -> tuple[Any, ...]:
    """Return the option `name` as `count` values, each a nonnegative number or None."""
    value = options.get(name, default)
    values = tuple(value) if isinstance(value, list | tuple) else (value,) * count
    numbers = [each for each in values if each is not None]
    if len(values) != count or not all(isinstance(each, Real) for each in numbers):
        raise InputError(f"{name} must be a number for each variable, but got {value!r}.")
    check_range(numbers, name, 0)
    return values
