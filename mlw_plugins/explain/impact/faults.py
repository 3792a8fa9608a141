"""What keeps a metric from telling the whole truth: absent classes, rows with no prediction, and strange labels."""

from dataclasses import replace

import numpy as np

from mlw_plugins.explain.impact.outputs import Outputs

_BEYOND_CHANCE = 1e-3


def with_shared_classes(outputs: Outputs, n_reference: int) -> tuple[Outputs, int]:
    """Hold the metric to the classes for which both samples define it. Also returns how many that leaves out.

    A class that is absent has no recall, and a zero in its place would be taken for harm.
    """
    metric, width = outputs.metric, outputs.scores.shape[1]
    if not metric.undefined:
        return outputs, 0
    is_labelled, is_current = np.isfinite(outputs.truth), np.arange(len(outputs.truth)) >= n_reference

    def occurs(places: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return np.isin(np.arange(width), places[rows & outputs.is_predicted])

    said, shared = [occurs(outputs.decided, side) for side in (~is_current, is_current)], list[np.ndarray]()
    for side in (~is_current, is_current):
        unknown = side & ~is_labelled & (is_current | ~is_labelled.any())
        # Without labels, only its predictions show that a class is there; unless it is never predicted.
        may_occur = occurs(outputs.decided, unknown) | ~said[0] | metric.needs_probabilities
        is_true = occurs(outputs.truth, side) | (may_occur & (unknown & outputs.is_predicted).any())
        shared.append(metric.defined(is_true, said[len(shared)]))
    kept = tuple(np.flatnonzero(shared[0] & shared[1]).tolist())
    return replace(outputs, averaged=kept), int(shared[0].sum()) - len(kept)


def excess(is_marked: np.ndarray, among: np.ndarray, n_reference: int) -> tuple[float, float]:
    """The marked share of some current rows, and how far it is above the reference's if that is beyond chance."""
    from scipy.stats import hypergeom

    (usual, marked), (n_usual, size) = (
        [int(part.sum()) for part in np.split(mask, [n_reference])] for mask in (is_marked & among, among)
    )
    if not (marked and n_usual):
        return 0.0, 0.0
    is_clear = hypergeom.sf(marked - 1, n_usual + size, usual + marked, size) < _BEYOND_CHANCE
    return marked / size, (marked / size - usual / n_usual) * bool(is_clear)
