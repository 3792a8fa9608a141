"""Both samples pooled: what every method and every explanation works on."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property
from threading import Lock
from typing import Any

import numpy as np

from mlw_plugins.common.notes import Notes, note
from mlw_plugins.encoding.pooled import PooledSamples
from mlw_plugins.encoding.rows import Rows
from mlw_plugins.permutation.labellings import Labellings, random_stream
from mlw_plugins.permutation.matching import matched_rows, mix_weights
from mlw_plugins.permutation.schemes import Design, Free, TooFewError
from mlw_plugins.runtime.budget import WIDE_COLUMNS
from mlw_plugins.runtime.runners import Combine, Resources, add_parts
from mlw_plugins.scans.blocks import BlockFunction, Blocks, block_tasks, gathered_blocks, held_blocks, streamed_blocks

_MOST_CELLS_ASIDE = 2**22


@dataclass(frozen=True, eq=False)
class Pool:
    """Rows of both samples, with the labellings under which statistics are computed.

    ``sketch`` holds rows drawn and ordered at random, without regard to sample. Every choice that
    is not redone in each permutation must come from it. An ``exact`` pool's sketch is the whole
    pool, in the pool's order. Any other pool is read in blocks, in the order given, and its
    statistics take time linear in the rows.
    """

    source: PooledSamples
    design: Design
    resources: Resources
    notes: Notes
    ids: np.ndarray
    sketch: Rows
    exact: bool
    ringed: bool  # Whether rows are counted in rings around some candidates, or sorted around every row.
    n_labellings: int
    explained: bool  # Whether regions will be sought, so that a method should scan them on its way.
    name: str = "all"
    thinned: "Pool | None" = None
    whole: "Pool | None" = None  # After a `glance`, the same rows with their permutations.
    _memo: dict[Any, Any] = field(default_factory=dict, repr=False)
    _kept: dict[Any, Any] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def tested(self) -> "Pool":
        """The rows on which every p-value rests: all of these, unless groups were thinned or contexts unmatched."""
        return self if self.thinned is None else self.thinned

    @property
    def strata(self) -> np.ndarray:
        """Each row's stratum. Without contexts there is only one."""
        contexts = self.design.contexts
        return np.zeros(len(self), np.int64) if contexts is None else contexts.strata[self.ids]

    @property
    def is_matched(self) -> np.ndarray:
        """Rows among which both samples have one mix of contexts. Whatever cannot centre its counts takes these."""
        if self.design.contexts is None:
            return np.ones(len(self), dtype=bool)
        return self.keep("is matched", lambda: matched_rows(self.strata, self.is_current, self.rng("match")))

    @property
    def matched(self) -> "Pool":
        """A pool of the `is_matched` rows, to be described but not permuted."""
        if self.design.contexts is None:
            return self
        return self.keep("matched", lambda: self._subset(self.is_matched, f"matched {self.name}", 1))

    @property
    def weights(self) -> np.ndarray:
        """Each row's part of its sample. With contexts, the reference is weighted to the current mix."""
        return self.keep("weights", lambda: mix_weights(self.strata, self.is_current))

    @property
    def unmatched_rows(self) -> tuple[int, int]:
        """The rows of each sample that have no counterpart."""
        if self.design.contexts is None:
            return 0, 0
        reference, current = np.bincount(self.is_current, self.weights == 0)
        return int(reference), int(current)

    def shares(self, inside: np.ndarray) -> tuple[float, float]:
        """The share of the reference, and of the current data, that a mask holds."""
        if self.design.contexts is None:
            return float(inside[~self.is_current].mean()), float(inside[self.is_current].mean())
        reference, current = np.bincount(self.is_current, self.weights * inside) / np.bincount(
            self.is_current, self.weights
        )
        return float(reference), float(current)

    @property
    def is_wide(self) -> bool:
        """Whether distances cost more than anything else, as for images and embeddings."""
        encoder = self.source.encoder
        return len(encoder.numbers) + sum(space.width for space in encoder.spaces) >= WIDE_COLUMNS

    def widened(self, n_held: int) -> "Pool":
        """A pool of every row, to be described but not permuted, whose ``tested`` is this one."""
        if len(self) == (n_rows := self.source.n_rows):
            return self
        sketch = self.rows(self.rng("every row").choice(n_rows, n_held, replace=False))
        return self._with(sketch.ids if self.exact else np.arange(n_rows), sketch, 1, "every row", self)

    @property
    def is_free(self) -> bool:
        """Whether every row is tested, and may take any other's label."""
        return type(self.design.scheme) is Free and self.design.contexts is None and self.thinned is None

    def glance(self, size: int) -> "Pool":
        """The same rows, to be described, whose ``tested`` are so many random ones."""
        if size <= len(self.sketch):
            part = replace(
                self._with(self.sketch.ids[:size], self.sketch[:size], self.n_labellings, self.name), exact=True
            )
        else:
            others = self.rng("glance").choice(np.setdiff1d(self.ids, self.sketch.ids), size - len(self.sketch), False)
            part = self._with(np.union1d(self.sketch.ids, others), self.sketch, self.n_labellings, self.name)
            # Its rows lie all over the samples, and are gathered once. Each small block would return all its counts.
            part.keep("blocks", lambda: gathered_blocks(self._blocks, self.ids, part.ids, self.resources))
        return replace(self._with(self.ids, self.sketch, 1, "every row", part), whole=self)

    def with_labellings(self, count: int) -> "Pool":
        """The same rows, tested under ``count`` labellings. Fewer labellings are always the first of more."""
        if self.thinned is not None:
            return replace(self, thinned=self.thinned.with_labellings(count), _memo={})
        return replace(self, n_labellings=count, _memo={})

    @property
    def has_spare_thread(self) -> bool:
        """Two passes at once over a large pool would break the memory budget."""
        is_small = len(self) * max(32, len(self.source.encoder.columns)) <= _MOST_CELLS_ASIDE
        return is_small and self.resources.runner.is_local and self.resources.workers.n_jobs > 1

    def aside(self) -> AbstractContextManager[Callable[[Callable[[], Any]], Callable[[], Any]]]:
        """As `Workers.aside`."""
        return self.resources.workers.aside(self.has_spare_thread)

    def rng(self, purpose: str) -> np.random.Generator:
        return random_stream(self.design.seed, f"{self.name} {purpose}")

    def remember(self, key: Any, make: Callable[[], Any]) -> Any:
        """Work that a method and the explanation both need is done once."""
        return _once(self._memo, key, make)

    def keep(self, key: Any, make: Callable[[], Any]) -> Any:
        """Like `remember`, for work that no permutation enters. It outlasts `with_labellings`."""
        return _once(self._kept, key, make)

    @cached_property
    def is_current(self) -> np.ndarray:
        return self.ids >= self.source.n_reference

    @property
    def labellings(self) -> Labellings:
        return self.remember("labellings", self._draw)

    def _draw(self) -> Labellings:
        scheme, count = self.design.scheme, self.n_labellings
        if count > 1:
            self.notes.warnings.extend(scheme.check(self.ids, self.is_current, self.design.alpha))
        return self.design.labellings(self.ids, self.is_current, count, self.rng("labellings"))

    def rows(self, ids: np.ndarray) -> Rows:
        """The rows with these distinct ids, in that order."""
        held = self._sketch_order[np.searchsorted(self.sketch.ids, ids, sorter=self._sketch_order) % len(self.sketch)]
        return self.sketch[held] if np.array_equal(self.sketch.ids[held], ids) else self.source.rows(ids)

    def places(self, ids: np.ndarray) -> np.ndarray:
        """Where the rows with these ids stand in the pool."""
        if not self.exact:
            return np.searchsorted(self.ids, ids)
        return self._sketch_order[np.searchsorted(self.ids, ids, sorter=self._sketch_order)]

    def split(self, share: float) -> tuple["Pool", "Pool"]:
        """A training part with ``share`` of each sample, which has no permutations, and the part to test."""
        training = self.random_ranks("split") < share
        for part, size in (("training", training), ("test", ~training)):
            if min(np.count_nonzero(size & self.is_current), np.count_nonzero(size & ~self.is_current)) < 2:
                cause = "{split=} leaves a sample with fewer than two {part} rows."
                cure = "Use more rows or groups, a split nearer 0.5, or a method without a split."
                raise TooFewError(note("too-few-to-split", cause, cure, split=share, part=part))
        return self._subset(training, "training", 1), self._subset(~training, "test", self.n_labellings)

    def random_ranks(self, purpose: str) -> np.ndarray:
        """For each row, a number in (0, 1) that is spread evenly within each sample and shared by a group."""
        units = self.design.scheme.units(self.ids)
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
        return self.resources.runner.fold(block_tasks(self._blocks, function, self.labellings.words), combine, stage)

    def map(self, function: Callable[[Rows], Any], stage: str) -> Iterator[Any]:
        """``function(rows)`` for each block, in the pool's order. It must not refer to the pool either."""
        return self.resources.runner.map(block_tasks(self._blocks, function), stage)

    @cached_property
    def _sketch_order(self) -> np.ndarray:
        return np.argsort(self.sketch.ids)

    def _subset(self, kept: np.ndarray, name: str, n_labellings: int) -> "Pool":
        sketch = self.sketch[kept if self.exact else np.isin(self.sketch.ids, self.ids[kept])]
        return self._with(self.ids[kept], sketch, n_labellings, name)

    def _with(self, ids: np.ndarray, sketch: Rows, count: int, name: str, thinned: "Pool | None" = None) -> "Pool":
        return replace(self, ids=ids, sketch=sketch, n_labellings=count, name=name, thinned=thinned, _memo={}, _kept={})

    @property
    def _blocks(self) -> Blocks:
        if self.exact:
            return self.keep("blocks", lambda: held_blocks(self.sketch))
        if self.whole:
            return self.whole._blocks
        return self.keep("blocks", lambda: streamed_blocks(self.source, self.ids, self.resources))


def _once(known: dict[Any, Any], key: Any, make: Callable[[], Any]) -> Any:
    """A thread that comes second waits for the first one's result."""
    lock, made = known.setdefault(key, (Lock(), []))
    with lock:
        if not made:
            made.append(make())
    return made[0]
