"""The reference as it follows the data."""

import numpy as np
import pandas as pd
import pytest

from mlw_plugins import InputError
from tests.adapters.alibi.helpers import ROWS, MLWDrift, images, letter_counts, row_sums, sentences
from tests.encoding.cases import table


@pytest.mark.parametrize("size", [5, 30], ids=["smaller than x_ref", "larger"])
def test_every_row_is_as_likely_to_be_in_the_reservoir(size):
    from mlw_alibi.reference import Batch, updated

    trials, held = 1000, np.zeros(60)
    for seed in range(trials):
        reference = Batch(np.arange(20))
        for start, stop in (20, 23), (23, 50), (50, 60):
            reference = updated(reference, Batch(np.arange(start, stop)), start, {"reservoir_sampling": size}, seed)
        assert len(reference.rows) == size
        assert (np.diff(reference.rows) > 0).all()
        held[reference.rows] += 1
    share = size / 60
    assert np.abs(held / trials - share).max() < 4.5 * np.sqrt(share * (1 - share) / trials)


@pytest.mark.parametrize("rule", ["last", "reservoir_sampling"])
def test_features_instances_and_groups_stay_together(rule):
    detector = MLWDrift(sentences(1), preprocess_fn=letter_counts, update_x_ref={rule: 50}, groups=sentences(1))
    for seed in 2, 3:
        detector.predict(sentences(seed, 30), groups=sentences(seed, 30))
    assert np.array_equal(detector.x_ref, letter_counts(detector.reference))
    assert detector._reference.groups.tolist() == detector.reference


def test_a_reservoir_of_raw_text():
    update = {"reservoir_sampling": 50}
    detector = MLWDrift(sentences(1), preprocess_fn=letter_counts, preprocess_at_init=False, update_x_ref=update)
    detector.predict(sentences(2))
    assert len(detector.x_ref) == 50
    assert set(detector.x_ref) <= set(sentences(1) + sentences(2))


def test_a_preprocessed_reference_is_never_given_raw_rows():
    flags = {"x_ref_preprocessed": True, "preprocess_at_init": False}
    detector = MLWDrift(row_sums(images(1)), preprocess_fn=row_sums, update_x_ref={"last": ROWS}, **flags)
    detector.predict(images(2))
    assert np.array_equal(detector.x_ref, row_sums(images(2)))


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame])
def test_mixed_float_widths_do_not_drift_from_each_other(container):
    rows = np.tile([[0.1], [0.7]], (50, 1))
    detector = MLWDrift(container(rows.astype(np.float32)), update_x_ref={"last": 200})
    assert [detector.predict(container(rows))["data"]["distance"] for _ in range(2)] == [0, 0]
    assert np.asarray(detector.x_ref).dtype == np.float32


def test_tables_are_joined_by_name():
    reference, current = table(), table(seed=5)
    detector = MLWDrift(reference, update_x_ref={"last": 1000})
    detector.predict(current.iloc[:, ::-1].rename(columns=str.upper))
    pd.testing.assert_frame_equal(detector.x_ref, pd.concat([reference, current]))


def test_polars_128_bit_integers_are_read_as_the_core_reads_them():
    polars = pytest.importorskip("polars")
    rows = polars.DataFrame({"count": polars.Series(list(range(5)) * 8, dtype=polars.Int128)})
    detector = MLWDrift(rows, update_x_ref={"last": 80})
    assert detector.predict(rows)["data"]["distance"] == 0
    assert detector.x_ref["count"].tolist() == list(range(5)) * 16


def test_the_callers_arrays_are_neither_changed_nor_shared():
    reference, current = images(1), images(2)
    detector = MLWDrift(reference, preprocess_fn=row_sums, update_x_ref={"last": 2 * ROWS})
    detector.predict(current)
    assert np.array_equal([reference, current], [images(1), images(2)])
    reference[:], current[:] = 0, 0
    assert np.array_equal(detector.reference, np.concatenate([images(1), images(2)]))


def test_a_refused_batch_changes_nothing():
    detector = MLWDrift(images(1), update_x_ref={"last": ROWS})
    with pytest.raises(InputError, match="shape"):
        detector.predict(row_sums(images(2)))
    assert detector.n == ROWS
    assert np.array_equal(detector.x_ref, images(1))
