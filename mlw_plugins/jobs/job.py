"""`Job`: a file's monitoring job, from its source to its alerts."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from mlw_plugins.common.errors import InputError, input_error
from mlw_plugins.common.hashes import short_hash
from mlw_plugins.common.notes import joined, worded
from mlw_plugins.common.privacy import hidden, screened
from mlw_plugins.common.words import counted
from mlw_plugins.jobs import alerts
from mlw_plugins.jobs.backtest import backtest
from mlw_plugins.jobs.calendar import Calendar, lay_out
from mlw_plugins.jobs.config import CUTTING, as_time, read_config
from mlw_plugins.jobs.deciding import decide, read_decisions
from mlw_plugins.jobs.deciding import undo as take_back
from mlw_plugins.jobs.delivery import deliver
from mlw_plugins.jobs.feeds.base import Feed, Survey
from mlw_plugins.jobs.feeds.files import FileFeed
from mlw_plugins.jobs.keys import spell
from mlw_plugins.jobs.last_run import last_success, note_success, run_of
from mlw_plugins.jobs.ledger import Ledger
from mlw_plugins.jobs.rows import feed_rows, separate_reference
from mlw_plugins.jobs.secrets import Secrets
from mlw_plugins.jobs.state import State, StateBusyError
from mlw_plugins.present.runs import incident_line, run_view
from mlw_plugins.present.view import View
from mlw_plugins.results.backtest import Backtest
from mlw_plugins.results.timeline import MonitorResult
from mlw_plugins.results.window import Window
from mlw_plugins.runtime.workers import Progress
from mlw_plugins.sources.sql import connect
from mlw_plugins.storage import StorageError
from mlw_plugins.timeline.inventory import Inventory
from mlw_plugins.timeline.outcome import timeline_of
from mlw_plugins.timeline.reference import Separate
from mlw_plugins.timeline.rows import Rows
from mlw_plugins.timeline.store import Store
from mlw_plugins.timeline.walk import Walk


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
    screen
        Inside ``with job.screen``, the package's messages and all logs hide the job's secrets.
    """

    spell = staticmethod(spell)

    def __init__(self, path: str | os.PathLike[str], *, wait: float = 60) -> None:
        self._path, self.screen, self._wait = Path(path), Secrets(), wait
        with self._in_own_words():
            self._config = config = read_config(Path(path), self.screen)
        self.screen.include_values = config.plan.options.include_values
        self.name, self.outputs = config.name, config.outputs
        places = [each.path for each in (config.source, config.reference) if each]
        self.inputs = [Path(path), config.state, *(Path(place) for place in places if place and "://" not in place)]
        self.renewed: Sequence[Window] = []
        self._notices: list[str] = []
        self._failure: dict[str, Any] = {}

    def __enter__(self) -> "Job":
        with self._telling_of_state(), self._in_own_words(), ExitStack() as cleanup:
            self._state = State(self._config.state)
            cleanup.callback(self._state.close)
            self._state.lock(self._wait)
            cleanup.pop_all()
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        try:
            if isinstance(error, Exception | None) and not isinstance(error, StorageError):
                failures = list(deliver(self._state, self._config.webhooks))
                if failures and error is None:
                    raise InputError(" ".join(failures))
        finally:
            self._state.close()

    def run(self, now: Any = None, progress: Progress = None) -> MonitorResult:
        """Test the finished windows that are new or have changed, and return the whole timeline.

        ``now`` is the time by which a window must have ended; by default, the clock's. ``progress`` is as in `Options`.
        """
        time = self._time(now)
        with self._telling_of_state():
            try:
                with self._in_own_words(), self._feed(progress, self._state) as feed:
                    walk, warnings = self._update(feed, time, progress)
                result = self._timeline(walk, warnings, time)
                with self._state.step():
                    Ledger(self._state, self._config).review(walk, result)
            except Exception as error:
                if not isinstance(error, StorageError):
                    cause = (
                        str(error) if isinstance(error, InputError) else f"{type(error).__name__}. Its log says more."
                    )
                    self._failure = {"failed": time, "failure": cause}
                    self._state.read_entries()  # Those of a step that failed were not kept.
                    with self._state.step():
                        Ledger(self._state, self._config).fail(cause)
                raise
        note_success(self._config, time)
        self._failure, self.renewed = (
            {},
            [window for window in result.windows if getattr(window, "name", "") in walk.renewed],
        )
        return result

    def backtest(self, now: Any = None, progress: Progress = None) -> Backtest:
        """Replay the whole source, and plant faults in its latest quiet windows. It needs no ``with`` block.

        It sends nothing, and neither reads nor changes the job's state.
        """
        config, store = self._config, Store()
        with TemporaryDirectory() as folder, closing(State(Path(folder, "state"))) as state, self._in_own_words():
            state.lock(0)
            with self._feed(progress, state) as feed:
                calendar = lay_out(feed.survey(None), {}, None, self._time(now), config)
                separate = separate_reference(config.reference, config.plan, state) if config.reference else None
                rows = feed_rows(feed, config.plan)
                make_walk = partial(
                    Walk, config.plan, calendar.spans, rows, store, separate, n_undated=calendar.n_undated
                )
                return backtest(make_walk, calendar.warnings, progress)

    def last(self) -> MonitorResult | None:
        """The timeline as the last good run left it, with what has been decided since. It reads no rows."""
        walk = self._stored_walk()
        return self._timeline(walk, [], last_success(self._config)) if walk else None

    def view(self, result: MonitorResult) -> View:
        """What `run` did, and how things stand."""
        last = result.windows[-1]
        alarm = last.result.view(spell) if last.is_alarm and last.result and last.result.is_alarm else None
        return run_view(result, result.view(spell), alarm, self.renewed, self._notices, spell)

    def listing(self, result: MonitorResult) -> list[str]:
        """A line for each incident, with those that last at the end."""
        return [incident_line(each, spell) for each in sorted(result.incidents, key=lambda each: each.closed is None)]

    def accept(self, label: str, *, undo: bool = False) -> None:
        """Take an incident, named by its id, as the new normal; or all of a window, named by its label.

        Like `dismiss` and `mute`, it is told in the next `run`, and ``undo`` takes it back.
        """
        self._decide("accept", label, undo)

    def dismiss(self, incident: str, *, undo: bool = False) -> None:
        """Close an incident as a harmless one-off, and allow that much from now on."""
        self._decide("dismiss", incident, undo)

    def mute(self, incident: str, until: Any = None, *, undo: bool = False) -> None:
        """Send no alarm for an incident's cause before the time ``until``."""
        if until is None and not undo:
            raise InputError("A mute needs an end, so that it cannot be forgotten. Give a date, such as 2024-03-04.")
        self._decide("mute", incident, undo, None if undo else as_time(until, self._config.clock.timezone, "until"))

    def _decide(self, action: str, subject: str, undo: bool, until: pd.Timestamp | None = None) -> None:
        with self._in_own_words(), self._state.step():
            if undo:
                take_back(self._state, action, subject)
            elif walk := self._stored_walk():
                Ledger(self._state, self._config).identify(walk.causes.all)
                decide(self._state, walk, action, subject, until)
            else:
                raise InputError(f"The job has tested no window, so it has no {subject!r}. Run it first.")

    def _time(self, now: Any) -> pd.Timestamp:
        return as_time(pd.Timestamp.now("UTC").floor("s") if now is None else now, self._config.clock.timezone, "now")

    @contextmanager
    def _telling_of_state(self) -> Iterator[None]:
        """A state that cannot be used can queue nothing, so its alert goes straight out, under one id in every run."""
        try:
            yield
        except StorageError as error:
            own = short_hash([self.name, "state"])[:10]
            alert = alerts.whole(self._config, own, own, "alarm", "failure", "high", alerts.failure(str(error)))
            for webhook in () if isinstance(error, StateBusyError) else self._config.webhooks:
                webhook.send(alert)
            raise

    @contextmanager
    def _in_own_words(self) -> Iterator[None]:
        """Errors name keys as the file does, and hold no secret, not even in their cause."""
        with self.screen:
            try:
                yield
            except InputError as error:
                raise type(error)(hidden(worded(error.args[0], spell))) from None
            except Exception as error:
                raise screened(error) from None

    @contextmanager
    def _feed(self, progress: Progress, state: State) -> Iterator[Feed]:
        source, clock = self._config.source, self._config.clock
        if source.url is None:
            yield FileFeed(source, clock, state, progress)
            return
        with connect(source.url, source.folder) as connection:
            from mlw_plugins.jobs.feeds.database import DatabaseFeed

            yield DatabaseFeed(connection, source.query, clock)

    def _update(self, feed: Feed, now: pd.Timestamp, progress: Progress) -> tuple[Walk, list[str]]:
        config, state = self._config, self._state
        changed, starts = self._changed_keys(), sorted(map(int, state.entries))
        since = starts[-config.recheck :][0] if starts and config.recheck and not changed else None
        calendar = lay_out(feed.survey(since), state.entries, since, now, config)
        with state.step():
            for key in state.records("region") if changed else ():
                state.forget("region", key)
            if not changed:  # Otherwise they count as new until a run has got through them.
                state.put("job", "settings", config.settings)
        separate = separate_reference(config.reference, config.plan, state) if config.reference else None
        is_new_source = any(key.startswith("source.") for key in changed)
        walk = self._walk(calendar, feed_rows(feed, config.plan), separate, now, is_new_source).run(progress)
        if not (config.plan.grows or any(step.entry.key for step in walk.steps.values())):  # A history needs time.
            taken = f", and the reference takes {config.plan.size}" * (separate is None)
            cause = f"The source has {counted(len(walk.steps), 'finished window')}{taken}, which leaves none to test."
            raise InputError(joined([cause, "Use a shorter window or reference, or wait.", *calendar.warnings]))
        with state.step():
            state.put("job", "settings", config.settings)
            if separate:
                state.put("job", "reference", {"version": separate.version, "inventory": vars(separate.inventory)})
        self._notices = [f"The settings have changed ({', '.join(changed)}), so tests were renewed."] * bool(changed)
        return walk, calendar.warnings

    def _stored_walk(self) -> Walk | None:
        config, state = self._config, self._state
        if not any(entry.key for entry in state.entries.values()):
            return None
        self._changed_keys()
        latest = pd.Timestamp(max(map(int, state.entries)), unit="s", tz="UTC") + config.delay
        now = last_success(config) or latest + pd.Timedelta(seconds=1.5 * config.clock.length.seconds)
        nothing = np.zeros(0, dtype=np.int64)
        calendar = lay_out(Survey(nothing, nothing, nothing, ()), state.entries, None, now, config)
        own = state.record("job", "reference", {"inventory": {"kinds": {}, "filled": {}}})
        return self._walk(
            calendar,
            None,
            Separate(None, Inventory(**own["inventory"])) if config.reference else None,
            self._time(None),
        ).run()

    def _walk(
        self,
        calendar: Calendar,
        rows: Rows | None,
        separate: Separate | None,
        now: pd.Timestamp,
        is_new_source: bool = False,
    ) -> Walk:
        plan, decisions = self._config.plan, read_decisions(self._state)
        return Walk(
            plan,
            calendar.spans,
            rows,
            self._state,
            separate,
            decisions,
            calendar.overdue,
            calendar.n_undated,
            is_new_source,
            now,
        )

    def _timeline(self, walk: Walk, warnings: list[str], succeeded: pd.Timestamp | None) -> MonitorResult:
        Ledger(self._state, self._config).identify(walk.causes.all)
        failure = {} if walk.rows else self._failure
        return timeline_of(walk, warnings, run=replace(run_of(self._path, self._config, succeeded), **failure))

    def _changed_keys(self) -> list[str]:
        old, new = self._state.record("job", "settings"), self._config.settings
        changed = (
            sorted(key for key in old | new if old.get(key) != new.get(key)) if old and self._state.entries else []
        )
        if cutting := [key for key in changed if key in CUTTING]:
            raise input_error(
                f"{', '.join(cutting)} changed, so the windows in {self._config.state} no longer apply.",
                "Undo that or, to start afresh, name another file in {state:name}.",
            )
        return changed
