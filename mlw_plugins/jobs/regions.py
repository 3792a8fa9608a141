"""The regions that a job follows. Each is measured in the windows that are read once it has been found."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mlw_plugins.common.errors import InputError
from mlw_plugins.jobs.entries import StoredWindow
from mlw_plugins.jobs.state import State
from mlw_plugins.pipelines.options import Options
from mlw_plugins.pipelines.tracking import _SAME_REGION, MOST_REGIONS, _correlation, _name, _subsample
from mlw_plugins.pipelines.trends import Share, course
from mlw_plugins.pipelines.window_plan import Reference, Side, baseline
from mlw_plugins.results.landmark import Landmark
from mlw_plugins.results.timeline import TrackedRegion


@dataclass
class _Track:
    """Windows are known by their names in the state."""

    landmark: Landmark
    window: str
    found_in: list[str]
    usual: Share
    reference_share: float
    shares: dict[str, tuple[Share, float]]  # With how far the window's mix of contexts moves the expected share.


class Regions:
    def __init__(self, state: State, options: Options) -> None:
        self._state, self._options = state, options
        self._tracks = {
            key: _Track(
                landmark=state.object("region", key),
                **values
                | {"usual": Share(*values["usual"])}
                | {"shares": {name: (Share(*share), shift) for name, (share, shift) in values["shares"].items()}},
            )
            for key, values in state.records("region").items()
        }

    def update(self, name: str, findings: Sequence[Landmark], data: Side | None, reference: Reference) -> None:
        """Take in a window's test, in place of any earlier one. ``data`` is None if it could not be tested."""
        for track in self._tracks.values():
            track.found_in = [other for other in track.found_in if other != name]
            track.shares.pop(name, None)
        if data is not None:
            self._measure(name, findings, data, reference)
        # Where there are too many, those that were found last stay.
        found = sorted(filter(lambda key: self._tracks[key].found_in, self._tracks), key=self._precedence)
        for key in self._tracks.keys() - found[:MOST_REGIONS]:
            del self._tracks[key]
            self._state.forget("region", key)
        for key, track in self._tracks.items():
            if track.window == name:
                self._state.put_object("region", key, track.landmark)
            self._state.put("region", key, {item: value for item, value in vars(track).items() if item != "landmark"})

    def _precedence(self, key: str) -> tuple[int, float]:
        return -max(map(int, self._tracks[key].found_in)), -self._tracks[key].landmark.score

    def _measure(self, name: str, findings: Sequence[Landmark], data: Side, reference: Reference) -> None:
        base, positions = reference[0][0], np.arange(data.sample.n_rows)
        usual, rows = baseline(reference, data, positions, self._options), data.rows(positions)
        few = _subsample(usual.positions)
        weights = np.repeat([1 / len(positions), 1 / len(few)], [len(positions), len(few)])
        others = base.rows(few) if findings else None
        memberships: dict[str, np.ndarray] = {}

        def measure(key: str, inside: np.ndarray) -> None:
            track, shift = self._tracks[key], 0.0
            if usual.weights is not None:
                there = track.landmark.contains(base.sample.given)
                shift = track.usual.mean - usual.share(there)
            track.shares[name] = Share.of(inside), shift
            if findings:
                memberships[key] = np.concatenate([inside, track.landmark.contains(others)])

        for key, track in self._tracks.items():
            with suppress(InputError):  # It needs a column that has been lost.
                measure(key, track.landmark.contains(rows))
        for number, finding in enumerate(findings):
            own = np.concatenate([inside := finding.contains(rows), finding.contains(others)])
            likeness = {key: _correlation(own, other, weights) for key, other in memberships.items()}
            if max(likeness.values(), default=0) >= _SAME_REGION:
                track = self._tracks[max(likeness, key=likeness.__getitem__)]
                track.found_in = sorted({*track.found_in, name}, key=int)
                continue
            there = finding.contains(base.sample.given)
            earlier = {str(cut.start): there[cut.positions] for side, cut in reference if side is base}
            shares: dict[str, Any] = {at: (Share.of(mask), 0.0) for at, mask in earlier.items() if len(mask)}
            key = next(key for extra in range(number, 10**6) if (key := f"{name}-{extra}") not in self._tracks)
            self._tracks[key] = _Track(
                finding, name, [name], Share.of(there[usual.positions]), usual.share(there), shares
            )
            measure(key, inside)

    def tracked(self, windows: Sequence[StoredWindow]) -> list[TrackedRegion]:
        """Those that the last tested window could be measured for, the latest and strongest first."""
        numbers = {window.name: window.number for window in windows}
        regions = (
            region
            for key in sorted(self._tracks, key=self._precedence)
            for region in self._region(key, windows, numbers)
        )
        return [replace(region, number=number) for number, region in enumerate(regions, start=1)]

    def _region(self, key: str, windows: Sequence[StoredWindow], numbers: dict[str, int]) -> Iterator[TrackedRegion]:
        track, tested = self._tracks[key], [name for name, at in numbers.items() if windows[at].is_tested]
        if not tested or tested[-1] not in track.shares or not {track.window, *track.found_in} <= {*tested}:
            return
        shares = {numbers[name]: Share.moved(*track.shares[name]) for name in tested if name in track.shares}
        found_in, ends = [numbers[name] for name in track.found_in], track.landmark.usual_range
        gaps = ends and (ends[0] - track.reference_share, ends[1] - track.reference_share)
        began, trend = course(shares, track.usual, found_in, {at for at in shares if windows[at].is_drift}, gaps)
        yield TrackedRegion(
            number=0,
            name=_name(track.landmark),
            landmark=track.landmark,
            window=numbers[track.window],
            found_in=found_in,
            shares=np.array([track.shares[name][0].mean if name in track.shares else np.nan for name in numbers]),
            reference_share=track.reference_share,
            began=began,
            trend=trend,
        )
