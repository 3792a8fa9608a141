"""How a value is written is part of the data. What its format adds is not."""

import json

import numpy as np
import pandas as pd
import pytest

from mlw_plugins import Detector, OnlineDetector, detect, load
from mlw_plugins.encoding.columns import Column
from mlw_plugins.storage.kinds import KINDS

SIZE = 400
RNG = np.random.default_rng(0)
CITIES = pd.Series(RNG.choice(["Lima", "Oslo", "São Paulo"], SIZE))
AMOUNTS = pd.Series(RNG.normal(900, 300, SIZE).round(2))
NUMBERS = pd.Series(RNG.choice(10**5, SIZE, replace=False))
TOKENS = pd.Series([f"u-{RNG.bytes(6).hex()}" for _ in range(SIZE)])
TIMES = pd.Series(pd.date_range("2023-12-20", periods=SIZE, freq="5h"))
BIRTHS = pd.Series(pd.Timestamp("1940") + pd.to_timedelta(RNG.integers(22_000, size=SIZE), unit="D"))
IS_HIT = np.arange(SIZE) % 5 < 2


def tables(before, after, name="v"):
    noise = np.random.default_rng(1).normal(size=SIZE)
    return [pd.DataFrame({name: cells, "x": noise}) for cells in (before, after)]


def drifted(*samples):
    result = detect(*samples, n_jobs=1, n_permutations=99)
    assert result.is_drift == bool(result.column_tests.drifted)
    return result.column_tests.drifted


def written(layout, placeholder):
    return TIMES.dt.strftime(layout), TIMES.dt.strftime(layout).mask(IS_HIT, placeholder)


CHANGED = {
    "a final stop": (CITIES, CITIES + "."),
    "a no-break space": (CITIES, CITIES.str.replace(" ", "\xa0")),
    "a decomposed accent": (CITIES, CITIES.str.normalize("NFD")),
    "nulls become words": (CITIES.mask(IS_HIT), CITIES.mask(IS_HIT, "None")),
    "true in upper case": (np.where(IS_HIT, "true", "false"), np.where(IS_HIT, "TRUE", "FALSE")),
    "codes become integers": (np.where(IS_HIT, "007", "120"), np.where(IS_HIT, 7, 120)),
    "many numbers lose their zeros": (NUMBERS.map("{:06}".format), NUMBERS),
    "padded amounts grow": (NUMBERS.map("{:07}".format), (NUMBERS * 3).map("{:07}".format)),
    "ids in upper case": (TOKENS, TOKENS.str.upper()),
    "ids are padded": (TOKENS, TOKENS.str.ljust(20)),
    "numbers gain commas": (AMOUNTS, AMOUNTS.map("{:,}".format)),
    "another unit": (AMOUNTS.map("{} kg".format), AMOUNTS.map("{} lb".format)),
    "prices double": (AMOUNTS.map("${:,.2f}".format), (2 * AMOUNTS).map("${:,.2f}".format)),
    "the year 2000": (TIMES, TIMES.mask(IS_HIT, pd.Timestamp("2000"))),
    "any one far moment": (TIMES, TIMES.mask(IS_HIT, pd.Timestamp("2015-06-15 12:00"))),
    "seconds read as milliseconds": (TIMES, pd.to_datetime((TIMES - pd.Timestamp(0)).dt.total_seconds(), unit="ms")),
    "the epoch among birthdays": (BIRTHS, BIRTHS.mask(IS_HIT, pd.Timestamp(0))),
    "the epoch, west of UTC": written("%m/%d/%Y %H:%M", "12/31/1969 19:00"),
    "the last day": written("%Y-%m-%d", "9999-12-31"),
    "a spreadsheet's first day": written("%d %b %Y", "30 Dec 1899"),
    "the epoch as a number": tuple(cells.astype(int) for cells in written("%Y%m%d", "19700101")),
}
UNCHANGED = {
    "spellings mixed alike": (mixed := CITIES.mask(IS_HIT, CITIES.str.upper() + " "), mixed[::-1].to_numpy()),
    "one NUL": (CITIES.mask(CITIES.index == 0, CITIES[0] + "\0").astype(object), CITIES.astype(object)),
    "keys in another order": (
        [json.dumps({"city": city, "plan": {"a": 1, "b": 2}}) for city in CITIES],
        [json.dumps({"plan": {"b": 2, "a": 1}, "city": city}, separators=",:") for city in CITIES],
    ),
    "booleans as text": (IS_HIT, np.where(IS_HIT, "true", "false")),
    "numbers as padded text": (AMOUNTS, AMOUNTS.map("{:10}".format)),
    "a counter outgrows its zeros": ([f"{at:04}" for at in range(600, 1000)], [str(at) for at in range(1000, 1400)]),
    "New Year's Day": (TIMES - pd.Timedelta(days=400), pd.Timestamp("2024")),
    "a day of two years before": (pd.Timestamp("2021-06-15"), TIMES.dt.normalize()),
    "times that start at the epoch": tuple(pd.to_datetime(np.arange(2 * SIZE), unit="h").to_numpy().reshape(2, -1)),
}


