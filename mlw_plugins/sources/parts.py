"""A table's parts one by one, for a reader who wants only the new ones, and who expects their columns to differ."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from mlw_plugins.common.errors import InputError
from mlw_plugins.sources.base import Mapped, Source
from mlw_plugins.sources.files import lake_rows, open_file

_TYPED = re.compile(r"\.(parquet|parq|pq|arrows?|feather|ipc)\b", re.IGNORECASE)
_NUMBERING = r"=.*|[\da-f-]{16,}|[\d_-]+"


@dataclass(frozen=True, eq=False)
class Part:
    """``stamp`` changes whenever its rows may have. ``is_typed`` is whether its format stores each column's type."""

    name: str
    stamp: str
    is_typed: bool
    opener: Callable[[], Source]

    def open(self) -> Source:
        return self.opener()


def list_parts(path: str, **file_format: Any) -> list[Part]:
    """A file is its own only part. Those of a Delta or Iceberg table are the files that its log lists."""
    from mlw_plugins.sources.readers import folders, lakes, stores

    root: Any = path if lakes.is_lake(path) else stores.locate(path)
    if lake := lakes.open_lake(root):
        return [Part(f"{root}/{n}", own, True, partial(lake_rows, lake, [n])) for n, (own, _) in lake.files.items()]
    try:
        places = folders.list_parts(root) if root.is_dir() else [root]
        stamps = [_stamp(place) if isinstance(place, Path) else place.version for place in places]
    except OSError as error:
        raise InputError(f"{root} cannot be read: {error.strerror or error}. Check the path and the file.") from error
    spelt = [{name: value[0].as_py() for name, value in keys.items()} for keys in folders.partitions(root, places)]
    return [
        Part(str(place), stamp, bool(_TYPED.search(place.name)), partial(_open, place, own, file_format))
        for place, stamp, own in zip(places, stamps, spelt, strict=True)
    ]


def table_names(path: str) -> dict[str, str]:
    """A name for each file or folder in a folder, with its own; or none, if they are named as one table's parts."""
    from mlw_plugins.sources.readers import lakes, stores

    if lakes.is_lake(path) or not (root := stores.locate(path)).is_dir() or lakes.open_lake(root):
        return {}
    found = [own.name for own in root.iterdir()] if isinstance(root, Path) else [f.below for f in root.contents()]
    names = sorted({name.partition("/")[0] for name in found if not name.startswith((".", "_", "~$"))})
    stems = [name.partition(".")[0] for name in names]
    if len({re.sub(_NUMBERING, "", stem) for stem in stems}) == 1 and (
        len(names) > 1 or stems[0] != re.sub(_NUMBERING, "", stems[0])
    ):
        return {}
    return {stem if stems.count(stem) == 1 else name: name for stem, name in zip(stems, names, strict=True)}


def _open(place: Any, spelt: dict[str, Any], file_format: dict[str, Any]) -> Source:
    """``spelt`` are the columns that its folders spell, as in year=2024."""
    source = open_file(place, **file_format)
    return Mapped(source, partial(_with_columns, spelt)) if spelt else source


def _with_columns(spelt: dict[str, Any], rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(**{name: value for name, value in spelt.items() if name not in rows})


def _stamp(path: Path) -> str:
    facts = path.stat()
    return f"{facts.st_size} {facts.st_mtime_ns}"
