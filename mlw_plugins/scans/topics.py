"""The search for topics: groups of alike texts or images that come from one sample more than the other."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from mlw_plugins.compute.balls import BallScan
from mlw_plugins.compute.topics import log_sum, topic_log_ratios
from mlw_plugins.scans.centres import RingedRows, Surroundings, map_centres
from mlw_plugins.scans.pool import Pool
from mlw_plugins.scans.smoother import Smoother, fit_smoother

_HELD_ANCHORS, _STREAMED_ANCHORS = 12_000, 4096
_HELD_CENTRES, _STREAMED_CENTRES = 2048, 1024


@dataclass(frozen=True, eq=False)
class TopicScan:
    """One column of text or images; ``column`` is None for the user's own embedding."""

    column: int | None
    smoother: Smoother
    centres: np.ndarray  # Smoothed rows.
    balls: BallScan
    strengths: np.ndarray  # Observed, by centre and direction.
    records: np.ndarray  # By labelling, the greatest strength.
    statistics: np.ndarray  # By labelling, for all the centres together.


def scan_topics(pool: Pool) -> list[TopicScan]:
    blocks = pool.source.encoder.vector_blocks
    return pool.remember("topics", lambda: [_scan(pool, column, at) for column, at in blocks.items()])


def _fit(pool: Pool, coordinates: np.ndarray) -> tuple[Smoother, np.ndarray]:
    anchors, centres = (_HELD_ANCHORS, _HELD_CENTRES) if pool.exact else (_STREAMED_ANCHORS, _STREAMED_CENTRES)
    smoother = fit_smoother(pool.sketch.matrix[:anchors], coordinates, pool.resources.workers)
    return smoother, smoother.of(pool.sketch)[:centres]


def _scan(pool: Pool, column: int | None, coordinates: np.ndarray) -> TopicScan:
    smoother, centres = pool.keep(("smoother", column), partial(_fit, pool, coordinates))
    labellings, known = pool.labellings, np.zeros(len(pool.labellings.n_current))
    # With groups the share varies a little, and its mean favours no labelling.
    share = float(labellings.sizes[1].mean() / len(pool))

    def measure(around: Surroundings) -> tuple[BallScan, np.ndarray, np.ndarray, np.ndarray]:
        assert isinstance(around, RingedRows)
        balls = around.balls(known)
        inside = around.counts.inside
        current = around.current.transpose(0, 2, 1, 3).reshape(*inside.shape, -1)[..., : labellings.count]
        ratios = topic_log_ratios(inside, current, share)
        return balls, ratios[..., 0].copy(), ratios.max(axis=(0, 1)), log_sum(np.concatenate(ratios), axis=0)

    tiles = map_centres(pool, centres, measure, "Topics", smoother.metric, are_candidates=True, ringed=True)
    scans, strengths, records, sums = zip(*tiles, strict=True)
    balls = BallScan.joined(scans)
    # Rounding must not tell apart labellings that are alike, as all are if the rows are.
    statistics = np.round(log_sum(np.array(sums), axis=0) - np.log(len(centres)), 3)
    return TopicScan(column, smoother, centres, balls, np.concatenate(strengths), np.max(records, axis=0), statistics)
