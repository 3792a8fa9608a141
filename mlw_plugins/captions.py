"""The colours and short labels that figures and the notebook view share."""

from typing import TYPE_CHECKING

from mlw_plugins.data.columns import column_label
from mlw_plugins.explain.features import Feature
from mlw_plugins.explain.regions import value_text
from mlw_plugins.summary import printable

if TYPE_CHECKING:
    from mlw_plugins.result import DriftResult, Landmark

CURRENT_COLOUR = "#ed0400"
REFERENCE_COLOUR = "#4d4d4d"

_MOST_FEATURES = 3
_LONGEST_TEXT = 40


def shorten(text: object, longest: int = _LONGEST_TEXT) -> str:
    """Users' text on one line. The middle is cut out, since long names often differ only at the end."""
    shown = printable(text)
    return shown if len(shown) <= longest else f"{shown[: longest - longest // 3 - 1]}…{shown[-(longest // 3) :]}"


def setting_caption(result: "DriftResult") -> str:
    return (
        f"{result.n_reference:,} reference rows, {result.n_current:,} current rows; "
        f"method {result.method.name}, {result.n_permutations:,} permutations"
    )


def finding_caption(finding: "Landmark") -> str:
    return f"{'More' if finding.direction == 'over' else 'Fewer'} rows like {finding.sample} row {finding.position}"


def feature_captions(finding: "Landmark") -> list[str]:
    """The few columns that do most to set a region apart."""
    features = finding.features[:_MOST_FEATURES]
    return [_feature_caption(feature) for feature in features if feature.score >= features[0].score / 2]


def _feature_caption(feature: Feature) -> str:
    name = shorten(column_label(feature.name))
    if feature.inside is None or feature.inside == feature.elsewhere:
        return name
    return f"{name}: {shorten(value_text(feature.inside))} (elsewhere {shorten(value_text(feature.elsewhere))})"
