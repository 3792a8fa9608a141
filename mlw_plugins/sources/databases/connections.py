"""Read-only connections, each of whose reads is a transaction of its own."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import quote

import pyarrow as pa

from mlw_plugins.common.errors import InputError, require
from mlw_plugins.common.privacy import hidden, private
from mlw_plugins.common.urls import without_secrets
from mlw_plugins.runtime.workers import Progress, with_progress
from mlw_plugins.sources.arrow import gathered
from mlw_plugins.sources.base import Source
from mlw_plugins.sources.databases.cells import arrow_batches, batches, held_types, read_infinity
from mlw_plugins.sources.databases.queries import dialect_name, with_placeholders
from mlw_plugins.sources.databases.spark import SparkDatabase, is_spark
from mlw_plugins.sources.names import check_unique_names
from mlw_plugins.sources.origin import Origin, with_origin
from mlw_plugins.sources.spool import spool

_CONNECT_SECONDS = 20
_DRIVERS = {"postgresql": "psycopg", "duckdb": "duckdb_engine"}
_EXAMPLES = "postgresql://user@host/database, sqlite:///file.db or duckdb:///file.duckdb"
_NO_TABLE = "The query gives no table. Give a statement such as 'select * from orders'."
_CATALOGUE = """SELECT CASE WHEN table_schema <> current_schema() THEN table_schema END, table_name
FROM information_schema.tables WHERE table_catalog = current_database()
AND table_schema NOT IN ('information_schema', 'pg_catalog') {} ORDER BY 1, 2"""
_NO_PARTITIONS = """AND (table_schema, table_name) NOT IN (SELECT nspname, relname
FROM pg_class JOIN pg_namespace ON relnamespace = pg_namespace.oid WHERE relispartition)"""


class Database(Protocol):
    """``dialect`` is sqlglot's name. Only SQLite takes a function, and only some engines tell their version."""

    dialect: str
    version: tuple[int, ...]

    def rows(self, query: str, parameters: Mapping[str, Any] | None = None, progress: Progress = False) -> Source: ...

    def cells(self, query: str) -> Sequence[Sequence[Any]]:
        """A few rows, as the driver gives them."""

    def types(self, query: str) -> dict[str, str]:
        """Its columns, with the engine's names for their types, if it gives any."""

    def tables(self) -> list[tuple[str | None, str]]:
        """Tables and views, each with its schema unless that is the default."""

    def add_function(self, name: str, function: Callable[..., Any]) -> None: ...


class Connections:
    """Connections to one URL are used again until the block ends. Any thread may open one."""

    def __init__(self) -> None:
        self._engines: dict[tuple[str, Path], Any] = {}
        self._lock = threading.Lock()

    def __enter__(self) -> "Connections":
        return self

    def __exit__(self, *_: object) -> None:
        for engine in self._engines.values():
            engine.dispose()

    @contextmanager
    def open(self, url: str, folder: Path = Path()) -> Iterator[Database]:
        """Errors are told without the password. Files are relative to ``folder``."""
        if is_spark(url):
            yield SparkDatabase(url)
            return
        sqlalchemy, address = require("sqlalchemy", "sql"), _address(url)
        shown, passwords = without_secrets(str(url)), [address.password, address.query.get("password")]
        action, cure = "reached", "Check the address and the login, and that the database is up."
        try:
            with self._lock:
                engine = self._engines[url, folder] = self._engines.get((url, folder)) or _engine(address, folder)
            with engine.connect() as connection:
                action, cure = "queried", "Check the query."
                yield _Connection(connection)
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


def _engine(address: Any, folder: Path) -> Any:
    sqlalchemy, backend = require("sqlalchemy", "sql"), address.get_backend_name()
    settings: dict[str, Any] = {"poolclass": sqlalchemy.NullPool}
    if backend in ("sqlite", "duckdb") and address.database not in (None, "", ":memory:"):
        if not (path := folder / Path(address.database).expanduser()).is_file():  # The driver would create it.
            raise InputError(f"There is no database at {path}. Write {backend}:///relative or {backend}:////absolute.")
        if backend == "sqlite":
            address = address.set(database=f"file:{quote(str(path.resolve()))}", query={"mode": "ro", "uri": "true"})
        else:
            address = address.set(database=str(path))
            settings = {"connect_args": {"read_only": True}, "max_overflow": -1}
    elif backend == "postgresql":
        waiting = {} if "connect_timeout" in address.query else {"connect_timeout": _CONNECT_SECONDS}
        settings = {"connect_args": waiting, "max_overflow": -1, "pool_pre_ping": True}
        settings["execution_options"] = {"postgresql_readonly": True}
    engine = sqlalchemy.create_engine(address, **settings)
    if engine.driver == "psycopg":
        sqlalchemy.event.listen(engine, "connect", read_infinity)
    return engine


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


