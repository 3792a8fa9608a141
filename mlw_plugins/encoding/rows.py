"""Encoded rows, and the reader that turns any user's rows into them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mlw_plugins.encoding.embedding.ngrams import Ngrams
from mlw_plugins.encoding.encoder import Encoder
from mlw_plugins.encoding.schema import TableSchema
from mlw_plugins.encoding.spaces import Held, cells_of, embed_rows
from mlw_plugins.runtime.workers import Workers, available_cores, steps
from mlw_plugins.sources.base import Raw
from mlw_plugins.sources.samples import open_sample
from mlw_plugins.storage.kinds import stored


@dataclass(frozen=True, eq=False)
class Rows:
    """``ids`` count through the reference and then the current sample, as they were given."""

    ids: np.ndarray
    readings: np.ndarray
    matrix: np.ndarray
    _kept: dict[Any, np.ndarray] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, which: np.ndarray | slice) -> "Rows":
        return Rows(self.ids[which], self.readings[which], self.matrix[which])

    def keep(self, key: Any, make: Callable[[], np.ndarray]) -> np.ndarray:
        """What is derived from these rows is made once, and lasts as long as they do."""
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]

    @staticmethod
    def joined(parts: Sequence["Rows"]) -> "Rows":
        ids, readings, matrix = map(np.concatenate, zip(*((p.ids, p.readings, p.matrix) for p in parts), strict=True))
        return Rows(ids, readings, matrix)


def encode_rows(encoder: Encoder, raw: Raw, ids: np.ndarray, held: Held | None = None) -> Rows:
    """The `Rows` that a user's rows become, under these ids."""
    readings = encoder.schema.read(raw)
    return Rows(ids, readings, encoder.encode(readings, vectors_of(encoder, raw, held or {}, int(ids[:1].sum()))))


def vectors_of(encoder: Encoder, raw: Raw, held: Held, first: int = 0) -> list[np.ndarray]:
    """The rows' vectors for each space. A model runs only on a column that is not ``held``."""
    schema, vectors = encoder.schema, []
    for space in encoder.spaces:
        assert isinstance(schema, TableSchema)
        column = schema.columns[space.column]
        if isinstance(space.source, Ngrams):
            vectors.append(space.source.vectors(cells_of(schema, column, raw)))
        elif column.name in held:
            vectors.append(held[column.name])
        else:
            workers = Workers(available_cores(), None)
            vectors.append(embed_rows(space.source, schema, column, raw, workers, ("the rows", first)))
    return vectors


def block_rows(encoder: Encoder) -> int:
    """The most rows that are encoded at once."""
    return int(np.clip(2**22 // max(encoder.width, len(encoder.centres)), 256, 65_536))


@stored("reader")
@dataclass(frozen=True, eq=False)
class Reader:
    """Encodes new rows exactly as the two samples were."""

    encoder: Encoder
    preprocess: Callable[[Any], Any] | None = None

    def blocks(self, data: Any) -> Iterator[Rows]:
        images = any(self.encoder.columns[space.column].content == "image" for space in self.encoder.spaces)
        source = open_sample(data, "the rows", self.preprocess, allow_empty=True, images=images).features
        for part in steps(source.n_rows, block_rows(self.encoder)):
            yield encode_rows(self.encoder, source.piece(part.start, part.stop)(), np.arange(part.start, part.stop))
