"""What `monitor` returns."""

import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pandas as pd

from mlw_plugins.common.plain import to_plain
from mlw_plugins.methods import Method
from mlw_plugins.methods.usual import BeyondUsual
from mlw_plugins.present.narration import describe_region
from mlw_plugins.present.pages.timeline import timeline_page
from mlw_plugins.present.plots.timeline import plot_timeline
from mlw_plugins.present.timeline import timeline_view
from mlw_plugins.present.view import Spell, View
from mlw_plugins.results.incident import Incident
from mlw_plugins.results.window import Outage, TrackedRegion, Window
from mlw_plugins.storage.atomic import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DICT_FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class Run:
    """How a job's runs have gone. ``path`` is its file, and after ``due`` another good run is overdue."""

    path: str
    succeeded: pd.Timestamp | None = None
    due: pd.Timestamp | None = None
    failed: pd.Timestamp | None = None
    failure: str | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class MonitorResult:
    """Every window's verdict, the incidents, and the regions that drifted.

    Attributes
    ----------
    windows, regions
        Each `Window` in time order, and each `TrackedRegion`, the strongest first.
    incidents
        An `Incident` for each cause of alarms, the oldest first.
    alpha, horizon
        Without drift, and for independent rows or groups, the chance of any alarm in ``horizon`` tested
        windows is at most ``alpha``.
    rolling
        Whether each window was compared with the ones just before it.
    accepted
        The numbers of the windows that the user added to what is usual.
    stale, undated
        The `Outage` if rows have stopped arriving for a `Job`; and that if many fall in no window.
    run
        In a `Job`, when it last ``succeeded`` and, if it has since, when it ``failed`` and its ``failure``.
    warnings
        Rows left out, columns that only spell the time, and the tests' own warnings, each with its windows.
    """

    method: Method | BeyondUsual
    alpha: float
    horizon: int
    rolling: bool
    windows: list[Window] = field(repr=False)
    regions: list[TrackedRegion]
    warnings: list[str]
    incidents: list[Incident] = field(default_factory=list)
    accepted: list[int] = field(default_factory=list, repr=False)
    stale: Outage | None = field(default=None, repr=False)
    undated: Outage | None = field(default=None, repr=False)
    run: Run | None = field(default=None, repr=False)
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
        """Whether any window raised an alarm, or the data is stale or undated."""
        return bool(self.alarms or self.stale or self.undated)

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
            "undated",
        ]
        return {
            "format_version": DICT_FORMAT,
            "method": {"name": self.method.name, **to_plain(self.method)},
            "summary": self.summary(),
            **{name: to_plain(getattr(self, name)) for name in names},
            "windows": [to_plain(self._record(window)) for window in self.windows],
            "incidents": [incident.to_dict() for incident in self.incidents],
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
