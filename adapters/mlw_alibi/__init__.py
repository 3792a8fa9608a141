"""Drop-in replacements for alibi-detect's detectors. Importing this lets ``load_detector`` find them."""

from mlw_plugins.hosting import require

require("alibi_detect", "alibi")

from mlw_alibi.columns import LandmarkKSDrift, LandmarkTabularDrift  # noqa: E402
from mlw_alibi.context import LandmarkContextDrift  # noqa: E402
from mlw_alibi.detectors import LandmarkDrift, MaxSlicedBuresDrift, ME1Drift, MLWDrift, MMLWDrift  # noqa: E402
from mlw_alibi.online import MLWDriftOnline  # noqa: E402

__all__ = [
    "LandmarkContextDrift",
    "LandmarkDrift",
    "LandmarkKSDrift",
    "LandmarkTabularDrift",
    "ME1Drift",
    "MLWDrift",
    "MLWDriftOnline",
    "MMLWDrift",
    "MaxSlicedBuresDrift",
]
