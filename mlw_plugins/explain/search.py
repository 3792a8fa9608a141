"""The search over all regions, whose permutation maximum makes each region's p-value honest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mlw_plugins.compute.balls import OVER, UNDER, BallScan
from mlw_plugins.compute.distances import squared_to
from mlw_plugins.encoding.columns import OTHER, Column
from mlw_plugins.encoding.rows import Rows
from mlw_plugins.explain.clusters import first_cluster
from mlw_plugins.explain.regions import MOST_CONDITIONS, Ball, Region, Rule, are_values, evidence_among, pack_rows
from mlw_plugins.explain.topics import TopicSearch, search_topics, significant_topics
from mlw_plugins.methods.base import Outcome
from mlw_plugins.permutation.significance import p_value, threshold
from mlw_plugins.scans.candidates import choose_candidates
from mlw_plugins.scans.conditions import Conditions
from mlw_plugins.scans.pool import Pool
from mlw_plugins.scans.rules import RuleScan, scan_rules
from mlw_plugins.scans.shared_balls import candidate_balls, scan_balls

_MOST_BALLS = 24  # In each direction.
_ABOUT_AS_STRONG = 1.0
_MOST_RULES, _RULES_PER_COLUMNS = 96, 4
_MOST_NARROWED, _NARROWED_CELLS = 24, 2**18
_PLAIN_GAIN = 3.0


@dataclass(frozen=True, eq=False)
class Search:
    centres: Rows
    balls: BallScan
    rules: RuleScan
    topics: list[TopicSearch]
    null: np.ndarray  # Each permutation's best region of any kind.

    def p_value(self, evidence: float) -> float:
        return p_value(abs(evidence), self.null)

    def bar(self, alpha: float) -> float:
        """The evidence that a region must exceed to be significant."""
        return threshold(self.null, alpha)


def search_regions(pool: Pool, outcome: Outcome | None = None) -> Search:
    """Search around the usual candidates and the method's own, so that its choice is adjusted for too."""
    pool = pool.tested
    centres, balls = choose_candidates(pool), candidate_balls(pool)
    if outcome and not (known := np.isin(outcome.candidates.ids, centres.ids)).all():
        others = outcome.candidates[~known]
        centres, balls = Rows.joined([centres, others]), BallScan.joined([balls, scan_balls(pool, others)])
    rules = scan_rules(pool)
    records = np.max([balls.records, rules.single_records, rules.pair_records], axis=0)
    topics = search_topics(pool, records)
    return Search(centres, balls, rules, topics, np.max([records, *(each.records for each in topics)], axis=0)[1:])


def shortlist(pool: Pool, search: Search) -> list[tuple[Region, float]]:
    """A varied few of the significant regions, each with the evidence that the search found for it."""
    bar = search.bar(pool.design.alpha)
    rules = _rules(search.rules, pool.source.encoder.columns, bar)
    rules += _narrowed(pool.matched, search.rules.conditions, rules)
    topics = [found for each in search.topics for found in significant_topics(pool, each, bar)]
    # A plain ball among texts blurs several topics. But in a large pool, only its candidates reach the rarest rows.
    is_enough = topics and pool.source.encoder.is_only_vectors and pool.exact
    balls = [] if is_enough else [*_balls(pool, search, OVER, bar), *_balls(pool, search, UNDER, bar)]
    return [*balls, *rules, *topics]


def _balls(pool: Pool, search: Search, side: int, bar: float) -> list[tuple[Region, float]]:
    evidence, sizes = search.balls.evidence[:, side].copy(), search.balls.n_inside[:, side]
    found: list[tuple[Region, float]] = []
    while len(found) < _MOST_BALLS and evidence.max() > bar:
        # Of balls that are about as strong, the smallest has the fewest stray rows.
        close = evidence >= max(evidence.max() - _ABOUT_AS_STRONG, np.nextafter(bar, np.inf))
        best = int(np.argmin(np.where(close, sizes - evidence / evidence.max(), np.inf)))
        centre = search.centres.matrix[best].copy()
        squared = squared_to(centre, pool.matched.sketch.matrix)
        reach = first_cluster(pool.matched, squared, float(search.balls.squared_radii[best, side]), side, bar)
        found.append((Ball(centre, reach), float(evidence[best])))
        # A centre inside this ball would give the same one again, unless its own is far smaller.
        inside = squared_to(centre, search.centres.matrix) <= reach
        evidence[inside & (sizes > sizes[best] / 4)] = evidence[best] = 0
    return found


