"""Drift detection with an exact p-value and the landmark rows that show the drift."""

from mlw_plugins.data.files import open_file
from mlw_plugins.detector import Detector, detect
from mlw_plugins.engine.significance import fewest_permutations
from mlw_plugins.errors import InputError, MissingExtraError, require
from mlw_plugins.explain.described import Described
from mlw_plugins.explain.features import Feature
from mlw_plugins.explain.projection import Projection
from mlw_plugins.explain.words import value_text
from mlw_plugins.measures import LandmarkDistance, mlw_distance
from mlw_plugins.methods import ME1, METHODS, MLW, MMD, MMLW, Fused, MaxSlicedBures, Method
from mlw_plugins.monitoring.history import MonitorResult, TrackedRegion, Window
from mlw_plugins.monitoring.online import OnlineDetector, OnlineResult
from mlw_plugins.monitoring.timeline import monitor
from mlw_plugins.options import Options
from mlw_plugins.plain import to_plain
from mlw_plugins.result import DriftResult, Landmark
from mlw_plugins.slices import SliceDistance, max_sliced_bures, max_sliced_frechet
from mlw_plugins.storage import Storable, StorageError, load, save
from mlw_plugins.summary import printable, share_text

__version__ = "0.1.0"

__all__ = [
    "ME1",
    "METHODS",
    "MLW",
    "MMD",
    "MMLW",
    "Described",
    "Detector",
    "DriftResult",
    "Feature",
    "Fused",
    "InputError",
    "Landmark",
    "LandmarkDistance",
    "MaxSlicedBures",
    "Method",
    "MissingExtraError",
    "MonitorResult",
    "OnlineDetector",
    "OnlineResult",
    "Options",
    "Projection",
    "SliceDistance",
    "Storable",
    "StorageError",
    "TrackedRegion",
    "Window",
    "detect",
    "fewest_permutations",
    "load",
    "max_sliced_bures",
    "max_sliced_frechet",
    "mlw_distance",
    "monitor",
    "open_file",
    "printable",
    "require",
    "save",
    "share_text",
    "to_plain",
    "value_text",
]
