"""Files that are truncated, foreign, newer or inconsistent."""

import io
import json
import pickle
import re
import traceback
import warnings
import zipfile
from collections import Counter

import numpy as np
import pytest

import lissom
from tests.files.fixtures import DIRECTORY, SAVED, get_outputs
from tests.synthetic_data import Y0, U


def read_members(name):
    with zipfile.ZipFile(DIRECTORY / "format-1" / f"{name}.lissom") as archive:
        return {member: archive.read(member) for member in archive.namelist()}


def write_zip(path, contents):
    with zipfile.ZipFile(path, "w") as archive:
        for member, content in contents.items():
            archive.writestr(member, content)
    return path


def encode_array(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def test_truncated_and_foreign_files(tmp_path):
    original = (DIRECTORY / "format-1" / "spline.lissom").read_bytes()
    np.savez(other := io.BytesIO(), x=np.ones(3))
    for content in (
        b"",
        original[:100],
        original[:-1],
        b"x,y\n",
        pickle.dumps(1),
        other.getvalue(),
    ):
        (tmp_path / "file").write_bytes(content)
        with pytest.raises(lissom.InputError, match="not a file of lissom, or it is truncated"):
            lissom.load(tmp_path / "file")


def test_a_flipped_bit(tmp_path):
    original = (DIRECTORY / "format-1" / "spline.lissom").read_bytes()
    offset = original.index(read_members("spline")["1.npy"]) + 200
    (tmp_path / "file").write_bytes(
        original[:offset] + bytes([original[offset] ^ 1]) + original[offset + 1 :]
    )
    with pytest.raises(lissom.InputError, match=r"damaged.*CRC"):
        lissom.load(tmp_path / "file")


def test_a_newer_format(tmp_path):
    path = write_zip(tmp_path / "file", {"lissom.json": json.dumps({"format": 99, "other": 1})})
    with pytest.raises(lissom.InputError, match=r"format 99.*Upgrade lissom"):
        lissom.load(path)


def test_an_array_of_objects_is_not_unpickled(tmp_path):
    path = write_zip(
        tmp_path / "file", read_members("spline") | {"0.npy": encode_array(np.array([{}], object))}
    )
    with pytest.raises(lissom.InputError, match="allow_pickle=False"):
        lissom.load(path)


def mutate_array(array):
    yield from (array[:-1], array[:0], np.concatenate([array, array]), array[None])
    if array.dtype.kind in "fi":
        yield from (
            array[::-1],
            -1 - array,
            np.zeros_like(array),
            array + 100,
            array.astype(np.float32),
        )
    if array.dtype.kind == "f":
        yield from (np.full_like(array, np.nan), np.full_like(array, np.inf))
    for name in array.dtype.names or ():
        (other := array.copy())[name] += 1
        yield other


def mutate_tree(tree):
    if isinstance(tree, dict):
        for key, item in tree.items():
            yield from (tree | {key: other} for other in mutate_tree(item))
    elif isinstance(tree, list):
        yield from (tree[:-1], tree + tree)
        for k, item in enumerate(tree[:3]):
            yield from ([*tree[:k], other, *tree[k + 1 :]] for other in mutate_tree(item))
    elif type(tree) in (int, float):
        yield from (tree + 1, -1, 10**6)
    elif type(tree) is bool:
        yield not tree


def mutate_members(contents):
    for member, content in contents.items():
        if member.endswith(".npy"):
            others = map(encode_array, mutate_array(np.load(io.BytesIO(content))))
        else:
            others = map(json.dumps, mutate_tree(json.loads(content)))
        yield from (contents | {member: other} for other in others)


# The other fixtures hold the same kinds of record.
DISTINCT_FIXTURES = [n for n in SAVED if (DIRECTORY / "format-1" / f"{n}.lissom").exists()][:13]
# In format 1, the arrays whose length no other field determines, or that have two valid lengths.
VARIABLE_LENGTH_FIELDS = {"_knots", "knots", "order", "offset", "mapping", "penalties", "bridge"}


@pytest.mark.parametrize("name", DISTINCT_FIXTURES)
@pytest.mark.slow
def test_an_array_of_the_wrong_length_is_rejected(name):
    contents = read_members(name)
    fields = re.findall(r'"(\w+)": \[?{"\$array": "([\d.npy]+)"', contents["lissom.json"].decode())
    assert len(fields) > 5
    for field, member in fields:
        array = np.load(io.BytesIO(contents[member]))
        if len(array) and field not in VARIABLE_LENGTH_FIELDS:
            file = write_zip(io.BytesIO(), contents | {member: encode_array(array[:-1])})
            with pytest.raises(lissom.InputError, match="is damaged"):
                lissom.load(file)


@pytest.mark.slow
@pytest.mark.parametrize("name", DISTINCT_FIXTURES)
def test_inconsistent_states_reach_no_kernel(name):
    """A state that loads may hold other numbers, but must pass the kernels' argument checks."""
    outcomes = Counter()
    for contents in mutate_members(read_members(name)):
        try:
            saved = lissom.load(write_zip(io.BytesIO(), contents))
        except ValueError:
            outcomes["rejected"] += 1
            continue
        with warnings.catch_warnings(action="ignore"):
            try:
                get_outputs(saved)
                outcomes["evaluated"] += 1
            except ValueError as error:
                if not traceback.extract_tb(error.__traceback__)[-1].filename.endswith(".py"):
                    raise
                outcomes["failed"] += 1
    assert outcomes["rejected"] > 20
    assert outcomes["evaluated"] > 5 * outcomes["failed"]


@pytest.mark.parametrize("method", [lissom.smoothing_spline, lissom.local_regression])
@pytest.mark.parametrize("rejected", [0, np.nan])
def test_robust_weights_that_leave_no_curve(method, rejected, tmp_path):
    fit = method(U, Y0, robust_iterations=1)
    fit._curves.robust_weights[1:] = rejected
    fit.save(tmp_path / "file")
    with pytest.raises(lissom.InputError, match="damaged"):
        lissom.load(tmp_path / "file")


def test_a_damaged_shape_is_not_allocated(tmp_path):
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**15,)}
    np.lib.format.write_array_header_1_0(buffer := io.BytesIO(), header)
    path = write_zip(tmp_path / "file", read_members("spline") | {"0.npy": buffer.getvalue()})
    with pytest.raises(lissom.InputError, match=r"damaged.*0.npy has 128 bytes"):
        lissom.load(path)
