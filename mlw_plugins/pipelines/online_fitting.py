"""From a reference to everything about an online detector that never changes afterwards."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np

from mlw_plugins.common.checks import check_count, check_share, is_number
from mlw_plugins.common.errors import InputError, bad_value
from mlw_plugins.common.notes import note
from mlw_plugins.compute.kernels import CustomKernel, RadialKernel, distances_among_first, median_distance
from mlw_plugins.encoding.encoder import fit_encoder
from mlw_plugins.encoding.own_embedding import with_embedding
from mlw_plugins.encoding.rows import Rows, encode_rows
from mlw_plugins.encoding.schema import Selection, fit_schema
from mlw_plugins.encoding.single_rows import RowReader, form_of
from mlw_plugins.explain.alarms import Exemplars, choose_exemplars
from mlw_plugins.methods import MLW
from mlw_plugins.methods.base import make_kernel
from mlw_plugins.methods.online.betting import Witnesses, fit_witnesses
from mlw_plugins.methods.online.calibration import FEWEST_RUNS, calibrate
from mlw_plugins.methods.online.dependence import are_dependent
from mlw_plugins.methods.online.features import FeatureMap, fit_feature_map
from mlw_plugins.methods.online.onset import ReferenceMoments, fit_baseline
from mlw_plugins.methods.online.statistic import WindowTest
from mlw_plugins.methods.online.strays import Strays, fit_strays
from mlw_plugins.permutation.labellings import random_stream
from mlw_plugins.pipelines.online_blocks import BlockTest, fit_blocks
from mlw_plugins.pipelines.online_explaining import (
    MOST_EXPLAINED_ROWS,
    Explainer,
    explaining_options,
    make_explainer,
    rows_to_keep,
    sampled_note,
)
from mlw_plugins.pipelines.options import Options
from mlw_plugins.present.online import IN_BLOCKS
from mlw_plugins.sources.base import select
from mlw_plugins.sources.samples import Sample
from mlw_plugins.storage import checks
from mlw_plugins.storage.checks import is_array

_ERT_RANGE = 10, 1_000_000
_LARGEST_WINDOW = 1000
_MOST_RUNS = 100_000
_MOST_ROWS = 10_000
_FEWEST_ROWS = 200
_ROWS_PER_WINDOW_ROW = 10
_TAIL_ROWS = 50
_MOST_LANDMARKS = 128
_MOST_TRAINING_ROWS = 1000
_LEAST_ALPHA = 1e-12


class AlarmSettings(NamedTuple):
    """Either ``alpha``, or the others."""

    alpha: float | None = None
    ert: float = math.inf
    window_size: int = 0
    n_runs: int | None = None


@dataclass(frozen=True, eq=False)
class Fit:
    ert: float  # Infinite with alpha.
    seed: int
    reader: RowReader
    feature_map: FeatureMap
    test: WindowTest | Witnesses | BlockTest
    exemplars: Exemplars
    start: np.ndarray  # The features of the reference rows that fill a new window.
    warnings: list[str]
    baseline: ReferenceMoments | None = None  # Files of release 0.1 have neither this nor the rest.
    explainer: Explainer | None = None
    n_explained: int = 0  # The most rows of the stream that an explanation covers.
    strays: Strays | None = None  # With the bets, from format 3 on.

    def to_state(self, include_values: bool) -> dict[str, Any]:
        """Return plain dicts, under the names that users' files have. Functions are left to the caller."""
        kernel, test = self.feature_map.kernel, self.test._asdict()
        if isinstance(self.test, WindowTest):
            test["marks"] = test.pop("null_scales")
        return _fields(self, "feature_map", "test") | {
            "reader": _fields(self.reader, "encoder", "preprocess") | {"schema": self.reader.encoder.schema},
            "views": _fields(self.feature_map, "kernel"),
            "gauge": test,
            "baseline": self.baseline and self.baseline._asdict(),
            "strays": self.strays and self.strays._asdict(),
            "explainer": self.explainer.to_state() if self.explainer and include_values else None,
            "exemplars": _fields(self.exemplars, "features") | {"views": self.exemplars.features},
            "radial_kernel": _fields(kernel) if isinstance(kernel, RadialKernel) else None,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], function: Any, preprocess: Any) -> "Fit":
        mapping, test, exemplars, radial = map(state.pop, ("views", "gauge", "exemplars", "radial_kernel"))
        kernel = RadialKernel(**radial) if radial else CustomKernel(function, mapping["encoder"].restore)
        del state["reader"]["schema"]  # The encoder has it too.
        baseline, explainer = state.pop("baseline", None), state.pop("explainer", None)
        strays, kind = state.pop("strays", None), BlockTest if "watch" in test else Witnesses
        return cls(
            strays=None if strays is None else Strays(**strays),
            reader=RowReader(mapping["encoder"], preprocess, **state.pop("reader")),
            feature_map=FeatureMap(kernel=kernel, **mapping),
            test=WindowTest(null_scales=test.pop("marks"), **test) if "marks" in test else kind(**test),
            baseline=None if baseline is None else ReferenceMoments(**baseline),
            explainer=None if explainer is None else Explainer(**explainer),
            exemplars=Exemplars(exemplars.pop("views"), **exemplars),
            **state,
        )

    def _facts(self) -> checks.Facts:
        mapping, test, exemplars = self.feature_map, self.test, self.exemplars
        for part in (self.reader, mapping, mapping.kernel, exemplars, self.explainer):
            checks.check(part)  # Loading checks only registered classes.
        yield "shape", all(0 < size <= checks.MOST_ITEMS for size in self.reader.shape)
        yield "sigmas", all(map(checks.is_bandwidth, getattr(mapping.kernel, "sigmas", [1.0]) or [0.0]))
        yield "landmarks", is_array(mapping.landmarks, np.float32, None, mapping.encoder.width)
        yield "basis", len(mapping.landmarks) and is_array(mapping.basis, np.float64, None, len(mapping.landmarks))
        n = mapping.n_local + len(mapping.basis)
        yield "features", is_array(mapping.origins, np.float64, n) and is_array(mapping.gains, np.float64, n)
        for record in filter(None, (test, self.baseline)):
            yield "test", all(map(checks.fits, record, type(record).__annotations__.values()))
            yield from record.facts(mapping.n_local, len(mapping.basis))
        yield from self.strays.facts(len(mapping.encoder.columns)) if self.strays else ()
        yield "exemplars", is_array(exemplars.features, np.int16, None, n) and (m := len(exemplars.features))
        yield "positions", checks.are_indices(exemplars.positions, math.inf, m)
        yield "labels", len(exemplars.labels) == len(exemplars.values) == m
        yield "start", is_array(self.start, np.int16, None, n) and bool(len(self.start)) == isinstance(test, WindowTest)
        yield "start", len(self.start) <= _LARGEST_WINDOW
        yield "baseline", 0 < self.n_explained <= MOST_EXPLAINED_ROWS if self.baseline else isinstance(test, WindowTest)


