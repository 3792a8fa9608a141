"""An alert as an HTTP request: plain JSON, or a message in Slack's form."""

from collections.abc import Mapping
from dataclasses import dataclass
from html import escape
from typing import Any

from mlw_plugins.common.checks import check_choice, check_count
from mlw_plugins.common.errors import InputError, bad_value, require
from mlw_plugins.common.words import printable, shortened
from mlw_plugins.jobs.secrets import Secrets

_WORTH_RETRYING = 408, 429, 500, 502, 503, 504
_LONGEST_PAUSE = 60  # Seconds, whatever Retry-After asks for.
_LONGEST_BLOCK, _MOST_LINES = 2900, 20  # Slack refuses 3,000 characters in a block, and 50 blocks.


@dataclass(frozen=True, repr=False)
class Webhook:
    """Its URL is a secret, so messages and the state know it by ``name``."""

    name: str
    url: str
    format: str
    headers: dict[str, str]
    timeout: float
    retries: int

    @classmethod
    def of(cls, table: Mapping[str, Any], number: int, secrets: Secrets) -> "Webhook":
        require("requests", "alerts")
        name, timeout = table.get("name", f"webhook {number}"), table.get("timeout", 10)
        if not (url := secrets.expand(table.get("url", ""), f"The url of {name}")).startswith(("https://", "http://")):
            raise InputError(
                f'The url of {name} does not begin with https:// or http://. Write url = "${{WEBHOOK_URL}}".'
            )
        check_choice("format", form := table.get("format", "json"), ("json", "slack"))
        check_count("retries", retries := table.get("retries", 3), least=0)
        if not 0 < timeout <= 3600:
            raise bad_value("timeout", timeout, "Use a number of seconds above 0, and at most 3600.")
        headers = {
            key: secrets.expand(str(value), f"The header {key}") for key, value in table.get("headers", {}).items()
        }
        return cls(name, url, form, headers, timeout, retries)

    def send(self, alert: Mapping[str, Any]) -> str | None:
        """Return why the alert was not taken, if so. The library's own messages would show the URL."""
        import requests
        from urllib3 import Retry

        retry = Retry(
            self.retries,
            allowed_methods=None,
            status_forcelist=_WORTH_RETRYING,
            backoff_factor=0.5,
            backoff_max=_LONGEST_PAUSE,
            retry_after_max=_LONGEST_PAUSE,
            raise_on_status=False,
        )
        body = slack_message(alert) if self.format == "slack" else alert
        headers = {"Idempotency-Key": alert["id"], **self.headers}
        try:
            with requests.Session() as session:
                session.mount(self.url[: self.url.index("//") + 2], requests.adapters.HTTPAdapter(max_retries=retry))
                # A redirect would turn the POST into a GET, which would seem to succeed.
                answer = session.post(self.url, json=body, headers=headers, timeout=self.timeout, allow_redirects=False)
        except requests.exceptions.SSLError:
            return "its certificate was not accepted"
        except (requests.ConnectionError, requests.Timeout):
            return f"the connection failed, or no answer came in {self.timeout:g} s"
        except (requests.RequestException, UnicodeError) as error:
            return f"the request failed with {type(error).__name__}"
        return None if 200 <= answer.status_code < 300 else f"it answered HTTP {answer.status_code}"


def slack_message(alert: Mapping[str, Any]) -> dict[str, Any]:
    """Rich text is never read as markup, so no value in the data can mention a channel or make a link."""

    def part(kind: str, text: str, **style: Any) -> dict[str, Any]:
        element = {"type": "text", "text": shortened(printable(text), _LONGEST_BLOCK), **style}
        return {"type": "rich_text", "elements": [{"type": f"rich_text_{kind}", "elements": [element]}]}

    title = f"{alert['job']}: {alert['verdict']}"
    blocks = [part("section", title, style={"bold": True})]
    blocks += [part("section", line) for line in alert["details"][:_MOST_LINES]]
    if alert["sql"] and len(alert["sql"]) < _LONGEST_BLOCK - 6:  # Cut short, it would select other rows.
        blocks.append(part("preformatted", f"WHERE {alert['sql']}"))
    if alert["link"]:
        link = {"type": "link", "url": alert["link"], "text": "Open the timeline"}
        blocks.append({"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": [link]}]})
    blocks.append({"type": "context", "elements": [{"type": "plain_text", "text": f"Alert {alert['id']}"}]})
    return {"text": escape(printable(title), quote=False), "mrkdwn": False, "blocks": blocks}
