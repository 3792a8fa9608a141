"""``given``: a changed mix of contexts is no drift, and everything else is judged within them."""

import json

import numpy as np
import pandas as pd
import pytest

from mlw_plugins import ME1, Detector, InputError, detect, load, monitor, save
from mlw_plugins.hosting import METHODS

MIX, CHANGED = [0.6, 0.3, 0.1], [0.12, 0.38, 0.5]


def orders(rng, size, mix):
    region = rng.choice(len(mix), size, p=mix)
    return pd.DataFrame(
        {
            "region": np.array(["north", "south", "east", "west"])[region],
            "amount": np.round(50 + 20 * region + 5 * rng.normal(size=size), 2),
            "minutes": rng.normal(size=size),
            "plan": np.where(rng.random(size) < 0.2 + 0.25 * region, "plus", "basic"),
        }
    )


def pair(seed, size=500):
    rng = np.random.default_rng(seed)
    return orders(rng, size, MIX), orders(rng, size, CHANGED)


def weather(seed, size=300):
    rng = np.random.default_rng(seed)
    warmth = [rng.normal(mean, size=size) for mean in (0, 1.28)]
    return [pd.DataFrame({"warmth": w, "sales": w + 0.3 * rng.normal(size=size)}) for w in warmth]


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_a_changed_mix_alone_alarms_at_the_level(method):
    assert detect(*pair(0, 150), exclude="region", method=method, explain=False).is_drift
    p_values = np.array(
        [
            detect(*pair(s, 150), given="region", method=method, n_permutations=39, explain=False, seed=s).p_value
            for s in range(200)
        ]
    )
    assert np.count_nonzero(p_values <= 0.05) <= 20
    assert 75 <= np.count_nonzero(p_values <= 0.5) <= 125


@pytest.mark.slow
def test_a_changed_number_alone_alarms_at_about_the_level():
    results = [detect(*weather(s), given="warmth", n_permutations=39, explain=False, seed=s) for s in range(150)]
    assert 2 <= sum(result.is_drift for result in results) <= 16
    assert "approximate" in results[0].approximations[0]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("approximate", [False, True])
@pytest.mark.slow
def test_every_method_finds_a_drift_that_the_changed_mix_would_drown(method, approximate):
    reference, current = pair(1, 1000)
    assert detect(reference, current, given="region", method=method, approximate=approximate, alpha=0.01).findings == []
    current["minutes"] += 0.8
    result = detect(reference, current, given="region", method=method, approximate=approximate, alpha=0.01)
    assert result.is_drift
    assert result.column_tests.drifted == ["minutes"]
    assert "region" not in result.column_tests
    assert result.effect_size == pytest.approx(0.31, abs=0.1)


@pytest.mark.slow
def test_a_changed_mix_costs_little_power():
    def power(mix):
        hits = 0
        for seed in range(50):
            rng = np.random.default_rng(seed)
            reference, current = orders(rng, 400, [0.1, 0.45, 0.45]), orders(rng, 400, mix)
            hits += detect(
                reference, current.assign(amount=current["amount"] + 1.8), given="region", explain=False
            ).is_drift
        return hits

    assert power([0.5, 0.25, 0.25]) >= 0.8 * (same := power([0.1, 0.45, 0.45]))
    assert same >= 40


def test_shares_are_those_of_the_current_mix_and_the_effect_is_within_it():
    reference, current = pair(2, 3000)
    current.loc[(current["region"] == "east") & (current.index % 5 == 0), "minutes"] += 9
    result = detect(reference, current, given="region")
    finding, mix = result.findings[0], current["region"].value_counts(normalize=True)
    inside = pd.Series(finding.contains(reference)).groupby(reference["region"]).mean()
    assert finding.reference_share == pytest.approx((inside * mix).sum())
    assert finding.current_share == pytest.approx(finding.contains(current).mean())
    assert len(result.findings) == 1
    assert result.effect_interval[0] < 0.1 < result.effect_interval[1]
    assert result.effect_size == pytest.approx(0.1, abs=0.02)
    assert [(s.name, s.columns) for s in result.segments if s.is_drift] == [("region is east", ("minutes",))]
    assert result.segments[0].effect_size == pytest.approx(0.2, abs=0.04)
    assert (result.segments[0].n_reference, result.segments[0].n_current) == tuple(
        (t["region"] == "east").sum() for t in (reference, current)
    )


