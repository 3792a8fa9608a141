"""A job that keeps a history of counts."""

import pytest

from mlw_plugins import Job
from tests.jobs.helpers import Site, day, label

SETTINGS = {"reference": "", "rest": "[options]\nusual_variation = true\nalpha = 0.01"}


def cents(number):
    return day(number, 200).assign(
        amount=lambda rows: rows["amount"].mask(rows["plan"] == "plus", 100 * rows["amount"])
    )


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path, 0, **SETTINGS)
    site.add(*(day(number, 200) for number in range(10)))
    assert [window.number for window in site.run().tested] == [7, 8, 9]
    return site


def test_a_run_reads_only_the_new_window(site, monkeypatch):
    from mlw_plugins.timeline.rows import Rows

    read, make = [], Rows.__init__

    def spying(self, fetch, *rest, **keywords):
        make(self, lambda spans: read.extend(span.label for span in spans) or fetch(spans), *rest, **keywords)

    monkeypatch.setattr(Rows, "__init__", spying)
    site.add(day(10, 200))
    site.run()
    assert (read, site.renewed) == ([label(10)], [10])
    before = (site.folder / "job.state").read_bytes()
    site.run()
    assert (read, (site.folder / "job.state").read_bytes() == before) == ([label(10)], True)


def test_a_fault_is_diagnosed_though_the_source_has_only_its_day(site):
    site.add(cents(10))
    for number in range(10):
        site.put(number, None)
    (incident,) = site.run().incidents
    assert (incident.kind, incident.columns, incident.where) == ("rescaled", ("amount",), "plan is plus")


def test_new_settings_start_from_the_windows_that_are_left(site):
    site.add(*(day(number, 200) for number in range(10, 13)))
    site.run()
    for number in range(4):
        site.put(number, None)
    site.path.write_text(site.path.read_text().replace("0.01", "0.02"))
    site.add(cents(13))
    timeline = site.run()
    assert (timeline.windows[13].is_drift, timeline.windows[12].status) == (True, "no drift")


def test_after_accept_the_old_values_alarm(site):
    site.add(cents(10), cents(11))
    (incident,) = site.run().incidents
    with Job(site.path) as job:
        job.accept(incident.id)
    site.add(*map(cents, range(12, 16)), day(16, 200))
    timeline = site.run()
    assert [window.is_alarm for window in timeline.windows[12:]] == [False] * 4 + [True]
    assert [own.status for own in timeline.incidents] == ["accepted", "open"]
