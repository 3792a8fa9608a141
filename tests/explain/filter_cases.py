"""Tables with a drifted column of each type, whose filters are run in every engine."""

from functools import cache

import numpy as np
import pandas as pd

from mlw_plugins import detect

HOSTILE = "x'); DROP TABLE t; -- \"`@a` \\ %s é ${env:HOME} z"
UNPRINTABLE = "a\tb\xa0c\u200b'\"\\\n\U000e0067é"


def choice(*values):
    return lambda rng, size: rng.choice(np.array(values, dtype=object), size).tolist()


def normal(centre, scale=1.0, finish=lambda values: values):
    return lambda rng, size: finish(rng.normal(centre, scale, size))


def as_text(values):
    return [f"{value:.3f}" if abs(value) > 0.05 else "ERR" for value in values]


def days(first, last):
    return lambda rng, size: (
        np.datetime64("2024-01-01") + rng.integers(first * 86_400, last * 86_400, size).astype("m8[s]")
    )


def spans(first, last):
    return lambda rng, size: rng.integers(first, last, size).astype("m8[s]")


def codes(first, last):
    return lambda rng, size: [f"shop {number}" for number in rng.integers(first, last, size)]


# The usual cells of one column, the cells that replace some of them, and the column's type.
CASES = {
    "a tail": (normal(0), normal(5), None),
    "a tail of float32": (normal(0.1, 0.01), normal(0.2, 0.01), "float32"),
    "one float32": (normal(0), choice(0.1), "float32"),
    "one long decimal": (normal(0), choice(0.1 + 0.2), None),
    "whole numbers with gaps": (choice(1, 2, 3, 4, 5, None), choice(40, 50), "Int64"),
    "gaps": (normal(0), choice(np.nan), None),
    "infinities as gaps": (normal(0), choice(np.nan, np.inf, -np.inf), None),
    "a tail beside infinities": (normal(0, finish=lambda v: np.where(v > 1.5, np.inf, v)), normal(6), None),
    "a hostile level": (choice("a", "b"), choice(HOSTILE), None),
    "a level that cannot be pasted": (choice("a b", "a_b"), choice(UNPRINTABLE), None),
    "a level in several spellings": (choice("app", "shop"), choice("web", " web", "web "), None),
    "blank text as gaps": (choice("a", "b"), choice(None, "", " "), None),
    "a categorical": (choice("a", "b"), choice("c"), "category"),
    "a boolean": (choice(False), choice(True), None),
    "numbers as text": (normal(0, finish=as_text), normal(5, finish=as_text), None),
    "numbers that became errors": (normal(3, finish=as_text), choice("#N/A", "ERR"), None),
    "new levels": (codes(0, 60), codes(100, 130), None),
    "bytes": (choice(b"a", b"b"), choice(b"\x00'\xff"), None),
    "durations": (spans(0, 3600), spans(4000, 9000), None),
    "one duration": (spans(0, 3600), choice(np.timedelta64(86_400_500, "ms")), "m8[ns]"),
    "times": (days(0, 30), days(40, 45), None),
    "times in a zone": (days(0, 30), days(40, 45), "datetime64[ns, UTC]"),
}


@cache
def drifted(name):
    """The pooled table, and the findings that are rules."""
    usual, broken, dtype = CASES[name]
    rng = np.random.default_rng(0)
    cells = pd.Series([*usual(rng, 1000), *broken(rng, 200)])
    cells = cells.dt.tz_localize("UTC") if "UTC" in str(dtype) else cells.astype(dtype) if dtype else cells
    table = pd.DataFrame({"order value": cells, "other": rng.normal(size=1200)})
    rules = [finding for finding in detect(table[:600], table[600:], columns=list(table)).findings if finding.rule]
    assert rules
    return table, rules
