"""What a request does to each kind of detector. Nothing here knows of HTTP or of threads."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mlw_mlserver.protocol import Rows
from mlw_mlserver.validation import check_preprocess, conformed, example_of
from mlw_plugins import Detector, DriftResult, InputError, Landmark, OnlineDetector, OnlineResult, containers

Answer = dict[str, Any]


class UntestableBatchError(InputError):
    """The waiting rows could not be tested, with this request or without, and were discarded."""


class RequestRows(NamedTuple):
    request_id: str
    rows: Rows


class BatchService:
    """Collects whole requests until there are ``batch_size`` rows, and tests them together.

    The detector is a core `Detector`, or one of `mlw_alibi`'s, whose ``predict`` also updates its reference.
    """

    outputs = (
        *("n_tested", "n_pending", "is_drift", "p_value", "effect_size", "statistic", "threshold"),
        *("summary", "findings", "landmarks", "features", "warnings"),
        *("effect_interval", "drifted_columns", "column_tests", "diagnoses", "segments", "impact", "is_alarm"),
    )

    def __init__(self, detector: Any, batch_size: int) -> None:
        if np.ndim(detector.options.groups):
            raise InputError("A request cannot carry group labels. Build the detector with a column name as groups.")
        if hasattr(detector, "c_ref") or not isinstance(detector.options.given, tuple):
            raise InputError("A request cannot carry contexts apart. Build the detector with column names as given.")
        self._detector, self._batch_size = detector, batch_size
        self._example = example_of(detector.reference)
        self._pending: list[RequestRows] = []

    def get_state(self) -> dict[str, Any]:
        changes = bool(getattr(self._detector, "update_x_ref", None))
        return {"pending": self._pending, "detector": self._detector if changes else None}

    def set_state(self, state: dict[str, Any]) -> None:
        self._pending = [RequestRows(*part) for part in state["pending"]]
        self._detector = state["detector"] or self._detector

    @property
    def n_pending(self) -> int:
        return sum(len(part.rows) for part in self._pending)

    def take(self, request_id: str, rows: Rows) -> Answer:
        """If this raises InputError, none of the rows is taken."""
        options, example = self._detector.options, self._example
        if example is None and self._pending:
            example = self._pending[0].rows
        if example is not None:
            rows = conformed(rows, example, options)
        check_preprocess(rows, options.preprocess)
        parts = [*self._pending, RequestRows(request_id, rows)]
        if self.n_pending + len(rows) < self._batch_size:
            self._pending = parts
            return {"n_tested": 0, "n_pending": self.n_pending}
        try:
            result = self._test(_joined(parts))
        except InputError as error:
            self._discard_if_untestable(error)
            raise
        self._pending = []
        return {
            "n_tested": result.n_current,
            "n_pending": 0,
            **{
                name: getattr(result, name) for name in ("is_drift", "p_value", "effect_size", "statistic", "threshold")
            },
            "level": result.alpha,
            "summary": result.summary(),
            "findings": [_with_request(finding, parts) for finding in result.findings],
            "landmarks": [_with_request(landmark, parts) for landmark in result.landmarks],
            "features": result.features,
            "effect_interval": result.effect_interval and list(result.effect_interval),
            **_columns(result),
            "segments": [segment.to_dict() for segment in result.segments],
            "impact": result.impact and result.impact.to_dict(),
            "is_alarm": result.is_alarm,
        }

    def _test(self, rows: Rows) -> DriftResult:
        if isinstance(self._detector, Detector):
            return self._detector.detect(rows)
        self._detector.predict(rows)
        return self._detector.last_result

    def _discard_if_untestable(self, error: InputError) -> None:
        """Rows that fail without the latest request too would otherwise block every later one."""
        if not self._pending:
            return
        try:
            self._detector.detect(_joined(self._pending))
        except InputError:
            n_lost, self._pending = self.n_pending, []
            raise UntestableBatchError(
                f"The batch cannot be tested, so its {n_lost} earlier rows were discarded. {error}"
            ) from error


class OnlineService:
    """Passes rows in order to an `OnlineDetector`, or to `mlw_alibi`'s, with a verdict for each."""

    outputs = (
        *("n_tested", "is_drift", "time", "statistic", "threshold", "summary", "landmarks", "features"),
        *("e_value", "onset", "explained_rows", "findings", "drifted_columns", "column_tests", "diagnoses", "warnings"),
    )

    def __init__(self, detector: Any, reset_on_drift: bool) -> None:
        self._detector, self._reset_on_drift = detector, reset_on_drift

    def get_state(self) -> dict[str, Any]:
        return {"detector": self._detector}

    def set_state(self, state: dict[str, Any]) -> None:
        self._detector = state["detector"]

    def take(self, request_id: str, rows: Rows) -> Answer:
        """If this raises InputError, none of the rows is taken."""
        results = self._update(rows)
        alarms = [result for result in results if result.is_drift]
        if alarms and self._reset_on_drift:
            (getattr(self._detector, "reset", None) or self._detector.reset_state)()
        shown = alarms[0] if alarms else results[-1]
        return {
            "n_tested": len(results),
            **{name: [getattr(r, name) for r in results] for name in ("is_drift", "time", "statistic", "threshold")},
            "summary": shown.summary(),
            "landmarks": [alarm.landmark.to_dict() for alarm in alarms if alarm.landmark],
            "features": shown.features,
            "e_value": None if shown.e_value is None else [result.e_value for result in results],
            **(_account(alarms[-1]) if alarms else {}),  # The last has the most rows to go on.
        }

    def _update(self, rows: Rows) -> list[OnlineResult]:
        try:
            if isinstance(self._detector, OnlineDetector):
                return self._detector.update_many(rows)
            if len(rows) != 1:  # It could fail half way, with some rows taken.
                raise InputError(f"The request has {len(rows)} rows, and this detector takes one at a time.")
            self._detector.predict(rows if isinstance(rows, pd.DataFrame) else rows[0])
            return [self._detector.last_result]
        except InputError:
            raise
        except Exception as error:  # The user's preprocess runs inside, before any row is taken.
            raise InputError(f"The detector fails on these rows: {type(error).__name__}: {error}") from error


