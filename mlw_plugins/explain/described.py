"""How the ``describe`` columns, which are not tested, fare inside a region."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mlw_plugins.common.words import abridged, printable, share_text, spread_of, value_text
from mlw_plugins.encoding.columns import Column, column_label
from mlw_plugins.encoding.inference import infer_column
from mlw_plugins.storage.kinds import stored


@stored("described")
@dataclass(frozen=True)
class Described:
    """A column that was not tested, in and outside a region: its mean, or the share of one ``level``.

    Only filled cells count, and a value is None where that part has none. ``spread`` is for `value_text`.
    """

    name: str
    level: str | None
    reference_inside: float | None
    reference_outside: float | None
    current_inside: float | None
    current_outside: float | None
    has_gaps: bool = False
    spread: float | None = None

    def figures(self) -> dict[str, tuple[str, str | None]]:
        """For each sample that has the column filled in the region, its figure there and elsewhere, as text."""

        def text(value: float) -> str:
            return value_text(value, spread=self.spread) if self.level is None else share_text(value)

        samples = {
            "current": (self.current_inside, self.current_outside),
            "reference": (self.reference_inside, self.reference_outside),
        }
        return {
            sample: (text(inside), None if outside is None else text(outside))
            for sample, (inside, outside) in samples.items()
            if inside is not None
        }

    def summary(self) -> str:
        """A sentence for each sample, one to a line."""
        name, lines = abridged(column_label(self.name)), []
        for sample, (inside, outside) in self.figures().items():
            here = f"averages {inside} in" if self.level is None else f"is {abridged(self.level)} in {inside} of"
            rest = (f" and {outside} elsewhere" if outside else "") + ", gaps aside" * self.has_gaps
            lines.append(f"In the {'current data' if sample == 'current' else sample}, {name} {here} these rows{rest}.")
        return "\n".join(map(printable, lines))


class Describer:
    """The ``describe`` columns of both samples, read once."""

    def __init__(self, tables: Sequence[pd.DataFrame], sizes: Sequence[int], types: Mapping[Hashable, str]) -> None:
        self._n_reference, self._columns = sizes[0], []
        for name in dict.fromkeys(name for table in tables for name in table.columns):
            parts = [
                t[name] if name in t else pd.Series(np.full(n, np.nan)) for t, n in zip(tables, sizes, strict=True)
            ]
            column, _ = infer_column(str(name), parts, types.get(name), keep=True, sampled=1.0)
            if column is None or column.form in ("date", "clock"):
                column, _ = infer_column(str(name), parts, "categorical", keep=True, sampled=1.0)
            assert column is not None  # A column with a stated type is never left out.
            values = np.concatenate([column.read(part) for part in parts])
            self._columns.append((column, values, None if column.form == "category" else spread_of(values)))

    def describe(self, inside: np.ndarray) -> list[Described]:
        """``inside`` marks the region's rows, by id."""
        is_current = np.arange(len(inside)) >= self._n_reference
        records = []
        for column, values, spread in self._columns:
            known, level = np.isfinite(values), None
            if column.form == "category" and known.any():
                code = _commonest_inside(column, values[known], inside[known])
                values, level = values == code, column.show(code)
            samples = ~is_current, is_current
            parts = [known & sample & place for sample in samples for place in (inside, ~inside)]
            a, b, c, d = (float(values[part].mean()) if part.any() else None for part in parts)
            has_gaps = any(0 < known[sample].mean() < 1 for sample in samples)
            records.append(Described(column.name, level, a, b, c, d, has_gaps, spread))
        return records


def _commonest_inside(column: Column, readings: np.ndarray, inside: np.ndarray) -> int:
    """The named level whose share inside most exceeds its share outside."""
    count = max(1, len(column.levels))
    codes = np.minimum(readings, count).astype(np.int64)
    here, elsewhere = (np.bincount(codes, part, count)[:count] / max(1, part.sum()) for part in (inside, ~inside))
    return int(np.argmax(here - elsewhere))
