"""Samples as the command names them: a path, a file's URL, or a database's URL with a query."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from mlw_cli.parameters import CSV_OPTIONS
from mlw_plugins import open_file, open_sql
from mlw_plugins.hosting import without_secrets

_DATABASES = (
    "postgres",
    "sqlite",
    "duckdb",
    "spark:",
    "sc:",
    "mysql",
    "mariadb",
    "mssql",
    "snowflake",
    "bigquery",
    "redshift",
    "databricks",
    "trino",
    "awsathena",
    "clickhouse",
)


class Inputs:
    def __init__(self, places: Sequence[Path | str], given: Mapping[str, Any], needs_query: bool = True) -> None:
        self.places = places
        self.paths = [place for place in places if isinstance(place, Path)]
        self.formats = [self._file_format(at, given) for at in range(len(places))]
        databases, queries = [at for at, place in enumerate(places) if is_database(place)], given["query"]
        if len(queries) != len(databases) and (queries or needs_query):
            raise click.UsageError(
                f"There are {len(databases)} database URL(s), such as postgresql://HOST/NAME, and {len(queries)} "
                "--query. Give one for each, the reference's first."
            )
        self.queries = dict(zip(databases, queries, strict=False))

    def open(self) -> list[Any]:
        return [
            open_sql(str(place), self.queries[at], progress=False) if at in self.queries else open_file(place, **form)
            for at, (place, form) in enumerate(zip(self.places, self.formats, strict=True))
        ]

    @property
    def names(self) -> list[Any]:
        """For reports, and so without a URL's login or parameters."""
        shown = [without_secrets(place) if isinstance(place, str) else place for place in self.places]
        return [self.queries.get(at) or place for at, place in enumerate(shown)]

    def _file_format(self, at: int, given: Mapping[str, Any]) -> dict[str, Any]:
        keywords = {}
        for option in CSV_OPTIONS:
            values = given[str(option.name)]
            if len(values) > len(self.places):
                raise click.UsageError(f"{option.opts[0]} is given {len(values)} times for {len(self.places)} file(s).")
            if values and (value := values[min(at, len(values) - 1)]) != "":
                keywords[str(option.name)] = "\t" if value in ("tab", r"\t") else value
        return keywords


def is_database(place: Path | str) -> bool:
    return isinstance(place, str) and place.startswith(_DATABASES)
