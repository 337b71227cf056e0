"""Replacing a file atomically."""

import errno
import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replace_atomically(path: Path) -> Iterator[BinaryIO]:
    """Yield a temporary file that replaces `path`, with its permissions, once it is complete."""
    target = path.resolve()
    temporary_path = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        exists = _check_target(path)
        opener = partial(os.open, mode=0o600 if exists else 0o666)
        with open(temporary_path, "xb", opener=opener) as file:
            if exists:
                _copy_permissions(target, temporary_path)
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(target)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, str(path)) from None
    finally:
        with suppress(OSError):
            temporary_path.unlink()


def _check_target(path: Path) -> bool:
    """Return whether `path` exists, and raise unless it may be replaced."""
    try:
        mode = path.stat().st_mode
    except FileNotFoundError:
        return False
    if stat.S_ISDIR(mode):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
    if not stat.S_ISREG(mode):
        raise OSError(errno.EINVAL, "Not a regular file; open it and pass the file object")
    if not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    return True


def _copy_permissions(source: Path, destination: Path) -> None:
    """Copy the owner, group, mode and access control list, as far as the process may."""
    old, new = source.stat(), destination.stat()
    if old.st_gid != new.st_gid:
        try:
            os.chown(destination, -1, old.st_gid)
        except OSError:  # the group's permissions must not pass to another group
            with suppress(OSError):
                destination.chmod(stat.S_IMODE(old.st_mode) & ~stat.S_IRWXG)
            return
    with suppress(OSError):  # some file systems have no permissions
        shutil.copystat(source, destination)
        if old.st_uid != new.st_uid:
            os.chown(destination, old.st_uid, -1)
