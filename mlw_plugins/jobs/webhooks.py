"""One of a job's ``[[alerts]]``, and the sending of an alert to it."""

import math
import time
from collections.abc import Mapping
from concurrent import futures
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from threading import Thread
from typing import Any, NamedTuple

from mlw_plugins.common.checks import check_choice, check_count
from mlw_plugins.common.errors import InputError, bad_value, require
from mlw_plugins.common.privacy import Screen
from mlw_plugins.jobs.messages import Alert, apprise_message, pagerduty_event, slack_message
from mlw_plugins.jobs.secrets import Secrets

_PAGERDUTY = "https://events.pagerduty.com/v2/enqueue"
_WORTH_RETRYING = 408, 429, 500, 502, 503, 504
_BAD_CONTENT = 400, 413, 422
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 60  # Seconds, whatever Retry-After asks for.
_QUIET = Screen(muted=("apprise", "requests", "requests_oauthlib", "oauthlib", "urllib3"))  # They log parts of URLs.


class Failure(NamedTuple):
    """Why an alert was not taken. ``pause`` is the least wait before another try, or None if that is pointless."""

    cause: str
    pause: float | None = 0.0
    is_refusal: bool = False  # Of this alert's content, by a webhook that works.

    def __str__(self) -> str:
        return self.cause


@dataclass(frozen=True, repr=False)
class Webhook:
    """Its URL is a secret, so messages and the state know it by ``name``."""

    name: str
    url: str
    format: str
    severity: str | None
    routing_key: str
    headers: dict[str, str]
    timeout: float
    retries: int

    @classmethod
    def of(cls, table: Mapping[str, Any], number: int, secrets: Secrets, owner: str = "") -> "Webhook":
        name, timeout = table.get("name", f"webhook {number}") + owner, table.get("timeout", 10)
        check_choice("format", form := table.get("format", "json"), ("json", "slack", "pagerduty", "apprise"))
        check_choice("severity", severity := table.get("severity", "low"), ("high", "low"))
        check_count("retries", retries := table.get("retries", 3), least=0)
        if not 0 < timeout <= 3600:
            raise bad_value("timeout", timeout, "Use a number of seconds above 0, and at most 3600.")
        url = secrets.expand(table.get("url", _PAGERDUTY if form == "pagerduty" else ""), f"The url of {name}")
        key = secrets.expand(table.get("routing_key", ""), f"The routing_key of {name}")
        headers = {
            key: secrets.expand(str(value), f"The header {key}") for key, value in table.get("headers", {}).items()
        }
        webhook = cls(name, url, form, severity, key, headers, timeout, retries)
        webhook._check()
        return webhook

    def _check(self) -> None:
        require("requests", "alerts")
        if bool(self.routing_key) != (self.format == "pagerduty"):
            raise InputError(
                f'In {self.name}, format = "pagerduty" and a routing_key go together. Give both, as in '
                'routing_key = "${PAGERDUTY_KEY}" with the service\'s integration key, or neither.'
            )
        if self.format != "apprise":
            if not self.url.startswith(("https://", "http://")):
                raise InputError(
                    f'The url of {self.name} does not begin with https:// or http://. Write url = "${{WEBHOOK_URL}}" '
                    'or, for a URL such as mailtos://, format = "apprise".'
                )
        elif self.headers:
            raise InputError(f"{self.name} has headers, which Apprise does not take. Put its settings in the url.")
        else:
            with _QUIET:
                if len(self._apprise()) != 1:
                    raise InputError(
                        f"The url of {self.name} is not that of one service that Apprise knows. "
                        "Check it with `apprise --dry-run`, and give each service its own [[alerts]]."
                    )

    def send(self, alert: Alert) -> Failure | None:
        """Return why the alert was not taken, if so, after all retries."""
        pause = _FIRST_PAUSE
        for retries_left in range(self.retries, -1, -1):
            if not (failure := self._try(alert)) or failure.pause is None or not retries_left:
                break
            time.sleep(min(max(failure.pause, pause), _LONGEST_PAUSE))
            pause *= 2
        return failure

    def _try(self, alert: Alert) -> Failure | None:
        """In a thread that can be left behind, since a socket's time-out starts again with each byte."""
        outcome: futures.Future[Failure | None] = futures.Future()

        def work() -> None:
            with _QUIET:
                try:
                    outcome.set_result(self._notify(alert) if self.format == "apprise" else self._post(alert))
                except Exception as error:  # Its own words would show the URL.
                    outcome.set_result(Failure(f"the request failed with {type(error).__name__}", None))

        Thread(target=work, daemon=True).start()
        try:
            return outcome.result(self.timeout)
        except futures.TimeoutError:
            return self._silence()

    def _silence(self) -> Failure:
        return Failure(f"the connection failed, or no answer came in {self.timeout:g} s")

    def _post(self, alert: Alert) -> Failure | None:
        import requests

        body = {"slack": slack_message, "pagerduty": lambda alert: pagerduty_event(alert, self.routing_key)}
        headers = requests.structures.CaseInsensitiveDict({"Idempotency-Key": alert["id"], **self.headers})
        login = requests.utils.get_auth_from_url(self.url)
        try:
            with requests.post(
                self.url,
                json=body.get(self.format, dict)(alert),
                headers=headers,
                # Without any, requests would send a login from ~/.netrc.
                auth=login if any(login) and "Authorization" not in headers else lambda request: request,
                timeout=self.timeout,
                allow_redirects=False,  # One would turn the POST into a GET, which would seem to succeed.
                stream=True,  # The status is all that counts.
            ) as answer:
                status, asked = answer.status_code, answer.headers.get("Retry-After", "")
        except requests.exceptions.SSLError:
            return Failure("its certificate was not accepted", None)
        except (requests.ConnectionError, requests.Timeout):
            return self._silence()
        pause = _seconds(asked) if status in _WORTH_RETRYING else None
        return None if 200 <= status < 300 else Failure(f"it answered HTTP {status}", pause, status in _BAD_CONTENT)

    def _apprise(self) -> Any:
        return require("apprise", "alerts").Apprise(self.url)

    def _notify(self, alert: Alert) -> Failure | None:
        if self._apprise().notify(**apprise_message(alert)):
            return None
        return Failure("Apprise could not send it (`apprise -vv -b test` with its url says why)")


def _seconds(retry_after: str) -> float:
    """The header holds a number of seconds or a date. Anything else asks for nothing."""
    with suppress(ValueError):
        return seconds if math.isfinite(seconds := float(retry_after)) else 0.0
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    return 0.0
