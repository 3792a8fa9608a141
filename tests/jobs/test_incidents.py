"""Each cause is told once and ended once, whatever else goes on."""

import json
from collections import Counter
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

from mlw_plugins import InputError, Job
from tests import browser as chromium
from tests.browser import browser, page  # noqa: F401
from tests.history.tables import window
from tests.jobs.helpers import FIRST, Site, label

HISTORY = "[options]\nusual_variation = true\nalpha = 0.01\n"
ALERTS = '[[alerts]]\nurl = "${HOOK}"\nretries = 0\n'
SETTINGS = {
    "history": {"reference": "", "rest": HISTORY + ALERTS},
    "rolling": {
        "reference": "windows = 7\nrolling = true",
        "rest": '[options]\nexclude = "delay"\nmin_effect = 0.2\n' + ALERTS,
    },
}


def cents(channel):
    return lambda rows: rows.assign(fare=rows["fare"].mask(rows["channel"] == channel, (100 * rows["fare"]).round()))


def capitals(rows):
    return rows.assign(city=rows["city"].str.upper())


def no_york(rows):
    return rows[rows["city"].str.lower() != "york"]


def day(number, *faults, seed=0):
    rows = window(np.random.default_rng([seed, number]), 0, 500).drop(columns="order")
    for fault in faults:
        rows = fault(rows)
    return rows.assign(seen=FIRST + pd.Timedelta(days=number, hours=12))


def started(folder, design="history", seed=0):
    site = Site(folder, 0, **SETTINGS[design])
    site.add(*(day(number, seed=seed) for number in range(16)))
    site.run()
    return site


def go_on(site, *days):
    for faults in days:
        site.add(day(site.n_days, *faults))
        timeline = site.run()
    return timeline


def told(hook):
    return [(alert["event"], alert["cause"], alert["where"]) for alert in hook.took]


def decide(site, action, *arguments, **keywords):
    with Job(site.path) as job:
        getattr(job, action)(*arguments, **keywords)


@pytest.mark.parametrize(
    ("second", "kind", "where"),
    [
        (capitals, "respelt", None),
        (cents("phone"), "rescaled", "channel is phone"),
        (no_york, "vanished", "city is York"),
    ],
)
@pytest.mark.slow
def test_a_second_cause_has_its_own_alarm(second, kind, where, hook, tmp_path):
    web = cents("web")
    go_on(started(tmp_path), [web], [web], [web, second], [web, second], [web], [])
    assert [(event, cause) for event, cause, _ in told(hook)] == [
        ("alarm", "rescaled"),
        ("alarm", kind),
        ("recovery", kind),
        ("recovery", "rescaled"),
    ]
    assert where is None or where.split()[-1] in told(hook)[1][2]


@pytest.mark.slow
@pytest.mark.parametrize("action", ["accept", "dismiss"])
def test_a_decision_ends_only_its_own_cause_and_can_be_undone(action, hook, tmp_path):
    site, both = started(tmp_path), [cents("web"), capitals]
    ids = {own.kind: own.id for own in go_on(site, both, both).incidents}
    decide(site, action, ids["respelt"])
    statuses = {own.id: own.status for own in go_on(site, both, both).incidents}
    assert statuses == {ids["rescaled"]: "open", ids["respelt"]: f"{action}ed"}
    assert told(hook)[2:] == [("recovery", "respelt", None)]
    decide(site, action, ids["respelt"], undo=True)
    assert {own.id: own.status for own in site.run().incidents} == dict.fromkeys(ids.values(), "open")


def test_a_muted_cause_is_silent_until_its_date_and_hides_no_other(hook, tmp_path):
    site, web = started(tmp_path), cents("web")
    decide(site, "mute", go_on(site, [web]).incidents[0].id, label(20))
    assert [own.status for own in go_on(site, [web], [web, capitals]).incidents] == ["muted", "open"]
    assert [cause for _, cause, _ in told(hook)] == ["rescaled", "respelt"]
    go_on(site, [web, capitals], [web, capitals])
    assert told(hook)[2:] == [("alarm", "rescaled", "channel is web")]


@pytest.mark.slow
@pytest.mark.parametrize("design", SETTINGS)
def test_a_fault_that_goes_on_stays_open(design, hook, tmp_path):
    site = started(tmp_path, design)
    site.add(*(day(number, cents("web")) for number in range(16, 26)))
    site.run()
    assert [own.status for own in go_on(site, [cents("web")]).incidents] == ["open"]
    assert [own.status for own in go_on(site, [], []).incidents] == ["recovered"]
    assert [event for event, *_ in told(hook)] == ["alarm", "recovery"]


def test_a_new_delay_or_a_clock_that_steps_back_is_no_recovery(hook, tmp_path):
    site, web = started(tmp_path), cents("web")
    go_on(site, [web])
    with Job(site.path) as job:
        job.run(label(16))
    site.path.write_text(site.path.read_text().replace("horizon", 'delay = "2h"\nhorizon'))
    go_on(site, [web], [web])
    assert told(hook) == [("alarm", "rescaled", "channel is web")]


def test_slacks_filter_keeps_a_tab_and_a_no_break_space(hook, tmp_path):
    site = started(tmp_path)
    site.path.write_text(site.path.read_text() + 'format = "slack"\n')
    go_on(site, [lambda rows: rows.replace({"city": {"York": "New\tYork\N{NO-BREAK SPACE}City"}})])
    elements = (own for block in hook.took[0]["blocks"] for own in block["elements"])
    (code,) = (own["elements"][0]["text"] for own in elements if own["type"] == "rich_text_preformatted")
    selected = pytest.importorskip("duckdb").sql(f"SELECT * FROM '{tmp_path}/rows/*.parquet' {code}").fetchall()
    assert (code.isprintable(), len(selected)) == (True, (day(16)["city"] == "York").sum())


