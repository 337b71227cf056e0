"""The diagonal penalties of a GAM."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lissom._kernels.records import Floats, Indices
from lissom._models.gam.arrow_matrix import get_coefficient_slices
from lissom._models.gam.terms.term import Term


class Penalties(NamedTuple):
    """The total penalty is `sum(exp(rho[j]) * diagonals[j] * beta**2 for j in ...)`."""

    diagonals: Floats
    is_penalised: NDArray[np.bool_]  # for each coefficient
    fixed_rho: Floats  # NaN unless lam is fixed
    df_targets: dict[int, tuple[slice, float]]  # by penalty index: the coefficients and their df
    # For each lam of each term: its penalty index or None, and its fixed value or None.
    term_lams: list[list[tuple[int | None, float | None]]]

    def compute_diagonal(self, rho: Floats) -> Floats:
        return np.asarray(np.exp(rho) @ self.diagonals)

    def get_term_lams(self, rho: Floats) -> tuple[tuple[float, ...], ...]:
        return tuple(
            tuple(float(np.exp(rho[index]) if lam is None else lam) for index, lam in lams)
            for lams in self.term_lams
        )

    def merge_penalties(self) -> Penalties:
        """Return one penalty with a lam of 1 on all the penalised columns, if there are any."""
        diagonals = self.is_penalised[None][: len(self.diagonals)].astype(np.float64)
        return Penalties(diagonals, self.is_penalised, np.zeros(len(diagonals)), {}, [])

    def compute_target_shrinkage(self, aliased: Indices) -> Floats:
        """Return the df that each penalty must remove from its term, or NaN if df is not fixed."""
        targets = np.full(len(self.diagonals), np.nan)
        for index, (columns, df) in self.df_targets.items():
            aliased_count = np.sum((aliased >= columns.start) & (aliased < columns.stop))
            targets[index] = columns.stop - columns.start - aliased_count - df
        return targets


def collect_penalties(terms: Sequence[Term]) -> Penalties:
    """Omit each penalty that is 0 or has `lam=0`."""
    slices = get_coefficient_slices(terms)
    rows: list[Floats] = []
    fixed_rho, df_targets = [], {}
    term_lams: list[list[tuple[int | None, float | None]]] = [[] for _ in terms]
    for term, columns, lams in zip(terms, slices, term_lams, strict=True):
        term_diagonals = () if term.penalties is None else term.penalties
        for diagonal, user_lam in zip(term_diagonals, term.lam, strict=True):
            lam = user_lam if term.df is None else _get_limiting_lam(term.df, diagonal)
            if lam == 0 or not diagonal.any():
                lams.append((None, 0.0 if lam == 0 else np.inf))
                continue
            if term.df is not None and lam is None:
                df_targets[len(rows)] = columns, term.df
            lams.append((len(rows), lam))
            rows.append(np.zeros(slices[-1].stop))
            rows[-1][columns] = diagonal
            fixed_rho.append(np.nan if lam is None else np.log(lam))
    diagonals = np.array(rows).reshape(len(rows), slices[-1].stop)
    return Penalties(diagonals, diagonals.any(axis=0), np.array(fixed_rho), df_targets, term_lams)


def _get_limiting_lam(df: float, diagonal: Floats) -> float | None:
    """Return 0 or infinity if `df` is at an end of its range."""
    return 0 if df >= len(diagonal) else np.inf if df <= np.sum(diagonal == 0) else None
