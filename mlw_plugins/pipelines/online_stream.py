"""Everything about an online detector that changes with the stream: its test, its latest rows and its alarm."""

import math
from copy import copy
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mlw_plugins.common.errors import InputError
from mlw_plugins.common.notes import Setting, note
from mlw_plugins.encoding.kept_rows import packed, unpacked
from mlw_plugins.encoding.single_rows import Original, StreamRows
from mlw_plugins.explain.alarms import locate, moved_columns
from mlw_plugins.methods.online.betting import Bets
from mlw_plugins.methods.online.history import MOST_NEW_ROWS, History
from mlw_plugins.methods.online.statistic import WindowSums, WindowTest
from mlw_plugins.pipelines.online_bets import AllBets
from mlw_plugins.pipelines.online_blocks import Blocks, BlockTest, Lead
from mlw_plugins.pipelines.online_fitting import Fit
from mlw_plugins.results.drift import DriftResult
from mlw_plugins.results.landmark import Landmark
from mlw_plugins.results.online import Explanation, OnlineResult
from mlw_plugins.storage import checks

_ONSET_ROWS = 2000  # How far back an onset is sought.
_LONGEST_PAUSE = 20  # Quiet rows within one alarm; or a window's, if that is longer.
_READ_ROWS = AllBets, Blocks  # The other tests need only the features.


class Alarm(NamedTuple):
    """What consecutive alarms share: an onset, and an account of the ``rows`` before position ``stop``."""

    earliest: int  # Where the alarm before this one ended.
    onset: int
    stop: int
    rows: list[Original]
    landmark: Landmark | None  # With a window, each alarm has its own.
    moved: dict[str, float]


