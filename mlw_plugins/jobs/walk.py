"""One pass over a job's windows, which reads and tests only those whose stored entry is out of date."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from mlw_plugins.common.errors import InputError
from mlw_plugins.common.notes import prefixed
from mlw_plugins.jobs.calendar import Calendar, time_at
from mlw_plugins.jobs.config import Config, short_hash
from mlw_plugins.jobs.entries import Entry, StoredWindow
from mlw_plugins.jobs.feeds.base import Period
from mlw_plugins.jobs.keys import spell
from mlw_plugins.jobs.normal import Normal
from mlw_plugins.jobs.outages import unlike_columns
from mlw_plugins.jobs.profiles import Profile
from mlw_plugins.jobs.regions import Regions, Test
from mlw_plugins.jobs.rows import ExpiredError, Rows
from mlw_plugins.jobs.state import State
from mlw_plugins.permutation.schemes import TooFewError
from mlw_plugins.permutation.windows import check_enough_windows
from mlw_plugins.pipelines.batch import Detector
from mlw_plugins.pipelines.window_plan import Reference, Side, make_detector, too_few_rows
from mlw_plugins.pipelines.windows import corrected
from mlw_plugins.present.digest import Digest
from mlw_plugins.present.pages.timeline import window_html
from mlw_plugins.results.drift import DriftResult
from mlw_plugins.results.timeline import Outage
from mlw_plugins.sources.names import match_names

_LONGEST_RUN_UP = 14  # Windows.
_NO_POSITIONS = np.zeros(0, dtype=np.intp)


class Walk:
    """``renewed`` lists the numbers of the windows that it tested."""

    def __init__(self, config: Config, state: State, calendar: Calendar, rows: Rows, normal: Normal) -> None:
        self._config, self._state, self._calendar, self._rows, self._normal = config, state, calendar, rows, normal
        self._settings = short_hash(config.settings)
        self._prepared: tuple[Any, Reference, Detector] | None = None
        self._drifting: list[Period] = []  # The unbroken run before the window in hand.
        self.regions = Regions(state, config.options)
        self.renewed: list[int] = []

    def windows(self, entries: dict[int, Entry]) -> Iterator[StoredWindow]:
        normal = self._normal
        for number, period in enumerate(self._calendar.periods):
            entry = self._read(period, entries.get(period.start))
            if normal.is_forming:
                is_reference = normal.lead(period, entry)
                cause = None if is_reference else too_few_rows(period.n_rows, 0, self._config.clock.min_rows)
                if (unused := replace(entry, key=None, digest=None, note=cause, is_accepted=False)) != entries.get(
                    period.start
                ):
                    unused.save(self._state, period.start)
                yield self._window(number, period, unused, [], is_reference)
                continue
            if entry.key != (key := normal.key(entry)):
                entry = self._renew(number, period, replace(entry, key=key))
            outages = normal.outages(period, entry)
            if entry.is_unreadable and not outages:
                outages.append(Outage(kind="unreadable", message=prefixed("It cannot be tested. ", entry.note or "")))
            yield (window := self._window(number, period, entry, [] if entry.is_accepted else outages, False))
            normal.follow(period, window, outages)
            self._drifting = [*self._drifting, period][-_LONGEST_RUN_UP:] if window.is_drift else []
            self._rows.keep_only([*normal.periods, *self._drifting])

    def stale(self) -> Outage | None:
        """After `windows`: an outage if rows were to be expected in a window that is later than all of them."""
        for period in self._calendar.overdue if self._config.stale else ():
            if self._normal.volume.outage(time_at(period.start, self._config), 0):
                return Outage(kind="stale", message=f"No rows have arrived for {period.label} or any later window.")
        return None

    def _window(self, number: int, period: Period, entry: Entry, outages: list[Outage], leads: bool) -> StoredWindow:
        return StoredWindow(
            number=number,
            label=period.label,
            start=time_at(period.start, self._config),
            end=time_at(period.end, self._config),
            positions=_NO_POSITIONS,
            is_reference=leads,
            note=entry.note,
            outages=tuple(outages),
            entry=entry,
            state=self._state,
        )

    def _read(self, period: Period, old: Entry | None) -> Entry:
        """The entry for the rows as they now are. If they have changed, its test is still the old one."""
        now = period.n_rows, period.checksum, self._settings
        if old and ((old.n_rows, old.checksum, old.settings) == now or period.start in self._calendar.closed):
            return old
        facts: dict[str, Any] = dict(zip(("n_rows", "checksum", "settings"), now, strict=True))
        profile = self._rows.profile(period) if period.n_rows >= self._config.clock.min_rows else None
        facts |= {"label": period.label, "version": short_hash(now), "profile": profile}
        return replace(old, **facts) if old else Entry(**facts)

    def _renew(self, number: int, period: Period, entry: Entry) -> Entry:
        """Test a window, and store all that follows from it in one step."""
        name, result, data = str(period.start), None, None
        cause, is_unreadable = too_few_rows(period.n_rows, self._normal.n_rows, self._config.clock.min_rows), False
        reference: Reference = []
        if cause is None and entry.profile:
            try:
                reference, detector = self._prepare(entry.profile)
                data, result, cause, is_unreadable = self._test(period, reference, detector)
            except ExpiredError:
                if entry.digest is None and period.start not in self._calendar.closed:
                    raise
                entry.save(self._state, period.start)  # Its verdict stands, since it cannot be renewed.
                return entry
        entry = replace(entry, digest=Digest.of(result) if result else None, note=cause, is_unreadable=is_unreadable)
        with self._state.step():
            entry.save(self._state, period.start)
            self._state.forget("result", name)
            if result:
                self._state.put("result", name, window_html(result.view(spell)))
                self._state.put_object("result", name, replace(result, reference_scores=None))
                self.renewed.append(number)
            self.regions.update(name, Test(result.findings, data, reference, self._run_up) if result and data else None)
        return entry

    def _test(
        self, period: Period, reference: Reference, detector: Detector
    ) -> tuple[Side | None, DriftResult | None, str | None, bool]:
        try:
            data = self._rows.side([period])
            return data, data.compare(data.cuts[0].positions, detector), None, False
        except ExpiredError:
            raise
        except TooFewError as error:
            return None, None, error.args[0], False
        except InputError as error:
            # One broken window must not stop a job for good. But if the reference fails too, the fault is the file's.
            self._check_reference(reference)
            return None, None, error.args[0], True

    def _run_up(self) -> dict[str, Side]:
        sides = {}
        for period in self._drifting:
            with suppress(InputError):  # Its rows may have expired.
                sides[str(period.start)] = self._rows.side([period])
        return sides

    def _check_reference(self, reference: Reference) -> None:
        side, cut = max(reference, key=lambda member: len(member[1].positions))
        profile = self._normal.profiles[-1]
        try:
            side.compare(cut.positions[:1000], self._prepare(profile)[1])
        except TooFewError:
            return

    def _prepare(self, profile: Profile) -> tuple[Reference, Detector]:
        """The reference for a window with these columns. It is kept for the next one."""
        config, normal = self._config, self._normal
        unlike = [name for at in (0, -1) for name in unlike_columns(profile, normal.profiles[at])]
        unlike = sorted({*unlike} - {*match_names(config.needed_columns, unlike).values()})
        if self._prepared is None or self._prepared[0] != (normal.periods, normal.separate, unlike):
            reference = list(normal.separate.members) if normal.separate else []
            if any(period.n_rows for period in normal.periods):
                side = self._rows.side(normal.periods)
                reference += [(side, cut) for cut in side.cuts]
            options = corrected(config.options, config.horizon)
            if options.is_usual:
                check_enough_windows(len(reference), config.options.alpha, config.horizon)
            columns = options.columns and [name for name in options.columns if not match_names([name], unlike)]
            # A column that has left the table is in neither sample.
            present = match_names(unlike, {*reference[0][0].sample.first_row().columns, *profile.kinds})
            exclude = [*options.exclude, *present, config.clock.time]
            options = replace(options, columns=columns, exclude=exclude, progress=False)
            unit = config.clock.length.word if options.is_usual else None
            detector = make_detector(reference, unit, normal.separate is not None, options)
            self._prepared = (normal.periods, normal.separate, unlike), reference, detector
        return self._prepared[1:]
