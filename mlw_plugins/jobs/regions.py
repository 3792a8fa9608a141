"""The regions that a job follows. Each is measured in the windows that are read once it has been found."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from typing import NamedTuple

import numpy as np

from mlw_plugins.common.errors import InputError
from mlw_plugins.jobs.entries import StoredWindow
from mlw_plugins.jobs.state import State
from mlw_plugins.pipelines.options import Options
from mlw_plugins.pipelines.tracking import MOST_REGIONS, SAME_REGION, correlation, region_name, subsample
from mlw_plugins.pipelines.trends import Share, course
from mlw_plugins.pipelines.window_plan import Reference, Side, baseline
from mlw_plugins.results.landmark import Landmark
from mlw_plugins.results.timeline import TrackedRegion


class Test(NamedTuple):
    """``earlier`` fetches the windows that drifted just before, by name, in which a new region may have begun."""

    findings: Sequence[Landmark]
    data: Side
    reference: Reference
    earlier: Callable[[], dict[str, Side]]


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

    def update(self, name: str, test: Test | None) -> None:
        """Take in a window's test, in place of any earlier one."""
        for track in self._tracks.values():
            track.found_in = [other for other in track.found_in if other != name]
            track.shares.pop(name, None)
        if test:
            self._follow(name, test)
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

    def _follow(self, name: str, test: Test) -> None:
        for track in self._tracks.values():
            self._measure(track, name, test.data, test.reference)
        if not test.findings:
            return
        base, positions = test.reference[0][0], np.arange(test.data.sample.n_rows)
        usual = baseline(test.reference, test.data, positions, self._options)
        tables = [test.data.rows(positions), base.rows(subsample(usual.positions))]
        weights = np.concatenate([np.full(len(table), 1 / len(table)) for table in tables])

        def members(landmark: Landmark) -> np.ndarray:
            return np.concatenate(list(map(landmark.contains, tables)))

        known = {key: members(track.landmark) for key, track in self._tracks.items() if name in track.shares}
        for finding in test.findings:
            own = members(finding)
            likeness = {key: correlation(own, other, weights) for key, other in known.items()}
            if max(likeness.values(), default=0) >= SAME_REGION:
                track = self._tracks[max(likeness, key=likeness.__getitem__)]
                track.found_in = sorted({*track.found_in, name}, key=int)
                continue
            there = finding.contains(base.sample.given)
            track = _Track(finding, name, [name], Share.of(there[usual.positions]), usual.share(there), {})
            for side, cut in test.reference:
                if side is base and len(cut.positions):
                    track.shares[str(cut.start)] = Share.of(there[cut.positions]), 0.0
            for other, data in {**test.earlier(), name: test.data}.items():
                self._measure(track, other, data, test.reference)
            key = next(key for number in count() if (key := f"{name}-{number}") not in self._tracks)
            self._tracks[key], known[key] = track, own

    def _measure(self, track: _Track, name: str, data: Side, reference: Reference) -> None:
        shift, positions = 0.0, np.arange(data.sample.n_rows)
        with suppress(InputError):  # It may need a column that has been lost.
            if data.contexts is not None:
                there = track.landmark.contains(reference[0][0].sample.given)
                shift = track.usual.mean - baseline(reference, data, positions, self._options).share(there)
            track.shares[name] = Share.of(track.landmark.contains(data.rows(positions))), shift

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
        found_in, drifted = [numbers[name] for name in track.found_in], {at for at in shares if windows[at].is_drift}
        began, trend = course(shares, track.usual, found_in, drifted, track.reference_share, track.landmark.usual_range)
        yield TrackedRegion(
            number=0,
            name=region_name(track.landmark),
            landmark=track.landmark,
            window=numbers[track.window],
            found_in=found_in,
            shares=np.array([track.shares[name][0].mean if name in track.shares else np.nan for name in numbers]),
            reference_share=track.reference_share,
            began=began,
            trend=trend,
        )
