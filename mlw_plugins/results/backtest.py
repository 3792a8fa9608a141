"""What a job would have paged for, and what it would catch."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from mlw_plugins.common.plain import to_plain
from mlw_plugins.present.backtest import backtest_page, backtest_text
from mlw_plugins.present.view import Spell
from mlw_plugins.results.incident import Incident
from mlw_plugins.results.timeline import MonitorResult

FORMAT_VERSION = 1


class Trial(NamedTuple):
    """A fault in a copy of one window. That of a whole load has no ``column``."""

    window: str
    column: str | None
    fault: str
    is_caught: bool


@dataclass(frozen=True, eq=False)
class Backtest:
    timeline: MonitorResult
    trials: list[Trial]

    @property
    def weeks(self) -> dict[str, list[Incident]]:
        """By its Monday, each week with a judged window, and the incidents that opened in it."""
        judged = [window for window in self.timeline.windows if not window.is_reference]
        mondays = {own.label: str(own.start.tz_localize(None).to_period("W").start_time.date()) for own in judged}
        weeks: dict[str, list[Incident]] = {monday: [] for monday in mondays.values()}
        for incident in self.timeline.incidents:
            weeks[mondays.get(incident.opened, next(iter(weeks)))].append(incident)
        return weeks

    @property
    def columns(self) -> dict[str | None, dict[str, tuple[int, int]]]:
        """By column and fault: the trials that were caught, and all."""
        found: dict[str | None, dict[str, tuple[int, int]]] = {}
        for _, column, fault, is_caught in self.trials:
            caught, tried = found.setdefault(column, {}).get(fault, (0, 0))
            found[column][fault] = caught + is_caught, tried + 1
        return found

    def summary(self, spell: Spell = None) -> str:
        return backtest_text(self, spell)

    def to_html(self, title: str = "", spell: Spell = None) -> str:
        return backtest_page(self, title, spell)

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON values."""
        return {
            "format_version": FORMAT_VERSION,
            "weeks": [{"week": week, "pages": [each.to_dict() for each in own]} for week, own in self.weeks.items()],
            "trials": [to_plain(trial._asdict()) for trial in self.trials],
        }
