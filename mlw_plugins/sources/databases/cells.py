"""A driver's rows as Arrow tables."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from mlw_plugins.sources.nested import container
from mlw_plugins.sources.origin import Held

ENDS = datetime(1, 1, 1), datetime(9999, 12, 31)  # What stands for infinity.
_FIRST_ROWS, _BATCH_CELLS = 20_000, 2**20
_SINGLE_FLOATS = ("float4", "FLOAT")
_HELD: dict[Held, str] = {  # psycopg's names are in lower case, and DuckDB's in upper.
    "json": r"jsonb?|JSON|.*\[\d*\]|(STRUCT|MAP)\(.*",
    "whole": r"int\d|\w*INT(EGER)?|DECIMAL.*",
    "interval": r"interval.*|INTERVAL",
    "binary": r"bytea|BLOB",
}
_PLAIN_IN_DUCKDB = re.compile(r"(TINY|SMALL|BIG)INT|INTEGER|FLOAT|DOUBLE|BOOLEAN|VARCHAR").fullmatch


def held_types(types: Mapping[str, str]) -> dict[str, Held]:
    return {name: kind for name, own in types.items() for kind, form in _HELD.items() if re.fullmatch(form, own)}


def arrow_batches(relation: Any, types: Mapping[str, str]) -> Iterator[pa.Table]:
    """DuckDB hands over whole columns, ten times as fast as cell by cell."""
    for batch in relation.to_arrow_reader(batch_rows(types)):
        pairs = zip(batch.columns, types.values(), strict=True)
        yield pa.table([_from_duckdb(cells, kind) for cells, kind in pairs], list(types))


def _from_duckdb(cells: pa.Array, type_name: str) -> pa.Array:
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):  # Infinity is the type's last number.
        kind = pa.timestamp("us", "UTC") if getattr(cells.type, "tz", None) else cells.type
        for end, is_beyond in (
            zip(ENDS, (pc.less, pc.greater), strict=True) if getattr(kind, "unit", "us") == "us" else ()
        ):
            last = pa.scalar(end if hasattr(kind, "unit") else end.date(), kind)
            cells = pc.if_else(is_beyond(cells.cast(kind), last), last, cells.cast(kind))
        return cells
    if pa.types.is_interval(cells.type):
        return pa.array(
            [own and 86_400 * (30 * own.months + own.days) + own.nanoseconds / 1e9 for own in cells.to_pylist()]
        )
    if type_name == "JSON":  # A scalar is itself, as psycopg gives it.
        return _column([own and json.loads(own) for own in cells.to_pylist()], type_name)
    return cells if _PLAIN_IN_DUCKDB(type_name) else _column(cells.to_pylist(), type_name)


def batch_rows(types: Mapping[str, str]) -> int:
    return max(1, _BATCH_CELLS // len(types))


def batches(result: Any, types: Mapping[str, str]) -> Iterator[pa.Table]:
    for rows in _fetched(result, batch_rows(types)):
        yield pa.table(list(map(_column, zip(*rows, strict=True), types.values())), list(types))


def read_infinity(connection: Any, _: object = None) -> None:
    """Have psycopg give the ends of the calendar, where it would refuse PostgreSQL's infinite times."""
    from psycopg.adapt import Loader
    from psycopg.pq import Format

    names: dict[str, Any] = {
        "date": datetime.date,
        "timestamp": datetime.replace,
        "timestamptz": partial(datetime.replace, tzinfo=timezone.utc),
    }
    oids = {connection.adapters.types[name].oid: convert for name, convert in names.items()}
    loaders = {oid: connection.adapters.get_loader(oid, Format.TEXT) for oid in oids}

    class Times(Loader):
        def __init__(self, oid: int, context: Any = None) -> None:
            self._load, self._ends = loaders[oid](oid, context).load, [*map(oids[oid], ENDS)]

        def load(self, data: Any) -> Any:
            return self._ends[data[0] != ord("-")] if data[-1] == ord("y") else self._load(data)

    for oid in oids:
        connection.adapters.register_loader(oid, Times)


def _fetched(result: Any, size: int) -> Iterator[Sequence[Any]]:
    rows = result.fetchmany(min(size, _FIRST_ROWS))
    while rows:
        yield rows
        rows = result.fetchmany(size)


def _column(cells: Sequence[Any], type_name: str) -> pa.Array:
    """Types go by the cells, since SQLite allows any of them in any column."""
    if type_name in _SINGLE_FLOATS:  # Python has only doubles, and the database's 0.1 is not theirs.
        return pa.array(cells, pa.float32())
    if not isinstance(next((cell for cell in cells if cell is not None), None), int | float | str | date | None):
        cells = list(map(_plain, cells))
    try:
        column = pa.array(cells)
    except (pa.ArrowException, OverflowError):
        column = None
    if column is None or pa.types.is_binary(column.type):
        return pa.array([None if cell is None else str(_plain(cell)) for cell in cells], pa.string())
    return column.cast(pa.timestamp("us", "UTC")) if getattr(column.type, "tz", None) else column


def _plain(cell: Any) -> Any:
    if isinstance(cell, Decimal):  # Long codes would be rounded into one another.
        return int(cell) if cell.is_finite() and abs(cell) > 2**53 and cell == int(cell) else float(cell)
    if isinstance(cell, timedelta):
        return cell.total_seconds()
    if isinstance(cell, bytes | memoryview):
        return cell.hex()
    if isinstance(cell, dict | list):
        return json.dumps(container(cell), default=_plain, ensure_ascii=False)
    return cell if isinstance(cell, int | float | str | date | None) else str(cell)
