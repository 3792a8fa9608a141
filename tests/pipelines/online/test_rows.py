import copy
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from mlw_plugins import InputError, OnlineDetector
from tests.pipelines.online.helpers import QUICK, first_alarm, gaussian, orders, statistics

ORDER = orders(1, 1).to_dict("records")[0]


@pytest.fixture(scope="module")
def calibrated():
    references = {"table": orders(0, 800), "images": gaussian(0, 400, 24).reshape(-1, 2, 3, 4)}
    return {name: OnlineDetector(reference, **QUICK) for name, reference in references.items()}


@pytest.fixture
def table(calibrated):
    return copy.deepcopy(calibrated["table"])


@pytest.mark.parametrize(
    "split",
    [
        lambda rows: rows.to_dict("records"),
        lambda rows: rows.iloc[:, ::-1].assign(extra=1).to_dict("records"),
        lambda rows: rows.rename(columns=str.upper).to_dict("records"),
        lambda rows: [row for _, row in rows.iterrows()],
        lambda rows: [rows.iloc[at : at + 1] for at in range(len(rows))],
        lambda rows: rows.to_numpy().tolist(),
        lambda rows: list(rows.to_numpy()),
        lambda rows: list(rows.itertuples(index=False)),
    ],
)
def test_every_form_of_a_table_row_reads_alike(table, split):
    rows = orders(2, 15)
    expected = [result.statistic for result in copy.deepcopy(table).update_many(rows)]
    assert statistics(table, split(rows)) == expected


@pytest.mark.parametrize("column", ["price", "age", "city", "member"])
def test_odd_cells_read_alike_in_a_dict_and_in_a_table(table, column):
    cells = [None, np.nan, pd.NA, np.inf, "", "?", " Oslo ", "oslo", "12.5", True, 7, 10**30, np.int8(1), Decimal("2")]
    twin, rows = copy.deepcopy(table), [ORDER | {column: cell} for cell in cells]
    assert statistics(table, rows) == statistics(twin, [pd.DataFrame([row]) for row in rows])


@pytest.mark.parametrize(("column", "cell"), [("city", "Atlantis"), ("price", None), ("age", None), ("member", None)])
def test_new_categories_and_gaps_raise_an_alarm_that_names_the_column(table, column, cell):
    rows = orders(3, 10).assign(**{column: cell})
    alarm = first_alarm(table, [row for _, row in rows.iterrows()])
    assert next(iter(alarm.features)) == column
    assert f"Most involved: {column}" in alarm.summary()
    assert alarm.landmark.row_id == rows.index[alarm.landmark.position]
    assert alarm.landmark.row["order_id"] == rows["order_id"].iloc[alarm.landmark.position]


def test_a_column_that_was_constant_is_watched():
    reference, stream = gaussian(0, 500, 20), gaussian(1, 10, 20)
    reference[:, 3], stream[:, 3] = 0.1, 0.2
    assert next(iter(first_alarm(OnlineDetector(reference, **QUICK), stream).features)) == "3"


def test_a_gap_in_wide_rows_is_seen():
    stream = gaussian(1, 10, 300)
    stream[:, 7] = np.nan
    assert first_alarm(OnlineDetector(gaussian(0, 400, 300), **QUICK), stream).time <= 5


def test_columns_can_be_left_out(table):
    assert "'order_id' is left out" in table.warnings[0]
    detector, rows = OnlineDetector(orders(0, 500), exclude="city", **QUICK), orders(4, 10)
    twin = copy.deepcopy(detector)
    changed = rows.assign(city="Atlantis").to_dict("records")
    assert statistics(detector, changed) == statistics(twin, rows.drop(columns="city").to_dict("records"))


