"""A window as counts of tokens. The profiles of its parts add up to its own, and their size is bounded."""

from dataclasses import dataclass
from functools import partial
from operator import add
from typing import Any

import numpy as np
from scipy import sparse

from mlw_plugins.history.cells import count_pairs, count_tokens
from mlw_plugins.history.tokens import Block, Tokenizer
from mlw_plugins.runtime.runners import MappedPiece, Runner, Task
from mlw_plugins.sources.base import Raw, select
from mlw_plugins.sources.samples import Sample
from mlw_plugins.storage import Storable, checks
from mlw_plugins.storage.squeezing import squeezed, unsqueezed

N_STRATA = 64
_FOLLOWED_ROWS = 4096  # The distinct rows with the least hashes are a random sample that keeps copies together.

Copies = tuple[np.ndarray, np.ndarray]  # Ascending hashes of distinct rows, and how often each came.


@dataclass(frozen=True, eq=False)
class Profile(Storable, kind="history/profile"):
    """``n_rows`` and ``counts`` are by stratum. ``copies`` is for whole rows, and for rows without ids and times."""

    n_rows: np.ndarray
    counts: sparse.csr_matrix
    copies: tuple[Copies, ...]
    absent: frozenset[str] = frozenset()

    def __add__(self, other: "Profile") -> "Profile":
        copies = (_least(*map(np.append, a, b)) for a, b in zip(self.copies, other.copies, strict=True))
        return Profile(
            self.n_rows + other.n_rows, self.counts + other.counts, tuple(copies), self.absent | other.absent
        )

    def total(self, weights: np.ndarray | None = None) -> np.ndarray:
        """The counts of all strata together."""
        return self.counts.T @ (np.ones(N_STRATA) if weights is None else weights.astype(np.float64))

    def _get_state(self) -> dict[str, Any]:
        """Hashes of rows are left out: they are only needed to add parts of one window."""
        counts = self.counts
        parts = counts.data, np.diff(counts.indices, prepend=0), counts.indptr, *(sizes for _, sizes in self.copies)
        return {
            "n_rows": self.n_rows,
            "size": counts.shape[1],
            "parts": list(map(squeezed, parts)),
            "absent": sorted(self.absent),
        }

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> "Profile":
        data, steps, starts, *sizes = map(unsqueezed, state["parts"])
        counts = sparse.csr_matrix((data, np.cumsum(steps), starts), (N_STRATA, min(state["size"], checks.MOST_ITEMS)))
        counts.check_format()
        copies = tuple((np.arange(len(each), dtype=np.uint64), each) for each in sizes)
        return cls(state["n_rows"], counts, copies, frozenset(state["absent"]))

    def _facts(self) -> checks.Facts:
        yield "n_rows", checks.are_indices(self.n_rows, np.inf, N_STRATA) and self.n_rows.any()
        yield "copies", len(self.copies) == 2 and all(checks.are_indices(sizes, np.inf) for _, sizes in self.copies)


def profile_of(
    tokenizer: Tokenizer, sample: Sample, positions: np.ndarray, strata: np.ndarray | None, runner: Runner
) -> Profile:
    """One pass over the rows at ascending ``positions``, a block at a time and wherever ``runner`` puts it.

    The tokenizer must have embedded the sample. ``strata`` are by position.
    """
    tasks = []
    for part in tokenizer.parts(sample.n_rows):
        own = slice(*np.searchsorted(positions, [part.start, part.stop]))
        if len(rows := positions[own]):
            piece = sample.features.piece(int(rows[0]), int(rows[-1]) + 1)
            if rows[-1] - rows[0] >= len(rows):
                piece = MappedPiece(piece, partial(select, rows=rows - rows[0]))
            held = {name: vectors[rows] for name, vectors in sample.vectors.items()}
            tasks.append(Task(piece, partial(_count_rows, tokenizer, held, None if strata is None else strata[own])))
    return runner.fold(tasks, add, "Counting")


def _count_rows(tokenizer: Tokenizer, held: dict[str, np.ndarray], strata: np.ndarray | None, rows: Raw) -> Profile:
    return count_block(Block(tokenizer, rows, held), strata)


def count_block(block: Block, strata: np.ndarray | None) -> Profile:
    tokenizer = block.tokenizer
    n_rows = np.bincount(np.zeros(len(block), np.int64) if strata is None else strata, minlength=N_STRATA)
    joined = {"pair": tokenizer.pairs, "segment": tokenizer.segmented + np.array([0, len(tokenizer.fields)])}
    single = {
        view: np.array([block.tokens(view, at) for at in range(len(members))])
        for view, members in tokenizer.members.items()
        if len(members) and view not in joined
    }
    indices, data, sizes = [], [], np.zeros(N_STRATA + 1, np.int64)
    for stratum in np.flatnonzero(n_rows):
        rows = slice(None) if strata is None else strata == stratum
        views = tokenizer.split(counts := np.zeros(tokenizer.size, np.int64))
        for view, tokens in single.items():
            count_tokens(np.ascontiguousarray(tokens[:, rows]), views[view])
        for view, pairs in joined.items():
            if len(pairs):
                count_pairs(np.ascontiguousarray(block.codes[:, rows]), pairs, views[view])
        indices.append(np.flatnonzero(counts))
        data.append(counts[indices[-1]])
        sizes[stratum + 1] = len(data[-1])
    matrix = sparse.csr_matrix((np.hstack(data), np.hstack(indices), np.cumsum(sizes)), (N_STRATA, tokenizer.size))
    copies = tuple(_least(hashes, np.ones(len(hashes), np.int64)) for hashes in block.row_hashes())
    return Profile(n_rows, matrix, copies, frozenset(block.absent))


def _least(hashes: np.ndarray, sizes: np.ndarray) -> Copies:
    if len(hashes) > 4 * _FOLLOWED_ROWS:  # Sorting them all would cost as much as counting a few columns.
        is_low = hashes < np.uint64(2**64 // len(hashes) * 2 * _FOLLOWED_ROWS)
        if len(np.unique(hashes[is_low])) >= _FOLLOWED_ROWS:
            hashes, sizes = hashes[is_low], sizes[is_low]
    distinct, places = np.unique(hashes, return_inverse=True)
    return distinct[:_FOLLOWED_ROWS], np.bincount(places, sizes)[:_FOLLOWED_ROWS].astype(np.int64)
