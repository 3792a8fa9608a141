"""Recognising findings that are one region, and following its share through every window."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from mlw_plugins.common.words import abridged
from mlw_plugins.encoding.columns import column_label
from mlw_plugins.pipelines.trends import Share, course
from mlw_plugins.results.landmark import Landmark
from mlw_plugins.results.timeline import TrackedRegion, Window
from mlw_plugins.sources.base import Source

MOST_REGIONS = 12
SAME_REGION = 0.6  # The least correlation between two regions' memberships.
_COMPARED_ROWS = 2000  # Of each sample.


@dataclass(frozen=True, eq=False)
class _Track:
    landmark: Landmark
    window: int
    in_data: np.ndarray
    in_reference: np.ndarray
    found_in: set[int] = field(default_factory=set)


class Baseline(NamedTuple):
    """A window's reference rows and, with contexts, the weights that give them its mix."""

    positions: np.ndarray
    weights: np.ndarray | None

    def share(self, inside: np.ndarray) -> float:
        return float(np.average(inside[self.positions], weights=self.weights))


def track_regions(
    windows: Sequence[Window], data: Source, reference: Source, baseline: Callable[[Window], Baseline]
) -> list[TrackedRegion]:
    """Return the distinct regions among the windows' findings, each with its share of every window.

    Both sources are preprocessed already, and may be one.
    """
    baseline = cache(baseline)
    findings = [(finding, window) for window in windows if window.result for finding in window.result.findings]
    tracks: list[_Track] = []
    # The strongest finding goes first, because its border is the best known.
    for finding, window in sorted(findings, key=lambda pair: -pair[0].score):
        here, there = subsample(window.positions), subsample(baseline(window).positions)
        own = np.concatenate([_contains(finding, data.take(here)), _contains(finding, reference.take(there))])
        weights = np.repeat([1 / len(here), 1 / len(there)], [len(here), len(there)])
        memberships = (np.concatenate([track.in_data[here], track.in_reference[there]]) for track in tracks)
        correlations = [correlation(own, other, weights) for other in memberships]
        if max(correlations, default=0) >= SAME_REGION:
            tracks[int(np.argmax(correlations))].found_in.add(window.number)
        elif len(tracks) < MOST_REGIONS:
            in_data = _contains(finding, data)
            in_reference = in_data if reference is data else _contains(finding, reference)
            tracks.append(_Track(finding, window.number, in_data, in_reference, {window.number}))
    return [_region_of(number, track, windows, baseline) for number, track in enumerate(tracks, start=1)]


def _contains(finding: Landmark, features: Any) -> np.ndarray:
    """Membership without ``preprocess``, which may be a large model and has been applied once already."""
    reader = finding._reader and replace(finding._reader, preprocess=None)
    return replace(finding, _reader=reader).contains(features)


def subsample(positions: np.ndarray) -> np.ndarray:
    return np.sort(np.random.default_rng(0).choice(positions, min(len(positions), _COMPARED_ROWS), replace=False))


def correlation(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> float:
    """The sign is dropped, since too many rows above a limit and too few below it are the same drift."""
    if first.all() or second.all() or not (first.any() and second.any()):
        return 0.0
    (first_variance, covariance), (_, second_variance) = np.cov(first, second, aweights=weights)
    return float(abs(covariance) / np.sqrt(first_variance * second_variance))


def _region_of(
    number: int, track: _Track, windows: Sequence[Window], baseline: Callable[[Window], Baseline]
) -> TrackedRegion:
    inside, tested = [track.in_data[w.positions] for w in windows], [w for w in windows if w.result]
    shares = np.array([members.mean() if len(members) else np.nan for members in inside])
    base = baseline(windows[min(track.found_in)])
    usual, share = Share.of(track.in_reference[base.positions]), base.share(track.in_reference)
    judged = {window.number: Share.of(inside[window.number]) for window in tested}
    if base.weights is not None:  # Each window is judged by what its own mix of contexts would lead to.
        judged = {w.number: judged[w.number].moved(usual.mean - baseline(w).share(track.in_reference)) for w in tested}
    drifted = {window.number for window in tested if window.is_drift}
    began, trend = course(judged, usual, track.found_in, drifted, share, track.landmark.usual_range)
    return TrackedRegion(
        number=number,
        name=region_name(track.landmark),
        landmark=track.landmark,
        window=track.window,
        found_in=sorted(track.found_in),
        shares=shares,
        reference_share=share,
        began=began,
        trend=trend,
    )


def region_name(landmark: Landmark) -> str:
    columns = ", ".join(column_label(feature.name) for feature in landmark.features[:3])
    if landmark.phrases and not landmark.rule:
        return "about " + ", ".join(f"“{phrase}”" for phrase in landmark.phrases[:2])
    if landmark.examples and not landmark.rule:
        return f"like “{abridged(text, 40)}”" if (text := landmark.examples[0].text) else "a group of alike images"
    return landmark.rule or (f"set apart by {columns}" if columns else "a cluster")
