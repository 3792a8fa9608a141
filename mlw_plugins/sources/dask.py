"""Sources whose rows a cluster can reach: Dask collections, rows sent from memory, and memory-mapped files."""

import math
import os
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from mlw_plugins.common.errors import InputError
from mlw_plugins.runtime.dask.clients import find_client
from mlw_plugins.runtime.dask.graphs import Cut, Cuts, Handle
from mlw_plugins.runtime.dask.runners import dask_runner, delay, task_key
from mlw_plugins.runtime.runners import Piece, Runner, Task
from mlw_plugins.runtime.workers import Progress
from mlw_plugins.sources.base import InMemory, Mapped, Raw, Source, as_raw, concatenate, count_rows, select
from mlw_plugins.sources.samples import Sample

_SENT_CELLS = 2**22  # In one partition, at most.
_SENT_PARTITIONS = 16  # At least, so that the workers share a small sample too.


def for_cluster(source: Source) -> Source:
    """The same rows, in pieces that do not carry them. Pieces of files already open themselves."""
    if isinstance(source, Mapped):
        return replace(source, inner=for_cluster(source.inner))
    if not isinstance(source, InMemory):
        return source
    return MappedFile(source.raw) if _is_file_backed(source.raw) else Scattered(source.raw)


class Collection:
    """A Dask array, DataFrame or Series. A cluster computes it once, and keeps it as long as this object lives."""

    def __init__(self, data: Any, client: Any, progress: Progress) -> None:
        self._client, self._progress = client, progress
        self._futures: list[Handle] = []
        self._delayed = [delay("partition", partial(as_raw, name="A chunk"), part) for part in _row_partitions(data)]
        lengths = data.chunks[0] if _is_array(data) else [math.nan]
        if np.isnan(lengths).any():
            lengths = self.fetch([(index, count_rows) for index in range(len(self._delayed))], "Counting rows")
        self._bounds = np.cumsum([0, *lengths])

    @property
    def n_rows(self) -> int:
        return int(self._bounds[-1])

    def piece(self, start: int, stop: int) -> Piece:
        return Cuts(self, _cuts_between(self._bounds, start, stop), concatenate)

    def take(self, positions: np.ndarray) -> Raw:
        parts = np.split(positions, np.searchsorted(positions, self._bounds[1:-1]))
        cuts = [(k, partial(select, rows=part - self._bounds[k])) for k, part in enumerate(parts) if len(part)]
        return concatenate(*self.fetch(cuts or [(0, partial(select, rows=positions))]))

    def columns(self, names: Sequence[Hashable]) -> pd.DataFrame:
        # An empty partition often has other column types than the rest, and would change theirs.
        cuts = [(int(k), itemgetter(list(names))) for k in np.flatnonzero(np.diff(self._bounds))]
        return concatenate(*self.fetch(cuts))

    def partition(self, index: int, client: Any) -> Handle:
        if client is None:
            return self._delayed[index]
        futures = self._futures
        if not futures or _is_gone(futures[index], client):
            futures = self._futures = client.compute(self._delayed)
        return futures[index]

    def fetch(self, cuts: Sequence[Cut], stage: str = "Reading rows") -> list[Any]:
        tasks = [Task(Cuts(self, [cut], concatenate), concatenate) for cut in cuts]
        try:
            return list(dask_runner(self._client, self._progress).map(tasks, stage))
        except BaseException:
            self._futures = []  # A notebook keeps the traceback, and the cluster would go on computing for it.
            raise


def _is_array(data: Any) -> bool:
    return type(data).__module__.startswith("dask.array")


def _row_partitions(data: Any) -> list[Handle]:
    """Delayed stretches of whole rows, in order."""
    if type(data).__module__.startswith("dask.dataframe") and hasattr(type(data), "ndim"):
        return data.to_delayed()
    if not (_is_array(data) and data.ndim):
        raise InputError(
            f"A Dask {type(data).__name__} of this kind has no rows to compare. "
            "Pass a Dask array or DataFrame with a row per record."
        )
    if np.isnan(data.shape[1:]).any():
        raise InputError("The Dask array's rows are of unknown size. Call its compute_chunk_sizes() first.")
    return list(data.rechunk(dict.fromkeys(range(1, data.ndim), -1)).to_delayed().ravel())


