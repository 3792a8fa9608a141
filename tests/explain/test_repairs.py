"""Each kind of fault, in all rows, in a segment and from a time on: its name, its filter and its repair."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from mlw_plugins import detect
from tests.history.tables import detector_of, windows


def orders(seed, size=1500):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "at": pd.Timestamp(2024, 1, 1 + seed % 2) + pd.to_timedelta(np.sort(rng.integers(86_400, size=size)), "s"),
            "channel": rng.choice(["web", "app", "phone"], size, p=[0.45, 0.35, 0.2]),
            "city": rng.choice(["Leeds", "York", "Bath", "Hull", "Derby"], size, p=[0.3, 0.25, 0.2, 0.15, 0.1]),
            "amount": rng.gamma(8, 5, size).round(2),
            "minutes": rng.normal(300, 20, size).round(),
        }
    )


def cells(name, change):
    return lambda rows, inside: rows.assign(**{name: rows[name].mask(inside, change(rows[name]))})


def swapped(rows, inside):
    return rows.assign(
        amount=rows["amount"].mask(inside, rows["minutes"]), minutes=rows["minutes"].mask(inside, rows["amount"])
    )


FAULTS = {
    "rescaled": cells("amount", lambda own: (100 * own).round()),
    "shifted": cells("minutes", lambda own: own + 1440),
    "respelt": cells("city", lambda own: own.str.upper()),
    "renamed": cells("city", lambda own: own.replace("York", "Eboracum")),
    "defaulted": cells("amount", lambda own: own.mask(own.index % 3 == 0, -999)),
    "emptied": cells("city", lambda own: None),
    "stuck": cells("minutes", lambda own: 312.0),
    "rounded": cells("amount", lambda own: own.round(-1)),
    "clipped": cells("amount", lambda own: own.clip(upper=45)),
    "swapped": swapped,
}
SCOPES = {
    "all": lambda rows: np.ones(len(rows), dtype=bool),
    "segment": lambda rows: (rows["channel"] == "app").to_numpy(),
    "onset": lambda rows: ((rows["channel"] == "app") & (rows["at"].dt.hour >= 8)).to_numpy(),
}


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (2, 4))])
@pytest.mark.parametrize("scope", SCOPES)
@pytest.mark.parametrize("kind", FAULTS)
def test_a_repair_changes_no_row_that_was_right(kind, scope, seed):
    truth = orders(seed + 1)
    current = FAULTS[kind](truth, SCOPES[scope](truth))
    result = detect(orders(seed), current)
    if scope != "onset" or kind in ("rescaled", "shifted", "respelt", "swapped"):
        assert [found.kind for found in result.diagnoses] == [kind]
        assert len(result.findings) == 1
    was_right = (current == truth).all(axis=1)
    for found in filter(lambda found: found.is_repairable, result.diagnoses):
        repaired = found.repair(current)
        assert repaired[was_right].equals(truth[was_right])
        is_near = (repaired["minutes"] - truth["minutes"]).abs() <= 3 * (kind == "shifted")  # An offset is an estimate.
        is_right = (repaired == truth).drop(columns="minutes").all(axis=1) & is_near
        assert is_right[~was_right].mean() > 0.95


@pytest.mark.parametrize("scope", ["segment", "onset"])
def test_a_diagnosiss_filters_select_its_rows(scope):
    truth = orders(1)
    current = FAULTS["rescaled"](truth, inside := SCOPES[scope](truth))
    (found,) = detect(orders(0), current).diagnoses
    assert (found.parameters["factor"], found.share) == (100, pytest.approx(inside.mean()))
    assert found.parameters.get("onset", "")[:13] in (
        ("",) if scope == "segment" else ("2024-01-02 07", "2024-01-02 08")
    )
    assert current.query(found.to_query()).index.tolist() == np.flatnonzero(inside).tolist()
    with closing(sqlite3.connect(":memory:")) as database:
        current.to_sql("orders", database)
        assert database.execute(f"SELECT count(*) FROM orders WHERE {found.to_sql()}").fetchone() == (inside.sum(),)


def test_lost_zeros_are_paired_by_their_spelling():
    def zips(*counts):
        return pd.DataFrame({"zip": np.repeat(["02134", "07030", "10001"], counts)}).sample(frac=1, random_state=0)

    truth = zips(260, 240, 500)
    (found,) = detect(zips(240, 260, 500), current := truth.assign(zip=truth["zip"].str.lstrip("0"))).diagnoses
    assert found.kind == "respelt"
    assert found.repair(current).equals(truth)
    assert found.repair(pd.DataFrame({"zip": ["501"]}))["zip"].tolist() == ["00501"]


def test_two_levels_of_like_share_are_paired_by_their_spelling():
    def stations(seed, street):
        names = [f"Post at {street}", f"Washington at {street}", "Market at 4th", "Beale at Main"]
        return pd.DataFrame({"station": np.random.default_rng(seed).choice(names, 2000, p=[0.1, 0.1, 0.4, 0.4])})

    for seed in range(0, 8, 2):
        (found,) = detect(stations(seed, "Kearney"), current := stations(seed + 1, "Kearny")).diagnoses
        assert found.repair(current).equals(stations(seed + 1, "Kearney"))


def test_rows_that_came_twice_and_rows_that_did_not_come():
    *tables, rows = windows(0, 10)
    detector, is_web = detector_of(tables), rows["channel"] == "web"
    (twice,) = detector.detect(current := pd.concat([rows, rows[is_web]], ignore_index=True)).diagnoses
    assert (twice.kind, twice.where, twice.repair(current).equals(rows)) == ("duplicated", "channel is web", True)
    result = detector.detect(rows[rows["city"] != "York"])
    assert [(found.kind, found.where, found.is_repairable) for found in result.diagnoses] == [
        ("vanished", "city is York", False)
    ]
    assert [finding.rule for finding in result.findings] == ["city is York"]


def test_a_finding_is_the_shortest_rule_on_three_columns_and_an_outcome():
    def viewers(seed, rate):
        rng = np.random.default_rng(seed)
        rows = pd.DataFrame({name: rng.choice([*"abc"], 6000) for name in ("cdn", "isp", "device", "app")})
        is_hit = (rows[["cdn", "isp", "device"]] == "a").all(axis=1)
        return rows.assign(stalled=rng.random(6000) < np.where(is_hit, rate, 0.1))

    rule = detect(viewers(0, 0.1), viewers(1, 1.0)).findings[0].rule
    assert sorted(rule.split(" and ")) == ["cdn is a", "device is a", "isp is a", "stalled is True"]
