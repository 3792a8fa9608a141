"""Which stored windows a run hashes again, to see whether their rows have been rewritten."""

from collections.abc import Mapping
from itertools import pairwise
from statistics import median

import numpy as np
import pandas as pd

from mlw_plugins.jobs.calendar import Calendar, lay_out
from mlw_plugins.jobs.config import Config
from mlw_plugins.jobs.feeds.base import Feed, Period
from mlw_plugins.timeline.store import Entry, Store

_FEW_ROWS = 200_000  # All of so many take about as long to hash as one window takes to test.
_RECENT_WINDOWS, _RECENT_SECONDS = 2, 2 * 86_400
_OLDER_WINDOWS, _MOST_TROUBLED = 2, 7


def surveyed(feed: Feed, store: Store, now: pd.Timestamp, config: Config, checks_all: bool) -> Calendar:
    """A rewrite seldom stops at one window. So if an older one has changed, or any has shrunk, all are checked."""
    entries, oldest = store.entries, store.record("job", "oldest", 0)
    names = sorted(entries, key=int)
    if config.recheck:  # One more is surveyed, since the first with rows may lose them as they expire.
        skipped = [] if checks_all else names[: -config.recheck]
        return lay_out(feed.survey(_periods(names, skipped[:-1], entries)), entries, {*skipped}, now, config)
    model = config.plan.options.model
    if feed.scans_rows and not (checks_all or (model and model.target)):  # Labels may come at any time.
        live = {name: entries[name] for name in names if int(name) >= oldest}
        if sum(entry.n_rows for entry in live.values()) > _FEW_ROWS:
            usual, older = _checked(live, now)
            skipped = [name for name in names if name not in usual and name not in older]
            calendar = lay_out(feed.survey(_periods(names, skipped, entries)), entries, {*skipped}, now, config)
            if not any(
                (
                    span.is_closed
                    or span.n_rows < entry.n_rows
                    or (span.name in older and span.checksum != entry.checksum)
                )
                for span in calendar.spans
                if span.name in usual | older and not (entry := entries[span.name]).rewrite
            ):
                return calendar
    calendar = lay_out(feed.survey(), entries, (), now, config)
    if feed.scans_rows and (held := [int(span.name) for span in calendar.spans if span.n_rows and not span.is_closed]):
        store.put("job", "oldest", held[0])
    return calendar


def _checked(entries: Mapping[str, Entry], now: pd.Timestamp) -> tuple[set[str], set[str]]:
    """The recent windows and those that may be mended; and a few of the others, which change from run to run."""
    names, size = [*entries], median(entry.n_rows for entry in entries.values())
    recent = {*names[-_RECENT_WINDOWS:], *(name for name in names if int(name) > int(names[-1]) - _RECENT_SECONDS)}
    troubled = [name for name, entry in entries.items() if entry.signs][-_MOST_TROUBLED:]
    usual = {*recent, *troubled, *(name for name, own in entries.items() if own.rewrite or 2 * own.n_rows < size)}
    others = np.random.default_rng(abs(int(now.timestamp()))).permutation([name for name in names if name not in usual])
    return usual, {*others[:_OLDER_WINDOWS].tolist()}


def _periods(names: list[str], chosen: list[str], entries: Mapping[str, Entry]) -> list[Period]:
    ends = dict(pairwise(names))
    return [Period(int(name), int(ends[name]), entries[name].n_rows) for name in chosen if name in ends]
