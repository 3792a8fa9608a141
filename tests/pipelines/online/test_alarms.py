"""An alarm's onset and explanation, in both modes."""

import copy
import io
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from benchmarks.online_anytime import first_alarm
from mlw_plugins import OnlineDetector, detect, load, save
from tests.pipelines.online.helpers import ANYTIME, QUICK, broken_orders, gaussian, orders

both = pytest.mark.parametrize("mode", [ANYTIME, QUICK | {"ert": 1500}], ids=["alpha", "ert"])


@both
@pytest.mark.slow
def test_an_alarm_says_since_when_where_and_what_broke(mode):
    reference, stream = orders(0, 600), broken_orders(1, 30, 130)
    alarm = OnlineDetector(reference, **mode).update_many(stream)[-1]
    rows, result = alarm.explained_rows, alarm.explanation
    assert alarm.onset == rows.start == 30
    assert len(rows) > 130 / 2
    batch = detect(reference, stream[rows.start : rows.stop])
    assert (result.p_value, result.statistic, result.effect_size) == (batch.p_value, batch.statistic, batch.effect_size)
    assert result.column_tests.drifted == ["price"]
    assert [(each.kind, each.columns) for each in result.diagnoses] == [("rescaled", ("price",))]
    finding = result.findings[0]
    assert (finding.row_id, finding.row["price"]) == (
        stream.index[finding.position],
        stream.price.iloc[finding.position],
    )
    assert set(finding.current_neighbours) <= set(rows)

    save(result, file := io.BytesIO())
    for text in (alarm.summary(), result.summary(), result.warnings[0], load(io.BytesIO(file.getvalue())).summary()):
        assert "descriptive" in text
    assert all(part in alarm.summary() for part in ("began at row 30,", result.diagnoses[0].summary()))
    record = json.loads(json.dumps(alarm.to_dict(), allow_nan=False))
    assert (record["onset"], record["explained_rows"]) == (30, {"start": 30, "stop": rows.stop})
    assert record["explanation"]["drifted_columns"] == ["price"]


@both
@pytest.mark.parametrize("change", [lambda rows: rows + 0.8, lambda rows: rows * [3, 1, 1, 1]], ids=["mean", "spread"])
def test_the_onset_is_near_the_change(mode, change):
    detector, errors = OnlineDetector(gaussian(0, 600), **mode), []
    for seed in range(1, 21):
        detector.reset()
        detector.update_many(gaussian([seed, 0], 20 * seed))
        errors.append(first_alarm(detector, change(gaussian(seed, 500))).onset - 20 * seed)
    assert np.median(np.abs(errors)) <= 3  # The alarm itself comes several times as late.


def test_the_onset_matches_a_naive_one():
    fit = OnlineDetector(gaussian(0, 300), **ANYTIME)._fit
    n, local, means, variances, margins, freedom = fit.baseline
    for seed in range(10):
        rows = gaussian(seed, 80) + 0.1 * seed * (np.arange(80) >= 50)[:, None]
        features, evidence = fit.feature_map.of(fit.reader.many(rows).encoded).astype(float), {}
        for size in range(3, 81):
            sums = np.array([features, features**2 / 4096])[:, -size:].sum(axis=1) - size * means
            z = (abs(sums) / (np.sqrt(size * (1 + size / n) * variances) + margins))[:, :local].max()
            joint, trace = (features[-size:] - means[0])[:, local:], 1 + variances[0, local:].sum()
            joint /= np.maximum(1, np.linalg.norm(joint, axis=1, keepdims=True) / (1.5 * np.sqrt(trace)))
            ratio = max(1, (joint.sum(axis=0) ** 2).sum() / (size * (1 + size / n) * trace))
            evidence[size] = max(z**2 / 2 - np.log(2 * local), freedom / 2 * (ratio - 1 - np.log(ratio))) - np.log(size)
        assert fit.baseline.changed_rows(features.astype(np.int16)) == max(evidence, key=evidence.get)


@both
def test_a_lasting_alarm_keeps_its_onset_and_is_seldom_explained_anew(mode):
    sizes = []

    def preprocess(rows):
        sizes.append(len(rows))
        return rows

    detector = OnlineDetector(gaussian(0, 600), preprocess=preprocess, **mode)
    alarms = detector.update_many(np.vstack([gaussian(1, 20), gaussian(2, 3000) + 4]))[30:]
    assert sizes == [600, 3020]  # Nothing is compared until it is asked for.
    assert {alarm.onset for alarm in alarms} == {20}
    assert len({alarm.explained_rows for alarm in alarms}) < 15
    assert all(0 <= alarm.time - alarm.explained_rows.stop < len(alarm.explained_rows) <= 500 for alarm in alarms)
    assert alarms[0].explanation is alarms[0].explanation is not None
    assert len({id(alarm.explanation) for alarm in alarms if alarm.explained_rows == alarms[25].explained_rows}) == 1
    assert sizes.count(600) == 2  # Once to fit, and once for every explanation.


