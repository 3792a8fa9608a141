"""How all of a job's tables stand, in words."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from mlw_plugins.common.notes import worded
from mlw_plugins.common.words import counted, listed
from mlw_plugins.present.narration import latest
from mlw_plugins.present.view import Spell

if TYPE_CHECKING:
    from mlw_plugins.results.timeline import MonitorResult, Run

_MOST_NAMED = 8


class Trouble(NamedTuple):
    """An open incident, or a table's failure. They sort with the severe first, and the muted last."""

    is_muted: bool
    is_low: bool
    since: str
    summary: str


@dataclass(frozen=True)
class Standing:
    """All that an overview shows of a table, so that its timeline need not be held."""

    table: str
    verdict: str
    tone: str
    troubles: dict[str, Trouble]  # By id; a failure has none.
    run: Run
    page: Path | None

    @staticmethod
    def of(table: str, result: MonitorResult | None, run: Run, page: Path | None, spell: Spell) -> Standing:
        verdict, tone = latest(result) if result else ("It has not run yet.", "caution")
        troubles = {
            each.id: Trouble(
                each.status == "muted", each.severity != "high", each.opened, worded(each.summary(), spell)
            )
            for each in (result.incidents if result else ())
            if each.closed is None
        }
        if run.failed:
            verdict, tone = "Its last run failed.", "alarm"
            troubles[""] = Trouble(False, False, "", f"Nothing was tested. {run.failure}")
        return Standing(table, verdict, tone, troubles, run, page)


def overall(tables: Sequence[Standing]) -> tuple[str, str]:
    """The verdict, and its tone."""
    n_failed, all_ = sum(bool(each.run.failed) for each in tables), counted(len(tables), "table")
    n_alarmed = sum(each.tone == "alarm" for each in tables) - n_failed
    if n_failed or n_alarmed:
        parts = [f"{n_alarmed:,} with an open incident"] * bool(n_alarmed) + [f"{n_failed:,} failed"] * bool(n_failed)
        return f"Alarm: of {all_}, {' and '.join(parts)}.", "alarm"
    if n_doubtful := sum(each.tone != "quiet" for each in tables):
        return f"No alarm in {all_}, but {n_doubtful:,} untested or muted.", "caution"
    return f"No alarm in {all_}.", "quiet"


def troubles(tables: Sequence[Standing]) -> list[tuple[Trouble, list[tuple[Standing, str]]]]:
    """Those that read the same are one, with each table and its incident's id."""
    found = defaultdict(list)
    for table in tables:
        for own, trouble in table.troubles.items():
            found[trouble].append((table, own))
    return sorted(found.items(), key=lambda item: item[0])


def state_of(trouble: Trouble) -> str:
    since = f", since {trouble.since}" * bool(trouble.since)
    return f"{'low' if trouble.is_low else 'high'}, {'muted' if trouble.is_muted else 'open'}{since}"


def overview_lines(tables: Sequence[Standing]) -> Iterator[str]:
    yield overall(tables)[0]
    for trouble, found in troubles(tables):
        names = [f"{table.table}{f' {own}' * bool(own)}" for table, own in found[:_MOST_NAMED]]
        yield f"{listed(names, len(found))} ({state_of(trouble)}): {trouble.summary}"
    yield from (f"{each.table}: {each.verdict}" for each in tables if each.tone == "caution" and not each.troubles)
