"""One table of a job: from its source, through the walk, to the alerts that wait in its state."""

from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlw_plugins.common.errors import InputError, MissingExtraError, input_error
from mlw_plugins.common.notes import joined, worded
from mlw_plugins.common.privacy import hidden, screened
from mlw_plugins.common.words import counted
from mlw_plugins.jobs.backtest import backtest
from mlw_plugins.jobs.calendar import Calendar, lay_out
from mlw_plugins.jobs.config import CUTTING, Config, as_time
from mlw_plugins.jobs.deciding import decide, read_decisions
from mlw_plugins.jobs.deciding import undo as take_back
from mlw_plugins.jobs.feeds.base import Feed, Survey
from mlw_plugins.jobs.keys import spell
from mlw_plugins.jobs.last_run import note_run, read_run, run_of
from mlw_plugins.jobs.ledger import Ledger
from mlw_plugins.jobs.recheck import surveyed
from mlw_plugins.jobs.rows import feed_rows, open_feed, separate_reference
from mlw_plugins.jobs.secrets import Secrets
from mlw_plugins.jobs.state import locked
from mlw_plugins.present.runs import run_view
from mlw_plugins.present.view import View
from mlw_plugins.results.backtest import Backtest
from mlw_plugins.results.timeline import MonitorResult, Run
from mlw_plugins.results.window import Window
from mlw_plugins.runtime.workers import Progress
from mlw_plugins.sources.databases.connections import Connections
from mlw_plugins.storage import StorageError
from mlw_plugins.timeline.inventory import Inventory
from mlw_plugins.timeline.outcome import timeline_of
from mlw_plugins.timeline.reference import Separate
from mlw_plugins.timeline.rows import Rows
from mlw_plugins.timeline.store import Store
from mlw_plugins.timeline.walk import Walk


