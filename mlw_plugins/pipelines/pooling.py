"""From two samples and the options to the pool that a method tests."""

from collections.abc import Hashable, Sequence

import numpy as np

from mlw_plugins.common.errors import InputError, input_error
from mlw_plugins.common.notes import Notes, note
from mlw_plugins.encoding.encoder import fit_encoder
from mlw_plugins.encoding.pooled import PooledSamples, pooled_readings, take_rows
from mlw_plugins.encoding.rows import Rows
from mlw_plugins.encoding.schema import Selection, fit_schema
from mlw_plugins.methods import as_method
from mlw_plugins.permutation.balance import balance
from mlw_plugins.permutation.groups import SERIAL_ROWS, leading_ids, looks_serial
from mlw_plugins.permutation.labellings import random_stream
from mlw_plugins.permutation.schemes import Design, Groups, Scheme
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


def make_pool(
    samples: tuple[Sample, Sample], groups: np.ndarray | None, set_aside: Sequence[Hashable], options: Options
) -> Pool:
    n_rows = samples[0].n_rows + samples[1].n_rows
    memory = options.memory_budget or default_memory()
    as_method(options.method).check_size(n_rows, memory)
    exact = _is_exact(n_rows, options)
    n_held = n_rows if exact else min(n_rows, SKETCH_ROWS)
    budget = plan_memory(
        memory,
        available_cores() if options.n_jobs in (None, -1) else int(options.n_jobs or 1),
        n_rows=n_rows,
        n_held=n_held,
        n_columns=len(options.columns or ()) or int(np.prod(samples[0].features.take(np.arange(1)).shape[1:])),
        n_labellings=options.permutations + 1,
    )

    # Position reveals the sample, so rows are put in random order before anything is chosen from them.
    seed = int(np.random.SeedSequence().generate_state(1)[0]) if options.seed is None else int(options.seed)
    scheme, tested, thinning = _scheme(samples, groups, options, seed)
    ids = random_stream(seed, "order").choice(tested, min(n_held, len(tested)), replace=False)
    parts, places = take_rows(samples, ids)
    types = {name: kind for name, kind in (options.column_types or {}).items() if name not in set_aside}
    selection = Selection(options.columns, options.exclude, types, set_aside)
    schema, warnings = fit_schema(parts[0], parts[1], selection, len(ids) / n_rows)
    readings = pooled_readings(schema.read, parts, places)
    encoder, notes = fit_encoder(schema, readings, options.scale, complete=len(ids) == n_rows)

    workers = Workers(budget.n_jobs, options.progress)
    runner = (None if exact else cluster_runner(samples, options.client, options.progress)) or LocalRunner(workers)
    pool = Pool(
        PooledSamples(samples, encoder),
        Design(scheme, float(options.alpha), seed),
        Resources(workers, runner, budget),
        Notes([*warnings, *notes, *thinning]),
        ids if exact else tested,
        Rows(ids, readings, encoder.encode(readings)),
        exact,
        not exact or (options.approximate is None and as_method(options.method).counts_rings),
        options.permutations + 1,
        options.explain,
    )
    if not exact:
        pool.notes.approximations.append(
            f"Column types, scales, the bandwidth and candidates came from {len(ids):,} random rows. "
            "Every row was then counted, with distances grouped in rings."
        )
    if groups is None and any(looks_serial(pool.rows(leading).matrix) for leading in leading_ids(samples)):
        pool.notes.warnings.append(SERIAL_ROWS)
    return pool.widened(n_held)


def _scheme(
    samples: tuple[Sample, Sample], groups: np.ndarray | None, options: Options, seed: int
) -> tuple[Scheme, np.ndarray, list[str]]:
    """The permutation scheme, the ids of the rows that it tests, and its warnings."""
    sizes = samples[0].n_rows, samples[1].n_rows
    scheme = as_method(options.method).scheme(sizes, None if groups is None else Groups(groups))
    if groups is None or options.block_length is not None:  # Blocks are all about as long.
        return scheme, np.arange(sum(sizes)), []
    return balance(groups, sizes[0], float(options.alpha), random_stream(seed, "thinning"))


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
