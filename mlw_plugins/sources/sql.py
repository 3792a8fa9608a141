"""A query's rows as a sample."""

from collections.abc import Mapping
from typing import Any

from mlw_plugins.runtime.workers import Progress
from mlw_plugins.sources.base import Source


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
    from mlw_plugins.sources.databases.connections import Connections
    from mlw_plugins.sources.databases.queries import bare_query

    with Connections() as connections, connections.open(url) as database:
        return database.rows(bare_query(query, database.dialect), parameters, progress)
