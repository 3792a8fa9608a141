"""What `monitor` returns."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mlw_plugins.common.plain import to_plain
from mlw_plugins.methods import Method
from mlw_plugins.present.digest import Digest
from mlw_plugins.present.narration import describe_region
from mlw_plugins.present.pages.timeline import timeline_page, window_html
from mlw_plugins.present.plots.timeline import plot_timeline
from mlw_plugins.present.timeline import timeline_view
from mlw_plugins.present.view import Spell, View
from mlw_plugins.results.drift import DriftResult
from mlw_plugins.results.landmark import Landmark
from mlw_plugins.storage.atomic import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DICT_FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class Outage:
    """A fault in the supply of data, which a `Job` raises as an alarm.

    Attributes
    ----------
    kind
        Of a window: "missing", "small", "stale" or "unreadable". Of a column: "lost", "new" or "retyped".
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
    result
        The test, held to the corrected level; None if there was none.
    note
        Why a window was skipped.
    outages
        In a `Job`, each `Outage` of its rows or columns.
    """

    number: int
    label: str
    start: Any
    end: Any
    positions: np.ndarray = field(repr=False)
    is_reference: bool = False
    result: DriftResult | None = field(default=None, repr=False)
    note: str | None = None
    outages: tuple[Outage, ...] = field(default=(), repr=False)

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
        return bool(self.outages) or (self._digest is not None and self._digest.is_alarm)

    @property
    def status(self) -> str:
        """One of "drift", "small drift" (below ``min_effect``), "no drift", "reference" and "skipped".

        With ``alarm_on="harm"``, an alarm is "harm" or "possible harm", and any other drift is "drift only".
        A `Job` also has "outage" and "accepted".
        """
        if self.outages:
            return "outage"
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


@dataclass(frozen=True, eq=False, kw_only=True)
class MonitorResult:
    """Every window's verdict, and the regions that drifted.

    Attributes
    ----------
    windows, regions
        Each `Window` in time order, and each `TrackedRegion`, the strongest first.
    alpha, horizon
        Without drift, and for independent rows or groups, the chance of any alarm in ``horizon`` tested
        windows is at most ``alpha``.
    rolling
        Whether each window was compared with the ones just before it.
    accepted
        With ``usual_variation``, the numbers of the windows that the user added to what is usual.
    stale
        In a `Job`, the `Outage` if rows have stopped arriving.
    warnings
        Rows left out, columns that only spell the time, and the tests' own warnings, each with its windows.
    """

    method: Method
    alpha: float
    horizon: int
    rolling: bool
    windows: list[Window] = field(repr=False)
    regions: list[TrackedRegion]
    warnings: list[str]
    accepted: list[int] = field(default_factory=list, repr=False)
    stale: Outage | None = field(default=None, repr=False)
    _calendar_columns: list[str] = field(default_factory=list, repr=False)

    @property
    def level(self) -> float:
        """The level to which each window's p-value is held."""
        return self.alpha / self.horizon

    @property
    def given(self) -> tuple[str, ...]:
        """The names of the contexts within which each window was compared."""
        return next((window._digest.basis.given for window in self.windows if window._digest), ())

    @property
    def usual_variation(self) -> bool:
        """Whether only drift beyond the variation between the reference's windows raised an alarm."""
        return any(window._digest.basis.n_windows for window in self.windows if window._digest)

    @property
    def tested(self) -> list[Window]:
        """The windows that have a result, in time order."""
        return [window for window in self.windows if window.is_tested]

    @property
    def alarms(self) -> list[Window]:
        """The windows that raised an alarm, in time order."""
        return [window for window in self.windows if window.is_alarm]

    @property
    def is_drift(self) -> bool:
        """Whether any window drifted."""
        return any(window.is_drift for window in self.windows)

    @property
    def is_alarm(self) -> bool:
        """Whether any window raised an alarm, or the data is stale."""
        return bool(self.alarms or self.stale)

    def view(self, spell: Spell = None) -> View:
        """The words, tables and series that every output draws. ``spell`` is as in `DriftResult.view`."""
        return timeline_view(self, spell, self._calendar_columns)

    def summary(self) -> str:
        """The alarms and the regions in plain sentences, one to a line."""
        return self.view().text()

    def to_frame(self) -> pd.DataFrame:
        """A row for each window, with each region's share of it in ``region_1`` and so on."""
        records = [self._record(window) for window in self.windows]
        table = pd.DataFrame(records).astype({"p_value": float, "effect_size": float, "n_permutations": "Int64"})
        for name in ("columns", "drifted_columns"):
            table[name] = table[name].map(", ".join)
        table["drifted_segments"] = table["drifted_segments"].map(
            lambda found: "; ".join(each["name"] for each in found)
        )
        table["diagnoses"] = table["diagnoses"].map(lambda found: " ".join(each["summary"] for each in found))
        if any(outages := table.pop("outages").tolist()):
            table["outages"] = [" ".join(each["message"] for each in found) for found in outages]
        if any(impacts := table.pop("impact").tolist()):
            for name in ("reference", "estimated", "realised", "uncovered_share", "is_harmful"):
                table[name] = pd.Series(
                    [each and each[name] for each in impacts], dtype=object if name == "is_harmful" else float
                )
        return table.assign(**{f"region_{region.number}": region.shares for region in self.regions})

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON values. For all of one window's test, use its ``result.to_dict()``."""
        names = [
            "is_drift",
            "is_alarm",
            "alpha",
            "horizon",
            "level",
            "rolling",
            "warnings",
            "given",
            "usual_variation",
            "accepted",
            "stale",
        ]
        return {
            "format_version": DICT_FORMAT,
            "method": {"name": self.method.name, **to_plain(self.method)},
            "summary": self.summary(),
            **{name: to_plain(getattr(self, name)) for name in names},
            "windows": [to_plain(self._record(window)) for window in self.windows],
            "regions": [self._region_record(region) for region in self.regions],
        }

    def plot(self) -> "Figure":
        """The timeline: each window's effect size and p-value, a model's metric, and each region's share."""
        return plot_timeline(self.view())

    def to_html(self, title: str = "", spell: Spell = None) -> str:
        """One self-contained page: the latest verdict, the charts, and each window's findings.

        ``title`` names the data, and ``spell`` is as in `DriftResult.view`.
        """
        return timeline_page(self, self.view(spell), title, spell)

    def save_html(self, path: str | os.PathLike[str], title: str = "") -> None:
        """Write `to_html`'s page, replacing any earlier one in a single step."""
        with replacing(path) as draft:
            draft.write_text(self.to_html(title), encoding="utf-8")

    def _record(self, window: Window) -> dict[str, Any]:
        test = window._digest
        return {
            **{name: getattr(window, name) for name in ("number", "label", "start", "end", "n_rows", "status")},
            "is_drift": window.is_drift,
            **{name: getattr(test, name, None) for name in ("p_value", "effect_size", "n_permutations")},
            "columns": window.columns,
            "note": window.note,
            **{name: getattr(test, name, []) for name in ("drifted_columns", "diagnoses", "drifted_segments")},
            "is_alarm": window.is_alarm,
            "impact": test.impact if test else None,
            "unmatched_rows": test.unmatched_rows if test else 0,
            "outages": to_plain(window.outages),
        }

    def _region_record(self, region: TrackedRegion) -> dict[str, Any]:
        names = ["number", "name", "window", "found_in", "began", "trend", "reference_share", "shares"]
        return {
            **{name: to_plain(getattr(region, name)) for name in names},
            "summary": describe_region(region, self),
            "landmark": region.landmark.to_dict(),
        }
