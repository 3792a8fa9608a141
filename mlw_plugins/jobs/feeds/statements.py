"""The SQL by which an engine counts, hashes and samples a query's rows. None of it depends on the session's zone."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

from sqlglot import exp

from mlw_plugins.jobs.feeds.sampling import KEYS, MOST_COPIES

TESTED = "postgres", "duckdb", "sqlite", "spark"
HASHES = {  # Of several cells, as a whole number.
    "postgres": "hashint8extended(hash_record_extended(ROW(cells), 0), 0)",  # By itself it only adds its cells' up.
    "duckdb": "hash(cells)",
    "sqlite": "row_hash(cells)",
    **dict.fromkeys(("spark", "databricks"), "xxhash64(cells)"),
    "bigquery": "FARM_FINGERPRINT(TO_JSON_STRING(STRUCT(cells)))",
    "snowflake": "HASH(cells)",
    "mysql": "CAST(CONV(LEFT(MD5(JSON_ARRAY(cells)), 15), 16, 10) AS SIGNED)",
    "redshift": "STRTOL(LEFT(MD5(JSON_SERIALIZE(ARRAY(cells))), 15), 16)",
    "clickhouse": "cityHash64(toString(tuple(cells)))",
    "tsql": "CAST(SUBSTRING(HASHBYTES('MD5', CONCAT_WS('|', '', cells)), 1, 7) AS BIGINT)",
    **dict.fromkeys(
        ("trino", "athena"), "from_big_endian_64(xxhash64(to_utf8(json_format(CAST(ROW(cells) AS JSON)))))"
    ),
}
_TEXT_HASH = "hashtextextended(CAST(ROW(cells) AS TEXT), 0)"  # PostgreSQL before 14 can hash no row.
_HASHABLE = re.compile(r"int\d|float\d|bool|text|varchar.*|bpchar.*|numeric.*|date|timestamp.*|uuid").fullmatch
_MOST_CELLS = 100  # SQLite's limit on a function's arguments is 127.
_ZONED = r"[0-9]:[0-9][0-9:.]* ?(Z|[+-][0-9][0-9:]*)$"
_EPOCH = "date_part('epoch', cells)"
_OF_TEXT = f"CASE WHEN {{}} THEN {_EPOCH} ELSE {_EPOCH} END".replace("cells", "CAST(cells AS {})")
_SPARK_WALL = "TIMESTAMPDIFF(SECOND, CAST('1970-01-01' AS TIMESTAMP_NTZ), CAST(cells AS TIMESTAMP_NTZ))"
_SPARK_INSTANT = "unix_seconds(CAST(cells AS TIMESTAMP))"
_SECONDS = {  # Of a time with a zone, of one without, and of ISO text.
    "postgres": (_EPOCH, _EPOCH, _OF_TEXT.format(f"cells ~ '{_ZONED}'", "TIMESTAMPTZ", "TIMESTAMP")),
    "duckdb": (_EPOCH, _EPOCH, _OF_TEXT.format(f"regexp_matches(cells, '{_ZONED}')", "TIMESTAMPTZ", "TIMESTAMP")),
    "sqlite": ("COALESCE(CAST(strftime('%s', cells) AS INTEGER), row_seconds(cells))",) * 3,
    "spark": (_SPARK_INSTANT, _SPARK_WALL, f"IF(cells RLIKE '{_ZONED}', {_SPARK_INSTANT}, {_SPARK_WALL})"),
}
KEY, _COPY, _COPIES = "mlw_key", "mlw_copy", "mlw_copies"

Expression = Any


@dataclass(frozen=True)
class Statements:
    """``query`` stands in each as it was written. ``types`` are its columns'."""

    dialect: str
    query: str
    types: Mapping[str, str]
    version: tuple[int, ...] = ()

    def nothing(self) -> str:
        return self._sql(self._select("*").where(exp.Literal.number(0).eq(1), copy=False))

    def first(self, count: int) -> str:
        return self._sql(self._select("*").limit(count))

    def example(self, time: str) -> str:
        return self._sql(self._select(column(time)).where(column(time).is_(exp.null()).not_()).limit(1))

    def distinct(self, *values: Expression) -> str:
        return self._sql(self._select(*(exp.Count(this=exp.Distinct(expressions=[value])) for value in values)))

    def survey(self, slices: Expression, condition: Expression | None, is_hashed: bool) -> str:
        """Each slice of time, its number of rows, and the sum of their hashes."""
        hashes = self._hash(self._cells()) if is_hashed else exp.Literal.number(0)
        can_overflow = self.dialect not in ("postgres", "duckdb", "sqlite")  # Those three sum the hashes safely.
        total = exp.Sum(this=exp.cast(hashes, "DECIMAL(38, 0)", copy=False) if can_overflow else hashes)
        select = self._select(slices, exp.Count(this=exp.Star()), total).where(condition, copy=False)
        return self._sql(select.group_by(slices.copy(), copy=False))

    def rows(self, condition: Expression) -> str:
        return self._sql(self._select("*").where(condition, copy=False))

    def sample(self, condition: Expression, time: str, seed: int, limit: int, size: int, is_lumpy: bool) -> str:
        """The first ``size`` rows whose `KEY` is below ``limit``, in its order and with it as the last column."""

        def key(*cells: Expression) -> Expression:
            return exp.Abs(this=self._hash([exp.Literal.number(seed), *cells]) % KEYS)

        def outer(inner: exp.Select, *values: Expression) -> exp.Select:
            return exp.select(*map(column, self.types), *values).from_(inner.subquery("s", copy=False), copy=False)

        def over(function: Expression, name: str, **order: Any) -> Expression:
            return exp.Window(this=function, partition_by=[column(KEY)], **order).as_(name, quoted=True)

        rows = self._select(*map(column, self.types), key(*self._cells(time)).as_(KEY, quoted=True)).where(condition)
        if is_lumpy:
            number = over(exp.RowNumber(), _COPY, order=exp.Order(expressions=[column(time)]))
            rows = outer(rows, column(KEY), number, over(exp.Count(this=exp.Star()), _COPIES))
            own = exp.case().when(column(_COPIES) > MOST_COPIES, key(column(KEY), column(_COPY))).else_(column(KEY))
            rows = outer(rows, own.as_(KEY, quoted=True))
        return self._sql(outer(rows, column(KEY)).where(column(KEY) < limit).order_by(column(KEY)).limit(size))

    def seconds(self, time: str, example: Any) -> Expression:
        """Since 1970, for times like the ``example``. One without a zone counts as in UTC."""
        if forms := _SECONDS.get(self.dialect.replace("databricks", "spark")):
            form = forms[2 if isinstance(example, str) else 0 if getattr(example, "tzinfo", None) else 1]
            return self._filled(form, [column(time)])
        return exp.TimeToUnix(this=exp.cast(column(time), "TIMESTAMP") if isinstance(example, str) else column(time))

    def floor(self, value: Expression, step: int) -> Expression:
        steps = exp.Div(this=exp.paren(value), expression=exp.Literal.number(step), typed=True)
        return exp.cast(steps, "INTEGER") if self.dialect == "sqlite" else exp.Floor(this=steps)  # It may lack floor.

    def literal(self, value: Any) -> Expression:
        if isinstance(value, datetime):
            plain = "TIMESTAMPNTZ" if self.dialect in ("spark", "databricks", "snowflake") else "DATETIME"
            return exp.cast(exp.Literal.string(value.isoformat(" ")), "TIMESTAMPTZ" if value.tzinfo else plain)
        return exp.cast(exp.Literal.string(str(value)), "DATE") if isinstance(value, date) else exp.convert(value)

    def _cells(self, without: str | None = None) -> list[Expression]:
        """As text, where the engine cannot hash their type."""

        def is_hashable(kind: str) -> bool:
            return bool(_HASHABLE(kind)) if self.dialect == "postgres" else "map<" not in kind

        kinds = {name: kind for name, kind in self.types.items() if name != without}
        return [column(name) if is_hashable(own) else exp.cast(column(name), "TEXT") for name, own in kinds.items()]

    def _hash(self, cells: Sequence[Expression]) -> Expression:
        if len(cells) > _MOST_CELLS and self.dialect != "duckdb":
            return self._hash([self._hash(cells[at : at + _MOST_CELLS]) for at in range(0, len(cells), _MOST_CELLS)])
        is_old = self.dialect == "postgres" and () < self.version < (14,)
        return self._filled(_TEXT_HASH if is_old else HASHES[self.dialect], cells)

    def _filled(self, form: str, cells: Sequence[Expression]) -> Expression:
        """As text, since sqlglot takes only some functions to have many arguments."""
        return exp.Var(this=form.replace("cells", ", ".join(map(self._sql, cells))))

    def _select(self, *values: Expression) -> exp.Select:
        rows = exp.Table(this=exp.Var(this=f"({self.query})"), alias=exp.TableAlias(this=exp.to_identifier("q")))
        return exp.select(*values).from_(rows, copy=False)

    def _sql(self, expression: Expression) -> str:
        return str(expression.sql(self.dialect, copy=False))


def column(name: str) -> exp.Column:
    return exp.column(name, quoted=True)


def whole_table(schema: str | None, name: str, dialect: str) -> str:
    return exp.select("*").from_(exp.table_(name, schema, quoted=True)).sql(dialect)
