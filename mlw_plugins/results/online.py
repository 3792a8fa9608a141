"""What an online detector returns for each row."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from mlw_plugins.common.errors import InputError
from mlw_plugins.common.privacy import Screen, private
from mlw_plugins.present.online import online_view
from mlw_plugins.present.view import Spell, View
from mlw_plugins.results.drift import DriftResult
from mlw_plugins.results.landmark import Landmark

DICT_FORMAT = 1


class Explanation:
    """A comparison of some of a stream's rows. It is made when first asked for, and consecutive alarms share it."""

    def __init__(self, rows: range, compare: Callable[[], DriftResult] | None, include_values: bool = True) -> None:
        self.rows, self._compare, self._lock = rows, compare, threading.Lock()
        self._screen = Screen(include_values)
        self._outcome: tuple[DriftResult | None, str] = None, ""

    def outcome(self) -> tuple[DriftResult | None, str]:
        """The result; or None, and a sentence on why there is none. That must not hide the alarm."""
        with self._lock:
            if self._compare is not None:
                try:
                    self._outcome = self._compare(), ""
                except Exception as error:  # The user's preprocess runs inside.
                    with self._screen:
                        foreign = f"{type(error).__name__}: {private(error)}"
                    cause = str(error) if isinstance(error, InputError) else foreign
                    self._outcome = None, f"The rows since could not be compared. {cause}"
                self._compare = None
            return self._outcome

    def __getstate__(self) -> tuple[range, tuple[DriftResult | None, str]]:
        """A copy holds the result, and none of the rows that it came from."""
        return self.rows, self.outcome()

    def __setstate__(self, state: tuple[range, tuple[DriftResult | None, str]]) -> None:
        (self.rows, self._outcome), self._compare, self._lock = state, None, threading.Lock()


@dataclass(frozen=True, eq=False, kw_only=True)
class OnlineResult:
    """The verdict on a stream, after one of its rows.

    Attributes
    ----------
    time
        The number of rows since the start or the last reset, this one included.
    statistic, threshold
        There is drift when the first exceeds the second. With ``alpha`` they are the e-value and 1 / alpha.
    e_value
        With ``alpha``, the evidence of drift so far. With no drift, the chance that it ever reaches x is at most 1 / x,
        and it stays as it is from an alarm until a reset. None with ``ert``.
    onset
        On an alarm, the position of the row at which the change probably began, counting from 0 along the stream.
    landmark
        On an alarm, a row that shows the drift. A "current" one is "over", and its position counts from
        0 along the stream; a "reference" one is "under", the kind of row that has become scarce.
    features
        On an alarm, the columns that have moved on their own, with how many standard errors, furthest first.
        After blocks, or a few rows far out of range, the figures only give the order.
    block_length
        None where the rows are independent. Otherwise a verdict comes after each block of so many rows, and the
        rate of false alarms is calibrated, and not exact.
    """

    is_drift: bool
    time: int
    statistic: float
    threshold: float
    e_value: float | None = None
    onset: int | None = None
    landmark: Landmark | None = None
    features: dict[str, float] = field(default_factory=dict)
    block_length: int | None = None
    _explanation: Explanation | None = field(default=None, repr=False)

    @property
    def explanation(self) -> DriftResult | None:
        """On an alarm, the `DriftResult` of the `explained_rows` against the reference.

        The alarm chose those rows, so its p-values are descriptive. It is computed when first read. While an alarm
        lasts, its results share one, which is renewed each time that as many rows again have come.
        """
        return self._explanation.outcome()[0] if self._explanation else None

    @property
    def explained_rows(self) -> range | None:
        """On an alarm, the positions in the stream of the rows since the onset, or of the latest 500 of them."""
        return self._explanation.rows if self._explanation else None

    def view(self, spell: Spell = None) -> View:
        """The words, tables and series that every output draws. ``spell`` is as for a `DriftResult`."""
        result, obstacle = self._explanation.outcome() if self._explanation else (None, "")
        return online_view(self, result.view(spell) if result else None, obstacle)

    def summary(self) -> str:
        """The verdict in plain sentences and, on an alarm, the onset and the explanation."""
        return self.view().text("\n" if self._explanation else " ")

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON values."""
        explanation, rows = self.explanation, self.explained_rows
        return {
            "format_version": DICT_FORMAT,
            **{
                name: getattr(self, name) for name in ("is_drift", "time", "statistic", "threshold", "e_value", "onset")
            },
            "block_length": self.block_length,
            "summary": self.summary(),
            "landmark": self.landmark and self.landmark.to_dict(),
            "features": dict(self.features),
            "explained_rows": None if rows is None else {"start": rows.start, "stop": rows.stop},
            "explanation": explanation and explanation.to_dict(),
        }