class Scattered(InMemory):
    """Rows in this process. Each partition goes to a worker when it is first needed, and again only if lost."""

    def __init__(self, raw: Raw) -> None:
        super().__init__(raw)
        width = max(1, math.prod(getattr(raw, "shape", ())[1:]))
        step = max(1, min(_SENT_CELLS // width, -(-self.n_rows // _SENT_PARTITIONS)))
        self._bounds = np.append(np.arange(0, self.n_rows, step), self.n_rows)
        self._futures: dict[int, Handle] = {}

    def piece(self, start: int, stop: int) -> Piece:
        return Cuts(self, _cuts_between(self._bounds, start, stop), concatenate)

    def partition(self, index: int, client: Any) -> Handle:
        if client is None:
            return delay("partition", partial(self._rows, index))
        if index not in self._futures or _is_gone(self._futures[index], client):
            if not client.nthreads():  # Unlike scattering, a task waits for a worker, and makes a cluster start one.
                client.submit(int, key=task_key("wait")).result()
            self._futures[index] = client.scatter([self._rows(index)], hash=False)[0]
        return self._futures[index]

    def fetch(self, cuts: Sequence[Cut]) -> list[Any]:
        return [cut(self._rows(index)) for index, cut in cuts]

    def _rows(self, index: int) -> Raw:
        return select(self.raw, slice(self._bounds[index], self._bounds[index + 1]))


def _is_gone(future: Handle, client: Any) -> bool:
    return future.client is not client or future.cancelled()


def _cuts_between(bounds: np.ndarray, start: int, stop: int) -> list[Cut]:
    lows, highs = np.maximum(bounds[:-1], start), np.minimum(bounds[1:], stop)
    return [
        (int(k), partial(select, rows=slice(lows[k] - bounds[k], highs[k] - bounds[k])))
        for k in np.flatnonzero(lows < highs)
    ]


@dataclass(frozen=True)
class MappedFile(InMemory):
    """A memory-mapped array, or any view of one, whose pieces map the file again wherever they are loaded."""

    def piece(self, start: int, stop: int) -> Piece:
        rows, whole = self.raw[start:stop], self.raw
        while isinstance(whole.base, np.memmap):
            whole = whole.base
        offset = whole.offset + rows.ctypes.data - whole.ctypes.data  # A view's own offset is that of the whole.
        return partial(_map_again, os.fspath(whole.filename), rows.shape, rows.dtype, offset, rows.strides)


def _is_file_backed(raw: Raw) -> bool:
    """Not so for a copy, for a mapping whose changes stay in memory, or if the file has no name any more."""
    return isinstance(raw, np.memmap) and raw.filename is not None and raw.mode != "c" and os.path.exists(raw.filename)


def _map_again(path: str, shape: tuple[int, ...], dtype: np.dtype, offset: int, strides: tuple[int, ...]) -> np.ndarray:
    return np.ndarray(shape, dtype, np.memmap(path, mode="r"), offset, strides)


def from_dask(data: Any, client: Any, progress: Progress = None) -> Any:
    """A Dask collection as a source of rows, and anything else as it is. Refuses a client that cannot be used."""
    find_client(client)
    return Collection(data, client, progress) if type(data).__module__.startswith("dask.") else data


def share_with_cluster(sample: Sample, client: Any) -> Sample:
    """The sample in a form that a cluster receives once, however many passes and comparisons read it."""
    return sample if find_client(client) is None else replace(sample, features=for_cluster(sample.features))


def cluster_runner(samples: Sequence[Sample], client: Any, progress: Progress) -> Runner | None:
    """None unless the user has asked for Dask: a default client that serves other work is no such request."""
    if client is None and not any(isinstance(sample.given, Collection) for sample in samples):
        return None
    return dask_runner(client, progress)
