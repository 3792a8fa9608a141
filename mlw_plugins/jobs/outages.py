"""Faults in the supply of rows, which no test of their distribution would see."""

from collections import defaultdict, deque
from collections.abc import Iterator
from statistics import median

import pandas as pd

from mlw_plugins.common.words import counted, quoted, share_text
from mlw_plugins.jobs.config import Config
from mlw_plugins.jobs.profiles import Profile
from mlw_plugins.results.timeline import Outage
from mlw_plugins.sources.names import match_columns, match_names

_RECENT, _PEERS = 28, 5  # Windows.
_WELL_FILLED = 0.5  # A sparser column may be empty for a window by chance.


class Volume:
    """How many rows a window usually has. Quiet nights and weekends are expected once they have been seen."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._recent: deque[int] = deque(maxlen=_RECENT)
        self._peers: dict[tuple[int, ...], deque[int]] = defaultdict(lambda: deque(maxlen=_PEERS))

    def learn(self, start: pd.Timestamp, n_rows: int) -> None:
        self._recent.append(n_rows)
        for phase in self._phases(start):
            self._peers[phase].append(n_rows)

    def outage(self, start: pd.Timestamp, n_rows: int) -> Outage | None:
        min_rows = self._config.clock.min_rows
        peers = next(filter(None, map(self._peers.get, self._phases(start))), self._recent)
        usual = round(min(median(peers), median(self._recent))) if self._recent else None
        if usual is not None and usual < min_rows:
            return None
        against = "" if usual is None else f", where about {usual:,} are usual"
        if not n_rows:
            return Outage(kind="missing", message=f"The window has no rows{against}.")
        if n_rows < self._config.min_share * (usual or 0) or (
            n_rows < min_rows and (usual is None or usual >= 2 * min_rows)
        ):
            return Outage(kind="small", message=f"The window has only {counted(n_rows, 'row')}{against}.")
        return None

    def _phases(self, start: pd.Timestamp) -> list[tuple[int, ...]]:
        """Its place in the week and, failing that, in the day."""
        unit, clock = self._config.clock.length.unit, (start.hour, start.minute)
        return {"seconds": [(start.weekday(), *clock), clock], "days": [(start.weekday(),)]}.get(unit, [])


def copied(profile: Profile, earlier: Profile | None, label: str) -> Outage | None:
    if profile.content is None or earlier is None or profile.content != earlier.content:
        return None
    return Outage(kind="stale", message=f"Apart from their times, the window's rows are a copy of those of {label}.")


def column_outages(profile: Profile, usual: Profile, config: Config) -> Iterator[Outage]:
    """For the columns that the test uses, except a model's target, since labels come late."""
    options = config.options
    names = [
        *usual.kinds,
        *(name for name in profile.kinds if name not in match_names(usual.kinds, profile.kinds).values()),
    ]
    needed = match_names(config.needed_columns, names).values()
    chosen = names if options.columns is None else match_names(options.columns, names).values()
    unwatched = {*match_names([*options.exclude, *options.describe], names).values()} - {*needed}
    unwatched |= {
        *match_names([options.model.target] if options.model and options.model.target else [], names).values()
    }
    for name, own in zip(names, match_columns(profile.kinds, names), strict=True):
        if name in unwatched or not (name in chosen or name in needed):
            continue
        before, now = usual.filled.get(name), profile.filled.get(str(own)) if own is not None else None
        if fault := _fault(before, now, usual.kinds.get(name), profile.kinds.get(str(own))):
            yield Outage(kind=fault[0], column=name, message=f"Column {quoted([name])} {fault[1]}.")


def _fault(before: float | None, now: float | None, old_kind: str | None, kind: str | None) -> tuple[str, str] | None:
    """``before`` and ``now`` are the shares of cells that are filled, or None without the column."""
    if now is None:
        return ("lost", "is gone") if before else None
    if before is None:
        return ("new", "is new") if now else None
    if not now and before >= _WELL_FILLED:
        return "lost", f"is empty, where {share_text(before)} of its cells were filled"
    if not before and now >= _WELL_FILLED:
        return "new", f"is new: it was empty, and {share_text(now)} of its cells are now filled"
    return ("retyped", f"holds {kind}, where it held {old_kind}") if kind and old_kind and kind != old_kind else None


def unlike_columns(profile: Profile, other: Profile) -> list[str]:
    """Those that cannot be compared between the two, or whose difference is an outage and so told already."""
    shared = match_names(other.kinds, profile.kinds)
    changed = [
        name
        for name, own in shared.items()
        if _fault(other.filled[name], profile.filled[own], other.kinds[name], profile.kinds[own])
    ]
    lone = [name for name in other.kinds if name not in shared] + [n for n in profile.kinds if n not in shared.values()]
    return [*changed, *lone]
