"""From the scans of text and images to regions, and to a verdict for each such column."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from mlw_plugins.compute.balls import OVER, UNDER
from mlw_plugins.compute.distances import squared_to
from mlw_plugins.explain.clusters import first_cluster
from mlw_plugins.explain.regions import Topic, pool_bits
from mlw_plugins.explain.shares import surplus
from mlw_plugins.methods.fused.method import surprise
from mlw_plugins.permutation.significance import threshold
from mlw_plugins.scans.pool import Pool
from mlw_plugins.scans.topics import TopicScan, scan_topics

_MOST_TOPICS = 24  # For each column, in each direction.
_HEAD_START = 2.0  # Where there is nothing else, other regions should not use up the chance of a false finding.
_ABOUT_AS_STRONG = 1.0
_UNRELATED = 1.4  # A squared distance between smoothed rows. Those with nothing in common lie at 2.
_WIDEST = 1.75  # An edge lies in the middle of a gap, and so may pass that distance.
_OWN_SHARE = 0.75  # Of the bar, which a cluster within a significant ball must reach by its counts alone.


@dataclass(frozen=True, eq=False)
class TopicSearch:
    """A scan's evidence on the scale of the other regions': a centre's strength plus a constant, or its best ball's."""

    scan: TopicScan
    evidence: np.ndarray  # By centre and direction.
    records: np.ndarray  # By labelling.


def search_topics(pool: Pool, others: np.ndarray) -> list[TopicSearch]:
    """``others`` are the records of all other regions. The constant treats all labellings alike."""
    found = []
    for scan in scan_topics(pool):
        start = _HEAD_START * pool.source.encoder.is_only_vectors
        offset = max(0.0, float(np.median(others) - np.median(scan.records)) + start)
        evidence = np.maximum(scan.strengths + offset, scan.balls.evidence)
        found.append(TopicSearch(scan, evidence, np.maximum(scan.records + offset, scan.balls.records)))
    return found


def significant_topics(pool: Pool, search: TopicSearch, bar: float) -> Iterator[tuple[Topic, float]]:
    """Balls that each hold another part of the drift, with their evidence."""
    scan, balls, pool = search.scan, search.scan.balls, pool.matched
    for side in (OVER, UNDER):
        sizes, radii = balls.n_inside[:, side], balls.squared_radii[:, side]
        evidence = np.where(np.isfinite(radii), search.evidence[:, side], 0)
        found = []
        for _ in range(_MOST_TOPICS):
            if evidence.max() <= bar:
                break
            # Of centres that are about as strong, the one with the purest ball has the fewest stray rows.
            close = evidence >= max(evidence.max() - _ABOUT_AS_STRONG, np.nextafter(bar, np.inf))
            best = int(np.argmax(np.where(close, balls.evidence[:, side] ** 2 / sizes, -1)))
            squared = squared_to(scan.centres[best], scan.smoother.of(pool.sketch))
            reach = first_cluster(pool, squared, float(radii[best]), side, _OWN_SHARE * bar, _UNRELATED)
            topic = Topic(scan.centres[best].copy(), reach, scan.smoother, scan.column)
            # A part of a ball has only its part of the evidence.
            part = np.sum(squared <= reach) / max(1, np.sum(squared <= radii[best]))
            found.append((topic, float(max(part * evidence[best], min(evidence[best], bar + _ABOUT_AS_STRONG)))))
            inside = squared_to(topic.centre, scan.centres) <= min(reach, _UNRELATED)
            evidence[inside & (sizes > sizes[best] / 2)] = evidence[best] = 0
        # A wide ball may only have swept up the true topics, from a centre that has nothing to do with them.
        yield from [pair for pair in found if pair[0].squared_radius <= _WIDEST] or found


def topic_statistics(scan: TopicScan) -> np.ndarray:
    """By labelling, on the scale of the other columns' statistics."""
    return -special.ndtri_exp(-np.maximum(surprise(scan.statistics), 1e-9))


def topic_effect(pool: Pool, scan: TopicScan) -> float:
    """The widest gap in shares among the topics that are significant within their own column, alone or together."""
    search, bar = TopicSearch(scan, scan.strengths, scan.records), threshold(scan.records[1:], pool.design.alpha)
    if not (topics := [topic for topic, _ in significant_topics(pool, search, bar)]):
        return 0.0
    bits = pool_bits(pool, topics)
    gaps = np.array([surplus(pool, rows) for rows in bits])
    sides = [np.bitwise_or.reduce(bits[side]) for side in (gaps > 0, gaps < 0) if side.any()]
    return float(np.abs([*gaps, *(surplus(pool, rows) for rows in sides)]).max())
