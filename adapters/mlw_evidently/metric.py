"""The metric, whose value is the p-value, and its companion for the effect size."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from evidently import Dataset
from evidently._pydantic_compat import PrivateAttr
from evidently.core.metric_types import (
    MetricConfig,
    MetricTestResult,
    SingleValue,
    SingleValueCalculation,
    SingleValueMetric,
    TestStatus,
)
from evidently.core.report import Context

from mlw_evidently.details import Details
from mlw_evidently.section import TITLE, section
from mlw_evidently.selection import Columns, HostSelection
from mlw_evidently.settings import Settings
from mlw_evidently.text import labels, plain
from mlw_plugins import DriftResult, InputError, Model, View, detect
from mlw_plugins.hosting import column_label, quoted

# A dashboard starts a new series whenever a parameter changes, and these do not change the result.
_NOT_IDENTITY = {"n_jobs", "memory_budget"}
_MOST_NAMED = 3
_STATUS = {"alarm": TestStatus.FAIL, "caution": TestStatus.WARNING}


class LandmarkDrift(Settings, SingleValueMetric):
    """One test of all the features together, with a report section that shows where they drifted.

    The value is the p-value. By default the numerical, categorical, text and embedding columns of the
    ``DataDefinition`` are compared, and predictions and targets are described inside each region.

    Parameters
    ----------
    columns, embeddings
        Compare only these columns, whatever their roles, and the embedding of this name.
    with_embeddings
        False leaves the embeddings out of the default columns.
    exclude
        Columns that are neither compared nor shown.
    embed
        A model for the text or the images, as in `mlw_plugins.Options`. Images are compared only with one.
    images
        A column of image paths or bytes, to show as thumbnails. Arrays and Pillow images are found unasked.
    include_values
        False keeps every cell out of the HTML, the JSON and the snapshot.
    groups
        The column that labels rows which are permuted together.
    given
        Contexts, whose own mix may change: columns, or parts of a time such as "hour" or "ordered_at.weekday".
    usual_variation
        The reference's column that says which window each row is in. Only drift beyond their variation alarms.
    impact, model_metric, tolerance
        The definition's first classification or regression is assessed, unless ``impact`` is False. The other two are
        `mlw_plugins.Model`'s ``metric`` and ``tolerance``.
    alarm_on
        By default a test fails on harm to the model, beside those of drift. "harm" turns those into warnings, and
        "drift" leaves it out.
    tests
        Conditions on the p-value, such as ``[gt(0.01)]``. By default one test fails on ``is_drift``,
        and one for each column fails with it if that column drifted.
    method, alpha, n_permutations, seed, min_effect, describe, column_types, block_length
        As in `mlw_plugins.Options`, and so are ``scale``, ``approximate``, ``n_jobs`` and ``memory_budget``.
    """

    with_embeddings: bool = True

    @property
    def section(self) -> str:
        return self.embeddings or "columns"


class LandmarkValue(SingleValue):
    """A p-value that carries the whole result."""

    class Config:
        # With an alias of its own, a workspace would not open where this package is absent.
        type_alias = SingleValue.__get_type__()

    details: dict[str, Any]
    _result: DriftResult = PrivateAttr()

    @property
    def result(self) -> DriftResult:
        return self._result

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | self.details


class LandmarkDriftCalculation(SingleValueCalculation[LandmarkDrift]):
    def calculate(self, context: Context, current_data: Dataset, reference_data: Dataset | None) -> SingleValue:
        title = self.display_name()  # GroupBy adds its label to it.
        chosen, result = self._test(Columns(reference_data, current_data, self.metric, title))

        value = LandmarkValue(value=result.p_value, display_name=title, details=result.to_dict())
        value._result = result
        value.set_metric_location(self.to_metric_config())
        value.widget = section(result, chosen.samples, title, arguments=_arguments(self.metric))
        if self.metric.tests is None and context.configuration.include_tests:
            value.set_tests(self._default_tests(result, Details(result, chosen.samples).view(), title))
        return value

    def _test(self, columns: Columns) -> tuple[HostSelection, DriftResult]:
        def run(model: Model | None, notes: list[str]) -> tuple[HostSelection, DriftResult]:
            chosen = columns.select(self.metric.with_embeddings, model)
            result = detect(chosen.reference, chosen.current, options=chosen.options)
            return chosen, replace(result, warnings=[*chosen.notes, *notes, *result.warnings])

        if self.metric.asks_for_impact:
            return run(columns.model(), [])
        try:
            return run(None if columns.compares_outcomes else columns.model(), [])
        except InputError as error:  # A task that nobody asked about must not cost the report its drift test.
            return run(None, [f"The model is not assessed. {error}"])

    def _default_tests(self, result: DriftResult, view: View, title: str) -> list[MetricTestResult]:
        """Made here, as the stock ValueDrift's is: a bound test sees only the p-value, and not ``min_effect``."""
        figures = f"The p-value is {view.counters['p-value'].text}; the threshold is {result.alpha:g}."
        headline = replace(result, alarm_on="drift").view().headline if result.impact else view.headline
        tests = [("drift", title, f"{headline} {figures}", "alarm" * result.is_drift)]
        label = labels((column.name for column in view.column_tests), 60)
        tests += [
            ("column_drift", f"{title}: {label(column_label(column.name))}", column.sentence, column.verdict.tone)
            for column in view.column_tests
        ]
        if result.impact and result.alarm_on != "drift":
            is_harm = replace(result, p_value=1.0).is_alarm  # Whether it would page with no drift.
            is_undecided = result.impact.is_harmful is None and result.alarm_on == "harm"
            tone = "alarm" if is_harm else "caution" * is_undecided
            harm = "harm", f"{title}: harm to the model", result.impact.summary().replace("\n", " "), tone
            if result.alarm_on == "harm":  # Only harm fails. Drift, and not knowing, are warnings.
                tests = [harm, *((*test[:3], "caution" * (test[3] in _STATUS)) for test in tests)]
            else:
                tests.append(harm)
        return [
            MetricTestResult(
                id=kind,
                name=plain(name, 400),
                description=description,
                status=_STATUS.get(tone, TestStatus.SUCCESS),
                metric_config=self.to_metric_config(),
                test_config={},
            )
            for kind, name, description, tone in tests
        ]

    def display_name(self) -> str:
        metric = self.metric
        chosen = [*(metric.columns or ()), *filter(None, [metric.embeddings])]
        subjects = {"in": chosen, "without": metric.exclude, "given": metric.given}
        method = getattr(metric.method, "name", metric.method)
        parts = [f"{word} {_named(names)}" for word, names in subjects.items() if names]
        return " ".join([TITLE, *parts, *[f"by {method}"] * (method != "fused")])

    def to_metric_config(self) -> MetricConfig:
        return MetricConfig(metric_id=self.id, params=_parameters(self.metric))


