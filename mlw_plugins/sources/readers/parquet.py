"""Parquet files, read a few thousand rows at a time whatever the size of their row groups."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from mlw_plugins.common.errors import InputError
from mlw_plugins.runtime.runners import Piece
from mlw_plugins.sources.arrow import from_arrow, reading
from mlw_plugins.sources.limits import check_columns
from mlw_plugins.sources.readers.folders import Partition, conform, shared_schema
from mlw_plugins.sources.readers.stores import Location, Stored

_BATCH_CELLS = 2**18
_MOST_PAUSED = 8
_FETCHED_BYTES = 2**24


def _open(path: Location, n_columns: int = 1) -> Any:
    import pyarrow.parquet as pq

    # Otherwise Arrow loads whole row groups, and Spark's 9999-12-31 wraps round to 1816.
    settings = {"buffer_size": 2**16, "pre_buffer": False, "coerce_int96_timestamp_unit": "us"}
    if isinstance(path, Stored):  # Each column has a buffer, and each filling of one is a request.
        size = int(np.clip(_FETCHED_BYTES // max(n_columns, 1), 2**16, 2**21))
        return pq.ParquetFile(path.ranges(), **settings | {"buffer_size": size})
    return pq.ParquetFile(path, **settings)


def read_whole(file: Any) -> pa.Table:
    return _open(file).read()


class _Paused(dict[int, Any]):
    """A row group can only be decoded from its start, so each piece goes on from where an earlier one stopped."""

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(self), ()  # Open files stay in their process.


@dataclass(frozen=True, eq=False)
class _File:
    path: Location
    borders: np.ndarray  # The rows of the whole table at which the row groups start, and where the last ends.
    partition: Partition

    def batches(self, groups: Sequence[int], schema: pa.Schema) -> Iterator[tuple[int, pa.Table]]:
        with reading(self.path, "read as Parquet"), _open(self.path, len(schema)) as file:
            if file.metadata.num_rows != self.borders[-1] - self.borders[0]:
                raise InputError(f"{self.path} has changed since it was opened. Open it again.")
            size, stored = max(256, _BATCH_CELLS // file.metadata.num_columns), file.schema_arrow.names
            for group in groups:
                start = int(self.borders[group])
                for batch in file.iter_batches(size, [group], sorted({*schema.names} & {*stored}), use_threads=False):
                    yield start, conform(batch, schema, self.partition)
                    start += len(batch)
                if start != self.borders[group + 1]:
                    raise InputError(f"{self.path} lacks rows that its footer lists. Write it again.")

    def read(self, rows: np.ndarray, schema: pa.Schema, paused: _Paused) -> Iterator[pa.Table]:
        groups = np.unique(np.searchsorted(self.borders, rows, side="right") - 1).tolist()
        near = [at for at in sorted(paused.copy(), reverse=True) if self.borders[groups[0]] <= at <= rows[0]]
        resumed = next(filter(None, (paused.pop(at, None) for at in near)), None)  # No two threads pop the same one.
        held, batches = resumed or ([], self.batches([*groups, *range(groups[-1] + 1, len(self.borders) - 1)], schema))
        for start, table in chain(held, batches):
            if len(inside := rows[slice(*np.searchsorted(rows, [start, start + len(table)]))]):
                yield table.take(inside - start)
            if start + len(table) > rows[-1]:
                break
        if rows[-1] + 1 < self.borders[-1]:
            paused[start] = [(start, table)], batches
            for oldest in list(paused)[:-_MOST_PAUSED]:
                paused.pop(oldest, None)


@dataclass(frozen=True, eq=False)
class ParquetSource:
    files: list[_File]
    schema: pa.Schema
    n_rows: int
    paused: _Paused = field(default_factory=_Paused)

    def piece(self, start: int, stop: int) -> Piece:
        files = [file for file in self.files if file.borders[0] < stop and start < file.borders[-1]]
        return partial(replace(self, files=files)._stretch, start, min(stop, self.n_rows))

    def _stretch(self, start: int, stop: int) -> pd.DataFrame:
        return self._frame(np.arange(start, stop), self.schema, self.paused)

    def take(self, positions: np.ndarray) -> pd.DataFrame:
        return self._frame(np.asarray(positions, dtype=np.int64), self.schema, _Paused())

    def columns(self, names: Sequence[Hashable]) -> pd.DataFrame:
        wanted = [*map(str, names), *self._index()]
        schema = pa.schema([item for item in self.schema if item.name in wanted], self.schema.metadata)
        return self._frame(np.arange(self.n_rows), schema, _Paused())[list(names)]

    def _index(self) -> list[Any]:
        return (self.schema.pandas_metadata or {}).get("index_columns", [])

    def _frame(self, positions: np.ndarray, schema: pa.Schema, paused: _Paused) -> pd.DataFrame:
        shares = [(file, positions[slice(*np.searchsorted(positions, file.borders[[0, -1]]))]) for file in self.files]
        tables = [table for file, rows in shares if len(rows) for table in file.read(rows, schema, paused)]
        frame = from_arrow(pa.concat_tables(tables or [schema.empty_table()]), "The Parquet table")
        if any(name in schema.names for name in self._index()):
            return frame
        for ends in self._index():  # pandas stores a RangeIndex as its ends, from which Arrow cannot restore a part.
            if isinstance(ends, dict) and len(range(ends["start"], ends["stop"], ends["step"])) == self.n_rows:
                return frame.set_axis(pd.Index(ends["start"] + ends["step"] * positions, name=ends["name"]))
        return frame.set_axis(positions)


def open_parquet(paths: list[Location], partitions: list[Partition]) -> ParquetSource:
    """Return the files as one source. Only their footers are read here."""
    files, schemas, n_rows = [], [], 0
    for path, partition in zip(paths, partitions, strict=True):
        with reading(path, "read as Parquet"), _open(path) as file:
            check_columns(file.metadata.num_columns, path)
            sizes = [file.metadata.row_group(at).num_rows for at in range(file.num_row_groups)]
            if min(sizes, default=0) < 0 or sum(sizes) != file.metadata.num_rows:
                raise ValueError("its counts of rows disagree")
            schemas.append(file.schema_arrow)
        files.append(_File(path.resolve(), np.cumsum([n_rows, *sizes]), partition))
        n_rows += sum(sizes)
    return ParquetSource(files, shared_schema(schemas, paths, partitions, may_differ=False), n_rows)
