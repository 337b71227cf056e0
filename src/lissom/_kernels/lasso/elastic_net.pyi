from lissom._kernels.lasso.matrix import KernelMatrix
from lissom._kernels.records import Floats, Indices

class ElasticNetSolver:
    """One fit of `size` coefficients. Only those of `columns` move; the first is the intercept."""

    def __init__(self, size: int) -> None: ...
    def set_gram(self, columns: Indices, gram: Floats) -> None:
        """Take the Hessian from `gram`, which is X'WX on `columns` or an approximation."""

    def set_weights(self, columns: Indices, transposed_x: KernelMatrix, w: Floats) -> None:
        """Apply the Hessian X'WX through the columns of X, without forming it."""

    def take_step(
        self,
        beta: Floats,
        gradient: Floats,
        deviance: float,
        max_eta_change: float,
        l1: Floats,
        l2: Floats,
        is_first: bool,
        is_exact: bool,
    ) -> float:
        """Given the sums at `beta`, update it. `is_first` marks a new penalty.

        Return the step's norm under the Hessian, relative to the root of the deviance: infinite if
        it halved the last step, and 0 at the end. With `is_exact`, a Gram matrix is factorised, and
        the end is where the KKT conditions hold.
        """

    @property
    def status(self) -> int: ...