class Killed(BaseException):
    pass


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_with_overlapping_faults_kills_failing_webhooks_and_edits(seed, hook, tmp_path):
    rng, site = np.random.default_rng(seed), started(tmp_path, seed=seed)
    faults = {"fare": cents("web"), "city": capitals, "delay": lambda rows: rows.assign(delay=rows["delay"] * 0 + 7)}
    starts = dict(zip(faults, 16 + rng.permutation(5), strict=False))

    def kill(stage, done, total):
        if stage == "Windows" and done == total:
            raise Killed

    for number in range(16, 29):
        site.add(day(number, *(faults[name] for name in faults if 0 <= number - starts[name] < 5), seed=seed))
        hook.answers += [500] * (number < 26 and rng.random() < 0.3)
        if rng.random() < 0.25:
            site.path.write_text(site.path.read_text().replace("alpha = 0.01", "alpha = 0.011"))
        with suppress(Killed, InputError), Job(site.path) as job:
            job.run(label(site.n_days), kill if number < 26 and rng.random() < 0.3 else None)
    events = Counter((alert["event"], alert["columns"][0]) for alert in hook.took)
    assert events == {(event, name): 1 for event in ("alarm", "recovery") for name in faults}
    assert len({alert["incident"] for alert in hook.took}) == 3


@pytest.mark.slow
@pytest.mark.parametrize("width", [chromium.PHONE, chromium.DESKTOP])
def test_the_page_opens_on_what_is_wrong_now(width, page, hook, tmp_path):  # noqa: F811
    duckdb = pytest.importorskip("duckdb")
    site, web = started(tmp_path), cents("web")
    first, _ = go_on(site, [web], [web, capitals]).incidents
    (tmp_path / "page.html").write_text(site.page, encoding="utf-8")
    page.clock.set_fixed_time(label(18))
    chromium.visit(page, tmp_path / "page.html", width)
    card = page.locator(".incident").first
    assert page.locator(".incident").count() == 2
    assert card.locator("h2").inner_text().startswith("fare is 100 times its usual value where channel is web")
    n_broken = sum((day(number)["channel"] == "web").sum() for number in (16, 17))
    assert f"since {label(16)}: about {n_broken} rows in 2 windows" in card.locator(".since").inner_text()
    assert (card.locator("svg").count(), card.locator("td", has_text="web").count()) == (1, 3)
    query = f"SELECT count(*) FROM '{tmp_path}/rows/*.parquet' {card.locator('.filter').inner_text()}"
    assert duckdb.sql(query).fetchall() == [(n_broken,)]
    assert f"mlw-drift accept {site.path} {first.id}" in card.inner_text()
    assert (page.locator("#overdue").is_visible(), chromium.overflow(page)) == (False, 0)
    page.clock.set_fixed_time(label(21))
    page.reload()
    assert page.locator("#overdue").is_visible()


def test_a_failed_run_shows_on_the_page_and_in_prometheus(hook, tmp_path, capsys):
    pytest.importorskip("prometheus_client")
    from mlw_cli import main

    site = started(tmp_path)
    go_on(site, [capitals])
    site.path.write_text(site.path.read_text() + '[outputs]\nhtml = "page.html"\nprometheus_file = "drift.prom"')
    (tmp_path / "rows/broken.parquet").write_text("no rows")
    with pytest.raises(SystemExit, match="2"):
        main(["run", str(site.path), "--now", label(18)])
    assert f"The last run failed, at {label(18)}" in (tmp_path / "page.html").read_text("utf-8")
    lines = dict(line.rsplit(" ", 1) for line in (tmp_path / "drift.prom").read_text().splitlines())
    assert lines['mlw_drift_open_incidents{monitor="job",severity="high"}'] == "1.0"
    seconds = float(lines['mlw_drift_last_success_timestamp_seconds{monitor="job"}'])
    assert seconds == pd.Timestamp(label(17), tz="UTC").timestamp()


@pytest.mark.slow
@pytest.mark.parametrize("design", SETTINGS)
def test_a_backtest_lists_the_pages_and_the_blind_spots_and_leaves_no_trace(design, hook, tmp_path):
    site = Site(tmp_path, 0, **SETTINGS[design])
    site.add(*(day(number, *[capitals] * (number == 15)) for number in range(24)))
    before = sorted(tmp_path.rglob("*"))
    result = Job(site.path).backtest(label(24))
    assert (sorted(tmp_path.rglob("*")), hook.heard) == (before, [])
    assert list(result.weeks) == ["2024-01-08", "2024-01-15", "2024-01-22"]
    assert [[own.kind for own in pages] for pages in result.weeks.values()][:2] == [[], ["respelt"]]
    assert design == "rolling" or "It would have sent 1 page in 3 weeks" in result.summary()
    assert result.columns["distance"]["stuck in all rows"] == result.columns[None]["loaded twice"] == (1, 1)
    assert ("delay" in result.columns) == (design == "history")
    assert design == "history" or result.columns["fare"]["set to -999 in 3% of the rows"] == (0, 1)  # Under min_effect.
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["trials"][0]["is_caught"]
    assert "Week of 2024-01-15" in result.to_html()
