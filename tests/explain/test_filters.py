"""Filters select exactly their rule's rows, in pandas, SQLite, DuckDB and PostgreSQL."""

import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest

from mlw_plugins import InputError, Landmark, detect
from tests import postgresql
from tests.helpers import clustered_pair, customers

HOSTILE = "x'); DROP TABLE t; -- \"`@a` \\ %s é\n"


def in_pandas(table, finding):
    return table.query(finding.to_query()).index.tolist()


def in_sqlite(table, finding):
    with closing(sqlite3.connect(":memory:")) as connection:
        table.to_sql("t", connection, index_label="id_")
        return [row[0] for row in connection.execute(f"SELECT id_ FROM t WHERE {finding.to_sql()} ORDER BY id_")]


def in_duckdb(table, finding):
    with duckdb.connect() as connection:
        connection.register("t", table.reset_index(names="id_"))
        return [row[0] for row in connection.sql(f"SELECT id_ FROM t WHERE {finding.to_sql()} ORDER BY id_").fetchall()]


@pytest.fixture(scope="module")
def server():
    with postgresql.server() as connection:
        yield connection


@pytest.fixture(params=["pandas", "sqlite", "duckdb", pytest.param("postgresql", marks=pytest.mark.slow)])
def select(request):
    def in_postgresql(table, finding):
        connection = request.getfixturevalue("server")
        postgresql.load(connection, "t", table.reset_index(names="id_"))
        return [row[0] for row in connection.execute(f"SELECT id_ FROM t WHERE {finding.to_sql()} ORDER BY id_")]

    return {"pandas": in_pandas, "sqlite": in_sqlite, "duckdb": in_duckdb, "postgresql": in_postgresql}[request.param]


def choice(*values):
    return lambda rng, size: rng.choice(np.array(values, dtype=object), size).tolist()


def normal(centre, scale=1.0, finish=lambda values: values):
    return lambda rng, size: finish(rng.normal(centre, scale, size))


def as_text(values):
    return [f"{value:.3f}" if abs(value) > 0.05 else "ERR" for value in values]


def days(first, last):
    return lambda rng, size: (
        np.datetime64("2024-01-01") + rng.integers(first * 86_400, last * 86_400, size).astype("m8[s]")
    )


def codes(first, last):
    return lambda rng, size: [f"shop {number}" for number in rng.integers(first, last, size)]


# The usual cells of one column, the cells that replace some of them, and the column's type.
CASES = {
    "a tail": (normal(0), normal(5), None),
    "a tail of float32": (normal(0.1, 0.01), normal(0.2, 0.01), "float32"),
    "one float32": (normal(0), choice(0.1), "float32"),
    "one long decimal": (normal(0), choice(0.1 + 0.2), None),
    "whole numbers with gaps": (choice(1, 2, 3, 4, 5, None), choice(40, 50), "Int64"),
    "gaps": (normal(0), choice(np.nan), None),
    "infinities as gaps": (normal(0), choice(np.nan, np.inf, -np.inf), None),
    "a tail beside infinities": (normal(0, finish=lambda v: np.where(v > 1.5, np.inf, v)), normal(6), None),
    "a hostile level": (choice("a", "b"), choice(HOSTILE), None),
    "a level in several spellings": (choice("app", "shop"), choice("web", " web", "web "), None),
    "blank text as gaps": (choice("a", "b"), choice(None, "", " "), None),
    "a categorical": (choice("a", "b"), choice("c"), "category"),
    "a boolean": (choice(False), choice(True), None),
    "numbers as text": (normal(0, finish=as_text), normal(5, finish=as_text), None),
    "numbers that became errors": (normal(3, finish=as_text), choice("#N/A", "ERR"), None),
    "new levels": (codes(0, 60), codes(100, 130), None),
    "times": (days(0, 30), days(40, 45), None),
    "times in a zone": (days(0, 30), days(40, 45), "datetime64[ns, UTC]"),
}


@pytest.fixture(scope="module", params=CASES)
def case(request):
    usual, broken, dtype = CASES[request.param]
    rng = np.random.default_rng(0)
    cells = pd.Series([*usual(rng, 1000), *broken(rng, 200)])
    cells = cells.dt.tz_localize("UTC") if "UTC" in str(dtype) else cells.astype(dtype) if dtype else cells
    table = pd.DataFrame({"order value": cells, "other": rng.normal(size=1200)})
    return table, detect(table[:600], table[600:], columns=list(table))


def test_a_filter_selects_exactly_its_rules_rows(case, select):
    table, result = case
    rules = [finding for finding in result.findings if finding.rule]
    assert rules
    for finding in rules:
        assert select(table, finding) == np.flatnonzero(finding.contains(table)).tolist()


@pytest.mark.parametrize("name", ["select", "class", "größe (m²)", 'say "hi"', "a.b", "it's", "a`b", HOSTILE])
def test_any_name_is_quoted_or_refused_by_name(name, select):
    table = pd.DataFrame({name: ["old"] * 150 + ["new"] * 50})
    finding = detect(table[:100], table[100:]).findings[0]
    try:
        assert select(table, finding) == np.flatnonzero(finding.contains(table)).tolist()
    except InputError as error:
        refusal = str(error)
    else:
        return
    assert select is in_pandas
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
def test_a_rule_has_three_conditions_where_the_drift_needs_them(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({name: rng.choice(list("abcd"), 8000) for name in "pqrstu"}).assign(x=rng.normal(size=8000))
    table.loc[7700:, ["p", "q", "r"]] = "a", "b", "c"
    finding = detect(table[:4000], table[4000:]).findings[0]
    assert sorted(finding.rule.split(" and ")) == ["p is a", "q is b", "r is c"]
    assert in_duckdb(table, finding) == table.query("p == 'a' and q == 'b' and r == 'c'").index.tolist()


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
    table = pd.DataFrame({"channel": ["app", "shop"] * 150 + ["web", "web "] * 50})
    table[:200].to_parquet(tmp_path / "a.parquet")
    table[200:].to_parquet(tmp_path / "b.parquet")
    detect(tmp_path / "a.parquet", tmp_path / "b.parquet").findings[0].save(tmp_path / "f.mlw")
    assert Landmark.load(tmp_path / "f.mlw").to_sql() == "\"channel\" IN ('web', 'web ')"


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
