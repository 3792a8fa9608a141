"""What an alert says. Every one has the same keys, so that a receiver needs no cases."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from mlw_plugins.common.errors import InputError
from mlw_plugins.common.hashes import short_hash
from mlw_plugins.common.notes import worded
from mlw_plugins.common.plain import to_plain
from mlw_plugins.common.words import listed
from mlw_plugins.explain.diagnoses import Diagnosis
from mlw_plugins.jobs.keys import spell
from mlw_plugins.results.incident import Incident
from mlw_plugins.results.landmark import Landmark
from mlw_plugins.results.timeline import MonitorResult
from mlw_plugins.results.window import Window
from mlw_plugins.timeline.causes import Cause

FORMAT_VERSION = 1
_MOST_FINDINGS, _MOST_NAMED = 3, 20
_LISTS = "details", "columns", "diagnoses", "findings", "outages", "tables"
_VALUES = "window", "sql", "harm", "p_value", "effect_size", "where", "opened", "closed"
_DECIDED = {"accept": "accepted", "join": "accepted", "dismiss": "dismissed"}
_ENDINGS = {"accepted": "it was accepted as the new normal", "dismissed": "it was dismissed as harmless"}
_RECOVERIES = {
    "missing": "rows arrive as usual again",
    "large": "rows arrive as usual again",
    "untested": "it can be tested again",
    "harm": "no harm to the model is shown",
} | dict.fromkeys(("lost", "new", "retyped"), "the columns are as in the reference again")


class Sender(NamedTuple):
    job: str
    table: str | None
    link: str | None


def whole(
    sender: Sender, own: str, incident: str, event: str, kind: str, severity: str, content: Mapping[str, Any]
) -> dict[str, Any]:
    head = {"format_version": FORMAT_VERSION, "id": own, "incident": incident, "event": event, **sender._asdict()}
    rest = {"kind": kind, "severity": severity, "cause": kind, "summary": content["verdict"]}
    blank: dict[str, Any] = (
        {name: [] for name in _LISTS} | dict.fromkeys(_VALUES) | {"tables": [sender.table] * bool(sender.table)}
    )
    return dict(to_plain(head | rest | blank | dict(content)))


def kind_of(cause: Cause) -> str:
    return (
        "outage"
        if any(sign.is_outage for sign in cause.signs)
        else "harm"
        if cause.signs[0].kind == "harm"
        else "drift"
    )


def about(incident: Incident) -> dict[str, Any]:
    known = {name: getattr(incident, name) for name in ("status", "where", "opened", "closed")}
    return known | {
        "cause": incident.kind,
        "columns": [*incident.columns],
        "summary": worded(incident.summary(), spell),
    }


def alarm(cause: Cause, incident: Incident, result: MonitorResult, is_first: bool) -> dict[str, Any]:
    """Of its first window or, if it is told again, of its latest."""
    name = cause.first if is_first else cause.latest[0]
    signs = cause.seen[name]
    window = next((window for window in result.windows if getattr(window, "name", None) == name), None)
    outages = [
        {"kind": sign.kind, "column": next(iter(sign.columns), None), "message": worded(sign.summary, spell)}
        for sign in signs
        if sign.is_outage
    ]
    what = "an outage" if outages else "drift"
    if signs[0].kind == "harm":
        what = "harm to the model" if signs[0].is_plain else "possible harm to the model"
    verdict = f"Alarm in {window.label}: {what}." if window else "Alarm: the data is stale."
    details = list(dict.fromkeys(worded(sign.summary, spell) for sign in signs))
    content = about(incident) | {"status": "open", "closed": None, "verdict": verdict, "details": details}
    content |= {"window": _place(window), "outages": outages, "sql": _condition(incident)}
    if not (window and (digest := window._digest) and (test := window.result)) or len(outages) == len(signs):
        return content
    diagnoses = [test.diagnoses[sign.diagnosis] for sign in signs if sign.diagnosis is not None]
    findings = [test.findings[at] for at in sorted({at for sign in signs for at in sign.findings})[:_MOST_FINDINGS]]
    details += [digest.harm] * bool(digest.harm and digest.harm not in details)
    return content | {
        "p_value": digest.p_value,
        "effect_size": digest.effect_size,
        "diagnoses": [found.to_dict() | {"sql": _condition(found)} for found in diagnoses],
        "findings": [{"summary": finding.summary(), "sql": _condition(finding)} for finding in findings],
        "harm": digest.impact and {key: value for key, value in digest.impact.items() if key != "findings"},
    }


def _condition(found: Incident | Diagnosis | Landmark) -> str | None:
    """None if SQL cannot say where."""
    with suppress(InputError):
        return found.to_sql()
    return None


def recovery(cause: Cause, incident: Incident, result: MonitorResult) -> dict[str, Any]:
    window = next((window for window in result.windows if getattr(window, "name", None) == cause.closed), None)
    reason = _ENDINGS.get(incident.status) or _RECOVERIES.get(cause.signs[0].family, "it no longer shows that fault")
    verdict = f"Recovered in {incident.closed}: {reason}."
    return about(incident) | {"verdict": verdict, "window": _place(window), "details": [_past(about(incident))]}


def withdrawal(told: Mapping[str, Any], latest: Window, action: str | None) -> dict[str, Any]:
    """The timeline no longer has the incident, since rows have come or been mended, or the settings have changed."""
    status = _DECIDED.get(action or "", "recovered")
    verdict = f"Recovered: {_ENDINGS.get(status, 'checked again, its windows no longer show it')}."
    ending = {"status": status, "closed": latest.label, "verdict": verdict, "window": _place(latest)}
    return {**told, **ending, "details": [_past(told)] if told else []}


def _past(told: Mapping[str, Any]) -> str:
    return f"It began in {told['opened']}: {told['summary']}"


def failure(cause: str) -> dict[str, Any]:
    return {"status": "open", "verdict": "Alarm: the job failed, so nothing was tested.", "details": [cause]}


def job_recovery() -> dict[str, Any]:
    return {"status": "recovered", "verdict": "Recovered: the job runs again."}


def together(sender: Sender, own: str, tables: Sequence[str], members: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """One alarm for the same outage in several tables."""
    first, said = members[0], dict[str, list[str]]()
    for alert in members:
        said.setdefault(" ".join(alert["details"]), []).append(alert["table"])
    what = "failed, so nothing was tested in them" if first["kind"] == "failure" else "have the same outage"
    content = {key: first.get(key) for key in ("status", "cause", "opened", "columns", "window")} | {
        "verdict": f"Alarm: {len(tables):,} tables {what}.",
        "details": [f"{_listed(names)}: {text}" for text, names in said.items()],
        "outages": [outage | {"table": alert["table"]} for alert in members for outage in alert["outages"]],
        "tables": [*tables],
    }
    severity = "high" if any(alert.get("severity") != "low" for alert in members) else "low"
    return whole(sender, own, own, "alarm", first["kind"], severity, content)


def all_recovered(alarm: Mapping[str, Any]) -> dict[str, Any]:
    verdict = f"Recovered: it has ended in all {len(alarm['tables']):,} tables."
    ending = {"id": short_hash([alarm["id"], "recovery"])[:10], "event": "recovery", "status": "recovered"}
    return {
        **alarm,
        **ending,
        "verdict": verdict,
        "summary": verdict,
        "details": [_listed(alarm["tables"])],
        "outages": [],
    }


def _listed(names: Sequence[str]) -> str:
    return listed(names[:_MOST_NAMED], len(names))


def _place(window: Window | None) -> dict[str, Any] | None:
    return {name: getattr(window, name) for name in ("label", "start", "end", "n_rows")} if window else None
