"""What an alert says. Every one has the same keys, so that a receiver needs no cases."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from mlw_plugins.common.errors import InputError
from mlw_plugins.common.notes import worded
from mlw_plugins.common.plain import to_plain
from mlw_plugins.explain.diagnoses import Diagnosis
from mlw_plugins.jobs.entries import StoredWindow
from mlw_plugins.jobs.keys import spell
from mlw_plugins.results.timeline import Outage

_MOST_FINDINGS = 3
_RECOVERIES = {
    "rows": "rows arrive as usual again",
    "columns": "the columns are as in the reference again",
    "test": "it raised no alarm",
    "retest": "tested again with its late rows or labels, it raised no alarm",
}


def test_alert(window: StoredWindow, is_late: bool) -> dict[str, Any]:
    result, digest = window.result, window.entry.digest
    assert result is not None
    assert digest is not None
    view = result.view(spell)
    findings = [
        {"summary": finding.sentence, "sql": finding.filters.get("SQL")} for finding in view.findings[:_MOST_FINDINGS]
    ]
    diagnoses = [found.to_dict() | {"sql": _condition(found)} for found in result.diagnoses]
    details = [view.verdict, *(found["summary"] for found in diagnoses), *(each["summary"] for each in findings[:1])]
    details += [digest.harm] * bool(digest.harm and digest.harm not in view.verdict)
    kind = "harm" if digest.alarm_on == "harm" else "drift"
    what = kind if kind == "drift" else "harm to the model" if digest.is_harmful else "possible harm to the model"
    return _alert(
        kind,
        f"Alarm in {window.label}{', now that late rows or labels have come' * is_late}: {what}.",
        window,
        details=details,
        p_value=digest.p_value,
        effect_size=digest.effect_size,
        columns=digest.involved,
        diagnoses=diagnoses,
        findings=findings,
        sql=next(filter(None, (each["sql"] for each in (*diagnoses[:1], *findings[:1]))), None),
        harm=digest.impact and {key: value for key, value in digest.impact.items() if key != "findings"},
    )


def _condition(found: Diagnosis) -> str | None:
    """None if the fault is in all rows, or if SQL cannot say where."""
    with suppress(InputError):
        return found._filter.sql() if found._filter else None
    return None


def outage_alert(window: StoredWindow | None, outages: Sequence[Outage]) -> dict[str, Any]:
    """Without a window, the data is stale."""
    messages = [worded(outage.message, spell) for outage in outages]
    return _alert(
        "outage",
        f"Alarm in {window.label}: an outage." if window else "Alarm: the data is stale.",
        window,
        details=messages,
        columns=[outage.column for outage in outages if outage.column is not None],
        outages=[vars(outage) | {"message": message} for outage, message in zip(outages, messages, strict=True)],
    )


def failure_alert(cause: str) -> dict[str, Any]:
    return _alert("failure", "Alarm: the job failed, so nothing was tested.", None, details=[cause])


def recovery_alert(subject: str, kind: str, window: StoredWindow | None) -> dict[str, Any]:
    if window is None:
        return _alert(kind, "Recovered: the job runs again.", None)
    reason = "it was accepted as the new normal" if window.entry.is_accepted else _RECOVERIES[subject]
    return _alert(kind, f"Recovered in {window.label}: {reason}.", window)


def _alert(kind: str, verdict: str, window: StoredWindow | None, **known: Any) -> dict[str, Any]:
    place = window and {name: getattr(window, name) for name in ("label", "start", "end", "n_rows")}
    lists: dict[str, Any] = {name: [] for name in ("details", "columns", "diagnoses", "findings", "outages")}
    values = dict.fromkeys(("sql", "harm", "p_value", "effect_size"))
    return to_plain({"kind": kind, "verdict": verdict, "window": place} | lists | values | known)
