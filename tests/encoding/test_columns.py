import datetime
import decimal

import numpy as np
import pandas as pd
import pytest

from mlw_plugins import InputError
from mlw_plugins.encoding.inference import infer_column
from mlw_plugins.encoding.precision import common_precision


def infer(cells, name="x", stated=None, sampled=1.0, keep=False):
    cells = pd.Series(cells, name=name)
    return infer_column(name, [cells[: len(cells) // 2], cells[len(cells) // 2 :]], stated, keep, sampled)


def form(*given, **options):
    column, note = infer(*given, **options)
    return column.form if column.rest != "form" else note.split("looks like ")[1].split(".")[0]


MEASUREMENTS = {
    "age": lambda rng, n: rng.integers(18, 80, n),
    "day of month": lambda rng, n: rng.integers(1, 31, n),
    "pulse": lambda rng, n: rng.normal(70, 10, n).round(),
    "air_quality_index": lambda rng, n: rng.integers(0, 300, n),
    "price in cents": lambda rng, n: rng.lognormal(12, 0.6, n).round(),
    "bytes": lambda rng, n: rng.normal(5e6, 3e5, n).round(),
    "update_count": lambda rng, n: rng.integers(35_000, 50_000_000, n),
    "humid": lambda rng, n: rng.integers(0, 100, n),
}


@pytest.mark.parametrize("name", MEASUREMENTS)
def test_measurements_are_not_taken_for_ids(name):
    rng = np.random.default_rng(0)
    sizes = [(n, 1.0) for n in (6, 12, 20, 30, 50, 100, 400) for _ in range(20)]
    sizes += [(8192, share) for share in (1.0, 0.6, 0.04, 0.004, 0.0001)]
    assert {form(MEASUREMENTS[name](rng, n), name, sampled=share) for n, share in sizes} == {"number"}


@pytest.mark.parametrize("sizes", [(20, 25), (500, 90), (7000, 7000), (900_000, 300_000)])
@pytest.mark.parametrize("restart", [0, 1, 5])
def test_counters_are_found_in_any_order_and_in_a_subsample(sizes, restart):
    values = np.concatenate([np.arange(sizes[0]), restart * sizes[0] + np.arange(sizes[1])])
    taken = np.random.default_rng(0).choice(values, min(8192, len(values)), replace=False)
    assert form(taken, sampled=len(taken) / len(values)) == "a row counter"


DAYS = pd.date_range("2024-01-05", periods=40, freq="5D")
SPELLINGS = ["%Y-%m-%d", "%d/%m/%Y %H:%M", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y", "%d-%b-%y"]


@pytest.mark.parametrize(
    "cells",
    [
        *(DAYS.strftime(spelling) for spelling in [*SPELLINGS, "%Y-%m-%dT%H:%M:%SZ", "%Y-%m"]),
        DAYS.tz_localize("Asia/Tokyo"),
        DAYS.date,
        DAYS.strftime("%Y%m%d").astype(int),
        45296 + 5 * np.arange(40),
        [*DAYS[:4].strftime("%Y-%m-%d"), *range(45296, 45300)] * 9,
        1_700_000_000 + 977.5 * np.arange(40),
    ],
)
def test_dates_are_left_out_however_they_are_written(cells):
    assert form(cells, "order_date") == "a timestamp"


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("userId", 1000 + np.arange(8) * 7, "an id"),
        ("Order Number", np.arange(200) ** 2, "an id"),
        ("store_id", np.arange(200) % 9, "category"),
        ("version", ["2.1.10", "2.1.11"] * 20, "category"),
        ("seat", [f"{row}{letter}" for row in range(1, 30) for letter in "ABC"] * 2, "category"),
        ("age", ["07", *range(10, 50)] + [*range(10, 50)] * 2, "number"),
        ("hour", [f"{at % 24:02}" for at in range(96)], "category"),
        ("term", ["36 months", "60 months"] * 20, "category"),
        ("kind", [f"a rather long label number {at % 25}" for at in range(80)], "category"),
        ("zone", pd.Categorical([1, 2, 3] * 9), "category"),
        ("grade", pd.Categorical([1, 2, 3] * 9, ordered=True), "number"),
        ("price", [decimal.Decimal(at) / 8 for at in range(40)], "number"),
        ("wait", [datetime.timedelta(seconds=at % 7) for at in range(40)], "number"),
        ("paid", [True, None, "FALSE", "true"], "boolean"),
    ],
)
def test_kinds(name, cells, expected):
    assert form(cells, name) == expected


def test_a_named_or_typed_column_is_kept():
    assert form(np.arange(100), keep=True) == form(np.arange(100), stated="numeric") == "number"
    assert form(np.arange(100), stated="categorical") == "category"
    assert infer(DAYS, keep=True)[0].read(pd.Series(["1970-01-02", None, "?"]))[0] == 86_400
    with pytest.raises(InputError, match="date_format="):
        infer(DAYS, keep=True)[0].read(pd.Series(["01/02/2024"]))


def test_unusual_numbers_are_read_and_words_among_them_are_gaps():
    cells = pd.Series(["\u22121.5", "(2.5)", "3.5-", "\uff14\uff12", "?", *map(str, np.arange(20) / 7)])
    column, note = infer(cells)
    np.testing.assert_array_equal(column.read(cells), [-1.5, -2.5, -3.5, 42, np.nan, *np.arange(20) / 7])
    assert "1 other cells as missing" in note


def test_numbers_that_cannot_be_read_safely_are_refused_without_showing_them():
    cells = [f"{value},5" for value in range(10, 40)]
    with pytest.raises(InputError, match="decimal=") as error:
        infer(cells)
    assert set(filter(str.isdigit, str(error.value))) == {"9"}
    assert form(cells, stated="categorical") == "category"


@pytest.mark.parametrize("spelling", ["${:,.2f}", "{} kg", "{}%"])
def test_numbers_are_read_beside_their_unit(spelling):
    values = np.arange(30) ** 2 * 2.5
    cells = pd.Series([*map(spelling.format, values), "n/a"])
    np.testing.assert_array_equal(infer(cells)[0].read(cells), [*values, np.nan])


def test_one_grouped_number_is_not_taken_for_a_gap():
    assert infer([*map(str, range(0, 900, 7)), "1,234"])[0].is_mixed


def test_a_value_is_one_level_whatever_its_type():
    parts = [pd.Series([0.1, 2], dtype="float32"), pd.Series(["0.1", 2])]
    assert infer_column("x", parts, "categorical", False, 1.0)[0].levels == ("0.1", "2")


@pytest.mark.parametrize(
    "cells",
    [list("aAbBcCdD") * 3, [*range(30), *["?"] * 30], np.arange(60) // 2, [f"k{at}" for at in range(300)] * 2],
)
def test_the_choice_is_blind_to_the_samples(cells):
    rng = np.random.default_rng(0)
    assert {infer(pd.Series(cells).sample(frac=1, random_state=rng).to_numpy()) for _ in range(10)} == {infer(cells)}


@pytest.mark.parametrize("origin", [1e10, 1e11, 1e12])
def test_dense_values_far_from_zero_are_not_taken_for_rounding(origin):
    values = origin + np.random.default_rng(0).normal(size=20_000)
    assert common_precision([values.dtype], values) == "float64"
    sums = np.array([0.3, 0.1 + 0.2, 0.7, 0.1 * 7])
    assert common_precision([sums.dtype], sums) == "float32"
