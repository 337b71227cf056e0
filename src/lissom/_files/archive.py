"""A state as a zip file: `lissom.json` holds the tree, and a `.npy` member each array."""

import io
import json
import math
import zipfile
from functools import cache
from types import SimpleNamespace
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from lissom._files import key_codecs

HEADER = "lissom.json"


class UnknownFormatError(ValueError):
    """A file that is not a lissom archive, or is truncated."""


def write_archive(file: IO[bytes], version: int, state: Any) -> None:
    arrays: dict[int, tuple[str, Any]] = {}
    header = json.dumps({"format": version, "state": _to_json(state, arrays)}, allow_nan=False)
    # Without `seek`, zipfile writes sequentially, as compressed and append-only files require.
    stream: Any = SimpleNamespace(write=file.write, flush=file.flush)
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(HEADER, header)
        for name, array in arrays.values():
            with archive.open(name, "w", force_zip64=True) as member:
                npy.write_array(member, array, allow_pickle=False)


def _to_json(state: Any, arrays: dict[int, tuple[str, Any]]) -> Any:
    if isinstance(state, dict):
        return {key: _to_json(item, arrays) for key, item in state.items()}
    if isinstance(state, list):
        return [_to_json(item, arrays) for item in state]
    if isinstance(state, np.ndarray):
        if state.dtype.hasobject:
            return {"$keys": [key_codecs.encode_key(key) for key in state.tolist()]}
        return {"$array": arrays.setdefault(id(state), (f"{len(arrays)}.npy", state))[0]}
    if callable(state):
        raise TypeError(
            "A FunctionBasis cannot be saved, since loading a file must run no code from it. "
            "Use another basis; or keep the coefficients, or pickle the fit."
        )
    return {"$float": str(state)} if type(state) is float and not math.isfinite(state) else state


def read_archive(file: IO[bytes], max_version: int) -> tuple[int, Any]:
    """Return the format version, and the state unless the version exceeds `max_version`."""
    file = file if file.seekable() else io.BytesIO(file.read())
    start = file.tell()
    try:
        archive = zipfile.ZipFile(file)
    except zipfile.BadZipFile:
        raise UnknownFormatError from None
    with archive:
        # zipfile finds the last archive in a file, and would skip whatever precedes it.
        if HEADER not in archive.namelist() or archive.infolist()[0].header_offset > start:
            raise UnknownFormatError
        read_array = cache(lambda name: _read_array(archive, name))

        def decode_leaf(entry: dict[str, Any]) -> Any:
            if "$keys" in entry:
                return np.fromiter(map(key_codecs.decode_key, entry["$keys"]), object)
            if "$array" in entry:
                return read_array(entry["$array"])
            return float(entry["$float"]) if "$float" in entry else entry

        text = archive.read(HEADER)
        if (version := json.loads(text)["format"]) > max_version:
            return version, None
        return version, json.loads(text, object_hook=decode_leaf)["state"]


def _read_array(archive: zipfile.ZipFile, name: str) -> Any:
    with archive.open(name) as member:
        # Check the size first, so that a damaged shape cannot cause a MemoryError.
        is_version_1 = npy.read_magic(member) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0
        shape, _, dtype = read_header(member)
        expected_size = member.tell() + math.prod(shape) * dtype.itemsize
        if not dtype.hasobject and (size := archive.getinfo(name).file_size) != expected_size:
            raise ValueError(f"{name} has {size} bytes, expected {expected_size}")
        member.seek(0)
        return npy.read_array(member, allow_pickle=False)  # the last read verifies the checksum
