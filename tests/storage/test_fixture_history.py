"""A history of format 1, in a detector, a result and a job's state of format 2. Never regenerate these files."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from mlw_plugins import Job, load

HERE = Path(__file__).parent / "history_format_1"


def test_a_detector_and_a_result():
    stored, rows = load(HERE / "detector.mlw"), pd.read_parquet(HERE / "rows/2024-01-10.parquet")
    assert stored["result"].findings[0].contains(rows).tolist() == (rows["amount"] == -999).tolist()
    result = stored["detector"].detect(rows.drop(columns="seen"))
    assert result.p_value == pytest.approx(stored["result"].p_value, rel=0.01)
    assert [found.kind for found in result.diagnoses] == ["defaulted"]


def test_a_state_goes_on_without_the_rows_that_it_has_counted(tmp_path):
    shutil.copytree(HERE, tmp_path, dirs_exist_ok=True)
    with Job(tmp_path / "job.toml") as job:
        assert [(own.kind, own.status) for own in job.last().incidents] == [("defaulted", "muted")]
        timeline = job.run("2024-01-12")
        assert [window.label for window in job.renewed] == ["2024-01-11"]
        assert timeline.windows[-1].result.reference_windows == 10
    assert [(own.opened, own.closed) for own in timeline.incidents] == [("2024-01-10", "2024-01-11")]
