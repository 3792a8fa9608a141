"""What an online detector returns for each row."""

from dataclasses import dataclass, field
from typing import Any

from mlw_plugins.present.comparison import online_view
from mlw_plugins.present.view import Spell, View
from mlw_plugins.results.landmark import Landmark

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

    def view(self, spell: Spell = None) -> View:
        """The words that every output draws. They name no option, so ``spell`` changes nothing."""
        return online_view(self.time, self.landmark, self.features)

    def summary(self) -> str:
        """The verdict in plain sentences."""
        return self.view().text(" ")

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON values."""
        return {
            "format_version": DICT_FORMAT,
            **{name: getattr(self, name) for name in ("is_drift", "time", "statistic", "threshold")},
            "summary": self.summary(),
            "landmark": self.landmark and self.landmark.to_dict(),
            "features": dict(self.features),
        }
