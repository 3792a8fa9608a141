import socket
import subprocess
import sys
import time
from dataclasses import replace
from datetime import datetime

import pytest
from evidently.core.metric_types import render_widgets
from evidently.metrics.embeddings import EmbeddingsDrift
from evidently.ui.workspace import Workspace
from playwright.sync_api import expect

from mlw_evidently import LandmarkDrift, LandmarkDriftMethod, LandmarkDriftPreset, landmark_panels, save_report
from mlw_evidently.samples import HostSample, HostSamples
from mlw_evidently.section import section
from mlw_plugins import MLW, detect
from tests import browser as chromium
from tests.adapters.evidently.helpers import HOSTILE, drifted, embedded, hostile, run, unchanged
from tests.browser import DESKTOP, PATIENCE, PHONE, clipped, overflow, visit
from tests.present.cases import STEM, TWINS, accounts, result_of

pytestmark = pytest.mark.slow
browser, page = chromium.browser, chromium.page
PLOT = ".js-plotly-plot"
WITHOUT_PLUGIN = """
import sys
sys.modules["mlw_evidently"] = sys.modules["mlw_plugins"] = None
from evidently.cli import app
app()
"""


def show(page, snapshot, tmp_path):
    snapshot.save_html(str(tmp_path / "report.html"))
    page.goto((tmp_path / "report.html").as_uri())


def expand(page):
    page.locator("tbody button").first.click()
    expect(page.locator("td > .MuiCollapse-entered")).to_be_attached()  # While it slides open, it cuts its text off.


def test_a_landmark_expands_and_hostile_text_stays_text(page, tmp_path):
    show(page, run(LandmarkDrift(describe=[HOSTILE[3]]), *hostile(), include_tests=True), tmp_path)
    expect(page.locator(f"{PLOT} .scatterlayer .point")).to_have_count(401)
    expect(page.locator(f"{PLOT} .barlayer .point")).to_have_count(4)  # The text is compared too.
    assert any(HOSTILE[2][:15] in tick for tick in page.locator(".ytick").all_text_contents())

    expand(page)
    tabs = page.locator("td").get_by_role("tab")
    expect(tabs).to_have_count(6)
    nearest = page.locator("td table")
    expect(nearest).to_contain_text("document.title")
    assert all(text in nearest.inner_text().replace("\u200b", "") for text in HOSTILE[1:])
    for at in range(2, 6):
        tabs.nth(at).click()
        expect(page.locator(f"td {PLOT} .point").first).to_be_attached()
        assert page.locator(f"td {PLOT}").bounding_box()["height"] < 400
    assert page.locator("img, b, strong, tspan[style*=bold]").count() == 0

    page.get_by_role("tab", name="Tests").click()
    expect(page.get_by_text("The p-value is 0.005; the threshold")).to_be_visible()
    assert page.title() != "ran"


@pytest.mark.parametrize("width", [PHONE, 1000, DESKTOP])
def test_the_table_of_columns_sorts_by_size(page, tmp_path, width):
    page.set_viewport_size({"width": width, "height": 900})
    show(page, run(LandmarkDrift(), drifted()), tmp_path)
    table, tests = page.locator("table", has_text="Wasserstein"), detect(*drifted()).column_tests
    expect(table.locator("tbody canvas").first).to_be_attached()
    orders = []
    for _ in range(2):
        table.get_by_text("PSI", exact=True).click()
        orders.append([row.split()[0] for row in table.locator("tbody tr").all_inner_texts() if row.strip()])
    assert orders[0] == orders[1][::-1]
    assert sorted(tests, key=lambda name: tests[name].distances["psi"]) in orders


def test_thumbnails_draw_and_the_section_fits_a_narrow_window(page, tmp_path):
    page.set_viewport_size({"width": 800, "height": 900})
    snapshot = run(LandmarkDrift(), *embedded())
    show(page, snapshot, tmp_path)
    expect(page.locator(f"{PLOT} image")).to_have_count(6 * len(snapshot.dict()["metrics"][0]["findings"][:3]))
    expand(page)
    expect(page.locator("td table")).to_contain_text("the app crashed")
    page.get_by_role("tab", name="Nearest images").click()
    expect(page.locator(f"td {PLOT} image")).to_have_count(11)
    assert page.locator(PLOT).last.bounding_box()["width"] < 800


def assert_stacked_only_on_a_phone(page, width):
    cells = page.locator("tbody tr").first.locator("td[value]")
    first, last = cells.first.bounding_box(), cells.last.bounding_box()
    assert (last["y"] > first["y"] + first["height"]) == (width == PHONE)
    label, margin = cells.last.evaluate("cell => [cell.style.listStyleType, getComputedStyle(cell).marginLeft]")
    assert "p-value" in label
    assert (margin != "0px") == (width == PHONE)


