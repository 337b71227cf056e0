"""The paths and file objects that `save` and `load` take."""

import errno
import gzip
import io
import os
import stat
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import lissom
from tests.synthetic_data import Y0, U

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


@pytest.fixture(scope="module")
def fit():
    return lissom.smoothing_spline(U, Y0, df=5)


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@posix_only
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666])
def test_an_existing_file_keeps_its_mode(mode, fit, tmp_path, monkeypatch):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch()
    target.chmod(mode)
    os.utime(target, (0, 0))
    link.symlink_to(target)
    modes_during_write = set()
    monkeypatch.setattr(
        os, "fsync", lambda _: modes_during_write.update(map(get_mode, tmp_path.iterdir()))
    )
    fit.save(link)
    assert modes_during_write == {get_mode(target)} == {mode}
    assert link.is_symlink()
    assert target.stat().st_mtime > 0
    assert lissom.load(target).df == fit.df


@posix_only
def test_a_new_file_follows_the_umask(fit, tmp_path):
    (tmp_path / "plain").touch()
    fit.save(tmp_path / "fit")
    assert get_mode(tmp_path / "fit") == get_mode(tmp_path / "plain")


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="needs root, to change owners")
def test_an_existing_file_keeps_its_owner_or_its_group_loses_access(fit, tmp_path, monkeypatch):
    def deny(*_):
        raise PermissionError

    (path := tmp_path / "fit").touch(0o640)
    os.chown(path, 1234, 4321)
    fit.save(path)
    assert (path.stat().st_uid, path.stat().st_gid, get_mode(path)) == (1234, 4321, 0o640)
    monkeypatch.setattr(os, "chown", deny)
    fit.save(path)
    assert get_mode(path) == 0o600


def test_a_read_only_file_is_not_replaced(fit, tmp_path, monkeypatch):
    (path := tmp_path / "fit").write_text("old")
    monkeypatch.setattr(os, "access", lambda *_: False)  # root may write to any file
    with pytest.raises(PermissionError):
        fit.save(path)
    assert path.read_text() == "old"


@posix_only
def test_only_a_regular_file_is_replaced(fit, tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    with pytest.raises(OSError, match=r"Not a regular file.*pipe"):
        fit.save(path)
    with pytest.raises(IsADirectoryError):
        fit.save(tmp_path)
    assert [entry.is_fifo() for entry in tmp_path.iterdir()] == [True]


@pytest.mark.parametrize(("open_file", "mode"), [(open, "wb"), (open, "ab"), (gzip.open, "wb")])
def test_file_objects(open_file, mode, fit, tmp_path):
    with open_file(tmp_path / "fit", mode) as file:
        fit.save(file)
        assert not file.closed
    with open_file(tmp_path / "fit", "rb") as file:
        assert_array_equal(lissom.load(file).fitted, fit.fitted)
        assert not file.closed


def test_a_pipe(fit):
    read_end, write_end = os.pipe()
    with ThreadPoolExecutor(1) as executor, open(read_end, "rb") as reader:
        future = executor.submit(lissom.load, reader)
        with open(write_end, "wb") as writer:
            fit.save(writer)
        assert_array_equal(future.result().fitted, fit.fitted)


def test_a_second_fit_in_a_file_is_not_read_as_the_first(fit):
    fit.save(buffer := io.BytesIO())
    assert lissom.load(buffer).df == fit.df
    with pytest.raises(ValueError, match="not a file of lissom"):
        lissom.load(io.BytesIO(buffer.getvalue() * 2))


@pytest.mark.parametrize("path", [io.StringIO(), None, 3])
def test_other_arguments_are_rejected(path, fit):
    for function in (fit.save, lissom.load):
        with pytest.raises(TypeError, match="path or a binary file object"):
            function(path)


@pytest.mark.parametrize("error", [MemoryError(), OSError(errno.EIO, "Input/output error")])
def test_a_system_error_is_not_reported_as_damage(error, fit, monkeypatch):
    def fail(*_, **__):
        raise error

    fit.save(buffer := io.BytesIO())
    monkeypatch.setattr(np.lib.format, "read_array", fail)
    with pytest.raises(type(error)):
        lissom.load(buffer)
