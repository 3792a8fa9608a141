"""Where a table came from, which a filter must know to select the same rows there.

It travels in ``DataFrame.attrs``, and so survives slicing and joining. pandas copies those deeply at every step, so
they hold one string.
"""

import json
from functools import partial
from typing import Any, Literal, NamedTuple

import pandas as pd

from mlw_plugins.sources.base import InMemory, Mapped, Source

# What a database holds, where the cells that we read do not show it. Only a "float" can be NaN as well as null.
Held = Literal["float", "whole", "time", "interval", "binary", "json"]
_KEY = "mlw_origin"


class Origin(NamedTuple):
    dialect: str | None = None
    types: dict[str, Held] = {}  # noqa: RUF012 (never changed)


def with_origin(source: Source, origin: Origin) -> Source:
    mark = partial(_marked, json.dumps(origin))
    return InMemory(mark(source.raw)) if isinstance(source, InMemory) else Mapped(source, mark)


def origin_of(rows: Any) -> Origin:
    return Origin(*json.loads(getattr(rows, "attrs", {}).get(_KEY, "[]")))


def _marked(origin: str, table: pd.DataFrame) -> pd.DataFrame:
    table.attrs[_KEY] = origin
    return table
