"""One window of a timeline, its outages, and the regions that are followed through the windows."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from mlw_plugins.present.digest import Digest
from mlw_plugins.present.pages.timeline import window_html
from mlw_plugins.present.view import Spell
from mlw_plugins.results.drift import DriftResult
from mlw_plugins.results.landmark import Landmark


@dataclass(frozen=True, kw_only=True)
class Outage:
    """A fault in the supply of data, which is an alarm whatever the test says.

    Attributes
    ----------
    kind
        Of a window: "missing", "small", "large", "stale", "untested" or "unreadable". Of a column: "lost", "new" or
        "retyped". Of either, in a `Job`: "rewritten". Of the table: "stale" or "undated".
    column, message
        The column's name, if it is one's; and what happened, in a sentence.
    """

    kind: str
    column: str | None = None
    message: str


@dataclass(frozen=True, eq=False, kw_only=True)
class Window:
    """One stretch of the rows, and its test.

    Attributes
    ----------
    number, label
        Its place in ``MonitorResult.windows``, and a name such as "2024-03" or "rows 0-999".
    start, end
        The period, whose end is excluded. If cut by count: the first and last rows' times, or else
        the rows' places in order, whose end is excluded.
    positions
        Its rows' positions in the data as given, in time order. A landmark's ``position`` indexes this.
    is_reference
        Whether it is one of the first windows, which only serve as the reference.
    is_accepted
        In a `Job`, whether its alarm was accepted or dismissed.
    result
        The test, held to the corrected level; None if there was none.
    note
        Why a window was not tested.
    outages
        Each `Outage` of its rows or columns.
    """

    number: int
    label: str
    start: Any
    end: Any
    positions: np.ndarray = field(repr=False)
    is_reference: bool = False
    is_accepted: bool = field(default=False, repr=False)
    result: DriftResult | None = field(default=None, repr=False)
    note: str | None = None
    outages: tuple[Outage, ...] = field(default=(), repr=False)
    _usual_rows: tuple[float, float, float] | None = field(default=None, repr=False)  # Fewest, usual and most.

    @property
    def n_rows(self) -> int:
        """The number of rows in the window."""
        return len(self.positions)

    @property
    def is_tested(self) -> bool:
        """Whether it has a ``result``."""
        return self._digest is not None

    @property
    def is_drift(self) -> bool:
        """Whether the window was tested and drifted."""
        return self._digest is not None and self._digest.is_drift

    @property
    def is_alarm(self) -> bool:
        """``is_drift`` or, with ``alarm_on="harm"``, whether it raised an alarm for that. An outage is one too."""
        return not self.is_accepted and (bool(self.outages) or (self._digest is not None and self._digest.is_alarm))

    @property
    def status(self) -> str:
        """One of "drift", "small drift" (below ``min_effect``), "no drift", "outage", "reference" and "skipped".

        With ``alarm_on="harm"``, an alarm is "harm" or "possible harm", and any other drift is "drift only".
        A `Job` also has "accepted".
        """
        if self.is_accepted or self.outages:
            return "accepted" if self.is_accepted else "outage"
        if (test := self._digest) is None:
            return "reference" if self.is_reference else "skipped"
        if test.impact and test.alarm_on == "harm" and (test.is_alarm or test.is_drift):
            return "harm" if test.is_harmful else "possible harm" if test.is_alarm else "drift only"
        return "drift" if test.is_drift else "small drift" if test.is_significant else "no drift"

    @property
    def columns(self) -> list[str]:
        """Up to three columns that are most involved, if there is drift."""
        return self._digest.involved[:3] if self._digest else []

    @cached_property
    def _digest(self) -> Digest | None:
        return Digest.of(self.result) if self.result else None

    def _details(self, spell: Spell) -> str:
        """Its test, as HTML."""
        return window_html(self.result.view(spell)) if self.result else ""


@dataclass(frozen=True, eq=False, kw_only=True)
class TrackedRegion:
    """Findings from one or more windows that hold much the same rows, followed through every window.

    Only ``found_in`` rests on a test. ``began`` and ``trend`` describe the shares, as if rows were independent.

    Attributes
    ----------
    number, name
        From 1, the strongest first; and its rule, or else the columns that set it apart.
    landmark, window
        Its strongest finding, which defines it, and the number of the window that gave it.
    found_in
        The numbers of the windows in which it was a finding.
    shares, reference_share
        The share of each window's rows in it, NaN for an empty window; and that of the reference
        against which it was first found, at that window's mix of contexts.
    began
        The first of the unbroken run of alarms, with its share standing out, in which it was first found.
    trend
        How its gap from the reference share moved into the last tested window, from the one before or
        else from the three before: "growing", "steady" or "fading". It is "gone" if the gap has closed
        there, and "new" if it began there.
    """

    number: int
    name: str
    landmark: Landmark = field(repr=False)
    window: int
    found_in: list[int]
    shares: np.ndarray = field(repr=False)
    reference_share: float
    began: int
    trend: str
