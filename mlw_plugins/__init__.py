"""Drift detection with an exact p-value and the landmark rows that show the drift."""

from mlw_plugins.common import privacy
from mlw_plugins.common.checks import check_keywords
from mlw_plugins.common.errors import InputError, MissingExtraError, require
from mlw_plugins.common.notes import Setting, worded
from mlw_plugins.common.plain import to_plain
from mlw_plugins.common.urls import without_secrets
from mlw_plugins.common.words import printable, quoted, share_text, told_apart, value_text
from mlw_plugins.encoding.columns import column_label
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
from mlw_plugins.permutation.significance import fewest_permutations
from mlw_plugins.pipelines.batch import Detector, detect
from mlw_plugins.pipelines.landmark_distance import LandmarkDistance, mlw_distance
from mlw_plugins.pipelines.online import OnlineDetector
from mlw_plugins.pipelines.options import Options
from mlw_plugins.pipelines.sliced_distance import SliceDistance, max_sliced_bures, max_sliced_frechet
from mlw_plugins.pipelines.windows import monitor
from mlw_plugins.present.pictures import as_pictures
from mlw_plugins.present.view import Cell, ColumnVerdict, Finding, Series, Table, View
from mlw_plugins.results.drift import DriftResult
from mlw_plugins.results.impact import Impact
from mlw_plugins.results.landmark import Landmark
from mlw_plugins.results.online import OnlineResult
from mlw_plugins.results.timeline import MonitorResult, Outage, TrackedRegion, Window
from mlw_plugins.runtime import metrics
from mlw_plugins.sources import containers
from mlw_plugins.sources.contexts import TIME_PARTS
from mlw_plugins.sources.files import open_file
from mlw_plugins.sources.sql import open_sql
from mlw_plugins.storage import Storable, StorageError, load, save
from mlw_plugins.storage.atomic import replacing

__version__ = "0.2.0"

__all__ = [
    "ME1",
    "METHODS",
    "MLW",
    "MMD",
    "MMLW",
    "TIME_PARTS",
    "Cell",
    "ClosestRule",
    "ColumnTest",
    "ColumnVerdict",
    "Described",
    "Detector",
    "Diagnosis",
    "DriftResult",
    "Example",
    "Feature",
    "Finding",
    "Fused",
    "Impact",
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
    "Series",
    "Setting",
    "SliceDistance",
    "Storable",
    "StorageError",
    "Table",
    "TrackedRegion",
    "View",
    "Window",
    "as_pictures",
    "check_keywords",
    "column_label",
    "containers",
    "detect",
    "draft_job",
    "fewest_permutations",
    "load",
    "max_sliced_bures",
    "max_sliced_frechet",
    "metrics",
    "mlw_distance",
    "monitor",
    "open_file",
    "open_sql",
    "printable",
    "privacy",
    "quoted",
    "replacing",
    "require",
    "save",
    "share_text",
    "to_plain",
    "told_apart",
    "value_text",
    "without_secrets",
    "worded",
]