class TableJob:
    """All but `backtest` need it to be `open`. ``renewed`` are the windows that `run` tested."""

    def __init__(self, path: Path, config: Config, screen: Secrets, connections: Connections) -> None:
        self._path, self._config, self._screen, self._connections = path, config, screen, connections
        self.name, self.outputs = config.name, config.outputs
        self.renewed: Sequence[Window] = []
        self._notices: list[str] = []

    def open(self, wait: float) -> "TableJob":
        """The caller closes its ``state``."""
        with in_own_words(self._screen):
            self.state = locked(self._config.state, wait)
            self._config = self._config.keeping(self.state.record("job", "settings", {}))
        return self

    def run(self, now: Any, progress: Progress) -> MonitorResult:
        time, state = self._time(now), self.state
        try:
            with in_own_words(self._screen), self._feed(progress, state) as feed:
                walk, warnings = self._update(feed, time, progress)
            result = self._timeline(walk, warnings, run_of(self._path, self._config, time))
            with state.step():
                Ledger(state, self._config).review(walk, result)
        except Exception as error:
            if not isinstance(error, CancelledError):
                note_run(self._config, replace(self.last_run(), failed=time, failure=cause_of(error)))
            if not isinstance(error, StorageError | CancelledError):
                state.read_entries()  # Those of a step that failed were not kept.
                with state.step():
                    Ledger(state, self._config).fail(cause_of(error))
            raise
        note_run(self._config, run_of(self._path, self._config, time))
        self.renewed = [window for window in result.windows if getattr(window, "name", "") in walk.renewed]
        return result

    def backtest(self, now: Any, progress: Progress) -> Backtest:
        config, store = self._config, Store()
        with in_own_words(self._screen), self._feed(progress, Store()) as feed:
            calendar = lay_out(feed.survey(), {}, (), self._time(now), config)
            rows, separate = feed_rows(feed, config.plan, config.source.sample_rows), self._separate(Store())
            make_walk = partial(Walk, config.plan, calendar.spans, rows, store, separate, n_undated=calendar.n_undated)
            return backtest(make_walk, [*feed.warnings, *calendar.warnings], progress)

    def last(self) -> MonitorResult | None:
        walk = self._stored_walk()
        return self._timeline(walk, [], self.last_run()) if walk else None

    def last_run(self) -> Run:
        return read_run(self._path, self._config)

    def view(self, result: MonitorResult) -> View:
        """What `run` did, and how things stand."""
        last = result.windows[-1]
        alarm = last.result.view(spell) if last.is_alarm and last.result and last.result.is_alarm else None
        return run_view(result, result.view(spell), alarm, self.renewed, self._notices, spell)

    def decide(self, action: str, subject: str, undo: bool, until: Any) -> None:
        until = None if undo or until is None else as_time(until, self._config.clock.timezone, "until")
        with in_own_words(self._screen), self.state.step():
            if undo:
                take_back(self.state, action, subject)
            elif walk := self._stored_walk():
                Ledger(self.state, self._config).identify(walk.causes.all)
                decide(self.state, walk, action, subject, until)
            else:
                raise InputError(f"The job has tested no window, so it has no {subject!r}. Run it first.")

    def _time(self, now: Any) -> pd.Timestamp:
        return as_time(pd.Timestamp.now("UTC").floor("s") if now is None else now, self._config.clock.timezone, "now")

    def _feed(self, progress: Progress, store: Store) -> AbstractContextManager[Feed]:
        return open_feed(self._config.source, self._config.clock, store, self._connections, progress)

    def _separate(self, store: Store) -> Separate | None:
        own = self._config.reference
        return separate_reference(own, self._config.plan, store, self._connections) if own else None

    def _update(self, feed: Feed, now: pd.Timestamp, progress: Progress) -> tuple[Walk, list[str]]:
        config, state = self._config, self.state
        changed = self._changed_keys()
        calendar = surveyed(feed, state, now, config, bool(changed))
        with state.step():
            for key in state.records("region") if changed else ():
                state.forget("region", key)
            if not changed:  # Otherwise they count as new until a run has got through them.
                state.put("job", "settings", config.settings)
        rows, separate = feed_rows(feed, config.plan, config.source.sample_rows), self._separate(state)
        is_new_source = any(key.startswith("source.") for key in changed)
        walk = self._walk(calendar, rows, separate, now, is_new_source).run(progress)
        if not (config.plan.grows or any(step.entry.key for step in walk.steps.values())):  # A history needs time.
            taken = f", and the reference takes {config.plan.size}" * (separate is None)
            cause = f"The source has {counted(len(walk.steps), 'finished window')}{taken}, which leaves none to test."
            raise InputError(joined([cause, "Use a shorter window or reference, or wait.", *calendar.warnings]))
        with state.step():
            state.put("job", "settings", config.settings)
            if separate:
                state.put("job", "reference", {"version": separate.version, "inventory": vars(separate.inventory)})
        self._notices = [f"The settings have changed ({', '.join(changed)}), so tests were renewed."] * bool(changed)
        return walk, [*feed.warnings, *calendar.warnings]

    def _stored_walk(self) -> Walk | None:
        config, state = self._config, self.state
        if not any(entry.key for entry in state.entries.values()):
            return None
        self._changed_keys()
        latest = pd.Timestamp(max(map(int, state.entries)), unit="s", tz="UTC") + config.delay
        now = self.last_run().succeeded or latest + pd.Timedelta(seconds=1.5 * config.clock.length.seconds)
        nothing = np.zeros(0, dtype=np.int64)
        calendar = lay_out(Survey(nothing, nothing, nothing), state.entries, (), now, config)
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
        plan, decisions = self._config.plan, read_decisions(self.state)
        return Walk(
            plan,
            calendar.spans,
            rows,
            self.state,
            separate,
            decisions,
            calendar.overdue,
            calendar.n_undated,
            is_new_source,
            now,
        )

    def _timeline(self, walk: Walk, warnings: list[str], run: Run) -> MonitorResult:
        Ledger(self.state, self._config).identify(walk.causes.all)
        return timeline_of(walk, warnings, run=run)

    def _changed_keys(self) -> list[str]:
        old, new = self.state.record("job", "settings"), self._config.settings
        changed = sorted(key for key in old | new if old.get(key) != new.get(key)) if old and self.state.entries else []
        if cutting := [key for key in changed if key in CUTTING]:
            raise input_error(
                f"{', '.join(cutting)} changed, so the windows in {self._config.state} no longer apply.",
                "Undo that or, to start afresh, name another file in {state:name}.",
            )
        return changed


@contextmanager
def in_own_words(screen: Secrets) -> Iterator[None]:
    """Errors name keys as the file does, and hold no secret, not even in their cause."""
    with screen:
        try:
            yield
        except InputError as error:
            raise type(error)(hidden(worded(error.args[0], spell))) from None
        except CancelledError:
            raise
        except Exception as error:
            raise screened(error) from None


def cause_of(error: Exception) -> str:
    """For an alert, which must not hold words that nobody has checked."""
    return (
        str(error)
        if isinstance(error, InputError | MissingExtraError)
        else f"{type(error).__name__}. Its log says more."
    )
