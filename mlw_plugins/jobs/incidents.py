"""Which alerts a timeline calls for. Each kind of trouble is told when it begins, when it worsens and when it ends."""

from collections.abc import Sequence
from itertools import count
from typing import Any

from mlw_plugins.jobs.alerts import failure_alert, outage_alert, recovery_alert, test_alert
from mlw_plugins.jobs.config import Config, short_hash
from mlw_plugins.jobs.entries import StoredWindow
from mlw_plugins.jobs.state import State
from mlw_plugins.results.timeline import Outage

FORMAT_VERSION = 1


class Incidents:
    """Use it inside one step of the state, so that an alert is queued if and only if it is remembered as told."""

    def __init__(self, state: State, config: Config) -> None:
        self._state, self._config = state, config
        self._open: dict[str, dict[str, Any]] = state.record("job", "incidents", {})  # By subject.

    def review(self, windows: Sequence[StoredWindow], stale: Outage | None) -> None:
        """Tell what is new. History that is tested for the first time, or under new settings, is not news."""
        told = self._state.record("job", "reviewed", {})
        seen = told["windows"] if told.get("settings") == self._config.settings else None
        self._tell("job", None, set(), None)
        for before, window in zip([None, *windows], windows, strict=False):
            if window is windows[-1] or (seen is not None and window.name not in seen):
                self._review(window, stale if window is windows[-1] else None)
            elif seen is not None and seen[window.name][0] != window.entry.key:
                self._review_again(window, seen[window.name][1], before)
        now = {window.name: [window.entry.key, _is_test_alarm(window)] for window in windows}
        self._state.put("job", "reviewed", {"settings": self._config.settings, "windows": (seen or {}) | now})

    def fail(self, cause: str) -> None:
        self._tell("job", None, {"failure"}, lambda: failure_alert(cause))

    def _review(self, window: StoredWindow, stale: Outage | None) -> None:
        of_rows = [outage for outage in (stale, *window.outages) if outage and outage.column is None]
        of_columns = [outage for outage in window.outages if outage.column is not None]
        # Too few rows and then none are one outage.
        causes = {"unreadable" if outage.kind == "unreadable" else "supply" for outage in of_rows}
        if causes or window.entry.profile or window.entry.is_accepted:
            self._tell("rows", window, causes, lambda: outage_alert(None if stale else window, of_rows))
        if window.entry.profile:
            causes = {f"{outage.kind} {outage.column}" for outage in of_columns}
            self._tell("columns", window, causes, lambda: outage_alert(window, of_columns))
        if window.is_tested:
            self._tell("test", window, _causes(window), lambda: test_alert(window, False))

    def _review_again(self, window: StoredWindow, was_alarm: bool, before: StoredWindow | None) -> None:
        """Late rows or labels have changed an earlier window. They come in order too, so this has its own course."""
        began = self._open.get("retest", {}).get("start", 0)
        if _is_test_alarm(window) and not was_alarm and "test" not in self._open:
            if not (before and _is_test_alarm(before)):
                self._open.pop("retest", None)
            self._tell("retest", window, _causes(window), lambda: test_alert(window, True))
        elif window.is_tested and not _is_test_alarm(window) and int(window.name) >= began:
            self._tell("retest", window, set(), None)

    def _tell(self, subject: str, window: StoredWindow | None, causes: set[str], describe: Any) -> None:
        incident = self._open.get(subject)
        if causes and not causes <= set(incident["causes"] if incident else ()):
            alert = self._queue("alarm", subject, window, causes, incident, describe())
            opened = {"id": alert["id"], "kind": alert["kind"], "start": int(window.name) if window else 0}
            self._open[subject] = (incident or opened) | {
                "causes": sorted({*causes, *(incident or {}).get("causes", ())})
            }
        elif incident and not causes:
            self._queue(
                "recovery", subject, window, causes, incident, recovery_alert(subject, incident["kind"], window)
            )
            del self._open[subject]
        self._state.put("job", "incidents", self._open)

    def _queue(
        self,
        event: str,
        subject: str,
        window: StoredWindow | None,
        causes: set[str],
        incident: dict[str, Any] | None,
        content: dict[str, Any],
    ) -> dict[str, Any]:
        """The id follows from what happened, so a job that starts afresh gives the same one."""
        facts = [self._config.name, event, subject, window and window.name, sorted(causes)]
        own = next(each for repeat in count() if not self._state.has_alert(each := short_hash([*facts, repeat])))
        head = {"format_version": FORMAT_VERSION, "id": own, "incident": incident["id"] if incident else own}
        alert = head | {"job": self._config.name, "event": event, **content, "link": self._config.link}
        self._state.queue(alert, [webhook.name for webhook in self._config.webhooks])
        return alert


def _is_test_alarm(window: StoredWindow) -> bool:
    return bool(window.is_alarm and window.entry.digest and window.entry.digest.is_alarm)


def _causes(window: StoredWindow) -> set[str]:
    """A drift that goes on is told again only if a new fault is diagnosed, or if it comes to harm the model."""
    if not (digest := window.entry.digest) or not _is_test_alarm(window):
        return set()
    faults = (" ".join([found["kind"], *found["columns"]]) for found in digest.diagnoses)
    return {"alarm", *faults, *["harm"] * bool(digest.is_harmful)}
