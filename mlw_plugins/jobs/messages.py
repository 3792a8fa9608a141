"""An alert in the form that each kind of receiver takes."""

from collections.abc import Mapping
from html import escape
from typing import Any

from mlw_plugins.common.words import printable, shortened

_LONGEST_BLOCK, _MOST_LINES = 2900, 20  # Slack refuses 3,000 characters in a block, and 50 blocks.
_LONGEST_SUMMARY, _LONGEST_KEY, _MOST_DETAILS = 1024, 255, 10  # PagerDuty's limits; the last, for its 512 KB.
_LONGEST_SUBJECT = 250  # Apprise would cut a longer title.

Alert = Mapping[str, Any]


def is_urgent(alert: Alert) -> bool:
    """An alert that has waited since release 0.1 has no severity."""
    return bool(alert.get("severity", "high") == "high")


def slack_message(alert: Alert) -> dict[str, Any]:
    """Rich text is never read as markup, so no value in the data can mention a channel or make a link."""

    def part(kind: str, text: str, **style: Any) -> dict[str, Any]:
        element = {"type": "text", "text": text, **style}
        return {"type": "rich_text", "elements": [{"type": f"rich_text_{kind}", "elements": [element]}]}

    title = _title(alert, _LONGEST_BLOCK)
    blocks = [part("section", title, style={"bold": True}), *(part("section", line) for line in _details(alert))]
    blocks += [part("preformatted", condition) for condition in _filter(alert)]
    if alert["link"]:
        link = {"type": "link", "url": alert["link"], "text": "Open the timeline"}
        blocks.append({"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": [link]}]})
    blocks.append({"type": "context", "elements": [{"type": "plain_text", "text": _footer(alert)}]})
    return {"text": escape(title, quote=False), "mrkdwn": False, "blocks": blocks}


def pagerduty_event(alert: Alert, routing_key: str) -> dict[str, Any]:
    """For the Events API v2. The key holds the job's name, since several jobs may page one service."""
    key = shortened(f"{alert['job']}/{alert['incident']}", _LONGEST_KEY)
    if alert["event"] == "recovery":
        return {"routing_key": routing_key, "event_action": "resolve", "dedup_key": key}
    details = _details(alert)[:_MOST_DETAILS]
    facts = {"incident": alert["incident"], "details": details, "filter": "".join(_filter(alert))}
    payload = {
        "summary": shortened(" ".join([f"{_origin(alert)}:", alert["verdict"], *details[:1]]), _LONGEST_SUMMARY),
        "source": shortened(_origin(alert), _LONGEST_KEY),
        "severity": "critical" if is_urgent(alert) else "warning",
        "class": alert.get("cause", alert["kind"]),
        "component": shortened(", ".join(alert["columns"]), _LONGEST_KEY),
        "custom_details": _filled(facts),
    }
    links = [{"href": alert["link"], "text": "Open the timeline"}] if alert["link"] else []
    event = {"routing_key": routing_key, "event_action": "trigger", "dedup_key": key, "client": "mlw-drift"}
    return _filled(event | {"payload": _filled(payload), "links": links})


def apprise_message(alert: Alert) -> dict[str, Any]:
    """The keywords of `Apprise.notify`. Told that the body is text, it escapes it for a service that takes markup."""
    tone = "success" if alert["event"] == "recovery" else "failure" if is_urgent(alert) else "warning"
    body = "\n\n".join(filter(None, [*_details(alert), *_filter(alert), alert["link"], _footer(alert)]))
    return {"title": _title(alert, _LONGEST_SUBJECT), "body": body, "body_format": "text", "notify_type": tone}


def _title(alert: Alert, longest: int) -> str:
    return shortened(f"{_origin(alert)}: {alert['verdict']}", longest)


def _origin(alert: Alert) -> str:
    return "/".join(filter(None, [alert["job"], alert.get("table")]))


def _details(alert: Alert) -> list[str]:
    return [shortened(line, _LONGEST_BLOCK) for line in alert["details"][:_MOST_LINES]]


def _filter(alert: Alert) -> list[str]:
    """Whole or not at all: cut short or escaped, it would select other rows."""
    condition = f"WHERE {alert['sql']}"
    return [condition] if alert["sql"] and len(condition) < _LONGEST_BLOCK and condition == printable(condition) else []


def _footer(alert: Alert) -> str:
    return f"Incident {alert['incident']}"


def _filled(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value}
