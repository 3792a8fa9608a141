"""One of a model's columns in both samples, as numbers and as classes."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mlw_plugins.common.errors import input_error
from mlw_plugins.encoding.columns import as_numbers, factorize, holds_numbers
from mlw_plugins.sources.samples import Sample
from mlw_plugins.sources.spelling import cell_text, folded, is_gap_word, parse_numbers

Key = float | str  # One class, however it is spelt.
_ROUNDING = 1e-6


@dataclass(frozen=True, eq=False)
class Cells:
    """By row id: its number, and its place among the ``keys``, or -1 for a gap.

    Only the reference can be at fault here. A current cell that is not like its cells is a finding, and not an error.
    """

    name: Hashable
    n_reference: int
    numbers: np.ndarray
    codes: np.ndarray
    keys: list[Key]

    @classmethod
    def read(cls, samples: Sequence[Sample], name: Hashable, is_late: bool = False) -> "Cells":
        tables = [each.columns([name], "prediction", optional=is_late and at > 0) for at, each in enumerate(samples)]
        parts = [
            t.iloc[:, 0] if t.shape[1] else pd.Series(np.full(s.n_rows, np.nan))
            for t, s in zip(tables, samples, strict=True)
        ]
        if all(map(holds_numbers, parts)):
            numbers = np.concatenate(list(map(as_numbers, parts)))
            codes, distinct = pd.factorize(np.where(np.isfinite(numbers), numbers, np.nan))
            return cls(name, len(parts[0]), np.append(distinct, np.nan)[codes], codes, distinct.tolist())
        codes, texts = factorize(pd.concat([part.astype(object) for part in parts], ignore_index=True).rename(name))
        places, keys = pd.factorize(np.array([*map(class_key, texts), None], dtype=object))
        numbers = np.array([*(key if isinstance(key, float) else np.nan for key in keys), np.nan])
        return cls(name, len(parts[0]), numbers[places[codes]], places[codes], keys.tolist())

    def with_gaps(self, classes: Collection[Key] = ()) -> "Cells":
        """Words for a missing value become gaps, unless they are among the model's ``classes``."""
        is_gap = np.array([*(is_gap_key(key) and key not in classes for key in self.keys), True])
        return replace(self, codes=np.where(is_gap[self.codes], -1, self.codes))

    @property
    def usual(self) -> set[Key]:
        """The reference's classes."""
        return {self.keys[code] for code in np.unique(self.codes[: self.n_reference]).tolist() if code >= 0}

    @property
    def seen(self) -> set[Key]:
        return {self.keys[code] for code in np.unique(self.codes).tolist() if code >= 0}

    def places(self, classes: Sequence[Key], other: float = np.nan) -> np.ndarray:
        """NaN for a gap, and ``other`` for a class that is not listed."""
        known = {key: at for at, key in enumerate(classes)}
        return np.array([*(known.get(key, other) for key in self.keys), np.nan])[self.codes]

    def checked_numbers(self) -> np.ndarray:
        if (is_text := (np.isnan(self.numbers) & (self.codes >= 0))[: self.n_reference]).any():
            place = f"first in row {int(is_text.argmax()):,} of the reference"
            cause = f"Column {self.name!r} holds text, {place}, where numbers are needed."
            raise input_error(cause, "Convert it, or check {prediction:name}, {target:name} and {metric:name}.")
        return self.numbers

    def probabilities(self) -> np.ndarray:
        values = self.checked_numbers()
        if (is_outside := (values < -_ROUNDING) | (values > 1 + _ROUNDING))[: self.n_reference].any():
            cause = f"Column {self.name!r} has values outside 0 to 1, so they are not probabilities."
            raise input_error(cause, "Convert them; or, if this is a regression, give {target} and {metric='mae'}.")
        return np.where(is_outside, np.nan, values.clip(0, 1))


def class_key(value: Any) -> Key | None:
    text = cell_text(value)
    if np.isfinite(number := parse_numbers(np.array([text], dtype=object))[0]):
        return float(number)
    return folded(text).removesuffix(".") or None


def is_gap_key(key: Key) -> bool:
    return isinstance(key, str) and is_gap_word(key)


def are_whole(keys: Collection[Key]) -> bool:
    return not any(isinstance(key, float) and key % 1 for key in keys)
