"""What `monitor` returns."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mlw_plugins.common.plain import to_plain
from mlw_plugins.methods import Method
from mlw_plugins.present.columns import most_involved
from mlw_plugins.present.narration import describe_region
from mlw_plugins.present.plots.timeline import plot_timeline
from mlw_plugins.present.timeline import timeline_view
from mlw_plugins.present.view import Spell, View
from mlw_plugins.results.drift import DriftResult
from mlw_plugins.results.landmark import Landmark

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DICT_FORMAT = 1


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
    """

    number: int
    label: str
    start: Any
    end: Any
    positions: np.ndarray = field(repr=False)
    is_reference: bool = False
    result: DriftResult | None = field(default=None, repr=False)
    note: str | None = None

    @property
    def n_rows(self) -> int:
        """The number of rows in the window."""
        return len(self.positions)

    @property
    def is_drift(self) -> bool:
        """Whether the window was tested and drifted."""
        return self.result is not None and self.result.is_drift

    @property
    def is_alarm(self) -> bool:
        """``is_drift`` or, with ``alarm_on="harm"``, whether it raised an alarm for that."""
        return self.result is not None and self.result.is_alarm

    @property
    def status(self) -> str:
        """One of "drift", "small drift" (below ``min_effect``), "no drift", "reference" and "skipped".

        With ``alarm_on="harm"``, an alarm is "harm" or "possible harm", and any other drift is "drift only".
        """
        if self.result is None:
            return "reference" if self.is_reference else "skipped"
        if (impact := self.result.impact) and self.result.alarm_on == "harm" and (self.is_alarm or self.is_drift):
            return "harm" if impact.is_harmful else "possible harm" if self.is_alarm else "drift only"
        return "drift" if self.is_drift else "small drift" if self.result.is_significant else "no drift"

    @property
    def columns(self) -> list[str]:
        """Up to three columns that are most involved, if there is drift."""
        return most_involved(self.result)[:3] if self.result and self.is_drift else []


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
    _calendar_columns: list[str] = field(default_factory=list, repr=False)

    @property
    def level(self) -> float:
        """The level to which each window's p-value is held."""
        return self.alpha / self.horizon

    @property
    def given(self) -> tuple[str, ...]:
        """The names of the contexts within which each window was compared."""
        return next((window.result.given for window in self.windows if window.result), ())

    @property
    def usual_variation(self) -> bool:
        """Whether only drift beyond the variation between the reference's windows raised an alarm."""
        return any(window.result.reference_windows for window in self.windows if window.result)

    @property
    def tested(self) -> list[Window]:
        """The windows that have a result, in time order."""
        return [window for window in self.windows if window.result is not None]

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
        """Whether any window raised an alarm."""
        return bool(self.alarms)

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

    def _record(self, window: Window) -> dict[str, Any]:
        return {
            **{name: getattr(window, name) for name in ("number", "label", "start", "end", "n_rows", "status")},
            "is_drift": window.is_drift,
            **{name: getattr(window.result, name, None) for name in ("p_value", "effect_size", "n_permutations")},
            "columns": window.columns,
            "note": window.note,
            "drifted_columns": window.result.column_tests.drifted if window.result and window.is_drift else [],
            "diagnoses": [diagnosis.to_dict() for diagnosis in window.result.diagnoses] if window.result else [],
            "drifted_segments": [s.to_dict() for s in window.result.segments if s.is_drift]
            if window.result and window.is_drift
            else [],
            "is_alarm": window.is_alarm,
            "impact": window.result.impact.to_dict() if window.result and window.result.impact else None,
            "unmatched_rows": window.result.unmatched_rows[1] if window.result else 0,
        }

    def _region_record(self, region: TrackedRegion) -> dict[str, Any]:
        names = ["number", "name", "window", "found_in", "began", "trend", "reference_share", "shares"]
        return {
            **{name: to_plain(getattr(region, name)) for name in names},
            "summary": describe_region(region, self),
            "landmark": region.landmark.to_dict(),
        }
