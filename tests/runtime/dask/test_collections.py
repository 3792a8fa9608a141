"""Dask collections without a cluster, and clients that cannot be used."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from mlw_plugins import Detector, InputError, MissingExtraError, detect
from mlw_plugins.history import profiles as counting
from mlw_plugins.pipelines.batch import open_data
from mlw_plugins.sources.dask import from_dask
from tests.history.tables import windows
from tests.runtime.dask.helpers import LINEAR, TABLE_OPTIONS, arrays, assert_same, on_one_machine, tables

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")


def with_unknown_chunks(rows):
    """As after a filter, which also leaves the first chunks empty."""
    padded = da.from_array(np.concatenate([np.full((700, 4), 99.0), rows]), chunks=(300, 3))
    return padded[padded[:, 0] != 99]


def with_empty_partitions(table):
    empty = table.iloc[:0].astype(object)
    parts = [empty, table.iloc[:1], table.iloc[1:500], empty, table.iloc[500:], empty]
    return dd.from_delayed(list(map(dask.delayed, parts)), meta=table.iloc[:0], verify_meta=False)


def test_arrays_with_unknown_chunk_sizes():
    assert_same(detect(*map(with_unknown_chunks, arrays()), **LINEAR), on_one_machine("arrays"))


def test_tables_with_empty_partitions():
    assert_same(detect(*map(with_empty_partitions, tables()), **TABLE_OPTIONS), on_one_machine("tables"))


def test_a_dask_table_beside_a_pandas_one():
    """Dask turns text columns into Arrow strings, and their gaps into pd.NA."""
    reference, current = tables()
    assert_same(detect(reference, dd.from_pandas(current, npartitions=4), **TABLE_OPTIONS), on_one_machine("tables"))


def test_objects_that_dask_turned_into_text_are_no_drift():
    rng = np.random.default_rng(0)
    columns = {"flag": [True, False, None], "count": [1, 2, 3, None], "price": [0.5, 1.0, 2.25, None]}
    table = pd.DataFrame({name: rng.choice(np.array(values, dtype=object), 200) for name, values in columns.items()})
    assert not detect(table, dd.from_pandas(table, npartitions=2)).is_drift


def test_series_keep_their_index():
    samples = [table["a"].iloc[200:400] for table in tables()]
    assert_same(detect(*(dd.from_pandas(series, npartitions=3) for series in samples)), detect(*samples))


def test_a_result_scores_a_dask_table():
    result, current = on_one_machine("tables"), tables()[1]
    reordered = dd.from_pandas(current[current.columns[::-1]], npartitions=3)
    np.testing.assert_array_equal(result.score_rows(reordered), result.score_rows(current))
    np.testing.assert_array_equal(result.findings[0].contains(reordered), result.findings[0].contains(current))


def test_a_source_gives_exactly_the_rows_asked_for():
    rng, rows = np.random.default_rng(0), np.arange(40 * 6).reshape(40, 2, 3)
    source = from_dask(da.from_array(rows, chunks=((0, 7, 1, 0, 0, 20, 12, 0), 1, 2)), None)
    for size in (0, 1, 2, 15, 40):
        positions = np.sort(rng.choice(40, size, replace=False))
        np.testing.assert_array_equal(source.take(positions), rows[positions])
    for start, stop in [(0, 40), (0, 7), (7, 8), (6, 9), (8, 28), (39, 40)]:
        np.testing.assert_array_equal(source.piece(start, stop)(), rows[start:stop])


def test_only_the_partitions_that_hold_chosen_rows_are_computed():
    computed = []
    rows = da.arange(100, chunks=10).map_blocks(lambda part: computed.append(part[0]) or part, meta=np.empty(0, int))
    assert from_dask(rows, None).take(np.array([31, 35, 72])).tolist() == [31, 35, 72]
    assert sorted(computed) == [30, 70]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda rows: rows[rows[:, 0] > 5], "is empty"),
        (lambda rows: rows.sum(), "Pass a Dask array or DataFrame"),
        (lambda rows: dask.delayed(np.ones)(9), "Pass a Dask array or DataFrame"),
        (lambda rows: dd.from_dask_array(rows)[0].sum(), "Pass a Dask array or DataFrame"),
        (lambda rows: rows[:, rows[0] > 0], "compute_chunk_sizes"),
    ],
)
def test_collections_without_rows_are_named(make, message):
    with pytest.raises(InputError, match=message):
        detect(make(da.ones((20, 2))), np.ones((20, 2)))


@pytest.mark.parametrize("client", ["tcp://127.0.0.1:8786", True])
def test_a_client_that_is_not_one_is_named_at_once(client):
    with pytest.raises(InputError, match=r"Pass a dask\.distributed\.Client"):
        Detector(np.ones((20, 2)), client=client)


def test_a_missing_extra_is_named_at_once(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(MissingExtraError, match="'dask' extra"):
        Detector(np.ones((20, 2)), client=object())


@pytest.mark.slow
def test_other_input_does_not_import_dask():
    code = (
        "import sys, numpy, mlw_plugins; mlw_plugins.detect(*numpy.eye(40).reshape(2, 20, 40), approximate=True); "
        "assert not {'dask', 'distributed'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.slow
def test_a_frame_is_profiled_on_the_workers_and_as_it_is_locally(client, monkeypatch):
    dd, parts = pytest.importorskip("dask.dataframe"), windows(0, 9)
    reference = pd.concat([rows.assign(day=at) for at, rows in enumerate(parts[:8])], ignore_index=True)
    current, profiles = parts[8].assign(fare=parts[8]["fare"] * 100), []
    counted_here, count = set(), counting.count_block
    monkeypatch.setattr(counting, "count_block", lambda *given: counted_here.add(is_dask) or count(*given))
    for is_dask, spread in enumerate((lambda rows: rows, lambda rows: dd.from_pandas(rows, npartitions=3))):
        detector = Detector(spread(reference), usual_variation="day", client=client if is_dask else None)
        watch = detector._past[0]
        sample = open_data(spread(current), "the window", watch.options)
        profiles.append(
            (watch.counting.count(watch.part(sample, None), watch.options), detector.detect(spread(current)))
        )
    (local, expected), (merged, result) = profiles
    assert (local.counts != merged.counts).nnz == 0
    assert all(
        np.array_equal(a, b)
        for pair in zip(local.copies, merged.copies, strict=True)
        for a, b in zip(*pair, strict=True)
    )
    assert (result.p_value, result.is_drift) == (expected.p_value, True)
    assert counted_here == {False}  # The workers are other processes.
