"""A folder's parts one by one, for a reader who wants only the new ones, and who expects their columns to differ."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlw_plugins.sources.base import Source
from mlw_plugins.sources.files import open_file
from mlw_plugins.sources.readers import folders


@dataclass(frozen=True, eq=False)
class Part:
    """``stamp`` changes whenever the file does."""

    name: str
    shown: str
    stamp: Any
    is_typed: bool
    spelt: dict[str, Any]
    file_format: dict[str, Any]

    def open(self) -> Source:
        return open_file(self.name, **self.file_format)


def list_parts(path: str, **file_format: Any) -> list[Part]:
    root = Path(path)
    paths = folders.list_parts(root) if root.is_dir() else [root]
    return [
        Part(str(p), str(p), [p.stat().st_size, p.stat().st_mtime_ns], p.suffix == ".parquet", {}, file_format)
        for p in paths
    ]
