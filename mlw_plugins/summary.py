"""A result in plain sentences."""

from typing import TYPE_CHECKING

from mlw_plugins.data.columns import MISSING, column_label
from mlw_plugins.explain.features import Described, Feature
from mlw_plugins.explain.regions import value_text

if TYPE_CHECKING:
    from mlw_plugins.result import DriftResult, Landmark

_TELLING = 0.3  # The least feature score that is worth a mention.
_LONGEST_VALUE = 60


def printable(text: object) -> str:
    """Users' text with control characters spelt out, so that it cannot drive a terminal or forge a line."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(text))


def share_text(share: float) -> str:
    """A share as a percentage, with enough digits that a small one does not read as none."""
    return "0%" if share == 0 else f"{share:.1%}" if share >= 0.001 else f"{100 * share:.1g}%"


def summarise(result: "DriftResult") -> str:
    lines = [_verdict(result)]
    for finding in result.findings:
        lines += [describe_landmark(finding), *filter(None, map(_describe_column, finding.described))]
    if result.is_drift and result.effect_size is not None and result.current_scores is not None:
        if not result.findings:
            lines.append("The drift is diffuse: no single region differs significantly.")
        best = max(result.features.values(), default=0)
        if names := [column_label(name) for name, score in result.features.items() if score > best / 3][:3]:
            lines.append(f"Most involved: {', '.join(names)}.")
    return "\n".join(map(printable, lines))


def _verdict(result: "DriftResult") -> str:
    test = f"p = {result.p_value:.2g}"
    if not result.is_significant:
        return f"No drift detected ({test}, above alpha = {result.alpha:g})."
    if result.effect_size is None:
        return f"Drift detected ({test})."
    size = f"effect size {result.effect_size:.2g}"
    if not result.is_drift:
        return f"No alarm: the drift is real ({test}) but small ({size}, below min_effect = {result.min_effect:g})."
    if result.effect_size < 0.001:
        return f"Drift detected ({test}), but too small for its size to be measured."
    small = "is real but small" if result.effect_size < 0.02 else "detected"
    return f"Drift {small} ({test}): roughly {share_text(result.effect_size)} of the rows changed."


def describe_landmark(landmark: "Landmark") -> str:
    row = f"{landmark.sample} row {landmark.position}"
    if landmark.reference_share is None or landmark.current_share is None:
        return f"The current data has {'more' if landmark.direction == 'over' else 'fewer'} rows like {row}."
    telling = [feature for feature in landmark.features[:3] if feature.score >= _TELLING]
    traits = landmark.rule or ", ".join(map(_trait, telling))
    if telling and not landmark.rule and telling[0].inside is None:
        traits = f"set apart by {traits}"
    return printable(
        f"Rows like {row}{f' ({traits})' if traits else ''} are {share_text(landmark.current_share)} of the current "
        f"data and {share_text(landmark.reference_share)} of the reference (p = {landmark.p_value:.2g})."
    )


def _trait(feature: Feature) -> str:
    name = column_label(feature.name)
    if feature.inside is None:
        return name
    if feature.inside == MISSING:
        return f"{name} missing"
    about = "about " if isinstance(feature.inside, float) else ""
    return f"{name} {about}{value_text(feature.inside)[:_LONGEST_VALUE]}"


def _describe_column(column: Described) -> str | None:
    samples = {
        "current data": (column.current_inside, column.current_outside),
        "reference": (column.reference_inside, column.reference_outside),
    }
    for sample, (inside, outside) in samples.items():
        if inside is None or outside is None:
            continue
        if column.level is None:
            figures = f"averages {value_text(inside)} in these rows and {value_text(outside)}"
        else:
            figures = f"is {column.level} in {share_text(inside)} of these rows and {share_text(outside)}"
        return f"  In the {sample}, {column_label(column.name)} {figures} elsewhere."
    return None
