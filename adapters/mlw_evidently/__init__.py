"""Landmark drift in Evidently: a report section that shows whether, how much and where the data drifted."""

from mlw_plugins.hosting import require

require("evidently", "evidently")
require("PIL", "evidently")

from mlw_evidently.hooks import LandmarkDriftMethod, register_column_tests  # noqa: E402
from mlw_evidently.metric import LandmarkDrift  # noqa: E402
from mlw_evidently.panels import landmark_panels  # noqa: E402
from mlw_evidently.preset import LandmarkDriftPreset  # noqa: E402
from mlw_evidently.report import save_report  # noqa: E402

__all__ = ["LandmarkDrift", "LandmarkDriftMethod", "LandmarkDriftPreset", "landmark_panels", "save_report"]

register_column_tests()