@pytest.mark.parametrize("form", [np.ndarray.tolist, np.ravel, lambda row: row[None], np.asfortranarray])
def test_every_form_of_an_array_row_reads_alike(calibrated, form):
    rows, (one, other) = gaussian(1, 5, 24).reshape(-1, 2, 3, 4), (copy.deepcopy(calibrated["images"]) for _ in "ab")
    assert statistics(one, map(form, rows)) == statistics(other, rows)


@pytest.mark.parametrize("container", [np.asarray, list, pd.Series, lambda values: pd.Series(values, name="score")])
def test_single_numbers(container):
    detector = OnlineDetector(container(gaussian(0, 400, 1).ravel()), **QUICK)
    assert first_alarm(detector, [5.0, 6, np.float32(5), 5.5] * 2).landmark.direction == "over"


def test_sparse_rows():
    rows = np.maximum(gaussian(0, 410, 30), 0)
    one, other = (OnlineDetector(form(rows[:400]), **QUICK) for form in (sparse.csr_matrix, np.asarray))
    assert statistics(one, sparse.csr_matrix(rows[400:])) == statistics(other, rows[400:])


def test_a_reused_buffer_does_not_change_the_landmark(calibrated):
    detector, buffer = copy.deepcopy(calibrated["images"]), np.empty((2, 3, 4))
    for at in range(10):
        buffer[:] = 5 + at
        result = detector.update(buffer)
    assert (result.landmark.row == 5 + result.landmark.position).all()


def test_preprocess_gets_batches_like_the_reference_and_landmarks_show_the_original():
    rng, batches = np.random.default_rng(0), []

    def lengths(texts):
        batches.append(texts)
        return np.array([[len(text), text.count(" ")] for text in texts])

    detector = OnlineDetector(["a " * a + "b" * b for a, b in rng.poisson(6, (400, 2))], preprocess=lengths, **QUICK)
    alarm = first_alarm(detector, ["spam" * 30] * 10)
    assert alarm.landmark.row == "spam" * 30
    assert batches[1:] == [["spam" * 30]] * alarm.time


def test_preprocess_of_a_table():
    detector = OnlineDetector(orders(0, 400), preprocess=lambda rows: np.log(rows[["price"]].to_numpy()), **QUICK)
    assert first_alarm(detector, [ORDER | {"price": 1e4}] * 10).landmark.row["city"] == ORDER["city"]


@pytest.mark.parametrize(
    ("name", "row", "message"),
    [
        ("table", {"price": 1.0}, "No column 'age'"),
        ("table", {}, "No column"),
        ("table", ORDER | {"city": ["Oslo"]}, "lists"),
        ("table", ORDER | {"price": {"a": 1}}, "lists"),
        ("table", orders(1, 2), "update_many"),
        ("table", orders(1, 0), "0 rows"),
        ("table", [1, 2], "columns"),
        ("table", "text", "column"),
        ("table", None, "None"),
        ("images", np.zeros(5), "shape"),
        ("images", np.zeros((4, 3, 2)), "shape"),
        ("images", np.zeros((2, 2, 3, 4)), "update_many"),
        ("images", np.full((2, 3, 4), "x"), "numbers"),
        ("images", np.zeros((2, 3, 4), complex), "complex"),
        ("images", [[1, 2], [3]], "differ in length"),
        ("images", ORDER, "numbers"),
        ("images", object(), "shape"),
    ],
)
def test_a_bad_row_raises_and_changes_nothing(calibrated, name, row, message):
    detector, twin = (copy.deepcopy(calibrated[name]) for _ in "ab")
    with pytest.raises(InputError, match=message):
        detector.update(row)
    good = ORDER if name == "table" else np.ones((2, 3, 4))
    assert detector.update(good).to_dict() == twin.update(good).to_dict()


@pytest.mark.parametrize("bad", [ORDER | {"city": ["Oslo"]}, {"prize": 1.0}])
def test_a_bad_row_in_a_batch_adds_none(table, bad):
    with pytest.raises(InputError):
        table.update_many([ORDER, ORDER, bad])
    assert table.time == 0
