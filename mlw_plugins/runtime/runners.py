"""Running one function over blocks of rows, on this machine or elsewhere."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain, islice
from typing import Any, NamedTuple, Protocol

from mlw_plugins.runtime.budget import Budget
from mlw_plugins.runtime.workers import Workers

# Results are combined in batches of this many, so that a cluster can do it on its workers and round alike.
FOLD_BATCH = 8

Piece = Callable[[], Any]  # Loads some rows.
Combine = Callable[[Any, Any], Any]


class Task(NamedTuple):
    load: Piece
    work: Callable[[Any], Any]


class Runner(Protocol):
    @property
    def is_local(self) -> bool: ...

    def map(self, tasks: Sequence[Task], stage: str) -> Iterator[Any]:
        """Each task's result, in order."""

    def fold(self, tasks: Sequence[Task], combine: Combine, stage: str) -> Any:
        """All results combined in order: first within each batch of ``FOLD_BATCH``, then the batches."""


@dataclass(frozen=True)
class LocalRunner:
    workers: Workers
    is_local = True

    def map(self, tasks: Sequence[Task], stage: str) -> Iterator[Any]:
        return self.workers.map(lambda task: task.work(task.load()), tasks, stage)

    def fold(self, tasks: Sequence[Task], combine: Combine, stage: str) -> Any:
        results = self.map(tasks, stage)
        batches = (reduce(combine, chain([first], islice(results, FOLD_BATCH - 1))) for first in results)
        return reduce(combine, batches)


@dataclass(frozen=True)
class Resources:
    """Threads for rows in memory, a runner for passes over blocks, and the memory that both may use."""

    workers: Workers
    runner: Runner
    budget: Budget


def add_parts(first: tuple[Any, ...], second: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(a + b for a, b in zip(first, second, strict=True))


@dataclass(frozen=True)
class MappedPiece:
    """A piece, with a function to apply wherever it is loaded."""

    inner: Piece
    function: Callable[[Any], Any]

    def __call__(self) -> Any:
        return self.function(self.inner())
