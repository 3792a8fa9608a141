"""Columns: which set a region apart, and which are involved in the drift."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from mlw_plugins.common.words import abridged, exact_text, level_text, printable, share_text, spread_of, value_text
from mlw_plugins.encoding.columns import MISSING, OTHER, Column, column_label
from mlw_plugins.encoding.encoder import Encoder
from mlw_plugins.encoding.rows import Rows
from mlw_plugins.explain.levels import level_evidence
from mlw_plugins.explain.regions import Region, Rule, count_among, pack_rows
from mlw_plugins.scans.conditions import Conditions
from mlw_plugins.scans.pool import Pool
from mlw_plugins.scans.rules import RuleScan
from mlw_plugins.scans.topics import scan_topics
from mlw_plugins.storage.kinds import stored

_MOST_FEATURES = 8
BEYOND_CHANCE = 12  # For a column's score. Chance alone gives up to about 8 in a wide table.
_PAIR_HANDICAP = 2.0  # There are far more pairs than columns, so the best is larger by chance.


@stored("feature")
@dataclass(frozen=True)
class Feature:
    """A column that sets a region apart.

    ``score``, from 0 to 1, is the largest gap between the shares of rows inside and elsewhere that meet
    one condition on the column. The values are medians or categories, and None if values are withheld.
    Where ``inside`` is one exact value, ``share`` is the part of the region's rows that hold it.
    ``spread`` is the column's, for `value_text`.
    """

    name: str
    score: float
    inside: Any
    elsewhere: Any
    share: float | None = None
    spread: float | None = None

    def summary(self) -> str:
        """The column's values in the region, in a few words."""
        name = printable(abridged(column_label(self.name)))
        if self.inside is None or self.inside == OTHER:
            return name
        if self.share is None:
            relation = "about" if self.spread is not None or isinstance(self.inside, float) else "typically"
            return printable(f"{name} {relation} {abridged(value_text(self.inside, spread=self.spread))}")
        value = exact_text(self.inside) if isinstance(self.inside, float) else printable(level_text(str(self.inside)))
        value = self.inside[1:-1] if str(self.inside).startswith(MISSING[:-1]) else value
        if self.share > 0.5:
            return f"{name} {'is' if self.share == 1 else 'mostly'} {value}"
        return f"{name} {value} in {share_text(self.share)}"


class Trait(NamedTuple):
    """A feature, and a rule for the values that it stands for: one value, or the bulk of the region's."""

    feature: Feature
    rule: Rule


class FeatureRanker:
    """Compares a region's rows with the other rows of a random subsample."""

    def __init__(self, encoder: Encoder, conditions: Conditions, shuffled: Rows, n_rows: int) -> None:
        readings = shuffled.readings[:n_rows]
        self._columns, self._conditions, self._readings = encoder.columns, conditions, readings
        self._met = conditions.bits_of(shuffled)[:, : -(-n_rows // 64)].copy()
        self._spread = cache(lambda at: spread_of(readings[:, at]))

    def rank(self, region: Region, inside: np.ndarray, elsewhere: np.ndarray) -> list[Trait]:
        """``inside`` holds readings, and ``elsewhere`` marks the subsample's rows outside the region."""
        if not (len(self._conditions) and elsewhere.any()):
            return []
        everyone, outside = pack_rows(np.ones(len(inside), dtype=bool)), pack_rows(elsewhere)
        gaps = count_among(self._conditions.bits(inside), everyone, everyone)[0] / len(inside)
        gaps -= count_among(self._met, outside, outside)[0] / elsewhere.sum()
        order = np.lexsort([-np.abs(gaps), ~np.isin(self._conditions.column, region.columns)])
        firsts = np.sort(np.unique(self._conditions.column[order], return_index=True)[1])[:_MOST_FEATURES]
        return [self._trait(best, gaps, inside, elsewhere) for best in order[firsts] if gaps[best]]

    def _trait(self, best: int, gaps: np.ndarray, inside: np.ndarray, elsewhere: np.ndarray) -> Trait:
        at, conditions = self._conditions.column[best], self._conditions
        column, readings = self._columns[at], inside[:, at]
        low = high = typical = _typical(column, readings)
        spread = None
        if column.form == "category":  # The level that is unusually common, which need not be the commonest.
            own = np.flatnonzero(conditions.column == at)
            low = high = typical = conditions.low[own[np.argmax(gaps[own])]]
        elif np.isnan(conditions.low[best]) and gaps[best] > 0:
            low = high = typical = np.nan
        elif np.isfinite(typical) and column.form != "boolean":
            spread = self._spread(at)
            if np.mean(readings == typical) <= 0.5 or (column.form != "number" and typical % 1):
                known = np.sort(readings[np.isfinite(readings)])
                low, high = known[len(known) // 20], known[-1 - len(known) // 20]
                high = np.nextafter(high, np.inf)
        values = (_shown(column, value) for value in (typical, _typical(column, self._readings[elsewhere, at])))
        feature = Feature(column.name, float(abs(gaps[best])), next(values), next(values), spread=spread)
        return Trait(feature, Rule.between(at, low, high))


def _typical(column: Column, readings: np.ndarray) -> float:
    known = readings[np.isfinite(readings)]
    if 2 * len(known) < len(readings):
        return np.nan
    if column.form in ("category", "boolean"):
        levels, counts = np.unique(known, return_counts=True)
        return float(levels[counts.argmax()])
    return float(np.partition(known, len(known) // 2)[len(known) // 2])


def _shown(column: Column, reading: float) -> Any:
    value = column.show(reading) if np.isfinite(reading) else f"({column.missing_text})"
    return float(exact_text(value, column.precision)) if isinstance(value, float) else value


def column_scores(pool: Pool, rules: RuleScan, balls: Sequence[tuple[float, list[Feature]]]) -> dict[str, float]:
    """Each column's evidence, as a log likelihood ratio, the largest first.

    It is the best of four: a rule on the column alone; all its levels together, if it has many; what a rule
    on two columns has beyond its two conditions, which is how a changed relation shows; and its part in a finding
    among ``balls``.
    """
    encoder = pool.source.encoder
    strength, scores = np.abs(rules.evidence), np.zeros(len(encoder.columns))
    simple = rules.parts[:, 0] == rules.parts[:, 1]
    beyond = np.where(simple, strength, strength - strength[rules.parts].sum(axis=1) - _PAIR_HANDICAP)
    np.maximum.at(scores, rules.conditions.column[rules.parts], beyond[:, None])
    pairs = [(encoder.columns[at].name, float(scores[at])) for at in encoder.used]
    pairs += [(encoder.columns[at].name, evidence) for at, evidence in level_evidence(pool).items()]
    pairs += [
        (encoder.columns[s.column].name, float(s.strengths.max()))
        for s in scan_topics(pool.tested)
        if s.column is not None
    ]
    pairs += [(feature.name, evidence * feature.score**2 / 2) for evidence, features in balls for feature in features]
    contexts = {encoder.columns[at].name for at in encoder.contexts}
    named: dict[str, float] = {}
    for name, score in pairs:
        named[name] = max(named.get(name, 0.0), score)
    return dict(
        sorted(((name, score) for name, score in named.items() if name not in contexts), key=lambda item: -item[1])
    )
