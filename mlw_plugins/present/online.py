"""The view of an online detector's verdict."""

from __future__ import annotations

from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

from mlw_plugins.common.words import beside, counted
from mlw_plugins.present.columns import name_columns
from mlw_plugins.present.findings import describe_landmark
from mlw_plugins.present.view import View

if TYPE_CHECKING:
    from mlw_plugins.results.online import OnlineResult

IN_BLOCKS = (
    "The reference's rows come in runs, so blocks of {size} are judged. False alarms are calibrated, and not exact."
)
_MOST_NAMED = 3


def online_view(result: OnlineResult, explanation: View | None = None, obstacle: str = "") -> View:
    """``explanation`` is the view of the rows since the onset; ``obstacle`` says why an alarm has none."""
    headline = f"{'Drift' if result.is_drift else 'No drift'} detected after {counted(result.time, 'row')}"
    evidence = ""
    if result.e_value is not None:
        side = "above" if result.is_drift else "not above"
        e_value = float(beside(result.e_value, result.threshold))
        evidence = f" (e-value {e_value:,.15g}, {side} 1 / alpha = {result.threshold:,.10g})"
    tone = "alarm" if result.is_drift else "quiet"
    blocks = " " + IN_BLOCKS.format(size=result.block_length) if result.block_length else ""
    view = View(verdict=f"{headline}{evidence}.{blocks}", headline=f"{headline}.", tone=tone)
    if not result.is_drift:
        return view

    sentences = [] if result.onset is None else [f"The change probably began at row {result.onset}, counting from 0."]
    if explanation is not None and explanation.tone == "alarm" and (rows := result.explained_rows):
        sentences += [f"Rows {rows[0]} to {rows[-1]} against the reference: {explanation.verdict}"]
        sentences += explanation.sentences
        return replace(explanation, verdict=view.verdict, headline=view.headline, sentences=sentences)
    if explanation is not None:
        obstacle = "The batch test finds no more in the rows since, which may be too few."
    sentences += [describe_landmark(result.landmark)] if result.landmark else []
    sentences += [name_columns(islice(result.features, _MOST_NAMED)), obstacle]
    return replace(view, sentences=list(filter(None, sentences)))
