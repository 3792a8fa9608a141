"""A timeline in plain sentences."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import groupby

from mlw_plugins.common.notes import Note, note, prefixed
from mlw_plugins.common.words import counted, printable, share_text
from mlw_plugins.encoding.columns import column_label
from mlw_plugins.permutation.groups import SERIAL_ROWS
from mlw_plugins.present.columns import most_involved, name_columns
from mlw_plugins.present.protocols import Region, Timeline, Window

_MOST_LISTED = 5
_COUNTS = {"n", "total", "units"}  # The fields in which notes count rows or groups.


def verdicts(result: Timeline) -> tuple[str, str]:
    """With the windows that raised an alarm, and as a headline above charts that show them."""
    tested = counted(len(result.tested), "tested window")
    count = f"Drift in {len(result.alarms)} of {tested}" if result.alarms else f"No alarm in {tested}"
    against = "the windows before it" if result.rolling else "a fixed reference"
    return f"{count}{f': {_runs(result.alarms)}' if result.alarms else ''}.", f"{count}, each against {against}"


def narrate(result: Timeline, calendar_columns: Sequence[str]) -> Iterator[str]:
    """The sentences that follow the verdict."""
    yield from _diagnoses(result.alarms)
    yield from (describe_region(region, result) for region in result.regions[:_MOST_LISTED])
    if columns := Counter(name for window in result.alarms if window.result for name in most_involved(window.result)):
        yield name_columns(name for name, _ in columns.most_common())
    if calendar_columns:
        yield note("calendar-columns", "{hint}", "Leave them out with {exclude}.", hint=calendar_hint(calendar_columns))
    if small := [window for window in result.windows if window.status == "small drift"]:
        yield note("small-drift", "The drift is real but small, below {min_effect:name}, in {runs}.", runs=_runs(small))
    if skipped := [window for window in result.windows if window.status == "skipped"]:
        yield prefixed(f"Not tested: {_runs(skipped)}. For {skipped[-1].label}: ", skipped[-1].note or "")
    yield f"Each p-value is held to {result.level:.2g}. {promise(result)}"


def _diagnoses(alarms: Sequence[Window]) -> Iterator[str]:
    """Each fault once, with its windows and its latest figures. The latest faults come first."""
    faults: dict[Hashable, dict[Window, str]] = {}
    for window in reversed(alarms):
        for found in window.result.diagnoses if window.result else ():
            faults.setdefault((found.kind, found.columns, found.where_column), {}).setdefault(window, found.summary())
    for texts in list(faults.values())[:_MOST_LISTED]:
        windows = list(texts)[::-1]
        figures = f", with the figures of {windows[-1].label}" if len(windows) > 1 else ""
        yield f"In {_runs(windows)}{figures}: {texts[windows[-1]]}"
    if len(faults) > _MOST_LISTED:
        yield f"The windows' results hold {counted(len(faults) - _MOST_LISTED, 'more fault')}."


def promise(result: Timeline) -> str:
    """What the correction guarantees, and on what condition."""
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
    tested = [window for window in windows if window.result]
    kinds: dict[Hashable, dict[Window, str]] = {}
    for window in tested:
        for text in window.result.warnings if window.result else ():
            kinds.setdefault(_without_counts(text), {})[window] = text
    notes = []
    for texts in kinds.values():
        where, last = "every tested window" if len(texts) == len(tested) > 1 else _runs(list(texts)), [*texts][-1]
        figures = f", with the figures of {last.label}" if len(set(texts.values())) > 1 else ""
        notes.append(prefixed(f"In {where}{figures}: ", texts[last]))
    return notes


def _without_counts(text: str) -> Hashable:
    if not isinstance(text, Note) or _COUNTS.isdisjoint(text.fields):
        return text
    return text.code, *(value for name, value in text.fields.items() if name not in _COUNTS)


def course(region: Region, result: Timeline) -> str:
    """When a region's drift began, and what it does in the last tested window."""
    began, last = result.windows[region.began].label, result.tested[-1].label
    endings = {"new": " and is new", "gone": f" and is gone in {last}"}
    return f"drift began in {began}" + endings.get(region.trend, f", and the gap is {region.trend} in {last}")


def describe_region(region: Region, result: Timeline) -> str:
    last, first_found = result.tested[-1], result.windows[region.found_in[0]]
    shown = dict.fromkeys([first_found, result.windows[region.window], last])
    shares = ", ".join(f"{share_text(region.shares[window.number])} of {window.label}" for window in shown)
    return printable(
        f"Region {region.number} ({region.name}) was found in {counted(len(region.found_in), 'window')}. "
        f"Its {course(region, result)}: "
        f"{share_text(region.reference_share)} of the reference, {shares}."
    )


def _runs(windows: Sequence[Window]) -> str:
    """Labels, with consecutive windows as one range."""
    runs = [[window for _, window in run] for _, run in groupby(enumerate(windows), lambda at: at[1].number - at[0])]
    more = sum(map(len, runs[_MOST_LISTED:]))
    return ", ".join(map(_range, runs[:_MOST_LISTED])) + (f" and {more} more" if more else "")


def _range(run: Sequence[Window]) -> str:
    if isinstance(run[0].start, int):
        return f"rows {run[0].start}-{run[-1].end - 1}"
    return run[0].label if len(run) == 1 else f"{run[0].label} to {run[-1].label}"
