"""Deciding what kind a column is, from its pooled cells alone.

Which sample a cell came from plays no part, which keeps the level exact. Every column gets some kind: a guess
that it holds ids, times or free text only narrows what is compared, so drift cannot get a column dropped.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mlw_plugins.common.errors import InputError, input_error
from mlw_plugins.common.notes import note
from mlw_plugins.encoding import bookkeeping, placeholders
from mlw_plugins.encoding.columns import Column, as_numbers, days_in, factorize, form_column, holds_numbers
from mlw_plugins.encoding.precision import common_precision
from mlw_plugins.sources import spelling
from mlw_plugins.sources.images import are_images
from mlw_plugins.sources.spelling import BOOLEANS, are_dates, parse_clocks, parse_numbers, text_forms

_MOST_NAMED_LEVELS = 2**14  # The others are still told apart, by their hashes.
_MOST_PADDED_LEVELS = 100  # More numbers with leading zeros may be amounts or times of day, whose order matters.
_EXACT_INTEGERS = 2.0**53
_AS_WRITTEN = "To compare the cells as they are written, set {column_types=}."

Inferred = tuple[Column, str | None]


def infer_column(
    name: str,
    parts: Sequence[pd.Series],
    stated: str | None,
    keep: bool,
    sampled: float,
    contents: Collection[str] = (),
    is_alone: bool = False,
) -> Inferred:
    """Return the column, and a warning that says what was assumed.

    ``stated`` is the user's type for it, ``keep`` is whether the user named it, and ``sampled`` is the
    share of all rows that ``parts`` hold. ``contents`` says whether "text" and "image" can be compared, and
    ``is_alone`` that there is no other column.
    """
    cells = _Cells(name, parts, keep or stated is not None, sampled, "text" in contents, is_alone)
    if "image" in contents and (stated == "image" or (stated is None and any(map(_holds_images, parts)))):
        return Column(name, "category", ("an image",), content="image"), None
    if stated == "text" and "text" in contents:
        return cells.free_text(), None
    if stated == "embedding":
        column, warning = infer_column(name, parts, "numeric", True, sampled)
        return replace(column, content="embedding", is_mixed=False), warning
    if stated == "categorical":
        return cells.category(), None
    if stated == "form" and (any(part.dtype.kind == "M" for part in parts) or are_dates(cells.texts)):
        return cells.form_only("a timestamp")[0], None
    if stated == "form":
        return cells.with_usual(form_column(name, hex_length=cells.code_length, case=cells.case)), None
    if all(map(holds_numbers, parts)):
        if any(part.dtype.kind == "b" for part in parts) and all(part.dropna().isin([0, 1]).all() for part in parts):
            return Column(name, "boolean"), None
        return cells.numeric(np.concatenate([as_numbers(part) for part in parts]))
    if any(part.dtype.kind == "M" for part in parts):
        return cells.timestamps()
    return _infer_from_texts(cells, stated)


def _holds_images(cells: pd.Series) -> bool:
    return not holds_numbers(cells) and are_images(cells)


def _holds_strings(cells: pd.Series) -> bool:
    return pd.api.types.infer_dtype(cells) == "string"


def _infer_from_texts(cells: "_Cells", stated: str | None) -> Inferred:
    name, texts, counts = cells.name, cells.texts, cells.counts
    numbers = parse_numbers(texts)
    is_number = ~np.isnan(numbers)
    odd, n_odd = texts[~is_number], int(counts[~is_number].sum())
    if not n_odd and set(numbers) <= {0, 1} and any(text.strip().lower() in BOOLEANS for text in texts):
        is_respelt = len(texts) > len(set(numbers)) and all(map(_holds_strings, cells.parts))
        return cells.category() if is_respelt else Column(name, "boolean"), None
    declared = stated is None and any(_is_unordered(part.dtype) for part in cells.parts)
    is_word = ~np.isnan(text_forms(odd[:1000]))  # The others are marks for a gap, such as "?" or "n/a".
    if is_word.any() and not (declared or is_number.any() or np.isnan(parse_clocks(odd[:1000][is_word])).any()):
        return Column(name, "clock"), None

    has_dates = n_odd > 0.05 * counts.sum() and are_dates(odd)
    may_be_misspelt = n_odd and not (declared or has_dates or bookkeeping.is_id_name(name))
    unit = spelling.common_unit(odd) if may_be_misspelt else None
    if unit:
        numbers = parse_numbers(texts, unit)
        is_number = ~np.isnan(numbers)
        odd, n_odd = texts[~is_number], int(counts[~is_number].sum())
    values = np.repeat(numbers, counts)
    has_measurements = is_number.sum() >= 10 and n_odd < 0.7 * counts.sum() and not cells.hex_length
    # One sample's dates may have become a spreadsheet's day numbers.
    day_numbers = has_dates and bookkeeping.are_day_numbers(name, values[np.isfinite(values)], odd)
    if has_dates and (day_numbers or not has_measurements):
        return cells.timestamps(bookkeeping.SPREADSHEET_DAYS if day_numbers else None)
    marked = spelling.marked_numbers(odd, len(texts), unit) if may_be_misspelt else []
    if marked:
        _refuse_marks(cells, marked)
    are_codes = cells.padded_length and (len(texts) <= _MOST_PADDED_LEVELS or bookkeeping.is_code_name(name))
    few_words = is_number.sum() >= max(10, 4 * len(odd)) and not cells.hex_length
    strays = has_measurements and (has_dates or len(odd) > 0.8 * n_odd)
    are_numbers = not (declared or are_codes) and (not n_odd or few_words or strays)
    if stated == "numeric" or are_numbers or (marked and is_number.any()):
        if n_odd and not is_number.any():
            raise InputError(f"Column {name!r} is typed numeric but holds no number. Make it 'categorical'.")
        column, warning = cells.numeric(values)
        if column.form != "number":
            return column, warning
        has_words = bool(np.isfinite(text_forms(odd[:1000])).any())
        if n_odd:
            kinds = "text, whose form is compared" if has_words else "missing"
            cause = "Column {name!r} is read as numbers, and its {n} other cells as {kinds}."
            warning = note(
                "mixed-cells", cause, _AS_WRITTEN, name=name, n=n_odd, kinds=kinds, column_types={name: "categorical"}
            )
        length = None if stated else cells.padded_length
        return replace(column, is_mixed=bool(has_words or unit or length), unit=unit, hex_length=length), warning
    column, warning = cells.text()
    is_mixed = column.has_many_levels and is_number.any() and n_odd > 0
    return replace(column, is_mixed=bool(is_mixed)), warning


@dataclass(frozen=True, eq=False)
class _Cells:
    """One column's pooled cells, and the kinds of column that can be made of them."""

    name: str
    parts: Sequence[pd.Series]
    keep: bool
    sampled: float
    compares_text: bool
    is_alone: bool

    @cached_property
    def has_null_marks(self) -> bool:
        return any(map(spelling.is_untyped, self.parts))

    @cached_property
    def _tally(self) -> Counter[str]:
        tally: Counter[str] = Counter()
        for codes, texts in map(factorize, self.parts):
            for text, count in zip(texts, np.bincount(codes[codes >= 0], minlength=len(texts)).tolist(), strict=True):
                tally[text] += count
        for mark in spelling.NULL_MARKS if self.has_null_marks else [""]:
            del tally[mark]
        return tally

    @cached_property
    def texts(self) -> np.ndarray:
        """Distinct cells, the commonest first."""
        return np.array(_by_count(self._tally), dtype=object)

    @cached_property
    def counts(self) -> np.ndarray:
        return np.array([self._tally[text] for text in self.texts], dtype=np.int64)

    @cached_property
    def hex_length(self) -> int | None:
        return bookkeeping.hex_length(self.texts)

    @cached_property
    def padded_length(self) -> int | None:
        return bookkeeping.padded_length(self.texts, self.counts)

    @property
    def code_length(self) -> int | None:
        return self.hex_length or self.padded_length

    @property
    def case(self) -> str:
        cases = Counter(filter(None, map(spelling.letter_case, self.texts)))
        return _by_count(cases)[0] if cases else "lower"

    def timestamps(self, span: tuple[float, float] | None = None) -> Inferred:
        return (Column(self.name, "date"), None) if self.keep else self.form_only("a timestamp", span)

    def numeric(self, values: np.ndarray) -> Inferred:
        values = values[np.isfinite(values)]
        if not self.keep and (span := bookkeeping.date_span(self.name, values)):
            return self.form_only("a timestamp", span)
        if np.abs(values).max(initial=0) > _EXACT_INTEGERS and len(np.unique(values)) < self._n_long_integers:
            return self.text()  # As floats, different codes would be equal.
        if not self.keep and (values == np.round(values)).all() and len(values):
            if kind := bookkeeping.kind_of_integers(self.name, values, self.sampled):
                return self.form_only(kind)
            if bookkeeping.is_id_name(self.name):  # Store 7 is not near store 8.
                return self.category(), None
        return Column(self.name, precision=common_precision([part.dtype for part in self.parts], values)), None

    def text(self) -> Inferred:
        kind = bookkeeping.kind_of_text(self.name, self.texts, self.counts, self.sampled)
        if kind and are_images(self.texts):
            kind = "image files"
        elif kind and self.is_alone and bookkeeping.mean_words(self.texts) >= 1.5:
            kind = "free text"
        if kind == "free text" and self.compares_text:
            cause, cure = (
                "Column {name!r} is compared as text.",
                "To compare only its gaps and form, set {column_types=}.",
            )
            warning = note("text", cause, cure, name=self.name, column_types={self.name: "form"})
            return self.free_text(), None if self.keep or self.is_alone else warning
        return self.form_only(kind) if kind and not self.keep else (self.category(), None)

    def free_text(self) -> Column:
        """Gaps, forms and placeholders are read as for any text that is left out."""
        return self._forms(content="text")

    def category(self) -> Column:
        levels = tuple(self.texts[:_MOST_NAMED_LEVELS].tolist())
        return Column(self.name, "category", levels, rest="hash", has_null_marks=self.has_null_marks)

    def _forms(self, **details: Any) -> Column:
        common = self.texts[: bookkeeping.count_common(self.counts, self.sampled)]
        return form_column(self.name, common.tolist(), case=self.case, **details)

    def form_only(self, kind: str, span: tuple[float, float] | None = None) -> Inferred:
        if kind == "a timestamp":
            days = np.concatenate([days_in(part, span) for part in self.parts])
            years, known = placeholders.real_years(days), placeholders.placeholder_days(days, self.parts)
            column, stated = form_column(self.name, date_span=span, years=years, placeholder_days=known), "numeric"
        elif kind == "a row counter":
            length = None if all(map(holds_numbers, self.parts)) else self.padded_length
            column, stated = form_column(self.name, hex_length=length), "numeric"
        else:
            column, stated = self._forms(hex_length=self.code_length), "categorical"
        watched = "gaps, form and often repeated values" if column.places else "gaps and form"
        cause = f"Column {{name!r}} is left out: it looks like {{kind}}. Only its {watched} are compared."
        cure = (
            "To include it, " + "[[embed it with {preprocess}, or ]]" * (kind == "free text") + "set {column_types=}."
        )
        cure = "To compare the images, set {embed='dinov2'}." if kind == "image files" else cure
        warning = note("form-only", cause, cure, name=self.name, kind=kind, column_types={self.name: stated})
        return self.with_usual(column), warning

    def with_usual(self, column: Column) -> Column:
        readings = np.concatenate([column.read(part) for part in self.parts])
        counts = np.bincount(readings[np.isfinite(readings)].astype(np.int64), minlength=1)
        return replace(column, usual=int(counts.argmax()))

    @property
    def _n_long_integers(self) -> int:
        is_float = all(part.dtype.kind == "f" for part in self.parts)
        return 0 if is_float else sum(text.lstrip("-").isdigit() and len(text) < 300 for text in self.texts)


def _is_unordered(dtype: Any) -> bool:
    return isinstance(dtype, pd.CategoricalDtype) and not dtype.ordered


def _refuse_marks(cells: _Cells, marked: list[str]) -> None:
    """Numbers like 1,5 are drift where they replace plain ones, unless they may be a file's way to write those."""
    holders = [part for part in cells.parts if not set(marked).isdisjoint(factorize(part)[1])]
    if len(holders) == sum(len(part) > 0 for part in cells.parts) or any(map(spelling.is_untyped, holders)):
        shape = re.sub(r"\d", "9", max(marked, key=len))  # Errors reach logs.
        raise input_error(
            f"Column {cells.name!r} holds numbers written like {shape!r}.",
            "Give the file's marks with {decimal} and {thousands}, or convert them. " + _AS_WRITTEN,
            column_types={cells.name: "categorical"},
        )


def _by_count(tally: Counter[str]) -> list[str]:
    """Ties go by spelling: order of appearance would reveal the sample."""
    return sorted(tally, key=lambda text: (-tally[text], text))
