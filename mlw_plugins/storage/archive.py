"""The file: a zip archive of one JSON manifest and some .npy arrays, replaced in a single step."""

import ast
import json
import math
import os
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from mlw_plugins.common.errors import InputError, MissingExtraError
from mlw_plugins.storage.atomic import replacing

FORMAT = "mlw-plugins"
FORMAT_VERSION = 1

Location = str | os.PathLike[str] | BinaryIO

_MANIFEST = "manifest.json"
_FREE_BYTES, _MOST_GROWTH = 2**26, 200  # A file may unpack to this much, and beyond it to so many times its size.
_HEADER_BYTES = 10_000  # NumPy's own limit.
_SMALL_BYTES = 2**22
_header = lru_cache(256)(ast.literal_eval)
_DTYPE = re.compile(r"[<>|]([biufcSUV]\d+|[mM]8(\[([1-9]\d{0,8})?[a-zA-Z]+\])?)")


class StorageError(InputError):
    """Something cannot be saved or loaded. The message names the cause and the cure."""


class Contents(NamedTuple):
    manifest: dict[str, Any]
    arrays: list[np.ndarray]
    n_bytes: int


def label(location: Location) -> str:
    return repr(os.fspath(location)) if isinstance(location, str | os.PathLike) else "The file"


def write_archive(location: Location, content: dict[str, Any], arrays: Sequence[np.ndarray]) -> None:
    manifest = {"format": FORMAT, "format_version": FORMAT_VERSION, "n_arrays": len(arrays), **content}
    text = json.dumps(manifest, allow_nan=False)
    compression = zipfile.ZIP_DEFLATED if len(text) <= _FREE_BYTES else zipfile.ZIP_STORED
    try:
        if isinstance(location, str | os.PathLike):
            Path(location).resolve().parent.mkdir(parents=True, exist_ok=True)
        target = replacing(location) if isinstance(location, str | os.PathLike) else nullcontext(location)
        with target as file, zipfile.ZipFile(file, "w") as archive:
            # A bare ZipInfo has a fixed date, so equal contents give equal bytes.
            archive.writestr(zipfile.ZipInfo(_MANIFEST), text, compression)
            for at, array in enumerate(arrays):
                with archive.open(zipfile.ZipInfo(f"{at}.npy"), "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, array, allow_pickle=False)
    except OSError as error:
        raise StorageError(
            f"{label(location)} cannot be written: {error.strerror or error}. Any earlier copy is unchanged."
        ) from error


@contextmanager
def as_storage_error(location: Location, advice: str = "Restore it, or save it again.") -> Iterator[None]:
    """What a parser or a constructor raises depends on which byte is wrong."""
    try:
        yield
    except (StorageError, MissingExtraError):
        raise
    except Exception as error:
        cause = ascii(str(error)[:300] or type(error).__name__)[1:-1].rstrip(".")  # It may quote the file.
        raise StorageError(f"{label(location)} is damaged, or was not written by save(): {cause}. {advice}") from error


def read_archive(location: Location) -> Contents:
    try:
        opened = open(location, "rb") if isinstance(location, str | os.PathLike) else nullcontext(location)  # noqa: SIM115
    except OSError as error:
        raise StorageError(f"{label(location)} cannot be read: {error.strerror}. Give a file from save().") from error
    with as_storage_error(location), opened as file, zipfile.ZipFile(file) as archive:
        n_bytes = sum(member.file_size for member in archive.infolist())
        if n_bytes > _FREE_BYTES + _MOST_GROWTH * file.seek(0, os.SEEK_END):
            raise ValueError(f"it would unpack to {n_bytes:,} bytes, over {_MOST_GROWTH} times its size")
        # zipfile puts no limit on what it decompresses by other methods, or in a read of no stated size.
        if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in archive.infolist()):
            raise ValueError("it is compressed by another method than deflate")
        with archive.open(_MANIFEST) as member:
            manifest = json.loads(member.read(archive.getinfo(_MANIFEST).file_size))
        _check_format(manifest, location)
        return Contents(manifest, [_read_array(archive, f"{at}.npy") for at in range(manifest["n_arrays"])], n_bytes)


def _check_format(manifest: Any, location: Location) -> None:
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise zipfile.BadZipFile("its manifest is another program's")
    if manifest["format_version"] > FORMAT_VERSION:
        raise StorageError(
            f"{label(location)} has format version {manifest['format_version']}, and this release reads up to "
            f"version {FORMAT_VERSION}. Upgrade mlw-plugins."
        )


def plain_dtype(description: Any) -> np.dtype:
    """Objects would be pointers made from the file's bytes, and a time unit such as [s/0] crashes NumPy's parser."""
    if isinstance(description, list):
        for field in description:
            plain_dtype(field[1])
    elif not _DTYPE.fullmatch(description):
        raise ValueError(f"it has data of type {description!r}")
    return np.lib.format.descr_to_dtype(description)


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    """NumPy allocates what the header asks for, so that is checked first. Reading to the end tests the checksum."""
    with archive.open(name) as member:
        major, _ = np.lib.format.read_magic(member)
        length = int.from_bytes(member.read(2 if major == 1 else 4), "little")
        header = _header(member.read(min(length, _HEADER_BYTES)).decode("utf-8" if major == 3 else "latin-1"))
        shape, dtype = tuple(map(int, header["shape"])), plain_dtype(header["descr"])
        if member.tell() + (n_bytes := math.prod(shape) * dtype.itemsize) != archive.getinfo(name).file_size:
            raise ValueError(f"{name} is not of the size that its header states")
        if 0 < n_bytes <= _SMALL_BYTES and not header["fortran_order"]:  # NumPy would parse the header again.
            array = np.frombuffer(bytearray(member.read(n_bytes)), dtype).reshape(shape)
        else:
            member.seek(0)
            array = np.lib.format.read_array(member, allow_pickle=False)
    if array.dtype.kind == "U" and np.frombuffer(array.tobytes(), f"{array.dtype.str[0]}u4").max(initial=0) > 0x10FFFF:
        raise ValueError(f"{name} holds text that is not Unicode")
    return array
