"""One table column, and how its cells read as numbers."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mlw_plugins.common.errors import input_error
from mlw_plugins.encoding.placeholders import are_placeholders, days_of, numbered_days
from mlw_plugins.sources import spelling
from mlw_plugins.sources.dates import parse_dates
from mlw_plugins.sources.images import is_gap
from mlw_plugins.sources.spelling import (
    DATE,
    NUMBER,
    PADDED,
    PLACEHOLDER,
    RECASED,
    SENTENCE,
    TOKEN,
    Unit,
    parse_numbers,
)
from mlw_plugins.storage import checks
from mlw_plugins.storage.kinds import stored

COLUMN_TYPES = ("numeric", "categorical", "form", "text", "image", "embedding")
MISSING, OTHER = "(missing)", "(other)"
OWN_COORDINATE_LEVELS = 32  # Rarer levels share one coordinate, so the width stays bounded.
_OLDER_GAP_WORDS = ("nd", "nil", "unknown", "notavailable")


@stored("column", is_folded=True)
@dataclass(frozen=True)
class Column:
    """``form`` is "number", "boolean", "date", "clock" or "category"; a category reads as its place in ``levels``.

    ``rest`` says how a value outside ``levels`` reads: as one "other" level; as a "hash" of its own, beyond the
    levels; or as its "form", for which ``levels`` end with the names of the forms.
    """

    name: str
    form: str = "number"
    levels: tuple[str, ...] = ()
    precision: str = "float64"
    rest: str = "other"
    is_mixed: bool = False  # Numbers beside text, whose forms a second column compares.
    date_span: tuple[float, float] | None = None  # Numbers in this range have the form of a date.
    hex_length: int | None = None  # Numbers with this many characters are codes: hexadecimal, or padded with zeros.
    usual: int | None = None  # The reading for rows that come without the column, if they may.
    # "text" or "image", whose cells also get a `Space`; or "embedding" for a number that means nothing alone.
    content: str | None = None
    unit: Unit | None = None  # Numbers may be written with this.
    case: str | None = None  # The usual letter case of ids or text, whose case and padding are forms.
    years: tuple[int, int] | None = None  # Of real times, if placeholders are a form.
    placeholder_days: tuple[int, ...] = ()
    has_null_marks: bool = False  # A sample is a CSV file, so "NA" and the like are nulls in both.
    is_folded: bool = False  # In files from before 0.2, which hold one level for all spellings of a word.

    @property
    def has_space(self) -> bool:
        return self.content in ("text", "image")

    @property
    def label(self) -> str:
        return column_label(self.name)

    @property
    def has_many_levels(self) -> bool:
        return self.rest == "hash" and len(self.levels) > OWN_COORDINATE_LEVELS

    @property
    def missing_text(self) -> str:
        """What is true of every cell that reads as NaN."""
        return "missing or not a number" if self.is_mixed and self.form == "number" else "missing"

    def read(self, cells: pd.Series) -> np.ndarray:
        """The cells as float64, with NaN for the missing ones."""
        if self.form == "date":
            return _seconds(cells)
        if self.content == "image":
            return np.array([np.nan if is_gap(cell) else 0 for cell in cells.tolist()], dtype=np.float64)
        if self.form != "category" and holds_numbers(cells):
            return rounded(as_numbers(cells), self.precision)
        if self.rest == "form" and not self.places:  # Spelling out every cell would be slow.
            if cells.dtype.kind == "M":
                return np.where(
                    self._are_placeholders(days_of(seconds := _seconds(cells))), PLACEHOLDER, DATE + 0 * seconds
                )
            if holds_numbers(cells) and self.hex_length is None:
                return self._number_forms(as_numbers(cells))
        codes, texts = factorize(cells)
        return np.append(self.read_texts(texts, spelling.is_untyped(cells)), np.nan)[codes]

    def read_texts(self, texts: np.ndarray, has_null_marks: bool = False) -> np.ndarray:
        """Like `read`, for cells as `cell_text` spells them. Not for dates."""
        if self.form == "clock":
            return spelling.parse_clocks(texts)
        if self.form != "category":
            return rounded(parse_numbers(texts, self.unit), self.precision)
        texts = np.array(list(map(self._folded, texts)), dtype=object) if self.is_folded else texts
        gaps = set(spelling.NULL_MARKS) if has_null_marks or self.has_null_marks else {""}
        places = np.array([self.places.get(t, np.nan if t in gaps else -1) for t in texts.tolist()], dtype=np.float64)
        if (unknown := places < 0).any():
            places[unknown] = self._read_unknown(texts[unknown])
        return places

    def show(self, reading: float) -> Any:
        """A reading as the user would write it."""
        if not np.isfinite(reading):
            return MISSING
        if self.form == "category":
            return self.levels[int(reading)] if reading < len(self.levels) else OTHER
        if self.form in ("date", "clock"):
            moment = str(np.datetime64(round(reading), "s"))
            return moment if self.form == "date" else moment[-8:]
        return bool(reading) if self.form == "boolean" else float(reading)

    @cached_property
    def places(self) -> dict[str, int]:
        n_forms = 0 if self.rest != "form" else PADDED if self.is_folded else PLACEHOLDER + 1
        return {level: at for at, level in enumerate(self.levels[: len(self.levels) - n_forms])}

    @cached_property
    def _folded_levels(self) -> dict[str, str]:
        return {level_key(level): level for level in reversed(self.places)}

    def _folded(self, text: str) -> str:
        if (text := unicodedata.normalize("NFC", text.strip())) in self.places:
            return text
        if self.rest == "form":
            return "" if "".join(filter(str.isalnum, text)).lower() in _OLDER_GAP_WORDS else text
        return self._folded_levels.get(level_key(text), level_key(text))

    def _read_unknown(self, texts: np.ndarray) -> np.ndarray:
        if self.rest == "form":
            return len(self.places) + self._text_forms(texts)
        places = np.full(len(texts), float(len(self.levels)))
        if self.rest == "hash":  # 48 bits, which a float holds exactly. No dictionary grows with the rows.
            encoded = np.array([text.encode(errors="surrogatepass") for text in texts], dtype=object)
            places += pd.util.hash_array(encoded, categorize=False) >> np.uint64(16)
        return places

    def _text_forms(self, texts: np.ndarray) -> np.ndarray:
        forms = self._number_forms(parse_numbers(texts))
        is_text = np.isnan(forms)
        forms[is_text] = spelling.text_forms(texts[is_text])
        if self.hex_length:
            forms[(forms == NUMBER) & np.array([len(text) == self.hex_length for text in texts])] = TOKEN
        if self.years:
            forms[self._are_placeholders(spelling.parse_days(texts))] = PLACEHOLDER
        if self.case:
            is_known = np.isfinite(forms)
            forms[is_known & np.array([spelling.letter_case(text) not in (None, self.case) for text in texts])] = (
                RECASED
            )
            forms[is_known & np.array([text != text.strip() for text in texts])] = PADDED
        return forms

    def _number_forms(self, numbers: np.ndarray) -> np.ndarray:
        low, high = self.date_span or (0, 0)
        forms = np.where(np.isnan(numbers), np.nan, np.where((low < numbers) & (numbers < high), DATE, NUMBER))
        if self.years:
            forms[self._are_placeholders(numbered_days(numbers, self.date_span))] = PLACEHOLDER
        return forms

    def _are_placeholders(self, days: np.ndarray) -> np.ndarray:
        return are_placeholders(days, self.years, self.placeholder_days) if self.years else np.zeros(len(days), bool)

    def _facts(self) -> checks.Facts:
        yield "precision", checks.is_precision(self.precision)
        yield "content", self.content in (None, "text", "image", "embedding")
        yield "levels", self.rest != "form" or len(self.levels) > (SENTENCE if self.is_folded else PLACEHOLDER)
        yield "usual", self.usual is None or 0 <= self.usual <= len(self.levels)


def form_column(name: str, common: Sequence[str] = (), **details: Any) -> Column:
    """A column that tells apart gaps, a few ``common`` values, and the forms of all the others."""
    forms = [f"{'another' if len(common) else 'a'} {form}" for form in ("number", "date", "word or code", "sentence")]
    forms += ["padded with spaces", f"not in {details.get('case') or 'its usual'} case", "a placeholder date"]
    return Column(name, "category", (*common, *forms), rest="form", **details)


def days_in(cells: pd.Series, span: tuple[float, float] | None) -> np.ndarray:
    """The day of each cell in a column of times, whose numbers lie in ``span``."""
    if cells.dtype.kind == "M":
        return days_of(_seconds(cells))
    if holds_numbers(cells):
        return numbered_days(as_numbers(cells), span)
    codes, texts = factorize(cells)
    return np.append(np.fmax(spelling.parse_days(texts), numbered_days(parse_numbers(texts), span)), np.nan)[codes]


def column_label(name: str) -> str:
    """A name for use in a sentence, where a bare position would read as a value."""
    return f"column {name}" if name.replace(",", "").isdigit() else name


def level_key(text: str) -> str:
    """The text that all spellings of one level share."""
    return spelling.folded(text).removesuffix(".")


def rounded(values: np.ndarray, precision: str) -> np.ndarray:
    """The values as float64, after rounding to that precision."""
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(values.astype(precision, copy=False), dtype=np.float64)


def holds_numbers(cells: pd.Series) -> bool:
    """Whether the cells' type is a number, a boolean or a duration."""
    return cells.dtype.kind in "biufm"