class Stream:
    """Not safe from several threads."""

    _alarm: Alarm | None
    _explanation: Explanation | None

    def __init__(self, fit: Fit, include_values: bool, state: dict[str, Any] | None = None) -> None:
        self._fit, self._include_values, self._size = fit, include_values, len(fit.start)
        self._n_features = self._size if fit.baseline is None else _ONSET_ROWS
        self._n_rows = max(self._size, fit.n_explained)
        state = state or {"time": 0, "window": fit.start, "rows": packed([]), "bets": None, "alarm": None, "last": 0}
        self.time, self._last_alarm, features = state["time"], state["last"], state["window"]
        if type(self.time) is not int or not checks.is_array(features, np.int16, self._n_kept(), fit.start.shape[1]):
            raise ValueError("its OnlineDetector has a wrong type, size or value in window")
        self._history, self._rows = History(self._n_features, features), unpacked(state["rows"])
        test, window = fit.test, features[-self._size :]
        self._has_bets, self._block_length = math.isinf(fit.ert), test.size if isinstance(test, BlockTest) else None
        self._test: WindowSums | Bets | AllBets | Blocks
        if isinstance(test, WindowTest):
            self._test = WindowSums(test, window)
        elif isinstance(test, BlockTest):
            self._test = Blocks(test, fit.reader, state["bets"])
        elif fit.strays:
            self._test = AllBets(test, fit.strays, [own.name for own in fit.reader.encoder.columns], state["bets"])
        else:
            self._test = Bets(test, state["bets"])
        self._hold(state["alarm"] and Alarm(**state["alarm"] | {"rows": unpacked(state["alarm"]["rows"])}))

    def _n_kept(self) -> int:
        return min(self._n_features, self._size + self.time)

    def take(self, features: np.ndarray, rows: StreamRows) -> list[OnlineResult]:
        test, results, n_rows = self._test, list[OnlineResult](), len(features)
        threshold_at, has_bets, length = self._fit.test.threshold_at, self._has_bets, self._block_length
        while (start := len(results)) < n_rows:
            stop = start + (min(MOST_NEW_ROWS, test.room(self.time)) if type(test) is Blocks else MOST_NEW_ROWS)
            own = rows if not start and stop >= n_rows else StreamRows(rows.encoded[start:stop], rows.given[start:stop])
            new, latest, first = own.given, self._history.extend(features[start:stop]), self.time
            if isinstance(test, _READ_ROWS):
                statistics = test.take(latest, own, first).tolist()
            else:
                statistics = test.take(latest, len(new), first).tolist()
            self._rows += [(at if label is None else label, values) for at, (label, values) in enumerate(new, first)]
            self.time += len(new)
            for time, statistic in enumerate(statistics, first + 1):
                threshold, e_value = threshold_at(time), statistic if has_bets else None
                is_drift, account = statistic > threshold, {}
                if is_drift:
                    account = self._account(time, latest[: len(latest) - (self.time - time)][-self._n_features :])
                results.append(
                    OnlineResult(
                        is_drift=is_drift,
                        time=time,
                        statistic=statistic,
                        threshold=threshold,
                        e_value=e_value,
                        block_length=length,
                        **account,
                    )
                )
            del self._rows[: -self._n_rows]
        return results

    def _account(self, time: int, features: np.ndarray) -> dict[str, Any]:
        """The fields of an alarm at ``time``, where ``features`` end."""
        if self._alarm and time - self._last_alarm > max(_LONGEST_PAUSE, self._size):
            self._alarm = None
        earliest, self._last_alarm = self._alarm.earliest if self._alarm else self._last_alarm, time
        # Renewing it only after as many rows again keeps the cost for each row small.
        if self._alarm is None or time >= self._alarm.stop + len(self._alarm.rows):
            self._hold(self._new_alarm(earliest, time, features[earliest - time :]))
        alarm, test = self._alarm, self._fit.test
        landmark: Landmark | None
        if isinstance(test, WindowTest):
            window, local = features[-self._size :], slice(test.n_local)
            deviations = ((window.sum(axis=0, dtype=np.int32) - test.centres) * test.weights)[local]
            # Of rows that tie, the choice follows their places in a ring, as it does for release 0.1.
            positions = np.roll(np.arange(time - self._size, time), time % self._size)[:time]
            positions = positions[positions >= min(alarm.onset, time - 1)] if alarm else positions
            landmark = self._landmark(deviations, test.weights[local], window[positions - time], positions)
            moved = moved_columns(deviations, self._fit.feature_map)
        else:
            assert alarm is not None
            landmark, moved = alarm.landmark, dict(alarm.moved)
        return {
            "landmark": landmark,
            "features": moved,
            "onset": alarm and alarm.onset,
            "_explanation": self._explanation,
        }

    def _new_alarm(self, earliest: int, time: int, features: np.ndarray) -> Alarm | None:
        if (baseline := self._fit.baseline) is None:
            return None
        is_out_of_reach = self._alarm is not None and self._alarm.onset < time - len(features)
        lead = getattr(self._test, "lead", None)
        if self._alarm and (is_out_of_reach or lead):
            onset = self._alarm.onset
        else:
            sought = features[max(lead.earliest, earliest) - time :] if lead else features
            onset = time - baseline.changed_rows(self._only(sought, lead) if lead else sought)
            onset = max(min(onset, lead.latest), earliest) if lead else onset
        count, end = min(time - onset, self._fit.n_explained), len(self._rows) - (self.time - time)
        alarm = Alarm(earliest, onset, time, self._rows[end - count : end], None, {})
        if self._size:
            return alarm
        if lead and lead.row is not None:
            landmark = self._alarm.landmark if self._alarm else self._row(lead.row, max(lead.columns.values()))
            return alarm._replace(landmark=landmark, moved=lead.columns)
        deviations, weights = baseline.deviations(
            own := self._only(features[-count:], lead) if lead else features[-count:]
        )
        landmark = self._landmark(deviations, weights, own, np.arange(time - count, time))
        moved = lead.columns if lead and lead.columns else moved_columns(deviations, self._fit.feature_map)
        return alarm._replace(landmark=landmark, moved=moved)

    def _only(self, features: np.ndarray, lead: Lead) -> np.ndarray:
        """With all at rest but those of the lead's columns, since dependent rows move the others too."""
        mapping = self._fit.feature_map
        own = [at for at, column in enumerate(mapping.columns) if mapping.encoder.columns[column].name in lead.columns]
        is_kept = np.isin(np.arange(features.shape[1]) - mapping.n_kernel, own) | (not own)
        return np.where(is_kept, features, np.int16(0))

    def _hold(self, alarm: Alarm | None) -> None:
        self._alarm, self._explanation = alarm, None
        if alarm is not None:
            rows, explainer = range(alarm.stop - len(alarm.rows), alarm.stop), self._fit.explainer
            given = self._fit.reader, alarm.rows, rows.start, getattr(self._test, "watch", None)
            compare = partial(explainer.compare, *given) if explainer else _withheld
            self._explanation = Explanation(rows, compare, self._include_values)

    def _landmark(
        self, deviations: np.ndarray, weights: np.ndarray, features: np.ndarray, positions: np.ndarray
    ) -> Landmark:
        exemplars = self._fit.exemplars
        direction, at, score = locate(deviations, weights, features, exemplars.features)
        if direction == "over":
            return self._row(int(positions[at]), score)
        known = {
            "position": int(exemplars.positions[at]),
            "row_id": exemplars.labels[at],
            "row": copy(exemplars.values[at]),
        }
        return Landmark(sample="reference", score=score, direction=direction, **known)

    def _row(self, position: int, score: float) -> Landmark:
        label, row = self._rows[position - self.time] if self._include_values else (None, None)
        return Landmark(sample="current", position=position, row_id=label, row=copy(row), score=score, direction="over")

    def get_state(self) -> dict[str, Any]:
        def shown(rows: list[Original]) -> dict[str, Any]:
            return packed(rows if self._include_values else [(None, None)] * len(rows))

        alarm = self._alarm if self.time - self._last_alarm < max(_LONGEST_PAUSE, self._size) else None
        return {
            "time": self.time,
            "window": self._history.kept.copy(),
            "rows": shown(self._rows),
            "bets": self._test.get_state(),
            "alarm": alarm and alarm._asdict() | {"rows": shown(alarm.rows)},
            "last": self._last_alarm,
        }

    def facts(self) -> checks.Facts:
        yield "time", 0 <= self.time < 2**62 and type(self._last_alarm) is int and 0 <= self._last_alarm <= self.time
        yield "rows", len(self._rows) == min(self.time, self._n_rows)
        yield from self._test.facts()
        if (alarm := self._alarm) is not None:
            yield "alarm", all(map(checks.fits, alarm, Alarm.__annotations__.values()))
            yield "alarm", 0 <= alarm.earliest <= alarm.onset <= alarm.stop - len(alarm.rows) < alarm.stop <= self.time


def _withheld() -> DriftResult:
    cause = "A detector that was saved with {made} holds no rows."
    raise InputError(note("withheld-values", cause, made=Setting("include_values", False)))


def from_format_1(state: dict[str, Any]) -> dict[str, Any]:
    """A state of release 0.1, whose window was a ring, as today's."""
    time, size = state["time"], len(state["window"])
    if type(time) is not int or len(state["rows"]) != size:
        raise ValueError("its OnlineDetector has a wrong type, size or value in rows")
    order = np.roll(np.arange(size), -(time % size))
    rows = [tuple(state["rows"][at]) for at in order[max(0, size - time) :]]
    return state | {"window": state["window"][order], "rows": packed(rows), "bets": None, "alarm": None, "last": 0}
