"""From a reference to everything about an online detector that never changes afterwards."""

import math
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from mlw_plugins.common.checks import check_count, is_number
from mlw_plugins.common.errors import InputError
from mlw_plugins.compute.kernels import CustomKernel, RadialKernel
from mlw_plugins.encoding.encoder import fit_encoder
from mlw_plugins.encoding.schema import Selection, fit_schema
from mlw_plugins.encoding.single_rows import RowReader, form_of
from mlw_plugins.explain.alarms import Exemplars, choose_exemplars
from mlw_plugins.methods import MLW
from mlw_plugins.methods.base import make_kernel
from mlw_plugins.methods.online.calibration import FEWEST_RUNS, calibrate, default_runs
from mlw_plugins.methods.online.features import Views, fit_views
from mlw_plugins.methods.online.statistic import Gauge, quiet_start
from mlw_plugins.permutation.groups import looks_serial
from mlw_plugins.permutation.labellings import random_stream
from mlw_plugins.pipelines.options import Options
from mlw_plugins.sources.base import select
from mlw_plugins.sources.samples import Sample

_ERT_RANGE = 10, 1_000_000
_LARGEST_WINDOW = 1000
_MOST_RUNS = 100_000
_MOST_ROWS = 10_000
_FEWEST_ROWS = 200
_ROWS_PER_WINDOW_ROW = 10
_TAIL_ROWS = 50
_MOST_LANDMARKS = 64
_SERIAL_ROWS = 500


@dataclass(frozen=True, eq=False)
class Fit:
    ert: float
    seed: int
    reader: RowReader
    views: Views
    gauge: Gauge
    exemplars: Exemplars
    start: np.ndarray  # The views of the reference rows that fill a new window.
    warnings: list[str]

    def to_state(self) -> dict[str, Any]:
        """Values that can be saved. A user's kernel is left to the caller, since it is a function."""
        state = _fields(self) | {name: _fields(getattr(self, name)) for name in _PARTS}
        kernel = state["views"].pop("kernel")
        return state | {"radial_kernel": _fields(kernel) if isinstance(kernel, RadialKernel) else None}

    @classmethod
    def from_state(cls, state: dict[str, Any], function: Any) -> "Fit":
        radial, views = state.pop("radial_kernel"), state["views"]
        views["kernel"] = RadialKernel(**radial) if radial else CustomKernel(function, views["encoder"].restore)
        return cls(**state | {name: part(**state[name]) for name, part in _PARTS.items()})


_PARTS: dict[str, Any] = {"reader": RowReader, "views": Views, "gauge": Gauge, "exemplars": Exemplars}


def _fields(record: Any) -> dict[str, Any]:
    return {item.name: getattr(record, item.name) for item in fields(record)}


def check_settings(ert: float, window_size: int, n_runs: int | None) -> None:
    check_count("window_size", window_size, least=2)
    check_count("n_runs", n_runs, also=(None,), least=FEWEST_RUNS)
    if not is_number(ert) or not _ERT_RANGE[0] <= ert <= _ERT_RANGE[1]:
        raise InputError(
            f"ert is {ert!r}. Give the mean number of rows between false alarms, from {_ERT_RANGE[0]} to "
            f"{_ERT_RANGE[1]:,}. For a faster stream, sample its rows or test batches with monitor()."
        )
    if window_size > _LARGEST_WINDOW:
        raise InputError(f"window_size is {window_size:,}. Use at most {_LARGEST_WINDOW:,}, or batches with monitor().")
    if n_runs is not None and n_runs > _MOST_RUNS:
        raise InputError(f"n_runs is {n_runs:,}. Use at most {_MOST_RUNS:,}; more would not make the threshold better.")
    if ert < window_size:
        raise InputError(
            f"With ert={ert:g}, false alarms would come before a window of {window_size} rows had filled. "
            "Use an ert of at least window_size, and preferably ten times that."
        )


def fewest_rows(ert: float, window_size: int) -> int:
    """Below any of these, run times vary too much from one reference to the next."""
    for_window = _ROWS_PER_WINDOW_ROW * window_size
    for_spreads = 10 * math.log(ert) ** 2  # An error in a spread counts for more under a higher threshold.
    for_tails = _TAIL_ROWS * ert ** (1 / window_size)  # A short window can be filled from a few rare rows.
    return math.ceil(max(_FEWEST_ROWS, for_window, for_spreads, for_tails))


def fit(sample: Sample, options: Options, method: MLW, ert: float, window_size: int, n_runs: int | None) -> Fit:
    needed = fewest_rows(ert, window_size)
    if sample.n_rows < needed:
        smaller = "window" if needed == _ROWS_PER_WINDOW_ROW * window_size else "ert"
        raise InputError(
            f"A reference of {sample.n_rows:,} rows is too small to calibrate ert={ert:g} with "
            f"window_size={window_size}. Use at least {needed:,} rows"
            + (f", or a smaller {smaller}." if sample.n_rows >= _FEWEST_ROWS else ".")
        )
    seed = int(np.random.SeedSequence().generate_state(1)[0]) if options.seed is None else int(options.seed)
    rng, n_rows = random_stream(seed, "online"), min(sample.n_rows, max(_MOST_ROWS, needed))
    positions, order = np.sort(rng.choice(sample.n_rows, n_rows, replace=False)), rng.permutation(n_rows)
    features = sample.features.take(positions)
    selection = Selection(options.columns, options.exclude, options.column_types)
    schema, warnings = fit_schema(features, select(features, slice(0)), selection, n_rows / sample.n_rows)
    readings = schema.read(features)[order]
    # As if these were not all the rows, so that a column that is constant here is still watched.
    encoder, notes = fit_encoder(schema, readings, options.scale, complete=False)
    matrix = encoder.encode(readings)
    n_landmarks = min(_MOST_LANDMARKS, n_rows // 8)
    kernel = make_kernel(method.kernel, method.sigma, encoder, matrix)
    views = fit_views(encoder, kernel, matrix[:n_landmarks].copy(), readings[n_landmarks:])
    seen = views.of(readings[n_landmarks:])
    runs = int(n_runs or default_runs(ert))
    gauge = calibrate(
        rng, seen, views.n_local, ert=ert, window_size=window_size, n_runs=runs, progress=options.progress
    )

    if n_rows < sample.n_rows:
        notes.append(f"{n_rows:,} random rows of the reference are used.")
    if looks_serial(encoder.encode(schema.read(sample.features.take(np.arange(min(n_rows, _SERIAL_ROWS)))))):
        notes.append(
            "Consecutive reference rows resemble each other. If they are only sorted, no harm is done; if the "
            "stream is like that too, false alarms will come sooner than ert, so use monitor() with block_length=."
        )
    return Fit(
        ert=ert,
        seed=seed,
        reader=RowReader(schema, *form_of(sample.given.take(np.arange(1)))),
        views=views,
        gauge=gauge,
        exemplars=choose_exemplars(sample, positions[order[n_landmarks:]], seen, options.include_values),
        start=seen[quiet_start(rng, seen, window_size, gauge)],
        warnings=warnings + notes,
    )
