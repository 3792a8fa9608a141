"""A Parquet file or folder, read a few thousand rows at a time whatever the size of its row groups."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlw_plugins.data.schema import quoted
from mlw_plugins.data.sources import Piece
from mlw_plugins.errors import InputError, require

_BATCH_CELLS = 2**18
_MOST_PAUSED = 8


@contextmanager
def _reading(path: Path | str) -> Iterator[Any]:
    arrow = require("pyarrow", "parquet")
    try:
        yield arrow
    except (arrow.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read as Parquet ({error}). Check that it was written whole.") from error


@dataclass(frozen=True, eq=False)
class _File:
    """``borders`` are the rows of the whole table at which this file's row groups start, and where the last ends."""

    path: str
    borders: np.ndarray
    partition: dict[str, Any]  # Columns that are spelt in the folder names, as in year=2024.

    def group_of(self, rows: Any) -> Any:
        return np.searchsorted(self.borders, rows, side="right") - 1

    def batches(self, groups: Sequence[int], names: Sequence[str] | None = None) -> Iterator[tuple[int, Any]]:
        """Small Arrow tables from these row groups, each with the row at which it starts."""
        parquet = require("pyarrow.parquet", "parquet")
        # Without these two settings, Arrow loads whole row groups.
        with _reading(self.path) as arrow, parquet.ParquetFile(self.path, buffer_size=2**16, pre_buffer=False) as file:
            if file.metadata.num_rows != self.borders[-1] - self.borders[0]:
                raise InputError(f"{self.path} has changed since it was opened. Open it again.")
            size = max(256, _BATCH_CELLS // file.metadata.num_columns)
            for group in groups:
                start = int(self.borders[group])
                for batch in file.iter_batches(size, [group], names, use_threads=False, use_pandas_metadata=True):
                    table = arrow.table(batch)
                    for name, value in self.partition.items():
                        table = table.append_column(name, arrow.repeat(value, len(batch)))
                    yield start, table
                    start += len(batch)


class _PausedReaders:
    """A row group can only be decoded from its start, so each piece goes on from where an earlier one stopped."""

    def __init__(self) -> None:
        self._paused: dict[int, tuple[Any, Iterator[tuple[int, Any]]]] = {}

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(self), ()  # Open files stay in their process.

    def read(self, file: _File, start: int, stop: int) -> list[Any]:
        at, table, batches = self._resume(file, start)
        tables = []
        while True:
            if at + len(table) > start:
                tables.append(table.slice(max(0, start - at), stop - max(start, at)))
            if at + len(table) >= stop:
                break
            at, table = next(batches)
        if stop < file.borders[-1]:
            self._paused[at] = table, batches
            for oldest in list(self._paused)[:-_MOST_PAUSED]:
                self._paused.pop(oldest, None)
        return tables

    def _resume(self, file: _File, start: int) -> tuple[int, Any, Iterator[tuple[int, Any]]]:
        group = file.group_of(start)
        for at in sorted(self._paused.copy(), reverse=True):
            # pop is atomic, so no two threads get the same reader.
            if file.borders[group] <= at <= start and (paused := self._paused.pop(at, None)):
                return at, *paused
        batches = file.batches(range(group, len(file.borders) - 1))
        return *next(batches), batches


@dataclass(frozen=True, eq=False)
class _Framer:
    """Turns Arrow tables into the DataFrame that pandas would have given for these rows."""

    empty: Any
    index: pd.RangeIndex | None  # None if the index is stored in columns.
    partitions: tuple[str, ...]

    def __call__(self, tables: list[Any], positions: np.ndarray) -> pd.DataFrame:
        with _reading("The table") as arrow:
            table = arrow.concat_tables(tables or [self.empty], promote_options="permissive")
            frame = table.to_pandas(use_threads=False)
        for name in self.partitions:
            frame[name] = frame[name].astype("category")
        if self.index is not None:
            frame.index = pd.Index(self.index.start + self.index.step * positions, name=self.index.name)
        return frame


@dataclass(frozen=True, eq=False)
class ParquetSource:
    files: tuple[_File, ...]
    framer: _Framer
    readers: _PausedReaders = field(default_factory=_PausedReaders)

    @property
    def n_rows(self) -> int:
        return int(self.files[-1].borders[-1])

    def piece(self, start: int, stop: int) -> Piece:
        stop = min(stop, self.n_rows)
        files = [file for file in self.files if max(start, file.borders[0]) < min(stop, file.borders[-1])]
        return partial(_load, files, self.readers, self.framer, start, stop)

    def take(self, positions: np.ndarray) -> pd.DataFrame:
        positions, tables = np.asarray(positions, dtype=np.int64), []
        for file in self.files:
            own = positions[slice(*np.searchsorted(positions, file.borders[[0, -1]]))]
            for start, table in file.batches(np.unique(file.group_of(own)).tolist()) if len(own) else ():
                if len(inside := own[slice(*np.searchsorted(own, [start, start + len(table)]))]):
                    tables.append(table.take(inside - start))
                if start + len(table) > own[-1]:
                    break
        return self.framer(tables, positions)

    def columns(self, names: Sequence[Hashable]) -> pd.DataFrame:
        stored = [str(name) for name in names if name not in self.framer.partitions]
        tables = [table for file in self.files for _, table in file.batches(range(len(file.borders) - 1), stored)]
        return self.framer(tables, np.arange(self.n_rows))[list(names)]


def _load(files: list[_File], readers: _PausedReaders, framer: _Framer, start: int, stop: int) -> pd.DataFrame:
    spans = [(file, max(start, int(file.borders[0])), min(stop, int(file.borders[-1]))) for file in files]
    return framer([table for span in spans for table in readers.read(*span)], np.arange(start, stop))


def open_parquet(path: Path) -> ParquetSource:
    """Only the files' footers are read here."""
    datasets = require("pyarrow.dataset", "parquet")
    files, n_rows = [], 0
    with _reading(path) as arrow:
        dataset = datasets.dataset(path.resolve(), format="parquet", partitioning="hive" if path.is_dir() else None)
        if not dataset.files:
            raise InputError(f"The folder {path} holds no Parquet file. Name a file, or a folder of Parquet files.")
        stored = next(dataset.get_fragments()).physical_schema.names
        partitions = [item for item in dataset.schema if item.name not in stored]
        for fragment in dataset.get_fragments():
            if odd := set(fragment.physical_schema.names) ^ set(stored):
                raise InputError(
                    f"Only one of {dataset.files[0]} and {fragment.path} has the column {quoted(sorted(odd))}. "
                    "Keep only one table's files in the folder."
                )
            keys = datasets.get_partition_keys(fragment.partition_expression)
            borders = np.cumsum([n_rows, *(group.num_rows for group in fragment.row_groups)])
            values = {item.name: arrow.scalar(keys.get(item.name), item.type) for item in partitions}
            files.append(_File(fragment.path, borders, values))
            n_rows = int(borders[-1])
    names = tuple(item.name for item in partitions)
    return ParquetSource(
        tuple(files), _Framer(dataset.schema.empty_table(), _range_index(dataset.schema, n_rows), names)
    )


def _range_index(schema: Any, n_rows: int) -> pd.RangeIndex | None:
    """pandas stores a RangeIndex as its ends alone, from which Arrow cannot restore a part."""
    for entry in (schema.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(entry, str):
            if entry in schema.names:
                return None
        elif len(index := pd.RangeIndex(entry["start"], entry["stop"], entry["step"], name=entry["name"])) == n_rows:
            return index
    return pd.RangeIndex(n_rows)
