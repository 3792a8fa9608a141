"""Both samples pooled: what every method and every explanation works on."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from mlw_plugins.data.encoder import Encoder
from mlw_plugins.data.rows import Rows, block_rows, encode_rows
from mlw_plugins.data.samples import Sample
from mlw_plugins.data.sources import Raw, select
from mlw_plugins.engine.budget import Budget
from mlw_plugins.engine.labellings import Labellings
from mlw_plugins.engine.runners import Combine, Runner, Task, add_parts
from mlw_plugins.engine.schemes import Scheme, TooFewError
from mlw_plugins.engine.simd import WORD
from mlw_plugins.engine.workers import Workers

BlockFunction = Callable[[Rows, np.ndarray], Any]


def stream(seed: int, purpose: str) -> np.random.Generator:
    """Each purpose has random numbers of its own, so that one step's draws never shift another's."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode())])


def take_rows(samples: Sequence[Sample], ids: np.ndarray) -> tuple[list[Raw], list[np.ndarray]]:
    """Each sample's rows among the distinct ``ids``, and the places in ``ids`` where they belong."""
    order = np.argsort(ids)
    places = np.split(order, [np.count_nonzero(ids < samples[0].n_rows)])
    positions = ids[places[0]], ids[places[1]] - samples[0].n_rows
    # An empty part would lose its column types, so it reads one row, which then has no place.
    return [s.features.take(at if len(at) else np.arange(1)) for s, at in zip(samples, positions, strict=True)], places


def pooled_readings(read: Callable[[Raw], np.ndarray], parts: list[Raw], places: list[np.ndarray]) -> np.ndarray:
    first, second = map(read, parts)
    readings = np.empty((len(places[0]) + len(places[1]), first.shape[1]))
    readings[places[0]], readings[places[1]] = first[: len(places[0])], second[: len(places[1])]
    return readings


@dataclass(frozen=True, eq=False)
class Run:
    """What stays the same throughout one comparison."""

    samples: tuple[Sample, Sample]
    encoder: Encoder
    scheme: Scheme
    alpha: float
    seed: int
    workers: Workers
    runner: Runner
    budget: Budget
    explain: bool
    warnings: list[str] = field(default_factory=list)
    approximations: list[str] = field(default_factory=list)

    @property
    def n_reference(self) -> int:
        return self.samples[0].n_rows


