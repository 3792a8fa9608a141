"""Ten days of made-up sensor readings in an Evidently workspace. A fault spreads from the sixth day on."""

from datetime import datetime

import numpy as np
import pandas as pd
from evidently import Report
from evidently.ui.workspace import Workspace

from mlw_evidently import LandmarkDriftPreset, landmark_panels

rng = np.random.default_rng(0)


def readings(size: int, faulty_share: float = 0.0) -> pd.DataFrame:
    load, faulty = rng.uniform(20, 90, size), rng.random(size) < faulty_share
    return pd.DataFrame(
        {
            "load": load,
            "temperature": rng.normal(30 + 0.4 * load, 3) + 25 * faulty,
            "vibration": rng.gamma(4, 0.5, size) + 4 * faulty,
        }
    )


workspace = Workspace.create("output/workspace")
project = workspace.create_project("Pumps")
for panel in landmark_panels():
    project.dashboard.add_panel(panel)

reference, report = readings(800), Report([LandmarkDriftPreset()], include_tests=True)
for day in range(1, 11):
    current = readings(400, faulty_share=0.03 * max(0, day - 5))
    snapshot = report.run(current, reference, timestamp=datetime(2025, 3, day))
    workspace.add_run(project.id, snapshot)
    print(f"March {day}: {snapshot.dict()['metrics'][0]['summary'].splitlines()[0]}")

print("See the dashboard with: evidently ui --workspace output/workspace")
