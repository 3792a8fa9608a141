"""Awkward inputs and the right result for each, for the core, every adapter and the command to run.

Cases without drift hold the same rows in both samples, so that no verdict depends on luck.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

ROWS = 200
HOSTILE = ("</script><script>alert(1)</script>", "**bold** [red]link[/red](x)", "=1+1")


@dataclass(frozen=True)
class Case:
    name: str
    make: Callable[[], tuple]  # Returns (reference, current).
    kind: str  # "table" for two pandas DataFrames, "array" for two NumPy arrays, or "other".
    drift: bool | None = None  # None where an error is expected.
    p_value: float | None = None
    column: str | None = None  # The first of result.features.
    category: str | None = None  # A word of result.summary().
    warnings: tuple[str, ...] = ()  # Each is part of some warning.
    left_out: tuple[str, ...] = ()  # Columns that are not among result.features.
    error: str | None = None  # A regular expression for the InputError's message.
    same_as: Callable[[], tuple] | None = None  # A clean pair with the same p-value and first landmark.

    def __str__(self):
        return self.name


def arrays(shape=(4,), sizes=(ROWS, ROWS)):
    """Multiples of 1/64, which every float type holds exactly. A fifth of the current rows have moved."""
    rng = np.random.default_rng(1)
    reference, current = (np.round(64 * rng.normal(size=(size, *shape))) / 64 for size in sizes)
    current[: len(current) // 5] += 5
    return reference, current


def table(size=ROWS, seed=2):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": rng.integers(18, 80, size),
            "income": rng.normal(50, 10, size).round(2),
            "score": rng.normal(size=size).round(3),
            "city": rng.choice(["Lima", "Oslo", "Pune"], size),
        }
    )


def shuffled(rows):
    order = np.random.default_rng(3).permutation(len(rows))
    return rows.iloc[order].reset_index(drop=True) if isinstance(rows, pd.DataFrame) else rows[order]


def same_tables():
    return table(), shuffled(table())


def drifted_tables(size=ROWS):
    """A quarter of the current rows have a much higher income."""
    reference, current = table(size), table(size, seed=4)
    current.loc[: size // 4 - 1, "income"] += 60
    return reference, current


def both(make, change):
    return lambda: tuple(map(change, make()))


def current_only(make, change):
    return lambda: (make()[0], change(make()[1]))


def _images(dtype=np.uint8):
    reference, current = np.random.default_rng(5).integers(0, 100, (2, ROWS, 4, 4, 3))
    current[:40, :2] += 150
    return reference.astype(dtype), current.astype(dtype)


def _flat(rows):
    return rows.reshape(len(rows), -1).astype(np.float64)


def _read_only(rows):
    rows.flags.writeable = False
    return rows


def _sparse_binary():
    rng = np.random.default_rng(6)
    return tuple((rng.random((400, 5)) < share).astype(float) for share in (0.1, 0.02))


def _one_nan():
    reference = arrays()[0]
    current = shuffled(reference)
    current[7, 1] = np.nan
    return reference, current


def _blank(name, count, filler=np.nan):
    return lambda rows: rows.assign(**{name: rows[name].mask(rows.index < count, filler)})


def _mixed(rows):
    return rows.assign(code=pd.Series([(1, 2, "A", "B")[at % 4] for at in range(len(rows))], dtype=object))


def _nullable(rows):
    types = {"age": "Int64", "income": "Float64", "city": "category"}
    return rows.astype(types)


def _arrow_backed(rows):
    pytest.importorskip("pyarrow")
    return rows.astype({"age": "int64[pyarrow]", "income": "float64[pyarrow]", "city": "string[pyarrow]"})


def _polars(rows):
    return pytest.importorskip("polars").from_pandas(rows)


def _arrow(rows):
    return pytest.importorskip("pyarrow").table(rows)


def _bookkeeping():
    """The samples differ only in columns that differ between any two samples."""
    rng, words = np.random.default_rng(7), ["card", "late", "why", "my", "refund", "not", "is", "the", "fee", "new"]
    return tuple(
        rows.assign(
            user_id=rng.integers(10**6 * (1 + at), 10**6 * (2 + at), ROWS),
            token=[rng.bytes(8).hex() for _ in range(ROWS)],
            line=at * ROWS + np.arange(ROWS),
            seen=pd.Timestamp(2024 + at, 1, 1) + pd.to_timedelta(np.arange(ROWS), unit="h"),
            comment=[" ".join(rng.choice(words, 8)) for _ in range(ROWS)],
        )
        for at, rows in enumerate(same_tables())
    )


def _broken(name, cells):
    """The bookkeeping tables, with one column of the current data replaced."""
    return current_only(_bookkeeping, lambda rows: rows.assign(**{name: cells(rows[name])}))


def _tokens(size, seed=9, prefix="ERR-", n_bytes=4):
    rng = np.random.default_rng(seed)
    return [prefix + rng.bytes(n_bytes).hex() for _ in range(size)]


def _with(name, before, after):
    return lambda: tuple(
        rows.assign(**{name: cells}) for rows, cells in zip(same_tables(), (before, after), strict=True)
    )


def _hidden(title, name, make):
    return Case(title, make, "table", drift=True, column=name)


_TWO_VALUES = np.where(np.arange(ROWS) % 10, 0.1, 0.7)
_NOISE = np.random.default_rng(10).normal(size=ROWS)
_CODES = np.random.default_rng(11).integers(5, size=ROWS)


def _outlier():
    reference, current = drifted_tables()
    reference.loc[0, "score"] = 1e18
    return reference, current


def _many_levels():
    rng = np.random.default_rng(8)
    levels = rng.permutation(np.concatenate([np.arange(5000), rng.integers(0, 20, 1000)])).reshape(2, -1)
    return tuple(
        rows.assign(shop=[f"s{level}" for level in own]) for rows, own in zip(drifted_tables(3000), levels, strict=True)
    )


def _odd_index(rows):
    return rows.set_axis([f"k{at % 50}" for at in range(len(rows))])


def _hostile():
    reference, current = (rows.rename(columns={"city": HOSTILE[0], "score": HOSTILE[2]}) for rows in same_tables())
    reference[HOSTILE[0]] = reference[HOSTILE[0]].replace({"Lima": HOSTILE[2], "Oslo": HOSTILE[0]})
    current[HOSTILE[0]] = current[HOSTILE[0]].replace({"Lima": HOSTILE[2], "Oslo": HOSTILE[0], "Pune": HOSTILE[1]})
    return reference, current


def _sorted_by_class():
    rows = table()
    return tuple(part.sort_values("city", ignore_index=True) for part in (rows, shuffled(rows)))


def _like_arrays(name, make, kind="array"):
    return Case(name, make, kind, drift=True, same_as=arrays)


def _like_tables(name, make, kind="table"):
    return Case(name, make, kind, drift=True, column="income", same_as=drifted_tables)


CASES = [
    _like_arrays("float32 reference", lambda: (arrays()[0].astype(np.float32), arrays()[1])),
    _like_arrays("nested list", current_only(arrays, np.ndarray.tolist), "other"),
    _like_arrays("read-only", both(arrays, _read_only)),
    _like_arrays("sparse", both(arrays, sparse.csr_matrix), "other"),
    _like_arrays("values near 1e20", both(arrays, lambda rows: rows * 1e20)),
    _like_arrays("values near 1e-20", both(arrays, lambda rows: rows * 1e-20)),
    _like_arrays("offset by 1e9", both(arrays, lambda rows: rows + 1e9)),
    Case("uint8 images", _images, "array", drift=True, same_as=both(_images, _flat)),
    Case("one dimension", lambda: arrays(()), "array", drift=True, same_as=lambda: arrays((1,))),
    Case("large reference", lambda: arrays(sizes=(2000, 100)), "array", drift=True),
    Case("large current", lambda: arrays(sizes=(100, 2000)), "array", drift=True),
    Case("identical", lambda: (arrays()[0], arrays()[0]), "array", drift=False),
    Case("constant", lambda: (np.ones((60, 3)), np.ones((50, 3))), "array", drift=False, p_value=1.0),
    Case("sparse binary", _sparse_binary, "array", drift=True),
    Case("one NaN", _one_nan, "array", drift=False),
    Case("different widths", current_only(arrays, lambda rows: rows[:, :3]), "array", error=r"4 columns.*3 columns"),
    Case("empty array", current_only(arrays, lambda rows: rows[:0]), "array", error="empty"),
    Case("more missing", current_only(same_tables, _blank("income", 60)), "table", drift=True, column="income"),
    Case(
        "infinities",
        current_only(same_tables, _blank("score", 2, np.inf)),
        "table",
        drift=False,
        warnings=("Infinite values are treated as missing in 'score'",),
    ),
    Case(
        "missing or constant in both",
        both(same_tables, lambda rows: rows.assign(gone=np.nan, flat=7)),
        "table",
        drift=False,
        warnings=("'gone'", "'flat'"),
        left_out=("gone", "flat"),
    ),
    Case("missing in one", current_only(same_tables, _blank("income", ROWS)), "table", drift=True, column="income"),
    Case("constant in one", current_only(same_tables, _blank("score", ROWS, 0.0)), "table", drift=True, column="score"),
    Case(
        "new category",
        current_only(same_tables, _blank("city", 40, "Graz")),
        "table",
        drift=True,
        column="city",
        category="Graz",
    ),
    Case(
        "strings and integers",
        current_only(both(same_tables, _mixed), _blank("code", 120, 2)),
        "table",
        drift=True,
        column="code",
    ),
    Case(
        "booleans",
        current_only(both(same_tables, lambda rows: rows.assign(paid=rows.age > 65)), _blank("paid", 100, True)),
        "table",
        drift=True,
        column="paid",
    ),
    _like_tables("nullable and categorical", current_only(drifted_tables, _nullable)),
    _like_tables("Arrow types", both(drifted_tables, _arrow_backed)),
    _like_tables("Polars", both(drifted_tables, _polars), "other"),
    _like_tables("Arrow table", both(drifted_tables, _arrow), "other"),
    _like_tables("columns reordered", current_only(drifted_tables, lambda rows: rows.iloc[:, ::-1])),
    _like_tables(
        "names in another case",
        current_only(drifted_tables, lambda rows: rows.rename(columns=lambda name: f" {name.upper()} ")),
    ),
    _like_tables("repeated index", both(drifted_tables, _odd_index)),
    Case("column in one sample", current_only(same_tables, lambda rows: rows.assign(extra=1)), "table", error="extra"),
    Case(
        "duplicate names",
        both(same_tables, lambda rows: rows.set_axis(["age", "income", "income", "city"], axis=1)),
        "table",
        error="income",
    ),
    Case("empty table", current_only(same_tables, lambda rows: rows.iloc[:0]), "table", error="empty"),
    Case(
        "ids, counters, times and text",
        _bookkeeping,
        "table",
        drift=False,
        warnings=("'user_id'", "'token'", "'line'", "'seen'", "'comment'"),
        left_out=("user_id", "token", "line", "seen"),
    ),
    _hidden("numbers become error strings", "income", _broken("income", lambda cells: _tokens(ROWS))),
    _hidden(
        "some numbers become dates",
        "income",
        _broken("income", lambda c: c.astype(str).mask(c.index < 25, "2024-01-05")),
    ),
    _hidden(
        "gaps become error strings",
        "x",
        _with("x", *(np.where(_CODES, _NOISE.astype(object), v) for v in (None, "ERROR"))),
    ),
    _hidden("categories become tokens", "city", _broken("city", lambda cells: _tokens(ROWS))),
    _hidden("categories become dates", "city", _broken("city", lambda cells: "2024-01-05")),
    _hidden("ids become empty", "token", _broken("token", lambda cells: None)),
    _hidden("times become empty", "seen", _broken("seen", lambda cells: None)),
    _hidden("comments become empty", "comment", _broken("comment", lambda cells: "")),
    _hidden("comments become tokens", "comment", _broken("comment", lambda cells: _tokens(ROWS))),
    _hidden("times become text", "seen", _broken("seen", lambda cells: "Invalid Date")),
    _hidden("levels in upper case", "city", _broken("city", lambda cells: cells.str.upper())),
    _hidden("levels are padded", "city", _broken("city", lambda cells: cells + "  ")),
    _hidden("codes lose their zeros", "zip", _with("zip", *(np.where(_CODES, "10001", z) for z in ("02134", "2134")))),
    _hidden("numbers gain a unit", "income", _broken("income", lambda cells: cells.astype(str) + "%")),
    _hidden("times become 1970", "seen", _broken("seen", lambda c: c.mask(c.index < 80, pd.Timestamp(0)))),
    _hidden("ids get stuck", "user_id", _broken("user_id", lambda cells: 0)),
    _hidden("few ids become many", "shop_id", _with("shop_id", _CODES, 100 + 7 * np.arange(ROWS))),
    _hidden(
        "seconds become milliseconds", "created_at", _with("created_at", *np.outer([1, 1e3], 1.7e9 + 1e4 * _NOISE))
    ),
    *(
        _hidden(f"{name} is no time", name, _with(name, 8e8 + 5e7 * _NOISE, 2e9 + 5e7 * _NOISE))
        for name in ("response_time_ns", "lifetime_value", "render_time")
    ),
    _hidden("long integer codes", "code", _with("code", 2**62 + _CODES, 2**62 + 5 + _CODES)),
    Case("long integer array", lambda: (2**62 + _CODES, 2**62 + 5 + _CODES), "array", drift=True),
    Case(
        "dates as a spreadsheet's days",
        _with("due", [f"2024-01-0{1 + code}" for code in _CODES], 45292 + _CODES),
        "table",
        drift=False,
    ),
    Case("through float32", _with("x", _TWO_VALUES, _TWO_VALUES.astype("f4").astype("f8")), "table", drift=False),
    Case("0.1 + 0.2", _with("x", 0.3, 0.1 + 0.2), "table", drift=False),
    Case("0.1 + 0.2 in an array", lambda: (np.full(ROWS, 0.3), np.full(ROWS, 0.1 + 0.2)), "array", drift=False),
    Case(
        "0.1 + 0.2 - 0.3",
        _with("x", _CODES // 4 * 1.0, np.where(_CODES // 4, 1, 0.1 + 0.2 - 0.3)),
        "table",
        drift=False,
    ),
    Case(
        "hexadecimal ids",
        _with(
            "ref",
            ["4e3000000000a1f7", *(f"{at:016x}" for at in range(1, ROWS))],
            [f"{at:016x}" for at in range(2560, 2560 + ROWS)],
        ),
        "table",
        drift=False,
        warnings=("'ref' is left out",),
    ),
    Case("huge outlier", _outlier, "table", drift=True, column="income"),
    Case("5,000 levels", _many_levels, "table", drift=True, column="income"),
    Case("sorted by class", _sorted_by_class, "table", drift=False),
    Case("hostile text", _hostile, "table", drift=True, column=HOSTILE[0]),
]


def cases(*kinds):
    """For ``pytest.mark.parametrize("case", cases("table"), ids=str)``."""
    return [case for case in CASES if not kinds or case.kind in kinds]


def check(case, run):
    """Hold ``run(reference, current)``, which returns what ``DriftResult.to_dict()`` does, to the case."""
    if case.error:
        with pytest.raises(ValueError, match=case.error):
            run(*case.make())
        return
    result = run(*case.make())
    assert result["is_drift"] == case.drift
    assert case.p_value in (None, result["p_value"])
    assert case.column in (None, next(iter(result["features"]), None))
    assert (case.category or "") in result["summary"]
    assert not set(case.left_out) & set(result["features"])
    for text in case.warnings:
        assert any(text in warning for warning in result["warnings"]), text
    if case.same_as:
        clean = run(*case.same_as())
        assert result["p_value"] == clean["p_value"]
        assert result["statistic"] == pytest.approx(clean["statistic"], rel=1e-3)
        for key in ("sample", "position"):
            assert result["landmarks"][0][key] == clean["landmarks"][0][key]
