"""Comparisons of cells with constants, and their text in SQL and in `DataFrame.query`."""

import keyword
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from mlw_plugins.common.errors import InputError
from mlw_plugins.storage import checks
from mlw_plugins.storage.kinds import stored

Constant = str | bool | int | float
_EXACT_DIGITS = 15


@stored("comparison")
@dataclass(frozen=True)
class Comparison:
    """``cast`` first turns the cells into text, or into numbers, among which the ``skipped`` texts become gaps."""

    column: str
    operator: Literal["<", "<=", ">", ">=", "in", "missing"]
    values: tuple[Constant, ...] = ()
    cast: Literal["text", "number"] | None = None
    skipped: tuple[str, ...] = ()

    def sql(self) -> str:
        cells = '"' + _without_nul(self.column).replace('"', '""') + '"'
        if self.cast == "text":
            cells = f"CAST({cells} AS TEXT)"
        elif self.cast == "number":
            if self.skipped:
                skipped = ", ".join(map(_sql_constant, self.skipped))
                cells = f"CASE WHEN CAST({cells} AS TEXT) NOT IN ({skipped}) THEN {cells} END"
            cells = f"CAST({cells} AS DOUBLE PRECISION)"
        constants = ", ".join(map(_sql_constant, self.values))
        if self.operator == "in":
            return f"{cells} = {constants}" if len(self.values) == 1 else f"{cells} IN ({constants})"
        return f"{cells} IS NULL" if self.operator == "missing" else f"{cells} {self.operator} {constants}"

    def query(self) -> str:
        cells = _query_name(self.column)
        if self.skipped:
            cells += f".mask({cells}.isin([{', '.join(map(_query_constant, self.skipped))}]))"
        cells += {"text": ".astype('string')", "number": ".astype('float64')", None: ""}[self.cast]
        constants = ", ".join(map(_query_constant, self.values))
        if self.operator == "in":
            return (
                f"{cells} == {constants}" if len(self.values) == 1 and not self.cast else f"{cells}.isin([{constants}])"
            )
        return f"{cells}.isna()" if self.operator == "missing" else f"{cells} {self.operator} {constants}"

    def _facts(self) -> checks.Facts:
        yield "values", self.values if self.operator == "in" else len(self.values) == (self.operator != "missing")


Clauses = tuple[tuple[Comparison, ...], ...]  # A row must pass at least one comparison of every clause.


@stored("filter")
@dataclass(frozen=True)
class Filter:
    """``obstacle`` says why there is none, if so."""

    clauses: Clauses = ()
    obstacle: str | None = None

    def sql(self) -> str:
        return self._written(Comparison.sql, " AND ", " OR ")

    def query(self) -> str:
        return self._written(Comparison.query, " and ", " or ")

    def _written(self, write: Callable[[Comparison], str], both: str, either: str) -> str:
        if self.obstacle:
            raise InputError(f"{self.obstacle} Use contains(rows) to select its rows.")
        texts = (either.join(map(write, clause)) for clause in self.clauses)
        return both.join(text if len(c) == 1 else f"({text})" for text, c in zip(texts, self.clauses, strict=True))

    def _facts(self) -> checks.Facts:
        yield "clauses", self.obstacle or (self.clauses and all(self.clauses))


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise InputError("A name or a value in this rule holds a NUL character, which SQL cannot. Use contains(rows).")
    return text


def _sql_constant(value: Constant) -> str:
    if isinstance(value, str):
        return "'" + _without_nul(value).replace("'", "''") + "'"
    if isinstance(value, float) and math.isinf(value):
        return "'Infinity'" if value > 0 else "'-Infinity'"
    text = repr(value).upper()
    # Without an exponent DuckDB reads a decimal, whose conversion to a float can miss the last bit.
    return text + "E0" if isinstance(value, float) and len(text) > _EXACT_DIGITS and "E" not in text else text


def _query_constant(value: Constant) -> str:
    """pandas looks for backticks and at signs before it parses, so text keeps none."""
    return repr(value).replace("`", r"\x60").replace("@", r"\x40")


def _query_name(name: str) -> str:
    """Which names work between backticks depends on the version of pandas, so it is asked."""
    if name.isascii() and name.isidentifier() and not keyword.iskeyword(name):
        return name
    table, values = pd.DataFrame({name: ["a", "b"]}), ("'a'", '"a"')  # A quote in the name may pair with a value's.
    try:
        if name.isprintable() and "`" not in name and all(len(table.query(f"`{name}` == {v}")) == 1 for v in values):
            return f"`{name}`"
    except Exception:  # Its parser fails in many ways.
        pass
    raise InputError(f"DataFrame.query cannot name the column {name!r}. Rename it, or use contains(rows).")
