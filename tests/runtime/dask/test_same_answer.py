"""A cluster gives one machine's result, whatever the method and the form of the input."""

import numpy as np
import pytest
from scipy import sparse

from mlw_plugins import ME1, Detector, Model, detect
from mlw_plugins.hosting import METHODS
from tests.helpers import loans, shops, weeks
from tests.runtime.dask.helpers import LINEAR, TABLE_OPTIONS, arrays, assert_same, on_one_machine, tables

da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")
pytestmark = pytest.mark.slow


@pytest.mark.parametrize("method", METHODS)
def test_arrays(client, method):
    samples = [da.from_array(sample, chunks=(400, 3)) for sample in arrays()]
    result = detect(*samples, method=method, client=client, **LINEAR)
    assert_same(result, on_one_machine("arrays", method))
    assert result.approximations


@pytest.mark.parametrize("method", METHODS)
def test_tables_with_groups_and_describe(client, method):
    samples = [dd.from_pandas(table, npartitions=3) for table in tables()]
    result = detect(*samples, method=method, client=client, **TABLE_OPTIONS)
    assert_same(result, on_one_machine("tables", method))
    assert result.landmarks[0].described


def test_tables_in_memory(client):
    assert_same(detect(*tables(), client=client, **TABLE_OPTIONS), on_one_machine("tables"))


@pytest.mark.parametrize("form", [np.asfortranarray, sparse.csr_matrix, lambda rows: rows.astype(np.float32)])
def test_arrays_in_memory(client, form):
    samples = list(map(form, arrays()))
    assert_same(detect(*samples, method="mmd", client=client, **LINEAR), detect(*samples, method="mmd", **LINEAR))


def test_pairs_and_preprocess(client):
    samples = [sample[:1000] for sample in arrays()]
    options = {"method": ME1(paired=True), "preprocess": lambda rows: rows[:, :2] ** 3, **LINEAR}
    chunked = [da.from_array(sample, chunks=(600, 4)) for sample in samples]
    assert_same(detect(*chunked, client=client, **options), detect(*samples, **options))


def test_a_small_sample_gets_the_exact_test(client):
    samples = [sample[200:400] for sample in arrays()]
    assert_same(detect(*(da.from_array(sample, chunks=70) for sample in samples), client=client), detect(*samples))


def test_parquet_files(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # The workers stay where they were.
    paths = "reference.parquet", "current.parquet"
    for table, path in zip(tables(), paths, strict=True):
        table.to_parquet(path, row_group_size=300)
    assert_same(detect(*paths, client=client, **TABLE_OPTIONS), detect(*paths, **TABLE_OPTIONS))


def test_a_detector_outlives_its_default_client(cluster):
    from distributed import Client

    reference, current = arrays()
    with Client(cluster):
        detectors = [Detector(data, method="mmd", **LINEAR) for data in (reference, da.from_array(reference, 500))]
        for detector in detectors:
            assert_same(detector.detect(da.from_array(current)), on_one_machine("arrays", "mmd"))
    for detector in detectors:
        assert_same(detector.detect(da.from_array(current)), on_one_machine("arrays", "mmd"))


@pytest.mark.parametrize(
    ("samples", "options"),
    [
        (shops, {"given": "shop"}),
        (weeks, {"usual_variation": "week"}),
        (lambda: (loans(0), loans(1, young=0.5)), {"model": Model("score", "repaid")}),
    ],
)
def test_contexts_usual_variation_and_a_model(client, samples, options):
    parted = [dd.from_pandas(table, npartitions=3) for table in samples()]
    assert (
        detect(*parted, client=client, **options, **LINEAR).summary()
        == detect(*samples(), **options, **LINEAR).summary()
    )
