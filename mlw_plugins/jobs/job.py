"""`Job`: a file's monitoring job, from its source to its alerts."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from mlw_plugins.common.errors import InputError, input_error
from mlw_plugins.common.notes import joined, worded
from mlw_plugins.common.words import counted, quoted
from mlw_plugins.jobs.calendar import Calendar, lay_out
from mlw_plugins.jobs.config import CUTTING, Location, as_time, read_config
from mlw_plugins.jobs.entries import Entry, StoredWindow, read_entries
from mlw_plugins.jobs.feeds.base import Feed
from mlw_plugins.jobs.feeds.files import FileFeed
from mlw_plugins.jobs.incidents import Incidents
from mlw_plugins.jobs.keys import spell
from mlw_plugins.jobs.normal import Normal
from mlw_plugins.jobs.rows import Rows, SeparateReference
from mlw_plugins.jobs.secrets import Secrets
from mlw_plugins.jobs.state import State
from mlw_plugins.jobs.walk import Walk
from mlw_plugins.methods import as_method
from mlw_plugins.methods.usual import BeyondUsual
from mlw_plugins.present.narration import window_notes
from mlw_plugins.present.runs import run_view
from mlw_plugins.present.view import View
from mlw_plugins.results.timeline import MonitorResult
from mlw_plugins.runtime.workers import Progress, with_progress
from mlw_plugins.sources.names import match_names
from mlw_plugins.sources.sql import connect
from mlw_plugins.storage import StorageError


class Job:
    """The monitoring job that a TOML file describes. Use it in a ``with`` block, which holds its state.

    A second run waits up to ``wait`` seconds for the first. Alerts are sent as the block ends, also after an error,
    and an `InputError` says if any is still undelivered. Windows' results can be read only inside the block.

    Attributes
    ----------
    name, outputs, inputs
        The job's name; its ``[outputs]``, which the command writes; and the local paths that it reads or keeps.
    renewed
        After `run`, the windows that it tested.
    """

    spell = staticmethod(spell)

    def __init__(self, path: str | os.PathLike[str], *, wait: float = 60) -> None:
        self._secrets, self._wait = Secrets(), wait
        with self._in_own_words():
            self._config = config = read_config(Path(path), self._secrets)
        self.name, self.outputs = config.name, config.outputs
        places = [each.path for each in (config.source, config.reference) if isinstance(each, Location)]
        self.inputs = [Path(path), config.state, *(Path(place) for place in places if place and "://" not in place)]
        self.renewed: Sequence[StoredWindow] = []
        self._notices: list[str] = []

    def __enter__(self) -> "Job":
        with self._in_own_words(), ExitStack() as cleanup:
            self._state = State(self._config.state)
            cleanup.callback(self._state.close)
            self._state.lock(self._wait)
            cleanup.pop_all()
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        try:
            if isinstance(error, Exception | None) and not isinstance(error, StorageError):
                failures = list(self._send_alerts())
                if failures and error is None:
                    raise InputError(" ".join(failures))
        finally:
            self._state.close()

    def run(self, now: Any = None, progress: Progress = None) -> MonitorResult:
        """Test the finished windows that are new or have changed, and return the whole timeline.

        ``now`` is the time by which a window must have ended; by default, the clock's. ``progress`` is as in `Options`.
        """
        config = self._config
        time = pd.Timestamp.now("UTC") if now is None else as_time(now, config.clock.timezone, "now")
        try:
            with self._in_own_words(), self._feed(progress) as feed:
                result = self._update(feed, time, progress)
        except Exception as error:
            if not isinstance(error, StorageError):
                cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}. Its log says more."
                with self._state.step():
                    Incidents(self._state, config).fail(cause)
            raise
        with self._state.step():
            Incidents(self._state, config).review(result.windows, result.stale)  # type: ignore[arg-type]
        return result

    def view(self, result: MonitorResult) -> View:
        """What `run` did, and how things stand."""
        last = result.windows[-1]
        alarm = last.result.view(spell) if last.is_alarm and last.result and last.result.is_alarm else None
        return run_view(result, result.view(spell), alarm, self.renewed, self._notices, spell)

    def accept(self, label: str, *, undo: bool = False) -> None:
        """Take a window as the new normal, from the next `run` on. ``undo`` takes that back."""
        tested = {start: entry for start, entry in sorted(read_entries(self._state).items()) if entry.key}
        if label not in (labels := [entry.label for entry in tested.values()]):
            cure = f"The latest are {quoted(labels[-3:])}." if labels else "Run the job first."
            raise InputError(f"The job has no window {label!r} after its reference. {cure}")
        with self._state.step():
            for start, entry in tested.items():
                if entry.label == label:
                    replace(entry, is_accepted=not undo).save(self._state, start)

    @contextmanager
    def _in_own_words(self) -> Iterator[None]:
        """Errors name keys as the file does, and hold no secret, not even in their cause."""
        try:
            yield
        except InputError as error:
            raise type(error)(self._secrets.hide(worded(error.args[0], spell))) from None

    @contextmanager
    def _feed(self, progress: Progress) -> Iterator[Feed]:
        source, clock = self._config.source, self._config.clock
        if source.url is None:
            yield FileFeed(source, clock, self._state, progress)
            return
        with connect(source.url, source.folder) as connection:
            from mlw_plugins.jobs.feeds.database import DatabaseFeed

            yield DatabaseFeed(connection, source.query, clock)

    def _update(self, feed: Feed, now: pd.Timestamp, progress: Progress) -> MonitorResult:
        config, entries = self._config, read_entries(self._state)
        changed = self._changed_keys(bool(entries))
        starts = sorted(entries)
        since = starts[-config.recheck :][0] if starts and config.recheck and not changed else None
        survey = feed.survey(since)
        calendar = lay_out(survey, entries, since, now, config)
        with self._state.step():
            self._carry_over(entries, calendar, survey.columns)
            for key in self._state.records("region") if changed else ():
                self._state.forget("region", key)
            self._state.put("job", "settings", config.settings)
        separate = None if isinstance(config.reference, int) else SeparateReference.read(config.reference, config)
        walk = Walk(config, self._state, calendar, Rows(feed, calendar.closed, config), Normal(config, separate))
        windows = list(with_progress(walk.windows(entries), len(calendar.periods), "Windows", progress))
        if not any(window.entry.key for window in windows):
            taken = f", and the reference takes {config.reference}" * (separate is None)
            cause = f"The source has {counted(len(windows), 'finished window')}{taken}, which leaves none to test."
            raise InputError(joined([cause, "Use a shorter window or reference, or wait.", *calendar.warnings]))
        self.renewed = [windows[number] for number in walk.renewed]
        self._notices = [f"The settings have changed ({', '.join(changed)}), so tests were renewed."] * bool(changed)
        return MonitorResult(
            method=BeyondUsual() if config.options.is_usual else as_method(config.options.method),
            alpha=float(config.options.alpha),
            horizon=config.horizon,
            rolling=config.rolling,
            windows=[*windows],
            regions=walk.regions.tracked(windows),
            warnings=[*calendar.warnings, *window_notes(windows)],
            accepted=[window.number for window in windows if window.entry.is_accepted],
            stale=walk.stale(),
        )

    def _changed_keys(self, has_windows: bool) -> list[str]:
        old, new = self._state.record("job", "settings"), self._config.settings
        changed = sorted(key for key in old | new if old.get(key) != new.get(key)) if old and has_windows else []
        if cutting := [key for key in changed if key in CUTTING]:
            raise input_error(
                f"{', '.join(cutting)} changed, so the windows in {self._config.state} no longer apply.",
                "Undo that or, to start afresh, name another file in {state:name}.",
            )
        return changed

    def _carry_over(self, entries: dict[int, Entry], calendar: Calendar, columns: Sequence[str]) -> None:
        """A column that joins or leaves the table changes every checksum, but is an outage only in new windows."""
        model, before = self._config.options.model, self._state.record("job", "columns", columns)
        if (moved := {*before} ^ {*columns}) and not (model and match_names(model.columns, moved)):
            for period in calendar.periods:
                if (entry := entries.get(period.start)) and entry.n_rows == period.n_rows:
                    entries[period.start] = replace(entry, checksum=period.checksum)
                    entries[period.start].save(self._state, period.start)
        self._state.put("job", "columns", list(columns))

    def _send_alerts(self) -> Iterator[str]:
        """Yield why each webhook that failed did so. Its later alerts wait too, so that they keep their order."""
        for webhook in self._config.webhooks:
            unsent = self._state.unsent(webhook.name)
            for at, alert in enumerate(unsent):
                if cause := webhook.send(alert):
                    left = counted(len(unsent) - at, "alert")
                    yield f"{left} for {webhook.name} could not be delivered: {cause}. The next run tries again."
                    break
                self._state.mark_sent(webhook.name, alert["id"])
