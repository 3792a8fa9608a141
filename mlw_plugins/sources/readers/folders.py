"""A folder's parts as one table."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import TypeVar, cast
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from mlw_plugins.common.errors import InputError, input_error
from mlw_plugins.common.words import quoted
from mlw_plugins.sources.arrow import plain_type, reading
from mlw_plugins.sources.limits import check_columns
from mlw_plugins.sources.names import check_unique_names
from mlw_plugins.sources.readers.stores import Location, Stored

_LOGS = {"_delta_log": "a Delta", ".hoodie": "a Hudi", "metadata/*.metadata.json*": "an Iceberg"}
_LABELS = re.compile(r"__(index_level_\d+|null_dask_index)__")

Place = TypeVar("Place", bound=Location)
Partition = dict[str, pa.Array]  # Columns that folder names spell, as in year=2024, each with its one value.


def list_parts(folder: Place) -> list[Place]:
    """The sorted paths of the files under a folder, without hidden and empty ones."""
    paths, kinds = _stored_parts(folder) if isinstance(folder, Stored) else _local_parts(folder)
    for kind in kinds:
        raise input_error(
            f"{folder} holds files of {kind} table, among which are rows that were deleted or replaced.",
            "Export it as Parquet." if kind == "a Hudi" else "Name the table's own folder, so that its log is read.",
        )
    if not paths:
        raise InputError(f"The folder {folder} holds no Parquet file, nor any other. Name one that holds a table.")
    return cast(list[Place], sorted(paths, key=str))


def _local_parts(folder: Path) -> tuple[Sequence[Location], Iterator[str]]:
    """The parts, and the kinds of table whose log lies above or among them."""
    visited, paths = list(folder.resolve().parents), []
    for root, inner, names in os.walk(folder, onerror=_stop, followlinks=True):
        visited.append(Path(root))
        inner[:] = filter(_holds_parts, inner)
        paths += [Path(root, name) for name in filter(_is_part, names)]
    kinds = (kind for root in visited for log, kind in _LOGS.items() if any(root.glob(log)))
    return [path for path in paths if path.stat().st_size], kinds


def _stored_parts(folder: Stored) -> tuple[Sequence[Location], Iterator[str]]:
    files = {PurePosixPath(file.below): file for file in folder.contents() if file.size != 0}
    paths = [file for at, file in files.items() if _is_part(at.name) and all(map(_holds_parts, at.parts[:-1]))]
    names = {name for at in files for name in (at, *at.parents)}
    kinds = (kind for log, kind in _LOGS.items() if any(name.match(log) for name in names) or folder.lies_beside(log))
    return paths, kinds


def _is_part(name: str) -> bool:
    return not name.startswith((".", "_", "~$"))


def _holds_parts(name: str) -> bool:
    return name[0] not in "._" or "=" in name


def _folders_between(folder: Location, part: Location) -> Sequence[str]:
    return part.below.split("/")[:-1] if isinstance(part, Stored) else part.relative_to(str(folder)).parts[:-1]


def _stop(error: OSError) -> None:
    raise error


def partitions(folder: Location, paths: list[Location]) -> list[Partition]:
    """The columns that the folders above each part spell."""
    keys = [dict(name.split("=", 1) for name in _folders_between(folder, path) if "=" in name) for path in paths]
    columns = {}
    for name in dict.fromkeys(name for own in keys for name in own):
        texts = [own.get(name, "").replace("__HIVE_DEFAULT_PARTITION__", "") for own in keys]
        numbers = {int(text) for text in texts if re.fullmatch(r"-?\d{1,18}", text)}
        read = int if len(numbers) == len({*filter(None, texts)}) else unquote  # So 007 and 7 stay two.
        columns[unquote(name)] = pa.array([read(text) if text else None for text in texts]).dictionary_encode()
    return [{name: values.take([at]) for name, values in columns.items()} for at in range(len(paths))]


def shared_schema(
    schemas: list[pa.Schema], paths: list[Location], keys: list[Partition], may_differ: bool
) -> pa.Schema:
    """The schema that fits every part, with the partitions' columns."""
    types: dict[str, list[pa.DataType]] = {}
    for schema, path in zip(schemas, paths, strict=True):
        check_unique_names(schema.names, str(path))
        check_columns(max(len(schema), len(types)), path)
        odd = sorted(name for name in {*schema.names} ^ {*schemas[0].names} if not _LABELS.fullmatch(name))
        if odd and not may_differ:
            raise InputError(
                f"Only one of {paths[0]} and {path} has the column {quoted(odd)}. "
                "Keep only one table's files in the folder."
            )
        for field in schema:
            types.setdefault(field.name, []).append(plain_type(field.type))
    types = {name: own for name, own in types.items() if len(own) == len(paths) or not _LABELS.fullmatch(name)}
    spelt = [(name, value.type) for name, value in keys[0].items() if name not in types]  # Polars stores them too.
    with reading(paths[0], "read"):
        notes = schemas[0].pandas_metadata
        for column in notes["columns"] if notes else ():  # The first part's pandas types may not fit the others.
            if len(set(types.get(column.get("field_name"), ()))) != 1:
                column.update(numpy_type="object", pandas_type="object")
    fields = [*((name, _common_type(set(own))) for name, own in types.items()), *spelt]
    return pa.schema(fields, notes and {"pandas": json.dumps(notes)})


def _common_type(types: set[pa.DataType]) -> pa.DataType:
    if len(types := types - {pa.null()} or types) == 1:
        return types.pop()
    types = {kind.value_type if pa.types.is_dictionary(kind) else kind for kind in types}
    if all(pa.types.is_timestamp(kind) or pa.types.is_date(kind) for kind in types):
        return pa.timestamp("us", "UTC" if any(getattr(kind, "tz", None) for kind in types) else None)
    if pa.uint64() in types and any(map(pa.types.is_signed_integer, types)):
        return pa.large_string()  # No number holds both ends exactly.
    try:
        return pa.unify_schemas([pa.schema({"": kind}) for kind in types], promote_options="permissive").types[0]
    except pa.ArrowException:
        return pa.large_string()  # Numbers that turn into text are drift to report.


def conform(table: pa.Table, schema: pa.Schema, partition: Partition) -> pa.Table:
    """The part with the schema's columns and types."""
    columns = dict(zip(table.column_names, table.columns, strict=True))
    with reading("A part", "joined to the others", "Give each column one type."):
        for name, kind in zip(schema.names, schema.types, strict=True):
            if name not in columns:
                columns[name] = partition.get(name, pa.nulls(1, kind)).take(np.zeros(len(table), int))
            columns[name] = columns[name].cast(plain_type(columns[name].type)).cast(kind, safe=False)
        return pa.table([columns[name] for name in schema.names], schema=schema)
