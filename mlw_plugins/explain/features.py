"""Columns: which set a region apart, which are involved in the drift, and how others fare inside a region."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mlw_plugins.data.columns import Column
from mlw_plugins.data.encoder import Encoder
from mlw_plugins.data.inference import infer_column
from mlw_plugins.engine.conditions import Conditions
from mlw_plugins.engine.rules import RuleScan
from mlw_plugins.explain.regions import count_among, pack_rows

_MOST_FEATURES = 8
_PAIR_HANDICAP = 2.0  # There are far more pairs than columns, so the best is larger by chance.


@dataclass(frozen=True)
class Feature:
    """A column that sets a region apart.

    ``score``, from 0 to 1, is the largest gap between the shares of rows inside and elsewhere that meet
    one condition on the column. The values are medians or categories, and None if values are withheld.
    """

    name: str
    score: float
    inside: Any
    elsewhere: Any


@dataclass(frozen=True)
class Described:
    """A column that was not tested, in and outside a region: its mean, or the share of one ``level``.

    A value is None where that part has no rows with the column filled in.
    """

    name: str
    level: str | None
    reference_inside: float | None
    reference_outside: float | None
    current_inside: float | None
    current_outside: float | None


class FeatureRanker:
    """Compares a region's rows with the other rows of a random subsample."""

    def __init__(self, encoder: Encoder, conditions: Conditions, readings: np.ndarray) -> None:
        self._columns, self._conditions, self._readings = encoder.columns, conditions, readings
        self._met = conditions.bits(readings)

    def rank(self, inside: np.ndarray, elsewhere: np.ndarray) -> list[Feature]:
        """``inside`` holds readings, and ``elsewhere`` marks the subsample's rows outside the region."""
        if not (len(self._conditions) and elsewhere.any()):
            return []
        everyone, outside = pack_rows(np.ones(len(inside), dtype=bool)), pack_rows(elsewhere)
        gaps = count_among(self._conditions.bits(inside), everyone, everyone)[0] / len(inside)
        gaps -= count_among(self._met, outside, outside)[0] / elsewhere.sum()
        order = np.argsort(-np.abs(gaps), kind="stable")
        firsts = np.sort(np.unique(self._conditions.column[order], return_index=True)[1])[:_MOST_FEATURES]
        return [self._feature(best, gaps, inside, elsewhere) for best in order[firsts] if gaps[best]]

    def _feature(self, best: int, gaps: np.ndarray, inside: np.ndarray, elsewhere: np.ndarray) -> Feature:
        at, conditions = self._conditions.column[best], self._conditions
        column, typical = self._columns[at], _typical(self._columns[at], inside[:, at])
        if column.form == "category":  # The level that is unusually common, which need not be the commonest.
            own = np.flatnonzero(conditions.column == at)
            level = own[np.argmax(gaps[own])]
            typical = column.show((conditions.low[level] + conditions.high[level]) / 2)
        return Feature(column.name, float(abs(gaps[best])), typical, _typical(column, self._readings[elsewhere, at]))


def _typical(column: Column, readings: np.ndarray) -> Any:
    known = readings[np.isfinite(readings)]
    if 2 * len(known) < len(readings):
        return column.show(np.nan)
    if column.form in ("category", "boolean"):
        return column.show(int(np.bincount(known.astype(np.int64).clip(0)).argmax()))
    return column.show(np.partition(known, len(known) // 2)[len(known) // 2])


def column_scores(encoder: Encoder, rules: RuleScan, balls: Sequence[tuple[float, list[Feature]]]) -> dict[str, float]:
    """Each column's evidence, as a log likelihood ratio, the largest first.

    It is the best of three: a rule on the column alone; what a rule on two columns has beyond its two
    conditions, which is how a changed relation shows; and its part in a finding among ``balls``.
    """
    strength, scores = np.abs(rules.evidence), np.zeros(len(encoder.columns))
    simple = rules.parts[:, 0] == rules.parts[:, 1]
    beyond = np.where(simple, strength, strength - strength[rules.parts].sum(axis=1) - _PAIR_HANDICAP)
    np.maximum.at(scores, rules.conditions.column[rules.parts], beyond[:, None])
    named = {encoder.columns[at].name: float(scores[at]) for at in encoder.used}
    for evidence, features in balls:
        for feature in features:
            named[feature.name] = max(named[feature.name], evidence * feature.score**2 / 2)
    return dict(sorted(named.items(), key=lambda item: -item[1]))


class Describer:
    """The ``describe`` columns of both samples, read once."""

    def __init__(self, tables: Sequence[pd.DataFrame], sizes: Sequence[int], types: Mapping[Hashable, str]) -> None:
        self._n_reference, self._columns = sizes[0], []
        for name in dict.fromkeys(name for table in tables for name in table.columns):
            parts = [
                t[name] if name in t else pd.Series(np.full(n, np.nan)) for t, n in zip(tables, sizes, strict=True)
            ]
            column, _ = infer_column(str(name), parts, types.get(name), keep=True, sampled=1.0)
            if column is None or column.form == "date":
                column, _ = infer_column(str(name), parts, "categorical", keep=True, sampled=1.0)
            assert column is not None  # A column with a stated type is never left out.
            self._columns.append((column, np.concatenate([column.read(part) for part in parts])))

    def describe(self, inside: np.ndarray) -> list[Described]:
        """``inside`` marks the region's rows, by id."""
        is_current = np.arange(len(inside)) >= self._n_reference
        records = []
        for column, values in self._columns:
            known, level = np.isfinite(values), None
            if column.form == "category" and known.any():
                codes = np.where(known, values, 0).astype(np.int64)
                shares = [np.bincount(codes, known & part) / max(1, (known & part).sum()) for part in (inside, ~inside)]
                code = int(np.argmax(shares[0] - shares[1]))
                values, level = codes == code, column.show(code)
            parts = [known & sample & place for sample in (~is_current, is_current) for place in (inside, ~inside)]
            records.append(
                Described(column.name, level, *(float(values[p].mean()) if p.any() else None for p in parts))
            )
        return records
