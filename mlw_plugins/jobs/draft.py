"""A first file for a job, with the settings that suit some data."""

import math
import os
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mlw_plugins.common.errors import InputError, bad_value
from mlw_plugins.common.notes import worded
from mlw_plugins.common.words import counted, printable
from mlw_plugins.history.history import FIRST_WINDOWS
from mlw_plugins.jobs.keys import spell, toml_value
from mlw_plugins.sources.base import Source
from mlw_plugins.sources.names import match_columns
from mlw_plugins.sources.samples import Sample, open_sample
from mlw_plugins.sources.windows.calendar_columns import calendar_columns
from mlw_plugins.sources.windows.clock import Clock
from mlw_plugins.sources.windows.cutting import Cut, Length, cut_rows, period_borders, read_length
from mlw_plugins.timeline.rows import Span
from mlw_plugins.timeline.volume import Volume

MIN_ROWS = 10
_LONGEST_LAG = pd.Timedelta(weeks=1)  # Beyond it the data is an old export, or its feed has stopped.
_MOST_CHECKED = 200  # Columns.

_HEAD = """\
# Run it with `mlw-drift run {file}`. Paths are relative to this file, and ${{NAME}} is an environment variable.
name = {name}
"""
_ALERTS = """
# [[alerts]]
# url = "${{WEBHOOK_URL}}"
# format = "slack"  # Or "json".
"""
_TABLES = """\
false_pages_per_week = 1  # Over all tables. It sets each test's alpha.
{source}
[outputs]
html = "site"  # A folder, with index.html and a page for each table.
# prometheus_file = "drift.prom"
"""
_TEMPLATE = """\
state = {state}  # What has been tested and told. Keep it between runs.

[source]
{source}

[windows]
{windows}
{delay}

{reference}

[options]
{options}
# given = ["weekday"]  # Contexts whose own mix may change.

# [model]
# prediction = "score"
# target = "label"  # Labels may come late; their windows are then tested again.

[outputs]
html = {html}
# json = "timeline.json"
# prometheus_file = "drift.prom"
"""


class Draft(NamedTuple):
    """One table's lines. Those of ``reference`` are only a comment if it has a history."""

    windows: dict[str, Any]
    delay: list[str]
    reference: list[str]
    options: list[str]


def draft_job(
    path: str | os.PathLike[str],
    data: Source,
    source: dict[str, Any],
    *,
    time: str,
    window: str,
    time_format: str | None = None,
    timezone: str | None = None,
) -> str:
    """Return a commented file for `Job`, to be saved at ``path``. ``source`` is the table that leads to ``data``."""
    sample = open_sample(data, "the data", None)
    clock = Clock(period(window), time, time_format, timezone, MIN_ROWS, True)
    times = clock.read(sample)[0]
    spans = spans_of(cut_rows(sample.n_rows, times, clock.length, False), np.ones(sample.n_rows))
    assert isinstance(times, pd.DatetimeIndex)
    keys = {"time": time, "window": window, "time_format": time_format, "timezone": timezone or zone_of(times) or None}
    return job_text(Path(path), source, drafted(keys, spans, sample, times))


def period(window: str) -> Length:
    if window.isdecimal():
        raise bad_value("window", window, "A job needs a period, such as 'day' or 'week'.")
    return read_length(window)


def zone_of(times: pd.Series | pd.Index) -> str:
    zone = getattr(times.dtype, "tz", None)
    return getattr(zone, "key", None) or getattr(zone, "zone", None) or ""


def spans_of(cuts: Sequence[Cut], weights: np.ndarray) -> list[Span]:
    return [Span("", cut.label, cut.start, cut.end, round(weights[cut.positions].sum())) for cut in cuts]


def drafted(windows: dict[str, Any], spans: list[Span], sample: Sample, times: pd.DatetimeIndex) -> Draft:
    """``sample`` and its ``times`` are all of the table's rows, or random ones."""
    length, now = period(windows["window"]), pd.Timestamp.now(times.tz or "UTC").tz_convert(times.tz)
    finished = [span for span in spans if span.end <= now]
    reference, options = _plan(finished, length.word)
    if exclude := _calendar(sample, windows["time"], times, finished):
        options.append(f"exclude = {toml_value(exclude)}  # The time alone sets these, so they are bound to drift.")
    return Draft(windows, _delay(spans, length, now).splitlines(), reference, options)


def job_text(path: Path, source: dict[str, Any], draft: Draft) -> str:
    return (_HEAD + _TEMPLATE + _ALERTS).format(
        **_naming(path, source),
        state=toml_value(f"{path.stem}.state"),
        html=toml_value(f"{path.stem}.html"),
        source=_lines(source),
        windows=_lines(draft.windows),
        **{name: "\n".join(getattr(draft, name)) for name in ("delay", "reference", "options")},
    )


