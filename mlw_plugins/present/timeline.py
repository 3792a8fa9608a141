"""The view of a timeline."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mlw_plugins.common.notes import worded
from mlw_plugins.common.words import LONGEST_CELL, share_text, shortened, told_apart
from mlw_plugins.explain.impact.metrics import METRICS
from mlw_plugins.present.digest import digests
from mlw_plugins.present.impact import CAVEAT, VERDICTS
from mlw_plugins.present.narration import calendar_hint, course, narrate, promise, verdicts
from mlw_plugins.present.view import Cell, Series, Spell, Table, View

if TYPE_CHECKING:
    from mlw_plugins.results.timeline import MonitorResult
    from mlw_plugins.results.window import Window

_MOST_REGIONS, _MOST_COLUMNS = 4, 30
TONES = {
    "outage": "alarm",
    "drift": "alarm",
    "harm": "alarm",
    "possible harm": "alarm",
    "small drift": "caution",
    "drift only": "caution",
    "reference": "faint",
    "skipped": "faint",
}


def timeline_view(result: MonitorResult, spell: Spell, calendar_columns: Sequence[str]) -> View:
    verdict, headline = verdicts(result)
    headers = ["Window", "Rows", "Verdict", "p", "Effect", "Columns"]
    label = told_apart({name for window in result.windows for name in window.columns}, LONGEST_CELL)
    rows, numeric = [_row(window, label, spell) for window in result.windows], [1, 3, 4]
    impacts = _impacts(result.windows)
    if any(impacts):
        headers[-1:-1], numeric = ["Estimated", "Realised", "Model"], [*numeric, 5, 6]
        for row, impact in zip(rows, impacts, strict=True):
            row[-1:-1] = _model_cells(impact)
    return View(
        verdict=verdict,
        headline=headline,
        tone="alarm" if result.is_alarm else "quiet",
        footnotes=[promise(result), *[shortened(calendar_hint(calendar_columns), 130)] * bool(calendar_columns)],
        sentences=[worded(text, spell) for text in narrate(result, calendar_columns)],
        tables=[Table("", headers, rows, tuple(numeric))],
        series=dict(_series(result)),
        warnings=[worded(text, spell) for text in result.warnings],
    )


def _row(window: Window, label: Callable[[str], str], spell: Spell) -> list[Cell]:
    p_value, effect = _figures(window)
    columns = Cell(", ".join(map(label, window.columns)), window.columns)
    remark = window.outages[0].message if window.outages else window.note
    return [
        Cell(window.label, window.start),
        Cell(f"{window.n_rows:,}", window.n_rows),
        Cell(window.status, window.status, TONES.get(window.status, "")),
        Cell("" if p_value is None else f"{p_value:.2g}", p_value),
        Cell("" if effect is None else f"{effect:.2f}", effect),
        Cell(worded(remark, spell), tone="" if window.outages else "faint") if remark else columns,
    ]


def _figures(window: Window) -> tuple[float | None, float | None]:
    return (digest.p_value, digest.effect_size) if (digest := window._digest) else (None, None)


def _impacts(windows: Sequence[Window]) -> list[dict[str, Any] | None]:
    return [window._digest.impact if window._digest else None for window in windows]


def _model_cells(impact: dict[str, Any] | None) -> list[Cell]:
    if impact is None:
        return [Cell("")] * 3
    metric, is_harmful = METRICS[impact["metric"]], impact["is_harmful"]
    estimated, realised = (
        Cell("" if v is None else metric.text(v), v) for v in (impact["estimated"], impact["realised"])
    )
    if realised.text and impact["labelled_share"] < 1:
        realised = realised._replace(text=f"{realised.text} ({share_text(impact['labelled_share'])} labelled)")
    return [estimated, realised, Cell(VERDICTS[is_harmful], is_harmful, "alarm" * bool(is_harmful))]


def _performance(windows: Sequence[Window]) -> Iterator[tuple[str, Series]]:
    impacts = _impacts(windows)
    if not (last := next(filter(None, impacts[::-1]), None)):
        return
    metric, names = METRICS[last["metric"]], ("y", "low", "high", "realised", "partly", "reference", "limit")

    def points(each: dict[str, Any]) -> tuple[float | None, ...]:
        limit = each["reference"] - metric.sign * each["tolerance"]
        realised = (each["realised"], None) if each["labelled_share"] == 1 else (None, each["realised"])
        return each["estimated"], *(each["interval"] or (None, None)), *realised, each["reference"], limit

    figures = [points(each) if each and each["metric"] == last["metric"] else (None,) * 7 for each in impacts]
    values = dict(zip(names, np.array(figures, dtype=float).T, strict=True))
    yield "performance", Series(f"The model's {metric.title}", values, caption=CAVEAT)


def _series(result: MonitorResult) -> Iterator[tuple[str, Series]]:
    """The axis of windows, and then each chart along it, whose ``y`` is NaN where a window has none."""
    windows = result.windows
    labels = [f"row {w.start:,}" if isinstance(w.start, int) else w.label for w in windows]
    yield "windows", Series("", {"label": labels, "status": [window.status for window in windows]})
    sizes, p_values = np.array([_figures(window)[::-1] for window in windows], dtype=float).T
    tests = list(digests(windows).values())
    if tests and all(test.effect_size is not None for test in tests):
        marks = {"limit": Cell(f"min_effect {least:g}", least)} if (least := tests[0].min_effect) else {}
        meaning = (
            "the share of rows beyond the usual"
            if tests[0].basis.n_windows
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


def column_map(result: MonitorResult) -> Series:
    """Columns against windows: each one's ``effect`` size, or NaN, and its ``state``: "drift", "outage" or "".

    The columns that drifted or broke most often come first.
    """
    effects: dict[str, dict[int, float]] = {}
    states: dict[str, dict[int, str]] = {}
    for window in result.windows:
        if digest := window._digest:
            for name, size in digest.column_effects.items():
                effects.setdefault(name, {})[window.number] = size
            for name in digest.drifted_columns:
                states.setdefault(name, {})[window.number] = "drift"
        for column in filter(None, (outage.column for outage in window.outages)):
            states.setdefault(column, {})[window.number] = "outage"
    ranked = sorted(effects | states, key=lambda n: (-len(states.get(n, ())), -sum(effects.get(n, {}).values())))
    names, numbers = ranked[:_MOST_COLUMNS], range(len(result.windows))
    values = {
        "name": names,
        "effect": [[effects.get(name, {}).get(at, np.nan) for at in numbers] for name in names],
        "state": [[states.get(name, {}).get(at, "") for at in numbers] for name in names],
    }
    caption = f"Only the {len(names)} columns that drifted most are shown." * (len(ranked) > len(names))
    return Series("Each column's effect size", values, caption=caption)
