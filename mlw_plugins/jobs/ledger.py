"""Which incidents have been told, and to whom. Each is told once when it opens, and once when it ends.

Late rows or new settings may move an incident's first window or change its diagnosis. So the ledger knows one by its
cause and its time, and gives it the id under which it was told.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Any

from mlw_plugins.common.hashes import short_hash
from mlw_plugins.jobs import alerts
from mlw_plugins.jobs.config import Config
from mlw_plugins.jobs.delivery import readdress
from mlw_plugins.jobs.state import State
from mlw_plugins.results.incident import Incident
from mlw_plugins.results.timeline import MonitorResult
from mlw_plugins.timeline.causes import Cause
from mlw_plugins.timeline.signs import Fit, Sign, fit
from mlw_plugins.timeline.walk import Walk

_FAILURE = "failure"


@dataclass
class Told:
    """``first`` and ``last`` are the names of windows."""

    id: str
    kind: str  # Its alerts'.
    signs: list[dict[str, Any]] = field(default_factory=list)
    first: str = "0"
    last: str = "0"
    alarm: str | None = None  # The id of the alert that stands, until it ends.
    webhooks: list[str] | None = field(default_factory=list)  # Those that were told; None if all were.
    severity: str = "high"
    is_harmful: bool = True
    is_muted: bool = False
    about: dict[str, Any] = field(default_factory=dict)  # For a recovery, if the timeline no longer has it.

    def is_like(self, cause: Cause) -> bool:
        signs = map(Sign.from_json, self.signs)
        return any(max(fit(own, sign), fit(sign, own)) >= Fit.LIKELY for own in signs for sign in cause.signs)

    def overlaps(self, cause: Cause) -> bool:
        return int(self.first) <= int(cause.last) and int(cause.first) <= int(self.last)


class Ledger:
    """Use it inside one step of the state, so that an alert is queued if and only if it is remembered as told."""

    def __init__(self, state: State, config: Config) -> None:
        self._state, self._config = state, config
        self._told = {key: Told(**values) for key, values in state.records("told").items()}

    def identify(self, causes: Sequence[Cause]) -> None:
        """Give each cause that has been told its id."""
        taken = {cause.id for cause in causes}
        free = [told for key, told in self._told.items() if key != _FAILURE and key not in taken]
        unknown = [cause for cause in reversed(causes) if cause.id not in self._told]
        for is_strict in (True, False):
            for told in sorted(free, key=lambda told: told.alarm is None):
                near = (c for c in unknown if (told.overlaps(c) if is_strict else told.alarm and not c.closed))
                if cause := next(filter(told.is_like, near), None):
                    cause.id = told.id
                    free.remove(told)
                    unknown.remove(cause)

    def review(self, walk: Walk, result: MonitorResult) -> None:
        """Queue what is new, in the order in which it happened."""
        self._readdress()
        if (failure := self._told.get(_FAILURE)) and failure.alarm:
            self._end(_FAILURE, failure, alerts.job_recovery())
        seen = self._state.record("job", "seen")
        now = {name: short_hash([span.n_rows, span.checksum])[:8] for name, (span, *_) in walk.steps.items()}
        # History that is tested for the first time, or again under new settings, is not news.
        fresh = {name for name, own in now.items() if seen is not None and (seen.get(name, "") not in (own, None))}
        reached = int([*walk.spans, *walk.overdue][-1].name)
        events: list[tuple[int, Callable[[], None]]] = []
        for cause, incident in zip(walk.causes.all, result.incidents, strict=True):
            told = self._told.get(cause.id)
            if told is None or int(told.last) <= reached:  # Or else the clock has stepped back.
                events += self._events(told, cause, incident, result, not fresh.isdisjoint(cause.seen))
        actions = {decision.subject: decision.action for decision in walk.decisions if decision.action != "mute"}
        for key in self._told.keys() - {_FAILURE, *(cause.id for cause in walk.causes.all)}:
            if (told := self._told[key]).alarm and int(told.last) <= reached:
                content = alerts.withdrawal(told.about, result.windows[-1], actions.get(key))
                events.append((int(told.first), partial(self._end, key, told, content)))
        for _, tell in sorted(events, key=lambda event: event[0]):
            tell()
        for key, told in self._told.items():
            self._state.put("told", key, vars(told))
        self._state.put("job", "seen", (seen or {}) | now)

    def _events(
        self, told: Told | None, cause: Cause, incident: Incident, result: MonitorResult, is_fresh: bool
    ) -> Iterator[tuple[int, Callable[[], None]]]:
        is_news = told is None and is_fresh and incident.status == "recovered" and not cause.muted_until
        told = self._told[cause.id] = told or Told(cause.id, alerts.kind_of(cause))
        is_harmful = any(sign.is_harmful for sign in cause.sightings)
        if incident.status == "open" or is_news:
            is_again = told.alarm is None or told.is_muted or is_harmful > told.is_harmful
            content = partial(alerts.alarm, cause, incident, result, is_first=not told.signs)
            yield int(cause.first), partial(self._open, told, incident.severity, is_again, content)
        if cause.closed and (told.alarm or is_news):
            yield int(cause.closed), partial(self._end, cause.id, told, alerts.recovery(cause, incident, result))
        told.signs, told.first, told.last = list(map(vars, cause.signs)), cause.first, cause.last
        told.is_harmful, told.is_muted, told.about = is_harmful, incident.status == "muted", alerts.about(incident)

    def fail(self, cause: str) -> None:
        self._readdress()
        if (told := self._told.get(_FAILURE)) is None or told.alarm is None:
            told = Told(self._new_id(short_hash([self._config.name, _FAILURE])[:10]), _FAILURE)
        self._open(told, "high", told.alarm is None, lambda: alerts.failure(cause))
        self._state.put("told", _FAILURE, vars(told))

    def _open(self, told: Told, severity: str, is_again: bool, content: Callable[[], dict[str, Any]]) -> None:
        """A webhook that is new, or that only now wants the incident, is told too."""
        wanting = [hook.name for hook in self._config.webhooks if hook.severity != "high" or severity == "high"]
        before = wanting if told.webhooks is None else told.webhooks
        untold = wanting if is_again else [name for name in wanting if name not in before]
        if is_again or (untold and severity != told.severity):
            told.severity, told.alarm = severity, None
            told.alarm = self._add(told, "alarm", content())
        self._state.queue(str(told.alarm), untold)
        told.webhooks = sorted({*before, *wanting})

    def _end(self, key: str, told: Told, content: dict[str, Any]) -> None:
        names = [hook.name for hook in self._config.webhooks if told.webhooks is None or hook.name in told.webhooks]
        self._state.queue(self._add(told, "recovery", content), names)
        told.alarm, told.webhooks = None, []

    def _add(self, told: Told, event: str, content: dict[str, Any]) -> str:
        """The id follows from what happened, so a job that starts afresh gives the same one."""
        own = self._new_id(told.id if event == "alarm" else short_hash([told.id, event])[:10])
        self._state.add_alert(alerts.whole(self._config.sender, own, told.id, event, told.kind, told.severity, content))
        return own

    def _new_id(self, first: str) -> str:
        ids = (short_hash([first, repeat])[:10] if repeat else first for repeat in count())
        return next(own for own in ids if not self._state.has_alert(own))

    def _readdress(self) -> None:
        """An open incident is told to a webhook that has taken another's place."""
        names = [hook.name for hook in self._config.webhooks]
        joined = readdress(self._state, names)
        for told in self._told.values() if joined else ():
            if told.alarm and told.webhooks and not {*told.webhooks} <= {*names}:  # It may end in this very run.
                self._state.queue(told.alarm, joined)
                told.webhooks = sorted({*told.webhooks} & {*names} | {*joined})
