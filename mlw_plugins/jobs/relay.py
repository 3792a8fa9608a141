"""The alerts of many tables, gathered in one state, where the same outage in several becomes one page.

An alert is copied here and marked as taken in one step, and only then leaves its table's state. So a run may die at
any point, and the next neither loses it nor takes it twice.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from mlw_plugins.common.hashes import short_hash
from mlw_plugins.jobs import alerts
from mlw_plugins.jobs.alerts import Sender
from mlw_plugins.jobs.state import State

_SHORT = "missing", "small", "stale"


class Letter(NamedTuple):
    """An alert of a table, and the names of the webhooks for which it waits."""

    table: str
    alert: dict[str, Any]
    webhooks: tuple[str, ...]

    @property
    def key(self) -> str:
        return short_hash([self.table, self.alert["id"], self.webhooks])


def letters(table: str, state: State) -> list[Letter]:
    return [Letter(table, alert, tuple(webhooks)) for alert, webhooks in state.waiting()]


class Relay:
    """Use it inside one step of the state. A *group* is one incident, which lasts until its last table's has ended."""

    def __init__(self, state: State, sender: Sender) -> None:
        self._state, self._sender = state, sender
        self._groups: dict[str, dict[str, Any]] = state.records("group")

    def members(self, incident: str) -> dict[str, str]:
        """If it is a group's, the open incidents that it stands for, with their tables."""
        return {own: member["table"] for own, member in self._groups.get(incident, {}).get("members", {}).items()}

    def failures(self, tables: Mapping[str, tuple[str | None, Sender, tuple[str, ...]]]) -> list[Letter]:
        """For the tables that have run: by name, why it could not note its own failure, if so; and where that goes."""
        told, found = self._state.records("broken"), []
        for table, (cause, sender, webhooks) in tables.items():
            if bool(cause) == (table in told and told[table]["is_open"]):
                continue
            number = told.get(table, {"number": 0})["number"] + bool(cause)
            incident = short_hash([sender.job, table, "broken", number])[:10]
            event, content = ("alarm", alerts.failure(cause)) if cause else ("recovery", alerts.job_recovery())
            own = incident if cause else short_hash([incident, event])[:10]
            found.append(
                Letter(table, alerts.whole(sender, own, incident, event, "failure", "high", content), webhooks)
            )
            self._state.put("broken", table, {"number": number, "is_open": bool(cause)})
        return found

    def take(self, waiting: Sequence[Letter], unkept: Sequence[Letter], tables: Collection[str]) -> None:
        """``unkept`` wait in no table's state. ``tables`` are all those of the file."""
        taken = self._state.records("taken")
        new = [*(letter for letter in waiting if letter.key not in taken), *unkept]
        self._form_groups(new)
        for letter in new:
            self._pass_on(letter)
        for letter in waiting:
            self._state.put("taken", letter.key, True)
        for key, group in [*self._groups.items()]:
            group["members"] = {own: each for own, each in group["members"].items() if each["table"] in tables}
            self._state.put("group", key, group) if group["members"] else self._end(key)

    def forget(self, released: Iterable[Letter]) -> None:
        """They have left their tables' states."""
        for letter in released:
            self._state.forget("taken", letter.key)

    def _form_groups(self, new: Sequence[Letter]) -> None:
        alike, seen = defaultdict(list), {own for group in self._groups.values() for own in group["members"]}
        for letter in new:
            if letter.alert["incident"] not in seen and (cause := _cause(letter.alert)):
                alike[cause, letter.webhooks].append(letter)
            seen.add(letter.alert["incident"])
        for same in alike.values():
            if len(names := list(dict.fromkeys(letter.table for letter in same))) > 1:
                own = short_hash([letter.alert["id"] for letter in same])[:10]
                self._groups[own] = {
                    "alarm": alerts.together(self._sender, own, names, [letter.alert for letter in same]),
                    "webhooks": [],
                    "members": {
                        each.alert["incident"]: {"table": each.table, "alarm": each.alert["id"], "is_apart": False}
                        for each in same
                    },
                }

    def _pass_on(self, letter: Letter) -> None:
        """A member that pages again, as after its mute, is told apart from then on."""
        alert = letter.alert
        key = next((key for key, group in self._groups.items() if alert["incident"] in group["members"]), None)
        if key is None:
            return self._queue(alert, letter.webhooks)
        group = self._groups[key]
        if alert["id"] == (member := group["members"][alert["incident"]])["alarm"]:
            self._queue(group["alarm"], [name for name in letter.webhooks if name not in group["webhooks"]])
            group["webhooks"] = sorted({*group["webhooks"], *letter.webhooks})
        elif member["is_apart"] or alert["event"] == "alarm":
            member["is_apart"] = True
            self._queue(alert, letter.webhooks)
        if alert["event"] == "recovery":
            del group["members"][alert["incident"]]
            if not group["members"]:
                group["webhooks"] = letter.webhooks  # As they are named now.
                self._end(key)

    def _end(self, key: str) -> None:
        group = self._groups.pop(key)
        self._queue(alerts.all_recovered(group["alarm"]), group["webhooks"])
        self._state.forget("group", key)

    def _queue(self, alert: dict[str, Any], webhooks: Iterable[str]) -> None:
        if not self._state.has_alert(alert["id"]):
            self._state.add_alert(alert)
        self._state.queue(alert["id"], webhooks)


def _cause(alert: Mapping[str, Any]) -> Hashable:
    """What several tables share when one thing has broken them all. Drift is each table's own."""
    if alert["event"] != "alarm" or alert["kind"] not in ("failure", "outage"):
        return None
    if alert["kind"] == "failure":
        return tuple(alert["details"])
    kind = alert.get("cause", "")
    return "short" if kind in _SHORT else kind, str(alert.get("opened"))[:10], *alert["columns"]
