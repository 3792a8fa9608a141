"""The top of a timeline's page: what is wrong now, and whether the job that wrote it still runs."""

from __future__ import annotations

import base64
import hashlib
import shlex
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mlw_plugins.common.errors import InputError
from mlw_plugins.common.notes import worded
from mlw_plugins.common.words import abridged, counted, printable
from mlw_plugins.present.pages import charts
from mlw_plugins.present.pages.charts import text
from mlw_plugins.present.view import Cell, Series, Spell

if TYPE_CHECKING:
    from mlw_plugins.results.incident import Incident
    from mlw_plugins.results.timeline import MonitorResult, Run

_MOST_COLUMNS, _CHARTED_WINDOWS = 8, 60
_OF_VOLUME = "missing", "small", "large"
# A job that has died writes no page, so only the reader's clock can tell.
_SCRIPT = """const late = document.getElementById("overdue");
if (Date.now() > Date.parse(late.dataset.due)) {
  late.hidden = false;
  document.querySelector("#latest .verdict.quiet")?.classList.replace("quiet", "caution");
}"""
SCRIPT_POLICY = f"script-src 'sha256-{base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode()}'"


def run_notice(run: Run | None) -> str:
    if run is None:
        return ""
    last = f"The job last ran well at {moment(run.succeeded)}." if run.succeeded else "The job has never run well."
    if run.failed:
        notice = f"The last run failed, at {moment(run.failed)}, so this page is out of date."
        return f'<p class="verdict alarm">{notice}</p><p>{text(run.failure)}</p><p class="faint">{last}</p>'
    return f'{overdue_notice(run)}<p class="faint">{last}</p>'


def overdue_notice(run: Run) -> str:
    overdue = "The job has not run well for too long, so this page is out of date."
    due = run.due.isoformat() if run.due else ""
    return f'<p id="overdue" class="verdict alarm" data-due="{due}" hidden>{overdue}</p>'


def run_script(run: Run | None) -> str:
    return f"<script>{_SCRIPT}</script>" if run and not run.failed else ""


def open_incidents(result: MonitorResult, spell: Spell) -> str:
    """The severe first, and the muted last."""
    lasting = [incident for incident in result.incidents if incident.closed is None]
    lasting.sort(key=lambda incident: (incident.status == "muted", incident.severity != "high"))
    return "".join(f'<article class="incident">{"".join(_card(each, result, spell))}</article>' for each in lasting)


def ended_incidents(result: MonitorResult, spell: Spell) -> str:
    ended = [each for each in reversed(result.incidents) if each.closed]
    lines = (
        f"<p><b>{text(each.opened)}</b>, {each.status} in {text(each.closed)}: {text(worded(each.summary(), spell))} "
        f'<span class="faint">{each.id}</span></p>'
        for each in ended
    )
    return f"<details><summary>Incidents that have ended ({len(ended)})</summary>{''.join(lines)}</details>" * bool(
        ended
    )


def _card(incident: Incident, result: MonitorResult, spell: Spell) -> Iterator[str]:
    yield f"<h2>{text(worded(incident.summary(), spell).split('. ')[0].removesuffix('.'))}.</h2>"
    state = f"Muted until {moment(incident.muted_until)}, and open" if incident.muted_until else "Open"
    rows = f"about {counted(incident.n_rows, 'row')} in " * bool(incident.n_rows and incident.kind not in _OF_VOLUME)
    seen = f": {rows}{counted(len(incident.windows), 'window')}" * bool(incident.windows)
    yield f'<p class="since">{state} since <b>{text(incident.opened)}</b>{seen}. Severity: {incident.severity}.</p>'
    if incident.windows and (series := _series(incident, result)):
        labels = [window.label for window in result.windows[-len(series.values["y"]) :]]
        axis = f'<div class="axis"><span>{text(labels[0])}</span><span>{text(labels[-1])}</span></div>'
        yield f'<div class="charts">{charts.region(series, incident.kind in _OF_VOLUME, axis)}</div>'
    if incident._rows:
        yield _rows(incident._rows, incident.columns)
    try:
        if (condition := incident.to_sql()).replace("\N{NO-BREAK SPACE}", " ").replace("\t", " ").isprintable():
            yield f'<h3>Its rows</h3><p><code class="filter">WHERE {text(condition)}</code></p>'
    except InputError:
        pass  # No rule describes them, or values are withheld.
    if result.run:
        own, until = f"{shlex.quote(result.run.path)} {incident.id}", (result.run.due or pd.Timestamp.now()).date()
        commands = {
            "It is the new normal": f"accept {own}",
            "It was harmless": f"dismiss {own}",
            "It is being mended": f"mute {own} --until {until + pd.Timedelta(days=5)}",
        }
        yield "<h3>What to do</h3>"
        yield from (f"<p>{case}: <code>mlw-drift {text(command)}</code></p>" for case, command in commands.items())


def _series(incident: Incident, result: MonitorResult) -> Series | None:
    # A job measures a region from a little before it was found.
    first = int(np.isfinite(incident._region.shares).argmax()) if incident._region else 0
    windows = result.windows[first:][-_CHARTED_WINDOWS:]
    marks = {"found": Cell("it shows here", [at for at, own in enumerate(windows) if own.number in incident._shares])}
    if incident.kind in _OF_VOLUME and (limits := result.windows[incident.windows[-1]]._usual_rows):
        marks |= {"reference": Cell("the usual number", limits[1]), "usual": Cell("its usual range", limits[::2])}
        return Series("Rows in each window", {"y": np.array([own.n_rows for own in windows], float)}, marks)
    shares = np.array([incident._shares.get(own.number, 0.0 if own.n_rows else np.nan) for own in windows])
    usual, ends = 0.0, None
    if region := incident._region:
        shares, usual, ends = region.shares[-len(windows) :], region.reference_share, region.landmark.usual_range
    marks |= {"reference": Cell("its usual share", usual)} | ({"usual": Cell("its usual range", ends)} if ends else {})
    marks["found"] = Cell(marks["found"].text, [at for at in marks["found"].value if np.isfinite(shares[at])])
    title = f"Share of rows ({abridged(region.name)})" if region else "Share of rows that show it"
    return Series(title, {"y": shares}, marks)


def _rows(rows: Sequence[dict[str, Any]], first: Sequence[str]) -> str:
    names = sorted(rows[0], key=lambda name: name not in first)[:_MOST_COLUMNS]
    head = "".join(f"<th>{text(abridged(str(name)))}</th>" for name in names)
    body = "".join(
        "<tr>" + "".join(f"<td>{text(printable(abridged(row[name])))}</td>" for name in names) + "</tr>" for row in rows
    )
    return f'<h3>Rows like these</h3><div class="scrolls" tabindex="0"><table><tr>{head}</tr>{body}</table></div>'


def moment(time: pd.Timestamp) -> str:
    return f"{time:%Y-%m-%d %H:%M %Z}".strip()