class LandmarkEffectSize(SingleValueMetric):
    """The effect size of a `LandmarkDrift`, as a value of its own that a dashboard can plot."""

    drift: LandmarkDrift


class LandmarkEffectSizeCalculation(SingleValueCalculation[LandmarkEffectSize]):
    def calculate(self, context: Context, current_data: Dataset, reference_data: Dataset | None) -> SingleValue:
        tested = context.calculate_metric(self.metric.drift.to_calculation())  # The context remembers it.
        value = self.result(tested.result.effect_size)
        value.widget = []
        return value

    def display_name(self) -> str:
        return f"Effect size of {self.metric.drift.to_calculation().display_name()}"

    def to_metric_config(self) -> MetricConfig:
        shared = {name: value for name, value in _parameters(self.metric.drift).items() if name != "tests"}
        return MetricConfig(metric_id=self.id, params=shared | self.metric.dict(exclude={"drift"}, exclude_none=True))


def _named(names: Sequence[str]) -> str:
    return plain(quoted(map(labels(names, 30), names), _MOST_NAMED), 160)


def _arguments(metric: LandmarkDrift) -> str:
    changed = metric.dict(exclude={*_NOT_IDENTITY, "type", "tests", "columns", "embeddings"}, exclude_defaults=True)
    return f"Arguments: {', '.join(f'{name}={value!r}' for name, value in changed.items())}." if changed else ""


def _parameters(metric: LandmarkDrift) -> dict[str, Any]:
    """Defaults are left out, so that a new argument in a later version does not break a series in two."""
    changed = metric.dict(exclude=_NOT_IDENTITY, exclude_defaults=True)
    return {"type": metric.type, "section": metric.section, "method": metric.method} | changed
