"""Testing at a corrected level without paying for its many permutations in every quiet window."""

from copy import copy
from dataclasses import dataclass, fields
from typing import Any

from mlw_plugins.detector import Detector
from mlw_plugins.options import Options
from mlw_plugins.result import DriftResult

FIRST_PERMUTATIONS = 199


@dataclass(frozen=True, kw_only=True)
class _FirstLook(Options):
    """Options whose permutations need not reach alpha, since the full test decides every alarm."""

    def _check_together(self) -> None:
        pass


def first_look(detector: Detector, rows: Any, groups: Any) -> DriftResult:
    """The test with few permutations, or the whole test if that would cost little more."""
    options = detector.options
    if options.permutations > 3 * FIRST_PERMUTATIONS:
        detector = copy(detector)
        settings = {option.name: getattr(options, option.name) for option in fields(options)}
        settings["n_permutations"] = FIRST_PERMUTATIONS
        detector.options = _FirstLook(**settings)
    return detector.detect(rows, groups=groups)


def is_settled(result: DriftResult, options: Options) -> bool:
    """Whether a first look is the whole test, or is so far from the level that the rest could hardly reach it.

    Stopping only removes alarms. The p-value that is kept is valid too: up to the cut-off it comes
    from the full test, and it is at most any higher value only if the first look's was.
    """
    return result.n_permutations == options.permutations or result.p_value > 0.02 + 4 * options.alpha
