"""The preset: a section for the table's columns, and one for each embedding."""

from collections.abc import Sequence
from typing import Any

from evidently.core.container import MetricContainer, MetricOrContainer
from evidently.core.metric_types import SingleValueMetricTests, convert_tests
from evidently.core.report import Context
from evidently.metrics.group_by import GroupBy

from mlw_evidently.metric import LandmarkDrift, LandmarkEffectSize
from mlw_evidently.section import TITLE
from mlw_evidently.selection import Columns
from mlw_evidently.settings import Settings
from mlw_plugins import InputError


class LandmarkDriftPreset(Settings, MetricContainer):
    """A `LandmarkDrift` for the table's columns and one for each embedding, each with its effect size.

    Hundreds of coordinates would drown a few columns in a joint test, so they are tested apart, each
    at ``alpha``. The arguments are those of `LandmarkDrift`, and these.

    Parameters
    ----------
    effect_size_tests
        Conditions on the effect size, such as ``[lt(0.05)]``.
    group_by
        A categorical column, for each of whose labels the sections are repeated. Evidently's
        ``GroupBy`` takes a metric but not a preset.
    include_tests
        False leaves the default test out of a report that has ``include_tests=True``.
    """

    tests: SingleValueMetricTests = None
    effect_size_tests: SingleValueMetricTests = None
    group_by: str | None = None

    def __init__(self, **arguments: Any) -> None:
        for name in arguments.keys() & {"tests", "effect_size_tests"}:
            arguments[name] = convert_tests(arguments[name])
        super().__init__(**arguments)
        if self.group_by is not None and self.effect_size_tests:
            raise InputError("effect_size_tests cannot be run for each label of group_by. Use min_effect instead.")

    def generate_metrics(self, context: Context) -> Sequence[MetricOrContainer]:
        settings = {name: getattr(self, name) for name in Settings.__fields__}
        if self.group_by is not None:
            settings["exclude"] = [*self.exclude, self.group_by]  # It is constant within each group.
        parts = self._parts(context, Settings(**settings))
        drifts = [LandmarkDrift(**settings | part, tests=self._get_tests(self.tests)) for part in parts]
        if self.group_by is not None:
            return [GroupBy(drift, self.group_by) for drift in drifts]
        sizes = [LandmarkEffectSize(drift=drift, tests=self.effect_size_tests) for drift in drifts]
        return [metric for both in zip(drifts, sizes, strict=True) for metric in both]

    def _parts(self, context: Context, settings: Settings) -> list[dict[str, Any]]:
        """For each section, the arguments that differ from the preset's."""
        current, reference = context._input_data
        columns = Columns(reference, current, settings, TITLE)
        if self.columns is not None or self.embeddings is not None:
            table = [{"embeddings": None}] if self.columns is not None else []
            return [*table, *([{"columns": None, "embed": None}] if self.embeddings is not None else [])]
        embeddings: list[dict[str, Any]] = [{"embeddings": name, "embed": None} for name in columns.embeddings]
        if not embeddings:
            return [{}]
        return [*([{"with_embeddings": False}] if columns.features() else []), *embeddings]
