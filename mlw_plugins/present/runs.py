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
    from mlw_plugins.results.timeline import MonitorResult, Window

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
    outages = [worded(outage.message, spell) for outage in (result.stale, *result.windows[-1].outages) if outage]
    recent = replace(table, title="The latest windows", rows=table.rows[-_MOST_WINDOWS:])
    hints = [worded(hint, spell) for hint in advice(result)]
    base = alarm or View(verdict="", headline=whole.headline, tone=tone)
    return replace(
        base,
        verdict=verdict,
        tone=tone,
        setting=" ".join([work, *notices]),
        sentences=[*outages, *filter(None, [base.verdict]), *base.sentences, f"So far: {whole.verdict}", *hints],
        tables=[*base.tables, recent],
        warnings=whole.warnings,
    )
