"""Comparing nested additive models by the tests of the terms that the larger one adds."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from lissom._inference.deviance import TestResult, combine_p_values
from lissom._kernels.records import Floats
from lissom._models.gam.batch.result import GAMBatchFit
from lissom._models.gam.result import GAMFit
from lissom._models.gam.solver.penalties import collect_penalties
from lissom._models.gam.terms.term import Term


class _TestedTerms(NamedTuple):
    terms: Sequence[Term]  # all but the intercept
    has_intercept: bool
    offset: Floats | None
    get_test: Callable[[int], TestResult]  # by index in `terms`


def _get_tested_terms(fit: GAMFit | GAMBatchFit) -> _TestedTerms:
    if isinstance(fit, GAMBatchFit):
        batch = fit._batch
        terms = [term for term in batch.terms if not term.is_intercept]
        return _TestedTerms(
            terms, batch.terms[0].is_intercept, batch.offset, batch.statistics.get_test
        )
    model, indices = fit._model, fit._model.non_intercept_terms
    return _TestedTerms(
        [model.terms[index] for index in indices],
        model.terms[0].is_intercept,
        model.sample.offset,
        lambda index: TestResult(*np.array(model.tests[indices[index]])[:, None]),
    )


def apply_term_tests(test: TestResult, *fits: GAMFit | GAMBatchFit) -> TestResult:
    """Improve `test` with the tests of the added terms, whose null distributions are better."""
    smaller, larger = sorted(map(_get_tested_terms, fits), key=lambda each: len(each.terms))
    added = _find_added_terms(smaller, larger)
    is_penalised = {k: collect_penalties([larger.terms[k]]).is_penalised for k in added}
    if len(added) == 1 and is_penalised[added[0]].any():
        return larger.get_test(added[0])
    # A variance component is often estimated as 0, which makes the joint test conservative.
    p_values = [larger.get_test(k).p_value for k in added if is_penalised[k].all()]
    if not p_values:
        return test
    return test._replace(p_value=combine_p_values(np.array([test.p_value, *p_values])))


def _find_added_terms(smaller: _TestedTerms, larger: _TestedTerms) -> list[int]:
    """Return their indices in `larger`; or none, if the models differ in any other way."""
    before, after = (
        [(term.label, term.names, term.lam, term.df) for term in each.terms]
        for each in (smaller, larger)
    )
    added = [index for index, term in enumerate(after) if term not in before]
    first, second = (0.0 if each.offset is None else each.offset for each in (smaller, larger))
    is_nested = (
        len(after) == len(before) + len(added) and smaller.has_intercept == larger.has_intercept
    )
    return added if is_nested and np.array_equal(first, second, equal_nan=True) else []
