"""Evidence from rules on the columns."""

import numpy as np

from mlw_plugins.methods.fused.inputs import Inputs
from mlw_plugins.methods.fused.registry import IN_RULE, Evidence, kind, standard_scores
from mlw_plugins.scans.levels import scan_categories
from mlw_plugins.scans.rules import scan_rules


@kind("column", 0.5)
def _column(inputs: Inputs) -> Evidence:
    return _best_rule(inputs, is_pair=False)


@kind("pair", 1.0)
def _pair(inputs: Inputs) -> Evidence:
    return _best_rule(inputs, is_pair=True)


def _best_rule(inputs: Inputs, is_pair: bool) -> Evidence:
    scan, scores = scan_rules(inputs.pool), np.zeros(len(inputs.candidates))
    if (chosen := (scan.parts[:, 0] != scan.parts[:, 1]) == is_pair).any():
        best = np.argmax(np.abs(scan.evidence) * chosen)
        inside = scan.conditions[scan.parts[best]].met_by(inputs.candidates.readings)
        scores = IN_RULE * (inside & (inputs.signs * scan.evidence[best] > 0))
    return Evidence(scan.pair_records if is_pair else scan.single_records, scores, inputs.is_wide)


@kind("levels", 3.0)
def _levels(inputs: Inputs) -> Evidence | None:
    """The chi-square of one column with many levels, or of all such columns together."""
    if not (scans := scan_categories(inputs.pool)):
        return None
    # As normal scores, by Wilson and Hilferty, or the column with the fewest levels would lead by its long tail.
    freedoms = np.array([[scan.spread**2 / 2] for scan in scans])
    chi_squares = np.array([scan.chi_squares for scan in scans])
    scores = (np.cbrt(1 + chi_squares / freedoms) - 1) * np.sqrt(4.5 * freedoms)
    statistics = np.maximum(scores.max(axis=0), scores.sum(axis=0) / np.sqrt(len(scans)))
    best = scans[np.argmax(scores[:, 0])]
    at = np.searchsorted(best.readings, np.nan_to_num(inputs.candidates.readings[:, best.column], nan=-1))
    surpluses = (best.n_current - best.sizes * inputs.pool.is_current.mean())[at] / np.sqrt(best.sizes[at])
    return Evidence(statistics, standard_scores(inputs.signs * surpluses))


@kind("many_columns", 0.5)
def _many_columns(inputs: Inputs) -> Evidence | None:
    """All the rules on one column, added up."""
    sums = scan_rules(inputs.pool).single_sums
    return None if sums is None else Evidence(sums)
