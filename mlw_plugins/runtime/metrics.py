"""For adapters: the Prometheus series, so that one dashboard and one set of alert rules serve every endpoint."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from mlw_plugins.common.words import printable

PREFIX = "mlw_drift_"
COUNTERS = {
    "tests": "Batches, windows or streamed rows tested.",
    "alarms": "Tests that raised an alarm.",
    "skipped": "Batches or windows that could not be tested.",
}
GAUGES = {
    "alarm": "1 if the latest test found drift of at least min_effect or harm, as alarm_on chooses; and otherwise 0.",
    "significant": "1 if the latest p-value is at most the level, whatever the effect size.",
    "p_value": "The latest permutation p-value.",
    "level": "The level to which the p-value is held, after any correction for many windows.",
    "effect_size": "Roughly the share of rows that changed, from 0 to 1.",
    "effect_size_low": "The lower end of the effect size's interval.",
    "effect_size_high": "The upper end of the effect size's interval.",
    "drifted_columns": "The number of columns whose own test found drift.",
    "diagnoses": "The number of faults that were diagnosed.",
    "findings": "The number of regions that differ significantly.",
    "segments": "With given: the number of contexts that were tested.",
    "drifted_segments": "With given: the number of contexts whose own test found drift.",
    "unmatched_share": "With given: the share of current rows that had no counterpart, and were not compared.",
    "reference_windows": "With usual_variation: the number of windows that showed what is usual.",
    "model_reference": "The model's metric on the reference.",
    "model_estimated": "The same on the latest rows, without labels. An estimate cannot see a changed relation.",
    "model_estimated_low": "The lower end of the estimate's interval.",
    "model_estimated_high": "The upper end of the estimate's interval.",
    "model_realised": "The model's metric on those of the latest rows that have a label.",
    "model_labelled_share": "The share of the latest rows that have a label.",
    "model_uncovered_share": "The share of the latest rows that are unlike any in the reference.",
    "model_harmful": "1 if the model is shown to be harmed, and otherwise 0.",
    "model_undecided": "1 if harm can be neither shown nor ruled out, and otherwise 0.",
    "model_relation_p_value": "With labels: the p-value for the target following the features as before.",
    "reference_rows": "The rows of the reference.",
    "current_rows": "The rows of the latest batch, window or request.",
    "statistic": "The latest test's statistic.",
    "threshold": "The value that the statistic had to exceed.",
    "e_value": "Online with alpha: the evidence of drift so far. There is an alarm above 1 / alpha.",
    "rows_since_onset": "Online: during an alarm, the rows since the change probably began; and otherwise 0.",
    "last_test_timestamp_seconds": "When the latest test was recorded.",
    "last_alarm_timestamp_seconds": "When the latest alarm was recorded.",
    "last_window_skipped": "1 if the newest rows could not be tested, so that the verdict is an earlier one's.",
    "outages": "In a timeline: the outages of the latest window, and stale data.",
    "last_success_timestamp_seconds": "In a job: when it last ran well.",
    "column_score": "The evidence of each of the most involved columns, while there is an alarm.",
    "column_alarm": "1 if there is an alarm and this column drifted, and otherwise 0.",
    "column_p_value": "The column's p-value, adjusted for all the columns.",
    "column_effect_size": "Roughly the share of the column's cells that changed, from 0 to 1.",
    "column_distance": "The column's PSI, Jensen-Shannon or Wasserstein distance.",
    "diagnosis_share": "The share of current rows that show a diagnosed fault.",
    "region_share": "The share of each sample that lies in a region that drifted.",
    "open_incidents": "In a timeline: the incidents that are open and not muted.",
    "region_usual_share": "With usual_variation: a region's least and greatest share of a reference window.",
}
LABELS = {
    **dict.fromkeys(("column_score", "column_alarm", "column_p_value", "column_effect_size"), ("column",)),
    "column_distance": ("column", "distance"),
    "diagnosis_share": ("kind", "column"),
    "region_share": ("region", "sample"),
    "open_incidents": ("severity",),
    "region_usual_share": ("region", "end"),
}
AT_REST = {"column_p_value": 1.0}  # For a series that cannot be removed. The others rest at 0.

Series = dict[tuple[str, ...], float]  # By a gauge's name and the values of its LABELS.

_MOST_COLUMNS = 10  # Each label value is a series, and an image has thousands of columns.


def labelled(features: Mapping[str, float], is_drift: bool, shares: Iterable[Iterable[float | None]]) -> Series:
    """Return the gauges that have labels. ``shares`` are each region's, of the reference and of the current rows."""
    scores = islice(features.items(), _MOST_COLUMNS if is_drift else 0)
    series: Series = {("column_score", printable(name)): score for name, score in scores}
    for number, pair in enumerate(shares, start=1):
        for sample, share in zip(("reference", "current"), pair, strict=True):
            series["region_share", str(number), sample] = share or 0.0
    return series


def of_model(impact: Mapping[str, Any] | None) -> dict[str, float]:
    """Return the gauges of an impact, as its ``to_dict`` gives it, except those that have no value."""
    if not impact:
        return {}
    names = "reference", "estimated", "realised", "labelled_share", "uncovered_share", "relation_p_value"
    values = {name: impact[name] for name in names} | dict(
        zip(("estimated_low", "estimated_high"), impact["interval"] or (), strict=False)
    )
    values |= {"harmful": impact["is_harmful"] is True, "undecided": impact["is_harmful"] is None}
    return {f"model_{name}": float(value) for name, value in values.items() if value is not None}


def usual_ranges(ranges: Iterable[Iterable[float] | None]) -> Series:
    """Return the gauges of each region's ``usual_range``."""
    return {
        ("region_usual_share", str(number), end): share
        for number, ends in enumerate(ranges, start=1)
        for end, share in zip(("low", "high"), ends or (), strict=False)
    }


def by_column(tests: Mapping[str, Mapping[str, Any]], is_drift: bool, diagnoses: Iterable[Mapping[str, Any]]) -> Series:
    """Return the gauges of the column tests and the diagnoses, both as their ``to_dict`` gives them."""
    series: Series = {}
    for name, test in tests.items():
        column = printable(name)
        series["column_alarm", column] = float(is_drift and test["is_drift"])
        series |= {(f"column_{key}", column): test[key] for key in ("p_value", "effect_size")}
        series |= {("column_distance", column, key): d for key, d in test["distances"].items() if d is not None}
    for diagnosis in diagnoses:
        for name in diagnosis["columns"]:
            key = "diagnosis_share", diagnosis["kind"], printable(name)
            series[key] = min(1.0, series.get(key, 0) + diagnosis["share"])
    return series
