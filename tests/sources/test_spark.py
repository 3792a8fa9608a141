"""Spark DataFrames, on a real local Spark."""

import os
import shutil
import sys
import tracemalloc
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from mlw_plugins import Detector, InputError, Job, containers, detect, monitor
from mlw_plugins.sources import spark as reader
from tests.explain.filter_cases import CASES, drifted
from tests.jobs.helpers import day, label, write_job

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    sql = pytest.importorskip("pyspark.sql")
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        pytest.skip("Java is not installed")
    settings = {"ui.enabled": "false", "driver.bindAddress": "127.0.0.1", "driver.host": "127.0.0.1"}
    settings |= {"sql.warehouse.dir": str(tmp_path_factory.mktemp("spark")), "sql.shuffle.partitions": "2"}
    settings |= {"sql.session.timeZone": "UTC", "driver.extraJavaOptions": "-XX:TieredStopAtLevel=1"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        builder = sql.SparkSession.builder.master("local[1]")
        session = builder.config(map={f"spark.{name}": value for name, value in settings.items()}).getOrCreate()
        java = session.sparkContext._gateway.proc
        yield session
        session.stop()
        java.stdin.close()  # Otherwise it would last as long as the tests do.
        java.wait(60)


def orders(spark, seed, dear="false", size=600):
    price = f"50 + 9 * randn({seed}) + if({dear}, 80, 0) as price"
    return spark.range(size, numPartitions=2).selectExpr("id as order_id", price, "if(id % 3 = 0, 'a', 'b') as zone")


def test_a_landmark_is_the_right_row_though_spark_reorders_every_time(spark, monkeypatch):
    monkeypatch.setattr(reader, "_PART_BYTES", 1)
    reference, current = orders(spark, 0), orders(spark, 10, dear="id < 60")
    restless = current.selectExpr("*", "reflect('java.lang.Math', 'random') as luck").sortWithinPartitions("luck")
    restless = restless.drop("luck")
    first, second = (containers.open_rows(restless, "the rows") for _ in range(2))
    ids = containers.take(first, range(600)).order_id
    assert ids.tolist() == first.columns(["order_id"]).order_id.tolist()
    assert ids.tolist() != second.columns(["order_id"]).order_id.tolist()

    (finding,) = detect(reference, restless, exclude="order_id").findings
    assert finding.row["order_id"] < 60
    assert finding.row["price"] == current.where(f"order_id = {finding.row['order_id']}").first().price
    assert finding.current_share == pytest.approx(0.1, abs=0.005)
    assert current.where(finding.to_sql()).count() == finding.contains(current).sum() > 0  # In Spark's dialect.


def test_filters_select_their_rows(spark):
    for name in CASES:
        table, rules = drifted(name)
        cells = {label: pa.array(c, from_pandas=c.dtype.kind != "f") for label, c in table.reset_index().items()}
        if "categorical" in name:
            cells["order value"] = cells["order value"].cast(pa.string())
        spark.createDataFrame(pa.table(cells)).createOrReplaceTempView("t")
        for finding in rules:
            selected = spark.sql(f"select index from t where {finding.to_sql('spark')}")
            assert sorted(row[0] for row in selected.collect()) == np.flatnonzero(finding.contains(table)).tolist(), (
                name
            )


def test_a_detector_gives_the_answer_of_the_collected_rows(spark):
    frames = orders(spark, 0), orders(spark, 10, dear="id < 60")
    reference, current = (frame.toArrow().to_pandas() for frame in frames)
    result = Detector(frames[0], exclude="order_id").detect(frames[1])
    collected = detect(reference, current, exclude="order_id")
    assert (result.summary(), result.statistic) == (collected.summary(), collected.statistic)
    assert result.findings[0].to_sql() == collected.findings[0].to_sql("spark")
    assert result.findings[0].contains(frames[1]).tolist() == result.findings[0].contains(current).tolist()


def test_monitor_cuts_it_into_windows(spark):
    rows = orders(spark, 0, dear="id >= 540").selectExpr("timestamp_seconds(order_id * 432) as at", "price")
    timeline = monitor(rows, time="at", window="day", reference=1)
    assert [(window.n_rows, window.is_drift) for window in timeline.tested] == [(200, False), (200, True)]


def test_types_and_names_survive(spark):
    cells = ["if(id = 0, 9007199254740993, null) as `a.b`", "date'2024-02-29' as day", "1.25 as money", "null as gap"]
    frame = spark.range(2, numPartitions=1).selectExpr(*cells, "timestamp'2024-02-29 12:00:00' as at")
    row = containers.as_rows(frame, "the rows").iloc[0]
    assert (row["a.b"], row.day, row.money, row.gap) == (9007199254740993, date(2024, 2, 29), 1.25, None)
    assert row["at"] == pd.Timestamp("2024-02-29 12:00", tz="UTC")


def test_the_rows_are_never_held_whole(spark, monkeypatch):
    monkeypatch.setattr(reader, "_PART_BYTES", 2**19)
    size, batches, held = 1_000_000, reader._batches, []
    frame = spark.range(size, numPartitions=2).selectExpr("id", "rand(0) as x", "rand(1) as y")

    def watched(*arguments):
        for batch in batches(*arguments):
            held.append(tracemalloc.get_traced_memory()[0] + pa.total_allocated_bytes())
            yield batch

    monkeypatch.setattr(reader, "_batches", watched)
    tracemalloc.start()
    source = containers.open_rows(frame, "the rows")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert max(peak, max(held) - held[0]) < 24 * size / 2  # A row has 24 bytes.
    places = np.array([0, 654_321, size - 1])
    assert containers.take(source, places).id.tolist() == places.tolist()


def test_what_cannot_be_read_is_named(spark):
    rows = orders(spark, 0)
    for frame, words in [
        (rows.limit(0), "reference is empty"),
        (rows.select("price", "price"), "More than one column is named 'price'"),
        (spark.readStream.format("rate").load(), "a Spark stream"),
        (rows.selectExpr("raise_error('no prices') as price"), r"could not compute.*no prices.*Check that the query"),
    ]:
        with pytest.raises(InputError, match=words):
            detect(frame, np.zeros((5, 1)))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["timestamp", "timestamp_ntz", "date", "string"])
def test_a_job_has_spark_count_and_sample(spark, tmp_path, kind):
    rows = pd.concat([day(number, 300, moved=0.5 * (number == 2)) for number in range(3)])
    rows["seen"] = rows["seen"].dt.strftime("%Y-%m-%dT%H:%M:%S" + "Z" * (kind == "timestamp")).astype(object)
    spark.createDataFrame(pd.concat([rows, rows[600:]])).createOrReplaceTempView("orders")
    query = f"select cast(seen as {kind}) as seen, amount, plan from orders"
    spark.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
    try:
        with Job(write_job(tmp_path, f"url = 'spark://'\nquery = '{query}'\nsample_rows = 400")) as job:
            timeline = job.run(label(3))
            tested = timeline.windows[2].result
    finally:
        spark.conf.set("spark.sql.session.timeZone", "UTC")
    assert [window.n_rows for window in timeline.windows] == [300, 300, 600]
    assert (tested.is_drift, tested.n_current % 2, 330 < tested.n_current <= 400) == (True, 0, True)