def tables_text(
    path: Path, source: dict[str, Any], drafts: Mapping[str, tuple[dict[str, Any], Draft]], skipped: Mapping[str, str]
) -> str:
    """``source`` holds the keys that all share, and each of the ``drafts`` comes with its own."""
    shared = f"\n[source]\n{_lines(source)}\n" * bool(source)
    lines = [(_HEAD + _TABLES + _ALERTS).format(**_naming(path, source), source=shared)]
    lines += [f"# Skipped {printable(name)}: {printable(worded(cause, spell))}" for name, cause in skipped.items()]
    for name, (own, draft) in drafts.items():
        lines += [
            "",
            "[[tables]]",
            f"name = {toml_value(name)}",
            *(f"source.{line}" for line in _lines(own).splitlines()),
        ]
        for table, settings in (
            ("windows", [*_lines(draft.windows).splitlines(), *draft.delay]),
            ("reference", draft.reference),
            ("options", draft.options),
        ):
            kept = (
                line for line in settings if not line.startswith(("[", "alpha =", "# delay", "# rolling", "# usual"))
            )
            lines += [line if line.startswith("#") else f"{table}.{line}" for line in kept]
    return "\n".join(lines) + "\n"


def _naming(path: Path, source: Mapping[str, Any]) -> dict[str, str]:
    name = path.stem if path.stem != "job" or "path" not in source else Path(source["path"]).name.split(".")[0]
    return {"file": toml_value(path.name)[1:-1], "name": toml_value(name)}


def _delay(cuts: list[Span], length: Length, now: pd.Timestamp) -> str:
    """The line that waits for a feed which lags: long enough for the first window that it still owes."""
    volume, last = Volume(length), cuts[-1]
    for cut in cuts[:-1]:
        volume.add(cut.start, cut.end, cut.n_rows, "reference")
    outage = volume.judge(last.start, last.end, last.n_rows)
    later = pairwise(period_borders(last.end, last.end + 2 * _LONGEST_LAG, length))
    owed = last.end if outage and outage.kind == "small" else next((b for a, b in later if volume.expects(a, b)), now)
    meaning = "How long after its end a window is taken to be complete."
    unused = f'# delay = "2h"  # {meaning}'
    if now <= owed:
        return unused
    if now - owed > _LONGEST_LAG:
        return f"# The data ends in {last.label}, so today it is stale. `run --now` replays the past.\n{unused}"
    unit, seconds = ("h", 3600) if length.unit == "seconds" else ("d", 86_400)
    return f'delay = "{math.ceil((now - owed).total_seconds() / seconds)}{unit}"  # {meaning} The data lags that much.'


def _plan(cuts: list[Span], word: str) -> tuple[list[str], list[str]]:
    """The lines of the reference, and those of the options."""
    full = np.flatnonzero([cut.n_rows >= MIN_ROWS for cut in cuts])
    if len(full) < 2:
        cause = f"The data has {counted(len(full), f'finished {word}')} of at least {MIN_ROWS} rows"
        raise InputError(f"{cause}, and a job needs one as its reference and one to test. Use another window.")
    has = f"# The data has {counted(len(full), word)} with enough rows."
    if len(full) >= FIRST_WINDOWS:
        return [f"{has} From the eighth, each is judged against all before it."], [
            f"usual_variation = true  # Alarm only on a {word} that is unlike any before it.",
            f"alpha = 0.01  # About the chance of a false alarm in each {word}.",
        ]
    last = full[max(1, len(full) // 3) - 1]
    return [
        "[reference]",
        f"{has} Those from {cuts[full[0]].label} to {cuts[last].label} are taken as normal.",
        f"windows = {last - full[0] + 1}",
        "# rolling = true  # Follow slow change: compare each window with those just before it.",
    ], [
        "min_effect = 0.1  # Real data always drifts a little, so alarm only if a tenth of the rows changed.",
        f"# usual_variation = true  # From {FIRST_WINDOWS} {word}s on, use this, and no min_effect or [reference].",
    ]


def _calendar(sample: Sample, time: str, times: pd.DatetimeIndex, cuts: list[Span]) -> list[str]:
    """The columns that spell the time. An hour or a weekday runs its course within a longer window, and stays."""
    head = sample.first_row()
    names = [str(name) for name in head.columns[:_MOST_CHECKED] if name != match_columns(head, [time])[0]]
    table, exact = sample.columns(names, "time"), calendar_columns(sample, names, times)
    windows = pd.DatetimeIndex([cut.start for cut in cuts]).searchsorted(times, side="right")
    fields = [times.year, times.month, times.day]

    def spells_time(name: str) -> bool:
        """A date in another zone than the times' differs from theirs for a part of each day."""
        numbers = pd.to_numeric(table[name], errors="coerce").to_numpy(float, na_value=np.nan)
        return name in exact or any(np.mean(numbers == field) > 0.6 and field.nunique() > 2 for field in fields)

    def recurs(name: str) -> bool:
        return bool(table[name].groupby(windows).nunique().median() > 0.6 * table[name].nunique())

    return [name for name in names if spells_time(name) and not recurs(name)]


def _lines(table: dict[str, Any]) -> str:
    return "\n".join(f"{key} = {toml_value(value)}" for key, value in table.items() if value is not None)
