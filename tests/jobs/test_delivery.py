"""How alerts reach each kind of receiver, and how they fare when it fails."""

import json
import logging
import time
from base64 import b64encode
from contextlib import closing
from email.utils import formatdate
from pathlib import Path
from types import SimpleNamespace

import pytest

from mlw_plugins import InputError
from mlw_plugins.jobs import webhooks
from mlw_plugins.jobs.delivery import deliver
from mlw_plugins.jobs.secrets import Secrets
from mlw_plugins.jobs.state import State
from mlw_plugins.jobs.webhooks import Webhook
from tests.jobs import receivers

pytest.importorskip("requests")

RELEASED = json.loads((Path(__file__).parent / "format_1" / "alert.json").read_text())  # It has no severity.
KEY = "0123456789abcdef" * 2
HOSTILE = "<b>[x](https://example.org)</b> & *y*"


def alarm(incident, **changes):
    return RELEASED | {"id": f"{incident}-alarm", "incident": incident} | changes


def recovery(incident, **changes):
    return alarm(incident, id=f"{incident}-end", event="recovery", verdict="Recovered.", details=[], sql=None) | changes


def ids(server):
    return [alert["id"] for alert in server.took]


def webhook(**table):
    return Webhook.of(table, 1, Secrets())


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """Noted and not waited for."""
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(webhooks, "time", SimpleNamespace(sleep=(noted := []).append, time=time.time))
    return noted


@pytest.fixture
def run(tmp_path):
    """Queues alerts, and returns what a run would report."""

    def run(to, *alerts):
        with closing(State(tmp_path / "job.state")) as state:
            state.lock(0)
            for alert in alerts:
                state.add_alert(alert)
                state.queue(alert["id"], [to.name])
            return " ".join(deliver(state, [to]))

    return run


def test_pagerduty_opens_and_resolves_each_incident_under_one_key(run):
    with receivers.pagerduty() as server:
        to = webhook(format="pagerduty", url=server.url, routing_key=KEY)
        low = alarm("b", severity="low", cause="rescaled", link="https://example.org/page")
        assert run(to, alarm("a"), low, alarm("a", id="other", job="other")) == ""
        assert [(key, page["severity"], page["class"]) for key, page in server.open.items()] == [
            ("job/a", "critical", "drift"),
            ("job/b", "warning", "rescaled"),
            ("other/a", "critical", "drift"),
        ]
        assert server.open["job/a"]["custom_details"]["filter"] == f"WHERE {RELEASED['sql']}"
        assert server.took[1]["links"][0]["href"] == "https://example.org/page"
        assert (run(to, recovery("a")), list(server.open)) == ("", ["job/b", "other/a"])


def test_pagerduty_takes_an_alert_of_any_size(run):
    long = "\U0001f600" * 5000
    huge = {"job": long, "details": [long] * 100, "columns": [long] * 100, "sql": long}
    with receivers.pagerduty() as server:
        to = webhook(format="pagerduty", url=server.url, routing_key=KEY)
        assert (run(to, alarm("a", **huge), alarm("b", **huge)), len(server.open)) == ("", 2)
        assert (run(to, recovery("a", job=long)), len(server.open)) == ("", 1)


def test_pagerduty_needs_no_url():
    assert webhook(format="pagerduty", routing_key=KEY).url == "https://events.pagerduty.com/v2/enqueue"


def test_apprise_sends_mail_in_which_text_stays_text(run):
    with receivers.mail() as server:
        to = webhook(format="apprise", url=f"mailto://127.0.0.1:{server.port}?from=job@example.org&to=ann@example.org")
        assert run(to, alarm("a", details=[HOSTILE]), recovery("a")) == ""
    first, second = server.took
    assert (first["To"], first["Subject"]) == ("ann@example.org", f"job: {RELEASED['verdict']}")
    assert second["Subject"] == "job: Recovered."
    assert first.get_content_type() == "text/plain"
    assert first.get_content().splitlines()[::2] == [HOSTILE, f"WHERE {RELEASED['sql']}", "Incident a"]


def test_apprise_gives_each_alert_its_tone_and_escapes_markdown(run):
    with receivers.http() as server:
        to = webhook(format="apprise", url=server.url.replace("http", "json") + "?format=markdown")
        assert run(to, alarm("a", details=[HOSTILE]), alarm("b", severity="low"), recovery("a")) == ""
    assert [message["type"] for message in server.took] == ["failure", "warning", "success"]
    assert r"\[x\]" in server.took[0]["message"]