def _account(alarm: OnlineResult) -> Answer:
    result, rows = alarm.explanation, alarm.explained_rows
    if result is None or rows is None:
        return {"onset": alarm.onset}
    findings = [_without_files(finding) for finding in result.findings]
    return {"onset": alarm.onset, "explained_rows": [rows.start, rows.stop], "findings": findings, **_columns(result)}


def _columns(result: DriftResult) -> Answer:
    return {
        "warnings": result.warnings,
        "drifted_columns": result.column_tests.drifted,
        "column_tests": result.column_tests.to_dict(),
        "diagnoses": [diagnosis.to_dict() for diagnosis in result.diagnoses],
    }


def _joined(parts: Sequence[RequestRows]) -> Rows:
    rows = containers.join([part.rows for part in parts])
    return rows.reset_index(drop=True) if isinstance(rows, pd.DataFrame | pd.Series) else rows


def _without_files(landmark: Landmark) -> dict[str, Any]:
    record = landmark.to_dict()
    for example in record["examples"]:  # A client must not be shown a file by naming it.
        if example["sample"] == "current" and example["path"]:
            example["thumbnail"] = None
    return record


def _with_request(landmark: Landmark, parts: Sequence[RequestRows]) -> dict[str, Any]:
    """A landmark, with the request that its row came in, and its place there."""
    record = _without_files(landmark)
    if landmark.sample == "reference":
        return record | {"request_id": None, "request_row": None}
    starts = np.cumsum([0, *(len(part.rows) for part in parts)])
    at = int(np.searchsorted(starts, landmark.position, side="right")) - 1
    return record | {"request_id": parts[at].request_id, "request_row": landmark.position - int(starts[at])}