def _rules(scan: RuleScan, schema: Sequence[Column], bar: float) -> list[tuple[Rule, float]]:
    strength = np.abs(scan.evidence)
    # A second condition must earn its place: it is harder to read, and easier to find by chance.
    gain = strength - strength[scan.parts].max(axis=1, initial=0)
    simple = scan.parts[:, 0] == scan.parts[:, 1]
    worthy = np.flatnonzero((strength > bar) & (simple | (gain > _PLAIN_GAIN)))
    found: list[tuple[Rule, float]] = []
    seen: dict[tuple[int, ...], int] = {}
    for at in worthy[np.argsort(-strength[worthy], kind="stable")]:
        conditions = scan.conditions[np.unique(scan.parts[at])]
        if not have_words(conditions, schema).all():
            continue
        columns = (*scan.conditions.column[scan.parts[at]].tolist(), int(scan.evidence[at] > 0))
        seen[columns] = seen.get(columns, 0) + 1
        if seen[columns] <= _RULES_PER_COLUMNS and (simple[at] or len(found) < _MOST_RULES):
            found.append((Rule(conditions), float(strength[at])))
        if len(found) == 2 * _MOST_RULES:
            break
    return found


def have_words(conditions: Conditions, schema: Sequence[Column]) -> np.ndarray:
    """No words say which rows a category's unnamed levels are."""
    lows = zip(conditions.column.tolist(), conditions.low.tolist(), strict=True)
    return np.array([schema[j].form != "category" or schema[j].show(low) != OTHER for j, low in lows], dtype=bool)


def _narrowed(pool: Pool, conditions: Conditions, rules: list[tuple[Rule, float]]) -> list[tuple[Rule, float]]:
    """Rules with further conditions, each of which sheds more rows without drift than luck would.

    The search did not try these, so each keeps the evidence, and so the p-value, of the rule that it narrows.
    """
    if not (rules := rules[: _MOST_NARROWED // (4 if pool.is_wide else 1)]):
        return []
    is_worded, rows = have_words(conditions, pool.source.encoder.columns), pool.sketch
    if len(rows) < len(pool) and len(pool) * len(pool.source.encoder.columns) <= _NARROWED_CELLS:
        rows = pool.rows(pool.ids)
    met, is_current = conditions.bits_of(rows)[is_worded], pack_rows(rows.ids >= pool.source.n_reference)
    conditions = conditions[is_worded]
    everyone, luck = pack_rows(np.ones(len(rows), dtype=bool)), _PLAIN_GAIN + np.log(max(1, len(conditions)))
    is_level = are_values(conditions, pool.source.encoder.columns)
    found: dict[bytes, tuple[Rule, float]] = {}
    for rule, strength in rules:
        inside = np.bitwise_and.reduce(rule.conditions.bits(rows.readings), keepdims=True)
        while len(rule.columns) <= MOST_CONDITIONS:
            whole = evidence_among(inside, everyone, is_current)[0]
            gains = np.sign(whole) * (evidence_among(met & inside, everyone, is_current) - whole)
            gains[np.isin(conditions.column, rule.columns) | (~is_level & (len(rule.columns) == MOST_CONDITIONS))] = 0
            best = int(np.argmax(gains))
            left = everyone & ~(inside[0] & met[best])
            rest = np.sign(whole) * evidence_among(inside & ~met[best], left, is_current)[0]
            if gains[best] <= luck or rest >= max(_PLAIN_GAIN, is_level[best] * abs(whole) / 2):
                break
            rule, inside = Rule(Conditions.joined([rule.conditions, conditions[np.array([best])]])), inside & met[best]
            if len(rule.columns) > 2 or is_level[best]:  # The scan has tried the pairs, bar those of rare levels.
                found.setdefault(inside.tobytes(), (rule, strength))
    return [*found.values()]
