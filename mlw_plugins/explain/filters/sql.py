"""Comparisons as sqlglot's expressions. It quotes and spells them; here we allow for what each engine means."""

import json
import math
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

from sqlglot import Dialects, exp

from mlw_plugins.common.errors import InputError, bad_value
from mlw_plugins.explain.filters.comparison import Comparison, Constant
from mlw_plugins.sources.databases.queries import dialect_name

Node = Any  # sqlglot has renamed its base class between the supported versions.

_DIALECTS = {dialect.value for dialect in Dialects} - {""}
_SPARKS = ("spark", "spark2", "databricks", "hive")
_TRINOS = ("trino", "presto", "athena")
_NAN_EQUALS_ITSELF = ("postgres", "redshift", "snowflake")
_HAS_NAN = (*_NAN_EQUALS_ITSELF, "duckdb", "bigquery", "clickhouse", *_SPARKS[:3], *_TRINOS)
_OPERATORS = {"<": exp.LT, "<=": exp.LTE, ">": exp.GT, ">=": exp.GTE}
_CHANGES = {"upper": exp.Upper, "lower": exp.Lower, "trim": exp.Trim}
_EXACT_DIGITS = 15
_YEAR = 360 * 86_400  # As PostgreSQL compares intervals. Its driver reads a year as five days more.


def write_sql(clauses: Sequence[Sequence[Comparison]], asked: str | None, source: str | None) -> str:
    """Without a dialect, or with a source that sqlglot lacks, it runs in DuckDB, SQLite and PostgreSQL alike."""
    name = str(source if asked is None else asked).lower()
    dialect = dialect_name(name)
    if asked is not None and dialect not in _DIALECTS:
        raise bad_value("dialect", asked, f"Use one of {', '.join(sorted(_DIALECTS))}.")
    builder = _Builder(dialect if dialect in _DIALECTS else None)
    parts = [exp.or_(*map(builder.condition, clause), copy=False) for clause in clauses]
    whole = exp.and_(*parts, copy=False) if parts else exp.true()
    # Users add conditions of their own, and AND binds more tightly.
    return (exp.paren(whole, copy=False) if isinstance(whole, exp.Or) else whole).sql(builder.dialect or "postgres")


