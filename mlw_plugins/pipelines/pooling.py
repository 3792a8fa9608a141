"""From two samples and the options to the pool that a method tests."""

import numpy as np
import pandas as pd

from mlw_plugins.common.errors import InputError, input_error
from mlw_plugins.common.notes import Notes, note
from mlw_plugins.encoding.encoder import fit_encoder
from mlw_plugins.encoding.pooled import PooledSamples, pooled_readings, take_rows
from mlw_plugins.encoding.rows import Rows
from mlw_plugins.encoding.schema import Selection, fit_schema
from mlw_plugins.methods import as_method
from mlw_plugins.permutation.groups import SERIAL_ROWS, leading_ids, looks_serial
from mlw_plugins.permutation.labellings import random_stream
from mlw_plugins.pipelines.design import Structure, make_design
from mlw_plugins.pipelines.options import Options
from mlw_plugins.runtime.budget import default_memory, plan_memory
from mlw_plugins.runtime.runners import LocalRunner, Resources
from mlw_plugins.runtime.workers import Workers, available_cores
from mlw_plugins.scans.pool import Pool
from mlw_plugins.sources.dask import cluster_runner
from mlw_plugins.sources.samples import Sample

EXACT_ROWS = 12_000
MOST_EXACT_ROWS = 250_000
SKETCH_ROWS = 8192
_SCHEMA_CELLS = 2**20


def make_pool(samples: tuple[Sample, Sample], options: Options, structure: Structure | None = None) -> Pool:
    structure = structure or Structure()
    contexts, windows, set_aside = structure.contexts, structure.windows, structure.set_aside
    n_labellings = windows.n_windows if windows else options.permutations + 1
    n_rows = samples[0].n_rows + samples[1].n_rows
    memory = options.memory_budget or default_memory()
    as_method(options.method).check_size(n_rows, memory)
    exact = _is_exact(n_rows, options)
    n_held = n_rows if exact else min(n_rows, SKETCH_ROWS)
    n_columns = len(options.columns or ()) or int(np.prod(samples[0].features.take(np.arange(1)).shape[1:]))
    budget = plan_memory(
        memory,
        available_cores() if options.n_jobs in (None, -1) else int(options.n_jobs or 1),
        n_rows=n_rows,
        n_held=n_held,
        n_columns=n_columns,
        n_labellings=n_labellings,
    )

    # Position reveals the sample, so rows are put in random order before anything is chosen from them.
    design, tested, cautions, approximations = make_design((samples[0].n_rows, samples[1].n_rows), structure, options)
    # One window is a small part of the pool, and its new levels must get their names all the same.
    n_read = max(n_held, _SCHEMA_CELLS // max(1, n_columns)) if windows else n_held
    ids = random_stream(design.seed, "order").choice(tested, min(n_read, len(tested)), replace=False)
    parts, places = take_rows(samples, ids)
    # What preprocess returns has no column at a context's position.
    given = {
        n: kind for n, kind in (contexts.types if contexts else {}).items() if not (options.preprocess and n.isdigit())
    }
    unused = {str(name) for name in (*set_aside, *(contexts.names if contexts else ()))}
    types = {name: kind for name, kind in (options.column_types or {}).items() if str(name) not in unused}
    selection = Selection(options.columns, options.exclude, types, set_aside, given)
    schema, warnings = fit_schema(parts[0], parts[1], selection, len(ids) / n_rows)
    if windows:  # Rules and new levels tell every level apart.
        warnings = [text for text in warnings if getattr(text, "code", "") != "pooled-levels"]
    ids, readings = ids[:n_held], pooled_readings(schema.read, parts, places)[:n_held]
    encoder, notes = fit_encoder(schema, readings, options.scale, len(ids) == n_rows, given)

    workers = Workers(budget.n_jobs, options.progress)
    runner = (None if exact else cluster_runner(samples, options.client, options.progress)) or LocalRunner(workers)
    pool = Pool(
        PooledSamples(samples, encoder),
        design,
        Resources(workers, runner, budget),
        Notes([*warnings, *notes, *cautions], approximations),
        ids if exact else tested,
        Rows(ids, readings, encoder.encode(readings)),
        exact,
        not exact
        or bool(contexts or windows)
        or (options.approximate is None and as_method(options.method).counts_rings),
        n_labellings,
        options.explain,
    )
    if not exact:
        pool.notes.approximations.append(
            f"Column types, scales, the bandwidth and candidates came from {len(ids):,} random rows. "
            "Every row was then counted, with distances grouped in rings."
        )
    is_free = structure.groups is None and not windows
    if is_free and any(_looks_serial(pool, leading) for leading in leading_ids(samples)):
        pool.notes.warnings.append(SERIAL_ROWS)
    return pool.widened(n_held)


def _looks_serial(pool: Pool, ids: np.ndarray) -> bool:
    """Rows that are sorted by their context are not a series, so each context's mean is taken out."""
    matrix = pool.rows(ids).matrix
    if pool.design.contexts:
        matrix = matrix - pd.DataFrame(matrix).groupby(pool.design.contexts.strata[ids]).transform("mean").to_numpy()
    return looks_serial(matrix)


def _is_exact(n_rows: int, options: Options) -> bool:
    every_candidate = as_method(options.method).needs_every_candidate
    if every_candidate and options.approximate:
        cause = "{n_candidates}None tries every row, which {approximate=True} rules out."
        raise InputError(note("conflict", cause, "Drop one of the two."))
    if options.approximate is None and not every_candidate:
        return n_rows <= EXACT_ROWS
    if not options.approximate and n_rows > MOST_EXACT_ROWS:
        cure = "Use {n_candidates='auto'}" if every_candidate else "Leave {approximate:name} out"
        raise input_error(
            f"Comparing each of {n_rows:,} rows with every other would take too long; "
            f"the limit is {MOST_EXACT_ROWS:,}.",
            cure + ", for a test in linear time whose level is still exact.",
        )
    return not options.approximate
