"""A query's rows, streamed through SQLAlchemy."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from mlw_plugins.common.errors import InputError, require
from mlw_plugins.common.privacy import hidden, private
from mlw_plugins.common.urls import without_secrets
from mlw_plugins.runtime.workers import Progress, with_progress
from mlw_plugins.sources.base import Source
from mlw_plugins.sources.names import check_unique_names
from mlw_plugins.sources.origin import Held, Origin, with_origin

if TYPE_CHECKING:
    import pyarrow as pa

_FIRST_ROWS, _BATCH_CELLS = 20_000, 2**20
_CONNECT_SECONDS = 20
_DRIVERS = {"postgresql": "psycopg", "duckdb": "duckdb_engine"}
_SINGLE_FLOATS = ("float4", "FLOAT")
_HELD: dict[Held, str] = {  # psycopg's names are in lower case, and DuckDB's in upper.
    "json": r"jsonb?|JSON|.*\[\d*\]|(STRUCT|MAP)\(.*",
    "whole": r"int\d|\w*INT(EGER)?|DECIMAL.*",
    "interval": r"interval.*|INTERVAL",
    "binary": r"bytea|BLOB",
}
_EXAMPLES = "postgresql://user@host/database, sqlite:///file.db or duckdb:///file.duckdb"


def open_sql(url: str, query: str, *, parameters: Mapping[str, Any] | None = None, progress: Progress = None) -> Source:
    """Run a query once, and return its rows as a sample for `detect` or `monitor`.

    Rows arrive in batches and wait in temporary files, so memory stays bounded. Nothing is committed.
    Positions count in the order returned; add ``ORDER BY`` to keep it, and so the answer, from run to run.

    Parameters
    ----------
    url
        A SQLAlchemy URL, such as "postgresql://user@host/database", "sqlite:///file.db" or "duckdb:///file.duckdb".
    query, parameters
        A ``SELECT`` statement, and the values to bind where it says ``:name``.
    progress
        As in `Options`. It counts batches, whose total is not known and is given as 0.
    """
    with connect(url) as connection:
        return read_rows(connection, statement(query, parameters), progress)


def statement(query: str, parameters: Mapping[str, Any] | None = None) -> Any:
    """Return the query in a form that can also stand in brackets, as part of another."""
    sqlalchemy = require("sqlalchemy", "sql")
    if not isinstance(query, str) or len(query.split()) < 2:
        raise InputError(f"The query is {query!r}. Give a statement such as 'select * from orders'.")
    text = query.strip().rstrip(";") + "\n"  # A comment on the last line would swallow the bracket.
    return sqlalchemy.text(text).bindparams(**parameters) if parameters else sqlalchemy.text(text.replace(":", r"\:"))


@contextmanager
def connect(url: str, folder: Path = Path()) -> Iterator[Any]:
    """Yield a read-only connection, whose errors are told without the password. Files are relative to ``folder``."""
    sqlalchemy = require("sqlalchemy", "sql")
    address = _address(url)
    shown, backend = without_secrets(str(url)), address.get_backend_name()
    passwords = [address.password, address.query.get("password")]
    arguments: dict[str, Any] = {}
    if backend in ("sqlite", "duckdb") and address.database not in (None, "", ":memory:"):
        if not (path := folder / Path(address.database).expanduser()).is_file():  # The driver would create it.
            raise InputError(f"There is no database at {path}. Write {backend}:///relative or {backend}:////absolute.")
        if backend == "sqlite":
            address = address.set(database=f"file:{quote(str(path.resolve()))}", query={"mode": "ro", "uri": "true"})
        else:
            address, arguments = address.set(database=str(path)), {"read_only": True}
    elif backend == "postgresql" and "connect_timeout" not in address.query:
        arguments = {"connect_timeout": _CONNECT_SECONDS}
    action, cure = "reached", "Check the address and the login, and that the database is up."
    try:
        engine = sqlalchemy.create_engine(address, poolclass=sqlalchemy.NullPool, connect_args=arguments)
        with engine.connect() as connection:
            action, cure = "queried", "Check the query."
            yield connection.execution_options(postgresql_readonly=True) if backend == "postgresql" else connection
    except sqlalchemy.exc.NoSuchModuleError:
        raise InputError(f"No driver for {shown} is installed. Install its dialect, or use {_EXAMPLES}.") from None
    except sqlalchemy.exc.SQLAlchemyError as error:
        said = getattr(error, "orig", None) or error
        withheld = f"{type(said).__name__}, whose words are withheld since they may quote a cell"
        cause = private(said, withheld) if action == "queried" else hidden(str(said))
        cause = " ".join(cause.split("\n\n")[0].split("\nLINE")[0].split())
        for password in filter(None, passwords):
            cause = cause.replace(password, "***")
        raise InputError(f"{shown} cannot be {action}: {cause[:400].rstrip('.')}. {cure}") from None


def _address(url: str) -> Any:
    sqlalchemy = require("sqlalchemy", "sql")
    try:
        address = sqlalchemy.make_url(url)
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise InputError(f"The database's URL cannot be read. Write it like {_EXAMPLES}.") from None
    # What looks like the host is then a part of the password, which the driver's errors would quote.
    if "@" in (address.host or "") or (address.password and "@" in (address.database or "")):
        raise InputError("The database's URL holds more than one @. In a password, write it as %40.")
    name = "postgresql" if address.drivername == "postgres" else address.drivername
    if name in _DRIVERS:
        require(_DRIVERS[name], "sql")
    return address.set(drivername="postgresql+psycopg") if name == "postgresql" else address


def read_rows(connection: Any, select: Any, progress: Progress = False) -> Source:
    """Return a statement's rows, which a cursor on the server hands over batch by batch."""
    from mlw_plugins.sources.spool import spool

    with connection.execute(select.execution_options(stream_results=True)) as result:
        names, types = column_names(result), list(map(_type_name, result.cursor.description))
        source = spool(with_progress(_batches(result, names, types), 0, "Batches", progress), "the query")
    held = {name: kind for name, own in zip(names, types, strict=True) if (kind := _held(own))}
    return with_origin(source, Origin(connection.dialect.name, held))


def _type_name(column: Any) -> str:
    """As psycopg or DuckDB gives it. SQLite gives none."""
    return str(getattr(column, "type_display", column[1]))


def _held(type_name: str) -> Held | None:
    return next((kind for kind, pattern in _HELD.items() if re.fullmatch(pattern, type_name)), None)


def column_names(result: Any) -> list[str]:
    names = list(map(str, result.keys()))
    check_unique_names(names, "the query", "Rename them with AS.")
    return names


def _batches(result: Any, names: list[str], types: list[str]) -> Iterator["pa.Table"]:
    import pyarrow as pa

    size = max(1, _BATCH_CELLS // len(names))
    if not (rows := result.fetchmany(min(size, _FIRST_ROWS))):
        yield pa.table({name: pa.nulls(0) for name in names})
    while rows:
        yield pa.table(list(map(_column, zip(*rows, strict=True), types)), names)
        rows = result.fetchmany(size)


def _column(cells: Sequence[Any], type_name: str) -> "pa.Array":
    """Types go by the cells, since SQLite allows any of them in any column."""
    import pyarrow as pa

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
        return json.dumps(cell, default=str, ensure_ascii=False)
    return cell if isinstance(cell, int | float | str | date | None) else str(cell)
