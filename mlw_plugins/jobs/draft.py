"""A first file for a job, with the settings that suit some data."""

import math
import os
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlw_plugins.common.errors import InputError, bad_value
from mlw_plugins.common.words import counted
from mlw_plugins.history.history import FIRST_WINDOWS
from mlw_plugins.jobs.keys import toml_value
from mlw_plugins.sources.base import Source
from mlw_plugins.sources.names import match_columns
from mlw_plugins.sources.samples import Sample, open_sample
from mlw_plugins.sources.windows.calendar_columns import calendar_columns
from mlw_plugins.sources.windows.clock import Clock
from mlw_plugins.sources.windows.cutting import Cut, Length, cut_rows, period_borders, read_length
from mlw_plugins.timeline.volume import Volume

_MIN_ROWS = 10
_LONGEST_LAG = pd.Timedelta(weeks=1)  # Beyond it the data is an old export, or its feed has stopped.
_MOST_CHECKED = 200  # Columns.

_TEMPLATE = """\
# Run it with `mlw-drift run {file}`. Paths are relative to this file, and ${{NAME}} is an environment variable.
name = {name}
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

# [[alerts]]
# url = "${{WEBHOOK_URL}}"
# format = "slack"  # Or "json".
"""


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
    sample, path = open_sample(data, "the data", None), Path(path)
    if window.isdecimal():
        raise bad_value("window", window, "A job needs a period, such as 'day' or 'week'.")
    clock = Clock(read_length(window), time, time_format, timezone, _MIN_ROWS, True)
    times = clock.read(sample)[0]
    cuts = cut_rows(sample.n_rows, times, clock.length, False)
    assert isinstance(times, pd.DatetimeIndex)
    timezone = timezone or (getattr(times.tz, "key", None) or getattr(times.tz, "zone", None))
    now = pd.Timestamp.now(times.tz or "UTC").tz_convert(times.tz)
    finished = [cut for cut in cuts if cut.end <= now]
    reference, options = _plan(finished, clock.length.word)
    if exclude := _calendar(sample, time, times, finished):
        options.append(f"exclude = {toml_value(exclude)}  # The time alone sets these, so they are bound to drift.")
    windows = {"time": time, "window": window, "time_format": time_format, "timezone": timezone}
    return _TEMPLATE.format(
        file=toml_value(path.name)[1:-1],
        name=toml_value(
            path.stem if path.stem != "job" or "path" not in source else Path(source["path"]).name.split(".")[0]
        ),
        state=toml_value(f"{path.stem}.state"),
        html=toml_value(f"{path.stem}.html"),
        source=_lines(source),
        windows=_lines(windows),
        delay=_delay(cuts, clock.length, now),
        reference="\n".join(reference),
        options="\n".join(options),
    )


def _delay(cuts: list[Cut], length: Length, now: pd.Timestamp) -> str:
    """The line that waits for a feed which lags: long enough for the first window that it still owes."""
    volume, last = Volume(length), cuts[-1]
    for cut in cuts[:-1]:
        volume.add(cut.start, cut.end, len(cut.positions), "reference")
    outage = volume.judge(last.start, last.end, len(last.positions))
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


def _plan(cuts: list[Cut], word: str) -> tuple[list[str], list[str]]:
    """The lines of the reference, and those of the options."""
    full = np.flatnonzero([len(cut.positions) >= _MIN_ROWS for cut in cuts])
    if len(full) < 2:
        cause = f"The data has {counted(len(full), f'finished {word}')} of at least {_MIN_ROWS} rows"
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


def _calendar(sample: Sample, time: str, times: pd.DatetimeIndex, cuts: list[Cut]) -> list[str]:
    """The columns that spell the time. An hour or a weekday runs its course within a longer window, and stays."""
    head = sample.first_row()
    names = [str(name) for name in head.columns[:_MOST_CHECKED] if name != match_columns(head, [time])[0]]
    table, exact = sample.columns(names, "time"), calendar_columns(sample, names, times)
    fields = [times.year, times.month, times.day]

    def spells_time(name: str) -> bool:
        """A date in another zone than the times' differs from theirs for a part of each day."""
        numbers = pd.to_numeric(table[name], errors="coerce").to_numpy(float, na_value=np.nan)
        return name in exact or any(np.mean(numbers == field) > 0.6 and field.nunique() > 2 for field in fields)

    def recurs(name: str) -> bool:
        return bool(
            np.median([table[name].iloc[cut.positions].nunique() for cut in cuts]) > 0.6 * table[name].nunique()
        )

    return [name for name in names if spells_time(name) and not recurs(name)]


def _lines(table: dict[str, Any]) -> str:
    return "\n".join(f"{key} = {toml_value(value)}" for key, value in table.items() if value is not None)
