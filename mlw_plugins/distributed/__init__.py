"""Dask: collections as sources of rows, and a cluster as the place where blocks are processed.

Nothing here imports Dask unless the user has passed a client or a collection.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mlw_plugins.data.samples import Sample
from mlw_plugins.distributed.clients import find_client
from mlw_plugins.distributed.runners import dask_runner
from mlw_plugins.distributed.sources import Collection, reachable
from mlw_plugins.engine.runners import Runner
from mlw_plugins.engine.workers import Progress


def adopt(data: Any, client: Any, progress: Progress = None) -> Any:
    """A Dask collection as a source of rows, and anything else as it is. Refuses a client that cannot be used."""
    find_client(client)
    return Collection(data, client, progress) if type(data).__module__.startswith("dask.") else data


def spread(sample: Sample, client: Any) -> Sample:
    """The sample in a form that a cluster receives once, however many passes and comparisons read it."""
    return sample if find_client(client) is None else replace(sample, features=reachable(sample.features))


def cluster_runner(samples: Sequence[Sample], client: Any, progress: Progress) -> Runner | None:
    """None unless the user has asked for Dask: a default client that serves other work is no such request."""
    if client is None and not any(isinstance(sample.given, Collection) for sample in samples):
        return None
    return dask_runner(client, progress)
