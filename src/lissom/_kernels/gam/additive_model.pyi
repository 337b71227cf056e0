"""Vectors and matrices are laid out as in `arrow_matrix.pxd`."""

from collections.abc import Callable

from lissom._kernels.enums import Weighting
from lissom._kernels.records import Floats, GAMProblem, GAMResponses, ModelRows, Response

# Calls its argument with the index of each part of the rows. If None, the kernel does that itself.
type PartRunner = Callable[[Callable[[int], None]], None] | None

class ModelMatrix:
    """The block-sparse matrix X, which is never formed."""

    def __init__(self, record: ModelRows, caches_rows: bool) -> None: ...
    def multiply_coefficients(
        self, run_parts: PartRunner, beta: Floats, offset: Floats | None, out: Floats
    ) -> None: ...
    def compute_quadratic_forms(self, run_parts: PartRunner, matrix: Floats, out: Floats) -> None:
        """Write x @ matrix @ x for each row x."""

    def compute_sums(
        self,
        run_parts: PartRunner,
        record: Response,
        weighting: Weighting,
        beta: Floats | None,
        step: Floats | None,
        gram: Floats,
        gradient: Floats,
        norms: Floats,
    ) -> tuple[float, float]:
        """Write the arrays of `WorkingSums`. Return the deviance, and max |X @ step|."""

def fit_responses(
    matrix: ModelMatrix,
    run_parts: PartRunner,
    problem: GAMProblem,
    record: GAMResponses,
    part: slice,
    estimates: object,
    gram: Floats,
    inverse: Floats,
) -> None:
    """Fit the responses `part`, and write their rows of `estimates`, `gram` and `inverse`."""

def fit_sums(
    matrix: ModelMatrix,
    record: GAMProblem,
    family: object,
    beta: Floats,
    gradient: Floats,
    deviance: float,
    row_count: int,
    estimates: object,
    gram: Floats,
    inverse: Floats,
) -> None:
    """Fit by least squares, from `record.gram` and the other sums at `beta`."""
