"""R's operators and function names: translated if unambiguous, and otherwise explained."""

import re
from dataclasses import dataclass
from itertools import accumulate

from lissom._run.validation import InputError

# Python has no ":" operator, so within a call the interaction a:b is stored as a @ b.
INTERACTION_OPERATOR = " @ "
STRING_PATTERN = r"""(?:"[^"]*"|'[^']*')"""
CONSTANTS = frozendict(TRUE="True", FALSE="False", NULL="None")
# Python cannot parse these names, since they start with a keyword.
FUNCTION_NAMES = frozendict({
    "as.factor": "factor", "as.ordered": "ordered", "as.numeric": "as_numeric", "is.na": "is_na",
})  # fmt: skip
FUNCTION_HINTS = frozendict(
    lo="For a smooth, write s(x) or s(x, z).",
    rcs="For a natural spline, write ns(x, df=4).",
    cr="For a natural spline, write s(x), or ns(x, df=4) without a penalty.",
    t2="For a tensor product, write te(x, z).",
    offset="Add offset(...) to the right-hand side as a term of its own.",
    cbind="cbind(successes, failures) can only be the response.",
    ifelse="Multiply by the condition, as in I((x > 0) * z).",
    as_numeric="Dates and booleans need no conversion. Convert any other column in the data.",
    is_na="Rows with a missing value are dropped. Add any indicator to the data as a column.",
    scale="Terms need no scaling: use the column itself.",
    relevel="For a reference level, write C(g, ref='b').",
)
_OPERATOR_HINTS = frozendict({
    "%in%": "For nesting, write a:b or b/a. For membership, write I((g == 'a') | (g == 'b')).",
    "%%": "For a remainder, write I(x % 24).",
    "%/%": "For integer division, write I(x // 24).",
    "$": "Name the column alone, without its data frame.",
    "@": "For a product, write I(x * z).",
    "&&": "Write I((x > 0) & (z > 0)).",
    "||": "For independent random effects, write re(g) + re(g, by=x). For 'or', write |.",
})  # fmt: skip
_CLOSING_BRACKETS = frozendict({"(": ")", "[": "]", "{": "}"})
_TOKEN_PATTERN = re.compile(
    rf"{STRING_PATTERN}|\(\s*1\s*\|(?P<groups>[\w\s:/]+)\)|\b(?:splines|mgcv|stats)::|%(?:in|/)?%"
    r"|\w+\s*\(|\w+|\*\*|&&|\|\||[<>=!]=|\S"
)


@dataclass
class _Bracket:
    """An open bracket, and the operators within it since the last comma."""

    is_expression: bool  # whether it encloses arithmetic, or else terms
    closing: str = ""  # the token that closes it
    has_comparison: bool = False
    has_logical: bool = False


def translate_operators(escaped: str) -> str:
    """Rewrite a formula with escaped names, so that formulaic and Python read it as R does."""
    brackets, is_after_terms = [_Bracket(False)], False

    def translate_token(match: re.Match[str]) -> str:
        nonlocal is_after_terms
        token, bracket = match.group(), brackets[-1]
        if token in _OPERATOR_HINTS:
            raise InputError(f"A formula has no operator {token}. {_OPERATOR_HINTS[token]}")
        if not bracket.is_expression:
            _check_term_operator(token, is_after_terms)
        elif token[0] not in "'\"":
            _check_precedence(token, bracket)
        is_after_terms = token == ")" and not bracket.is_expression
        if match["groups"]:
            return token if bracket.is_expression else _translate_random_intercepts(match["groups"])
        if token[-1] in _CLOSING_BRACKETS:
            is_expression = bracket.is_expression or token != "("
            brackets.append(_Bracket(is_expression, _CLOSING_BRACKETS[token[-1]]))
        elif token in _CLOSING_BRACKETS.values() and brackets.pop().closing != token:
            raise InputError(f"The formula cannot be read: a {token} has no matching bracket.")
        if bracket.is_expression:
            token = {"^": "**", "!": "~", ":": INTERACTION_OPERATOR}.get(token, token)
        return "" if token.endswith("::") else token

    return _TOKEN_PATTERN.sub(translate_token, escaped)


def _translate_random_intercepts(groups: str) -> str:
    """Rewrite lme4's `(1 | a/b)` as `(re(a) + re(a:b))`, given the text after the bar."""
    factors = accumulate(groups.split("/"), "{}:{}".format)
    terms = (f"re({factor.replace(':', INTERACTION_OPERATOR).strip()})" for factor in factors)
    return f"({' + '.join(terms)})"


def _check_term_operator(token: str, is_after_terms: bool) -> None:
    if token in ("**", "^") and not is_after_terms:  # x**2 would reduce to x
        raise InputError(
            f"In a formula, {token} crosses a bracketed sum of terms, as in (x + z)**2. For "
            "the power of a variable, write I(x**2) or poly(x, 2)."
        )
    if token == "|":
        raise InputError(
            "Between terms, | is only valid in (1 | g). For random slopes, which are independent "
            "of the intercepts, write re(g) + re(g, by=x)."
        )


def _check_precedence(token: str, bracket: _Bracket) -> None:
    """Reject `x > 1 & z > 2`, which Python reads as `x > (1 & z) > 2`."""
    if token == ",":
        bracket.has_comparison = bracket.has_logical = False
    bracket.has_comparison |= token in ("<", ">", "<=", ">=", "==", "!=")
    bracket.has_logical |= token in ("&", "|", "!")
    if bracket.has_comparison and bracket.has_logical:
        raise InputError(
            "R and Python differ in whether &, | and ! apply before a comparison. Put each "
            "comparison in brackets, as in I((x > 1) & (z < 2))."
        )
