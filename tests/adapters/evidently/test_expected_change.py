"""Contexts and usual variation in a report."""

import json

import numpy as np
import pandas as pd
import pytest

from mlw_evidently import LandmarkDrift, LandmarkDriftPreset
from mlw_plugins import InputError, detect
from tests.adapters.evidently.helpers import entry, findings, run, statuses, widgets
from tests.helpers import shops, weeks


def test_contexts_reach_the_section_and_the_tests():
    snapshot = run(LandmarkDriftPreset(given="shop"), tables := shops(), include_tests=True)
    assert snapshot.dict()["metrics"][0]["segments"] == detect(*tables, given="shop").to_dict()["segments"]
    assert "Where shop is south, roughly" in json.dumps(widgets(snapshot))
    assert statuses(snapshot) == ["FAIL", "FAIL"]


def test_a_bare_part_of_a_time_is_the_timestamps():
    rng, tables = np.random.default_rng(0), []
    for hours in ([8, 8, 8, 20], [8, 20, 20, 20]):
        at = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.choice(hours, 200), "h")
        tables.append(
            pd.DataFrame({"at": at, "seen": at + pd.Timedelta(hours=1), "load": at.hour + rng.normal(size=200)})
        )
    found = entry(LandmarkDrift(given="hour"), tables, {"timestamp": "at"})
    assert (found["is_drift"], found["given"], len(found["segments"])) == (False, ["at.hour"], 2)


def test_the_findings_show_their_usual_range():
    snapshot = run(LandmarkDrift(usual_variation="week"), weeks())
    assert snapshot.dict()["metrics"][0]["drifted_columns"] == ["fare"]
    row = findings(widgets(snapshot))[0]
    assert (row["current"], row["usual"]) == ("20.0%", "0%")


def test_wrong_names_are_errors_with_a_cure():
    with pytest.raises(InputError, match="which window each row is in"):
        LandmarkDrift(usual_variation=True)
    with pytest.raises(InputError, match="given names 'shoop', which neither dataset has"):
        run(LandmarkDrift(given="shoop"), shops())
