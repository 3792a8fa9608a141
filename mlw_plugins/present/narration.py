"""A timeline in plain sentences."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from mlw_plugins.common.notes import Note, note, prefixed
from mlw_plugins.common.words import counted, printable, share_text
from mlw_plugins.encoding.columns import column_label
from mlw_plugins.explain.basis import Basis
from mlw_plugins.permutation.groups import SERIAL_ROWS
from mlw_plugins.present.columns import name_columns
from mlw_plugins.present.digest import digests
from mlw_plugins.present.findings import range_text
from mlw_plugins.present.impact import CAVEAT
from mlw_plugins.present.segments import context_names

if TYPE_CHECKING:
    from mlw_plugins.results.timeline import MonitorResult
    from mlw_plugins.results.window import TrackedRegion, Window

_MOST_LISTED = 5
_MODEL_ALARM = "Drift, harm or possible harm to the model"
_FEWEST_FOR_ADVICE = 3
_COUNTS = {"n", "total", "units", "share", "such"}  # The fields in which notes count rows or groups.


def verdicts(result: MonitorResult) -> tuple[str, str]:
    """With the windows that raised an alarm, and as a headline above charts that show them."""
    tested, basis, alarms = counted(len(result.tested), "tested window"), _basis(result), _test_alarms(result)
    subject = "Harm to the model" if _pages_on_harm(result) else "Drift" + " beyond the usual" * bool(basis.n_windows)
    if _pages_on_harm(result) and not all(digest.is_harmful for digest in digests(alarms).values()):
        subject = "Harm or possible harm to the model"
    elif not _pages_on_harm(result) and (harmed := [w for w, each in digests(alarms).items() if not each.is_drift]):
        subject = "Harm to the model" if harmed == alarms else f"{subject} or harm to the model"
        subject = subject if all(window._digest and window._digest.is_harmful for window in harmed) else _MODEL_ALARM
    broken = [window for window in result.windows if window.outages]
    quiet = f"No {subject.lower()}" if broken or result.stale or result.undated else "No alarm"
    count = f"{subject} in {len(alarms)} of {tested}" if alarms else f"{quiet} in {tested}"
    if not alarms and any(digest.is_alarm for digest in digests(result.tested).values()):
        count += ", but for what was accepted"
    count += f", given {context_names(basis.given)}" * bool(basis.given and not _pages_on_harm(result))
    against = "the windows before it" if result.rolling else "a fixed reference"
    outages = f" An outage in {counted(len(broken), 'window')}: {runs(broken)}." * bool(broken)
    return f"{count}{f': {runs(alarms)}' if alarms else ''}.{outages}", f"{count}, each against {against}"


def latest(result: MonitorResult) -> tuple[str, str]:
    """How things stand now, and its tone."""
    window, current = result.windows[-1], [incident for incident in result.incidents if incident._is_current]
    if result.stale and any(incident.kind == "stale" for incident in current):
        return "Alarm: the data is stale.", "alarm"
    if current and not window.is_alarm:
        count = counted(len(current), "incident")
        return f"Alarm: {count} {'is' if len(current) == 1 else 'are'} still open, since {current[0].opened}.", "alarm"
    if not current and (muted := sum(incident.status == "muted" for incident in result.incidents)):
        return f"No alarm in {window.label}, but for {counted(muted, 'muted incident')}.", "caution"
    if window.is_alarm and (current or not result.run):
        causes = [window.status] if not window.outages else ["an outage", *["drift"] * window.is_drift]
        return f"Alarm in {window.label}: {' and '.join(causes)}.", "alarm"
    if window._digest is None:
        return f"{window.label} was not tested.", "caution"
    reasons = {
        "accepted": ", whose alarm was accepted or dismissed",
        "small drift": ": its drift is small",
        "drift only": ": it drifted, but harm to the model is not shown",
    }
    return f"No alarm in {window.label}{reasons.get(window.status, '')}.", "quiet"


def narrate(result: MonitorResult, calendar_columns: Sequence[str]) -> Iterator[str]:
    """The sentences that follow the verdict."""
    drifted = [window for window in result.tested if window.is_drift]
    yield from _outages(result)
    yield from _model(result)
    if _pages_on_harm(result):
        yield f"The data drifted in {runs(drifted) or 'no window'}."
    yield from _diagnoses(drifted)
    yield from _segments(drifted)
    yield from (describe_region(region, result) for region in result.regions[:_MOST_LISTED])
    if columns := Counter(name for digest in digests(drifted).values() for name in digest.involved):
        yield name_columns(name for name, _ in columns.most_common())
    if calendar_columns:
        yield note("calendar-columns", "{hint}", "Leave them out with {exclude}.", hint=calendar_hint(calendar_columns))
    if small := [window for window in result.windows if window.status == "small drift"]:
        yield note("small-drift", "The drift is real but small, below {min_effect:name}, in {runs}.", runs=runs(small))
    if skipped := [window for window in result.windows if window.status == "skipped"]:
        yield prefixed(f"Not tested: {runs(skipped)}. For {skipped[-1].label}: ", skipped[-1].note or "")
    if result.accepted:
        yield f"Accepted as usual: {runs([result.windows[number] for number in result.accepted])}."
    yield from advice(result)
    yield f"Each p-value is held to {result.level:.2g}. {promise(result)}"


def _basis(result: MonitorResult) -> Basis:
    return next((window._digest.basis for window in result.windows if window._digest), Basis())


def _pages_on_harm(result: MonitorResult) -> bool:
    return next((window._digest.alarm_on == "harm" for window in result.windows[::-1] if window._digest), False)


def _test_alarms(result: MonitorResult) -> list[Window]:
    """As opposed to outages."""
    return [window for window, digest in digests(result.alarms).items() if digest.is_alarm]


def _outages(result: MonitorResult) -> Iterator[str]:
    """Each kind once, with its windows and its latest figures. The latest come first."""
    yield from (outage.message for outage in (result.stale, result.undated) if outage)
    kinds: dict[Hashable, dict[Window, str]] = {}
    for window in reversed(result.windows):
        for outage in window.outages:
            kinds.setdefault((outage.kind, outage.column), {})[window] = outage.message
    for texts in list(kinds.values())[:_MOST_LISTED]:
        windows = list(texts)[::-1]
        figures = f", with the figures of {windows[-1].label}" if len(set(texts.values())) > 1 else ""
        yield prefixed(f"In {runs(windows)}{figures}: ", texts[windows[-1]])
    if len(kinds) > _MOST_LISTED:
        yield f"The windows hold {counted(len(kinds) - _MOST_LISTED, 'more outage')}."


def _model(result: MonitorResult) -> Iterator[str]:
    """The windows of each verdict on the model, and the latest figures."""
    tested = digests(result.tested)
    if not (impacts := {window: digest.impact for window, digest in tested.items() if digest.impact}):
        return
    for verdict, lead in ((True, "The model is harmed in"), (None, "Harm can be neither shown nor ruled out in")):
        windows = [window for window, impact in impacts.items() if impact["is_harmful"] is verdict]
        if windows and not (_pages_on_harm(result) and windows == _test_alarms(result) and verdict):
            yield f"{lead} {runs(windows)}."
    if undefined := [window for window, impact in impacts.items() if impact["interval"] is None]:
        yield f"The model's metric is undefined in {runs(undefined)}."
    last = list(impacts)[-1]
    yield f"In {last.label}: {tested[last].harm}"
    if changed := [window for window, each in impacts.items() if (each["relation_p_value"] or 1) <= each["alpha"]]:
        yield f"The relation between features and target has changed in {runs(changed)}."
    if estimated := [
        window for window, impact in impacts.items() if impact["interval"] and not impact["realised_interval"]
    ]:
        yield f"The verdict is an estimate in {runs(estimated)}. {CAVEAT}"


def advice(result: MonitorResult) -> Iterator[str]:
    """An alarm that is nearly always on pages no one."""
    if (
        _pages_on_harm(result)
        or len(_test_alarms(result)) < _FEWEST_FOR_ADVICE
        or 2 * len(_test_alarms(result)) <= len(result.tested)
    ):
        return
    if _basis(result).n_windows:
        cure = "If the change is the new normal, add a window that shows it with {accept}."
        yield note("mostly-alarms", "Most windows alarm, and none that did has become usual by itself.", cure)
        return
    cause = "Most windows alarm, so some drift may be normal for this data."
    cure = "To alarm only on more than that, use {usual_variation=True}, which learns from the first seven windows."
    yield note("mostly-alarms", cause, cure)


def _segments(alarms: Sequence[Window]) -> Iterator[str]:
    """The contexts that drifted most often."""
    found: dict[str, list[Window]] = {}
    for window, digest in digests(alarms).items():
        for segment in digest.drifted_segments if digest.n_segments > 1 else ():
            if segment["context"]:
                found.setdefault(segment["name"], []).append(window)
    for name in sorted(found, key=lambda name: -len(found[name]))[:_MOST_LISTED]:
        yield printable(f"Drift where {name}: {runs(found[name])}.")
    if len(found) > _MOST_LISTED:
        yield f"The windows' results hold {counted(len(found) - _MOST_LISTED, 'more segment')} with drift."


def _diagnoses(alarms: Sequence[Window]) -> Iterator[str]:
    """Each fault once, with its windows and its latest figures. The latest faults come first."""
    faults: dict[Hashable, dict[Window, str]] = {}
    for window, digest in digests(alarms[::-1]).items():
        for found in digest.diagnoses:
            fault = found["kind"], *found["columns"], found["where_column"]
            faults.setdefault(fault, {}).setdefault(window, found["summary"])
    for texts in list(faults.values())[:_MOST_LISTED]:
        windows = list(texts)[::-1]
        figures = f", with the figures of {windows[-1].label}" if len(windows) > 1 else ""
        yield f"In {runs(windows)}{figures}: {texts[windows[-1]]}"
    if len(faults) > _MOST_LISTED:
        yield f"The windows' results hold {counted(len(faults) - _MOST_LISTED, 'more fault')}."


def promise(result: MonitorResult) -> str:
    """What the correction guarantees, and on what condition."""
    if (basis := _basis(result)).n_windows:
        where = f"any of {result.horizon:,}" if result.horizon > 1 else "each"
        return (
            f"If a {basis.unit} is like those of its reference, with no trend or season that they lack, the chance of "
            f"a false alarm in {where} is about {result.alpha:g}."
        )
    is_serial = any(isinstance(text, Note) and text.code == SERIAL_ROWS.code for text in result.warnings)
    return (
        f"If rows or groups are independent, the chance of any false alarm in {counted(result.horizon, 'window')} is "
        f"at most {result.alpha:g}{'; but here consecutive rows resemble each other' * is_serial}."
    )


def calendar_hint(columns: Sequence[str]) -> str:
    return f"Bound to drift, as the time alone sets their values: {', '.join(map(column_label, columns))}."


def calendar_note(columns: Sequence[str]) -> list[str]:
    names = ", ".join(map(repr, columns))
    cause, cure = "Columns that only spell the time hide other drift.", "Leave out {names} with {exclude}."
    return [note("calendar-columns", cause, cure, names=names)] if columns else []


def window_notes(windows: Sequence[Window]) -> list[str]:
    """The tests' warnings, each once and with its windows. Those that differ only in their counts are one."""
    tested = digests(windows)
    kinds: dict[Hashable, dict[Window, str]] = {}
    for window, digest in tested.items():
        for text in digest.warnings:
            kinds.setdefault(_without_counts(text), {})[window] = text
    notes = []
    for texts in kinds.values():
        where, last = "every tested window" if len(texts) == len(tested) > 1 else runs(list(texts)), [*texts][-1]
        figures = f", with the figures of {last.label}" if len(set(texts.values())) > 1 else ""
        notes.append(prefixed(f"In {where}{figures}: ", texts[last]))
    return notes


