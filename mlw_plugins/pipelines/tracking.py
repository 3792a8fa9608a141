"""Recognising findings that are one region, and following its share through every window."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from mlw_plugins.common.words import abridged
from mlw_plugins.encoding.columns import column_label
from mlw_plugins.results.landmark import Landmark
from mlw_plugins.results.timeline import TrackedRegion, Window
from mlw_plugins.sources.base import Source

MOST_REGIONS = 12
_SAME_REGION = 0.6  # The least correlation between two regions' memberships.
_COMPARED_ROWS = 2000  # Of each sample.
_STANDS_OUT = 2.0  # Standard errors.
_VISIBLE = 0.05  # Of the widest gap. With enough rows, a line that looks flat still moves significantly.
_RECENT = 3  # Windows.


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
        here, there = _subsample(window.positions), _subsample(baseline(window).positions)
        own = np.concatenate([_contains(finding, data.take(here)), _contains(finding, reference.take(there))])
        weights = np.repeat([1 / len(here), 1 / len(there)], [len(here), len(there)])
        memberships = (np.concatenate([track.in_data[here], track.in_reference[there]]) for track in tracks)
        correlations = [_correlation(own, other, weights) for other in memberships]
        if max(correlations, default=0) >= _SAME_REGION:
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


def _subsample(positions: np.ndarray) -> np.ndarray:
    return np.sort(np.random.default_rng(0).choice(positions, min(len(positions), _COMPARED_ROWS), replace=False))


def _correlation(first: np.ndarray, second: np.ndarray, weights: np.ndarray) -> float:
    """The sign is dropped, since too many rows above a limit and too few below it are the same drift."""
    if first.all() or second.all() or not (first.any() and second.any()):
        return 0.0
    (first_variance, covariance), (_, second_variance) = np.cov(first, second, aweights=weights)
    return float(abs(covariance) / np.sqrt(first_variance * second_variance))


def _region_of(
    number: int, track: _Track, windows: Sequence[Window], baseline: Callable[[Window], Baseline]
) -> TrackedRegion:
    inside = [track.in_data[window.positions] for window in windows]
    tested, first = [window.number for window in windows if window.result], min(track.found_in)
    shares = np.array([members.mean() if len(members) else np.nan for members in inside])
    base = baseline(windows[first])
    usual, share = track.in_reference[base.positions], base.share(track.in_reference)
    if base.weights is not None:  # Each window is judged by what its own mix of contexts would lead to.
        for at in tested:
            inside[at] = inside[at] + usual.mean() - baseline(windows[at]).share(track.in_reference)
    trend = None
    if (ends := track.landmark.usual_range) and tested[-1] not in track.found_in:
        trend = "gone" if ends[0] <= inside[tested[-1]].mean() - usual.mean() + share <= ends[1] else None
    widest = max(abs(inside[at].mean() - usual.mean()) for at in tested)
    side, start = _direction(inside[first], usual, widest), tested.index(first)
    while (
        start and side and windows[at := tested[start - 1]].is_drift and _direction(inside[at], usual, widest) == side
    ):
        start -= 1
    return TrackedRegion(
        number=number,
        name=_name(track.landmark),
        landmark=track.landmark,
        window=track.window,
        found_in=sorted(track.found_in),
        shares=shares,
        reference_share=share,
        began=tested[start],
        trend=trend or _trend([inside[at] for at in tested[start:]], inside[first], usual, widest),
    )


def _trend(since_start: Sequence[np.ndarray], when_found: np.ndarray, usual: np.ndarray, widest: float) -> str:
    *earlier, last = since_start
    if not earlier:
        return "new"
    if not _direction(last, usual, widest) and _direction(last, when_found, widest):
        return "gone"

    def widening(before: np.ndarray) -> float:
        return float(np.sign(abs(last.mean() - usual.mean()) - abs(before.mean() - usual.mean())))

    # A slow change needs several windows to show, and counts only if the last step carries it on.
    for before in (earlier[-1], np.concatenate(earlier[-_RECENT:])):
        is_moving = abs(last.mean() - earlier[-1].mean()) > _VISIBLE * widest / _RECENT
        if is_moving and _direction(last, before, widest) and widening(before) == widening(earlier[-1]) != 0:
            return "growing" if widening(before) > 0 else "fading"
    return "steady"


def _direction(members: np.ndarray, others: np.ndarray, widest: float) -> int:
    """The sign of the difference between two shares, or 0 if it is within chance or too small to see."""
    gap = members.mean() - others.mean()
    error = np.sqrt(np.concatenate([members, others]).var() * (1 / len(members) + 1 / len(others)))
    return int(np.sign(gap)) if abs(gap) > max(_STANDS_OUT * error, _VISIBLE * widest) else 0


def _name(landmark: Landmark) -> str:
    columns = ", ".join(column_label(feature.name) for feature in landmark.features[:3])
    if landmark.phrases and not landmark.rule:
        return "about " + ", ".join(f"“{phrase}”" for phrase in landmark.phrases[:2])
    if landmark.examples and not landmark.rule:
        return f"like “{abridged(text, 40)}”" if (text := landmark.examples[0].text) else "a group of alike images"
    return landmark.rule or (f"set apart by {columns}" if columns else "a cluster")
