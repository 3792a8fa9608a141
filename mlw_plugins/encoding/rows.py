"""Encoded rows, and the reader that turns any user's rows into them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlw_plugins.encoding.encoder import Encoder
from mlw_plugins.runtime.workers import steps
from mlw_plugins.sources.base import Raw
from mlw_plugins.sources.samples import open_sample
from mlw_plugins.storage.kinds import stored


@dataclass(frozen=True, eq=False)
class Rows:
    """``ids`` count through the reference and then the current sample, as they were given."""

    ids: np.ndarray
    readings: np.ndarray
    matrix: np.ndarray

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, which: np.ndarray | slice) -> "Rows":
        return Rows(self.ids[which], self.readings[which], self.matrix[which])

    def followed_by(self, other: "Rows") -> "Rows":
        pairs = (self.ids, other.ids), (self.readings, other.readings), (self.matrix, other.matrix)
        return Rows(*map(np.concatenate, pairs))


def encode_rows(encoder: Encoder, raw: Raw, ids: np.ndarray) -> Rows:
    """The `Rows` that a user's rows become, under these ids."""
    readings = encoder.schema.read(raw)
    return Rows(ids, readings, encoder.encode(readings))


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
        source = open_sample(data, "the rows", self.preprocess, allow_empty=True).features
        for part in steps(source.n_rows, block_rows(self.encoder)):
            yield encode_rows(self.encoder, source.piece(part.start, part.stop)(), np.arange(part.start, part.stop))
