"""Spark SQL as a database."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timezone
from typing import Any

from mlw_plugins.common.errors import InputError, require
from mlw_plugins.common.privacy import private
from mlw_plugins.common.urls import without_secrets
from mlw_plugins.runtime.workers import Progress
from mlw_plugins.sources.base import Source
from mlw_plugins.sources.names import check_unique_names
from mlw_plugins.sources.spark import from_spark, spark_cause


def is_spark(url: str) -> bool:
    return str(url).startswith(("spark://", "sc://"))


class SparkDatabase:
    """``spark://`` alone is the process's own session; ``spark://host:7077`` a master; ``sc://host`` Spark Connect."""

    dialect = "spark"
    version: tuple[int, ...] = ()

    def __init__(self, url: str) -> None:
        self._url, builder = url, require("pyspark.sql", "spark").SparkSession.Builder()
        with self._explained("reached"):
            if url != "spark://":
                builder = builder.remote(url) if url.startswith("sc://") else builder.master(url)
            self._session = builder.getOrCreate()

    def rows(self, query: str, parameters: Mapping[str, Any] | None = None, progress: Progress = False) -> Source:
        with self._explained("queried"):
            return from_spark(self._session.sql(query, parameters and dict(parameters)), "the query")

    def cells(self, query: str) -> Sequence[Sequence[Any]]:
        """PySpark gives an instant in this machine's zone, and does not say so."""
        with self._explained("queried"):
            frame = self._session.sql(query)
            kinds = [kind for _, kind in frame.dtypes]
            return [
                [
                    cell.astimezone(timezone.utc) if cell and kind == "timestamp" else cell
                    for cell, kind in zip(row, kinds, strict=True)
                ]
                for row in frame.collect()
            ]

    def types(self, query: str) -> dict[str, str]:
        with self._explained("queried"):
            types = self._session.sql(query).dtypes
        check_unique_names([name for name, _ in types], "the query", "Rename them with AS.")
        return dict(types)

    def tables(self) -> list[tuple[str | None, str]]:
        return sorted((None, row[1]) for row in self.cells("SHOW TABLES"))

    def add_function(self, name: str, function: Callable[..., Any]) -> None:
        raise NotImplementedError

    @contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        try:
            yield
        except (InputError, MemoryError):
            raise
        except Exception as error:
            cause, shown = private(spark_cause(error)).rstrip("."), without_secrets(self._url)
            raise InputError(f"{shown} cannot be {action}: {cause}. Check the address and the query.") from None
