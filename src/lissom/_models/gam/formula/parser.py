"""Parsing a formula into terms with formulaic, and their factors into ASTs. No code is run.

Column names are escaped to hexadecimal identifiers first, so that neither parser can mistake one
for a keyword or a function, or normalise it. Expressions keep that form until they are displayed.
"""

import ast
import re
from functools import lru_cache
from math import prod
from typing import Any, NamedTuple

lazy import formulaic
lazy from formulaic.errors import FormulaicError
lazy from formulaic.parser import DefaultFormulaParser

from lissom._models.gam.formula import r_syntax
from lissom._run.limits import MAX_FORMULA_PRODUCTS
from lissom._run.validation import InputError, check_range

# A string literal or %in%, a name in backticks or a plain name.
_NAME_PATTERN = re.compile(
    rf"({r_syntax.STRING_PATTERN}|%in%)|`([^`]*)`|(?<![\w.])([^\W\d]\w*(?:\.\w+)*)"
)
_CALL_OR_KEYWORD_PATTERN = re.compile(r"\s*(\(|::)|\s*(=(?!=))")
_ESCAPE_PREFIX = "_0x"
_ESCAPED_PATTERN = re.compile(
    rf"({r_syntax.STRING_PATTERN})|{_ESCAPE_PREFIX}((?:[0-9a-f]{{2}})*)|{r_syntax.INTERACTION_OPERATOR}"
)
MAX_FORMULA_LENGTH = 100_000


class Formula(NamedTuple):
    response: str  # empty if the formula starts with the tilde
    terms: tuple[tuple[str, ...], ...]  # each a product of factors
    intercept: bool
    offset: str | None = None  # the sum of the arguments of offset()


def _escape_match(match: re.Match[str]) -> str:
    literal, quoted, plain = match.groups()
    if literal:
        return literal
    if plain in r_syntax.CONSTANTS or plain in r_syntax.CONSTANTS.values():
        return r_syntax.CONSTANTS.get(plain, plain)
    suffix = _CALL_OR_KEYWORD_PATTERN.match(match.string, match.end())
    if plain and suffix and _ESCAPE_PREFIX not in plain:
        return r_syntax.FUNCTION_NAMES.get(plain, plain) if suffix[1] else plain.replace(".", "_")
    escaped = _ESCAPE_PREFIX + (plain or quoted).encode(errors="surrogatepass").hex()
    return escaped if plain else f" {escaped} "  # so that adjacent letters do not extend it


def _unescape_match(match: re.Match[str]) -> str:
    literal, digits = match.groups()
    if digits is None:
        return literal or ":"
    return bytes.fromhex(digits).decode(errors="surrogatepass")


def get_column_name(node: ast.AST) -> str | None:
    """Return the column that `node` names, or None if it is any other expression."""
    if isinstance(node, ast.Name) and node.id.startswith(_ESCAPE_PREFIX):
        return unescape_names(node.id)
    return None


@lru_cache(maxsize=4096)
def unescape_names(source: str) -> str:
    """Return an expression with its original column names, without backticks."""
    return _ESCAPED_PATTERN.sub(_unescape_match, source)


def format_node(node: ast.expr) -> str:
    """Return an expression as the user would write it."""
    return unescape_names(ast.unparse(node))


@lru_cache(maxsize=4096)
def parse_expression(source: str) -> ast.expr:
    try:
        return ast.parse(source, mode="eval").body
    except (SyntaxError, RecursionError) as error:
        raise InputError(
            f"The expression {unescape_names(source)!r:.200} cannot be read."
        ) from error


@lru_cache(maxsize=4096)
def find_column_names(*sources: str | None) -> tuple[str, ...]:
    """Return the distinct column names in some expressions, any of which may be absent."""
    trees = (parse_expression(source) for source in sources if source)
    names = (get_column_name(node) for tree in trees for node in ast.walk(tree))
    return tuple(dict.fromkeys(name for name in names if name is not None))


def get_function_name(node: ast.AST) -> str | None:
    if not isinstance(node, ast.Call):
        return None
    return re.sub(r"^(np|numpy)\.", "", ast.unparse(node.func))


