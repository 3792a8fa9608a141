"""The contexts' part of a view."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mlw_plugins.common.words import LONGEST_CELL, abridged, beside, share_text, told_apart
from mlw_plugins.encoding.columns import column_label
from mlw_plugins.present.view import Cell, Table

if TYPE_CHECKING:
    from mlw_plugins.results.drift import DriftResult

_MOST_SAID, _MOST_LISTED = 3, 12


def context_names(given: tuple[str, ...]) -> str:
    return " and ".join(abridged(column_label(name)) for name in given) if len(given) <= 3 else f"{len(given)} contexts"


def segment_sentences(result: DriftResult) -> list[str]:
    """Which contexts drifted. One context alone says no more than the verdict does."""
    drifted, total = [segment for segment in result.segments if segment.is_drift], len(result.segments)
    if total < 2 or not drifted:
        return [f"None of the {total:,} segments stands out on its own."] * (total > 1 and result.is_drift)
    if not result.is_drift:
        names = "; ".join(segment.name for segment in drifted[:_MOST_SAID])
        return [
            f"The segment tests flag {len(drifted):,} of {total:,} ({names}), but the overall test raises no alarm."
        ]
    return [
        f"Drift in {len(drifted):,} of {total:,} segments.",
        *(segment.summary() for segment in drifted[:_MOST_SAID]),
    ]


def segments_table(result: DriftResult) -> list[Table]:
    """Only where the sentences cannot name them all."""
    drifted = [segment for segment in result.segments if segment.is_drift and result.is_drift]
    segment_label = told_apart((segment.name for segment in result.segments), LONGEST_CELL)
    label = told_apart(result.features, LONGEST_CELL)
    rows = [
        [
            Cell(segment_label(segment.name), segment.name),
            Cell(f"{segment.n_reference:,}", segment.n_reference),
            Cell(f"{segment.n_current:,}", segment.n_current),
            Cell(beside(segment.p_value, result.alpha), segment.p_value),
            Cell(share_text(round(segment.effect_size, 3)), segment.effect_size),
            Cell(", ".join(map(label, segment.columns)), segment.columns),
        ]
        for segment in drifted[:_MOST_LISTED]
    ]
    title = "Segments that drifted" + f" ({len(rows)} of {len(drifted):,})" * (len(rows) < len(drifted))
    headers = ["Segment", "Reference rows", "Current rows", "p-value", "Effect", "Columns"]
    return [Table(title, headers, rows, numeric=(1, 2, 3, 4))] if len(drifted) > _MOST_SAID else []
