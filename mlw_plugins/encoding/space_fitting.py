"""Fitting a space to each column of text or images, without regard to sample."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mlw_plugins.common.notes import note
from mlw_plugins.encoding.embedding.embedder import Embedder
from mlw_plugins.encoding.embedding.ngrams import Ngrams, fit_ngrams
from mlw_plugins.encoding.encoder import Encoder
from mlw_plugins.encoding.pooled import take_rows
from mlw_plugins.encoding.schema import Schema, TableSchema
from mlw_plugins.encoding.spaces import LONGEST_TEXT, Space, cells_of, held_vectors, joined
from mlw_plugins.runtime.workers import Workers
from mlw_plugins.sources.samples import Sample

_FITTED_ROWS = 4096
_FAINT = 1 / 64
_CUT = "Only the first {most:,} characters of each text in column {name!r} are compared."


def embed_samples(samples: Sequence[Sample], schema: Schema, embedders: Sequence[Embedder], workers: Workers) -> None:
    """Leave with each sample the vectors of every column that has a model."""
    for column in schema.columns if isinstance(schema, TableSchema) else ():
        for embedder in (embedder for embedder in embedders if embedder.kind == column.content):
            for sample in samples:
                held_vectors(sample, embedder, schema, column, workers)  # type: ignore[arg-type]


def fit_spaces(
    encoder: Encoder,
    samples: Sequence[Sample],
    shuffled: np.ndarray,
    embedders: Sequence[Embedder],
    rng: np.random.Generator,
    has_own_test: bool,
) -> tuple[Encoder, list[str]]:
    """The encoder with its spaces, and warnings. ``shuffled`` are ids, and `embed_samples` has run.

    Where the method tests each space on its own, the spaces all but stay out of the distances between other columns.
    """
    schema, ids, spaces, warnings = encoder.schema, shuffled[:_FITTED_ROWS], [], list[str]()
    if not isinstance(schema, TableSchema) or not any(column.has_space for column in schema.columns):
        return encoder, []
    parts, places = take_rows(samples, ids)
    has_others = any(not encoder.columns[at].has_space for at in encoder.used) or len(encoder.embedding)
    weight = _FAINT if has_own_test and has_others else 1.0
    order = np.argsort(np.concatenate(places))
    for at, column in enumerate(schema.columns):
        if not column.has_space:
            continue
        cells = [c for part, own in zip(parts, places, strict=True) for c in cells_of(schema, column, part)[: len(own)]]
        if column.content == "text" and any(len(cell or "") > 0.99 * LONGEST_TEXT for cell in cells):
            warnings.append(note("long-text", _CUT, most=LONGEST_TEXT, name=column.name))
        source: Embedder | Ngrams | None = next((each for each in embedders if each.kind == column.content), None)
        if source is None:
            source = fit_ngrams(texts := [cells[k] for k in order], rng)
            vectors = source.vectors(texts)
        else:
            positions = ids[places[0]], ids[places[1]] - samples[0].n_rows
            vectors = joined([s.vectors[column.name][own] for s, own in zip(samples, positions, strict=True)])[order]
        known = vectors[vectors.any(axis=1)]
        centre = known.sum(axis=0, dtype=np.float64) / max(1, len(known))
        spaces.append(Space(at, source, centre.astype(np.float32), weight))
    return replace(encoder, spaces=tuple(spaces)), warnings
