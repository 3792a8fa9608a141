"""For adapters: the Prometheus series, so that one dashboard and one set of alert rules serve every endpoint."""

from collections.abc import Iterable, Mapping
from itertools import islice

from mlw_plugins.common.words import printable

PREFIX = "mlw_drift_"
COUNTERS = {
    "tests": "Batches, windows or streamed rows tested.",
    "alarms": "Tests that raised an alarm.",
    "skipped": "Batches or windows that could not be tested.",
}
GAUGES = {
    "alarm": "1 if the latest test found drift of at least min_effect, and otherwise 0.",
    "significant": "1 if the latest p-value is at most the level, whatever the effect size.",
    "p_value": "The latest permutation p-value.",
    "level": "The level to which the p-value is held, after any correction for many windows.",
    "effect_size": "Roughly the share of rows that changed, from 0 to 1.",
    "findings": "The number of regions that differ significantly.",
    "reference_rows": "The rows of the reference.",
    "current_rows": "The rows of the latest batch, window or request.",
    "statistic": "The latest test's statistic.",
    "threshold": "The value that the statistic had to exceed.",
    "last_test_timestamp_seconds": "When the latest test was recorded.",
    "last_alarm_timestamp_seconds": "When the latest alarm was recorded.",
    "last_window_skipped": "1 if the newest rows could not be tested, so that the verdict is an earlier one's.",
    "column_score": "The evidence of each of the most involved columns, while there is an alarm.",
    "region_share": "The share of each sample that lies in a region that drifted.",
}
LABELS = {"column_score": ("column",), "region_share": ("region", "sample")}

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
