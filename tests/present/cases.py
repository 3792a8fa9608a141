"""Real results of every shape that a figure or a notebook must show."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from mlw_plugins import Table, detect
from mlw_plugins.hosting import Cell

MARKUP = r"<b>$\nope{$</b>"
LONG_NAME = "WIDE_" * 60 + "end"
SECRET = "secret-plan"


def blobs(n_rows=300, n_columns=4):
    return np.random.default_rng(0).normal(size=(2, n_rows, n_columns))


def customers():
    rng = np.random.default_rng(0)
    reference, current = (
        pd.DataFrame(
            {
                MARKUP: rng.choice(["basic", "plus"], 400),
                LONG_NAME: rng.normal(size=400),
                "age": rng.normal(40, 10, 400),
                "error": rng.uniform(size=400),
            },
            index=[f"<i>secret-{row}</i>" for row in range(400)],
        )
        for _ in range(2)
    )
    current.iloc[:50, 0] = f"{SECRET} $5 to $9\n<script>alert(1)</script>"
    current.iloc[50:100, 1] += 98765
    return [table.assign(**{"<u>empty</u>": np.nan}) for table in (reference, current)]


STEM = "customer_account_rolling_thirty_day_average_transaction_value_"
TWINS = [f"{STEM}{word}_in_euros_after_refunds_and_fees" for word in ("online", "stores")]


def accounts(size=500):
    """Two long names that differ only in the middle gain high values, and the old are fewer."""
    rng = np.random.default_rng(0)
    reference, current = (
        pd.DataFrame(rng.normal(50, 10, (size, 4)), 70_000 + np.arange(size), [*TWINS, "age", "error"]).assign(
            shop=rng.choice(list("abcde"), size)
        )
        for _ in range(2)
    )
    current.iloc[:60, 0] += 80
    current.iloc[60:120, 1] += 80
    reference.iloc[:90, 2], current.iloc[120:128, 2] = rng.normal(95, 1, 90), rng.normal(95, 1, 8)
    return reference, current


@cache
def by_shop():
    reference, current = accounts()
    return detect(reference, current.assign(age=current.age + 30), given="shop")


def images(shape, dtype=np.float32):
    """Dark images, of which some current ones have a bright top half."""
    reference, current = np.random.default_rng(0).uniform(0, 0.2, size=(2, 80, *shape))
    rows_axis = 2 if len(shape) == 3 and shape[0] <= 4 else 1
    np.moveaxis(current, rows_axis, 1)[:25, :4] += 0.7
    scale = 255 if dtype == np.uint8 else 1
    return (scale * reference).astype(dtype), (scale * current).astype(dtype)


def _clusters(count):
    reference, current = blobs(1000, 12)
    for k in range(count):  # Each cluster is in both samples, but one has far more of it.
        small, large = (reference, current) if k % 2 else (current, reference)
        small[50 * k : 50 * k + 2, k] += 15
        large[50 * k : 50 * k + 30 + 2 * k, k] += 15
    return detect(reference, current)


def _diffuse():
    reference, current = blobs(200, 300)
    return detect(reference, current + 0.06, method="mmd")


def _one_column():
    reference, current = blobs(500, 1)
    current[:60] = 4 + current[:60] / 3
    return detect(reference, current)


def _categories():
    rng = np.random.default_rng(0)
    shares = [0.5, 0.3, 0.18, 0.02], [0.4, 0.3, 0.15, 0.15]
    return detect(*(pd.DataFrame({"plan": rng.choice(list("abcd"), 500, p=p)}) for p in shares))


CASES = {
    "no drift": lambda: detect(*blobs()),
    "constant": lambda: detect(np.ones((30, 2)), np.ones((30, 2))),
    "two constants": lambda: detect(np.ones((30, 2)), np.zeros((30, 2))),
    "diffuse": _diffuse,
    "ten findings": lambda: _clusters(10),
    "one column": _one_column,
    "categories": _categories,
    "table": lambda: detect(*customers(), describe="error"),
    "no values": lambda: detect(*customers(), include_values=False),
    "not explained": lambda: detect(*customers(), explain=False),
    "below min_effect": lambda: detect(*customers(), min_effect=0.9),
    "accounts": lambda: detect(*accounts(), describe="error"),
    "images": lambda: detect(*images((8, 10, 3))),
}


@cache
def result_of(case):
    return CASES[case]()


ADDED_TEXTS = "First <b> of all.", "Further <b> tests", "Tested <b>", "cell <b>", "0.25"


def with_additions(result, monkeypatch):
    """The result, with a sentence and a table in its view that no door has heard of."""
    sentence, title, header, text, number = ADDED_TEXTS
    table = Table(title, [header, "p"], [[Cell(text), Cell(number, 0.25, bar=0.5)]], (1,), "One test failed.")
    view = type(result).view
    monkeypatch.setattr(
        type(result), "view", lambda *args, **kw: replace(view(*args, **kw), sentences=[sentence], tables=[table])
    )
    return result