def _fields(record: Any, *left_out: str) -> dict[str, Any]:
    return {item.name: getattr(record, item.name) for item in fields(record) if item.name not in left_out}


def read_settings(alpha: float | None, ert: float | None, window_size: int | None, n_runs: int | None) -> AlarmSettings:
    if alpha is not None:
        if (ert, window_size, n_runs) != (None, None, None):
            cause = "{alpha:name} takes the place of {ert:name} and {window_size:name}, and needs no simulation."
            raise InputError(note("conflict", cause, "Give {alpha:name} alone, or leave it out."))
        check_share("alpha", alpha)
        if alpha < _LEAST_ALPHA:
            raise bad_value("alpha", alpha, f"Use at least {_LEAST_ALPHA:g}.")
        return AlarmSettings(alpha=float(alpha))
    if ert is None or window_size is None:
        cure = "Give the chance of ever raising one, as in {alpha=0.01}; or both {ert:name} and {window_size:name}."
        raise InputError(note("missing", "Nothing says how rare false alarms must be.", cure))
    _check_window(ert, window_size, n_runs)
    return AlarmSettings(None, float(ert), int(window_size), n_runs)


def _check_window(ert: float, window_size: int, n_runs: int | None) -> None:
    check_count("window_size", window_size, least=2)
    check_count("n_runs", n_runs, also=(None,), least=FEWEST_RUNS)
    if not is_number(ert) or not _ERT_RANGE[0] <= ert <= _ERT_RANGE[1]:
        cure = f"Give the mean number of rows between false alarms, from {_ERT_RANGE[0]} to {_ERT_RANGE[1]:,}."
        raise bad_value("ert", ert, cure + " For a faster stream, sample its rows or test batches with monitor().")
    if window_size > _LARGEST_WINDOW:
        raise bad_value("window_size", int(window_size), f"Use at most {_LARGEST_WINDOW:,}, or batches with monitor().")
    if n_runs is not None and n_runs > _MOST_RUNS:
        raise bad_value("n_runs", int(n_runs), f"Use at most {_MOST_RUNS:,}; more would not make the threshold better.")
    if ert < window_size:
        cause = "With {ert=}, false alarms would come before a window of {size} rows had filled."
        cure = "Use an {ert:name} of at least {window_size:name}, and preferably ten times that."
        raise InputError(note("conflict", cause, cure, ert=float(ert), size=window_size))


