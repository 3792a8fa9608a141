"""From two samples and the options to the pool that a method tests."""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from mlw_plugins.common.errors import InputError, input_error
from mlw_plugins.common.notes import Notes, note
from mlw_plugins.encoding.encoder import fit_encoder
from mlw_plugins.encoding.own_embedding import with_embedding
from mlw_plugins.encoding.pooled import PooledSamples, pooled_readings, take_rows
from mlw_plugins.encoding.schema import Selection, fit_schema
from mlw_plugins.encoding.space_fitting import embed_samples, fit_spaces
from mlw_plugins.methods import Fused, as_method
from mlw_plugins.permutation.groups import SERIAL_ROWS, leading_ids, looks_serial
from mlw_plugins.permutation.labellings import random_stream
from mlw_plugins.pipelines.design import Structure, make_design
from mlw_plugins.pipelines.options import Options
from mlw_plugins.runtime.budget import default_memory, plan_memory
from mlw_plugins.runtime.runners import LocalRunner, Resources
from mlw_plugins.runtime.workers import Workers, available_cores
from mlw_plugins.scans.pool import Pool
from mlw_plugins.sources.contexts import are_names
from mlw_plugins.sources.dask import cluster_runner
from mlw_plugins.sources.samples import Sample

EXACT_ROWS = 12_000
MOST_EXACT_ROWS = 250_000
SKETCH_ROWS = 8192
_SCHEMA_CELLS = 2**20


def make_pool(samples: tuple[Sample, Sample], options: Options, structure: Structure | None = None) -> Pool:
    structure = structure or Structure()
    n_labellings = options.permutations + 1
    n_rows = samples[0].n_rows + samples[1].n_rows
    memory = options.memory_budget or default_memory()
    as_method(options.method).check_size(n_rows, memory)
    exact = _is_exact(n_rows, options)
    n_held = n_rows if exact else min(n_rows, SKETCH_ROWS)
    n_columns = len(options.columns or ()) or int(np.prod(samples[0].features.take(np.arange(1)).shape[1:]))
    budget = plan_memory(
        memory,
        n_jobs_of(options),
        n_rows=n_rows,
        n_held=n_held,
        n_columns=n_columns,
        n_labellings=n_labellings,
    )

    # Position reveals the sample, so rows are put in random order before anything is chosen from them.
    design, tested, cautions, approximations = make_design((samples[0].n_rows, samples[1].n_rows), structure, options)
    # One window is a small part of the pool, and its new levels must get their names all the same.
    n_read = max(n_held, _SCHEMA_CELLS // max(1, n_columns)) if structure.is_watched else n_held
    ids = random_stream(design.seed, "order").choice(tested, min(n_read, len(tested)), replace=False)
    parts, places = take_rows(samples, ids)
    selection = select_columns(options, structure.set_aside, structure.contexts.types if structure.contexts else {})
    schema, warnings = fit_schema(parts[0], parts[1], selection, len(ids) / n_rows)
    if options.preprocess is not None:
        schema = with_embedding(schema, samples)
    readings = pooled_readings(schema.read, parts, places)[:n_held]
    if len(ids) > n_held:
        parts, places = take_rows(samples, ids := ids[:n_held])
    is_set = options.method != Fused()  # Another method, a kernel or a bandwidth is meant for the rows as they are.
    encoder, notes = fit_encoder(
        schema, readings, options.scale, len(ids) == n_rows, selection.contexts, keeps_geometry=is_set
    )

    workers = Workers(budget.n_jobs, options.progress)
    embed_samples(samples, schema, options.embed, workers)
    rng, is_fused = random_stream(design.seed, "n-grams"), isinstance(options.method, Fused)
    encoder, cut = fit_spaces(encoder, samples, ids, options.embed, rng, is_fused)
    source = PooledSamples(samples, encoder)
    runner = (None if exact else cluster_runner(samples, options.client, options.progress)) or LocalRunner(workers)
    pool = Pool(
        source,
        design,
        Resources(workers, runner, budget),
        Notes([*warnings, *notes, *cut, *cautions], approximations),
        ids if exact else tested,
        source.encoded(ids, parts, places, readings),
        exact,
        not exact
        or structure.contexts is not None
        or (options.approximate is None and as_method(options.method).counts_rings),
        n_labellings,
        options.explain,
    )
    if not exact:
        pool.notes.approximations.append(
            f"Column types, scales, the bandwidth and candidates came from {len(ids):,} random rows. "
            "Every row was then counted, with distances grouped in rings."
        )
    is_free = structure.groups is None and not structure.is_watched
    if is_free and any(_looks_serial(pool, leading) for leading in leading_ids(samples)):
        pool.notes.warnings.append(SERIAL_ROWS)
    return pool.widened(n_held)


def n_jobs_of(options: Options) -> int:
    return available_cores() if options.n_jobs in (None, -1) else int(options.n_jobs or 1)


def select_columns(options: Options, set_aside: Sequence[Hashable], contexts: Mapping[str, str]) -> Selection:
    """``contexts`` are their types by name."""
    # What preprocess returns has no column at a context's position.
    given = {name: kind for name, kind in contexts.items() if not (options.preprocess and name.isdigit())}
    unused = {str(name) for name in (*set_aside, *contexts)}
    types = {name: kind for name, kind in (options.column_types or {}).items() if str(name) not in unused}
    embedded = [embedder.kind for embedder in options.embed]
    if len(set(embedded)) < len(embedded):
        raise InputError(note("conflict", "{embed:name} names two models for one kind of column.", "Drop one."))
    columns = options.columns
    if columns is not None and options.model and options.preprocess is None:
        columns = [*columns, *options.model.watched]
    return Selection(columns, options.exclude, types, set_aside, given, {"text", *embedded}, embedded)


def embed_reference(reference: Sample, options: Options) -> None:
    """Do a model's work before the first batch comes. The columns that count are chosen later, from both samples."""
    head = reference.features.take(np.arange(0, reference.n_rows, -(-reference.n_rows // SKETCH_ROWS)))
    others = [*options.describe, *options.exclude, *(options.given if are_names(options.given) else ())]
    selection = replace(select_columns(options, others, {}), exclude=())
    schema = None
    with suppress(InputError):  # The first comparison will say what is wrong, if it still is.
        schema = fit_schema(head, head[:0], selection, head.shape[0] / reference.n_rows)[0]
    if schema is not None:
        embed_samples([reference], schema, options.embed, Workers(n_jobs_of(options), options.progress))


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
