"""Arrays that are mostly zeros, made small for a file."""

import zlib

import numpy as np

from mlw_plugins.storage.checks import MOST_ITEMS

_MOST_BYTES = 64 * MOST_ITEMS


def squeezed(array: np.ndarray) -> list:
    """Each byte of the items is deflated with its like, which halves the size."""
    planes = np.ascontiguousarray(array).reshape(-1, 1).view(np.uint8).T
    return [array.dtype.str, list(array.shape), np.frombuffer(zlib.compress(planes.tobytes(), 3), np.uint8)]


def unsqueezed(parts: list) -> np.ndarray:
    dtype, shape, content = np.dtype(parts[0]), parts[1], parts[2]
    if dtype.kind not in "iuf" or not 0 <= (size := int(np.prod(shape, dtype=float)) * dtype.itemsize) <= _MOST_BYTES:
        raise ValueError("it has counts of a wrong type or size")
    try:
        planes = np.frombuffer(zlib.decompressobj().decompress(content, size + 1), np.uint8)
    except zlib.error as error:
        raise ValueError("it has counts that are damaged") from error
    return planes.reshape(dtype.itemsize, size // dtype.itemsize).T.copy().view(dtype).reshape(shape)
