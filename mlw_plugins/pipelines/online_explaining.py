"""The rows since an alarm's onset, taken through the batch pipeline."""

import math
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mlw_plugins.common.notes import Note, note
from mlw_plugins.encoding.kept_rows import as_samples
from mlw_plugins.encoding.single_rows import Original, RowReader
from mlw_plugins.pipelines.batch import Detector, open_data, working
from mlw_plugins.pipelines.kept import KEPT_WINDOWS, Kept
from mlw_plugins.pipelines.options import Options
from mlw_plugins.pipelines.watch import Part, Watch
from mlw_plugins.present.comparison import DESCRIPTIVE
from mlw_plugins.results.drift import DriftResult
from mlw_plugins.results.landmark import Landmark
from mlw_plugins.sources.base import count_rows, select, with_plain_cells
from mlw_plugins.sources.names import match_names
from mlw_plugins.sources.samples import Sample
from mlw_plugins.storage import checks

MOST_EXPLAINED_ROWS = 500
_MOST_REFERENCE_ROWS = 2000
_MOST_CELLS = 2**20  # Of the kept reference rows, unless there would be too few of them.
_FEWEST_REFERENCE_ROWS = 200


@dataclass(frozen=True, eq=False)
class Explainer:
    """Random ``rows`` of a reference that has ``n_rows``, as the user gave them, and the choice of columns."""

    rows: Any
    positions: np.ndarray
    n_rows: int
    options: Options
    _detectors: dict[Any, Detector] = field(default_factory=dict)  # So that the reference is preprocessed once.

    def compare(self, reader: RowReader, rows: Sequence[Original], first: int, watch: Watch | None) -> DriftResult:
        """The result for the rows from position ``first`` of the stream; against a ``watch``, if it has one."""
        reference, current = as_samples(reader, self.rows, [values for _, values in rows])
        result = (
            self._beyond_usual(watch, reference, current)
            if watch
            else self._detector(reader, reference).detect(current)
        )
        basis, warnings = replace(result._basis, is_descriptive=True), [DESCRIPTIVE, *result.warnings]
        if len(self.positions) < self.n_rows:
            warnings.append(sampled_note(len(self.positions)))
        places = {"reference": self.positions.tolist(), "current": range(first, first + len(rows))}
        has_index = isinstance(self.rows, pd.DataFrame | pd.Series)
        labels = {"reference": self.rows.index.tolist() if has_index else places["reference"]}
        labels["current"] = [label for label, _ in rows]

        def placed(mark: Landmark) -> Landmark:
            return replace(
                mark,
                position=places[mark.sample][mark.position],
                row_id=labels[mark.sample][mark.position] if result.include_values else None,
                reference_neighbours=[places["reference"][at] for at in mark.reference_neighbours],
                current_neighbours=[places["current"][at] for at in mark.current_neighbours],
                examples=[replace(each, position=places[each.sample][each.position]) for each in mark.examples],
                _basis=basis,
            )

        landmarks, findings = list(map(placed, result.landmarks)), list(map(placed, result.findings))
        return replace(result, landmarks=landmarks, findings=findings, warnings=warnings, _basis=basis)

    def _detector(self, reader: RowReader, reference: Any) -> Detector:
        names = tuple(getattr(reference, "columns", ()))
        if (detector := self._detectors.get(names)) is None:
            detector = Detector(reference, options=self._options(reader, names))
            self._detectors.clear()
            self._detectors[names] = detector
        return detector

    def _beyond_usual(self, watch: Watch, reference: Any, current: Any) -> DriftResult:
        stretches = np.array_split(np.arange(len(self.positions)), KEPT_WINDOWS)
        with working(watch.options):
            part = Part.whole(open_data(current, "the rows", watch.options), ())
            profile = watch.counting.count(part, watch.options)
            return watch.judge(part, profile, lambda: [Kept(select(reference, own), own, None) for own in stretches])

    def _options(self, reader: RowReader, names: Sequence[Any]) -> Options:
        """A column that is not watched may be absent from the stream."""
        options = replace(self.options, preprocess=reader.preprocess)
        if reader.preprocess is not None or not names:
            return options
        types = options.column_types or {}
        present = {name: types[name] for name in match_names(types, names)}
        columns = options.columns and list(match_names(options.columns, names))
        return replace(
            options, columns=columns, exclude=list(match_names(options.exclude, names)), column_types=present
        )

    def to_state(self) -> dict[str, Any]:
        return {"rows": self.rows, "positions": self.positions, "n_rows": self.n_rows, "options": self.options}

    def _facts(self) -> checks.Facts:
        is_rows = isinstance(self.rows, np.ndarray | pd.DataFrame | pd.Series | list) or sparse.issparse(self.rows)
        yield "rows", is_rows and count_rows(self.rows) >= 2  # Text would be opened as a path.
        hash(tuple(getattr(self.rows, "columns", ())))  # pandas takes any names, and fails only when they are used.
        yield "positions", checks.are_indices(self.positions, self.n_rows, count_rows(self.rows))
        own = explaining_options(self.options, self.options.seed or 0)
        yield "options", replace(self.options, alarm_on=own.alarm_on) == own  # Its default was another in 0.1.


def sampled_note(n_rows: int) -> Note:
    return note("sampled", "{n:,} random rows of the reference are used.", n=n_rows)


def explaining_options(options: Options, seed: int) -> Options:
    chosen = {name: getattr(options, name) for name in ("include_values", "columns", "exclude", "scale")}
    types = dict(options.column_types) if options.column_types else None
    return Options(seed=seed, n_jobs=1, progress=False, column_types=types, **chosen)


def rows_to_keep(sample: Sample) -> tuple[int, int]:
    """How many rows of the reference, and of the stream, are kept for an explanation. Large rows are fewer."""
    first = sample.first_row()
    n_cells = math.prod(getattr(first[0], "shape", ()) if isinstance(first, list) else first.shape[1:])
    size = max(_FEWEST_REFERENCE_ROWS, min(_MOST_REFERENCE_ROWS, _MOST_CELLS // max(1, n_cells)))
    return size, min(MOST_EXPLAINED_ROWS, size // 2)


def make_explainer(sample: Sample, positions: np.ndarray, options: Options, seed: int) -> Explainer:
    rows = with_plain_cells(sample.given.take(positions))
    own = np.array(rows) if isinstance(rows, np.ndarray) else deepcopy(rows)  # The caller's may change.
    return Explainer(own, positions, sample.n_rows, explaining_options(options, seed))
