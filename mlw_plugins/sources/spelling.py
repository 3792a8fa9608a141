"""The ways in which one value gets written."""

import json
import re
import unicodedata
from collections import Counter
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mlw_plugins.sources.parsed import parse_each

BOOLEANS = {"true": 1.0, "false": 0.0}
NUMBER, DATE, TOKEN, SENTENCE, PADDED, RECASED, PLACEHOLDER = range(7)

# What the writers of CSV files put for a null. In a table that has nulls of its own, such a word may be a level.
NULL_MARKS: tuple[str, ...] = (
    "",
    "NA",
    "N/A",
    "n/a",
    "#N/A",
    "#NA",
    "<NA>",
    "NaN",
    "nan",
    "NaT",
    "NULL",
    "null",
    "None",
    "\\N",
)
NULL_MARKS += ("-NaN", "-nan", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN")  # From C libraries.
UNTYPED = "mlw_untyped"  # A key of DataFrame.attrs: the table comes from a format without types or nulls.

_GAP_WORDS = {word.lower() for word in (*NULL_MARKS, "?", "missing")}
_DECIMAL = re.compile(r"(?i)[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?|inf|infinity)")
_NO_NUMBER = r"(?i)[b-dghjkmo-qv-xz_@/:]|\d[afilnrstuy]|\d-\d"  # Rules most ids and words out, without Python.
_MANY_TEXTS = 200
_CLOCK = re.compile(r"(?i)([01]?\d|2[0-4]):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?\s?(?:([ap])\.?m\.?)?")

_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
MONTH = rf"(?:{_MONTHS})[a-z]*\.?"
_DATE = re.compile(
    rf"(?i)(?:[a-z]{{3,9}},? )?(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/]\d{{2,4}}|\d\d?\. ?\d\d?\. ?\d{{4}}"
    rf"|[0-3]\d\.[01]\d\.\d\d|\d\d?(?:\.|st|nd|rd|th)?[- ]?{MONTH},?[- ]?\d{{2,4}}"
    rf"|{MONTH} \d\d?(?:st|nd|rd|th)?,? \d{{4}}"
    rf"|(?:19|20)\d\d-(?:0[1-9]|1[0-2])$|(?:19|20)\d{{6}}(?=T\d)|\d{{4}}年\d\d?月\d\d?日)(?:[ T,:].*)?$"
)
_WORD = re.compile(r"[^\W\d]{3,}")
_DATE_PARTS = re.compile(rf"\d{{1,4}}|{_MONTHS}")
_PLAIN = re.compile(r"([-+]?)([0-9]+\.?[0-9]*|\.[0-9]+)(-?)")
_MARKED = r"(?:\d{1,3}(?:[,.'\u2019\s]\d{2,3})*[,.'\u2019\s]\d{3}(?:[.,]\d+)?|\d+,\d+(?:[eE][-+]?\d+)?)"
_GROUPED = re.compile(r"-?\d{1,3}(,\d{3})+(\.\d+)?")  # After a currency's sign, these commas are no decimal marks.
_WITH_MARKS = re.compile(rf"[-+\u2212(]?{_MARKED}[-)]?")
_CURRENCY = r"[$¢-¥\u20a0-\u20bf]"
_WITH_UNIT = re.compile(
    rf"(?P<sign>[-+\u2212(]?)(?P<before>{_CURRENCY}|USD|EUR|GBP|CHF)?\s?(?P<number>-?(?:{_MARKED}|\d*\.?\d+))\s?"
    rf"(?P<after>{_CURRENCY}|%|°?[^\W\d]{{1,8}}(?:/[^\W\d]{{1,3}})?)?(?P<end>\)?)"
)

Unit = tuple[str, str]  # What stands before a number, and after it.


def cell_text(value: Any) -> str:
    """A cell as it is written, less what its format adds: the ".0" of a float, and the layout of a JSON object."""
    if isinstance(value, (float, np.floating)):
        return str(int(value)) if float(value).is_integer() else str(value)
    text = str(value)
    if text.startswith(("{", "[")) and ":" in text:
        with suppress(ValueError, RecursionError):
            return json.dumps(json.loads(text), sort_keys=True, ensure_ascii=False)
    return "" if text.isspace() else text


def distinct(cells: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """`pandas.factorize`, which by itself reads a column of Python strings only up to each one's first NUL."""
    if cells.dtype != object and getattr(cells.dtype, "storage", "") != "python":
        return pd.factorize(cells)
    codes, values = pd.factorize(np.concatenate([cells.to_numpy(dtype=object), [None]]))
    return codes[:-1], pd.Index(values, dtype=object, tupleize_cols=False)


def is_gap_word(text: str) -> bool:
    """Whether a cell says that its value is missing, where it is not one of a category's levels."""
    return text.strip().lower() in _GAP_WORDS


def is_untyped(cells: pd.Series) -> bool:
    """Whether a column comes from a CSV file or a sheet, where `NULL_MARKS` are nulls."""
    return bool(cells.attrs.get(UNTYPED))


def letter_case(text: str) -> str | None:
    """Whether it is in "lower", "upper" or "mixed" case; None if it has no letter with a case."""
    return "lower" if text.islower() else "upper" if text.isupper() else "mixed" if text != text.lower() else None


def folded(text: str) -> str:
    """The same for texts that differ only in letter case, width or spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def parse_numbers(texts: np.ndarray, unit: Unit | None = None) -> np.ndarray:
    """NaN for each text that is not plainly one number, bare or with the ``unit``.

    pandas' parser crashes on ids such as 4e3000000000a1f7.
    """
    numbers, places = np.full(len(texts), np.nan), np.arange(len(texts))
    if len(texts) > _MANY_TEXTS and not unit:
        with suppress(pa.ArrowException, UnicodeError):
            places = np.flatnonzero(~pc.match_substring_regex(pa.array(texts), _NO_NUMBER).to_numpy(False))
    own = texts[places]
    numbers[places] = [_number(_without(unit, text.strip())) for text in own] if unit else parse_each(_number, own)
    return numbers


def _without(unit: Unit, text: str) -> str:
    match = _WITH_UNIT.fullmatch(text)
    if not match or _unit(match) != unit:
        return text
    number = "".join(match.group("sign", "number", "end"))
    return number.replace(",", "") if unit[0] and _GROUPED.fullmatch(match["number"]) else number


def _unit(match: re.Match[str]) -> Unit:
    return match["before"] or "", match["after"] or ""


def _number(text: str) -> float:
    if _DECIMAL.fullmatch(text):
        return float(text)
    if text.isascii() and text[:1] != "(" and text[-1:] != "-":
        return BOOLEANS.get(text.lower(), np.nan)
    return _unusual_number(text)


def _unusual_number(text: str) -> float:
    """Booleans, wide digits, and the minus of typographers and accountants."""
    text = folded(text).replace("\u2212", "-")
    if match := _PLAIN.fullmatch(f"-{text[1:-1]}" if text[:1] + text[-1:] == "()" else text):
        return float((match[1] or match[3]) + match[2])
    return BOOLEANS.get(text, np.nan)


def parse_clocks(texts: np.ndarray) -> np.ndarray:
    """Seconds since midnight, or NaN for each text that is not a time of day."""
    seconds = np.full(len(texts), np.nan)
    for at, match in enumerate(_CLOCK.fullmatch(text.strip()) for text in texts.tolist()):
        if match:
            hour = int(match[1]) % 12 + 12 * (match[4] in "pP") if match[4] else int(match[1])
            seconds[at] = 3600 * hour + 60 * int(match[2]) + float(match[3] or 0)
    return seconds


def parse_days(texts: np.ndarray) -> np.ndarray:
    """Each date as a number like 20240131, or NaN. The smaller of day and month is taken for the month."""
    return parse_each(_day, texts)


def _day(text: str) -> float:
    if not (match := _DATE.match(text)):
        return np.nan
    if match[1].isdigit():
        return int(match[1])
    parts = _DATE_PARTS.findall(match[1].lower())
    year = parts.pop(0 if len(parts[0]) == 4 else -1)
    month, day = sorted([*(int(part) if part.isdigit() else _MONTHS.index(part) // 4 + 1 for part in parts), 1][:2])
    century = 0 if len(year) > 2 else 1900 if int(year) >= 69 else 2000  # As strptime has it.
    return (century + int(year)) * 10_000 + month * 100 + day


def text_forms(texts: np.ndarray) -> np.ndarray:
    """For texts that are not numbers: DATE, TOKEN, SENTENCE, or NaN for a gap word or a bare sign such as "-"."""
    return parse_each(_text_form, texts)


def _text_form(text: str) -> float:
    if len(text) < 16 and (is_gap_word(text) or not any(map(str.isalnum, text))):
        return np.nan
    return DATE if _DATE.match(text) else SENTENCE if text.count(" ") > 1 else TOKEN


def are_dates(texts: np.ndarray) -> bool:
    """Whether nearly all of these distinct texts are dates, leaving room for a mark such as "unknown"."""
    hits = [_is_date(text.strip()) for text in texts[:200]]
    return sum(hits) >= max(1, min(0.9 * len(hits), len(hits) - 1), 0.6 * len(hits))


def _is_date(text: str) -> bool:
    """A log line starts with one, too. A zone's name may follow in brackets."""
    match = _DATE.match(text)
    return match is not None and len(_WORD.findall(text[match.end(1) :].partition("(")[0])) < 3


def common_unit(odd: np.ndarray) -> Unit | None:
    """The commonest unit, if many of these distinct texts, and nearly all, are numbers with one."""
    words = [text.strip() for text in odd[:500] if not is_gap_word(text)]
    matches = [match for match in map(_WITH_UNIT.fullmatch, words) if match and any(_unit(match))]
    for unit, count in Counter(map(_unit, matches)).most_common(1):
        has_fractions = any("." in match["number"] for match in matches)  # Otherwise 12A and 12B may be seats.
        if count >= 10 and (len(matches) if has_fractions else count) >= 0.9 * len(words):
            return unit
    return None


def marked_numbers(odd: np.ndarray, n_texts: int, unit: Unit | None) -> list[str]:
    """Of a column's distinct texts that are not numbers, those like 1,5 or 1,234.5, if nearly all are like that."""
    head = odd[:500].tolist()
    marked = [text for text in head if _WITH_MARKS.fullmatch(_without(unit, text.strip()) if unit else text.strip())]
    return marked if len(head) - len(marked) <= max(1, 0.1 * min(n_texts, 500)) else []
