"""The timeline's page, in Chromium."""

import numpy as np
import pandas as pd
import pytest

from mlw_plugins import Model, monitor
from tests import browser as chromium
from tests.jobs.helpers import Site, day

browser, page = chromium.browser, chromium.page
pytestmark = pytest.mark.slow

PREFIX = "customer_lifetime_value_in_the_reporting_currency_as_of_the_"
HOSTILE = "</style><img src=x onerror=alert(1)>\"'"


def scored(number):
    rows, rng = day(number, 200, moved=0.3 * (number in (4, 5))), np.random.default_rng([2, number])
    score = rng.uniform(size=200)
    rows = rows.rename(columns={"amount": f"{PREFIX}first_day_of_the_month", "plan": HOSTILE})
    noise = {f"{PREFIX}first_day_of_the_year": rng.normal(size=200)}
    return rows.assign(score=score, label=rng.uniform(size=200) < score, **noise)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    rows, path = pd.concat(map(scored, range(6))), tmp_path_factory.mktemp("page") / "timeline.html"
    monitor(rows, time="seen", window="day", reference=2, model=Model("score", "label")).save_html(path, HOSTILE)
    return path


@pytest.mark.parametrize("width", [chromium.PHONE, chromium.DESKTOP])
def test_nothing_is_clipped_and_a_click_opens_a_window(page, path, width):
    chromium.visit(page, path, width)
    assert (page.title(), page.locator("img").count()) == (f"Drift in {HOSTILE}", 0)
    verdict = page.locator("#latest .verdict")
    assert (verdict.inner_text(), verdict.bounding_box()["y"] < 300) == ("Alarm in 2024-01-06: drift.", True)
    names = page.locator(".name").all_inner_texts()
    assert (len(set(names)), names[0].endswith("month"), HOSTILE in names) == (4, True, True)
    titles = " ".join(page.locator("#charts h3").all_inner_texts())
    assert ("Region 1" in titles, "The model's" in titles) == (True, True)
    assert not page.locator("#w4 .details").is_visible()
    page.locator(".heat").first.scroll_into_view_if_needed()
    box = page.locator(".heat").first.bounding_box()
    page.mouse.click(box["x"] + box["width"] * 4.5 / 6, box["y"] + box["height"] / 2)
    assert "is above" in page.locator("#w4 .details:visible").inner_text()
    assert (chromium.clipped(page, may_scroll=True), chromium.overflow(page)) == ([], 0)


def test_the_heat_map_is_red_only_where_a_column_drifted(page, path):
    chromium.visit(page, path)
    fills = page.evaluate("""() => [...document.querySelectorAll(".heat")].map((row) => [0, 1, 2, 3, 4, 5].map((at) =>
        [...row.children].find((path) => path.isPointInFill(new DOMPoint(at + 0.5, 50)))?.getAttribute("fill")))""")
    kinds = [["" if not fill else "grey" if fill[1:3] == fill[3:5] else "red" for fill in row] for row in fills]
    assert kinds == [["", "", "grey", "grey", "red", "red"], *[["", "", *["grey"] * 4]] * 3]


def test_a_jobs_page_tells_its_outages(page, tmp_path):
    site = Site(tmp_path)
    site.add(day(3, 3), day(4).drop(columns="plan"), None)
    site.run()
    (tmp_path / "job.html").write_text(site.page, encoding="utf-8")
    chromium.visit(page, tmp_path / "job.html", chromium.PHONE)
    top = page.locator("#latest").inner_text()
    assert top.startswith("Alarm: the data is stale.")
    assert ("No rows have arrived for 2024-01-06" in top, "Column 'plan' is gone." in top) == (True, True)
    page.click("#w3 > a")
    assert "only 3 rows" in page.locator("#w3 .details:visible").inner_text()
    assert (chromium.clipped(page, may_scroll=True), chromium.overflow(page)) == ([], 0)
