"""A backtest in words, for a terminal and for a page."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from mlw_plugins.common.notes import worded
from mlw_plugins.common.words import counted, printable
from mlw_plugins.present.pages.charts import text
from mlw_plugins.present.pages.timeline import timeline_page
from mlw_plugins.present.view import Spell

if TYPE_CHECKING:
    from mlw_plugins.results.backtest import Backtest


def backtest_text(backtest: Backtest, spell: Spell) -> str:
    return "\n".join(printable("  " * depth + line) for depth, line in _lines(backtest, spell))


def backtest_page(backtest: Backtest, title: str, spell: Spell) -> str:
    forms = "<h2>{}</h2>", "<h3>{}</h3>", "<p>{}</p>"
    top = "".join(forms[depth].format(text(line)) for depth, line in _lines(backtest, spell))
    return timeline_page(backtest.timeline, backtest.timeline.view(spell), title, spell, top)


def _lines(backtest: Backtest, spell: Spell) -> Iterator[tuple[int, str]]:
    weeks, incidents = backtest.weeks, backtest.timeline.incidents
    n_high = sum(incident.severity == "high" for incident in incidents)
    severe = f", {n_high} of high severity" * bool(incidents)
    yield 0, f"It would have sent {counted(len(incidents), 'page')} in {counted(len(weeks), 'week')}{severe}."
    for week, own in weeks.items():
        if own:
            yield 1, f"Week of {week}: {counted(len(own), 'page')}"
        for each in own:
            ending = f"until {each.closed}" if each.closed else "and still open"
            yield 2, f"{each.opened} {ending} ({each.severity}): {worded(each.summary(), spell)}"
    if not backtest.trials:
        yield 0, "No fault was planted, as no window was tested without an alarm."
        return
    n_caught, n_windows = sum(trial.is_caught for trial in backtest.trials), len({t.window for t in backtest.trials})
    planted = f"{counted(len(backtest.trials), 'fault')} planted in copies of {counted(n_windows, 'recent window')}"
    yield 0, f"Of {planted}, it would catch {n_caught}."
    for column, faults in backtest.columns.items():
        yield 1, "The load" if column is None else column
        caught = [fault for fault, (n, of) in faults.items() if n == of]
        partly = [f"{fault} ({n} of {of})" for fault, (n, of) in faults.items() if 0 < n < of]
        blind = [fault for fault, (n, _) in faults.items() if not n]
        for title, listed in (("Caught", caught), ("Sometimes caught", partly), ("Blind to", blind)):
            if listed:
                yield 2, f"{title}: {'; '.join(listed)}."
