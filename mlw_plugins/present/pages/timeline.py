"""A timeline as one page. A link to a window opens its findings, through CSS alone."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from importlib.resources import files
from typing import TYPE_CHECKING

from mlw_plugins.common.notes import worded
from mlw_plugins.common.words import counted
from mlw_plugins.present.narration import latest
from mlw_plugins.present.notebook import as_html
from mlw_plugins.present.pages import charts
from mlw_plugins.present.pages.charts import text
from mlw_plugins.present.pages.incidents import SCRIPT_POLICY, ended_incidents, open_incidents, run_notice, run_script
from mlw_plugins.present.timeline import column_map
from mlw_plugins.present.view import Cell, Spell, View

if TYPE_CHECKING:
    from mlw_plugins.results.timeline import MonitorResult, Run
    from mlw_plugins.results.window import Window

_MOST_DETAILED = 1000
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"


def timeline_page(result: MonitorResult, view: View, title: str, spell: Spell, top: str = "") -> str:
    """``top`` stands in place of how things are now."""
    heading, windows = f"Drift in {title}" if title else "Drift over time", result.windows
    verdict, tone = latest(result)
    against = (
        "the windows before it" if result.rolling else "its history" if result.usual_variation else "a fixed reference"
    )
    setting = f"{counted(len(windows), 'window')} from {windows[0].label} to {windows[-1].label}, against {against}."
    tone = "caution" if tone == "quiet" and result.run and result.run.failed else tone
    cards, details = open_incidents(result, spell), _details(windows[-1], spell)
    last = f"The last window{' with rows' * bool(result.stale)}, {text(windows[-1].label)}"
    details = f"<details><summary>{last}</summary>{details}</details>" if cards else details
    now = f'<p class="verdict {tone}">{text(verdict)}</p>{cards}{details}{ended_incidents(result, spell)}'
    body = f"""<p class="faint">{text(setting)}</p>
{run_notice(result.run)}<section id="latest">{top or now}</section>
<section id="charts"><h2>Over time</h2><p class="faint">Click a window in any chart to open its findings.</p>
<div class="charts">{"".join(_charts(result, view))}{_links(windows)}</div></section>
<section id="summary"><h2>Summary</h2><p><b>{text(view.verdict)}</b></p>{_lines(view.sentences)}{_notes(view)}</section>
<section id="windows"><h2>Windows, the latest first</h2>{_list(windows, view, spell)}</section>"""
    return whole_page(heading, body, result.run)


def whole_page(heading: str, body: str, run: Run | None) -> str:
    policy = f"{_POLICY}; {SCRIPT_POLICY}" if run else _POLICY
    return f"""<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}"><link rel="icon" href="data:,">
<title>{text(heading)}</title><style>{files(__package__).joinpath("timeline.css").read_text("utf-8")}</style></head>
<body><h1>{text(heading)}</h1>{body}
{run_script(run)}</body></html>
"""


def window_html(view: View) -> str:
    """One window's test, with its findings' filters."""
    filters = {finding.number: finding.filters.get("SQL") for finding in view.findings}
    lines = [
        f'<p class="faint">Finding {number}: <code>WHERE {text(sql)}</code></p>'
        for number, sql in filters.items()
        if sql and sql.isprintable()  # Altered, it would select other rows.
    ]
    return as_html(view) + "".join(lines)


def _charts(result: MonitorResult, view: View) -> Iterator[str]:
    series = view.series
    labels, statuses = series["windows"].values["label"], series["windows"].values["status"]
    ends = "".join(f"<span>{text(labels[at])}</span>" for at in sorted({0, len(labels) - 1}))
    axis = f'<div class="axis">{ends}</div>'
    yield charts.verdict_strip(statuses) + axis
    yield charts.heat_map(column_map(result))
    if "effect_size" in series:
        yield charts.sizes(series["effect_size"], statuses)
    if "performance" in series:
        yield charts.performance(series["performance"])
    yield from (charts.region(own) for name, own in series.items() if name.startswith("region"))
    yield axis


def _links(windows: Sequence[Window]) -> str:
    """They lie over the charts. The list of windows serves the keyboard."""
    links = (f'<a href="#w{w.number}" title="{text(w.label)}: {w.status}" tabindex="-1"></a>' for w in windows)
    return f'<div class="links" aria-hidden="true">{"".join(links)}</div>'


def _list(windows: Sequence[Window], view: View, spell: Spell) -> str:
    table, items = view.tables[0], []
    for window, row in zip(windows, table.rows, strict=True):
        is_recent = len(windows) - window.number <= _MOST_DETAILED
        details = _details(window, spell) if is_recent else _lines([f"Only the last {_MOST_DETAILED:,} have details."])
        cells = "".join(_cell(header, cell) for header, cell in zip(table.headers, row, strict=True))
        link = f'<a href="#w{window.number}">{cells}</a>'
        items.append(f'<div class="window" id="w{window.number}">{link}<div class="details">{details}</div></div>')
    return "".join(reversed(items))


def _cell(header: str, cell: Cell) -> str:
    if not cell.text:
        return ""
    wording = {"Window": "{}", "Verdict": "{}", "Columns": "{}", "Rows": "{} rows", "p": "p = {}", "Model": "model: {}"}
    shown = wording.get(header, header.lower() + " {}").format(cell.text)
    return f'<span class="{header.lower()} {cell.tone}">{text(shown)}</span>'


def _details(window: Window, spell: Spell) -> str:
    remarks = [outage.message for outage in window.outages] or ([window.note] if window.note else [])
    remarks += ["This window is part of the reference."] * (window.status == "reference")
    return _lines(remarks, spell) + window._details(spell)


def _notes(view: View) -> str:
    if not view.warnings:
        return ""
    return f"<details><summary>Warnings ({len(view.warnings)})</summary>{_lines(view.warnings)}</details>"


def _lines(lines: Iterable[str], spell: Spell = None) -> str:
    return "".join(f"<p>{text(worded(line, spell))}</p>" for line in lines)