def test_a_fault_within_one_context_is_diagnosed_with_its_condition():
    reference, current = pair(3, 2000)
    current.loc[current["region"] == "south", "amount"] *= 100
    (diagnosis,) = detect(reference, current, given="region").diagnoses
    assert (diagnosis.kind, diagnosis.where, diagnosis.parameters["factor"]) == ("rescaled", "region is south", 100)


def shops(seed, rise):
    rng = np.random.default_rng(seed)
    levels, samples = 3 * rng.normal(size=200), []
    for change in (0, rise):
        shop = np.arange(200).repeat(rng.integers(15, 35, 200))
        price = levels[shop] + rng.normal(size=len(shop)) + change * (shop == 17)
        samples.append(pd.DataFrame({"shop": shop, "price": price, "items": rng.poisson(3, len(shop))}))
    return samples


def test_one_shop_among_200_is_found():
    result = detect(*shops(0, 2.5), given="shop")
    assert result.is_drift
    assert len(result.segments) == 200
    assert [segment.context for segment in result.segments if segment.is_drift] == [{"shop": 17}]
    assert "Where shop is 17, roughly" in result.summary()
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["segments"][0]["name"] == "shop is 17"


@pytest.mark.slow
def test_unchanged_segments_are_flagged_at_the_level():
    flagged = 0
    for seed in range(120):
        reference, current = pair(seed, 120)
        current.loc[current["region"] == "south", "minutes"] += 3
        segments = detect(reference, current, given="region", n_permutations=39, seed=seed).segments
        flagged += any(segment.is_drift for segment in segments if segment.context != {"region": "south"})
    assert 1 <= flagged <= 13


def test_rows_with_no_counterpart_are_counted_and_named():
    rng = np.random.default_rng(0)
    reference, current = orders(rng, 400, [0.5, 0.3, 0.2]), orders(rng, 300, [0, 0.4, 0.3, 0.3])
    result = detect(reference, current, given="region")
    lone = (reference["region"] == "north").sum(), (current["region"] == "west").sum()
    assert result.unmatched_rows == lone
    assert not result.is_drift
    assert any(f"{lone[1]} of 300 current rows" in text and "region is west" in text for text in result.warnings)
    assert {segment.name for segment in result.segments} == {"region is south", "region is east"}
    assert len(result.current_scores) == 300
    with pytest.raises(InputError, match="No current row has a counterpart"):
        detect(reference, current[current["region"] == "west"], given="region")


def test_contexts_are_withheld_with_the_other_values():
    rng = np.random.default_rng(0)
    reference, current = orders(rng, 400, MIX), orders(rng, 400, [0.2, 0.3, 0.3, 0.2])
    current.loc[current["region"] == "south", "minutes"] += 3
    result = detect(reference, current, given="region", include_values=False)
    assert result.segments[0].is_drift
    assert not any(name in json.dumps(result.to_dict()) for name in ("north", "south", "west"))


def hourly(seed, hours):
    rng = np.random.default_rng(seed)
    at = (
        pd.Timestamp("2024-03-04")
        + pd.to_timedelta(rng.integers(28, size=600), "D")
        + pd.to_timedelta(rng.choice(hours, 600), "h")
    )
    return pd.DataFrame({"at": at, "load": at.hour + rng.normal(size=600)})


@pytest.mark.parametrize(
    ("given", "form"),
    [("hour", "times"), ("at.hour", "times"), (["Hour"], "text"), ("at.hour", "text"), ("hour", "index")],
)
def test_a_part_of_a_time_is_a_context(given, form):
    tables = [hourly(0, [8, 8, 8, 12, 20]), hourly(1, [8, 12, 20, 20])]
    tables = [t.set_index("at") if form == "index" else t.astype({"at": str}) if form == "text" else t for t in tables]
    result = detect(*tables, given=given)
    assert not result.is_drift
    assert sorted(value for segment in result.segments for value in segment.context.values()) == [8, 12, 20]
    assert list(result.column_tests) == ["load"]


