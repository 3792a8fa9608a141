"""A result in plain sentences."""

from typing import TYPE_CHECKING

from mlw_plugins.common.words import abridged, printable, share_text
from mlw_plugins.encoding.columns import OTHER, column_label

if TYPE_CHECKING:
    from mlw_plugins.results.drift import DriftResult, Landmark

__all__ = ["describe_landmark", "printable", "remarks", "share_text", "summarise", "traits"]

_TELLING = 0.3  # The least feature score that is worth a mention.


def summarise(result: "DriftResult") -> str:
    lines = [_verdict(result)]
    for finding in result.findings:
        lines += [describe_landmark(finding), *(f"  {remark}" for remark in remarks(finding))]
    if result.is_drift and result.effect_size is not None and result.current_scores is not None:
        if not result.findings:
            lines.append("The drift is diffuse: no single region differs significantly.")
        best = max(result.features.values(), default=0)
        if names := [column_label(name) for name, score in result.features.items() if score > best / 3][:3]:
            lines.append(f"Most involved: {', '.join(map(abridged, names))}.")
    return "\n".join(map(printable, lines))


def _verdict(result: "DriftResult") -> str:
    test = f"p = {_beside(result.p_value, result.alpha)}"
    if not result.is_significant:
        return f"No drift detected ({test}, above alpha = {result.alpha:g})."
    if result.effect_size is None:
        return f"Drift detected ({test})."
    size = f"effect size {_beside(result.effect_size, result.min_effect)}"
    if not result.is_drift:
        return f"No alarm: the drift is real ({test}) but small ({size}, below min_effect = {result.min_effect:g})."
    if result.effect_size < 0.001:
        return f"Drift detected ({test}), but too small for its size to be measured."
    small = "is real but small" if result.effect_size < 0.02 else "detected"
    return f"Drift {small} ({test}): roughly {share_text(result.effect_size)} of the rows changed."


def _beside(value: float, limit: float) -> str:
    """Two digits, or as many as leave the value on its own side of the limit."""
    texts = (f"{value:.{digits}g}" for digits in range(2, 18))
    return next(text for text in texts if (float(text) > limit, float(text) < limit) == (value > limit, value < limit))


def describe_landmark(landmark: "Landmark") -> str:
    row = f"{landmark.sample} row {landmark.position}"
    if landmark.reference_share is None or landmark.current_share is None:
        return f"The current data has {'more' if landmark.direction == 'over' else 'fewer'} rows like {row}."
    words = traits(landmark)
    return printable(
        f"Rows like {row}{f' ({words})' if words else ''} are {share_text(landmark.current_share)} of the current "
        f"data and {share_text(landmark.reference_share)} of the reference (p = {landmark.p_value:.2g})."
    )


def traits(landmark: "Landmark") -> str:
    """The region's rule, or else the few columns that do most to set it apart."""
    telling = [feature for feature in landmark.features[:3] if feature.score >= _TELLING]
    lead = "set apart by " if telling and telling[0].inside in (None, OTHER) else ""
    return printable(landmark.rule or lead + ", ".join(feature.summary() for feature in telling))


def remarks(finding: "Landmark") -> list[str]:
    """The sentences that follow a finding's own."""
    described = [line for column in finding.described for line in column.summary().splitlines()]
    return [*map(printable, finding.notes), *described]
