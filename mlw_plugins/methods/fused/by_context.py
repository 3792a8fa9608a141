"""Evidence within contexts."""

import numpy as np

from mlw_plugins.methods.fused.inputs import Inputs
from mlw_plugins.methods.fused.registry import IN_RULE, Evidence, kind
from mlw_plugins.scans.segments import scan_segments


@kind("within", 6.0)
def _within(inputs: Inputs) -> Evidence | None:
    """With contexts, the columns' ranks within them. Distances would mostly tell the contexts apart."""
    return Evidence(scan_segments(inputs.pool).overall) if inputs.pool.design.contexts else None


@kind("segment", 10.0)  # No other kind sees one small segment.
def _segment(inputs: Inputs) -> Evidence | None:
    """The same in the one segment where it is strongest."""
    if not (contexts := inputs.pool.design.contexts) or len((scan := scan_segments(inputs.pool)).codes) < 2:
        return None
    is_inside = contexts.segments[inputs.candidates.ids] == scan.codes[np.argmax(scan.statistics[:, 0])]
    return Evidence(scan.statistics.max(axis=0), IN_RULE * is_inside)
