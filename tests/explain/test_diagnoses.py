"""Each kind of fault is planted in a table that also drifts by nature, and must be named, placed and undone."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from mlw_plugins import InputError, detect, load, save

ROWS = 1500


def parcels(rng, season=0.0):
    """In season parcels go further, weigh more, and go by other carriers."""
    shares = np.array([0.4, 0.3, 0.2, 0.1]) + season * np.array([-0.1, 0.05, 0.05, 0])
    miles = np.round(rng.lognormal(6 + 0.15 * season, 0.6, ROWS))
    return pd.DataFrame(
        {
            "carrier": rng.choice(["air", "rail", "road", "sea"], ROWS, p=shares),
            "depot": rng.choice(["north", "south", "east", "west"], ROWS),
            "miles": miles,
            "hours": np.round(miles / 50 * rng.lognormal(0, 0.1, ROWS), 1),
            "weight": np.round(rng.gamma(4, 2 + 0.2 * season, ROWS), 2),
            "temperature": np.round(rng.normal(10 + season, 3, ROWS), 1),
            "discount": np.where(rng.random(ROWS) < 0.4, np.nan, rng.integers(5, 40, ROWS)),
        }
    )


# The broken columns of a table, and the parameters that a diagnosis must give.
FAULTS = {
    "rescaled": (lambda t: {"miles": t.miles * 1.609344}, {"factor": 1.609344, "offset": 0}),
    "shifted": (lambda t: {"temperature": t.temperature + 273.15}, {"offset": 273.15}),
    "filled": (lambda t: {"discount": t.discount.fillna(-1)}, {"old": [None], "new": [-1]}),
    "emptied": (lambda t: {"weight": t.weight * np.nan}, {}),
    "renamed": (lambda t: {"depot": t.depot.replace("north", "N")}, {"old": ["north"], "new": ["N"]}),
    "swapped": (lambda t: {"miles": t.weight, "weight": t.miles}, {}),
    "clipped": (lambda t: {"weight": t.weight.clip(upper=9)}, {"low": None, "high": 9}),
    "rounded": (lambda t: {"weight": t.weight.round()}, {"step": 1}),
    "stuck": (lambda t: {"temperature": t.temperature * 0 + 12.5}, {"value": 12.5}),
}
REPAIRABLE = {"rescaled", "shifted", "filled", "renamed", "swapped"}


def pair(seed):
    rng = np.random.default_rng(seed)
    return parcels(rng), parcels(rng, season=1.0)


def broken(table, kind, carrier=None):
    rows = table.carrier == carrier if carrier else table.carrier.notna()
    return table.assign(**{name: cells.where(rows, table[name]) for name, cells in FAULTS[kind][0](table).items()})


@pytest.mark.parametrize("carrier", [None, "road"])
@pytest.mark.parametrize("kind", FAULTS)
def test_a_fault_is_named_placed_and_undone(kind, carrier):
    reference, sound = pair([len(kind), bool(carrier)])
    current = broken(sound, kind, carrier)
    result = detect(reference, current)
    (found,) = result.diagnoses
    assert (found.kind, set(found.columns)) == (kind, set(FAULTS[kind][0](sound)))
    assert (found.where, found.where_column) == (("carrier is road", "carrier") if carrier else (None, None))
    assert found.parameters == {name: pytest.approx(value) for name, value in FAULTS[kind][1].items()}
    assert found.summary() in " ".join(result.summary().split())
    assert found.explained > 0.6

    # A cell that already stood at the limit, on the grid or at the value shows the fault too.
    changed = ((current != sound) & (current.notna() | sound.notna())).any(axis=1)
    assert found.share == pytest.approx(changed.mean(), abs=0 if kind in ("rescaled", "filled", "renamed") else 0.03)
    assert found.is_repairable == (kind in REPAIRABLE)
    if found.is_repairable:
        given = current.copy()
        pd.testing.assert_frame_equal(found.repair(given), sound)
        pd.testing.assert_frame_equal(given, current)
    else:
        with pytest.raises(InputError, match=f"was {kind}, which cannot be undone"):
            found.repair(current)


def test_the_sentence():
    reference, sound = pair(0)
    (found,) = detect(reference, broken(sound, "rescaled", "sea")).diagnoses
    share = f"{(sound.carrier == 'sea').mean():.1%}"
    assert found.summary() == (
        f"miles is 1.61 times its usual value where carrier is sea ({share} of rows), as from miles to kilometres. "
        f"Undoing that removes {found.explained:.0%} of this column's drift."
    )


def test_several_faults_are_all_listed_and_undone_in_turn():
    reference, sound = pair(1)
    current = broken(broken(broken(sound, "rescaled", "road"), "filled"), "renamed")
    found = detect(reference, current).diagnoses
    assert sorted(diagnosis.kind for diagnosis in found) == ["filled", "renamed", "rescaled"]
    for diagnosis in found:
        current = diagnosis.repair(current)
    pd.testing.assert_frame_equal(current, sound)


@pytest.mark.slow
def test_a_season_is_drift_and_no_fault():
    results = [detect(*pair([2, trial])) for trial in range(20)]
    assert all(result.is_drift for result in results)
    assert sum(bool(result.diagnoses) for result in results) <= 1


def test_an_offset_that_no_grid_confirms_is_found():
    reference, sound = pair(3)
    halves = [table.assign(weight=np.round(2 * table.weight) / 2) for table in (reference, sound)]
    halves[0].loc[:9, "weight"] += np.arange(10) / 100
    (found,) = detect(halves[0], halves[1].assign(weight=halves[1].weight - 110)).diagnoses
    assert (found.kind, found.parameters["offset"]) == ("shifted", pytest.approx(-110, abs=1))


def test_repair_keeps_the_container():
    reference, sound = pair(4)
    current = broken(sound, "rescaled", "road")
    (found,) = detect(reference, current).diagnoses
    assert found.repair(pa.table(current))["miles"].to_numpy() == pytest.approx(sound.miles)
    numbers = ["miles", "hours", "weight"]
    array = broken(sound, "rescaled")[numbers].to_numpy()
    (found,) = detect(reference[numbers].to_numpy(), array).diagnoses
    assert found.repair(array) == pytest.approx(sound[numbers].to_numpy())
    with pytest.raises(InputError, match="not a list"):
        found.repair([[1, 2, 3]])


@pytest.mark.parametrize(("kind", "secret"), [("renamed", "north"), ("stuck", "12.5"), ("shifted", "273")])
def test_withheld_values_stay_out(kind, secret):
    reference, sound = pair(5)
    (found,) = detect(reference, broken(sound, kind, "road"), include_values=False).diagnoses
    assert (found.kind, found.where, found.where_column) == (kind, None, "carrier")
    shown = json.dumps(found.to_dict()) + repr(found)
    assert secret not in shown
    assert "road" not in shown


def test_a_saved_diagnosis_still_repairs(tmp_path):
    reference, sound = pair(6)
    current = broken(sound, "swapped", "road")
    result = detect(reference, current)
    save(result, tmp_path / "result.mlw")
    (found,) = load(tmp_path / "result.mlw").diagnoses
    assert found.to_dict() == result.to_dict()["diagnoses"][0]
    pd.testing.assert_frame_equal(found.repair(current), sound)


def test_rounding_to_a_tenth_explains_all_of_its_drift():
    rng = np.random.default_rng(5)
    reference, current = (parcels(rng).assign(load=rng.normal(0.6, 0.15, ROWS).round(digits)) for digits in (3, 1))
    (found,) = detect(reference, current).diagnoses
    assert (found.kind, found.parameters) == ("rounded", {"step": pytest.approx(0.1)})
    assert found.explained > 0.9


@pytest.mark.parametrize(("others", "kinds"), [(1.0, ["rescaled"]), (1.7, [])])
def test_a_factor_that_was_only_fitted_to_a_few_rows_must_explain_most_of_the_drift(others, kinds):
    rng = np.random.default_rng(6)
    reference, current = (parcels(rng).assign(cost=rng.lognormal(0, 0.3, ROWS)) for _ in range(2))
    current["cost"] *= np.where(current.carrier == "sea", 7, np.where(rng.random(ROWS) < 0.7, others, 1))
    assert [found.kind for found in detect(reference, current).diagnoses] == kinds


def test_a_price_that_moves_on_from_time_to_time_is_not_renamed():
    rng = np.random.default_rng(7)
    tables = []
    for prices in ([200, 230], [260, 275]):
        table = parcels(rng)
        tables.append(table.assign(price=np.repeat(prices, ROWS // 2) * np.where(table.carrier == "air", 3, 1)))
    assert "renamed" not in [found.kind for found in detect(*tables).diagnoses]
