"""Accepting, dismissing and muting: from what the user names to a `Decision`, and back."""

from dataclasses import replace
from typing import Any

import pandas as pd

from mlw_plugins.common.errors import InputError
from mlw_plugins.common.words import quoted
from mlw_plugins.jobs.state import State
from mlw_plugins.timeline.causes import Cause
from mlw_plugins.timeline.decisions import Decision
from mlw_plugins.timeline.walk import Walk

_DONE = {"accept": "accepted", "dismiss": "dismissed", "mute": "muted"}


def read_decisions(state: State) -> list[Decision]:
    return list(map(Decision.from_json, state.record("job", "decisions", [])))


def decide(state: State, walk: Walk, action: Any, subject: str, until: pd.Timestamp | None) -> None:
    cause = next((cause for cause in walk.causes.all if cause.id == subject), None)
    new = _on_incident(walk, cause, action, until) if cause else _on_window(walk, action, subject)
    kept = [old for old in walk.decisions if not _is(old, action, subject)]
    state.put("job", "decisions", [decision.to_json() for decision in (*kept, new)])


def undo(state: State, action: str, subject: str) -> None:
    decisions = read_decisions(state)
    if not (own := [decision for decision in decisions if _is(decision, action, subject)]):
        known = [decision.subject for decision in decisions if _is(decision, action, decision.subject)]
        raise InputError(
            f"{subject!r} has not been {_DONE[action]}.{f' The latest that have: {quoted(known[-3:])}.' * bool(known)}"
        )
    for name, version in own[0].rewrites:
        if state.record("window", before := f"{name} before {version}"):
            state.copy(before, name)
    state.read_entries()
    state.put("job", "decisions", [decision.to_json() for decision in decisions if decision not in own])


def _is(decision: Decision, action: str, subject: str) -> bool:
    return (decision.action.replace("join", "accept"), decision.subject) == (action, subject)


def _on_incident(walk: Walk, cause: Cause, action: Any, until: pd.Timestamp | None) -> Decision:
    if cause.decision:
        done = "dismiss" if cause.status == "dismissed" else "accept"
        raise InputError(
            f"Incident {cause.id} has been {cause.status}. `{done} {cause.decision.subject} --undo` takes that back."
        )
    if cause.closed and action == "accept":
        raise InputError(f"Incident {cause.id} has ended, so it is not the new normal. To allow a repeat, dismiss it.")
    after = max(cause.last, walk.spans[-1].name, key=int)
    decision = Decision(action=action, subject=cause.id, window=cause.last, after=after, signs=tuple(cause.signs))
    if action == "mute":
        return replace(decision, until=str(until))
    n_rows = walk.undated.n_rows if walk.undated and cause.signs[0].kind == "undated" else 0
    return replace(decision, n_rows=n_rows, rewrites=_rewrites(walk, [cause]))


def _on_window(walk: Walk, action: str, label: str) -> Decision:
    """If its alarm has ended by itself, the window is usual, but so are those before it."""
    tested = {step.span.label: name for name, step in walk.steps.items() if step.entry.key}
    if action != "accept" or label not in tested:
        ids = [cause.id for cause in walk.causes.all if not cause.closed]
        cure = f"Those that are open are {quoted(ids)}." if ids else "None is open."
        window = f", and no window {label!r} after its reference" * (action == "accept")
        latest = f" The latest windows are {quoted([*tested][-3:])}." * bool(window)
        raise InputError(f"The job has no incident {label!r}{window}. {cure}{latest}")
    name = tested[label]
    lasting = [cause for cause in walk.causes.live if name in cause.seen and not cause.clean]
    action = "accept" if lasting else "join"
    return Decision(action=action, subject=label, window=name, after=name, rewrites=_rewrites(walk, lasting))  # type: ignore[arg-type]


def _rewrites(walk: Walk, causes: list[Cause]) -> tuple[tuple[str, str], ...]:
    names = [name for cause in causes if cause.signs[0].kind == "rewritten" for name in cause.seen]
    return tuple((name, own.version) for name in names if (own := walk.steps[name].entry.rewrite))
