"""How a file writes its numbers and dates, wherever one of its values settles that.

A column's *notation* is its decimal mark, or the order of day, month and year. One that nothing settles stays text.
The others are noted in ``DataFrame.attrs``, so that another sample, or another part, can be read in the same way.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mlw_plugins.sources.dates import parse_dates
from mlw_plugins.sources.spelling import are_dates

MARKS, ORDERS = (".", ","), ("dmy", "mdy", "ymd")
_KEY = "mlw_notations"
_GAPS = {".": r"[,\pZ'\x{2019}]", ",": r"[.\pZ'\x{2019}]"}  # Between thousands, by the decimal mark.
_UNITS = r"[-+\x{2212}(]?(\p{Sc}\pZ?)?-?", r"(\pZ?(\p{Sc}|%))?[-)]?"
_MONTHS = dict(zip("jan feb mar apr may jun jul aug sep oct nov dec".split(), map(str, range(1, 13)), strict=True))  # noqa: SIM905
_DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<a>\d+|[a-z]+)(?:st|nd|rd|th)?[-/. ]+(?P<b>\d+|[a-z]+)(?:st|nd|rd|th)?[-/., ]+(?P<c>\d+)"
    r"(?:[ t,:]+(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:\.\d+)?)?)\pZ?(?P<half>[ap]m)?"
    r" ?(?P<zone>z|utc|gmt|[-+]\d\d:?\d\d)?)?$"
)

Cells = Any  # Arrow's text, without padding, and with nulls for gaps.


def share(cells: Cells, pattern: str) -> float:
    return pc.mean(pc.match_substring_regex(cells, f"^({pattern})$")).as_py() or 0


def number_pattern(mark: str, gap: str | None = None) -> str:
    gap = gap or _GAPS[mark]
    whole = rf"([1-9]\d{{0,2}}({gap}\d{{2,3}})*{gap}\d{{3}}|\d+)"
    return rf"{_UNITS[0]}({whole}([{mark}]\d+)?|[{mark}]\d+)([eE][-+]?\d+)?{_UNITS[1]}"


def notations(cells: Cells) -> set[str]:
    """Those that fit a column. None is needed for plain numbers without a mark, ISO dates or words."""
    head = cells.drop_null()[:200]
    if max(share(head, number_pattern(mark)) for mark in MARKS) > 0.5:
        if share(head, r"-?\d*\.(\d\d?|\d{4,})") and not pc.any(pc.match_substring(cells, ",")).as_py():
            return {"."}  # The commonest case, for which the patterns below would take longer than the reading.
        marked = cells.filter(pc.match_substring_regex(cells, r"^\PL*\d[,.\pZ'\x{2019}]\d\PL*$")).unique()
        return {mark for mark in MARKS if len(marked) and share(marked, number_pattern(mark)) == 1}
    if share(head, r"\d{4}-\d\d-\d\d.*") > 0.9 or not are_dates(np.array(head.unique().to_pylist(), dtype=object)):
        return set()
    fields = _fields(cells.drop_null().unique())
    days = {order: parse_dates(_iso_days(fields, order), "%Y-%m-%d") for order in ORDERS}
    fitting = pd.concat(days, axis=1).notna()
    if fields["c"].str.len().eq(2).any() and days["ymd"].dt.year.nunique() >= days["dmy"].dt.year.nunique():
        fitting["ymd"] &= fields["a"].str.len().eq(4)  # A short year stands last, unless that scatters the dates.
    return {order for order in ORDERS if 0 < fitting[order].sum() == fitting.any(axis=1).sum()}


def rewritten(cells: Cells, notation: str, gap: str | None = None) -> Cells:
    """With plain numbers or ISO dates. Cell by cell, so that a word does not stop it and 1.2.2024 is no number."""
    if notation == "." and not pc.any(pc.match_substring_regex(cells, _GAPS["."])).as_py():
        return cells
    if notation in MARKS:
        plain = pc.replace_substring(pc.replace_substring_regex(cells, gap or _GAPS[notation], ""), notation, ".")
        return pc.if_else(pc.match_substring_regex(cells, f"^({number_pattern(notation, gap)})$"), plain, cells)
    fields = _fields(distinct := cells.drop_null().unique())
    days, hours = _iso_days(fields, notation), pd.to_numeric(fields["hour"].replace("", None)).astype("Int64")
    hours = hours.mask(fields["half"] != "", hours % 12 + 12 * fields["half"].eq("pm").to_numpy(bool))
    rest = fields["rest"].where(fields["rest"].str.len() > 3, fields["rest"] + ":00")
    times = " " + hours.astype("string").str.zfill(2) + rest + fields["zone"].replace(["z", "utc", "gmt"], "Z")
    texts = pa.array((days + times.fillna("")).where(parse_dates(days, "%Y-%m-%d").notna()), cells.type)
    return pc.coalesce(texts.take(pc.index_in(cells, distinct)), cells)


def _fields(distinct: Cells) -> pd.DataFrame:
    found = pc.extract_regex(pc.utf8_lower(distinct), _DATE)
    fields = {field.name: own.to_pandas() for field, own in zip(found.type, found.flatten(), strict=True)}
    return pd.DataFrame(fields).astype("string").fillna("")


def _iso_days(fields: pd.DataFrame, order: str) -> pd.Series:
    """A name can only be a month's, so in any other place it gives no date."""
    year, month, day = (fields["abc"[order.index(part)]] for part in "ymd")
    year = year.mask(year.str.len() == 2, np.where((year >= "69").to_numpy(bool), "19", "20") + year.astype(object))
    month = month.str[:3].map(_MONTHS).astype("string").fillna(month)
    return year.where(year.str.len() == 4, "") + "-" + month.str.zfill(2) + "-" + day.str.zfill(2)


def with_notations(frame: pd.DataFrame, settled: Mapping[str, str]) -> pd.DataFrame:
    """An open column's is empty. They are one string, since pandas copies ``attrs`` deeply at every step."""
    frame = frame.copy(deep=False)  # pandas 2 keeps the columns that it has handed out, with their attrs.
    frame.attrs[_KEY] = json.dumps(dict(settled))
    return frame


def notations_of(rows: Any) -> dict[str, str]:
    return {name: own for name, own in _noted(rows).items() if own}


def open_columns(rows: Any) -> set[str]:
    """Those that can be read in two ways."""
    return {name for name, own in _noted(rows).items() if not own}


def _noted(rows: Any) -> dict[str, str]:
    return dict(json.loads(getattr(rows, "attrs", {}).get(_KEY, "{}")))


def read_alike(rows: Any, known: Mapping[str, str]) -> Any:
    """A file's rows, with each column that it left unsettled in the notation that is ``known`` for it."""
    if not (names := [name for name in open_columns(rows) if known.get(name) and name in rows]):
        return rows
    noted, rows = _noted(rows), rows.copy(deep=False)
    for name in names:
        cells = pc.utf8_trim_whitespace(pa.array(rows[name], pa.large_string(), from_pandas=True))
        cells, noted[name] = rewritten(cells, known[name]), known[name]
        with suppress(pa.ArrowInvalid):
            cells = cells.cast("float64")
        rows[name] = cells.to_pandas().array
    return with_notations(rows, noted)
