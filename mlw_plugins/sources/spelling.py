"""The ways in which one value gets written."""

import re
import unicodedata
from collections import Counter
from typing import Any

import numpy as np

BOOLEANS = {"true": 1.0, "false": 0.0}
NUMBER, DATE, TOKEN, SENTENCE = range(4)

_GAP_WORDS = {"", "na", "nan", "nat", "nd", "nil", "none", "null", "missing", "unknown", "notavailable"}
_DECIMAL = re.compile(r"(?i)[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?|inf|infinity)")
_CLOCK = re.compile(r"(?i)([01]?\d|2[0-4]):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?\s?(?:([ap])\.?m\.?)?")

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(?i)(?:[a-z]{{3,9}},? )?(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/]\d{{2,4}}|\d\d?\. ?\d\d?\. ?\d{{4}}"
    rf"|[0-3]\d\.[01]\d\.\d\d|\d\d?(?:\.|st|nd|rd|th)?[- ]?{_MONTH},?[- ]?\d{{2,4}}"
    rf"|{_MONTH} \d\d?(?:st|nd|rd|th)?,? \d{{4}}"
    rf"|(?:19|20)\d\d-(?:0[1-9]|1[0-2])$|(?:19|20)\d{{6}}(?=T\d)|\d{{4}}年\d\d?月\d\d?日)(?:[ T,:].*)?$"
)
_PLAIN = re.compile(r"([-+]?)([0-9]+\.?[0-9]*|\.[0-9]+)(-?)")
_MARKED = r"(?:\d{1,3}(?:[,.'\u2019\s]\d{2,3})*[,.'\u2019\s]\d{3}(?:[.,]\d+)?|\d+,\d+(?:[eE][-+]?\d+)?)"
_WITH_MARKS = re.compile(rf"[-+\u2212(]?{_MARKED}[-)]?")
_CURRENCY = r"[$¢-¥\u20a0-\u20bf]"
_WITH_UNIT = re.compile(
    rf"[-+\u2212(]?(?P<before>{_CURRENCY}|USD|EUR|GBP|CHF)?\s?-?(?:{_MARKED}|\d*\.?\d+)\s?"
    rf"(?P<after>{_CURRENCY}|%|°?[^\W\d]{{1,8}}(?:/[^\W\d]{{1,3}})?)?\)?"
)


def cell_text(value: Any) -> str:
    """One spelling for a cell, however its sample happened to be typed: 1, 1.0 and " 1" are alike."""
    if isinstance(value, float | np.floating):
        return str(int(value)) if float(value).is_integer() else str(value)
    return unicodedata.normalize("NFC", str(value).strip())


def folded(text: str) -> str:
    """The same for texts that differ only in letter case, width or spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def parse_numbers(texts: np.ndarray) -> np.ndarray:
    """NaN for each text that is not plainly one number. pandas' parser crashes on ids such as 4e3000000000a1f7."""
    return np.array([_number(text) for text in texts.tolist()], dtype=np.float64)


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
    for at, match in enumerate(map(_CLOCK.fullmatch, texts.tolist())):
        if match:
            hour = int(match[1]) % 12 + 12 * (match[4] in "pP") if match[4] else int(match[1])
            seconds[at] = 3600 * hour + 60 * int(match[2]) + float(match[3] or 0)
    return seconds


def text_forms(texts: np.ndarray) -> np.ndarray:
    """For texts that are not numbers: DATE, TOKEN, SENTENCE, or NaN for a mark of a gap such as "?" or "n/a"."""
    return np.array([_text_form(text) for text in texts.tolist()], dtype=np.float64)


def _text_form(text: str) -> float:
    if len(text) < 16 and "".join(filter(str.isalnum, text)).lower() in _GAP_WORDS:
        return np.nan
    return DATE if _DATE.match(text) else SENTENCE if text.count(" ") > 1 else TOKEN


def are_dates(texts: np.ndarray) -> bool:
    """Whether nearly all of these distinct texts are dates, leaving room for a mark such as "unknown"."""
    hits = [bool(_DATE.match(text)) for text in texts[:200]]
    return sum(hits) >= max(1, min(0.9 * len(hits), len(hits) - 1), 0.6 * len(hits))


def misspelt_numbers(texts: np.ndarray, is_number: np.ndarray) -> tuple[str, bool] | None:
    """If these distinct texts are numbers that cannot be read safely, the shape of one and whether it has a unit."""
    odd = texts[~is_number][:500]
    marked = [text for text in odd if _WITH_MARKS.fullmatch(text)]
    if marked and len(odd) - len(marked) <= max(1, 0.1 * min(len(texts), 500)):
        return _shape(max(marked, key=len)), False
    matches = [match for match in map(_WITH_UNIT.fullmatch, odd) if match]
    for unit, count in Counter(match.group("before", "after") for match in matches).most_common(1):
        if any(unit) and count >= max(10, 0.9 * len(odd)):
            return _shape(next(match[0] for match in matches if match.group("before", "after") == unit)), True
    return None


def _shape(text: str) -> str:
    """Errors reach logs, so they show a number's form and not its value."""
    return re.sub(r"\d", "9", text)
