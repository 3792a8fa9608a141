"""What broke: simple faults of a pipeline, each named by the change that accounts for a column's drift."""

from mlw_plugins.explain.diagnoses.record import Diagnosis
from mlw_plugins.explain.diagnoses.search import diagnose

__all__ = ["Diagnosis", "diagnose"]
