"""What an online detector returns for each row."""

from dataclasses import dataclass, field
from typing import Any

from mlw_plugins.common.words import printable
from mlw_plugins.encoding.columns import column_label
from mlw_plugins.results.drift import Landmark

DICT_FORMAT = 1


@dataclass(frozen=True, eq=False, kw_only=True)
class OnlineResult:
    """The verdict on the window that ends with one row.

    Attributes
    ----------
    time
        The number of rows since the start or the last reset, this one included.
    statistic, threshold
        There is drift when the first exceeds the second. With no drift the statistic is usually near 0.
    landmark
        On an alarm, a row that shows the drift. A "current" one is "over", and its position counts from
        0 along the stream; a "reference" one is "under", the kind of row that has become scarce.
    features
        On an alarm, the columns that have moved on their own, with how many standard errors, furthest first.
    """

    is_drift: bool
    time: int
    statistic: float
    threshold: float
    landmark: Landmark | None = None
    features: dict[str, float] = field(default_factory=dict)

    def summary(self) -> str:
        """The verdict in plain sentences."""
        rows = "1 row" if self.time == 1 else f"{self.time:,} rows"
        if self.landmark is None:
            return f"No drift detected after {rows}."
        names = ", ".join(map(column_label, list(self.features)[:3]))
        involved = f" Most involved: {names}." if names else ""
        return printable(f"Drift detected after {rows}. {self.landmark.summary()}{involved}")

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON values."""
        return {
            "format_version": DICT_FORMAT,
            **{name: getattr(self, name) for name in ("is_drift", "time", "statistic", "threshold")},
            "summary": self.summary(),
            "landmark": self.landmark and self.landmark.to_dict(),
            "features": dict(self.features),
        }
