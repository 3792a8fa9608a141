"""Testing at a corrected level without paying for its many permutations in every quiet window."""

from copy import copy
from dataclasses import dataclass
from typing import Any

from mlw_plugins.pipelines.batch import Detector
from mlw_plugins.pipelines.options import Options
from mlw_plugins.results.drift import DriftResult

FIRST_PERMUTATIONS = 199


@dataclass(frozen=True, kw_only=True)
class _FirstLook(Options):
    """Options whose permutations need not reach alpha, since the full test decides every alarm."""

    def _check_together(self) -> None:
        pass


def screened(detector: Detector, rows: Any, groups: Any) -> DriftResult:
    """A first look with few permutations, if it is so far from the level that the rest could hardly reach it.

    Stopping only removes alarms. The p-value that is kept is valid too: up to the cut-off it comes
    from the full test, and it is at most any higher value only if the first look's was.
    """
    options = detector.options
    if options.permutations > 3 * FIRST_PERMUTATIONS:
        brief = copy(detector)
        brief.options = _FirstLook.of(options, {"n_permutations": FIRST_PERMUTATIONS})
        if (result := brief.detect(rows, groups=groups)).p_value > 0.02 + 4 * options.alpha:
            return result
    return detector.detect(rows, groups=groups)
