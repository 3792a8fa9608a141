"""A timeline in plain sentences."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import groupby

from mlw_plugins.common.notes import Note, note, prefixed
from mlw_plugins.common.words import counted, printable, share_text
from mlw_plugins.encoding.columns import column_label
from mlw_plugins.explain.basis import Basis
from mlw_plugins.permutation.groups import SERIAL_ROWS
from mlw_plugins.permutation.significance import fewest_permutations
from mlw_plugins.present.columns import most_involved, name_columns
from mlw_plugins.present.findings import range_text
from mlw_plugins.present.impact import CAVEAT, harm_verdict
from mlw_plugins.present.protocols import Region, Timeline, Window
from mlw_plugins.present.segments import context_names

_MOST_LISTED = 5
_FEWEST_FOR_ADVICE = 3
_COUNTS = {"n", "total", "units", "share", "such"}  # The fields in which notes count rows or groups.


def verdicts(result: Timeline) -> tuple[str, str]:
    """With the windows that raised an alarm, and as a headline above charts that show them."""
    tested, basis = counted(len(result.tested), "tested window"), _basis(result)
    subject = "Harm to the model" if _pages_on_harm(result) else "Drift" + " beyond the usual" * bool(basis.n_windows)
    if _pages_on_harm(result) and not all(map(_harm, result.alarms)):
        subject = "Harm or possible harm to the model"
    count = f"{subject} in {len(result.alarms)} of {tested}" if result.alarms else f"No alarm in {tested}"
    count += f", given {context_names(basis.given)}" * bool(basis.given and not _pages_on_harm(result))
    against = "the windows before it" if result.rolling else "a fixed reference"
    return f"{count}{f': {_runs(result.alarms)}' if result.alarms else ''}.", f"{count}, each against {against}"


def narrate(result: Timeline, calendar_columns: Sequence[str]) -> Iterator[str]:
    """The sentences that follow the verdict."""
    drifted = [window for window in result.tested if window.is_drift]
    yield from _model(result)
    if _pages_on_harm(result):
        yield f"The data drifted in {_runs(drifted) or 'no window'}."
    yield from _diagnoses(drifted)
    yield from _segments(drifted)
    yield from (describe_region(region, result) for region in result.regions[:_MOST_LISTED])
    if columns := Counter(name for window in drifted if window.result for name in most_involved(window.result)):
        yield name_columns(name for name, _ in columns.most_common())
    if calendar_columns:
        yield note("calendar-columns", "{hint}", "Leave them out with {exclude}.", hint=calendar_hint(calendar_columns))
    if small := [window for window in result.windows if window.status == "small drift"]:
        yield note("small-drift", "The drift is real but small, below {min_effect:name}, in {runs}.", runs=_runs(small))
    if skipped := [window for window in result.windows if window.status == "skipped"]:
        yield prefixed(f"Not tested: {_runs(skipped)}. For {skipped[-1].label}: ", skipped[-1].note or "")
    if result.accepted:
        yield f"Accepted as usual: {_runs([result.windows[number] for number in result.accepted])}."
    yield from _advice(result)
    yield f"Each p-value is held to {result.level:.2g}. {promise(result)}"


def _basis(result: Timeline) -> Basis:
    return next((window.result._basis for window in result.windows if window.result), Basis())


def _pages_on_harm(result: Timeline) -> bool:
    return any(window.result.alarm_on == "harm" for window in result.tested if window.result)


def _harm(window: Window) -> bool | None:
    return window.result.impact.is_harmful if window.result and window.result.impact else None


def _model(result: Timeline) -> Iterator[str]:
    """The windows of each verdict on the model, and the latest figures."""
    impacts = {window: window.result.impact for window in result.tested if window.result and window.result.impact}
    if not impacts:
        return
    for verdict, lead in ((True, "The model is harmed in"), (None, "Harm can be neither shown nor ruled out in")):
        windows = [window for window in impacts if _harm(window) is verdict]
        if windows and not (_pages_on_harm(result) and windows == list(result.alarms) and verdict):
            yield f"{lead} {_runs(windows)}."
    latest = list(impacts)[-1]
    yield f"In {latest.label}: {harm_verdict(impacts[latest])}"
    if changed := [window for window, each in impacts.items() if (each.relation_p_value or 1) <= each.alpha]:
        yield f"The relation between features and target has changed in {_runs(changed)}."
    if estimated := [window for window, impact in impacts.items() if impact.realised_interval is None]:
        yield f"The verdict is an estimate in {_runs(estimated)}. {CAVEAT}"


def _advice(result: Timeline) -> Iterator[str]:
    """An alarm that is nearly always on pages no one."""
    if (
        _pages_on_harm(result)
        or len(result.alarms) < _FEWEST_FOR_ADVICE
        or 2 * len(result.alarms) <= len(result.tested)
    ):
        return
    if _basis(result).n_windows:
        cure = "If the change is the new normal, add a window that shows it with {accept}."
        yield note("mostly-alarms", "Most windows alarm, and none that did has become usual by itself.", cure)
        return
    fewest = fewest_permutations(result.alpha)
    cause = "Most windows alarm, so some drift may be normal for this data."
    cure = f"To alarm only on more than that, use {{usual_variation=True}} with at least {fewest:,} reference windows."
    yield note("mostly-alarms", cause, cure)


def _segments(alarms: Sequence[Window]) -> Iterator[str]:
    """The contexts that drifted most often."""
    found: dict[str, list[Window]] = {}
    for window in alarms:
        for segment in window.result.segments if window.result and len(window.result.segments) > 1 else ():
            if segment.is_drift and segment.context:
                found.setdefault(segment.name, []).append(window)
    for name in sorted(found, key=lambda name: -len(found[name]))[:_MOST_LISTED]:
        yield printable(f"Drift where {name}: {_runs(found[name])}.")
    if len(found) > _MOST_LISTED:
        yield f"The windows' results hold {counted(len(found) - _MOST_LISTED, 'more segment')} with drift."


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
    if (basis := _basis(result)).n_windows:
        where = f"any of {result.horizon:,}" if result.horizon > 1 else "each"
        return (
            f"If a {basis.unit} is like those of its reference, with no trend or season that they lack, the chance of "
            f"a false alarm in {where} is at most {result.alpha:g}."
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
    before = f"{share_text(region.reference_share)} of the reference" + " at the same mix" * bool(_basis(result).given)
    if ends := region.landmark.usual_range:
        before = f"{range_text(ends)} in {region.landmark._basis.windows}"
    return printable(
        f"Region {region.number} ({region.name}) was found in {counted(len(region.found_in), 'window')}. "
        f"Its {course(region, result)}: "
        f"{before}, {shares}."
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