def as_numbers(cells: pd.Series) -> np.ndarray:
    """The cells as float64, with durations in seconds and NaN for gaps."""
    if cells.dtype.kind == "m":
        cells = cells.dt.total_seconds()
    return cells.to_numpy(dtype=np.float64, na_value=np.nan)


def _seconds(cells: pd.Series) -> np.ndarray:
    if cells.dtype.kind == "M":
        own = cells if isinstance(cells.dtype, np.dtype) else cells.dt.tz_convert(None) if cells.dt.tz else cells
        times = own.to_numpy(dtype=f"datetime64[{own.dt.unit}]", na_value=np.datetime64("NaT", "s"))
        return (times - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    texts = cells.astype("string").str.strip()
    seconds = _seconds(parse_dates(texts, None))
    unread = np.isnan(seconds) & texts.str.contains(r"\d").fillna(False).to_numpy(dtype=bool)
    if unread.any():  # A date may go on in words, such as " UTC".
        starts = texts[unread].str.extract(r"^(\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?)?)")[0]
        seconds[unread] = _seconds(parse_dates(starts, None))
    if np.isnan(seconds[unread]).any():
        raise input_error(
            f"Column {cells.name!r} has dates that are not written year first (2024-02-01), so their order is "
            "ambiguous.",
            "Give the file's {date_format}[[, convert it with pandas.to_datetime,]] or leave it out.",
        )
    return seconds


def factorize(cells: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's place among the distinct texts, or -1 for a gap, and those texts."""
    try:
        codes, values = spelling.distinct(cells)
    except (TypeError, NotImplementedError) as error:
        cure = "Spread it over several columns, or leave it out with {exclude=}."
        raise input_error(
            f"Column {cells.name!r} holds lists or other containers.", cure, exclude=[cells.name]
        ) from error
    # As a Python float, a float32 0.1 would be spelt 0.10000000149.
    values = values.to_numpy() if values.dtype == np.float32 else values.tolist()
    return codes, np.array([spelling.cell_text(value) for value in values], dtype=object)
