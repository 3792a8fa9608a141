"""Dask: collections as sources of rows, and a cluster as the place where blocks are processed."""

from typing import Any

from mlw_plugins.engine.runners import Runner


def adopt(data: Any, client: Any) -> Any:
    return data


def cluster_runner(samples: Any, client: Any, progress: Any) -> Runner | None:
    return None