class _Connection:
    def __init__(self, connection: Any) -> None:
        self._connection, self.dialect = connection, dialect_name(connection.dialect.name)
        self.version = tuple(connection.dialect.server_version_info or ())

    def rows(self, query: str, parameters: Mapping[str, Any] | None = None, progress: Progress = False) -> Source:
        """A cursor on the server hands them over batch by batch."""
        with self._tables(query, parameters) as (types, tables):
            empty = pa.table({name: pa.nulls(0) for name in types})
            source = spool(with_progress(gathered(tables, empty, 0), 0, "Batches", progress), "the query")
        return with_origin(source, Origin(self._connection.dialect.name, held_types(types)))

    def cells(self, query: str) -> Sequence[Sequence[Any]]:
        with self._result(query) as result:
            return list(result)

    def types(self, query: str) -> dict[str, str]:
        with self._result(query) as result:
            return _types(result)

    def tables(self) -> list[tuple[str | None, str]]:
        if self.dialect in ("postgres", "duckdb"):
            found = self.cells(_CATALOGUE.format(_NO_PARTITIONS * (self.dialect == "postgres")))
            return [(schema, name) for schema, name in found]
        inspector = require("sqlalchemy", "sql").inspect(self._connection)
        return [(None, name) for name in sorted([*inspector.get_table_names(), *inspector.get_view_names()])]

    def add_function(self, name: str, function: Callable[..., Any]) -> None:
        self._connection.connection.driver_connection.create_function(name, -1, function, deterministic=True)

    @contextmanager
    def _tables(
        self, query: str, parameters: Mapping[str, Any] | None
    ) -> Iterator[tuple[dict[str, str], Iterator[pa.Table]]]:
        if self.dialect == "duckdb" and not parameters:
            with self._reading():
                if (relation := self._connection.connection.dbapi_connection.sql(query)) is None:
                    raise InputError(_NO_TABLE)
                check_unique_names(relation.columns, "the query", "Rename them with AS.")
                types = dict(zip(relation.columns, map(str, relation.types), strict=True))
                yield types, arrow_batches(relation, types)
            return
        with self._result(query, parameters, stream_results=True) as result:
            yield (types := _types(result)), batches(result, types)

    @contextmanager
    def _result(self, query: str, parameters: Mapping[str, Any] | None = None, **options: Any) -> Iterator[Any]:
        connection, sqlalchemy = self._connection, require("sqlalchemy", "sql")
        with self._reading():
            if parameters:
                statement = sqlalchemy.text(with_placeholders(query, parameters, self.dialect)).bindparams(**parameters)
                result = connection.execute(statement, execution_options=options)
            else:
                result = connection.exec_driver_sql(query, execution_options=options | {"no_parameters": True})
            with result:
                if not result.returns_rows:
                    raise InputError(_NO_TABLE)
                yield result

    @contextmanager
    def _reading(self) -> Iterator[None]:
        connection, sqlalchemy = self._connection, require("sqlalchemy", "sql")
        try:
            yield
        except (connection.dialect.loaded_dbapi.Error, OSError) as error:  # From a read that went past SQLAlchemy.
            raise sqlalchemy.exc.DBAPIError(None, None, error) from None
        finally:
            connection.rollback()  # An open transaction would hold its locks, and keep old rows from being cleared.


def _types(result: Any) -> dict[str, str]:
    names = list(map(str, result.keys()))
    check_unique_names(names, "the query", "Rename them with AS.")
    own = (str(getattr(column, "type_display", column[1])) for column in result.cursor.description)
    return dict(zip(names, own, strict=True))
