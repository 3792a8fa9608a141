import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest


@pytest.mark.slow
def test_the_year_is_replayed_into_the_timeline_and_both_exporters(tmp_path):
    pytest.importorskip("mlflow")
    example = Path(__file__).parents[3] / "examples" / "replay_year.py"
    command = [sys.executable, example, "--serve=0", "--pause=0"]
    printed = subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True).stdout
    assert re.search(r"Region 1 \(.*weight_kg is above .* 25\.2% of 2024-12-16", printed)
    assert printed.endswith("2024-12-16 drift\n")
    output = tmp_path / "output"
    assert list(tmp_path.iterdir()) == [output]
    windows = pd.read_csv(output / "timeline.csv", index_col="label")
    assert windows.loc["2024-11":, "is_drift"].all()
    assert windows.loc["2024-11":, "columns"].str.startswith("weight_kg").all()
    assert 'mlw_drift_alarm{monitor="deliveries"} 1.0' in (output / "drift.prom").read_text()
    assert len(list(output.glob("mlruns/**/timeline.png"))) == 1
