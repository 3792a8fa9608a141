"""The coordinates that a column of text or of images adds to the encoded matrix."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlw_plugins.encoding.columns import Column
from mlw_plugins.encoding.embedding.embedder import Embedder
from mlw_plugins.encoding.embedding.ngrams import Ngrams
from mlw_plugins.encoding.schema import TableSchema
from mlw_plugins.runtime.workers import Workers, steps
from mlw_plugins.sources.base import InMemory, Raw
from mlw_plugins.sources.images import is_gap
from mlw_plugins.sources.names import find_columns
from mlw_plugins.sources.samples import Sample
from mlw_plugins.sources.spelling import cell_text
from mlw_plugins.storage import checks
from mlw_plugins.storage.kinds import stored

LONGEST_TEXT = 4000  # Characters that are read of a cell.
_STREAMED_ROWS = 4096

Held = Mapping[str, np.ndarray]  # By column, a model's vectors for some rows.


@stored("space")
@dataclass(frozen=True, eq=False)
class Space:
    """Each cell becomes a direction from the ``centre``, times ``weight``.

    With a weight of 1, two unrelated cells lie about as far apart as two categories do.
    """

    column: int
    source: Ngrams | Embedder
    centre: np.ndarray
    weight: float = 1.0

    @property
    def width(self) -> int:
        return len(self.centre) + 1

    def encode(self, vectors: np.ndarray) -> np.ndarray:
        """A cell without a vector, such as a gap, has the last coordinate to itself."""
        block, is_known = np.zeros((len(vectors), self.width), np.float32), vectors.any(axis=1)
        if is_known.any():
            centred = vectors[is_known].astype(np.float32) - self.centre
            # Where all cells are equal, rounding must not be made into a direction.
            block[is_known, :-1] = centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 0.05)
        block[~is_known, -1] = 1
        return block * np.float32(self.weight)

    def _facts(self) -> checks.Facts:
        yield "centre", checks.is_array(self.centre, np.float32, None)
        yield "weight", 0 < self.weight <= 1
        yield "source", isinstance(self.source, Embedder) or self.source.axes.shape[1] == len(self.centre)


def text_of(cell: Any) -> str | None:
    """The part of a cell that is read, or None for a gap."""
    if is_gap(cell):
        return None
    cell = cell.decode(errors="replace") if isinstance(cell, bytes) else cell
    text = cell_text(cell.strip()[:LONGEST_TEXT] if isinstance(cell, str) else cell)
    return unicodedata.normalize("NFC", text).encode(errors="replace").decode()


def cells_of(schema: TableSchema, column: Column, raw: Raw) -> list[Any]:
    """A column's texts or images, with None for each gap."""
    table = schema.as_table(raw)
    cells = table[find_columns(table, [column.name], "the rows")[0]].tolist()
    return list(map(text_of, cells)) if column.content == "text" else [None if is_gap(c) else c for c in cells]


def embed_rows(
    embedder: Embedder, schema: TableSchema, column: Column, raw: Raw, workers: Workers, place: tuple[str, int]
) -> np.ndarray:
    """``place`` is the sample's name and the position of the first row, for errors."""
    where = "" if len(schema.layout) == 1 else f", column {column.name!r},"
    return embedder.vectors(
        cells_of(schema, column, raw), workers, lambda at: f"row {place[1] + at} of {place[0]}{where}"
    )


def held_vectors(
    sample: Sample, embedder: Embedder, schema: TableSchema, column: Column, workers: Workers
) -> np.ndarray:
    """Every row's vector. The sample keeps them, so a model reads a row once, and a cluster needs no model."""
    if column.name not in sample.vectors:
        source, size = sample.features, sample.n_rows
        parts = [
            embed_rows(embedder, schema, column, source.piece(p.start, p.stop)(), workers, (sample.name, p.start))
            for p in steps(size, size if isinstance(source, InMemory) else _STREAMED_ROWS)
        ]
        sample.vectors[column.name] = joined(parts)
    return sample.vectors[column.name]


def joined(parts: Sequence[np.ndarray]) -> np.ndarray:
    """A part that has only gaps has vectors of no width."""
    width = max(part.shape[1] for part in parts)
    if {part.shape[1] for part in parts} - {0, width}:
        raise ValueError("The saved vectors are not this model's. Make the detector again.")
    return np.concatenate([part if part.shape[1] else np.zeros((len(part), width), part.dtype) for part in parts])
