"""The file: a zip archive of one JSON manifest and some .npy arrays, replaced in a single step."""

import json
import os
import shutil
import uuid
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from mlw_plugins.errors import InputError

FORMAT = "mlw-plugins"
FORMAT_VERSION = 1

Location = str | os.PathLike[str] | BinaryIO

_MANIFEST = "manifest.json"
# What zipfile raises depends on which byte is wrong.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, RuntimeError, ValueError)


class StorageError(InputError):
    """Something cannot be saved or loaded. The message names the cause and the cure."""


def label(location: Location) -> str:
    return repr(os.fspath(location)) if isinstance(location, str | os.PathLike) else "The file"


def write_archive(location: Location, content: dict[str, Any], arrays: Sequence[np.ndarray]) -> None:
    manifest = {"format": FORMAT, "format_version": FORMAT_VERSION, "n_arrays": len(arrays), **content}
    opened = _replacing(Path(location)) if isinstance(location, str | os.PathLike) else nullcontext(location)
    try:
        with opened as file, zipfile.ZipFile(file, "w") as archive:
            # A bare ZipInfo has a fixed date, so equal contents give equal bytes.
            archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest, allow_nan=False), zipfile.ZIP_DEFLATED)
            for at, array in enumerate(arrays):
                with archive.open(zipfile.ZipInfo(f"{at}.npy"), "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, array, allow_pickle=False)
    except OSError as error:
        raise StorageError(
            f"{label(location)} cannot be written: {error.strerror or error}. Any earlier copy is unchanged."
        ) from error


def read_archive(location: Location) -> tuple[dict[str, Any], list[np.ndarray]]:
    try:
        opened = open(location, "rb") if isinstance(location, str | os.PathLike) else nullcontext(location)  # noqa: SIM115
    except OSError as error:
        raise StorageError(f"{label(location)} cannot be read: {error.strerror}. Give a file from save().") from error
    try:
        with opened as file, zipfile.ZipFile(file) as archive:
            manifest = json.loads(archive.read(_MANIFEST))
            _check_format(manifest, location)
            # Before any array is parsed, since a damaged shape could ask for any amount of memory.
            if member := archive.testzip():
                raise zipfile.BadZipFile(f"{member} fails its checksum")
            return manifest, [_read_array(archive, at) for at in range(manifest["n_arrays"])]
    except StorageError:
        raise
    except _DAMAGE as error:
        raise StorageError(
            f"{label(location)} is damaged, or was not written by save(): {error}. Restore it, or save it again."
        ) from error


def _check_format(manifest: Any, location: Location) -> None:
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise zipfile.BadZipFile("its manifest is another program's")
    if manifest["format_version"] > FORMAT_VERSION:
        raise StorageError(
            f"{label(location)} has format version {manifest['format_version']}, and this release reads up to "
            f"version {FORMAT_VERSION}. Upgrade mlw-plugins."
        )


def _read_array(archive: zipfile.ZipFile, at: int) -> np.ndarray:
    with archive.open(f"{at}.npy") as member:
        return np.lib.format.read_array(member, allow_pickle=False)


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    """A draft that takes the place of ``path`` once it is whole and on the disk."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name[:100]}.{uuid.uuid4().hex[:12]}.tmp")
    try:
        with draft.open("xb") as file:
            if path.is_file():
                shutil.copymode(path, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