def _without_counts(text: str) -> Hashable:
    if not isinstance(text, Note) or _COUNTS.isdisjoint(text.fields):
        return text
    return text.code, *(value for name, value in text.fields.items() if name not in _COUNTS)


def course(region: TrackedRegion, result: MonitorResult) -> str:
    """When a region's drift began, and what it does in the last tested window."""
    began, last = result.windows[region.began].label, result.tested[-1].label
    before = [window for window in result.tested if window.number < region.began][-1:]
    if any(window.is_drift and np.isnan(region.shares[window.number]) for window in before):  # A job looks only so far.
        began += " or before"
    endings = {"new": " and is new", "gone": f" and is gone in {last}"}
    return f"drift began in {began}" + endings.get(region.trend, f", and the gap is {region.trend} in {last}")


def describe_region(region: TrackedRegion, result: MonitorResult) -> str:
    last, first_found = result.tested[-1], result.windows[region.found_in[0]]
    shown = dict.fromkeys([first_found, result.windows[region.window], last])
    shares = ", ".join(f"{share_text(region.shares[window.number])} of {window.label}" for window in shown)
    before = f"{share_text(region.reference_share)} of the reference" + " at the same mix" * bool(_basis(result).given)
    if ends := region.landmark.usual_range:
        before = f"usually {range_text(ends)}"
    return printable(
        f"Region {region.number} ({region.name}) was found in {counted(len(region.found_in), 'window')}. "
        f"Its {course(region, result)}: "
        f"{before}, {shares}."
    )


def runs(windows: Sequence[Window]) -> str:
    """Labels, with consecutive windows as one range."""
    groups = [[window for _, window in run] for _, run in groupby(enumerate(windows), lambda at: at[1].number - at[0])]
    more = sum(map(len, groups[_MOST_LISTED:]))
    return ", ".join(map(_range, groups[:_MOST_LISTED])) + (f" and {more} more" if more else "")


def _range(run: Sequence[Window]) -> str:
    if isinstance(run[0].start, int):
        return f"rows {run[0].start}-{run[-1].end - 1}"
    return run[0].label if len(run) == 1 else f"{run[0].label} to {run[-1].label}"
