"""Structs, maps and lists, from every kind of source."""

import io
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mlw_plugins import Detector, InputError, Job, OnlineDetector, detect, load, monitor, open_sql, save
from tests import postgresql
from tests.jobs.helpers import label, write_job


def records(seed, n=150, broken=None):
    rng = np.random.default_rng(seed)

    def times(name):
        return 100 if name == broken else 1

    return [
        {
            "seen": label(seed),
            "user": {
                "age": int(rng.integers(20, 60)) * times("user.age"),
                "home": {"city": str(rng.choice(["A", "B"]))},
            },
            "vector": (rng.normal(size=20) + (broken == "vector")).round(4).tolist(),
            "prices": (rng.uniform(1, 9, rng.integers(4)) * times("prices")).round(2).tolist(),
            "tags": rng.choice(["a", "b", "z" if broken == "tags" else "c"], rng.integers(1, 4)).tolist(),
            "counts": {str(key): int(rng.integers(1, 9)) * times("counts") for key in rng.permutation(["x", "y"])},
        }
        for _ in range(n)
    ]


def arrow(rows):
    counts = pa.array([[*row["counts"].items()] for row in rows], pa.map_(pa.string(), pa.int64()))
    return pa.Table.from_pylist(rows).drop_columns("counts").append_column("counts", counts)


def source(kind, rows, path):
    if kind == "parquet":
        pq.write_table(arrow(rows), path)
    elif kind == "json":
        path.write_text("\n".join(map(json.dumps, rows)))
    elif kind == "duckdb":
        pq.write_table(arrow(rows), path)
        pytest.importorskip("duckdb_engine")
        return open_sql("duckdb:///:memory:", f"select * from read_parquet('{path}')")
    return {"frame": pd.DataFrame, "arrow": arrow}.get(kind, lambda _: path)(rows)


KINDS = "frame", "arrow", "parquet", "json", "duckdb"


@pytest.mark.parametrize("kind", KINDS)
def test_every_source_gives_the_same_columns_and_no_drift_from_itself(tmp_path, kind):
    result = detect(pd.DataFrame(records(0)), source(kind, records(0), tmp_path / "rows"), method="mmd")
    lists = {f"prices.{part}" for part in ("length", "item", "min", "max")} | {"tags.length", "tags.item"}
    assert {*result.column_tests} - {"seen"} == {"user.age", "user.home.city", "vector", "counts.x", "counts.y"} | lists
    assert (result.p_value, {test.p_value for test in result.column_tests.values()}) == (1, {1})


@pytest.mark.parametrize(
    ("kind", "broken"), zip(KINDS, ["user.age", "vector", "tags", "counts", "prices"], strict=True)
)
def test_a_change_inside_is_found_and_named(tmp_path, kind, broken):
    reference, current = source(kind, records(0), tmp_path / "a"), records(1, broken=broken)
    result = detect(reference, own := source(kind, current, tmp_path / "b"), exclude="seen")
    assert result.is_drift
    assert {name[: len(broken)] for name in result.column_tests.drifted} == {broken}
    save(result, file := io.BytesIO())
    assert load(file).summary() == result.summary()
    assert all(finding.contains(own).shape == (150,) for finding in result.findings)
    for found in result.diagnoses if kind != "json" else ():
        with pytest.raises(InputError, match="nested"):
            found.repair(pd.DataFrame(current))


def test_parts_and_wholes_can_be_named():
    reference, current = pd.DataFrame(records(0)), pd.DataFrame(records(1, broken="user.age"))
    assert {*detect(reference, current, columns=["user"]).column_tests} == {"user.age", "user.home.city"}
    assert [*detect(reference, current, columns=["user.age"]).column_tests] == ["user.age"]
    for left_out in ("user", "user.age"):
        assert not detect(reference, current, exclude=["seen", left_out]).is_drift
    assert detect(reference, current, exclude="seen", given=["user.home.city"]).is_drift


def test_keys_that_are_data_and_lengths_that_change():
    rng = np.random.default_rng(0)
    maps = [
        [{f"k{key}": own * rng.uniform(1, 2) for key in rng.integers(999, size=2)} for _ in range(300)]
        for own in (1, 100)
    ]
    assert detect(*(pd.DataFrame({"m": own}) for own in maps)).column_tests.drifted == ["m.item.value"]
    vectors = (pd.DataFrame({"v": list(rng.normal(size=(100, width)))}) for width in (16, 32))
    assert detect(*vectors).column_tests.drifted[0] == "v.length"


@pytest.mark.parametrize("broken", ["user.age", "vector"])
@pytest.mark.slow
def test_a_history_names_the_part(tmp_path, broken):
    rows = [row for number in range(9) for row in records(number, broken=broken * (number == 8))]
    pq.write_table(arrow(rows), tmp_path / "rows")
    with Job(write_job(tmp_path, reference="", rest="[options]\nusual_variation = true\nalpha = 0.01")) as job:
        incidents = job.run(label(9)).incidents
    assert [(each.opened, [*each.columns]) for each in incidents] == [(label(8), [broken])]
    assert len(monitor(pd.DataFrame(rows), time="seen", window="day", usual_variation=True, alpha=0.01).alarms) == 1


@pytest.mark.slow
def test_detectors():
    reference = pd.DataFrame(records(0, 600)).drop(columns="seen")
    save(Detector(reference), file := io.BytesIO())
    assert load(file).detect(pd.DataFrame(records(1, broken="prices")).drop(columns="seen")).is_drift
    detector = OnlineDetector(reference, alpha=0.01)
    assert any(detector.update(row).is_drift for row in records(1, broken="user.age"))


@pytest.mark.slow
def test_postgresql_arrays_json_and_infinity():
    with postgresql.server() as server:
        url = f"postgresql://tests@127.0.0.1:{server.info.port}/postgres"
        query = """select array[:k * random(), :k * random()] as pair,
            jsonb_build_object('a', :k::int * random()) as doc,
            array_fill((:k * random())::numeric, array[1 + i % 3]) as prices
            from generate_series(1, 200) i; -- it's: all"""
        drifted = detect(*(open_sql(url, query, parameters={"k": k}) for k in (1, 100))).column_tests.drifted
        assert {*drifted} == {"pair", "doc.a", "prices.item", "prices.min", "prices.max"}
        for own in (url, "duckdb:///:memory:"):
            kinds = ", ".join(f"'infinity'::{kind} as {kind}_" for kind in ("date", "timestamp", "timestamptz"))
            row = open_sql(own, f"select {kinds}, '-infinity'::date as least").take(np.arange(1)).iloc[0]
            assert [str(cell)[:10] for cell in row] == ["9999-12-31"] * 3 + ["0001-01-01"]
