"""One cause of alarms, from the window in which it began to that in which it ended."""

from contextlib import suppress
from dataclasses import dataclass, field, fields
from typing import Any

import pandas as pd

from mlw_plugins.common.errors import InputError
from mlw_plugins.common.plain import to_plain
from mlw_plugins.explain.diagnoses import Diagnosis
from mlw_plugins.explain.filters.filter import Filter
from mlw_plugins.results.landmark import Landmark
from mlw_plugins.results.window import TrackedRegion, Window


@dataclass(frozen=True, eq=False, kw_only=True)
class Incident:
    """One cause, for as long as it lasts.

    Attributes
    ----------
    id
        By which a job's commands and alerts know it.
    kind, columns, where
        That of a `Diagnosis` or an `Outage`, or else "drift" or "harm"; its columns; and its segment, in words.
    severity
        "high" for an outage, a diagnosed fault, harm to the model, or drift in a fifth of the rows; otherwise "low".
    opened, closed
        The labels of its first window and of that which ended it. The latter is None while it lasts.
    status, muted_until
        "open", "recovered", "accepted", "dismissed" or "muted"; and when a mute ends.
    windows, n_rows
        The numbers of the windows that show it, and about how many of their rows do.
    """

    id: str
    kind: str
    columns: tuple[str, ...]
    where: str | None
    severity: str
    opened: str
    closed: str | None
    status: str
    windows: list[int] = field(repr=False)
    n_rows: int = field(repr=False)
    muted_until: pd.Timestamp | None = field(repr=False)
    _summary: str = field(repr=False)
    _shares: dict[int, float] = field(repr=False)  # Of each window's rows.
    _filter: Filter = field(repr=False)
    _window: Window | None = field(repr=False)  # That of the summary, whose result has this diagnosis or finding.
    _diagnosis: int | None = field(repr=False)
    _finding: int | None = field(repr=False)
    _region: TrackedRegion | None = field(repr=False)
    _rows: list[dict[str, str]] = field(repr=False)  # A few that show it.
    _is_current: bool = field(repr=False)  # It is open, and no window has been clean since it was last seen.

    def summary(self) -> str:
        """The cause, with the figures of the last window that showed it."""
        return self._summary

    def to_sql(self, dialect: str | None = None) -> str:
        """A condition for SQL's ``WHERE`` that selects its rows in its windows, by default in the source's dialect."""
        return self._filter.sql(dialect)

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON values."""
        values = {item.name: getattr(self, item.name) for item in fields(self) if not item.name.startswith("_")}
        values |= {"summary": self.summary(), "sql": None}
        with suppress(InputError):
            values["sql"] = self.to_sql()
        return to_plain(values)

    @property
    def _evidence(self) -> Diagnosis | Landmark | None:
        if self._window is None or (self._diagnosis is None and self._finding is None) or not self._window.result:
            return None
        result = self._window.result
        return result.findings[self._finding or 0] if self._diagnosis is None else result.diagnoses[self._diagnosis]
