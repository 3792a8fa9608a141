"""From a state of format 1, which followed four courses of alerts where there is now an incident for each cause."""

from typing import Any

from mlw_plugins.timeline.decisions import Decision
from mlw_plugins.timeline.signs import Sign
from mlw_plugins.timeline.store import Store


def from_format_1(store: Store) -> None:
    """The next walk gives each entry its signs, and keeps its verdict."""
    decisions = []
    for name, values in sorted(store.records("window").items(), key=lambda item: int(item[0])):
        if values.pop("is_accepted"):
            decisions.append(Decision(action="join", subject=values["label"], window=name, after=name).to_json())
        inventory = values.pop("profile")
        store.put("window", name, values | {"inventory": inventory, "signs": None})
    store.put("job", "decisions", decisions)
    reviewed = store.record("job", "reviewed", {}).get("windows", {})
    for subject, course in store.record("job", "incidents", {}).items():
        told = {"id": course["id"], "kind": course["kind"], "alarm": course["id"], "webhooks": None}
        span = {"first": str(course["start"]), "last": max(reviewed, key=int, default="0")}
        signs = [vars(sign) for cause in course["causes"] if (sign := _sign(subject, cause))]
        store.put("told", "failure" if subject == "job" else course["id"], told | span | {"signs": signs})
    if reviewed:
        store.put("job", "seen", dict.fromkeys(reviewed))
    for name in ("reviewed", "incidents", "columns"):
        store.forget("job", name)


def _sign(subject: str, cause: str) -> Sign | None:
    kind, _, column = cause.partition(" ")
    known: dict[str, Any] = {"kind": "missing" if kind == "supply" else kind, "is_outage": True}
    if subject in ("rows", "columns"):
        return Sign(**known, columns=(column,) if column else ())
    return Sign(kind="drift", is_harmful=True) if cause == "alarm" else None
