"""What is normal at one point of a job's timeline: the reference, its columns, and the number of rows."""

from dataclasses import dataclass, field

from mlw_plugins.jobs.calendar import time_at
from mlw_plugins.jobs.config import Config, short_hash
from mlw_plugins.jobs.entries import Entry, StoredWindow
from mlw_plugins.jobs.feeds.base import Period
from mlw_plugins.jobs.outages import Volume, column_outages, copied
from mlw_plugins.jobs.profiles import Profile
from mlw_plugins.jobs.rows import SeparateReference
from mlw_plugins.results.timeline import Outage


@dataclass
class Normal:
    config: Config
    separate: SeparateReference | None
    members: list[tuple[Period, Entry]] = field(default_factory=list)  # The windows in the reference.
    previous: Entry | None = None

    def __post_init__(self) -> None:
        self.volume = Volume(self.config)
        self._n_leading = self.config.reference if isinstance(self.config.reference, int) else 0
        self._to_lead = self._n_leading

    @property
    def is_forming(self) -> bool:
        """Whether the next window only serves as the reference."""
        return self._to_lead > 0

    @property
    def periods(self) -> list[Period]:
        return [period for period, _ in self.members]

    @property
    def profiles(self) -> list[Profile]:
        """The reference's, the oldest first."""
        own = [entry.profile for _, entry in self.members if entry.profile]
        return [self.separate.profile, *own] if self.separate else own

    @property
    def n_rows(self) -> int:
        return sum(period.n_rows for period in self.periods) + (self.separate.source.n_rows if self.separate else 0)

    def key(self, entry: Entry) -> str:
        """It stands for all that a window's test depends on."""
        versions = [self.separate and self.separate.version, *(member.version for _, member in self.members)]
        return short_hash([self.config.settings, entry.version, versions])

    def outages(self, period: Period, entry: Entry) -> list[Outage]:
        found = [self.volume.outage(time_at(period.start, self.config), period.n_rows)]
        if entry.profile and self.previous:
            found.append(copied(entry.profile, self.previous.profile, self.previous.label))
        if entry.profile and self.profiles:
            found += column_outages(entry.profile, self.profiles[-1], self.config)
        return list(filter(None, found))

    def lead(self, period: Period, entry: Entry) -> bool:
        """Take in a window while the reference forms, which begins at the first with enough rows. Return if it has."""
        if entry.profile or self._to_lead < self._n_leading:
            self._to_lead -= 1
            self.volume.learn(time_at(period.start, self.config), period.n_rows)
            self.members += [(period, entry)] if entry.profile or not self.config.options.is_usual else []
        self.previous = entry
        return self._to_lead < self._n_leading

    def follow(self, period: Period, window: StoredWindow, outages: list[Outage]) -> None:
        """Take in a later window. ``outages`` are its own, even if it was accepted."""
        entry, is_usual = window.entry, self.config.options.is_usual
        if entry.is_accepted and any(outage.kind in ("missing", "small") for outage in outages):
            self.volume = Volume(self.config)
        if entry.is_accepted or not any(outage.kind in ("missing", "small") for outage in outages):
            self.volume.learn(window.start, period.n_rows)
        if entry.is_accepted and entry.profile and not is_usual and not (self.previous and self.previous.is_accepted):
            self.members, self.separate = [], None
        is_calm = not (outages or (is_usual and (window.is_drift or window.is_alarm)))
        if entry.profile and (entry.is_accepted or (self.config.rolling and is_calm and window.is_tested)):
            self.members.append((period, entry))
            del self.members[: -self._n_leading if self.config.rolling else 0]
        self.previous = entry