@pytest.mark.parametrize("name", CHANGED)
def test_a_change_of_spelling_is_drift(name):
    column = "date" if name == "the epoch as a number" else "v"
    assert drifted(*tables(*CHANGED[name], column)) == [column]


@pytest.mark.parametrize("name", UNCHANGED)
def test_what_a_format_adds_is_not(name):
    assert not drifted(*tables(*UNCHANGED[name]))


def test_ids_that_lose_their_zeros():
    assert drifted(*tables(NUMBERS.map("{:08}".format), NUMBERS, "user_id")) == ["user_id"]


def test_a_file_keeps_what_its_table_had(tmp_path):
    rows = tables(CITIES, CITIES)[0].assign(
        zip=np.where(IS_HIT, "02134", "10001"), country=np.where(IS_HIT, "NA", "DE"), job=np.where(IS_HIT, "?", None)
    )

    def saved(text):
        (tmp_path / "rows.csv").write_text(text, encoding="utf-8")
        return tmp_path / "rows.csv"

    plain = rows.to_csv(index=False)
    aligned = "\n".join("|".join(cell.center(24) for cell in line.split(",")) for line in plain.splitlines())
    for text in (plain, plain.replace(",", ", "), aligned, rows.to_csv(index=False, na_rep="NULL")):
        assert not drifted(rows, saved(text))
    assert drifted(rows, saved(rows.assign(v=" " + rows.v).to_csv(index=False))) == ["v"]
    assert drifted(rows, saved(plain.replace("02134", "2134"))) == ["zip"]
    assert drifted(rows, saved(rows.fillna("missing").to_csv(index=False))) == ["job"]

    Detector(saved(rows.to_csv(index=False, na_rep="NULL")), n_jobs=1).save(tmp_path / "detector.mlw")
    assert not load(tmp_path / "detector.mlw").detect(rows).is_drift


@pytest.mark.parametrize("name", ["a final stop", "ids in upper case", "the year 2000", "the last day"])
def test_single_rows_are_read_alike(name):
    reference, current = tables(*CHANGED[name])
    detector = OnlineDetector(reference, ert=500, window_size=10, n_runs=200)
    assert not any(detector.update(row).is_drift for row in reference.sample(30, random_state=0).to_dict("records"))
    assert any(detector.update(row).is_drift for row in current.to_dict("records"))


def test_a_column_from_an_older_file_reads_as_it_did():
    """Its reference was encoded with one level for all spellings, so a stream that mixes them must stay quiet."""
    column = KINDS[Column].from_state({"name": "v", "form": "category", "levels": ("New York", "Oslo"), "rest": "hash"})
    assert column.read(pd.Series([" NEW YORK", "oslo.", "Oslo"])).tolist() == [0, 1, 1]
