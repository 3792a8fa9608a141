"""Which rows each window is compared with, and the run of those tests."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from mlw_plugins.common.errors import InputError
from mlw_plugins.common.notes import joined, note
from mlw_plugins.permutation.contexts import make_contexts
from mlw_plugins.permutation.matching import mix_weights
from mlw_plugins.permutation.schemes import TooFewError
from mlw_plugins.pipelines.batch import Detector
from mlw_plugins.pipelines.options import Options
from mlw_plugins.pipelines.tracking import Baseline, track_regions
from mlw_plugins.results.drift import DriftResult
from mlw_plugins.results.timeline import TrackedRegion, Window
from mlw_plugins.sources.base import Raw, concatenate, select
from mlw_plugins.sources.samples import Sample, open_sample
from mlw_plugins.sources.windows.cutting import Cut


@dataclass(frozen=True, eq=False)
class Side:
    """The data, or a separate reference: its rows, its windows, and what is known of each row."""

    sample: Sample
    cuts: Sequence[Cut]
    groups: np.ndarray | None = None
    contexts: pd.DataFrame | None = None

    def rows(self, positions: np.ndarray) -> Raw:
        """The rows in the order of ``positions``, so that blocks are consecutive in time."""
        ascending = np.sort(positions)
        return select(self.sample.given.take(ascending), np.searchsorted(ascending, positions))

    def labels(self, positions: np.ndarray) -> dict[str, Any]:
        """The keywords that carry these rows' groups and contexts."""
        known = {"groups": self.groups, "given": self.contexts}
        return {name: select(values, positions) for name, values in known.items() if values is not None}

    def compare(self, positions: np.ndarray, detector: Detector) -> DriftResult:
        return detector.detect(self.rows(positions), **self.labels(positions))


Reference = Sequence[tuple[Side, Cut]]


@dataclass(frozen=True, eq=False)
class Plan:
    """``base`` holds the reference, and may be ``data`` itself."""

    data: Side
    base: Side
    leading: range  # The windows that only serve as the reference.
    rolling: bool
    min_rows: int
    unit: str | None  # The word for a window, if the reference's own windows show what is usual.
    accepted: Collection[int]
    references: dict[int, Reference] = field(default_factory=dict)  # By tested window.

    def first_reference(self) -> list[tuple[Side, Cut]]:
        cuts = [self.data.cuts[at] for at in self.leading] if self.leading else self.base.cuts
        return [(self.base, cut) for cut in cuts if not self.unit or len(cut.positions) >= self.min_rows]

    def run(self, options: Options) -> Iterator[Window]:
        reference, detector = self.first_reference(), None
        for number, cut in enumerate(self.data.cuts):
            window = Window(number=number, **vars(cut), is_reference=number in self.leading)
            if window.is_reference:
                yield window
                continue
            if short := too_few_rows(window.n_rows, sum(len(part.positions) for _, part in reference), self.min_rows):
                window = replace(window, note=short)
            else:
                detector = detector or make_detector(reference, self.unit, not self.leading, options)
                window, self.references[number] = self._tested(window, detector), reference
            yield window
            if number >= self.leading.stop and self._joins(window):
                reference, detector = [*reference[int(self.rolling) :], (self.data, cut)], None

    def _joins(self, window: Window) -> bool:
        """Whether a window becomes part of the later ones' reference."""
        if self.unit is None:
            return self.rolling
        is_accepted = window.number in self.accepted and window.n_rows >= self.min_rows
        return is_accepted or (self.rolling and window.result is not None and not (window.is_drift or window.is_alarm))

    def _tested(self, window: Window, detector: Detector) -> Window:
        try:
            result = self.data.compare(window.positions, detector)
        except TooFewError as error:  # One window with too few groups must not cost the others their tests.
            return replace(window, note=error.args[0])
        except InputError as error:  # To skip this one would hide the very window in which something broke.
            raise InputError(
                joined([error.args[0], f"This arose in comparing {window.label} with its reference."])
            ) from error
        return replace(window, result=result)

    def regions(self, windows: Sequence[Window], options: Options) -> list[TrackedRegion]:
        if not any(window.result and window.result.findings for window in windows):
            return []
        data = _preprocessed(self.data.sample, options)
        base = data if self.leading else _preprocessed(self.base.sample, options)
        return track_regions(
            windows, data, base, lambda w: baseline(self.references[w.number], self.data, w.positions, options)
        )


def too_few_rows(n_window: int, n_reference: int, min_rows: int) -> str | None:
    """Why a window cannot be tested, if so."""
    for subject, size in (("The window", n_window), ("Its reference", n_reference)):
        if size < min_rows:
            return note("too-few-rows", f"{subject} has {size} rows, and {{min_rows:name}} is {min_rows}.")
    return None


def make_detector(reference: Reference, unit: str | None, is_separate: bool, options: Options) -> Detector:
    """``unit`` is as in `Plan`, and ``is_separate`` whether the reference is a sample of its own."""
    parts = _by_side(reference)
    labels = [side.labels(positions) for side, positions in parts]
    keywords = {name: concatenate(*(each[name] for each in labels)) for name in labels[0]}
    if unit:
        sizes = [len(cut.positions) for _, cut in reference]
        keywords["usual_variation"] = pd.Series(np.arange(len(sizes)).repeat(sizes), name=unit)
    elif is_separate:  # It may be too large to hold.
        return Detector(parts[0][0].sample.given, options=options, **keywords)
    return Detector(concatenate(*(side.rows(positions) for side, positions in parts)), options=options, **keywords)


def baseline(reference: Reference, data: Side, window: np.ndarray, options: Options) -> Baseline:
    """Windows that joined a separate reference are few beside it, and are left out here."""
    side, positions = _by_side(reference)[0]
    if side.contexts is None:
        return Baseline(positions, None)
    tables = [side.labels(positions)["given"], data.labels(window)["given"]]
    is_current = np.arange(len(positions) + len(window)) >= len(positions)
    strata = make_contexts(tables, options.column_types or {}).strata
    return Baseline(positions, mix_weights(strata, is_current)[~is_current])


def _by_side(reference: Reference) -> list[tuple[Side, np.ndarray]]:
    sides = dict.fromkeys(side for side, _ in reference)
    return [(side, np.concatenate([cut.positions for own, cut in reference if own is side])) for side in sides]


def _preprocessed(sample: Sample, options: Options) -> Any:
    return open_sample(sample.given, sample.name, options.preprocess).features
