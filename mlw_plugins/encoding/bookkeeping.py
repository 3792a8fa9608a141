"""Recognising ids, counters, times and free text, which differ between any two samples.

Every rule looks at pooled values without their order, which would reveal the sample.
"""

import re

import numpy as np

from mlw_plugins.encoding.embedding.ngrams import is_unspaced

_ID_NAME = re.compile(r"(^| )(id|uuid|guid|key)$|^id |^(row )?(index|idx)$|^unnamed \d+$")
_SERIAL_NAME = re.compile(r" (number|no|nr)$")
_CODE_NAME = re.compile(r"zip|post(al)? ?code|(^| )(code|plz|fips|sku)$")
_DATE_NAME = re.compile(r"(?<!up)(?<!vali)(?<!candi)date|timestamp")
_MOMENT_NAME = re.compile(r"epoch|unix|created|modified|updated|(^| )(ts|dt|at|day)$|^time( \w{1,3})?$")
_TIME_NAME = re.compile(r"(?<!life)(?<!over)(?<!down)(?<!up)(?<!run)time( |$)")
_LENGTH_NAME = re.compile(
    r"(^| )(response|latency|elapsed|duration|wait|waiting|spent|taken|total|cpu|wall|run|processing|execution|exec"
    r"|load|since|until|to|per|count|value|amount|mean|avg|max|min)( |$)"
)
_UNITS = {"s": 1, "sec": 1, "seconds": 1, "ms": 1e3, "millis": 1e3, "us": 1e6, "micros": 1e6, "ns": 1e9, "nanos": 1e9}
_HEX = re.compile(r"(?i)[0-9a-f]{4,}")
_MOST_COMMON = 255
_STRETCHES = 32
_FEWEST_PADDED = 5

SPREADSHEET_DAYS = 32_874.0, 54_789.0  # From 1990 to 2050.


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def is_id_name(name: str) -> bool:
    """Whether a column is named like an id or an index."""
    return bool(_ID_NAME.search(_words(name)))


def is_code_name(name: str) -> bool:
    """Whether a column is named like a code, whose neighbours in number are no closer than any others."""
    return is_id_name(name) or bool(_CODE_NAME.search(_words(name)))


def _is_named_id(name: str, n_distinct: int, n_cells: int) -> bool:
    if is_id_name(name):  # One with few values, such as store_id, is a category.
        # Each sample may have a few values of its own.
        return n_distinct > 20 + max(20, n_cells / 20) or n_distinct >= max(6, 0.9 * n_cells)
    return bool(_SERIAL_NAME.search(_words(name))) and n_distinct > max(50, 0.4 * n_cells)


def kind_of_integers(name: str, values: np.ndarray, sampled: float) -> str | None:
    """What whole numbers are, if not measurements. ``sampled`` is the share of all rows that they come from."""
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


