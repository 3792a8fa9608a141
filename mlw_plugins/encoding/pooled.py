"""Both samples as one run of rows, each known by its id."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from mlw_plugins.encoding.encoder import Encoder
from mlw_plugins.encoding.rows import Rows, vectors_of
from mlw_plugins.encoding.spaces import joined
from mlw_plugins.sources.base import Raw
from mlw_plugins.sources.samples import Sample


@dataclass(frozen=True, eq=False)
class PooledSamples:
    """Ids count through the reference and then the current sample."""

    samples: tuple[Sample, Sample]
    encoder: Encoder

    @property
    def n_reference(self) -> int:
        return self.samples[0].n_rows

    @property
    def n_rows(self) -> int:
        return self.n_reference + self.samples[1].n_rows

    def rows(self, ids: np.ndarray) -> Rows:
        return self.encoded(ids, *take_rows(self.samples, ids))

    def encoded(
        self, ids: np.ndarray, parts: list[Raw], places: list[np.ndarray], readings: np.ndarray | None = None
    ) -> Rows:
        """From what `take_rows` gave for these ids, and its ``readings`` if they are known."""
        readings = pooled_readings(self.encoder.schema.read, parts, places) if readings is None else readings
        sides = []
        for sample, part, own, first in zip(self.samples, parts, places, (0, self.n_reference), strict=True):
            held = {name: vectors[ids[own] - first] for name, vectors in sample.vectors.items()}
            sides.append([vectors[: len(own)] for vectors in vectors_of(self.encoder, part, held)])
        vectors = [joined(pair)[np.argsort(np.concatenate(places))] for pair in zip(*sides, strict=True)]
        return Rows(ids, readings, self.encoder.encode(readings, vectors))


def take_rows(samples: Sequence[Sample], ids: np.ndarray) -> tuple[list[Raw], list[np.ndarray]]:
    """Each sample's rows among the distinct ``ids``, and the places in ``ids`` where they belong."""
    order = np.argsort(ids)
    places = np.split(order, [np.count_nonzero(ids < samples[0].n_rows)])
    positions = ids[places[0]], ids[places[1]] - samples[0].n_rows
    # An empty part would lose its column types, so it reads one row, which then has no place.
    return [s.features.take(at if len(at) else np.arange(1)) for s, at in zip(samples, positions, strict=True)], places


def pooled_readings(read: Callable[[Raw], np.ndarray], parts: list[Raw], places: list[np.ndarray]) -> np.ndarray:
    """The readings of the parts from `take_rows`, in the order of its ids."""
    first, second = map(read, parts)
    readings = np.empty((len(places[0]) + len(places[1]), first.shape[1]))
    readings[places[0]], readings[places[1]] = first[: len(places[0])], second[: len(places[1])]
    return readings
