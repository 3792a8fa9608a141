"""Recognising findings that are one region, and following its share from window to window."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count

import numpy as np
import pandas as pd

from mlw_plugins.common.errors import InputError
from mlw_plugins.common.words import abridged
from mlw_plugins.encoding.columns import column_label
from mlw_plugins.permutation.contexts import make_contexts
from mlw_plugins.permutation.matching import mix_weights
from mlw_plugins.results.landmark import Landmark
from mlw_plugins.results.window import TrackedRegion, Window
from mlw_plugins.timeline.plan import Plan
from mlw_plugins.timeline.reference import SEPARATE, Separate
from mlw_plugins.timeline.rows import Batch, Rows, Span
from mlw_plugins.timeline.store import Store
from mlw_plugins.timeline.trends import Share, course

_MOST_REGIONS = 12
_SAME_REGION = 0.6  # The least correlation between two regions' memberships.


@dataclass
class _Track:
    """Windows are known by their names."""

    landmark: Landmark
    window: str
    found_in: list[str]
    usual: Share
    reference_share: float
    shares: dict[str, tuple[Share, float]]  # With how far the window's mix of contexts moves the expected share.
    base: list[str] = field(default_factory=list)  # The reference when it was first found.


class Regions:
    def __init__(self, plan: Plan, spans: Sequence[Span], rows: Rows, separate: Separate | None, store: Store) -> None:
        self._plan, self._rows, self._separate, self._store = plan, rows, separate, store
        self._spans = {span.name: span for span in spans}
        self._tracks = {
            key: _Track(
                landmark=store.object("region", key),
                **values
                | {"usual": Share(*values["usual"])}
                | {"shares": {name: (Share(*share), shift) for name, (share, shift) in values["shares"].items()}},
            )
            for key, values in store.records("region").items()
        }

    def update(self, name: str, findings: Sequence[Landmark] | None, base: list[str], run_up: list[str]) -> None:
        """Take in a window's test, if it has one, in place of any earlier one.

        ``run_up`` are the windows that drifted just before, in which a new region may have begun.
        """
        for track in self._tracks.values():
            track.found_in = [other for other in track.found_in if other != name]
            track.shares.pop(name, None)
            if findings is not None:
                self._measure(track, name, base)
        for finding in findings or ():
            with suppress(InputError):  # Rows that it needs may have expired.
                self._place(finding, name, base, [*run_up, name])
        # Where there are too many, those that were found last stay.
        found = [key for key, track in self._tracks.items() if track.found_in]
        found.sort(key=lambda key: _latest_first(self._tracks[key]))
        for key in self._tracks.keys() - found[:_MOST_REGIONS]:
            del self._tracks[key]
            self._store.forget("region", key)
        for key, track in self._tracks.items():
            if track.window == name:
                self._store.put_object("region", key, track.landmark)
            self._store.put("region", key, {item: value for item, value in vars(track).items() if item != "landmark"})

    def _place(self, finding: Landmark, name: str, base: list[str], near: list[str]) -> None:
        likeness = {
            key: self._likeness(finding, track.landmark, name, base)
            for key, track in self._tracks.items()
            if name in track.shares
        }
        if max(likeness.values(), default=0) < _SAME_REGION:
            key = next(key for number in count() if (key := f"{name}-{number}") not in self._tracks)
            self._tracks[key] = self._track(finding, name, [name], base, near)
            return
        old = self._tracks[key := max(likeness, key=likeness.__getitem__)]
        old.found_in = sorted({*old.found_in, name}, key=int)
        # The strongest finding has the best known border. It takes over if no share is lost by that.
        if finding.score > old.landmark.score and (self._rows.is_at_hand or {*old.shares} <= {*base, *near}):
            self._tracks[key] = self._track(finding, name, old.found_in, old.base, near)

    def _track(self, finding: Landmark, name: str, found_in: list[str], base: list[str], near: list[str]) -> _Track:
        share = self._expected(finding, found_in[0], base) if base else finding.reference_share or 0.0
        usual = (
            Share.of(self._inside(finding, base)) if base else Share(self._spans[name].n_rows, share, share - share**2)
        )
        track = _Track(finding, name, found_in, usual, share, {}, base)
        for other in [] if self._rows.is_at_hand else filter(self._spans.__contains__, base):
            track.shares[other] = Share.of(self._inside(finding, [other])), 0.0
        for other in [name] if self._rows.is_at_hand else near:
            self._measure(track, other, base)
        return track

    def _likeness(self, first: Landmark, second: Landmark, name: str, base: list[str]) -> float:
        """The sign is dropped, since too many rows above a limit and too few below it are the same drift."""
        if first.rule and first.rule == second.rule:
            return 1.0
        parts = [np.array([self._inside(mark, names) for mark in (first, second)]) for names in ([name], base) if names]
        members = np.concatenate(parts, axis=1)
        if (members.all(axis=1) | ~members.any(axis=1)).any():
            return 0.0
        covariances = np.cov(members, aweights=np.concatenate([np.full(n, 1 / n) for n in (p.shape[1] for p in parts)]))
        return float(abs(covariances[0, 1]) / np.sqrt(covariances[0, 0] * covariances[1, 1]))

    def _measure(self, track: _Track, name: str, base: list[str]) -> None:
        with suppress(InputError):  # It may need a column that has been lost.
            has_mix = base and self._plan.options.has_contexts
            shift = track.usual.mean - self._expected(track.landmark, name, base) if has_mix else 0.0
            track.shares[name] = Share.of(self._inside(track.landmark, [name])), shift

    def _expected(self, landmark: Landmark, name: str, base: list[str]) -> float:
        """The region's share of the reference, at the window's mix of contexts."""
        inside, weights = self._inside(landmark, base), None
        if self._plan.options.has_contexts:
            tables = [pd.concat(batch.labels["given"] for batch in self._batches(names)) for names in (base, [name])]
            is_current = np.arange(sum(map(len, tables))) >= len(inside)
            strata = make_contexts(tables, self._plan.options.column_types or {}).strata
            weights = mix_weights(strata, is_current)[~is_current]
        return float(np.average(inside, weights=weights if weights is not None and weights.any() else None))

    def _inside(self, landmark: Landmark, names: list[str]) -> np.ndarray:
        return np.concatenate([batch.inside(landmark) for batch in self._batches(names)])

    def _batches(self, names: list[str]) -> list[Batch]:
        if names == [SEPARATE] and self._separate and self._separate.side:
            return [self._separate.side.whole]
        return self._rows.read(*map(self._spans.__getitem__, names))

    def complete(self) -> None:
        """Measure the windows that came before each region was found, if their rows are at hand."""
        bases = {name for track in self._tracks.values() for name in track.base}
        for name, span in self._spans.items() if self._rows.is_at_hand else ():
            for track in self._tracks.values():
                if span.n_rows and name not in track.shares:
                    self._measure(track, name, track.base)
            self._rows.keep_only(bases)

    def tracked(self, windows: Mapping[str, Window]) -> list[TrackedRegion]:
        """Those that the last tested window could be measured for: the strongest first or, in a job, the latest."""
        order = _latest_first if self._store.is_kept else lambda track: -track.landmark.score
        tracks = sorted(self._tracks.values(), key=order)
        regions = (region for track in tracks for region in _region(track, windows))
        return [replace(region, number=number) for number, region in enumerate(regions, start=1)]


def _latest_first(track: _Track) -> tuple[float, float]:
    return -max(map(int, track.found_in), default=0), -track.landmark.score


def _region(track: _Track, windows: Mapping[str, Window]) -> Iterator[TrackedRegion]:
    tested = [name for name, window in windows.items() if window.is_tested]
    if (
        not tested
        or tested[-1] not in track.shares
        or not {track.window, *track.found_in} <= {*tested} & {*track.shares}
    ):
        return
    shares = {windows[name].number: Share.moved(*track.shares[name]) for name in tested if name in track.shares}
    found_in = [windows[name].number for name in track.found_in]
    drifted = {window.number for window in windows.values() if window.is_drift}
    began, trend = course(shares, track.usual, found_in, drifted, track.reference_share, track.landmark.usual_range)
    yield TrackedRegion(
        number=0,
        name=_name(track.landmark),
        landmark=track.landmark,
        window=windows[track.window].number,
        found_in=found_in,
        shares=np.array([track.shares[name][0].mean if name in track.shares else np.nan for name in windows]),
        reference_share=track.reference_share,
        began=began,
        trend=trend,
    )


def _name(landmark: Landmark) -> str:
    columns = ", ".join(column_label(feature.name) for feature in landmark.features[:3])
    if landmark.phrases and not landmark.rule:
        return "about " + ", ".join(f"“{phrase}”" for phrase in landmark.phrases[:2])
    if landmark.examples and not landmark.rule:
        return f"like “{abridged(text, 40)}”" if (text := landmark.examples[0].text) else "a group of alike images"
    return landmark.rule or (f"set apart by {columns}" if columns else "a cluster")
