"""`save`, `load` and pickling. Pickles name `restore`, so it must keep its import path."""

import errno
import io
import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import IO, Any

from lissom._run.validation import InputError
lazy from lissom._files.archive import UnknownFormatError, read_archive, write_archive
lazy from lissom._files.atomic import replace_atomically
lazy from lissom._files.codecs import InvalidRecordError
lazy from lissom._files.migrations import MIGRATIONS
lazy from lissom._files.schema import ROOT

FORMAT = 2

type PathOrFile = str | os.PathLike[str] | IO[bytes]


class Serializable:
    """The base class of what can be saved: fits and fitted bases."""

    def save(self, path: PathOrFile) -> None:
        """Write one file of arrays and JSON, which `lissom.load` reads.

        The file holds the data that were fitted.

        Parameters
        ----------
        path
            A path, or a binary file object, which stays open. An existing file keeps its
            permissions, and is replaced only once the new one is complete.

        Examples
        --------
        >>> import io
        >>> import lissom
        >>> file = io.BytesIO()
        >>> lissom.smoothing_spline([0, 1, 2, 3], [1, 3, 2, 4], df=3).save(file)
        >>> file.getvalue()[:2]
        b'PK'
        """
        with _open_binary(path, replace_atomically) as file:
            write_archive(file, FORMAT, ROOT.encode(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return restore, (FORMAT, ROOT.encode(self))


def restore(version: int, state: Any) -> Any:
    _check_version(version, "This pickle")
    for old_version in range(version, FORMAT):
        state = MIGRATIONS[old_version](state)
    return ROOT.decode(state, {})


def _check_version(version: int, source: str) -> None:
    if version > FORMAT:
        raise InputError(
            f"{source} has the format {version}, which is newer than the {FORMAT} that this "
            "version of lissom reads. Upgrade lissom."
        )


def _open_binary(
    path: PathOrFile, open_path: Callable[[Path], AbstractContextManager[IO[bytes]]]
) -> AbstractContextManager[IO[bytes]]:
    if isinstance(path, str | os.PathLike):
        return open_path(Path(path))
    if isinstance(path, io.TextIOBase) or not (hasattr(path, "read") or hasattr(path, "write")):
        raise TypeError(f"path must be a path or a binary file object; got {type(path).__name__}.")
    return nullcontext(path)


def load(path: PathOrFile) -> Any:
    """Read the fit or the fitted basis that `save` wrote. No code from the file is run.

    Parameters
    ----------
    path
        A path, or a binary file object, which stays open.

    Returns
    -------
    CurveFit, QuantileFit, GAMFit, GAMBatchFit, LinearFit or FrozenBasis
        An object of the type that was saved. The annotation is `Any`, since the file decides it.

    Raises
    ------
    InputError
        If the file is foreign, truncated, damaged or in a newer format.

    Examples
    --------
    >>> import io
    >>> import lissom
    >>> file = io.BytesIO()
    >>> lissom.smoothing_spline([0, 1, 2, 3], [1, 3, 2, 4], df=3).save(file)
    >>> round(lissom.load(io.BytesIO(file.getvalue())).df, 3)
    3.0
    """
    with _open_binary(path, lambda path: path.open("rb")) as file:
        name = repr(file.name) if hasattr(file, "name") else "The file"
        try:
            version, state = read_archive(file, FORMAT)
            saved = restore(version, state) if version <= FORMAT else None
        except UnknownFormatError:
            raise InputError(f"{name} is not a file of lissom, or it is truncated.") from None
        except InvalidRecordError as error:
            raise InputError(f"{name} is damaged. {error}") from None
        except Exception as error:  # the zip, JSON and array readers raise many types on damage
            # A damaged offset makes a seek fail with EINVAL. Other failures are not the file's.
            is_io_error = isinstance(error, OSError) and error.errno != errno.EINVAL
            if is_io_error or isinstance(error, MemoryError | ImportError):
                raise
            raise InputError(f"{name} is damaged: {error!r:.200}.") from error
    _check_version(version, name)
    return saved
