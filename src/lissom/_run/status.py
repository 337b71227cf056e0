"""Per-curve status codes, and the warnings that report them."""

import os
import warnings
from collections.abc import Sequence
from contextvars import ContextVar, Token

import numpy as np

from lissom._kernels.enums import Status as Status
from lissom._kernels.records import StatusCodes

MAX_LISTED_COLUMNS = 8
_PACKAGE_DIRECTORY = os.path.dirname(os.path.dirname(__file__)) + os.sep
_is_partial_batch = ContextVar("is_partial_batch", default=False)

Status.__module__ = __name__  # the import path that pickles store


class FitWarning(UserWarning):
    """Some curves have a status other than `Status.OK`, or a result is unreliable.

    Examples
    --------
    >>> import warnings
    >>> import lissom
    >>> y = [[1, 3, 2], [1, None, None]]
    >>> with warnings.catch_warnings(action="ignore", category=lissom.FitWarning):
    ...     lissom.smoothing_spline([0, 1, 2], y, lam=1).status.tolist()
    [0, 1]
    """


STATUS_DESCRIPTIONS = {
    Status.TOO_FEW_POINTS: "too few usable rows or distinct x",
    Status.NON_FINITE: "infinite or out-of-range values",
    Status.NOT_CONVERGED: "the iterations did not converge",
    Status.SEPARATED: "some fitted means are at their limit, so some estimates are infinite",
    Status.CONSTANT_RESPONSE: "the response does not vary, so there is nothing to test",
}


def emit_fit_warning(message: str) -> None:
    """Emit a FitWarning, attributed to the first stack frame outside lissom."""
    warnings.warn(message, FitWarning, skip_file_prefixes=(_PACKAGE_DIRECTORY,))


def warn_about_aliasing(names: Sequence[str], consequence: str) -> None:
    if names:
        listed = ", ".join(map(repr, names[:MAX_LISTED_COLUMNS]))
        listed += ", ..." * (len(names) > MAX_LISTED_COLUMNS)
        emit_fit_warning(
            f"Earlier columns span the aliased column(s) {listed}, which {consequence}."
        )


def count_statuses(status: StatusCodes) -> dict[Status, int]:
    """Return the number of curves for each status that occurs."""
    return {Status(code): int(count) for code, count in enumerate(np.bincount(status)) if count}


def mark_partial_batch() -> Token[bool]:
    """Return a context in which each batch is one block of a larger batch, such as a Dask array.

    The result must not depend on the blocks. So a block emits no status warning, is not rejected
    because all its curves are invalid, and does not infer labels from its values.
    """
    return _is_partial_batch.set(True)


def is_partial_batch() -> bool:
    """Return whether the current call is inside `mark_partial_batch`."""
    return _is_partial_batch.get()


def warn_about_statuses(status: StatusCodes, cause: str = "", unit: str = "curves") -> None:
    """Warn once about all the curves whose status is not OK."""
    if not np.count_nonzero(status) or is_partial_batch():
        return
    if status.size == 1:
        kind = Status(status[0])
        emit_fit_warning(f"The fit is {kind.name}: {STATUS_DESCRIPTIONS[kind]}.{cause}")
        return
    counts = count_statuses(status)
    failure_count = status.size - counts.pop(Status.OK, 0)
    causes = "; ".join(
        f"{n} {kind.name} ({STATUS_DESCRIPTIONS[kind]})" for kind, n in counts.items()
    )
    emit_fit_warning(
        f"{failure_count} of {status.size} {unit} are not OK: {causes}.{cause} See fit.status."
    )
