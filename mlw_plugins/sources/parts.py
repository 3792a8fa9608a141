"""A folder's parts one by one, for a reader who wants only the new ones, and who expects their columns to differ."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mlw_plugins.common.errors import InputError
from mlw_plugins.sources.base import InMemory, Source
from mlw_plugins.sources.files import open_file

_TYPED = re.compile(r"\.(parquet|parq|pq|arrows?|feather|ipc)\b", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Part:
    """``stamp`` changes whenever the file does. ``spelt`` are the columns that its folders spell, as in year=2024."""

    place: Any
    stamp: str
    spelt: dict[str, Any]
    file_format: dict[str, Any]

    @property
    def name(self) -> str:
        return str(self.place)

    @property
    def is_typed(self) -> bool:
        """Whether its format stores each column's type."""
        return bool(_TYPED.search(self.place.name))

    def open(self) -> Source:
        source = open_file(self.place, **self.file_format)
        if not (self.spelt and source.n_rows):
            return source
        rows = source.take(np.arange(source.n_rows))
        return InMemory(rows.assign(**{name: value for name, value in self.spelt.items() if name not in rows}))


def list_parts(path: str, **file_format: Any) -> list[Part]:
    """A file is its own only part."""
    from mlw_plugins.sources.readers import folders, stores

    root = stores.locate(path)
    try:
        places = folders.list_parts(root) if root.is_dir() else [root]
        stamps = [_stamp(place) if isinstance(place, Path) else place.version for place in places]
    except OSError as error:
        raise InputError(f"{root} cannot be read: {error.strerror or error}. Check the path and the file.") from error
    spelt = [{name: value[0].as_py() for name, value in keys.items()} for keys in folders.partitions(root, places)]
    return [Part(*own, file_format) for own in zip(places, stamps, spelt, strict=True)]


def _stamp(path: Path) -> str:
    facts = path.stat()
    return f"{facts.st_size} {facts.st_mtime_ns}"