def date_span(name: str, values: np.ndarray) -> tuple[float, float] | None:
    """The range in which these finite values are moments, if the name and most of them say that they are."""
    words = _words(name)
    is_date = bool(_DATE_NAME.search(words))
    is_moment = is_date or bool(_MOMENT_NAME.search(words))
    if not len(values) or not (is_moment or _TIME_NAME.search(words)) or (_LENGTH_NAME.search(words) and not is_date):
        return None
    unit = _UNITS.get(words.rpartition(" ")[2])
    # A name such as "render time" may be a length of time, so it must fit the years 2005 to 2039 as well.
    first, last = (5e8, 4e9) if is_moment else (1.1e9, 2.2e9)
    spans = [(first * scale, last * scale) for scale in ([unit] if unit else (1, 1e3, 1e6, 1e9))]
    for scale in () if unit or values.max() < 19000101 else (1.0, 1e6):
        month, day = divmod(values // scale % 10_000, 100)
        if np.mean((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)) > 0.5:
            spans.append((19000101 * scale, 21001231 * scale))
    spans += [SPREADSHEET_DAYS] if is_date else []
    fits = (np.mean((low < values) & (values < high)) > (0.5 if is_moment else 0.9) for low, high in spans)
    return next((span for span, fit in zip(spans, fits, strict=True) if fit), None)


def are_day_numbers(name: str, values: np.ndarray, dates: np.ndarray) -> bool:
    """Whether numbers beside dates are a spreadsheet's days: by the name, or as they fall in about the same years."""
    years = [int(year) for year in re.findall(r"(?:19|20)\d\d", " ".join(dates[:500]))]
    own = 1900 + values / 365.25
    is_near = len(years) and len(own) and min(years) - 2 < own.min() and own.max() < max(years) + 3
    return bool(is_near) or date_span(name, values) == SPREADSHEET_DAYS


def _is_thinned_counter(steps: np.ndarray, sampled: float) -> bool:
    """A subsample of a counter is equally dense all along, where a measurement thins out in its tails."""
    gaps = np.array([stretch.mean() for stretch in np.array_split(steps, _STRETCHES)]) * sampled

    def near(gap: float) -> np.ndarray:
        return np.abs(np.log(gaps / gap)) < 0.2

    usual = float(np.median(gaps))
    restarted = 1 / (2 - sampled)  # Where both samples count through the same numbers.
    return bool((near(1) | near(restarted)).mean() >= 0.9 or (1 < usual <= 3 and near(usual).mean() >= 0.9))


def kind_of_text(name: str, texts: np.ndarray, counts: np.ndarray, sampled: float) -> str | None:
    """What distinct texts are, if not categories. The commonest come first."""
    total = int(counts.sum())
    if _is_named_id(name, len(texts), total):
        return "an id"
    if len(texts) < 20:
        return None
    rarely_repeated = len(texts) > 0.3 * total and np.mean(counts <= 2) >= 0.9
    if rarely_repeated and mean_words(texts) >= 4:
        return "free text"
    # A subsample hides repeats, so this estimates how many other copies a cell has among all the rows.
    copies = counts @ (counts - 1.0) / total / sampled
    return "an id" if copies < 0.45 else None


def mean_words(texts: np.ndarray) -> float:
    """Where a script has no spaces, two characters count as a word."""
    heads = [text[:200] for text in texts[:500]]
    unspaced = (0 if text.isascii() else sum(map(is_unspaced, text)) // 2 for text in heads)
    return float(np.mean([max(len(text.split()), n) for text, n in zip(heads, unspaced, strict=True)] or [0]))


def count_common(counts: np.ndarray, sampled: float) -> int:
    """How many of the commonest values are categories or placeholders among ids, rather than busy ids."""
    is_common = counts >= max(4, min(20 * sampled, counts.sum() / 50))
    if counts[(counts > 1) & ~is_common].sum() <= counts[is_common].sum() / 4 and (counts == 1).any():
        return min(int(is_common.sum()), _MOST_COMMON)
    return int(np.count_nonzero(counts >= 10 * counts[:5].min(initial=counts.sum() + 1)))


def padded_length(texts: np.ndarray, counts: np.ndarray) -> int | None:
    """The commonest length of whole numbers that start with a zero, such as 02134, unless they are strays."""
    padded = [(len(text), n) for text, n in zip(texts, counts, strict=True) if text[0] == "0" and text[1:].isdigit()]
    if sum(n for _, n in padded) < min(_FEWEST_PADDED, counts.sum() / 20) or not padded:
        return None
    return int(np.bincount(*zip(*padded, strict=True)).argmax())


def hex_length(texts: np.ndarray) -> int | None:
    """The one length of hexadecimal codes, some of which would otherwise pass for numbers."""
    head = texts[:: max(1, len(texts) // 500)].tolist()
    lengths = [len(text) for text in head if _HEX.fullmatch(text)]
    length = max(set(lengths), key=lengths.count, default=0)
    has_letters = any(len(text) == length and not text.isdigit() and _HEX.fullmatch(text) for text in head)
    return length if has_letters and lengths.count(length) >= 0.9 * len(head) else None