def _check_expansion_size(root: Any) -> None:
    """Bound the term count before formulaic expands a product of n factors to 2ⁿ terms."""
    nodes = [] if root is None else [root]
    for node in nodes:  # breadth-first, since a long sum would exceed the recursion limit
        nodes += getattr(node, "args", ())
    counts: dict[int, int] = {}
    for node in reversed(nodes):
        sizes = [counts[id(part)] for part in getattr(node, "args", ())]
        match node.operator.symbol if sizes else None:
            case "**" | "^":
                power = str(node.args[1])
                count = max(sizes[0], 2) ** (int(min(float(power), 64)) if power.isdecimal() else 1)
            case "*":
                count = prod(sizes) + sum(sizes)
            case ":":
                count = prod(sizes)
            case _:
                count = sum(sizes) or 1
        if count > MAX_FORMULA_PRODUCTS:
            raise InputError(
                f"The formula expands to more than the limit of {MAX_FORMULA_PRODUCTS:,} products "
                "of terms. Use fewer interactions."
            )
        counts[id(node)] = count


def _extract_terms(side: Any) -> list[tuple[str, ...]]:
    if not hasattr(side, "differentiate"):  # the side is absent, or has parts joined by |
        return []
    return [tuple(factor.expr for factor in term.factors) for term in side]


def split_formula(text: str) -> tuple[str, str]:
    """Return the text on each side of the first tilde outside brackets, or "" and `text`."""
    depth = 0
    for match in re.finditer(rf"{r_syntax.STRING_PATTERN}|`[^`]*`|[~(){{}}]", text):
        token = match.group()
        if token == "~" and not depth:
            return text[: match.start()].strip(), text[match.end() :]
        depth += (token in ("(", "{")) - (token in (")", "}"))
    return "", text


def _parse_sides(text: str) -> tuple[list[tuple[str, ...]], list[tuple[str, ...]]]:
    """Return the terms on each side of the tilde, with interactions expanded."""
    escaped = r_syntax.translate_operators(_NAME_PATTERN.sub(_escape_match, text))
    try:
        _check_expansion_size(DefaultFormulaParser().get_ast(escaped))
        parsed = formulaic.Formula(escaped, _ordering="none")
    except (FormulaicError, SyntaxError, RecursionError, UnicodeError) as error:
        cause = unescape_names(str(error).partition("\n")[0])
        if "`.` operator" in cause:
            cause = "name the columns in place of the dot."
        elif re.search(r"\b(and|or|not)\b", text):
            cause += " For and, or and not, write &, | and ~, with brackets around comparisons."
        raise InputError(f"The formula {text!r:.200} cannot be read: {cause}") from None
    if text.lstrip().startswith("~"):
        return [("",)], _extract_terms(parsed)
    left, right = (_extract_terms(getattr(parsed, side, None)) for side in ("lhs", "rhs"))
    return left, right


def get_call_arguments(source: str, function: str, count: int) -> tuple[str, ...]:
    """Return the `count` arguments if `source` calls `function`, and otherwise none."""
    node = parse_expression(source) if source.startswith(f"{function}(") else None
    if not isinstance(node, ast.Call) or get_function_name(node) != function:
        return ()
    if len(node.args) != count or node.keywords:
        raise InputError(
            f"{function}() takes {count} argument(s), but got {unescape_names(source)!r:.200}."
        )
    return tuple(map(ast.unparse, node.args))


@lru_cache(maxsize=256)
def parse_formula(text: str) -> Formula:
    """Split `text` into its response, its terms and its offset."""
    check_range(len(text), "The formula's length", 0, MAX_FORMULA_LENGTH)
    left, right = _parse_sides(text)
    if len(left) != 1 or len(left[0]) != 1 or not right:
        raise InputError(
            f"A formula must look like 'y ~ s(x) + z', with one response, but got {text!r:.200}."
        )
    terms, offsets = [], list[str]()
    for term in right:
        if len(term) == 1 and (arguments := get_call_arguments(term[0], "offset", 1)):
            offsets += arguments
        elif term != ("1",):
            terms.append(term)
    if not terms and ("1",) not in right:
        raise InputError(f"The formula {text!r:.200} has no coefficient to fit.")
    offset = " + ".join(map("({})".format, offsets)) if len(offsets) > 1 else "".join(offsets)
    return Formula(left[0][0], tuple(terms), ("1",) in right, offset or None)
