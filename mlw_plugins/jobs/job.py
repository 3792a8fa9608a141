"""`Job`: a file's monitoring job, from its tables to its alerts."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from mlw_plugins.common.errors import InputError
from mlw_plugins.common.hashes import short_hash
from mlw_plugins.common.words import quoted
from mlw_plugins.jobs import alerts
from mlw_plugins.jobs.alerts import Sender
from mlw_plugins.jobs.config import Config
from mlw_plugins.jobs.delivery import deliver, readdress
from mlw_plugins.jobs.keys import spell
from mlw_plugins.jobs.relay import Letter, Relay, letters
from mlw_plugins.jobs.secrets import Secrets
from mlw_plugins.jobs.state import StateBusyError, locked
from mlw_plugins.jobs.table import TableJob, cause_of, in_own_words
from mlw_plugins.jobs.tables import read_job_file
from mlw_plugins.jobs.webhooks import Webhook
from mlw_plugins.present.overview import Standing
from mlw_plugins.present.view import View
from mlw_plugins.results.timeline import MonitorResult, Run
from mlw_plugins.results.window import Window
from mlw_plugins.runtime.workers import Progress, as_finished, available_cores, with_progress
from mlw_plugins.sources.databases.connections import Connections
from mlw_plugins.storage import StorageError

_MOST_AT_ONCE = 4  # Each holds a window, and Python runs only one at a time.


class Outcome(NamedTuple):
    """What became of one table. After an ``error``, ``result`` is what its last good run left, if anything."""

    name: str
    table: TableJob | None
    result: MonitorResult | None
    error: Exception | None
    standing: Standing


class Job:
    """The monitoring job that a TOML file describes. Use it in a ``with`` block, which holds its state.

    A second run waits up to ``wait`` seconds for the first. Alerts are sent as the block ends, also after an error,
    and an `InputError` says if any is still undelivered. Windows' results can be read only inside the block.

    Of a file with ``[[tables]]``, ``table`` chooses one by name, or several in a list. Unless it is one name, `run`,
    `last` and `backtest` return a dict with an answer for each table.

    Attributes
    ----------
    name, outputs, inputs
        The job's name; its ``[outputs]``, which the command writes; and the local paths that it reads or keeps.
    tables
        The names of the chosen tables, or none for a single job.
    renewed
        After `run`, the windows that it tested.
    screen
        Inside ``with job.screen``, the package's messages and all logs hide the job's secrets.
    """

    spell = staticmethod(spell)

    def __init__(
        self, path: str | os.PathLike[str], *, wait: float = 60, table: str | Sequence[str] | None = None
    ) -> None:
        self.screen, self._wait = Secrets(), wait
        with in_own_words(self.screen):
            self._file = file = read_job_file(Path(path), self.screen)
        self.screen.include_values = all(config.plan.options.include_values for config in file.configs)
        self.name, self.outputs = file.name, file.outputs
        self.tables = _chosen([*file.tables], [table] if isinstance(table, str) else table, file.name)
        self._is_one = not file.tables or isinstance(table, str)
        places = [each.path for own in file.configs for each in (own.source, own.reference) if each]
        kept = [file.state, *(config.state for config in file.configs)]
        self.inputs = [Path(path), *dict.fromkeys([*kept, *(Path(own) for own in places if own and "://" not in own)])]
        self.renewed: Sequence[Window] = []
        self._connections = Connections()
        self._open: dict[str, TableJob] = {}
        self._waiting: dict[str, list[Letter]] = {}
        self._unnoted: dict[str, str | None] = {}  # For each table that ran, the failure that it could not note.

    def __enter__(self) -> "Job":
        with self._telling_of_state(), in_own_words(self.screen):
            if self._file.only:
                self._state = self._table(self.name).state
            else:
                self._state = locked(self._file.state, self._wait)
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        with closing(self._state), self._connections:
            for name in [*self._open] if self._file.tables else ():
                self._close(name)
            self._open.clear()
            if isinstance(error, Exception | None) and (self._file.tables or not isinstance(error, StorageError)):
                with self._telling_of_state():
                    failures = [*deliver(self._state, self._relay() if self._file.tables else self._file.webhooks)]
                if failures and error is None:
                    raise InputError(" ".join(failures))

    def run(self, now: Any = None, progress: Progress = None) -> Any:
        """Test the finished windows that are new or have changed, and return the whole timeline, a `MonitorResult`.

        ``now`` is the time by which a window must have ended; by default, the clock's. ``progress`` is as in `Options`.
        A table that fails stops no other, and its error is raised once they have all run.
        """
        outcomes = {each.name: each for each in self.each(now, progress, keeps_open=True)}
        self.renewed = [window for each in outcomes.values() if each.table for window in each.table.renewed]
        if errors := {name: each.error for name, each in outcomes.items() if each.error}:
            if self._is_one:
                raise errors.popitem()[1]
            raise InputError(" ".join(f"Table {name}: {cause_of(error)}" for name, error in errors.items()))
        return self._answer(lambda name: outcomes[name].result)

    def each(self, now: Any = None, progress: Progress = None, *, keeps_open: bool = False) -> Iterator[Outcome]:
        """Run several tables at a time. Each outcome can be read until the next, so that memory stays bounded."""
        names = self.tables or [self.name]
        work = partial(self._run, pd.Timestamp.now("UTC").floor("s") if now is None else now, progress)
        outcomes = as_finished(work, names, min(_MOST_AT_ONCE, max(2, available_cores())))
        for outcome in with_progress(outcomes, len(names), "Tables", progress if len(names) > 1 else False):
            yield outcome
            if self._file.tables and not keeps_open:
                self._close(outcome.name)

    def each_stored(self, are_others: bool = False) -> Iterator[Outcome]:
        """Like `each`, but as their last runs left them; for the chosen tables, or for all the others."""
        for name in self._file.tables.keys() - self.tables if are_others else self.tables or [self.name]:
            try:
                result = self._table(name).last()
            except InputError as error:
                yield self._outcome(name, None, error)
            else:
                yield self._outcome(name, result, None)
            if self._file.tables:
                self._close(name)

    def backtest(self, now: Any = None, progress: Progress = None) -> Any:
        """Replay the whole source, plant faults in its latest quiet windows, and return the `Backtest`.

        It needs no ``with`` block, sends nothing, and neither reads nor changes the job's state.
        """
        with self._connections:
            return self._answer(lambda name: self._unopened(name).backtest(now, progress))

    def last(self) -> Any:
        """The timeline as the last good run left it, with what has been decided since, or None. It reads no rows."""
        return self._answer(lambda name: self._table(name).last())

    def view(self, result: MonitorResult) -> View:
        """What `run` did to a single table, and how things stand."""
        return self._table([*self.tables, self.name][0]).view(result)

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
        self._decide("mute", incident, undo, until)

    def _decide(self, action: str, subject: str, undo: bool, until: Any = None) -> None:
        """An id is sought in every chosen table. That of an outage in several stands for each one's."""
        members = Relay(self._state, self._sender).members(subject)
        found = [(table, own) for own, table in members.items() if table in self.tables]
        if not found and len(self.tables) > 1:
            found = [(name, subject) for name in self.tables if self._knows(name, subject)]
            if len(found) != 1:
                raise InputError(f"No table has an incident {subject!r}. For a window's label, name its table too.")
        for name, own in found or [([*self.tables, self.name][0], subject)]:
            self._table(name).decide(action, own, undo, until)

    def _knows(self, name: str, incident: str) -> bool:
        with suppress(InputError), ExitStack() as cleanup:
            if name not in self._open:
                cleanup.callback(self._close, name)
            return self._table(name).state.record("told", incident) is not None
        return False

    def _answer(self, ask: Callable[[str], Any]) -> Any:
        answers = {name: ask(name) for name in self.tables or [self.name]}
        return answers.popitem()[1] if self._is_one else answers

    def _unopened(self, name: str) -> TableJob:
        if isinstance(config := self._file.only or self._file.tables[name], InputError):
            with in_own_words(self.screen):
                raise config
        return TableJob(self._file.path, config, self.screen, self._connections)

    def _table(self, name: str) -> TableJob:
        if name not in self._open:
            self._open[name] = self._unopened(name).open(self._wait)
        return self._open[name]

    def _close(self, name: str) -> None:
        if table := self._open.pop(name, None):
            with closing(table.state), suppress(StorageError):  # What cannot be read now waits for the next run.
                self._waiting[name] = letters(name, table.state)

    def _run(self, now: Any, progress: Progress, name: str) -> Outcome:
        if len(self.tables) > 1:
            progress = partial(_report, progress, name) if callable(progress) else False
        try:
            with ExitStack() if self._file.tables else self._telling_of_state():
                result = self._table(name).run(now, progress)
        except Exception as error:
            is_noted = name in self._open and not isinstance(error, StorageError)
            self._unnoted[name] = None if is_noted else cause_of(error)
            return self._outcome(name, None, error)
        self._unnoted[name] = None
        return self._outcome(name, result, None)

    def _outcome(self, name: str, result: MonitorResult | None, error: Exception | None) -> Outcome:
        table, run = self._open.get(name), Run(path=str(self._file.path))
        with suppress(InputError):
            run = (table or self._unopened(name)).last_run()
            result = result or (table.last() if table else None)
        if error and not run.failed:
            run = Run(**vars(run) | {"failed": pd.Timestamp.now("UTC"), "failure": cause_of(error)})
        page = getattr(self._file.tables.get(name), "outputs", {}).get("html")
        return Outcome(name, table, result, error, Standing.of(name, result, run, page, spell))

    @property
    def _sender(self) -> Sender:
        return Sender(self.name, None, self._file.link)

    def _relay(self) -> list[Webhook]:
        """Move the tables' alerts to the job's own state, and return every webhook."""
        file, waiting = self._file, [letter for name in self._file.tables for letter in self._waiting.get(name, ())]
        webhooks = {
            hook.name: hook for own in [file.webhooks, *(each.webhooks for each in file.configs)] for hook in own
        }
        ran = {}
        for name, cause in self._unnoted.items():
            own: Any = config if isinstance(config := file.tables[name], Config) else file
            ran[name] = cause, Sender(file.name, name, own.link), tuple(sorted(hook.name for hook in own.webhooks))
        with self._state.step():
            readdress(self._state, [*webhooks])
            relay = Relay(self._state, self._sender)
            relay.take(waiting, relay.failures(ran), file.tables)
        for config in file.configs:
            if own := self._waiting.pop(config.name, None):
                with suppress(StorageError):  # They are marked as taken, so the next run can finish this.
                    with closing(locked(config.state, self._wait)) as state, state.step():
                        for webhook, alert in ((name, letter.alert) for letter in own for name in letter.webhooks):
                            state.mark_sent(webhook, alert["id"])
                    with self._state.step():
                        relay.forget(own)
        return [*webhooks.values()]

    @contextmanager
    def _telling_of_state(self) -> Iterator[None]:
        """A state that cannot be used can queue nothing, so its alert goes straight out, under one id in every run."""
        try:
            yield
        except StorageError as error:
            own = short_hash([self.name, "state"])[:10]
            alert = alerts.whole(self._sender, own, own, "alarm", "failure", "high", alerts.failure(str(error)))
            for webhook in () if isinstance(error, StateBusyError) else self._file.webhooks:
                webhook.send(alert)
            raise


def _chosen(names: list[str], wanted: Sequence[str] | None, job: str) -> list[str]:
    for name in wanted or ():
        if name not in (names or [job]):
            near = get_close_matches(name, names, n=1)
            cure = f"Did you mean {near[0]!r}?" if near else f"Choose among {quoted(names or [job], 20)}."
            raise InputError(f"The job has no table {name!r}. {cure}")
    return [name for name in names if not wanted or name in wanted]


def _report(progress: Callable[[str, int, int], None], table: str, stage: str, done: int, total: int) -> None:
    progress(f"{stage} of {table}", done, total)