class _Builder:
    def __init__(self, dialect: str | None) -> None:
        self.dialect = dialect

    def condition(self, part: Comparison) -> Node:
        if "\0" in part.column:
            raise InputError(f"SQL cannot name the column {part.column!r}. Rename it, or use contains(rows).")
        column = exp.column(part.column, quoted=True)
        may_be_nan = part.held == "float" and self.dialect in _HAS_NAN
        if part.operator == "missing":
            gaps: list[Node] = [column.is_(exp.null())]
            gaps += [self._is_nan(column)] if may_be_nan else []
            gaps += [self._json(column).eq(self._json_constant("null"))] if self._is_json(part) else []
            return exp.or_(*gaps)
        if part.operator == "changed by":
            return column.neq(_CHANGES[str(part.values[0])](this=column.copy()))
        cells, values = self._cells(column, part), [self._constant(value, part) for value in part.values]
        if part.operator == "within":
            spans = zip(values[::2], values[1::2], strict=True)
            return exp.or_(*(exp.and_(cells >= start, cells < end) for start, end in spans))
        if part.operator == "in":
            if self._is_json(part):
                cells, values = self._json(column), [self._json_constant(_json_text(value)) for value in part.values]
            return cells.eq(values[0]) if len(values) == 1 else cells.isin(*values, copy=False)
        compared = _OPERATORS[part.operator](this=cells, expression=values[0])
        # Most engines put NaN above every number.
        return exp.and_(compared, self._is_nan(column, False)) if may_be_nan and ">" in part.operator else compared

    def _cells(self, column: Node, part: Comparison) -> Node:
        if part.held == "time":
            return self._time(column, part) if self.dialect == "sqlite" or part.cast == "text" else column
        if part.held == "interval":
            if self.dialect == "sqlite":
                raise InputError(f"SQLite has no type for the durations in {part.column!r}. Use contains(rows).")
            if self.dialect == "postgres" and max(abs(float(value)) for value in part.values) >= _YEAR:
                years = exp.Extract(this=exp.var("YEAR"), expression=column.copy())
                return column + years * exp.Interval(this=exp.Literal.string("5"), unit=exp.var("DAY"))
            return column
        if part.cast == "text":
            return exp.cast(column, "text")
        if part.cast != "number" and not self._is_json(part):
            return column
        cells = exp.cast(column, "text") if self._is_json(part) else column
        if skipped := [*part.skipped, *["null"] * self._is_json(part)]:
            is_skipped = exp.cast(column, "text").isin(*map(self._text, skipped), copy=False)
            cells = exp.case().when(exp.not_(is_skipped, copy=False), cells, copy=False)
        return exp.cast(cells, "double", copy=False)

    def _constant(self, value: Constant, part: Comparison) -> Node:
        if part.held == "interval":
            seconds = f"{value:.6f}".rstrip("0").rstrip(".")
            return exp.Interval(this=exp.Literal.string(seconds), unit=exp.var("SECOND"))
        if part.held == "binary":
            return exp.HexString(this=value)
        if part.held == "time" and self.dialect in ("sqlite", "oracle", *_TRINOS):  # The others read text as a time.
            return self._time(exp.Literal.string(value), part)
        if isinstance(value, str):
            return self._text(value)
        return exp.Boolean(this=value) if isinstance(value, bool) else self._number(value)

    def _number(self, value: int | float) -> Node:
        if math.isinf(value):
            text = exp.Literal.string("Infinity" if value > 0 else "-Infinity")
            return exp.cast(text, "double") if self.dialect in _HAS_NAN else text
        digits = repr(value).upper()
        is_long = isinstance(value, float) and len(digits) > _EXACT_DIGITS
        # Without an exponent DuckDB reads a decimal, whose conversion to a float can miss the last bit.
        number = exp.Literal(this=digits + "E0" * (is_long and "E" not in digits), is_string=False)
        # PostgreSQL would compare a numeric column exactly, and we read it as floats.
        return exp.cast(number, "double") if is_long and self.dialect == "postgres" else number

    def _text(self, text: str) -> Node:
        """Tabs, no-break spaces and the like are spelt out, since chat and terminals would alter them."""
        if self.dialect in (None, "postgres") and "\0" in text:
            raise InputError("A value in this rule holds a NUL character, which SQL cannot. Use contains(rows).")
        if self.dialect is None and not text.isprintable():  # The three engines share no function for a character.
            listed = json.dumps([text], ensure_ascii=False)
            spelt = "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in listed)
            array = exp.Anonymous(this="JSON", expressions=[exp.Literal.string(spelt)])
            return exp.paren(exp.JSONExtractScalar(this=array, expression=exp.Literal.number(0), only_json_types=True))
        # Spark puts its settings in place of ${name}, even between quotes.
        special = "$" if self.dialect in _SPARKS and "${" in text else ""
        pieces: list[Node] = []
        for is_plain, run in groupby(text, lambda c: c.isprintable() and c != special):
            piece = "".join(run)
            pieces += [self._plain_text(piece)] if is_plain else map(self._character, piece)
        while len(pieces) > 1:  # In pairs, since a long chain would be too deep to write.
            pairs = zip(pieces[::2], pieces[1::2], strict=False)
            pieces = [*(exp.DPipe(this=a, expression=b) for a, b in pairs), *pieces[len(pieces) & ~1 :]]
        return pieces[0] if pieces else exp.Literal.string("")

    def _plain_text(self, text: str) -> Node:
        return exp.National(this=text) if self.dialect == "tsql" and not text.isascii() else exp.Literal.string(text)

    def _character(self, character: str) -> Node:
        code, utf8 = exp.Literal.number(ord(character)), character.encode(errors="replace").hex()
        if not character.isascii():  # In these, CHR gives one byte.
            if self.dialect in _SPARKS:
                return exp.Decode(this=exp.Unhex(this=exp.Literal.string(utf8)), charset=exp.Literal.string("utf-8"))
            if self.dialect in ("mysql", "clickhouse"):
                return exp.Unhex(this=exp.Literal.string(utf8))
            if self.dialect in ("tsql", "oracle"):
                return exp.Anonymous(this="NCHAR" if self.dialect == "tsql" else "NCHR", expressions=[code])
        return exp.Chr(expressions=[code])

    def _is_nan(self, column: Node, wanted: bool = True) -> Node:
        if self.dialect in _NAN_EQUALS_ITSELF:
            return (column.eq if wanted else column.neq)(exp.cast(exp.Literal.string("NaN"), "double"))
        test = exp.IsNan(this=column.copy())
        return test if wanted else exp.not_(test)

    def _time(self, time: Node, part: Comparison) -> Node:
        if self.dialect == "sqlite":  # It holds times as text, in any of several forms.
            return exp.Anonymous(this="JULIANDAY", expressions=[time])
        has_zone = str(part.values[0])[10:][-6:-5] in ("+", "-")
        return exp.cast(time, "timestamptz" if has_zone else "timestamp") if self.dialect else time

    def _is_json(self, part: Comparison) -> bool:
        return part.held == "json" and self.dialect in ("postgres", "duckdb")

    def _json(self, column: Node) -> Node:
        return exp.Anonymous(this="TO_JSONB" if self.dialect == "postgres" else "TO_JSON", expressions=[column.copy()])

    def _json_constant(self, text: str) -> Node:
        if self.dialect == "postgres":
            return exp.cast(self._text(text), "jsonb")
        return exp.Anonymous(this="JSON", expressions=[self._text(text)])


def _json_text(value: Constant) -> str:
    """A container was read as its JSON, and a scalar as itself."""
    with suppress(ValueError):
        if isinstance(value, str) and isinstance(json.loads(value), dict | list):
            return value
    return json.dumps(value, ensure_ascii=False)
