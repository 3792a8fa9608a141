"""Running tasks on a Dask cluster, or under Dask's local scheduler."""

from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pickle import PicklingError, loads
from typing import Any
from uuid import uuid4
from weakref import WeakSet

from mlw_plugins.common.errors import InputError
from mlw_plugins.common.notes import note
from mlw_plugins.runtime.dask.clients import find_client
from mlw_plugins.runtime.dask.graphs import Handle, Submit, folding_steps, submit_block
from mlw_plugins.runtime.runners import FOLD_BATCH, Combine, Runner, Task
from mlw_plugins.runtime.workers import Progress, with_progress

_MOST_LOSSES = 20  # In one pass. One dead worker can cause several, since the news of it arrives in parts.


def dask_runner(client: Any, progress: Progress) -> Runner:
    client = find_client(client)
    return GraphRunner(progress) if client is None else ClusterRunner(client, progress)


@dataclass(frozen=True)
class GraphRunner:
    """Dask's local scheduler. A pass is one graph, so blocks share the partitions that they have in common."""

    progress: Progress
    is_local = True

    def map(self, tasks: Sequence[Task], stage: str) -> Iterator[Any]:
        blocks = [submit_block(delay, None, task) for task in tasks]
        return iter(self._compute(blocks, blocks, stage))

    def fold(self, tasks: Sequence[Task], combine: Combine, stage: str) -> Any:
        blocks = [submit_block(delay, None, task) for task in tasks]
        *_, total = folding_steps(delay, blocks, len(blocks), combine)
        return self._compute([total], blocks, stage)[0]

    def _compute(self, wanted: list[Handle], blocks: list[Handle], stage: str) -> tuple[Any, ...]:
        from dask.base import compute

        keys, ticks = {block.key for block in blocks}, with_progress(blocks, len(blocks), stage, self.progress)

        def after_task(key: Any, *_: Any) -> None:
            if key in keys:
                next(ticks)

        # Callbacks that are registered, rather than passed, would be shared with other threads.
        return compute(*wanted, callbacks=[(None, None, None, after_task, None)])


def delay(name: str, function: Callable[..., Any], *inputs: Handle) -> Handle:
    from dask.delayed import delayed

    return delayed(function, pure=False)(*inputs, dask_key_name=task_key(name))


def task_key(name: str) -> str:
    """A key that no other task shares, and whose start Dask's dashboard shows."""
    return f"mlw-{name}-{uuid4().hex}"


@dataclass(frozen=True)
class ClusterRunner:
    """Dask redoes a dead worker's tasks by itself, but cancels those that need rows which the client sent it.

    The pass is then submitted again, and the rows are sent again on the way.
    """

    client: Any
    progress: Progress
    is_local = False

    def map(self, tasks: Sequence[Task], stage: str) -> Iterator[Any]:
        def results(done: int) -> Iterator[Any]:
            with closing(self._finish(partial(self._blocks, tasks[done:]))) as blocks:
                yield from (block.result() for block in blocks)

        return self._with_retries(results, len(tasks), stage)

    def fold(self, tasks: Sequence[Task], combine: Combine, stage: str) -> Any:
        def steps(submit: Submit) -> Iterator[Handle]:
            return folding_steps(submit, self._blocks(tasks, submit), len(tasks), combine)

        def results(done: int) -> Iterator[Any]:
            with closing(self._finish(steps)) as finished:  # The running total may be lost too, so all is redone.
                for number, step in islice(enumerate(finished, start=1), done, None):
                    yield step.result() if number == len(tasks) else None

        *_, total = self._with_retries(results, len(tasks), stage)
        return total

    def _blocks(self, tasks: Sequence[Task], submit: Submit) -> Iterator[Handle]:
        return (submit_block(submit, self.client, task) for task in tasks)

    def _with_retries(self, results: Callable[[int], Any], total: int, stage: str) -> Iterator[Any]:
        """``results(done)`` generates those that come after the first ``done``."""
        from distributed.comm import CommClosedError

        def resumed() -> Generator[Any, None, None]:
            done = 0
            for losses in range(_MOST_LOSSES + 1):
                try:
                    with closing(results(done)) as attempt:
                        for result in attempt:
                            done += 1
                            yield result
                    return
                except (CancelledError, CommClosedError):
                    if losses == _MOST_LOSSES or self.client.status != "running":
                        raise
                except FileNotFoundError as error:
                    raise InputError(
                        f"A Dask worker cannot open a file: {error}. Put it where every worker finds it under "
                        "that path, or load it into memory first."
                    ) from error

        with closing(resumed()) as all_results:
            yield from with_progress(all_results, total, stage, self.progress)

    def _finish(self, steps: Callable[[Submit], Iterator[Handle]]) -> Generator[Handle, None, None]:
        """Each step once it has finished, in order. Stopping early, as Ctrl-C does, cancels all the rest.

        Only two steps a thread are submitted ahead, which bounds the results that wait to be combined.
        """
        submitted: WeakSet[Handle] = WeakSet()

        def submit(name: str, function: Callable[..., Any], *inputs: Handle) -> Handle:
            future = self.client.submit(_unpickle_and_call, _pickled(function), *inputs, key=task_key(name))
            submitted.add(future)
            return future

        try:
            waiting = steps(submit)
            ahead = deque(islice(waiting, max(FOLD_BATCH, 2 * sum(self.client.nthreads().values()))))
            while ahead:
                step = ahead.popleft()
                step.exception()  # Waits, without fetching the result.
                if step.status != "finished":
                    step.result()
                ahead.extend(islice(waiting, 1))
                yield step
        except BaseException:
            if self.client.status == "running":
                self.client.cancel(list(submitted))
            raise


def _pickled(function: Callable[..., Any]) -> bytes:
    """Dask's own messages would leave the function's arrays at unaligned addresses, where sums can round otherwise."""
    import cloudpickle

    try:
        return cloudpickle.dumps(function)
    except (PicklingError, TypeError) as error:
        cause = "{preprocess:name} or the kernel cannot be sent to Dask's workers: {error}."
        cure = "Use a function that opens such things itself, when it is first called."
        raise InputError(note("unpicklable", cause, cure, error=str(error))) from error


def _unpickle_and_call(function: bytes, *inputs: Any) -> Any:
    return loads(function)(*inputs)
