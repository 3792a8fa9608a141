"""Delta and Iceberg tables. Their logs say which files hold the rows, and a file that a log lists never changes."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from mlw_plugins.common.errors import InputError, require
from mlw_plugins.common.hashes import short_hash
from mlw_plugins.sources.arrow import gathered, reading
from mlw_plugins.sources.readers.stores import Location, Stored

_CATALOGUE = re.compile(r"iceberg://([^/]+)/(.+)")
_METADATA = re.compile(r"v?(\d+)(-[^/]*)?(\.gz)?\.metadata\.json")
_BATCH_ROWS = 50_000
_CURE = "Check that its log and its files are whole, and can be read with your credentials."

Batches = Callable[[], Iterable[pa.RecordBatch]]


@dataclass(frozen=True)
class Lake:
    """A table's latest version. Each of its ``files`` has a stamp, which changes if rows are deleted from it."""

    name: str
    schema: pa.Schema
    files: dict[str, tuple[str, Batches]]

    def tables(self, names: Iterable[str]) -> Iterator[pa.Table]:
        """At least one."""
        with reading(self.name, "read", _CURE):
            batches = chain.from_iterable(self.files[name][1]() for name in names)
            yield from gathered((pa.Table.from_batches([batch]) for batch in batches), self.schema.empty_table())


def is_lake(table: Any) -> bool:
    """Whether it is a table of deltalake's or pyiceberg's, or the name of one in an Iceberg catalogue."""
    if isinstance(table, str):
        return bool(_CATALOGUE.fullmatch(table))
    return type(table).__module__.startswith(("deltalake.", "pyiceberg.")) and hasattr(table, "schema")


def open_lake(table: Any) -> Lake | None:
    """From what `is_lake`, or from a `Location`, which gives None if no table lies there."""
    name = str(table) if isinstance(table, str | Path | Stored) else f"The {type(table).__name__}"
    if isinstance(table, Path | Stored) and not (table := _loader(table)):
        return None
    with reading(name, "read", _CURE):
        if isinstance(table, str) and (named := _CATALOGUE.fullmatch(table)):
            table = require("pyiceberg.catalog", "iceberg").load_catalog(named[1]).load_table(named[2])
        table = table() if isinstance(table, partial) else table
        schema, files = (_delta if type(table).__module__.startswith("deltalake") else _iceberg)(table)
    stamp = schema.to_string()
    return Lake(name, schema, {own: (short_hash([stamp, files[own][0]]), files[own][1]) for own in sorted(files)})


def _loader(place: Location) -> partial[Any] | None:
    url = str(place.resolve()) if isinstance(place, Path) else place.url.rstrip("/")
    if place.is_dir() and _names_in(place, "_delta_log"):
        return partial(require("deltalake", "delta").DeltaTable, url)
    names = _names_in(place, "metadata") if place.is_dir() else []
    versions = sorted((int(found[1]), name) for name in names if (found := _METADATA.fullmatch(name)))
    if versions and "version-hint.text" not in names:
        if len(versions) > 1 and versions[-1][0] == versions[-2][0]:
            raise InputError(
                f"Two writers have left a latest version in {place}, and only its catalogue knows which stands. "
                "Name the table as iceberg://CATALOGUE/NAMESPACE.TABLE."
            )
        url = f"{url}/metadata/{versions[-1][1]}"
    if versions or place.name.endswith(".metadata.json"):
        return partial(require("pyiceberg.table", "iceberg").StaticTable.from_metadata, url)
    return None


def _names_in(folder: Location, inner: str) -> list[str]:
    if isinstance(folder, Path):
        return [path.name for path in folder.glob(f"{inner}/*")]
    with folder.client() as store:
        return [key.rpartition("/")[2] for key in store.glob(f"{folder.key.rstrip('/')}/{inner}/*")]


def _delta(table: Any) -> tuple[pa.Schema, dict[str, tuple[Any, Batches]]]:
    protocol = table.protocol()
    if protocol.min_reader_version == 2 or {*(protocol.reader_features or ())} - {"timestampNtz"}:
        # With deletion vectors or renamed columns, deltalake reads only the whole table.
        def whole() -> pa.RecordBatchReader:
            return pa.RecordBatchReader.from_stream(table.scan())

        return whole().schema, {"": (table.version(), whole)}
    dataset = table.to_pyarrow_dataset()
    settings = {"schema": dataset.schema, "batch_size": _BATCH_ROWS, "batch_readahead": 1, "use_threads": False}
    return dataset.schema, {file.path: ("", partial(file.to_batches, **settings)) for file in dataset.get_fragments()}


def _iceberg(table: Any) -> tuple[pa.Schema, dict[str, tuple[Any, Batches]]]:
    from pyiceberg.io.pyarrow import ArrowScan

    scan = table.scan()
    reader = ArrowScan(table.metadata, table.io, scan.projection(), scan.row_filter)
    return scan.projection().as_arrow(), {
        task.file.file_path: (
            sorted(each.file_path for each in task.delete_files),
            partial(reader.to_record_batches, [task]),
        )
        for task in scan.plan_files()
    }
