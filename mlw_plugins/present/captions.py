"""The colours and short labels that figures and the notebook view share."""

from typing import TYPE_CHECKING

from mlw_plugins.common.words import abridged, printable

if TYPE_CHECKING:
    from mlw_plugins.results.drift import DriftResult, Landmark

CURRENT_COLOUR = "#ed0400"
REFERENCE_COLOUR = "#4d4d4d"

_LONGEST_TEXT = 40


def shorten(text: object, longest: int = _LONGEST_TEXT) -> str:
    """Users' text on one line."""
    return abridged(printable(text), longest)


def setting_caption(result: "DriftResult") -> str:
    return (
        f"{result.n_reference:,} reference rows, {result.n_current:,} current rows; "
        f"method {result.method.name}, {result.n_permutations:,} permutations"
    )


def finding_caption(finding: "Landmark") -> str:
    return f"{'More' if finding.direction == 'over' else 'Fewer'} rows like {finding.sample} row {finding.position}"
