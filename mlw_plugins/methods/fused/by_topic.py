"""Evidence from text, images and embeddings."""

import numpy as np

from mlw_plugins.compute.balls import OVER
from mlw_plugins.compute.distances import squared_to
from mlw_plugins.methods.fused.inputs import Inputs
from mlw_plugins.methods.fused.registry import IN_RULE, Evidence, kind
from mlw_plugins.scans.topics import scan_topics


@kind("topic", 38.0)  # The other kinds see far less among texts or images.
def _topic(inputs: Inputs) -> Evidence | None:
    """Where only text, images or an embedding is compared: a group of alike rows that one sample has more of."""
    return _topics(inputs) if inputs.pool.source.encoder.is_only_vectors else None


@kind("column_topic", 1.0)
def _column_topic(inputs: Inputs) -> Evidence | None:
    """The same beside other columns, where it must not take their weight."""
    encoder = inputs.pool.source.encoder
    return _topics(inputs) if encoder.vector_blocks and not encoder.is_only_vectors else None


def _topics(inputs: Inputs) -> Evidence:
    scans = scan_topics(inputs.pool)
    best = max(scans, key=lambda scan: scan.strengths.max())
    centre, side = np.unravel_index(np.argmax(best.strengths), best.strengths.shape)
    squared = squared_to(best.centres[centre], best.smoother.of(inputs.candidates))
    is_inside = (squared <= best.balls.squared_radii[centre, side]) & ((inputs.signs > 0) == (side == OVER))
    statistics = np.logaddexp.reduce([scan.statistics for scan in scans], axis=0)
    return Evidence(statistics, IN_RULE * is_inside * (2 - squared / max(squared[is_inside].max(initial=0), 1e-9)))
