"""A sparse matrix of links, multiplied by a word of labellings at a time: several times as fast as SciPy's."""

from typing import NamedTuple

import numpy as np

from mlw_plugins.compute.simd import aligned, weighted_sum
from mlw_plugins.permutation.labellings import WORD
from mlw_plugins.runtime.jit import compiled


class Links(NamedTuple):
    stops: np.ndarray  # Where each node's links end.
    targets: np.ndarray
    weights: np.ndarray

    @staticmethod
    def of(sources: np.ndarray, targets: np.ndarray, weights: np.ndarray, n_nodes: int) -> "Links":
        order = np.argsort(sources.astype(np.min_scalar_type(n_nodes)), kind="stable")  # Short keys get a radix sort.
        stops = np.cumsum(np.bincount(sources, minlength=n_nodes))
        return Links(stops, targets[order].astype(np.int64), weights[order].astype(np.float32))

    def times(self, values: np.ndarray) -> np.ndarray:
        """The product with float32 values that have a row for each node, and whole words of columns."""
        product = aligned(values.shape, np.float32)
        _multiply(*self, np.ascontiguousarray(values, np.float32), product)
        return product


@compiled
def _multiply(
    stops: np.ndarray, targets: np.ndarray, weights: np.ndarray, values: np.ndarray, product: np.ndarray
) -> None:
    start, width = 0, values.shape[1]
    for node in range(len(stops)):
        for lane in range(0, width, WORD):
            weighted_sum(targets, weights, start, stops[node], values, width, lane, product, node * width + lane)
        start = stops[node]