def test_what_apprise_cannot_send_waits(run):
    answers = [500, 500]
    with receivers.http(lambda _: answers.pop() if answers else 200) as server:
        to = webhook(format="apprise", url=server.url.replace("http", "json"), retries=1)
        assert "1 alert for webhook 1 could not be delivered: Apprise" in run(to, alarm("a"))
        assert (run(to), len(server.took)) == ("", 1)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"format": "pagerduty"}, "routing_key go together"),
        ({"url": "http://127.0.0.1/SECRET", "routing_key": KEY}, "routing_key go together"),
        ({"url": "mailtos://ann:SECRET@127.0.0.1"}, 'format = "apprise"'),
        ({"url": "nothing://SECRET", "format": "apprise"}, "Apprise knows"),
        ({"url": "json://127.0.0.1/SECRET", "format": "apprise", "headers": {"A": "b"}}, "has headers"),
        ({"url": "http://127.0.0.1/SECRET", "severity": "critical"}, "'high'"),
    ],
)
def test_a_mistake_is_named_before_any_work(table, message, caplog):
    with caplog.at_level(logging.DEBUG), pytest.raises(InputError, match=message) as caught:
        webhook(**table)
    assert "SECRET" not in str(caught.value) + caplog.text


def test_a_refused_alert_is_set_aside_and_the_rest_go(run):
    with receivers.http(lambda alert: 400 if alert["id"].endswith(("a-alarm", "c-alarm")) else 200) as server:
        to = webhook(url=server.url)
        said = run(to, alarm("a"), alarm("b"), alarm("c"), recovery("c"))
        assert "refused alert a-alarm, which is set aside until the next run: it answered HTTP 400. Alarm in" in said
        assert "c-alarm, which is given up" in said  # Sent after its recovery, it would page for good.
        assert ids(server) == ["b-alarm", "c-end"]
        assert ["set aside" in run(to), "given up" in run(to), run(to)] == [True, True, ""]


def test_an_alert_that_is_refused_once_goes_in_the_next_run(run):
    answers = [400]
    with receivers.http(lambda _: answers.pop() if answers else 200) as server:
        assert "set aside" in run(to := webhook(url=server.url), alarm("a"), alarm("b"))
        assert (run(to), ids(server)) == ("", ["b-alarm", "a-alarm"])


@pytest.mark.parametrize("answer", ["trickle", 500])
def test_an_alert_that_fails_holds_up_only_its_own_incident(run, answer):
    answers = [answer]
    with receivers.http(lambda _: answers.pop() if answers else 200) as server:
        said = run(webhook(url=server.url, timeout=1, retries=0), alarm("a"), recovery("a"), alarm("b"))
        assert said.startswith("2 alerts for webhook 1 could not be delivered: ")
        assert said.endswith(
            f"{'no answer came in 1 s' if answer == 'trickle' else 'HTTP 500'}. The next run tries again."
        )
        assert (run(webhook(url=server.url)), ids(server)) == ("", ["b-alarm", "a-alarm", "a-end"])


@pytest.mark.parametrize(("status", "n_requests"), [(503, 6), (404, 3)])
def test_a_webhook_that_is_down_is_not_asked_for_every_alert_and_loses_none(run, status, n_requests):
    with receivers.http(lambda _: status) as server:
        for alerts in ([alarm(str(number)) for number in range(9)], [], [], []):
            assert run(webhook(url=server.url), *alerts).startswith("9 alerts")
        assert len(server.heard) == 4 * n_requests
    with receivers.http() as server:
        assert (run(webhook(url=server.url)), ids(server)) == ("", [f"{number}-alarm" for number in range(9)])


def test_retry_after_is_obeyed_however_it_is_written(run, pauses):
    asked = ["0.75", "soon", "nan", "-3", formatdate(time.time() + 40, usegmt=True), "86400"]
    with receivers.http(lambda _: (429, asked.pop(0)) if asked else 200) as server:
        assert (run(webhook(url=server.url, retries=6), alarm("a")), ids(server)) == ("", ["a-alarm"])
    assert pauses == [0.75, 1, 2, 4, pytest.approx(30, abs=10), 60]


@pytest.mark.parametrize(
    ("login", "headers", "sent"),
    [
        ("", {}, None),
        ("", {"authorization": "Bearer own"}, "Bearer own"),
        ("ann:p%40ss@", {"Authorization": "Bearer own"}, "Bearer own"),
        ("ann:p%40ss@", {}, f"Basic {b64encode(b'ann:p@ss').decode()}"),
    ],
)
def test_no_login_comes_from_netrc(run, tmp_path, monkeypatch, login, headers, sent):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login other password other\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    with receivers.http() as server:
        run(webhook(url=server.url.replace("//", f"//{login}"), headers=headers), alarm("a"))
    assert server.heard[0][1]["Authorization"] == sent


@pytest.mark.parametrize(("form", "scheme"), [("json", "http"), ("apprise", "json")])
def test_no_log_shows_a_webhooks_url(run, caplog, form, scheme):
    with receivers.http(lambda _: 503) as server, caplog.at_level(logging.DEBUG):
        said = run(webhook(url=server.url.replace("http", scheme), format=form), alarm("a"))
    assert (len(server.heard), bool(caplog.records), "SECRET" in said + caplog.text) == (4, True, False)