@pytest.mark.parametrize("width", [PHONE, DESKTOP])
def test_a_saved_page_names_its_sources_and_loses_nothing(page, tmp_path, width):
    sources = [f"{STEM}march.csv", HOSTILE[0] + "</title>"]
    save_report(result_of("accounts"), *accounts(), tmp_path / "page.html", sources=sources)
    visit(page, tmp_path / "page.html", width)
    expect(page.locator(f"{PLOT} .ytick").first).to_be_visible()
    assert page.title() == f"Landmark Drift: {sources[1]} against {sources[0]}"
    assert f"rows of {sources[0]} against 500 of {sources[1]};" in page.inner_text("body").replace("\u200b", "")
    assert_stacked_only_on_a_phone(page, width)

    expand(page)
    tabs = page.locator("td").get_by_role("tab")
    expect(tabs).to_have_count(4)
    for tab, sign in zip(tabs.all(), ["Typical in", "(landmark)", "Share of rows", "Selects these"], strict=True):
        tab.click()
        expect(page.locator("td[colspan]").get_by_text(sign).first).to_be_attached()
        assert (clipped(page), overflow(page)) == ([], 0)
    assert page.locator("td table td").first.get_attribute("data-label") == "Selects these rows"


def test_a_long_counter_fits_a_phone(page, tmp_path):
    result = replace(detect(*drifted(), explain=False), n_current=123_456_789)
    samples = HostSamples(*map(HostSample, ("reference", "current"), drifted()))
    (tmp_path / "page.html").write_text(render_widgets(section(result, samples)), encoding="utf-8")
    visit(page, tmp_path / "page.html", PHONE)
    expect(page.get_by_text("123,456,789", exact=True)).to_be_visible()
    assert clipped(page) == []


@pytest.fixture(scope="module")
def two_sections():
    reference, current = accounts()
    metrics = [LandmarkDrift(columns=[*TWINS, "age"], describe=["error"]), LandmarkDrift(given=["shop"])]
    return run(metrics, (reference, current.assign(age=current.age + 30)))


@pytest.mark.parametrize("width", [PHONE, DESKTOP])
def test_the_sections_of_a_report_lose_nothing(page, tmp_path, two_sections, width):
    page.set_viewport_size({"width": width, "height": 900})
    show(page, two_sections, tmp_path)
    expect(page.locator(f"{PLOT} .main-svg .scatterlayer")).to_have_count(2)
    expect(page.get_by_text("Segments that drifted")).to_be_visible()
    pager = " ".join(page.locator("tfoot").all_text_contents())  # Evidently's own, which scrolls.
    assert [text for text in clipped(page) if not (text in pager and " " in text)] == []
    assert_stacked_only_on_a_phone(page, width)
    assert len(set(page.get_by_text("Landmark Drift").all_inner_texts())) == 2


@pytest.fixture
def service(tmp_path):
    """A real `evidently ui`, in a process that cannot import this project, and its project's address."""
    workspace = Workspace.create(str(tmp_path / "workspace"))
    project = workspace.create_project("Customers")
    for panel in landmark_panels():
        project.dashboard.add_panel(panel)
    preset, entries = LandmarkDriftPreset(method=MLW(p=1), min_effect=0.01), []
    for day, tables in enumerate([unchanged(), drifted()], start=1):
        snapshot = run(preset, tables, include_tests=True, timestamp=datetime(2025, 3, day))
        latest = workspace.add_run(project.id, snapshot)
        entries.append(snapshot.dict()["metrics"][0])
    tables, definition = embedded(30)
    stock = EmbeddingsDrift(embeddings_name="meaning", drift_method=LandmarkDriftMethod())
    workspace.add_run(project.id, run(stock, [rows.filter(regex=r"e\d") for rows in tables], definition))

    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    arguments = ["ui", "--workspace", str(tmp_path / "workspace"), "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen([sys.executable, "-c", WITHOUT_PLUGIN, *arguments], cwd=tmp_path) as server:
        try:
            for _ in range(5 * PATIENCE):
                assert server.poll() is None
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/projects/{project.id}", latest.id, entries
        finally:
            server.kill()


def test_the_ui_shows_the_dashboard_and_the_section_without_the_plugin(page, service):
    project, report, entries = service
    answers = []
    page.on("response", lambda answer: answer.url.endswith("/data_series_batch") and answers.append(answer))
    page.goto(project)
    expect(page.locator("path.MuiLineElement-root")).to_have_count(2)
    expect(page.get_by_text(f"The threshold is alpha: {LandmarkDrift().alpha}")).to_be_visible()
    lines = {line["metric_type"]: line["values"] for answer in answers for line in answer.json()["series"]}
    assert lines == {
        "evidently:metric_v2:LandmarkDrift": [entry["p_value"] for entry in entries],
        "evidently:metric_v2:LandmarkEffectSize": [entry["effect_size"] for entry in entries],
    }

    page.goto(f"{project}/reports/{report}")
    expect(page.get_by_text("Drift is detected")).to_be_visible()
    expand(page)
    expect(page.get_by_text("Typical in reference")).to_be_visible()
    page.get_by_role("tab", name="age", exact=True).click()
    expect(page.locator(f"td {PLOT} .barlayer .point").first).to_be_attached()
