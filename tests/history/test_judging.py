"""A detector with a history: how often it alarms, what it catches, and what it keeps."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from mlw_plugins import Detector, InputError, Model, detect, load, monitor, save
from tests.history.tables import FAULTS, dated, detector_of, every, window, windows


@pytest.mark.slow
def test_untouched_windows_seldom_alarm_and_their_p_values_are_not_all_large():
    p_values = []
    for seed in range(4):
        tables = windows(seed, 67)
        detector = detector_of(tables[:7], explain=False)
        for rows in tables[7:]:
            p_values.append(detector.detect(rows).p_value)
            detector.add_window(rows)
    assert np.mean(np.array(p_values) <= 0.01) <= 0.015
    assert np.mean(np.array(p_values) <= 0.05) <= 0.06
    assert 0.2 <= np.mean(np.array(p_values) <= 0.5) <= 0.7


@pytest.mark.parametrize("count", [7, 30])
def test_faults_are_caught_and_their_columns_named(count):
    missed = []
    for seed in range(3):
        *tables, rows = windows(10 + seed, count + 1)
        detector = detector_of(tables, explain=False)
        for name, (fault, columns) in FAULTS.items():
            result = detector.detect(fault(rows))
            missed += [name] * (not result.is_drift)
            assert not result.is_drift or result.column_tests.drifted[:1] in [[own] for own in columns] or not columns
    assert len(missed) <= (3 if count == 7 else 0), missed


@pytest.mark.parametrize("include_values", [True, False])
@pytest.mark.parametrize("name", FAULTS)
@pytest.mark.slow
def test_the_first_finding_holds_the_rows_that_it_says(name, include_values):
    *tables, rows = windows(20, 22)
    result = detector_of(tables, include_values=include_values).detect(rows := FAULTS[name][0](rows))
    assert result.is_drift
    assert "approximate" in result.summary()
    assert result.effect_size > 0.03
    assert bool(result.findings) == (include_values or name != "a lost city")
    for finding in result.findings:
        inside = finding.contains(rows)
        assert finding.current_share == pytest.approx(inside.mean())
        assert finding.sample == "reference" or inside[finding.position]
        assert not finding.usual_range or not finding.usual_range[0] <= inside.mean() <= finding.usual_range[1]
    assert result.score_rows(rows) == pytest.approx(result.current_scores)


def test_seven_days_are_enough_for_a_sentinel_in_six_percent():
    *tables, rows = windows(1, 8)
    result = detector_of(tables).detect(broken := FAULTS["a sentinel"][0](rows))
    assert result.is_alarm
    assert np.array_equal(result.findings[0].contains(broken), every(rows, 16))
    assert result.findings[0].usual_range == (0, 0)
    assert result.effect_size == pytest.approx(1 / 16, abs=0.01)


def test_one_wild_window_blinds_nothing_and_its_fault_alarms_again():
    *tables, rows = windows(2, 29)
    tables[20] = FAULTS["cents in one channel"][0](tables[20]).assign(delay=lambda own: own["delay"] + 200)
    for detector in (detector_of(tables), Detector(dated(tables), usual_variation="day", alpha=0.01)):
        assert not detector.detect(rows).is_drift
        for name in ("cents in one channel", "gaps", "capitals", "a sentinel"):
            assert detector.detect(FAULTS[name][0](rows)).column_tests.drifted[:1] == FAULTS[name][1]


@pytest.mark.parametrize("size", [25, 20_000])
def test_a_window_of_quite_another_size_is_usual(size):
    detector, rng = detector_of(windows(3, 30), explain=False), np.random.default_rng(0)
    assert sum(detector.detect(window(rng, at, size)).is_drift for at in range(30, 37)) == 0


def test_a_quiet_result_is_whole_and_has_no_findings(tmp_path):
    *tables, rows = windows(4, 15)
    result = detector_of(tables).detect(rows)
    assert (result.is_drift, result.findings, result.diagnoses, result.effect_size) == (False, [], [], 0)
    assert (result.reference_windows, result.n_reference) == (14, sum(map(len, tables)))
    assert not result.score_rows(rows).any()
    city, past = result.column_tests["city"].histogram, pd.concat(tables)
    assert dict(zip(city.levels, city.reference, strict=True)) == past["city"].value_counts().to_dict()
    assert dict(zip(city.levels, city.current, strict=True)) == rows["city"].value_counts().to_dict()
    exact, own = detect(past, rows).column_tests["delay"], result.column_tests["delay"]
    assert own.ks_distance == pytest.approx(exact.ks_distance, abs=0.02)
    assert own.distances["wasserstein"] == pytest.approx(exact.distances["wasserstein"], abs=0.03)
    assert own.histogram.current_missing == rows["delay"].isna().sum()
    save(result, tmp_path / "result.mlw")
    assert load(tmp_path / "result.mlw").to_dict() == result.to_dict()
    assert "<" in result._repr_html_()


def test_a_reference_row_is_named_by_its_place_in_the_history():
    *tables, rows = windows(5, 21, 3000)
    for result in (
        detector_of(tables).detect(FAULTS["a lost city"][0](rows)),
        detect(dated(tables), FAULTS["a lost city"][0](rows), usual_variation="day"),
    ):
        finding = result.findings[0]
        assert (finding.sample, finding.rule) == ("reference", "city is York")
        assert dated(tables)["order"][finding.position] == finding.row["order"]
    assert np.array_equal(result.reference_scores > 0, dated(tables)["city"] == "York")


def test_detect_changes_nothing_and_a_saved_detector_goes_on_alike(tmp_path):
    *tables, rows = windows(6, 13)
    detector, broken = detector_of(tables[:-1]), FAULTS["gaps"][0](rows)
    first = detector.detect(broken).to_dict()
    save(detector, tmp_path / "detector.mlw")
    copies = [detector, load(tmp_path / "detector.mlw"), pickle.loads(pickle.dumps(detector))]
    assert [each.detect(broken).to_dict() for each in copies] == [first] * 3
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda each: each.add_window(tables[-1]), copies))
    assert [each.detect(broken).to_dict() for each in copies] == [detector_of(tables).detect(broken).to_dict()] * 3


@pytest.mark.slow
def test_what_is_stored_does_not_grow_with_rows_or_windows(tmp_path):
    def size(count, n_rows):
        save(detector_of(windows(7, count, n_rows), include_values=False), tmp_path / "detector.mlw")
        return (tmp_path / "detector.mlw").stat().st_size

    assert size(8, 40_000) < 1.5 * size(8, 4000)
    assert size(130, 300) < 1.2 * size(60, 300)


def test_a_new_topic_in_text_alarms():
    rng = np.random.default_rng(0)
    topics = [["".join(rng.choice(list("abcdefghij"), 6)) for _ in range(30)] for _ in range(9)]

    def texts(chosen):
        return pd.DataFrame({"text": [" ".join(rng.choice(topics[at], 8)) for at in chosen]})

    detector = detector_of([texts(rng.integers(8, size=400)) for _ in range(10)])
    assert not detector.detect(texts(rng.integers(8, size=400))).is_drift
    result = detector.detect(texts([8] * 100 + [*rng.integers(8, size=300)]))
    assert result.column_tests.drifted == ["text"]
    assert result.findings[0].position < 100


def scored(rows):
    score = 1 / (1 + np.exp(3 - rows["distance"] / 4))
    return rows.assign(score=score, late=np.random.default_rng(len(rows)).random(len(rows)) < score)


def test_a_models_output_is_watched_and_its_harm_measured(tmp_path):
    *tables, rows = map(scored, windows(8, 11))
    detector = detector_of(tables, model=Model(prediction="score", target="late"))
    assert not detector.detect(rows).is_alarm
    assert detector.detect(rows.assign(score=0.0)).column_tests.drifted[0] == "score"
    result = detector.detect(rows.assign(late=~rows["late"]))
    assert (result.is_drift, result.is_alarm, result.impact.is_harmful) == (False, True, True)
    with pytest.raises(InputError, match="holds rows"):
        save(detector_of(tables, model=Model(prediction="score", target="late"), include_values=False), tmp_path / "a")


@pytest.mark.parametrize("given", ["channel", "distance"])
def test_a_contexts_own_mix_may_change(given):
    *tables, rows = windows(9, 22, 2000)
    is_kept = (rows["channel"] != "app") if given == "channel" else rows["distance"] > 14
    detector, rows = (
        detector_of(tables, given=given),
        rows[is_kept | (np.random.default_rng(0).random(len(rows)) < 0.02)],
    )
    assert detector_of(tables).detect(rows).is_drift
    assert not detector.detect(rows).is_drift
    assert detector.detect(FAULTS["cents in one channel"][0](rows)).column_tests.drifted[0] == "fare"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda tables: Detector(dated(tables[:6]), usual_variation="day"), "at least 7 reference windows, and has 6"),
        (lambda tables: Detector(tables[0]).add_window(tables[1]), "Make it with usual_variation"),
        (lambda tables: detector_of(tables).detect(tables[0].drop(columns="fare")), "'fare'"),
        (lambda tables: detector_of(tables).add_window(tables[0].assign(tip=1)), "'tip'"),
        (lambda tables: detector_of(tables).add_window(tables[0][:0]), "empty"),
    ],
)
def test_what_cannot_be_judged_is_an_error(call, message):
    with pytest.raises(InputError, match=message):
        call(windows(0, 7, 50))


def growing(tables, **options):
    return monitor(dated(tables), time="day", window="day", usual_variation=True, alpha=0.01, **options)


def test_monitor_judges_each_window_from_the_eighth_as_a_detector_would():
    tables = windows(11, 12)
    timeline = growing(tables)
    assert [own.number for own in timeline.tested] == [7, 8, 9, 10, 11]
    assert timeline.tested[-1].result.p_value == detector_of(tables[:-1]).detect(tables[-1]).p_value


@pytest.mark.slow
def test_a_fault_that_lasts_never_becomes_usual_and_hides_no_other():
    tables = windows(12, 85, 400)
    tables[15:80] = map(FAULTS["rounding"][0], tables[15:80])
    tables[70] = FAULTS["gaps"][0](tables[70])
    timeline = growing(tables, explain=False)
    assert [own.number for own in timeline.alarms] == list(range(15, 80))
    assert [(own.columns, own.status) for own in timeline.incidents] == [
        (("fare",), "recovered"),
        (("city",), "recovered"),
    ]


def test_a_column_that_joins_the_table_is_watched_once_seven_windows_have_had_it():
    tables = windows(13, 20, 400)
    tables[9:] = [rows.assign(tip=rows["fare"].round() % 5) for rows in tables[9:]]
    tables[-1]["tip"] *= 100
    assert growing(tables, accept=9).windows[-1].result.column_tests.drifted == ["tip"]
