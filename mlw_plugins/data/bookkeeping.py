"""Recognising ids, counters, times and free text, which differ between any two samples.

Every rule looks at pooled values without their order, which would reveal the sample.
"""

import re

import numpy as np

_ID_NAME = re.compile(r"(^| )(id|uuid|guid|key)$|^id |^(row )?(index|idx)$|^unnamed \d+$")
_SERIAL_NAME = re.compile(r" (number|no|nr)$")
_TIME_NAME = re.compile(r"time|date|epoch|created|modified|(^| )(ts|dt|at|day)$")
_DATE_NAME = re.compile(r"(^| )(date|datetime|timestamp)( |$)")
_STRETCHES = 32


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def is_id_name(name: str) -> bool:
    return bool(_ID_NAME.search(_words(name)))


def _is_named_id(name: str, n_distinct: int, n_cells: int) -> bool:
    if is_id_name(name):  # One with few values, such as store_id, is a category.
        return n_distinct > max(20, n_cells / 20) or n_distinct >= max(6, 0.9 * n_cells)
    return bool(_SERIAL_NAME.search(_words(name))) and n_distinct > max(50, 0.4 * n_cells)


def kind_of_numbers(name: str, values: np.ndarray, sampled: float) -> str | None:
    """What finite values are, if not measurements. ``sampled`` is the share of all rows that they come from."""
    if not len(values):
        return None
    if _is_time(_words(name), values.min(), values.max()):
        return "a timestamp"
    if (values != np.round(values)).any():
        return None
    distinct, counts = np.unique(values, return_counts=True)
    if _is_named_id(name, len(distinct), len(values)):
        return "an id"
    if counts.max() > 2 or len(distinct) < 12:  # A counter may restart in the second sample.
        return None
    steps, unique = np.diff(distinct), counts.max() == 1
    if sampled < 1 and len(steps) >= 50 * _STRETCHES:
        return "a row counter" if _is_thinned_counter(steps, sampled) else None
    consecutive = np.mean(steps == 1) >= 0.9 and (len(distinct) >= 20 or (unique and steps.max() == 1))
    # Independent draws that lay this close together would have collided.
    dense = unique and len(values) >= 100 and np.median(steps) <= 3
    return "a row counter" if consecutive or dense else None


def _is_time(words: str, low: float, high: float) -> bool:
    if _DATE_NAME.search(words) and low > 32_874 and high < 54_789:  # A spreadsheet's days, from 1990 to 2050.
        return True
    epochs = any(5e8 * unit < low and high < 4e9 * unit for unit in (1, 1e3, 1e6, 1e9))
    digits = any(19000101 * unit < low and high < 21001231 * unit for unit in (1, 1e6))
    return bool(_TIME_NAME.search(words)) and (epochs or digits)


def _is_thinned_counter(steps: np.ndarray, sampled: float) -> bool:
    """A subsample of a counter is equally dense all along, where a measurement thins out in its tails."""
    gaps = np.array([stretch.mean() for stretch in np.array_split(steps, _STRETCHES)]) * sampled

    def near(gap: float) -> np.ndarray:
        return np.abs(np.log(gaps / gap)) < 0.2

    usual = float(np.median(gaps))
    restarted = 1 / (2 - sampled)  # Where both samples count through the same numbers.
    return bool((near(1) | near(restarted)).mean() >= 0.9 or (1 < usual <= 3 and near(usual).mean() >= 0.9))


def kind_of_text(name: str, texts: np.ndarray, counts: np.ndarray) -> str | None:
    """What distinct texts are, if not categories. The commonest come first."""
    total = int(counts.sum())
    if _is_named_id(name, len(texts), total):
        return "an id"
    if len(texts) < 20:
        return None
    rarely_repeated = len(texts) > 0.3 * total and np.mean(counts <= 2) >= 0.9
    if rarely_repeated and np.mean([len(text.split()) for text in texts[:500]]) >= 4:
        return "free text"
    return "an id" if len(texts) > 0.8 * total and counts[0] <= max(2, 0.004 * total) else None
