"""Choosing, from a table's first windows, what is counted in all of them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from mlw_plugins.common.errors import input_error
from mlw_plugins.encoding.embedding.embedder import Embedder
from mlw_plugins.encoding.embedding.ngrams import Ngrams, fit_ngrams
from mlw_plugins.encoding.schema import ArraySchema, Schema
from mlw_plugins.encoding.spaces import cells_of, held_vectors
from mlw_plugins.history.fields import N_GROUPS, fit_field
from mlw_plugins.history.landmarks import fit_landmarks
from mlw_plugins.history.tokens import Block, Tokenizer
from mlw_plugins.runtime.workers import Workers
from mlw_plugins.sources.samples import Sample

MOST_FIELDS = 4096
_MOST_PIXELS = 1024  # A wider array is watched through its landmarks alone.
_MOST_NAMED = 48  # The columns of a wider array are taken for pixels or coordinates, which share a unit.
_MOST_PAIRS, _MOST_SEGMENTED, _MOST_SEGMENTS = 300, 200, 6
_MOST_SEGMENT_LEVELS = 200
_VALUE_TOKENS = 2**16  # For all fields together.
_NO_PAIRS = np.zeros((0, 2), np.int64)


def fit_tokenizer(
    schema: Schema,
    sample: Sample,
    contexts: Sequence[str],
    embedders: Sequence[Embedder],
    rng: np.random.Generator,
    workers: Workers,
) -> Tokenizer:
    """``sample`` is in memory, and ``schema`` was fitted to it."""
    raw, columns = sample.features.take(np.arange(sample.n_rows)), schema.columns
    embedding = tuple(column.name for column in columns if column.content == "embedding")
    own = [column for column in columns if column.content != "embedding"]
    if isinstance(schema, ArraySchema):
        schema = replace(schema, precision="float64")
        embedding = tuple(column.name for column in columns) if embedding or len(own) > _MOST_NAMED else ()
        own = own if len(own) <= _MOST_PIXELS else []
    else:  # Levels are cells, which a history does not hold.
        unnamed = [replace(c, levels=(), rest="other", usual=None, form="number") for c in columns]
        schema = replace(schema, columns=tuple(unnamed))
    if len(own) > MOST_FIELDS:
        cause = f"{{usual_variation:name}} watches at most {MOST_FIELDS:,} columns, and there are {len(own):,}."
        raise input_error(cause, "Choose some with {columns}, or make those of an embedding one with {column_types}.")

    block = Block(Tokenizer(schema, (), _NO_PAIRS, _NO_PAIRS, ()), raw, {})
    n_values = int(np.clip(_VALUE_TOKENS // max(1, len(own)), 64, 2048))
    fields = tuple(
        fit_field(column, block.cells(column.name), n_values if column.form == "category" else min(n_values, 1024))
        for column in own
    )
    tokenizer = Tokenizer(schema, fields, _NO_PAIRS, _NO_PAIRS, ())
    block = Block(tokenizer, raw, sample.vectors)

    sets: list[tuple[tuple[str, ...], Ngrams | Embedder | None, bool]] = [(embedding, None, True)] * bool(embedding)
    measures = tuple(
        f.name for f in fields if f.reader and not f.is_bookkeeping and f.name not in (*embedding, *contexts)
    )
    sets += [(measures, None, False)] * (len(measures) > 2)
    for column in (column for column in schema.columns if column.has_space):
        assert not isinstance(schema, ArraySchema)
        source: Ngrams | Embedder | None = next((each for each in embedders if each.kind == column.content), None)
        if isinstance(source, Embedder):
            held_vectors(sample, source, schema, column, workers)
        texts = cells_of(schema, column, raw)
        sets.append(
            ((column.name,), source or fit_ngrams([texts[at] for at in rng.permutation(len(texts))], rng), False)
        )
    landmarks = tuple(fit_landmarks(*each, block.vectors(*each), rng) for each in sets)

    paired = [at for at, field in enumerate(fields) if not field.is_bookkeeping and field.name not in embedding]
    return Tokenizer(
        schema, fields, _choose_pairs(block, paired), _choose_segments(block, paired), landmarks, tuple(contexts)
    )


def _choose_pairs(block: Block, places: list[int]) -> np.ndarray:
    """All pairs or, in a wide table, each field with those on which it depends most."""
    names = [field.name for field in block.tokenizer.fields]
    if len(places) * (len(places) - 1) // 2 <= _MOST_PAIRS:
        pairs = list(combinations(places, 2))
    else:
        codes = block.codes[places].astype(np.float32)
        codes -= codes.mean(axis=1, keepdims=True)
        codes /= np.maximum(np.linalg.norm(codes, axis=1, keepdims=True), 1e-9)
        closeness = np.abs(codes @ codes.T) - 2 * np.eye(len(places), dtype=np.float32)
        ranks = np.argsort(np.argsort(-closeness, axis=1), axis=1)
        first, second = np.triu_indices(len(places), 1)
        best = np.lexsort([-closeness[first, second], np.minimum(ranks, ranks.T)[first, second]])[:_MOST_PAIRS]
        pairs = [(places[first[at]], places[second[at]]) for at in best]
    return np.array([(a, b) for a, b in pairs if names[a] != names[b]], np.int64).reshape(-1, 2)


def _choose_segments(block: Block, places: list[int]) -> np.ndarray:
    """Fields that cut the rows into a few parts, as a source does, each with every other field."""

    def rank(at: int) -> tuple[bool, float]:
        shares = np.unique(block.of_field(at).hashes, return_counts=True)[1] / len(block)
        is_unfit = not 2 <= len(shares) <= _MOST_SEGMENT_LEVELS
        return is_unfit, abs(np.log(N_GROUPS / 2 * (shares @ shares))) + (fields[at].reader is not None)

    fields = block.tokenizer.fields
    ranked = sorted((rank(at), at) for at in places)[:_MOST_SEGMENTS]
    pairs = [
        (a, b)
        for (is_unfit, _), a in ranked
        for b in range(len(fields))
        if not is_unfit and fields[a].name != fields[b].name
    ]
    return np.array(pairs[:_MOST_SEGMENTED], np.int64).reshape(-1, 2)
