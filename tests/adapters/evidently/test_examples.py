import runpy
from pathlib import Path

import pytest
from evidently.ui.workspace import Workspace

from tests.adapters.evidently.helpers import findings, page_widgets

pytestmark = pytest.mark.slow
EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.fixture
def example(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(name):
        runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_the_quickstart_finds_the_digit(example):
    printed = example("quickstart")
    assert "Drift detected" in printed
    assert "never saw, is 4." in printed
    assert "Nearest images" in findings(page_widgets(Path("output/quickstart.html")))[0]["tabs"]


def test_the_table_example_finds_the_applicants(example):
    example("evidently_table")
    assert "amount" in findings(page_widgets(Path("output/evidently_table.html")))[0]["traits"]


def test_the_text_example_finds_the_topic(example):
    assert "login" in example("evidently_text")
    assert "login" in findings(page_widgets(Path("output/evidently_text.html")))[0]["sentence"]


def test_the_workspace_example_stores_every_day(example):
    assert "March 10: Drift detected" in example("evidently_workspace")
    workspace = Workspace("output/workspace")
    (project,) = workspace.list_projects()
    assert len(workspace.list_runs(project.id)) == 10
