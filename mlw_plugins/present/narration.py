"""A timeline in plain sentences."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from mlw_plugins.common.notes import note, prefixed
from mlw_plugins.common.words import printable, share_text
from mlw_plugins.encoding.columns import column_label

if TYPE_CHECKING:
    from mlw_plugins.results.timeline import MonitorResult, TrackedRegion, Window

_MOST_LISTED = 5
_COUNTS = re.compile(r"\d[\d,]*(?= (?:of|rows|groups)\b)")


def verdict(result: "MonitorResult") -> str:
    tested = _count(len(result.tested), "tested window")
    return f"Drift in {len(result.alarms)} of {tested}" if result.is_drift else f"No alarm in {tested}"


def narrate(result: "MonitorResult") -> str:
    lines = [f"{verdict(result)}{f': {_runs(result.alarms)}' if result.is_drift else ''}."]
    lines += [describe_region(region, result) for region in result.regions[:_MOST_LISTED]]
    if columns := Counter(name for window in result.alarms for name in window.columns).most_common(3):
        lines.append(f"Most involved: {', '.join(column_label(name) for name, _ in columns)}.")
    if result._calendar_columns:
        lines.append(f"{calendar_hint(result._calendar_columns)} Leave them out with exclude=.")
    if small := [window for window in result.windows if window.status == "small drift"]:
        lines.append(f"The drift is real but small, below min_effect, in {_runs(small)}.")
    if skipped := [window for window in result.windows if window.status == "skipped"]:
        lines.append(f"Not tested: {_runs(skipped)}. For {skipped[-1].label}: {skipped[-1].note}")
    lines.append(f"Each p-value is held to {result.level:.2g}. {promise(result)}")
    return "\n".join(map(printable, lines))


def promise(result: "MonitorResult") -> str:
    """What the correction guarantees, and on what condition."""
    is_serial = any("Consecutive rows resemble" in warning for warning in result.warnings)
    return (
        f"If rows or groups are independent, the chance of any false alarm in {_count(result.horizon, 'window')} is "
        f"at most {result.alpha:g}{'; but here consecutive rows resemble each other' * is_serial}."
    )


def calendar_hint(columns: Sequence[str]) -> str:
    return f"Bound to drift, as the time alone sets their values: {', '.join(map(column_label, columns))}."


def calendar_note(columns: Sequence[str]) -> list[str]:
    names = ", ".join(map(repr, columns))
    cause, cure = "Columns that only spell the time hide other drift.", "Leave out {names} with {exclude}."
    return [note("calendar-columns", cause, cure, names=names)] if columns else []


def window_notes(windows: Sequence["Window"]) -> list[str]:
    """The tests' warnings, each once and with its windows. Those that differ only in their counts are one."""
    tested = [window for window in windows if window.result]
    kinds: dict[str, dict[Window, str]] = {}
    for window in tested:
        for text in window.result.warnings if window.result else ():
            kinds.setdefault(_COUNTS.sub("", text), {})[window] = text
    notes = []
    for texts in kinds.values():
        where, last = "every tested window" if len(texts) == len(tested) > 1 else _runs(list(texts)), [*texts][-1]
        figures = f", with the figures of {last.label}" if len(set(texts.values())) > 1 else ""
        notes.append(prefixed(f"In {where}{figures}: ", texts[last]))
    return notes


def course(region: "TrackedRegion", result: "MonitorResult") -> str:
    """When a region's drift began, and what it does in the last tested window."""
    began, last = result.windows[region.began].label, result.tested[-1].label
    endings = {"new": " and is new", "gone": f" and is gone in {last}"}
    return f"drift began in {began}" + endings.get(region.trend, f", and the gap is {region.trend} in {last}")


def describe_region(region: "TrackedRegion", result: "MonitorResult") -> str:
    last, first_found = result.tested[-1], result.windows[region.found_in[0]]
    shown = dict.fromkeys([first_found, result.windows[region.window], last])
    shares = ", ".join(f"{share_text(region.shares[window.number])} of {window.label}" for window in shown)
    return printable(
        f"Region {region.number} ({region.name}) was found in {_count(len(region.found_in), 'window')}. "
        f"Its {course(region, result)}: "
        f"{share_text(region.reference_share)} of the reference, {shares}."
    )


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _runs(windows: Sequence["Window"]) -> str:
    """Labels, with consecutive windows as one range."""
    runs = [[window for _, window in run] for _, run in groupby(enumerate(windows), lambda at: at[1].number - at[0])]
    more = sum(map(len, runs[_MOST_LISTED:]))
    return ", ".join(map(_range, runs[:_MOST_LISTED])) + (f" and {more} more" if more else "")


def _range(run: Sequence["Window"]) -> str:
    if isinstance(run[0].start, int):
        return f"rows {run[0].start}-{run[-1].end - 1}"
    return run[0].label if len(run) == 1 else f"{run[0].label} to {run[-1].label}"
