"""Noticing that ``preprocess`` is an embedder: it turns text or images into numbers that mean nothing one by one."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mlw_plugins.encoding import bookkeeping
from mlw_plugins.encoding.schema import ArraySchema, Schema
from mlw_plugins.encoding.spaces import text_of
from mlw_plugins.sources.base import Raw
from mlw_plugins.sources.images import are_images, is_image_shape
from mlw_plugins.sources.samples import Sample

_FEWEST_COORDINATES = 16  # Fewer are features that the user knows, such as lengths or a classifier's scores.
_GLANCED_ROWS = 200
_SHORTEST_SIDE = 4


def listed_columns(raw: Raw) -> dict[Hashable, list[Any]]:
    """Each column that is not of numbers. Rows that are no table are one column, named None."""
    if isinstance(raw, list) and raw and isinstance(raw[0], dict) and not are_images(raw):
        raw = pd.DataFrame(raw)
    if isinstance(raw, pd.DataFrame):
        return {name: cells.tolist() for name, cells in raw.items() if cells.dtype.kind not in "biufmM"}
    if isinstance(raw, np.ndarray) and raw.ndim == 2 and raw.dtype.kind in "OU":
        return listed_columns(pd.DataFrame(raw))
    if isinstance(raw, np.ndarray) and raw.ndim > 2:
        is_picture = is_image_shape(shape := raw.shape[1:]) and sorted(shape)[-2] >= _SHORTEST_SIDE
        return {None: list(raw)} if is_picture else {}
    return {None: list(raw)} if isinstance(raw, list | pd.Series | np.ndarray) else {}


def original_contents(samples: Sequence[Sample]) -> dict[Hashable, str]:
    """The columns, as the user gave them, that hold "text" or an "image". Either sample may show it."""
    found = {}
    for sample in samples:
        columns = listed_columns(sample.given.take(np.arange(min(sample.n_rows, _GLANCED_ROWS))))
        for name, cells in columns.items():
            texts = np.array(sorted({text_of(cell) or "" for cell in cells if isinstance(cell, str)}), dtype=object)
            is_varied = len(texts) > 0.3 * len(cells) and bookkeeping.mean_words(texts) >= 3
            if are_images(cells):
                found[name] = "image"
            elif is_varied or (len(texts) and len(columns) == 1 and name is None):
                found[name] = "text"
    return found


def with_embedding(schema: Schema, samples: Sequence[Sample]) -> Schema:
    """Mark what came of text or images: a whole array, or a table's many columns that differ only by a number."""
    if isinstance(schema, ArraySchema):
        width = math.prod(schema.shape)
        are_pixels = width == np.size(samples[0].first_row()) or len(schema.shape) > 1
        is_embedding = width >= _FEWEST_COORDINATES and not are_pixels and bool(original_contents(samples))
        return replace(schema, is_embedding=is_embedding)
    stems = [
        c.name.rstrip("0123456789") if c.form == "number" and c.name[-1:].isdigit() else None for c in schema.columns
    ]
    many = {stem for stem, count in Counter(stems).items() if stem is not None and count >= _FEWEST_COORDINATES}
    if not (many and original_contents(samples)):
        return schema
    pairs = zip(schema.columns, stems, strict=True)
    return replace(schema, columns=tuple(replace(c, content="embedding") if stem in many else c for c, stem in pairs))
