"""From many overlapping significant regions to a few that each say something new."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mlw_plugins.encoding.columns import Column
from mlw_plugins.explain.regions import Ball, Region, Rule, Topic, are_values, count_among, evidence_among, pack_rows

MOST_FINDINGS = 10
_MOST_PARTS = 4
_MOST_CAUSES = 24
_MOST_SCALING = 3.0
_NEARLY = 0.9  # The share of a region's evidence that a plainer account must keep.
_LUCK = 3.0  # Evidence that the best of many regions owes to a few stray rows.


class Selected(NamedTuple):
    region: int
    evidence: float  # Positive where current rows are over-represented.


def select_findings(
    regions: Sequence[Region],
    bits: np.ndarray,
    is_current: np.ndarray,
    bar: float,
    *,
    columns: Sequence[Column],
    named_columns: bool,
    considered: np.ndarray,
    vouched: np.ndarray | None = None,
) -> list[Selected]:
    """Take the strongest region, set its rows aside, and repeat while anything exceeds ``bar``.

    Setting rows aside matters: a surplus in one place is a shortfall everywhere else, which would
    otherwise be reported as a second drift. ``bits`` holds each region's rows, packed, and only the
    ``considered`` ones count. If the search judged regions by more than their counts, what it ``vouched`` for
    sets each one's scale, unless that is NaN.
    """
    everyone = pack_rows(considered)
    candidates = _Candidates(regions, columns, bits := bits & everyone, pack_rows(is_current), everyone, bar, vouched)
    # A rule on one pixel or one coordinate of an embedding tells a user less than a weaker ball does.
    enough = _NEARLY if named_columns else 0.5
    if named_columns:
        candidates.drop_redundant([region.columns for region in regions])
    left = candidates.everyone.copy()
    found: list[Selected] = []
    while len(found) < MOST_FINDINGS:
        strengths = candidates.strengths(left)
        if strengths.max() <= bar:
            break
        # A ball must be clearly better than the best rule.
        plain = np.where(candidates.is_ball & named_columns, np.maximum(_NEARLY * strengths - _LUCK, 0), strengths)
        best = candidates.cause_of(candidates.strongest(plain if plain.max() > bar else strengths), left)
        needed = strengths[best] * (_NEARLY if candidates.is_ball[best] else enough) - _LUCK
        for pick in candidates.balls_behind(best, left, needed):
            evidence = float(np.sign(candidates.overall[pick]) * candidates.strengths(left)[pick])
            if not any(evidence * old.evidence > 0 and candidates.overlap(pick, old.region) > 0.5 for old in found):
                found.append(Selected(pick, evidence))
            left &= ~bits[pick]
    return sorted(found, key=lambda selected: -abs(selected.evidence))[:MOST_FINDINGS]


class _Candidates:
    """The competing regions."""

    def __init__(
        self,
        regions: Sequence[Region],
        columns: Sequence[Column],
        bits: np.ndarray,
        is_current: np.ndarray,
        everyone: np.ndarray,
        bar: float,
        vouched: np.ndarray | None,
    ) -> None:
        self._bits, self._is_current, self.everyone, self._bar = bits, is_current, everyone, bar
        counted = evidence_among(bits, everyone, is_current)
        self._scales = np.ones(len(bits))
        if vouched is not None:
            self._scales = np.nan_to_num(np.minimum(vouched / np.maximum(np.abs(counted), 1e-9), _MOST_SCALING), nan=1)
        self.overall = counted * self._scales
        self._is_topic = np.array([isinstance(region, Topic) for region in regions])
        self.is_ball = np.array([isinstance(region, Ball) for region in regions])
        # "plan is student" is the plainest account of its rows, so it wins a close contest.
        self.is_one_value = np.array([isinstance(region, Rule) and region.names_one_value for region in regions])
        self._is_of_values = np.array(
            [isinstance(own, Rule) and are_values(own.conditions, columns).all() for own in regions]
        )
        self._is_one_column = np.array([len(region.columns) == 1 for region in regions])

    def drop_redundant(self, columns: Sequence[tuple[int, ...]]) -> None:
        """Take out balls and pairs that only cut a slice from one column's drift, along columns that did not change."""
        if not len(rules := np.flatnonzero(self._is_one_column)):
            return
        owners = np.array([columns[rule][0] for rule in rules])
        sizes = count_among(self._bits, self.everyone, self.everyone)[0]
        # For each rule and each region: whether the rule holds most of the region, and leans the same way.
        holds = np.array([2 * count_among(self._bits, self._bits[rule], self.everyone)[0] > sizes for rule in rules])
        holds &= np.outer(self.overall[rules], self.overall) > 0
        for column in np.unique(owners):
            suspects = np.flatnonzero(~self._is_one_column & ~holds[owners != column].any(axis=0))
            cells = [self.everyone]
            for rule in self._bits[rules[owners == column]]:
                cells = [part for cell in cells for part in (cell & rule, cell & ~rule) if part.any()]
            bits, overall = self._bits[suspects], self.overall[suspects]
            beyond = np.sign(overall) * sum(evidence_among(bits, cell, self._is_current) for cell in cells)
            beyond *= self._scales[suspects]
            needed = np.where(self._is_of_values[suspects], self._bar / 2, np.abs(overall) / 4)  # Values cut no slices.
            self.overall[suspects[beyond < np.maximum(self._bar / 2, needed)]] = 0

    def strengths(self, left: np.ndarray, within: int | None = None) -> np.ndarray:
        """A region gets its weakest score: whole, or by its rows that are left, among those left or among all."""
        bits = self._bits & (left if within is None else left & self._bits[within])
        scores = [self._scales * evidence_among(bits, rows, self._is_current) for rows in (left, self.everyone)]
        return np.min(np.sign(self.overall) * [self.overall, *scores], axis=0)

    def strongest(self, strengths: np.ndarray) -> int:
        """Of a surplus and the shortfall that mirrors it, the surplus says what is new."""
        if (strengths[~self._is_topic] > self._bar).any():  # A topic that is only the rows of a rule must not beat it.
            counted = np.maximum(strengths / np.maximum(self._scales, 1), np.nextafter(self._bar, np.inf))
            strengths = np.where(self._is_topic, np.minimum(strengths, counted), strengths)
        return int(
            np.argmax(strengths + _LUCK * (self.is_one_value & (strengths > self._bar)) + 1e-6 * (self.overall > 0))
        )

    def cause_of(self, region: int, left: np.ndarray) -> int:
        """The first of some smaller regions, of the other direction, that explain a region away; or else the region.

        Many new clusters thin out the bulk, and that shortfall can be stronger than any one of them.
        """
        if self.is_one_value[region] and self.overall[region] > 0:
            return region
        strengths, sizes = self.strengths(left), count_among(self._bits, left, self._is_current)[0]
        own, room, opposed = strengths[region], sizes[region], self.overall * self.overall[region] < 0
        causes: list[int] = []
        gained = 0.0
        while len(causes) < _MOST_CAUSES:
            usable = np.where(opposed & (sizes < room), strengths, 0)
            if usable.max() <= self._bar:
                break
            causes.append(cause := self.strongest(usable))
            gained += (
                self._scales[cause] * abs(evidence_among(self._bits[[cause]], left, self._is_current)[0]) - self._bar
            )
            room, left = room - sizes[cause], left & ~self._bits[cause]
            strengths, sizes = self.strengths(left), count_among(self._bits, left, self._is_current)[0]
            if gained > _NEARLY * own and strengths[region] < own / 2:
                return causes[0]
        return region

    def overlap(self, a: int, b: int) -> float:
        """The share of the smaller region that lies in the other."""
        sizes, shared = count_among(self._bits[[a, b]], self.everyone, self._bits[b])
        return float(shared[0] / sizes.min())

    def balls_behind(self, region: int, left: np.ndarray, needed: float) -> list[int]:
        """Separate balls that account for a region, or else the region. Unrelated clusters can share one."""
        usable = (
            self.is_ball & (self.overall * self.overall[region] > 0) & ~(self.is_one_value | self._is_of_values)[region]
        )
        picks: list[int] = []
        if self._is_topic[region]:
            usable &= self._is_topic
        if self.is_ball[region]:
            usable &= np.abs(self.overall) < 0.7 * abs(self.overall[region])
        while usable.any() and len(picks) < _MOST_PARTS:
            whole = self.strengths(left)
            shared = np.minimum(whole, self.strengths(left, within=region))
            shared[~usable | (shared < whole / 8)] = 0  # A few stray rows in common account for nothing.
            pick = int(np.argmax(shared))
            if shared[pick] <= 0 or whole[pick] <= self._bar:
                break
            picks.append(pick)
            if (needed := needed - whole[pick]) <= 0:
                # A rule on one column is easier to act on than one ball that misses some of its rows.
                misses = self._is_one_column[region] and whole[pick] < whole[region] - _LUCK
                return [region] if len(picks) == 1 and misses else picks
            left = left & ~self._bits[pick]
            usable &= ~(self._bits & self._bits[pick]).any(axis=1)
        return [region]
