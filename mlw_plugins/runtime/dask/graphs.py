"""The graph of one pass: partitions are cut into blocks, and blocks' results are combined."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from mlw_plugins.runtime.runners import FOLD_BATCH, Combine, MappedPiece, Task
from mlw_plugins.runtime.workers import single_blas_thread

Handle = Any  # A future or a delayed value.
Submit = Callable[..., Handle]  # Takes a name, a function, and handles of the function's arguments.
Cut = tuple[int, Callable[[Any], Any]]  # A partition's index, and what to take from it.


class Partitioned(Protocol):
    def partition(self, index: int, client: Any) -> Handle:
        """One partition, on the client's cluster if there is a client."""

    def fetch(self, cuts: Sequence[Cut]) -> list[Any]:
        """What the cuts give, in this process."""


@dataclass(frozen=True, eq=False)
class Cuts:
    """A piece joined from parts of partitions. Each is cut where it lies, so that only the part travels."""

    source: Partitioned
    cuts: Sequence[Cut]
    join: Callable[..., Any]

    def __call__(self) -> Any:
        return self.join(*self.source.fetch(self.cuts))


def submit_block(submit: Submit, client: Any, task: Task) -> Handle:
    piece, functions = task.load, [task.work]
    while isinstance(piece, MappedPiece):
        functions.insert(0, piece.function)
        piece = piece.inner
    if not isinstance(piece, Cuts):
        return submit("block", partial(_process, piece, functions))
    parts = [submit("cut", cut, piece.source.partition(index, client)) for index, cut in piece.cuts]
    return submit("block", partial(_process, piece.join, functions), *parts)


def folding_steps(submit: Submit, blocks: Iterable[Handle], count: int, combine: Combine) -> Iterator[Handle]:
    """For each block, the task that takes it in, in the order of `LocalRunner.fold`. The last gives the total."""
    add = partial(submit, "combine", partial(_combine, combine))
    batch = total = None
    for number, block in enumerate(blocks, start=1):
        batch = block if batch is None else add(batch, block)
        if number % FOLD_BATCH and number < count:
            yield batch
        else:
            batch, total = None, batch if total is None else add(total, batch)
            yield total


def _process(load: Callable[..., Any], functions: Sequence[Callable[[Any], Any]], *parts: Any) -> Any:
    with single_blas_thread():
        value = load(*parts)
        for function in functions:
            value = function(value)
        return value


def _combine(combine: Combine, first: Any, second: Any) -> Any:
    with single_blas_thread():
        return combine(first, second)
