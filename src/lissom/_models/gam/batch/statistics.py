"""The statistics of many additive models, as arrays with a row for each."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lissom._inference.deviance import TestResult
from lissom._inference.nested_models import DevianceStatistics
from lissom._kernels.records import Floats, Indices
from lissom._models.gam.fit_statistics import FitStatistics
from lissom._models.gam.model import AdditiveModel
from lissom._models.gam.terms.term import Term

MAX_TERM_PENALTIES = 4  # those of a three-way tensor product, and one for its null space


class BatchStatistics(NamedTuple):
    """The second axis, where there is one, has each term but the intercept."""

    n: Floats
    df: Floats
    deviance: Floats
    sigma: Floats
    theta: Floats
    edf: Floats
    test_df: Floats
    statistic: Floats
    p_value: Floats
    lam: Floats  # (fits, terms, MAX_TERM_PENALTIES)

    @classmethod
    def allocate(cls, fit_count: int, term_count: int) -> BatchStatistics:
        """Every value is NaN, as for a model that has no fit."""
        per_fit, per_term = (
            np.full((5, fit_count), np.nan),
            np.full((4, fit_count, term_count), np.nan),
        )
        lam = np.full((fit_count, term_count, MAX_TERM_PENALTIES), np.nan)
        return cls._make([*per_fit, *per_term, lam])

    def write_fits(self, rows: Indices | int, fits: FitStatistics[Any]) -> None:
        self.n[rows], self.df[rows], self.deviance[rows] = fits.row_counts, fits.df, fits.deviance
        self.sigma[rows], self.theta[rows] = fits.sigma, fits.theta

    def write_term[T: float | Floats](
        self, entry: tuple[Indices | int, int], edf: T, test: TestResult[T]
    ) -> None:
        self.edf[entry] = edf
        self.test_df[entry], self.statistic[entry], self.p_value[entry] = test

    def write_model(self, index: int, model: AdditiveModel, labels: Sequence[str]) -> None:
        """`labels` has the terms of the batch, of which `model` may lack some."""
        self.write_fits(index, model)
        for term in model.non_intercept_terms:
            entry = index, labels.index(model.terms[term].label)
            self.write_term(entry, model.get_edf(term), model.tests[term])
            self.lam[entry][: len(model.lam[term])] = model.lam[term]

    def clear_tests(self, rows: Indices) -> None:
        self.test_df[rows] = self.statistic[rows] = self.p_value[rows] = np.nan

    def get_test(self, term: int) -> TestResult:
        return TestResult(self.test_df[:, term], self.statistic[:, term], self.p_value[:, term])


class LikelihoodStatistics(NamedTuple):
    """What only `aic` and `anova` need."""

    aic: Floats
    figures: Floats  # a row for each field of `DevianceStatistics` but the family

    @classmethod
    def allocate(cls, fit_count: int) -> LikelihoodStatistics:
        figure_count = len(DevianceStatistics._fields) - 1
        return cls(np.full(fit_count, np.nan), np.full((figure_count, fit_count), np.nan))

    def write_fits(self, rows: Indices, fits: FitStatistics[Any]) -> None:
        self.aic[rows], self.figures[:, rows] = fits.aic, fits.get_deviance_statistics()[1:]


def get_tested_terms(terms: Sequence[Term]) -> list[Term]:
    return [term for term in terms if not term.is_intercept]
