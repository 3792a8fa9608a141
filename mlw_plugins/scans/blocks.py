"""A pool cut into blocks of rows, which can be processed anywhere."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from mlw_plugins.encoding.encoder import Encoder
from mlw_plugins.encoding.pooled import PooledSamples
from mlw_plugins.encoding.rows import Rows, block_rows, encode_rows
from mlw_plugins.encoding.spaces import Held
from mlw_plugins.runtime.runners import Resources, Task
from mlw_plugins.runtime.workers import steps
from mlw_plugins.sources.base import Raw, select

_FEWEST_HELD = 1024  # Fewer rows do not repay a thread.

BlockFunction = Callable[[Rows, np.ndarray], Any]


Blocks = list[tuple[slice, Task]]  # Each block's place in the pool, and a task that gives its rows.


def held_blocks(rows: Rows) -> Blocks:
    return [(span, _ready(rows[span])) for span in steps(len(rows), max(_FEWEST_HELD, _block_size(len(rows), 2048)))]


def streamed_blocks(source: PooledSamples, ids: np.ndarray, resources: Resources) -> Blocks:
    """For ascending ids. The rows are encoded once if the budget can keep them, and otherwise in each pass."""
    encoder, blocks = source.encoder, []
    for sample, first_id in zip(source.samples, (0, source.n_reference), strict=True):
        for part in steps(sample.n_rows, _block_size(len(ids), block_rows(encoder))):
            span = slice(*np.searchsorted(ids, [first_id + part.start, first_id + part.stop]))
            if span.start < span.stop:
                held = {name: vectors[part] for name, vectors in sample.vectors.items()}
                encode = partial(_encode, encoder, ids[span], first_id + part.start, held)
                blocks.append((span, Task(sample.features.piece(part.start, part.stop), encode)))
    encoded_bytes = len(ids) * (4 * encoder.width + 8 * len(encoder.centres))
    if not resources.runner.is_local or encoded_bytes > resources.budget.for_rows:
        return blocks
    encoded = resources.runner.map([task for _, task in blocks], "Reading")
    return [(span, _ready(rows)) for (span, _), rows in zip(blocks, encoded, strict=True)]


def gathered_blocks(blocks: Blocks, ids: np.ndarray, wanted: np.ndarray, resources: Resources) -> Blocks:
    """Blocks in memory of the ``wanted`` among the ascending ``ids`` of some blocks."""
    is_wanted = np.isin(ids, wanted)
    tasks = [Task(t.load, partial(_taken, t.work, np.flatnonzero(is_wanted[span]))) for span, t in blocks]
    rows = Rows.joined(list(resources.runner.map(tasks, "Reading")))
    return [(span, _ready(rows[span])) for span in steps(len(rows), _block_size(len(rows), len(rows)))]


def _taken(prepare: Callable[[Any], Rows], places: np.ndarray, raw: Any) -> Rows:
    return prepare(raw)[places]


def block_tasks(blocks: Blocks, function: Callable[..., Any], words: np.ndarray | None = None) -> list[Task]:
    return [
        Task(block.load, partial(_work, block.work, function, None if words is None else words[:, span]))
        for span, block in blocks
    ]


def _block_size(n_rows: int, most: int) -> int:
    """Each block returns many counts, so there are only as many as keep a few cores busy. No option moves them."""
    return min(max(256, -(-n_rows // 4)), most)


def _ready(rows: Rows) -> Task:
    return Task(partial(_same, rows), _same)


def _same(rows: Rows) -> Rows:
    return rows


def _encode(encoder: Encoder, ids: np.ndarray, first_id: int, held: Held, raw: Raw) -> Rows:
    held = {name: vectors[ids - first_id] for name, vectors in held.items()}
    return encode_rows(encoder, raw if len(ids) == raw.shape[0] else select(raw, ids - first_id), ids, held)


def _work(prepare: Callable[[Any], Rows], function: Callable[..., Any], words: np.ndarray | None, raw: Any) -> Any:
    return function(prepare(raw)) if words is None else function(prepare(raw), np.ascontiguousarray(words))