def _rows_to_use(n_rows: int, settings: AlarmSettings) -> int:
    """Below any of these minimums, run times vary too much from one reference to the next, or bets learn too little."""
    alpha, ert, window_size, _ = settings
    if alpha is not None:
        if n_rows < _FEWEST_ROWS:
            cause = "A reference of {n:,} rows is too small to learn from and to rank among."
            raise InputError(note("too-few", cause, f"Use at least {_FEWEST_ROWS} rows.", n=n_rows))
        return min(n_rows, _MOST_ROWS)
    for_window = _ROWS_PER_WINDOW_ROW * window_size
    for_spreads = 10 * math.log(ert) ** 2  # An error in a spread counts for more under a higher threshold.
    for_tails = _TAIL_ROWS * ert ** (1 / window_size)  # A short window can be filled from a few rare rows.
    if n_rows < (needed := math.ceil(max(_FEWEST_ROWS, for_window, for_spreads, for_tails))):
        smaller = "window" if needed == for_window else "{ert:name}"
        cause = "A reference of {n:,} rows is too small to calibrate {ert=} with {window_size=}."
        cure = f"Use at least {needed:,} rows" + (f", or a smaller {smaller}." if n_rows >= _FEWEST_ROWS else ".")
        raise InputError(note("too-few", cause, cure, n=n_rows, ert=ert, window_size=window_size))
    return min(n_rows, max(_MOST_ROWS, needed))


def fit(sample: Sample, options: Options, method: MLW, settings: AlarmSettings) -> Fit:
    seed = int(np.random.SeedSequence().generate_state(1)[0]) if options.seed is None else int(options.seed)
    rng, n_rows = random_stream(seed, "online"), _rows_to_use(sample.n_rows, settings)
    positions, order = np.sort(rng.choice(sample.n_rows, n_rows, replace=False)), rng.permutation(n_rows)
    # Rows that will be ranked beside the stream's must have no say in anything, down to the columns' types.
    n_training = n_rows if settings.alpha is None else min(n_rows // 3, _MOST_TRAINING_ROWS)
    raw = sample.features.take(positions)
    training = raw if n_training == n_rows else select(raw, np.sort(order[:n_training]))
    selection = Selection(options.columns, options.exclude, options.column_types)
    schema, warnings = fit_schema(training, select(raw, slice(0)), selection, n_training / sample.n_rows)
    schema = schema if options.preprocess is None else with_embedding(schema, [sample])
    readings = schema.read(raw)[order]
    # As if these were not all the rows, so that a column that is constant here is still watched.
    encoder, notes = fit_encoder(
        schema, readings[:n_training], options.scale, complete=False, keeps_geometry=method != MLW()
    )
    rows, n_landmarks = Rows(positions[order], readings, encoder.encode(readings)), min(_MOST_LANDMARKS, n_rows // 8)
    training, others = rows.matrix[:n_training], rows[n_landmarks:]
    kernel = make_kernel(
        method.kernel, method.sigma, encoder, lambda: median_distance(training, distances_among_first(training))
    )
    feature_map = fit_feature_map(encoder, kernel, rows.matrix[:n_landmarks].copy(), rows[n_landmarks:n_training])
    features, n_local = feature_map.of(others), feature_map.n_local

    test: WindowTest | Witnesses | BlockTest
    strays, start, last = None, features[:0], np.arange(max(0, sample.n_rows - _MOST_ROWS), sample.n_rows)
    in_order = (
        rows[np.argsort(rows.ids)]
        if n_rows == sample.n_rows
        else encode_rows(encoder, sample.features.take(last), last)
    )
    if are_dependent(feature_map.of(in_order)[:, :n_local]):
        own = replace(explaining_options(options, seed), preprocess=options.preprocess)
        test = fit_blocks(sample, own, settings.alpha, settings.ert, settings.window_size)
        notes.append(note("blocks", IN_BLOCKS, size=test.size))
    elif settings.alpha is None:
        test = calibrate(rng, features, n_local, settings.ert, settings.window_size, settings.n_runs, options.progress)
        start = features[test.initial_window(rng, features, settings.window_size)]
    else:
        parts = np.split(features, [n_training - n_landmarks])
        test = fit_witnesses(rng, settings.alpha, parts[0], parts[1], n_local, feature_map.n_kernel)
        strays = fit_strays(encoder, readings[:n_training], readings[n_training:])
    if n_rows < sample.n_rows:
        notes.append(sampled_note(n_rows))
    n_kept, n_explained = rows_to_keep(sample)
    return Fit(
        ert=settings.ert,
        seed=seed,
        reader=RowReader(encoder, options.preprocess, **form_of(sample.first_row())),
        feature_map=feature_map,
        test=test,
        exemplars=choose_exemplars(sample, others.ids, features, options.include_values),
        start=start.copy(),
        warnings=warnings + notes,
        baseline=fit_baseline(features, n_local),
        explainer=make_explainer(sample, np.sort(rows.ids[:n_kept]), options, seed),
        n_explained=n_explained,
        strays=strays,
    )
