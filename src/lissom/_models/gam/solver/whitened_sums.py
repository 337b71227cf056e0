"""The sums of generalised least squares for AR(1) errors, at any rho.

With z = sqrt(w) [X, residuals], each pair of consecutive rows i and j whose correlation is c adds
`c² (z_i z_i' + z_j z_j') - c (z_i z_j' + z_j z_i')`, over `1 - c²`, to the ordinary sums. The pairs
at lag 1 share c, so they are summed only once.
"""

from dataclasses import replace

import numpy as np

from lissom._kernels.enums import Weighting
from lissom._kernels.records import DesignBlock, Floats, Indices, Response
from lissom._models.gam.design import AdditiveDesign
from lissom._models.gam.model_matrix import GAUSSIAN, ModelMatrix, WorkingSums
from lissom._models.gam.series import RowPairs
from lissom._models.gam.terms.parametric import ParametricTerm
from lissom._run.threads import Runner


def _take_rows(block: DesignBlock, rows: Indices, root_weights: Floats | None) -> DesignBlock:
    scale = block.scale
    if root_weights is not None:
        scale = root_weights if scale is None else scale * root_weights
    return block._replace(
        scale=None if scale is None else scale[rows],
        codes=None if block.codes is None else block.codes[rows],
        xs=tuple(x[rows] for x in block.xs),
        columns=None if block.columns is None else block.columns[rows],
    )


class _PairProducts:
    """The matrix whose rows are [z_i, z_j]."""

    def __init__(
        self, design: AdditiveDesign, residuals: Floats, pairs: RowPairs, runner: Runner
    ) -> None:
        self.lags, self._size = pairs.lags, design.matrix.size + 1
        blocks = [*design.design_blocks, DesignBlock(1, residuals, None, (), ())]
        terms = [*design.terms, ParametricTerm("", ("",), np.ones((1, 1)), len(blocks) - 1)]
        for term in terms.copy():
            transform = term.transform
            if transform is not None:
                transform = np.pad(transform, ((self._size, 0), (0, 0)))
            terms.append(replace(term, block=term.block + len(blocks), transform=transform))
        root_weights = None if design.weights is None else np.sqrt(design.weights)
        blocks = [_take_rows(block, rows, root_weights) for rows in pairs[:2] for block in blocks]
        is_reused = bool(pairs.lags[0] != 1)
        self._matrix = ModelMatrix(blocks, terms, len(pairs.rows), runner, is_reused)

    def sum_products(self, weights: Floats | None) -> tuple[Floats, Floats]:
        """Return the weighted sums of `z_i z_i' + z_j z_j'`, and of `z_i z_j' + z_j z_i'`."""
        gram, size = self._matrix.compute_gram(weights).gram, self._size
        return gram[:size, :size] + gram[size:, size:], gram[:size, size:] + gram[size:, :size]


class WhitenedSums:
    """The sums are those at the coefficients that leave `residuals`."""

    def __init__(
        self, design: AdditiveDesign, residuals: Floats, pairs: RowPairs, runner: Runner
    ) -> None:
        response = Response(residuals, design.weights, None, GAUSSIAN)
        _, gradient, deviance, *_ = design.matrix.compute_sums(response, Weighting.UNWEIGHTED)
        self._ordinary = np.block([[design.sums.gram, gradient[:, None]], [gradient, deviance]])
        regular, self._irregular = (
            _PairProducts(design, residuals, RowPairs._make(each[mask] for each in pairs), runner)
            if mask.any()
            else None
            for mask in (pairs.lags == 1, pairs.lags != 1)
        )
        self._squares: Floats | float = 0.0
        self._products: Floats | float = 0.0
        if regular:
            self._squares, self._products = regular.sum_products(None)

    def compute_sums(self, rho: float) -> WorkingSums:
        total = self._ordinary + rho / (1 - rho**2) * (rho * self._squares - self._products)
        if self._irregular and rho:
            correlations = rho**self._irregular.lags
            weights = correlations / (1 - correlations**2)
            total += self._irregular.sum_products(weights * correlations)[0]
            total -= self._irregular.sum_products(weights)[1]
        return WorkingSums(total[:-1, :-1].copy(), total[-1, :-1].copy(), float(total[-1, -1]), 0)
