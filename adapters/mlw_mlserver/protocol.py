"""Rows from a V2 request, and plain values to a V2 response."""

import base64
import json
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from mlserver.codecs import NumpyCodec, PandasCodec, StringCodec
from mlserver.codecs.numpy import to_dtype
from mlserver.types import Datatype, InferenceRequest, RequestInput, ResponseOutput

from mlw_plugins import InputError

Rows = Any  # An array, a DataFrame, a Series or a list.

_CELL_READERS: dict[str | None, Callable[[Any], Any]] = {
    PandasCodec.JsonContentType: json.loads,  # How MLServer's client sends a column of mixed types.
    "base64": base64.b64decode,
}


def read_rows(request: InferenceRequest) -> Rows:
    """Several inputs, or the content type "pd", are a table's columns. One is an array or a list of texts.

    MLServer's own codecs would pad a short column, cut 1.5 to an integer, and fail on a missing integer.
    """
    names = [tensor.name for tensor in request.inputs]
    if not names:
        raise InputError("The request has no inputs. Send one array, or one input for each column.")
    if len(set(names)) < len(names):
        raise InputError(f"More than one input is named {max(names, key=names.count)!r}. Send each column once.")
    arrays = {tensor.name: _read_tensor(tensor) for tensor in request.inputs}
    if len(names) == 1 and _content_type(request) != PandasCodec.ContentType:
        array = arrays[names[0]]
        return array.ravel().tolist() if array.dtype == object and array.size == len(array) else array
    n_rows = len(arrays[names[0]])
    for name, array in arrays.items():
        if (len(array), array.size) != (n_rows, n_rows):
            raise InputError(f"Input {name!r} has shape {list(array.shape)}. Each column needs the shape [{n_rows}].")
    return pd.DataFrame({name: array.ravel() for name, array in arrays.items()})


def _content_type(message: InferenceRequest | RequestInput) -> str | None:
    return message.parameters.content_type if message.parameters else None


def _read_tensor(tensor: RequestInput) -> np.ndarray:
    if not tensor.shape or min(tensor.shape) < 1:
        raise InputError(f"Input {tensor.name!r} has shape {tensor.shape}. Send at least one row; rows come first.")
    try:
        values = _cells(tensor) if Datatype(tensor.datatype) == Datatype.BYTES else _numbers(tensor)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(
            f"Input {tensor.name!r} cannot be read as {Datatype(tensor.datatype).value}: {error}. "
            "Send a flat list of that type, with null for a missing value."
        ) from error
    if values.size != math.prod(tensor.shape):
        raise InputError(f"Input {tensor.name!r} has {values.size} values and shape {tensor.shape}. Make them agree.")
    return values.reshape(tensor.shape)


def _cells(tensor: RequestInput) -> np.ndarray:
    read = _CELL_READERS.get(_content_type(tensor), lambda cell: cell.decode() if isinstance(cell, bytes) else cell)
    cells = [None if cell is None else read(cell) for cell in np.array(tensor.data.root, dtype=object).ravel()]
    if any(isinstance(cell, list | dict) for cell in cells):
        raise ValueError("a cell holds a list or an object")
    return np.array(cells, dtype=object)


def _numbers(tensor: RequestInput) -> np.ndarray:
    """In the stated type, unless that would change whole numbers or hide a gap."""
    floats, dtype = np.array(tensor.data.root, dtype=np.float64), to_dtype(tensor)
    with np.errstate(over="ignore", invalid="ignore"):
        stated = floats.astype(dtype)
    if dtype.kind == "f":
        return stated
    return np.array(tensor.data.root).astype(dtype) if np.array_equal(stated, floats) else floats


def requested_outputs(request: InferenceRequest, known: Sequence[str]) -> list[str]:
    """The names that the request asks for, in its order, or else all of them."""
    names = list(dict.fromkeys(output.name for output in request.outputs or []))
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"This detector has no output {unknown[0]!r}. Choose among {', '.join(known)}.")
    return names or list(known)


def write_outputs(answer: Mapping[str, Any], names: Sequence[str]) -> list[ResponseOutput]:
    """An output for each name that has a value. A list has an element for each item, and a dict is JSON text."""
    outputs = []
    for name in names:
        value = answer.get(name)
        items = value if isinstance(value, list) else [value]
        if value is None:
            continue
        if items and isinstance(items[0], bool | int | float):
            outputs.append(NumpyCodec.encode_output(name, np.array(items)))
        else:
            texts = [json.dumps(item, allow_nan=False) if isinstance(item, dict) else item for item in items]
            outputs.append(StringCodec.encode_output(name, texts))
    return outputs
