"""Which alerts are sent, what they hold, and how they fare against a failing server."""

import json
import socket
import sqlite3

import pytest

from mlw_plugins import InputError
from tests.jobs.helpers import Site, day, label

ALERTS = '[[alerts]]\nurl = "${HOOK}"\n'


def story(hook):
    return [(alert["event"], alert["kind"], alert["window"] and alert["window"]["label"]) for alert in hook.took]


def test_a_drift_is_told_once_and_so_is_its_end(tmp_path, hook):
    site = Site(tmp_path, rest=ALERTS)
    site.run()
    for number, moved in enumerate([0.4, 0.4, 0, 0, 0.4], start=3):
        site.add(day(number, moved=moved))
        site.run()
        site.run()
    assert story(hook) == [("alarm", "drift", label(3)), ("recovery", "drift", label(5)), ("alarm", "drift", label(7))]
    first, recovery, second = hook.took
    assert first["id"] == first["incident"] == recovery["incident"] != second["incident"]
    assert len({alert["id"] for alert in hook.took}) == 3
    assert first.keys() == recovery.keys()
    assert (first["verdict"], first["columns"]) == ("Alarm in 2024-01-04: drift.", ["amount"])
    with sqlite3.connect(":memory:") as database:
        (rows := day(3, moved=0.4)).to_sql("rows", database)
        (selected,) = database.execute(f"SELECT count(*) FROM rows WHERE {first['sql']}").fetchone()
    assert selected == (rows["amount"] > 100).sum()


def test_history_is_not_news_but_a_drift_between_two_runs_is(tmp_path, hook):
    site = Site(tmp_path, rest=ALERTS)
    site.add(day(3, moved=0.4), *map(day, range(4, 8)))
    site.run()
    assert story(hook) == []
    site.add(day(8, moved=0.4), day(9))
    site.run()
    assert story(hook) == [("alarm", "drift", label(8)), ("recovery", "drift", label(9))]


def test_a_new_fault_is_told_within_a_drift_that_goes_on(tmp_path, hook):
    def mostly_plus(number):
        return day(number, 300).assign(plan=lambda rows: rows["plan"].where(rows.index > 150, "plus"))

    def in_cents(rows):
        return rows.assign(amount=rows["amount"] * (1 + 99 * (rows["plan"] == "plus")))

    site = Site(tmp_path, 0, rest=ALERTS)
    site.add(day(0, 300), day(1, 300), mostly_plus(2))
    site.run()
    site.add(in_cents(mostly_plus(3)), in_cents(mostly_plus(4)))
    site.run()
    assert story(hook) == [("alarm", "drift", label(2)), ("alarm", "drift", label(3))]
    first, second = hook.took
    assert second["incident"] != first["incident"]
    assert [found["kind"] for found in second["diagnoses"]] == ["rescaled"]
    assert second["sql"].startswith("\"plan\" = 'plus' AND")


def test_an_outage_has_its_own_course(tmp_path, hook):
    site = Site(tmp_path, rest=ALERTS)
    for table in (day(3, moved=0.4), day(4, 3), None, None, day(7, moved=0.4)):
        site.add(table)
        site.run()
    assert story(hook) == [
        ("alarm", "drift", label(3)),
        ("alarm", "outage", label(4)),
        ("recovery", "outage", label(7)),
    ]
    site.accept(7)
    site.run()
    assert hook.took[-1]["verdict"] == "Recovered in 2024-01-08: it was accepted as the new normal."


def test_a_job_that_fails_says_so_once(tmp_path, hook):
    site = Site(tmp_path, rest=ALERTS)
    (tmp_path / "rows").rename(tmp_path / "away")
    for _ in range(2):
        with pytest.raises(InputError, match="rows cannot be read"):
            site.run()
    (tmp_path / "away").rename(tmp_path / "rows")
    site.run()
    assert story(hook) == [("alarm", "failure", None), ("recovery", "failure", None)]


def test_an_id_is_the_same_in_a_fresh_state(tmp_path, hook):
    site = Site(tmp_path, rest=ALERTS)
    site.add(day(3, 3))
    site.run()
    (tmp_path / "job.state").unlink()
    site.run()
    assert hook.took[0] == hook.took[1]


def test_a_time_out_a_429_and_a_500_are_retried(tmp_path, hook):
    site = Site(tmp_path, rest=ALERTS + 'timeout = 0.5\nheaders = { Authorization = "Bearer ${HOOK}" }')
    site.add(day(3, 3))
    hook.answers += [429, "silence", 500]
    site.run()
    times, headers, bodies = zip(*hook.heard, strict=True)
    assert (len(bodies), len(hook.took)) == (4, 1)
    assert times[1] - times[0] >= 1  # As Retry-After asked.
    assert {each["Idempotency-Key"] for each in headers} == {body["id"] for body in bodies} == {hook.took[0]["id"]}
    assert headers[0]["Authorization"] == f"Bearer {hook.url}"


@pytest.mark.parametrize(
    ("answer", "cause"),
    [(500, "HTTP 500"), (429, "HTTP 429"), (404, "HTTP 404"), (302, "HTTP 302"), ("silence", "0.5 s")],
)
def test_an_alert_that_fails_waits_for_the_next_run(tmp_path, hook, answer, cause):
    site = Site(tmp_path, rest=ALERTS + "timeout = 0.5\nretries = 0")
    site.run()
    site.add(day(3, 3), day(4))
    hook.answers.append(answer)
    with pytest.raises(InputError, match=f"2 alerts for webhook 1 could not be delivered: .*{cause}") as caught:
        site.run()
    assert "SECRET" not in str(caught.value)
    site.run()
    site.run()
    assert story(hook) == [("alarm", "outage", label(3)), ("recovery", "outage", label(4))]
    assert b"SECRET" not in (tmp_path / "job.state").read_bytes()


def test_one_webhook_that_is_down_neither_blocks_another_nor_repeats_it(tmp_path, hook):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        down = f'[[alerts]]\nname = "pager"\nurl = "http://127.0.0.1:{closed.getsockname()[1]}/SECRET"\nretries = 0\n'
        site = Site(tmp_path, rest=down + ALERTS)
        site.add(day(3, 3))
        for _ in range(2):
            with pytest.raises(InputError, match=r"^1 alert for pager could not be delivered: the connection failed"):
                site.run()
    assert len(hook.took) == 1


def test_in_slack_the_users_text_stays_text(tmp_path, hook):
    name = "<!channel> *a* & <https://example.org|b>"
    site = Site(tmp_path, 0, rest=ALERTS + 'format = "slack"')
    site.path.write_text(f"name = '{name}'\nlink = 'https://example.org/page'\n" + site.path.read_text())
    site.add(*(day(number, moved=0.4 * (number == 2)).rename(columns={"amount": name}) for number in range(3)))
    site.run()
    (message,) = hook.took
    assert message["text"].startswith("&lt;!channel&gt; *a* &amp; &lt;")
    assert '"type": "mrkdwn"' not in json.dumps(message)
    parts = {part["type"]: part["elements"][0] for block in message["blocks"][:-1] for part in block["elements"]}
    assert parts["rich_text_preformatted"]["text"].startswith(f'WHERE "{name}" >')
    assert parts["rich_text_section"]["url"] == "https://example.org/page"