def test_contexts_may_come_apart_from_the_rows_or_as_an_arrays_column(tmp_path):
    reference, current = pair(4)
    current["minutes"] += 0.5
    arrays = [table[["amount", "minutes"]].to_numpy() for table in (reference, current)]
    codes = [table["region"].map({"east": 0, "north": 1, "south": 2}).to_numpy() for table in (reference, current)]
    expected = detect(*arrays, given=codes)
    assert expected.column_tests.drifted == ["1"]
    assert detect(*map(np.column_stack, zip(arrays, codes, strict=True)), given=2).statistic == expected.statistic
    save(Detector(arrays[0], given=codes[0]), tmp_path / "detector.mlw")
    assert load(tmp_path / "detector.mlw").detect(arrays[1], given=codes[1]).to_dict() == expected.to_dict()


def test_a_saved_result_keeps_its_segments_and_its_words(tmp_path):
    reference, current = pair(5)
    current.loc[current["region"] == "east", "minutes"] += 2
    result = detect(reference, current, given="region")
    result.save(tmp_path / "result.mlw")
    again = load(tmp_path / "result.mlw")
    assert again.to_dict() == result.to_dict()
    assert (again.findings[0].contains(current) == result.findings[0].contains(current)).all()


@pytest.mark.slow
@pytest.mark.parametrize("option", [{"groups": "user"}, {"block_length": 6, "exclude": "user"}])
def test_groups_and_blocks_trade_places_within_contexts(option):
    def users(rng, first, mix):
        table = orders(rng, 60, mix).assign(user=first + np.arange(60)).sort_values("region")
        table = table.loc[table.index.repeat(6)]
        return table.assign(minutes=table["minutes"] + 0.3 * rng.normal(size=len(table)))

    alarms = found = 0
    for seed in range(50):
        rng = np.random.default_rng(seed)
        reference, current = users(rng, 0, MIX), users(rng, 100, CHANGED)
        settings = {"given": "region", "explain": False, "n_permutations": 39, "seed": seed} | option
        alarms += detect(reference, current, **settings).is_drift
        found += detect(reference, current.assign(amount=current["amount"] + 6), **settings).is_drift
    assert alarms <= 7
    assert found >= 42


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"given": "regoin"}, "No column 'regoin'"),
        ({"given": "hour"}, "no column of times. Name the column and its part"),
        ({"given": "amount.hour"}, "plain numbers"),
        ({"given": ["region", "amount", "minutes", "plan"]}, "no usable column"),
        ({"given": np.zeros(500)}, "nor a pair"),
        ({"given": (np.zeros(500), np.zeros(3))}, "one context a row"),
        ({"given": "region", "groups": "plan"}, "rows differ in 'region'"),
        ({"given": "amount", "block_length": 5}, "Round it"),
        ({"given": "region", "method": ME1(paired=True)}, "no groups or contexts"),
    ],
)
def test_a_context_that_cannot_be_used_is_an_error_with_a_cure(options, message):
    with pytest.raises(InputError, match=message):
        detect(*pair(0), **options)


def test_threads_change_nothing_and_the_samples_are_untouched():
    reference, current = pair(6)
    current["minutes"] += 0.5
    before = current.copy()
    results = [detect(reference, current, given=["region", "plan"], n_jobs=n).to_dict() for n in (1, 3)]
    assert results[0] == results[1]
    pd.testing.assert_frame_equal(current, before)


@pytest.mark.parametrize("is_separate", [False, True])
def test_monitor_takes_parts_of_its_time_and_follows_regions_within_contexts(is_separate):
    rng = np.random.default_rng(0)
    months = []
    for month in range(1, 6):
        at = pd.Timestamp(2024, month, 1) + pd.to_timedelta(rng.integers(28, size=700), "D")
        at += pd.to_timedelta(rng.choice([9, 21], 700, p=[1 - month / 6, month / 6]), "h")
        load = at.hour + rng.normal(size=700) + 2.5 * (month == 3) * (at.hour == 21)
        months.append(pd.DataFrame({"at": at.strftime("%d/%m/%Y %H"), "load": load}))
    data, reference = (pd.concat(months[1:]), months[0]) if is_separate else (pd.concat(months), 1)
    timeline = monitor(data, time="at", time_format="%d/%m/%Y %H", window="month", reference=reference, given="hour")
    assert [window.label for window in timeline.alarms] == ["2024-03"]
    assert "Drift where hour is 21: 2024-03." in timeline.summary()
    assert {region.trend for region in timeline.regions} == {"gone"}
    assert timeline.to_frame()["drifted_segments"].tolist().count("hour is 21") == 1
    assert timeline.to_dict()["given"] == ["hour"]
