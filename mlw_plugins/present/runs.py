"""The view of one run of a job: how things stand now, and what the run did."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from mlw_plugins.common.notes import worded
from mlw_plugins.common.words import counted
from mlw_plugins.present.narration import advice, latest, runs
from mlw_plugins.present.view import Spell, View

if TYPE_CHECKING:
    from mlw_plugins.results.incident import Incident
    from mlw_plugins.results.timeline import MonitorResult
    from mlw_plugins.results.window import Window

_MOST_WINDOWS = 8


def run_view(
    result: MonitorResult,
    whole: View,
    alarm: View | None,
    renewed: Sequence[Window],
    notices: Sequence[str],
    spell: Spell,
) -> View:
    """``whole`` is the timeline's view, and ``alarm`` that of the last window's test, if it raised one."""
    (verdict, tone), table = latest(result), whole.tables[0]
    work = f"Tested {counted(len(renewed), 'window')}: {runs(renewed)}." if renewed else "No window needed a test."
    lasting = [incident for incident in result.incidents if incident.closed is None]
    recent = replace(table, title="The latest windows", rows=table.rows[-_MOST_WINDOWS:])
    hints = [worded(hint, spell) for hint in advice(result)]
    base = alarm or View(verdict="", headline=whole.headline, tone=tone)
    told = [text for text in base.sentences if all(text != each.summary() for each in lasting)]
    return replace(
        base,
        verdict=verdict,
        tone=tone,
        setting=" ".join([work, *notices]),
        sentences=[
            *(incident_line(each, spell) for each in lasting),
            *filter(None, [base.verdict]),
            *told,
            f"So far: {whole.verdict}",
            *hints,
        ],
        tables=[*base.tables, recent],
        warnings=whole.warnings,
    )


def listing(result: MonitorResult, spell: Spell) -> list[str]:
    """A line for each incident, with those that last at the end."""
    return [incident_line(each, spell) for each in sorted(result.incidents, key=lambda each: each.closed is None)]


def incident_line(incident: Incident, spell: Spell) -> str:
    until = f" until {incident.muted_until:%Y-%m-%d %H:%M}".removesuffix(" 00:00") if incident.muted_until else ""
    state = (
        f"{incident.status}{until}, since"
        if incident.closed is None
        else f"{incident.status} in {incident.closed}, from"
    )
    return (
        f"Incident {incident.id} ({incident.severity}, {state} {incident.opened}): {worded(incident.summary(), spell)}"
    )