@dataclass(frozen=True, eq=False)
class Pool:
    """Rows of both samples, with the labellings under which statistics are computed.

    ``sketch`` holds rows drawn and ordered at random, without regard to sample. Every choice that
    is not redone in each permutation must come from it. An ``exact`` pool's sketch is the whole
    pool, in the pool's order. Any other pool is read in blocks, in the order given, and its
    statistics take time linear in the rows.
    """

    run: Run
    ids: np.ndarray
    sketch: Rows
    exact: bool
    n_labellings: int
    name: str = "all"
    thinned: "Pool | None" = None
    _memo: dict[Any, Any] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def is_whole(self) -> bool:
        return len(self) == sum(sample.n_rows for sample in self.run.samples)

    @property
    def tested(self) -> "Pool":
        """The rows on which every p-value rests: all of these, unless groups were thinned."""
        return self if self.thinned is None else self.thinned

    def widened(self, n_held: int) -> "Pool":
        """A pool of every row, to be described but not permuted, whose ``tested`` is this one."""
        if self.is_whole:
            return self
        n_rows = sum(sample.n_rows for sample in self.run.samples)
        sketch = self.rows(self.rng("every row").choice(n_rows, n_held, replace=False))
        return Pool(self.run, sketch.ids if self.exact else np.arange(n_rows), sketch, self.exact, 1, "every row", self)

    def rng(self, purpose: str) -> np.random.Generator:
        return stream(self.run.seed, f"{self.name} {purpose}")

    def remember(self, key: Any, make: Callable[[], Any]) -> Any:
        """Work that a method and the explanation both need is done once."""
        if key not in self._memo:
            self._memo[key] = make()
        return self._memo[key]

    @cached_property
    def is_current(self) -> np.ndarray:
        return self.ids >= self.run.n_reference

    @cached_property
    def labellings(self) -> Labellings:
        scheme, count = self.run.scheme, self.n_labellings
        if count > 1:
            self.run.warnings.extend(scheme.check(self.ids, self.is_current, self.run.alpha))
        words = scheme.draw(self.ids, self.is_current, -(-count // WORD), self.rng("labellings"))
        return Labellings.of(self.is_current, words, count)

    def rows(self, ids: np.ndarray) -> Rows:
        """The rows with these distinct ids, in that order."""
        held = self._sketch_order[np.searchsorted(self.sketch.ids, ids, sorter=self._sketch_order) % len(self.sketch)]
        if np.array_equal(self.sketch.ids[held], ids):
            return self.sketch[held]
        readings = pooled_readings(self.run.encoder.schema.read, *take_rows(self.run.samples, ids))
        return Rows(ids, readings, self.run.encoder.encode(readings))

    def split(self, share: float) -> tuple["Pool", "Pool"]:
        """A training part with ``share`` of each sample, which has no permutations, and the part to test."""
        training = self.random_ranks("split") < share
        for part, size in (("training", training), ("test", ~training)):
            if min(np.count_nonzero(size & self.is_current), np.count_nonzero(size & ~self.is_current)) < 2:
                raise TooFewError(
                    f"split={share} leaves a sample with fewer than two {part} rows. "
                    "Use more rows or groups, a split nearer 0.5, or a method without a split."
                )
        return self._subset(training, "training", 1), self._subset(~training, "test", self.n_labellings)

    def random_ranks(self, purpose: str) -> np.ndarray:
        """For each row, a number in (0, 1) that is spread evenly within each sample and shared by a group."""
        units = self.run.scheme.units(self.ids)
        current_rows = np.bincount(units, weights=self.is_current)
        kinds = (current_rows > 0).astype(np.int8) + (current_rows == np.bincount(units))
        ranks, rng = np.empty(len(kinds)), self.rng(purpose)
        for kind in range(3):
            members = np.flatnonzero(kinds == kind)
            ranks[members] = (rng.permutation(len(members)) + 0.5) / max(1, len(members))
        return ranks[units]

    def fold(self, function: BlockFunction, stage: str, combine: Combine = add_parts) -> Any:
        """Combine ``function(rows, label words)`` over all blocks; by default, add up tuples of arrays.

        The function may run on another machine, so it must not refer to the pool.
        """
        return self.run.runner.fold(self._tasks(function, self.labellings.words), combine, stage)

    def map(self, function: Callable[[Rows], Any], stage: str) -> Iterator[Any]:
        """``function(rows)`` for each block, in the pool's order. It must not refer to the pool either."""
        return self.run.runner.map(self._tasks(function, None), stage)

    @cached_property
    def _sketch_order(self) -> np.ndarray:
        return np.argsort(self.sketch.ids)

    def _subset(self, kept: np.ndarray, name: str, n_labellings: int) -> "Pool":
        sketch = self.sketch[kept if self.exact else np.isin(self.sketch.ids, self.ids[kept])]
        return Pool(self.run, self.ids[kept], sketch, self.exact, n_labellings, name)

    def _tasks(self, function: Callable[..., Any], words: np.ndarray | None) -> list[Task]:
        return [
            Task(block.load, partial(_work, block.work, function, None if words is None else words[:, span]))
            for span, block in self._blocks
        ]

    @cached_property
    def _blocks(self) -> list[tuple[slice, Task]]:
        """Each block's place in the pool and a task that gives its rows. No option moves their borders."""
        encoder = self.run.encoder
        # A large pool's blocks each return many counts, so there are only as many as keep a few cores busy.
        step = min(max(256, -(-len(self) // 4)), 2048 if self.exact else block_rows(encoder))
        if self.exact:
            spans = [slice(start, start + step) for start in range(0, len(self), step)]
            return [(span, _ready(self.sketch[span])) for span in spans]

        blocks = []
        for sample, first_id in zip(self.run.samples, (0, self.run.n_reference), strict=True):
            for start in range(0, sample.n_rows, step):
                stop = min(start + step, sample.n_rows)
                span = slice(*np.searchsorted(self.ids, [first_id + start, first_id + stop]))
                if span.start < span.stop:
                    encode = partial(_encode, encoder, self.ids[span], first_id + start)
                    blocks.append((span, Task(sample.features.piece(start, stop), encode)))
        encoded_bytes = len(self) * (4 * encoder.width + 8 * len(encoder.centres))
        if not self.run.runner.is_local or encoded_bytes > self.run.budget.for_rows:
            return blocks
        encoded = self.run.runner.map([task for _, task in blocks], "Reading")
        return [(span, _ready(rows)) for (span, _), rows in zip(blocks, encoded, strict=True)]


def _ready(rows: Rows) -> Task:
    return Task(partial(_same, rows), _same)


def _same(rows: Rows) -> Rows:
    return rows


def _encode(encoder: Encoder, ids: np.ndarray, first_id: int, raw: Raw) -> Rows:
    return encode_rows(encoder, raw if len(ids) == raw.shape[0] else select(raw, ids - first_id), ids)


def _work(prepare: Callable[[Any], Rows], function: Callable[..., Any], words: np.ndarray | None, raw: Any) -> Any:
    return function(prepare(raw)) if words is None else function(prepare(raw), np.ascontiguousarray(words))
