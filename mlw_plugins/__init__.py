"""Drift detection with an exact p-value and the landmark rows that show the drift."""

from mlw_plugins.common.errors import InputError, MissingExtraError
from mlw_plugins.common.notes import Setting, worded
from mlw_plugins.explain.closest import ClosestRule
from mlw_plugins.explain.column_tests import ColumnTest
from mlw_plugins.explain.described import Described
from mlw_plugins.explain.diagnoses import Diagnosis
from mlw_plugins.explain.examples import Example
from mlw_plugins.explain.features import Feature
from mlw_plugins.explain.impact.model import Model
from mlw_plugins.explain.projection import Projection
from mlw_plugins.explain.segments import Segment
from mlw_plugins.jobs.draft import draft_job
from mlw_plugins.jobs.job import Job
from mlw_plugins.methods import ME1, METHODS, MLW, MMD, MMLW, Fused, MaxSlicedBures, Method
from mlw_plugins.pipelines.batch import Detector, detect
from mlw_plugins.pipelines.landmark_distance import LandmarkDistance, mlw_distance
from mlw_plugins.pipelines.online import OnlineDetector
from mlw_plugins.pipelines.options import Options
from mlw_plugins.pipelines.sliced_distance import SliceDistance, max_sliced_bures, max_sliced_frechet
from mlw_plugins.present.view import ColumnVerdict, Table, View
from mlw_plugins.results.drift import DriftResult
from mlw_plugins.results.impact import Impact
from mlw_plugins.results.incident import Incident
from mlw_plugins.results.landmark import Landmark
from mlw_plugins.results.online import OnlineResult
from mlw_plugins.results.timeline import MonitorResult
from mlw_plugins.results.window import Outage, TrackedRegion, Window
from mlw_plugins.sources import containers
from mlw_plugins.sources.files import open_file
from mlw_plugins.sources.sql import open_sql
from mlw_plugins.storage import Storable, StorageError, load, save
from mlw_plugins.timeline.monitor import monitor

__version__ = "0.2.0"

__all__ = [
    "ME1",
    "METHODS",
    "MLW",
    "MMD",
    "MMLW",
    "ClosestRule",
    "ColumnTest",
    "ColumnVerdict",
    "Described",
    "Detector",
    "Diagnosis",
    "DriftResult",
    "Example",
    "Feature",
    "Fused",
    "Impact",
    "Incident",
    "InputError",
    "Job",
    "Landmark",
    "LandmarkDistance",
    "MaxSlicedBures",
    "Method",
    "MissingExtraError",
    "Model",
    "MonitorResult",
    "OnlineDetector",
    "OnlineResult",
    "Options",
    "Outage",
    "Projection",
    "Segment",
    "Setting",
    "SliceDistance",
    "Storable",
    "StorageError",
    "Table",
    "TrackedRegion",
    "View",
    "Window",
    "containers",
    "detect",
    "draft_job",
    "load",
    "max_sliced_bures",
    "max_sliced_frechet",
    "mlw_distance",
    "monitor",
    "open_file",
    "open_sql",
    "save",
    "worded",
]