def test_a_later_change_has_an_onset_of_its_own():
    detector = OnlineDetector(gaussian(0, 600), **QUICK)
    results = detector.update_many(np.vstack([gaussian(1, 20) + 4, gaussian(2, 400), gaussian(3, 15) - 4]))
    assert (results[19].onset, results[-1].onset) == (0, 420)


def test_positions_lead_to_the_rows_of_a_sampled_reference():
    reference = gaussian(0, 2600, 2)
    reference[1500:] += 8
    stream = gaussian(1, 60, 2)
    result = OnlineDetector(reference, **ANYTIME).update_many(stream)[-1].explanation
    marks = [*result.findings, *result.landmarks]
    assert (result.n_reference, result.warnings[-1].code) == (2000, "sampled")
    assert any(mark.sample == "reference" for mark in marks)
    for mark in marks:
        assert mark.row_id == mark.position
        np.testing.assert_array_equal(mark.row, {"reference": reference, "current": stream}[mark.sample][mark.position])


def test_rows_of_mixed_forms_are_explained_alike():
    detector = OnlineDetector(orders(0, 300), exclude="member", column_types={"member": "categorical"}, **ANYTIME)
    twin, rows = copy.deepcopy(detector), broken_orders(1, 0, 16)
    forms = [
        lambda row: row.drop(["member", "order_id"]).to_dict(),
        lambda row: row.rename(str.upper).to_dict() | {"extra": 1},
        lambda row: row.to_list(),
        lambda row: row.to_frame().T,
    ]
    found = [detector.update(forms[at % 4](row)) for at, (_, row) in enumerate(rows.iterrows())][-1].explanation
    expected = twin.update_many(rows.drop(columns=["member", "order_id"]))[-1].explanation
    assert found.column_tests.to_dict() == expected.column_tests.to_dict()
    assert found.column_tests.keys() == {"price", "age", "city"}


@pytest.mark.parametrize(
    ("form", "preprocess"),
    [
        (lambda values: values, None),
        (lambda values: values.tolist(), None),
        (lambda values: pd.Series(values, name="score"), None),
        (lambda values: [{"score": value} for value in values], None),
        (lambda values: sparse.csr_matrix(values[:, None]), None),
        (lambda values: list(map(str, values)), lambda texts: np.array(texts, dtype=float)),
        (lambda values: pd.Series(values), lambda cells: cells.abs().to_numpy()),
    ],
    ids=["array", "list", "series", "records", "sparse", "texts", "series to preprocess"],
)
def test_every_container_is_explained(form, preprocess):
    detector = OnlineDetector(form(gaussian(0, 200, 1).ravel()), preprocess=preprocess, **ANYTIME)
    assert first_alarm_of(detector, form(gaussian(1, 20, 1).ravel() + 9)).explanation.is_drift


def first_alarm_of(detector, rows):
    return next(result for result in detector.update_many(rows) if result.is_drift)


def test_a_comparison_that_fails_leaves_the_alarm():
    def preprocess(rows):
        if 1 < len(rows) < 200:
            raise RuntimeError("out of memory")
        return rows

    detector = OnlineDetector(gaussian(0, 200), preprocess=preprocess, **ANYTIME)
    alarm = next(result for result in map(detector.update, gaussian(1, 20) + 5) if result.is_drift)
    assert (alarm.explanation, alarm.onset) == (None, 0)
    assert "could not be compared. RuntimeError: out of memory" in alarm.summary()


@both
def test_withheld_values_reach_no_result_and_no_file(mode):
    detector = OnlineDetector(orders(0, 600), include_values=False, **mode)
    alarm = detector.update_many(orders(1, 20).assign(city="Atlantis", price=1234.5))[-1]
    assert set(alarm.explanation.column_tests.drifted) == {"city", "price"}
    assert not any(word in json.dumps(alarm.to_dict()) for word in ("Atlantis", "1234.", "label-", "order-"))
    assert not any(word in pickle.dumps(alarm) for word in (b"label-", b"order-"))
    assert not any(word in pickle.dumps(detector) for word in (b"Atlantis", b"label-", b"order-"))
    detector.save(file := io.BytesIO())
    later = load(io.BytesIO(file.getvalue())).update(orders(2, 1).assign(city="Atlantis"))
    assert (later.onset, later.explanation) == (0, None)
    assert "include_values=False holds no rows" in later.summary()


def test_a_changed_reference_does_not_reach_the_explanation():
    reference, stream = gaussian(0, 200), gaussian(1, 20) + 5
    detector = OnlineDetector(reference, **ANYTIME)
    alarm = detector.update_many(stream)[-1]
    reference[:] = stream[:] = 0
    assert alarm.explanation.effect_size > 0.9
