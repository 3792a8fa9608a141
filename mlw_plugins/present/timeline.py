"""The view of a timeline."""

from collections.abc import Iterator, Sequence

import numpy as np

from mlw_plugins.common.notes import worded
from mlw_plugins.common.words import LONGEST_CELL, shortened
from mlw_plugins.explain.impact.metrics import METRICS
from mlw_plugins.present.impact import CAVEAT, VERDICTS
from mlw_plugins.present.narration import calendar_hint, course, narrate, promise, verdicts
from mlw_plugins.present.protocols import Impact, Timeline, Window
from mlw_plugins.present.view import Cell, Series, Spell, Table, View

_MOST_REGIONS = 4
_TONES = {
    "drift": "alarm",
    "harm": "alarm",
    "possible harm": "alarm",
    "small drift": "caution",
    "drift only": "caution",
    "reference": "faint",
    "skipped": "faint",
}


def timeline_view(result: Timeline, spell: Spell, calendar_columns: Sequence[str]) -> View:
    verdict, headline = verdicts(result)
    headers = ["Window", "Rows", "Verdict", "p", "Effect", "Columns"]
    rows, numeric = [_row(window, spell) for window in result.windows], [1, 3, 4]
    impacts = [window.result.impact if window.result else None for window in result.windows]
    if any(impacts):
        headers[-1:-1], numeric = ["Estimated", "Realised", "Model"], [*numeric, 5, 6]
        for row, impact in zip(rows, impacts, strict=True):
            row[-1:-1] = _model_cells(impact)
    return View(
        verdict=verdict,
        headline=headline,
        tone="alarm" if result.alarms else "quiet",
        footnotes=[promise(result), *[shortened(calendar_hint(calendar_columns), 130)] * bool(calendar_columns)],
        sentences=[worded(text, spell) for text in narrate(result, calendar_columns)],
        tables=[Table("", headers, rows, tuple(numeric))],
        series=dict(_series(result)),
        warnings=[worded(text, spell) for text in result.warnings],
    )


def _row(window: Window, spell: Spell) -> list[Cell]:
    p_value, effect = (window.result.p_value, window.result.effect_size) if window.result else (None, None)
    columns = Cell(", ".join(shortened(name, LONGEST_CELL) for name in window.columns), window.columns)
    return [
        Cell(window.label, window.start),
        Cell(f"{window.n_rows:,}", window.n_rows),
        Cell(window.status, window.status, _TONES.get(window.status, "")),
        Cell("" if p_value is None else f"{p_value:.2g}", p_value),
        Cell("" if effect is None else f"{effect:.2f}", effect),
        Cell(worded(window.note, spell), tone="faint") if window.note else columns,
    ]


def _model_cells(impact: Impact | None) -> list[Cell]:
    if impact is None:
        return [Cell("")] * 3
    figures = [
        Cell("" if v is None else METRICS[impact.metric].text(v), v) for v in (impact.estimated, impact.realised)
    ]
    return [*figures, Cell(VERDICTS[impact.is_harmful], impact.is_harmful, "alarm" * bool(impact.is_harmful))]


def _performance(windows: Sequence[Window]) -> Iterator[tuple[str, Series]]:
    impacts = [window.result.impact if window.result else None for window in windows]
    if not (first := next(filter(None, impacts), None)):
        return
    metric, names = METRICS[first.metric], ("y", "low", "high", "realised", "reference", "limit")
    figures = [
        (each.estimated, *each.interval, each.realised, each.reference, each.reference - metric.sign * each.tolerance)
        if each
        else (None,) * 6
        for each in impacts
    ]
    values = dict(zip(names, np.array(figures, dtype=float).T, strict=True))
    yield "performance", Series(f"The model's {metric.title}", values, caption=CAVEAT)


def _series(result: Timeline) -> Iterator[tuple[str, Series]]:
    """The axis of windows, and then each chart along it, whose ``y`` is NaN where a window has none."""
    windows = result.windows
    labels = [f"row {w.start:,}" if isinstance(w.start, int) else w.label for w in windows]
    yield "windows", Series("", {"label": labels, "status": [window.status for window in windows]})
    sizes, p_values = np.array(
        [(w.result.effect_size, w.result.p_value) if w.result else (None, None) for w in windows], dtype=float
    ).T
    tests = [window.result for window in windows if window.result]
    if all(test.effect_size is not None for test in tests):
        marks = {"limit": Cell(f"min_effect {least:g}", least)} if (least := tests[0].min_effect) else {}
        meaning = (
            "the share of rows beyond the usual"
            if tests[0]._basis.n_windows
            else "roughly the share of rows that changed"
        )
        yield "effect_size", Series(f"Effect size: {meaning}", {"y": sizes}, marks)
    yield "p_value", Series("p-value", {"y": p_values}, {"limit": Cell(f"level {result.level:.2g}", result.level)})
    yield from _performance(windows)
    for region in result.regions[:_MOST_REGIONS]:
        ending = course(region, result)
        title = f"Region {region.number} ({shortened(region.name, max(20, 105 - len(ending)))}): {ending}"
        marks = {
            "found": Cell("region found here", region.found_in),
            "reference": Cell("its share of the reference", region.reference_share),
        }
        if ends := region.landmark.usual_range:
            marks["usual"] = Cell("its usual range", ends)
        yield f"region {region.number}", Series(title, {"y": region.shares}, marks)
