"""Arrays that are mostly zeros, made small for a file."""

import numpy as np
import pyarrow as pa

from mlw_plugins.storage.checks import MOST_ITEMS

_CODEC = "zstd"  # A job writes a history in every run, and with zlib that took half of the time.
_MOST_BYTES = 64 * MOST_ITEMS


def squeezed(array: np.ndarray) -> list:
    """Each byte of the items is compressed with its like, which halves the size."""
    planes = np.ascontiguousarray(array).reshape(-1, 1).view(np.uint8).T
    return [array.dtype.str, list(array.shape), np.frombuffer(pa.compress(planes.tobytes(), _CODEC), np.uint8), _CODEC]


def unsqueezed(parts: list) -> np.ndarray:
    dtype, shape, content = np.dtype(parts[0]), parts[1], parts[2]
    if dtype.kind not in "iuf" or not 0 <= (size := int(np.prod(shape, dtype=float)) * dtype.itemsize) <= _MOST_BYTES:
        raise ValueError("it has counts of a wrong type or size")
    try:  # Arrow's "gzip" also reads zlib's streams, which parts without a codec hold.
        planes = np.frombuffer(
            pa.input_stream(pa.py_buffer(content), _CODEC if parts[3:] else "gzip").read(size), np.uint8
        )
    except (OSError, pa.ArrowException) as error:
        raise ValueError("it has counts that are damaged") from error
    return np.stack([*planes.reshape(dtype.itemsize, size // dtype.itemsize)], axis=1).view(dtype).reshape(shape)
