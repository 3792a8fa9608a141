"""The explanation of one test: each landmark and each finding as a row with its region."""

from dataclasses import dataclass

import numpy as np

from mlw_plugins.compute.balls import OVER, UNDER, BallScan
from mlw_plugins.compute.distances import squared_to
from mlw_plugins.encoding.rows import Rows
from mlw_plugins.explain.changes import changed_features
from mlw_plugins.explain.closest import ClosestRule, closest_rule
from mlw_plugins.explain.features import Feature, FeatureRanker
from mlw_plugins.explain.findings import select_findings
from mlw_plugins.explain.levels import new_levels
from mlw_plugins.explain.regions import Ball, Located, Rule, Topic, evidence_among, pack_rows, pool_bits, unpack_rows
from mlw_plugins.explain.search import Search, shortlist
from mlw_plugins.explain.shares import is_borne_out
from mlw_plugins.methods.base import Outcome
from mlw_plugins.scans.pool import Pool
from mlw_plugins.scans.rules import scan_rules

DIRECTIONS = {OVER: "over", UNDER: "under"}
_INSIDE_ROWS, _ELSEWHERE_ROWS = 400, 2000
_NEIGHBOURS = 5
_MOST_NAMED_COLUMNS = 48  # Wider unscaled rows are taken for images or embeddings.


@dataclass(frozen=True, eq=False)
class Place:
    located: Located
    row: Rows
    inside: Rows  # Some of the region's rows, from the sample that has too many.
    middle: np.ndarray
    features: list[Feature]
    neighbours: np.ndarray  # Ids, nearest first, from both samples.
    closest: tuple[Rule, ClosestRule] | None  # For a ball.


def landmark_sides(outcome: Outcome, balls: BallScan, at: np.ndarray) -> np.ndarray:
    """Each landmark's direction: the method's if it has one, or that of its strongest ball."""
    if outcome.directions is not None:
        return np.array([OVER if direction == "over" else UNDER for direction in outcome.directions])
    return np.argmax(balls.evidence[at], axis=1)


def locate(pool: Pool, outcome: Outcome, search: Search, with_findings: bool) -> tuple[list[Located], list[Located]]:
    """The regions of the method's landmarks, and the findings."""
    at = np.array([np.flatnonzero(search.centres.ids == landmark)[0] for landmark in outcome.landmarks.ids])
    sides = landmark_sides(outcome, search.balls, at)
    own = [
        Ball(search.centres.matrix[c].copy(), float(search.balls.squared_radii[c, s]))
        for c, s in zip(at, sides, strict=True)
    ]
    listed = shortlist(pool, search) if with_findings else []
    listed += new_levels(pool, search.bar(pool.design.alpha)) if with_findings else []
    regions = [region for region, _ in listed]
    bits = pool_bits(pool, [*regions, *own])
    everyone, is_current = pack_rows(pool.is_matched), pack_rows(pool.is_current)

    findings = []
    if listed:
        bar, named = search.bar(pool.design.alpha), has_named_columns(pool)
        is_weighed = pool.design.contexts is not None
        vouched = np.array([own if is_weighed or isinstance(region, Topic) else np.nan for region, own in listed])
        for index, evidence in select_findings(
            regions,
            bits[: len(regions)],
            pool.is_current,
            bar,
            columns=pool.source.encoder.columns,
            named_columns=named,
            considered=pool.is_matched,
            vouched=vouched,
        ):
            # A ball may have been shrunk since the search, which only vouches for the evidence that it saw.
            strength = min(abs(evidence), listed[index][1])
            findings.append(Located(regions[index], bits[index], strength, OVER if evidence > 0 else UNDER))
        findings = [found for found in findings if is_borne_out(pool, found)]

    own_bits = bits[len(regions) :]
    strengths = np.minimum(np.abs(evidence_among(own_bits, everyone, is_current)), search.balls.evidence[at, sides])
    landmarks = []
    for k, ball in enumerate(own):
        # A landmark that lies in a finding is best explained by that finding.
        row = outcome.landmarks[k : k + 1]
        homes = [found for found in findings if found.side == sides[k] and found.region.members(row)[0]]
        landmarks.append(homes[0] if homes else Located(ball, own_bits[k], float(strengths[k]), int(sides[k])))
    return landmarks, findings


def has_named_columns(pool: Pool) -> bool:
    return pool.source.encoder.scaled or len(pool.source.encoder.columns) <= _MOST_NAMED_COLUMNS


