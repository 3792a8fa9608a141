"""Filters select exactly their rows, in pandas, SQLite, DuckDB and PostgreSQL. Spark's turn is in its own tests."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import date

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sqlglot
from sqlglot import exp

from mlw_plugins import InputError, Landmark, detect, open_sql
from mlw_plugins.explain.filters.filter import Filter, changed_by, equal_to
from mlw_plugins.explain.filters.times import during, windows
from mlw_plugins.sources.databases import cells as database_cells
from tests import postgresql
from tests.explain.filter_cases import CASES, HOSTILE, UNPRINTABLE, drifted
from tests.helpers import clustered_pair, customers

ENGINES = ["sqlite", "duckdb", pytest.param("postgres", marks=pytest.mark.slow)]


@pytest.fixture(scope="module")
def server():
    with postgresql.server() as connection:
        yield connection


@pytest.fixture
def run(request):
    """The rows of a table that pass a condition. With ``nan``, a gap in floats is held as NaN and not as null."""

    def run(engine, table, condition, nan=False):
        query, table = f"SELECT id_ FROM t WHERE {condition} ORDER BY id_", table.reset_index(names="id_")
        if engine == "postgres":
            postgresql.load(connection := request.getfixturevalue("server"), "t", table, nan)
            return [row[0] for row in connection.execute(query)]
        with closing((sqlite3 if engine == "sqlite" else duckdb).connect(":memory:")) as connection:
            if engine == "sqlite":
                table.to_sql("t", connection)
            else:
                cells = {n: pa.array(c, from_pandas=not (nan and c.dtype.kind == "f")) for n, c in table.items()}
                connection.register("t", pa.table(cells))
            return [row[0] for row in connection.execute(query).fetchall()]

    return run


@pytest.fixture(params=["pandas", *ENGINES])
def select(request, run):
    def select(table, finding):
        if request.param == "pandas":
            return table.query(finding.to_query()).index.tolist()
        return run(request.param, table, finding.to_sql(request.param), nan=True)

    select.engine = request.param
    return select


def rows_of(finding, table):
    return np.flatnonzero(finding.contains(table)).tolist()


@pytest.mark.parametrize("name", CASES)
def test_a_filter_selects_exactly_its_rules_rows(name, select):
    table, rules = drifted(name)
    for finding in rules:
        if select.engine == "sqlite" and "duration" in name:
            with pytest.raises(InputError, match="SQLite has no type for the durations in 'order value'"):
                finding.to_sql("sqlite")
        else:
            assert select(table, finding) == rows_of(finding, table)


@pytest.mark.parametrize("engine", ENGINES)
def test_without_a_dialect_one_printable_text_runs_in_three_engines(engine, run):
    for name in CASES:
        table, rules = drifted(name)
        for finding in rules if name != "bytes" and not (engine == "sqlite" and "duration" in name) else ():
            assert finding.to_sql().isprintable()
            assert run(engine, table, finding.to_sql()) == rows_of(finding, table), name


@pytest.mark.parametrize(
    "dialect", ["bigquery", "snowflake", "databricks", "redshift", "trino", "mysql", "tsql", "oracle", "clickhouse"]
)
def test_other_dialects_parse_back_to_the_same_names_and_text(dialect):
    for name in CASES:
        for finding in drifted(name)[1]:
            text = finding.to_sql(dialect)
            assert text.isprintable()
            (statement,) = sqlglot.parse(f"SELECT 1 FROM t WHERE {text}", dialect)
            assert {column.name for column in statement.find_all(exp.Column)} <= {"order value", "other"}
            assert statement.find(exp.Column)
    for word in ("select", 'a"b`c]d\\', "x'); -- \\"):
        parsed = sqlglot.parse_one(equal_to(word, word).sql(dialect), dialect)
        assert (type(parsed.this), parsed.this.name, parsed.expression.to_py()) == (exp.Column, word, word)


def test_an_unknown_dialect_is_refused_with_the_known_ones():
    assert equal_to("a", 1).sql("PostgreSQL") == '"a" = 1'
    with pytest.raises(InputError, match=r"dialect is 'big query'.*bigquery"):
        equal_to("a", 1).sql("big query")


def test_sqlglot_is_not_imported_at_start_up():
    subprocess.run([sys.executable, "-c", "import sys, mlw_plugins; assert 'sqlglot' not in sys.modules"], check=True)


# A column's usual cells and its broken ones, in terms of the row's number i; in DuckDB too, unless they follow.
TYPED = {
    "NaN as gaps": ("i * 0.37 % 5", "'NaN'::float8"),
    "a tail beside NaN": ("case when i % 9 = 0 then 'NaN'::float8 else i * 0.37 % 5 end", "20 + i * 0.01"),
    "one real": ("(i * 0.37 % 5)::real", "7.1::real"),
    "a tail of reals": ("(i % 50 * 0.1)::real", "(5.1 + i % 20 * 0.1)::real"),
    "one long decimal": ("i * 0.37 % 5", "22.0 / 3"),
    "bytes": ("(array['ab', 'cd'])[i % 2 + 1]::bytea", "'\\x00\\x27'::bytea"),
    "json": ("""'{"a":1}'::json""", """'{"b":  [1,2.5], "a": "é"}'::json"""),
    "json text": ("""'"old"'::json""", """'"new"'::json"""),
    "json nulls": ("""'{"a":1}'::json""", "'null'::json"),
    "json numbers": ("to_json(i % 50)", "to_json(100 + i % 50)"),
    "arrays": ("array[i % 2, 5]", "array[7, 8]"),
    "a tail of intervals": ("i % 60 * interval '1 minute'", "(i % 30 + 1) * interval '1 day'"),
    "one interval": ("i % 60 * interval '1 minute'", "interval '1 year 1 month 0.5 seconds'"),
    "uuids": ("md5((i % 2)::text)::uuid", "md5('new')::uuid"),
}


@pytest.mark.parametrize("engine", ENGINES[1:])
@pytest.mark.parametrize("name", TYPED)
def test_a_filter_is_by_default_in_its_sources_dialect_and_types(engine, name, request, tmp_path, monkeypatch):
    pytest.importorskip("sqlalchemy")
    monkeypatch.setattr(
        database_cells, "_FIRST_ROWS", 250 if len(name) % 2 else 1000
    )  # Some go through temporary files.
    usual, broken = TYPED[name]
    if engine == "postgres":
        connection, broken = request.getfixturevalue("server"), broken.replace("00\\x", "00")
        url = f"postgresql://tests@127.0.0.1:{connection.info.port}/postgres"
    else:
        connection, url = duckdb.connect(tmp_path / "t.db"), f"duckdb:///{tmp_path / 't.db'}"
    cells = f"case when i <= 520 then {usual} else {broken} end"
    connection.execute(
        f"drop table if exists t; create table t as select i, {cells} x from generate_series(1, 600) s(i)"
    )
    if engine == "duckdb":
        connection.close()
    halves = (open_sql(url, f"select x from t where i {side} 300 order by i") for side in ("<=", ">"))
    finding = next(finding for finding in detect(*halves).findings if finding.direction == "over")
    selected = open_sql(url, f"select i from t where {finding.to_sql()} order by i")
    inside = 1 + np.flatnonzero(finding.contains(open_sql(url, "select x from t order by i")))
    assert selected.take(np.arange(selected.n_rows)).i.tolist() == inside.tolist()
    assert (inside > 520).sum() > 40


@pytest.mark.parametrize("levels", [("001", "002"), ("US", "NA"), ("Gold", "None"), ("a", "null"), ("a", "")])
def test_a_filter_from_a_csv_selects_the_rows_of_the_exported_table(levels, run, tmp_path):
    table = pd.DataFrame({"code": [levels[0]] * 170 + [levels[1]] * 30, "n": np.arange(200) % 3})
    table[:100].to_csv(tmp_path / "a.csv", index=False)
    table[100:].to_csv(tmp_path / "b.csv", index=False)
    finding = detect(tmp_path / "a.csv", tmp_path / "b.csv").findings[0]
    assert run("sqlite", table, finding.to_sql()) == list(range(170, 200))


HOURS = pd.Series(pd.date_range("2024-03-30", periods=96, freq="h", tz="UTC"))
TIMES = {
    "zoned": (HOURS, None),
    "naive": (HOURS.dt.tz_localize(None), None),
    "text": (HOURS.dt.strftime("%Y-%m-%dT%H:%M"), None),
    "text with offsets": (HOURS.dt.tz_convert("Europe/London").map(pd.Timestamp.isoformat), None),
    "milliseconds": (HOURS.map(lambda time: 1000 * int(time.timestamp())), "ms"),
    "digits": (HOURS.dt.strftime("%Y%m%d%H").astype(int), "%Y%m%d%H"),
}


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("form", TIMES)
def test_a_filter_joins_with_windows(engine, form, run):
    cells, time_format = TIMES[form]
    table = pd.DataFrame({"at": cells, "city": ["LEEDS", "York", " HULL", None] * 24})
    local = HOURS.dt.tz_convert("America/New_York")
    spans = [(local[a], local[b]) for a, b in ((48, 54), (0, 6), (54, 61))]
    times = windows([during(table["at"], [span], time_format) for span in spans])
    assert times == during(table["at"], spans, time_format)
    assert times.sql().count(" OR ") == 1
    inside = [*range(6), *range(48, 61)]
    for condition, places in [
        (Filter(), (0, 1, 2, 3)),
        (changed_by("city", "upper"), (1,)),
        (changed_by("city", "trim"), (2,)),
        (changed_by("city", "lower") & equal_to("city", "LEEDS", "Hull"), (0,)),
    ]:
        assert run(engine, table, (condition & times).sql(engine)) == [at for at in inside if at % 4 in places]
        assert form.startswith("text") or table.query((condition & times).query()).index.tolist() == [
            at for at in inside if at % 4 in places
        ]


@pytest.mark.parametrize("cell", [date(2024, 1, 1), "2024-01-01"])
def test_a_date_has_no_zone(cell):
    start, end = pd.date_range("2024-01-02", periods=2, tz="America/New_York")
    assert during(pd.Series([cell], name="d"), [(start, end)]).sql() == "\"d\" >= '2024-01-02' AND \"d\" < '2024-01-03'"


def test_a_diagnosis_gives_its_rows(run):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"shop": rng.choice(["web", UNPRINTABLE], 1200), "price": rng.uniform(5, 50, 1200).round(2)})
    broken = (table.shop != "web") & (table.index >= 600)
    table.loc[broken, "price"] *= 100
    (found,) = detect(table[:600], table[600:]).diagnoses
    assert run("duckdb", table[600:], found.to_sql("duckdb")) == table.index[broken].tolist()
    with pytest.raises(InputError, match="include_values=False"):
        detect(table[:600], table[600:], include_values=False).diagnoses[0].to_sql()


@pytest.mark.parametrize("name", ["select", "class", "größe (m²)", 'say "hi"', "a.b", "it's", "a`b", HOSTILE])
def test_any_name_is_quoted_or_refused_by_name(name, select):
    table = pd.DataFrame({name: ["old"] * 150 + ["new"] * 50})
    finding = detect(table[:100], table[100:]).findings[0]
    try:
        assert select(table, finding) == rows_of(finding, table)
    except InputError as error:
        refusal = str(error)
    else:
        return
    assert select.engine == "pandas"
    assert name not in ("select", "class", 'say "hi"', "a.b")
    assert refusal.startswith(f"DataFrame.query cannot name the column {name!r}")


def test_filters_are_short_enough_to_read():
    rng = np.random.default_rng(0)
    reference, current = customers(rng, 1500), customers(rng, 1500)
    current.loc[:150, "plan"] = "student"
    finding = detect(reference, current).findings[0]
    assert (finding.to_sql(), finding.to_query()) == ("\"plan\" = 'student'", "plan == 'student'")
    assert finding.to_dict()["sql"] == finding.to_sql()


@pytest.mark.parametrize("seed", range(5))
def test_a_rule_has_three_conditions_where_the_drift_needs_them(seed, run):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({name: rng.choice(list("abcd"), 8000) for name in "pqrstu"}).assign(x=rng.normal(size=8000))
    table.loc[7700:, ["p", "q", "r"]] = "a", "b", "c"
    finding = detect(table[:4000], table[4000:]).findings[0]
    assert sorted(finding.rule.split(" and ")) == ["p is a", "q is b", "r is c"]
    assert run("duckdb", table, finding.to_sql()) == table.query("p == 'a' and q == 'b' and r == 'c'").index.tolist()


@pytest.mark.parametrize("seed", range(5))
def test_a_pair_that_says_it_all_gets_no_third_condition(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({name: rng.choice(list("abcd"), 8000) for name in "pqrstu"})
    table.loc[7600:, ["p", "q"]] = "a", "b"
    assert sorted(detect(table[:4000], table[4000:]).findings[0].rule.split(" and ")) == ["p is a", "q is b"]


@pytest.mark.parametrize("approximate", [None, True])
def test_a_ball_gives_its_closest_rule_with_true_precision_and_recall(select, approximate):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(3000, 6)), columns=list("abcdef"))
    table[2850:] = 0.2 * table[2850:] + [1, -1, 0.5, 0, 1, -0.5]
    ball = detect(table[:1500], table[1500:], approximate=approximate).findings[0]
    inside, selected = set(np.flatnonzero(ball.contains(table))), set(select(table, ball))
    assert ball.rule is None
    assert ball.closest_rule.rule.count(" is ") <= 3
    assert ball.closest_rule.precision == pytest.approx(len(inside & selected) / len(selected))
    assert ball.closest_rule.recall == pytest.approx(len(inside & selected) / len(inside))
    assert min(ball.closest_rule.precision, ball.closest_rule.recall) > 0.75


def test_a_filter_is_found_in_files_and_survives_saving(tmp_path):
    table = pd.DataFrame({"channel": ["app", "shop"] * 150 + ["web"] * 100})
    table[:200].to_parquet(tmp_path / "a.parquet")
    table[200:].to_parquet(tmp_path / "b.parquet")
    detect(tmp_path / "a.parquet", tmp_path / "b.parquet").findings[0].save(tmp_path / "f.mlw")
    assert Landmark.load(tmp_path / "f.mlw").to_sql() == "\"channel\" = 'web'"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"include_values": False}, "include_values=False"),
        ({"preprocess": lambda rows: rows[:, :2]}, "what preprocess returned"),
        ({"explain": False}, "explain=False"),
    ],
)
def test_where_there_is_no_filter_the_error_says_why(options, cause):
    landmark = detect(*clustered_pair(0), **options).landmarks[0]
    with pytest.raises(InputError, match=cause):
        landmark.to_sql()
    assert landmark.to_dict()["sql"] is landmark.to_dict()["query"] is None
