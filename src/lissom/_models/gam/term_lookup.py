"""Finding a model's terms by their labels, or by their text in a formula."""

from collections.abc import Collection, Iterable
from typing import Any

from lissom._input.frames import suggest_name
from lissom._models.gam.formula.parser import parse_formula, unescape_names
from lissom._models.gam.model import AdditiveModel
from lissom._models.gam.terms.registry import add_period_to_label, parse_terms
from lissom._run.validation import InputError


class TermDict[T](dict[str, T]):
    """A dict keyed by term label. Lookups ignore spaces, and accept a term's text in a formula."""

    def _find_label(self, key: object) -> str | None:
        query = _convert_to_label(key, self)
        return next((label for label in self if _normalize_label(label) == query), None)

    def __missing__(self, key: str) -> T:
        if (label := self._find_label(key)) is None:
            raise KeyError(f"{key!r} is not among the terms {list(self)}.")
        return self[label]

    def __contains__(self, key: object) -> bool:
        return self._find_label(key) is not None

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default


def find_term(model: AdditiveModel, name: object) -> int:
    """Return the index of the one term that `find_terms` finds for `name`."""
    if len(matches := find_matching_terms(model, name)) > 1:
        labels = [model.terms[index].label for index in matches]
        raise InputError(f"{name!r} matches {len(labels)} terms. Pass one of {labels!r:.500}.")
    return matches[0]


def find_terms(model: AdditiveModel, names: str | Iterable[str]) -> list[int]:
    """Return the indices of the terms that each of `names` matches."""
    names = [names] if isinstance(names, str) else names
    return [index for name in names for index in find_matching_terms(model, name)]


def find_matching_terms(model: AdditiveModel, name: object) -> list[int]:
    """Return the term with the label `name`, or else its smooth of each level.

    Failing both, `name` is a first argument: "poly(x, 3)" is also found as "poly(x)" and "x", if no
    other term matches.
    """
    labels = {index: model.terms[index].label for index in model.non_intercept_terms}
    query = _convert_to_label(name, labels.values())
    normalized = {index: _normalize_label(label) for index, label in labels.items()}
    prefixes = {i: label.partition(",")[0].removesuffix(")") for i, label in normalized.items()}
    matches = [index for index in labels if labels[index] == name] or [
        index for index in labels if normalized[index] == query
    ]
    if not matches and (level_terms := find_level_terms(model, name)):
        return level_terms
    matches = matches or [
        index for index, text in prefixes.items() if query in (f"{text})", text.partition("(")[2])
    ]
    if len(matches) != 1:
        hint = suggest_name(name, list(labels.values()))
        raise InputError(f"The model has no single term {name!r}. {hint}")
    return matches


def find_level_terms(model: AdditiveModel, name: object) -> list[int]:
    """Return the smooth of each level that a `name` such as "s(x)" or "s(x):g" refers to."""
    query = _convert_to_label(name, [term.label for term in model.terms])
    return [
        index
        for index, term in enumerate(model.terms)
        if not term.is_parametric
        and _normalize_label(term.label).startswith((f"{query}:", f"{query}["))
    ]


def _convert_to_label(name: object, labels: Collection[str]) -> str:
    """Return `name` normalised. A penalised term such as "s(x, k=5, by=g)" becomes "s(x):g"."""
    query, normalized = _normalize_label(name), list(map(_normalize_label, labels))
    if query in normalized:
        return query
    try:
        specs = parse_terms(parse_formula(f"~ 0 + {name}"))
    except InputError:
        return query
    if len(specs) != 1 or (spec := specs[0]).term_type.is_parametric:
        return query
    cycle_prefix = _normalize_label(spec.label).removesuffix(")") + ",period="
    if any(label.startswith(cycle_prefix) for label in normalized):
        spec = add_period_to_label(spec)
    by = spec.options.get("by")
    return _normalize_label(spec.label if by is None else f"{spec.label}:{unescape_names(by)}")


def _normalize_label(label: object) -> str:
    return str(label).replace(" ", "").replace("`", "")