def describe_regions(
    pool: Pool,
    rows: Rows,
    landmarks: list[Located],
    findings: list[Located],
    others: list[Located],
) -> tuple[list[Place], list[Place], list[Place]]:
    """Give each region a row, its features and its neighbours, from one reading of the rows needed.

    ``rows`` are those of the ``landmarks``. The ``others`` are no drift, so they keep features that did not change.
    """
    regions, rules = list(dict.fromkeys([*findings, *landmarks, *others])), scan_rules(pool.tested)
    masks = {located: unpack_rows(located.bits, len(pool)) for located in regions}
    drawn = {located: _draw_inside(pool, masks[located], located.side) for located in regions}
    seen = pool.sketch
    if len(unseen := np.setdiff1d(np.concatenate([*drawn.values(), _draw_smaller_sample(pool)]), seen.ids)):
        seen = Rows.joined([seen, pool.rows(unseen)])
    by_id = np.argsort(seen.ids)
    elsewhere = pool.sketch[:_ELSEWHERE_ROWS]
    others_at = np.arange(len(elsewhere)) if pool.exact else elsewhere.ids
    ranker = FeatureRanker(pool.source.encoder, rules.conditions, pool.sketch, len(elsewhere))
    inside = {located: seen[by_id[np.searchsorted(seen.ids, drawn[located], sorter=by_id)]] for located in regions}
    traits = {at: ranker.rank(at.region, inside[at].readings, ~masks[at][others_at]) for at in regions}
    features = changed_features(pool, rules, traits, findings)
    for located in regions:
        if isinstance(topic := located.region, Topic) and topic.column is not None:
            name = pool.source.encoder.columns[topic.column].name
            features[located] = [Feature(name, 1.0, None, None), *(f for f in features[located] if f.name != name)]
    middles = {located: np.median(inside[located].matrix, axis=0) for located in regions}
    closest = {
        ball: closest_rule(pool, ball.bits, inside[ball].readings, [trait.rule.columns[0] for trait in traits[ball]])
        for ball in regions
        if type(ball.region) is Ball and has_named_columns(pool)
    }

    def place(at: Located, row: Rows) -> Place:
        return Place(at, row, inside[at], middles[at], features[at], _neighbours(pool, seen, row), closest.get(at))

    own = [place(located, rows[k : k + 1]) for k, located in enumerate(landmarks)]
    found = []
    for located in (*findings, *others):
        is_over = located.side == OVER
        hosted = [p for p in own if p.located is located and (p.row.ids[0] >= pool.source.n_reference) == is_over]
        squared = squared_to(middles[located], inside[located].matrix)
        if isinstance(located.region, Topic):  # Only its own column counts, and its middle row says the most.
            at, hosted = located.region.smoother.coordinates, []
            squared = np.square(inside[located].matrix[:, at] - middles[located][at]).sum(axis=1)
        typical = int(np.argmin(squared))
        found.append(hosted[0] if hosted else place(located, inside[located][typical : typical + 1]))
    return own, found[: len(findings)], found[len(findings) :]


def _draw_inside(pool: Pool, mask: np.ndarray, side: int) -> np.ndarray:
    """Ids of some of a region's rows, from the sample that has too many of them."""
    surplus = mask & (pool.is_current == (side == OVER))
    ids = pool.ids[next(rows for rows in (surplus & pool.is_matched, surplus, mask) if rows.any())]
    return pool.rng("inside").choice(ids, min(len(ids), _INSIDE_ROWS), replace=False)


def _draw_smaller_sample(pool: Pool) -> np.ndarray:
    """The sketch may hold few rows of a small batch, and neighbours are wanted from both samples."""
    ids = pool.ids[pool.is_current == (2 * pool.is_current.sum() < len(pool))]
    return pool.rng("smaller").choice(ids, min(len(ids), _INSIDE_ROWS), replace=False)


def _neighbours(pool: Pool, seen: Rows, row: Rows) -> np.ndarray:
    squared, found = squared_to(row.matrix[0], seen.matrix), []
    is_current = seen.ids >= pool.source.n_reference
    for side in (~is_current, is_current):
        own = np.flatnonzero(side & (seen.ids != row.ids[0]))
        if len(own) > _NEIGHBOURS:
            own = own[squared[own] <= np.partition(squared[own], _NEIGHBOURS)[_NEIGHBOURS]]
        found.append(seen.ids[own[np.argsort(squared[own], kind="stable")[:_NEIGHBOURS]]])
    return np.concatenate(found)
