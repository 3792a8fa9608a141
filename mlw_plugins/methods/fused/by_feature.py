"""Evidence from a table's ranks, correlations, residuals and rare values."""

import numpy as np

from mlw_plugins.compute.likelihood import summed_evidence
from mlw_plugins.compute.topics import log_sum
from mlw_plugins.methods.fused.inputs import Inputs
from mlw_plugins.methods.fused.registry import IN_RULE, Evidence, kind, standard_scores
from mlw_plugins.scans.correlations import scan_correlations
from mlw_plugins.scans.residuals import ResidualScan

_CURRENT_BONUS = 3.0  # A subgroup that grew lies among the current rows.
_RARITY_GAP = 2.5  # The change, in standard errors, against which the Bayes factor is most powerful.
_LACK = 1.5  # Log odds against a lack of unusual rows, which is less often seen than a surplus.


@kind("subgroup", 2.0)
def _subgroup(inputs: Inputs) -> Evidence | None:
    return _subgroups(inputs, 0)


@kind("faint_subgroup", 1.0)
def _faint_subgroup(inputs: Inputs) -> Evidence | None:
    """The same along directions in which the rows hardly vary."""
    return _subgroups(inputs, 1)


def _subgroups(inputs: Inputs, view: int) -> Evidence | None:
    if not (scan := inputs.subgroups):
        return None
    scores = standard_scores(inputs.subgroup_scores[view]) + _CURRENT_BONUS
    return Evidence(scan.statistics[view], scores * (inputs.signs > 0))


@kind("ranks", 1.0)
def _ranks(inputs: Inputs) -> Evidence | None:
    """Like the shift, but whatever each column's scale and tails."""
    if not (scan := inputs.subgroups) or not len(gaps := scan.gaps[scan.features.spans["rank"]]):
        return None
    return Evidence(np.linalg.norm(gaps, axis=0))


@kind("correlation", 1.0)
def _correlation(inputs: Inputs) -> Evidence | None:
    if not inputs.subgroups or len(inputs.subgroups.features.ranks) < 2:
        return None
    scan = scan_correlations(inputs.pool, inputs.subgroups.features)
    return Evidence(scan.statistics, inputs.signs * standard_scores(scan.row_scores(inputs.candidates)))


@kind("rarity", 1.0)
def _rarity(inputs: Inputs) -> Evidence | None:
    """A column in which one sample has the rarer values."""
    if not (scan := inputs.subgroups) or not len(gaps := scan.gaps[scan.features.spans["rarity"]]):
        return None
    best = np.argmax(np.abs(gaps[:, 0]))
    rarities = standard_scores(scan.features.rarities[best].of(inputs.candidates.readings))
    statistics = log_sum(np.concatenate([_RARITY_GAP * gaps, -_RARITY_GAP * gaps - _LACK]), axis=0)
    return Evidence(statistics, rarities * inputs.signs * np.sign(gaps[best, 0]))


@kind("residuals", 0.5)
def _residuals(inputs: Inputs) -> Evidence | None:
    if not (scan := inputs.residuals):
        return None
    return Evidence(summed_evidence(scan.ratios[~scan.is_distance]), _in_best(inputs, scan, ~scan.is_distance))


@kind("outliers", 0.5)
def _outliers(inputs: Inputs) -> Evidence | None:
    if not (scan := inputs.residuals):
        return None
    ratios = scan.ratios[scan.is_distance]
    return Evidence(log_sum(np.maximum(ratios, -ratios - _LACK), axis=0), _in_best(inputs, scan, scan.is_distance))


def _in_best(inputs: Inputs, scan: ResidualScan, among: np.ndarray) -> np.ndarray:
    best = int(np.argmax(np.abs(scan.ratios[:, 0]) * among))
    return IN_RULE * (scan.meet(best, inputs.candidates) & (inputs.signs * scan.ratios[best, 0] > 0))
