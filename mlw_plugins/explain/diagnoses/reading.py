"""From a pool to the table that is diagnosed."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress

import numpy as np
import pandas as pd

from mlw_plugins.common.errors import InputError
from mlw_plugins.encoding.columns import Column, factorize, holds_numbers
from mlw_plugins.encoding.pooled import pooled_readings, take_rows
from mlw_plugins.encoding.schema import ArraySchema, TableSchema
from mlw_plugins.explain.diagnoses.cells import Cells
from mlw_plugins.explain.diagnoses.table import FEWEST_ROWS, Table
from mlw_plugins.scans.pool import Pool
from mlw_plugins.sources.names import match_columns
from mlw_plugins.sources.spelling import are_dates

MOST_ROWS = 10_000  # Of each sample.
_MOST_COLUMNS = 32  # Suspects, and as many others. Every pair of the two is counted.
_WIDE = 200  # Beyond this many, columns are pixels or an embedding, unless only a few of them drifted.
_STRETCHES = 7
_LARGEST = 1e100  # Squares must stay finite.


def read_table(pool: Pool, suspects: Mapping[str, Collection[str]] | None, windows: np.ndarray | None) -> Table | None:
    """None if there is nothing to diagnose."""
    encoder, n_reference = pool.source.encoder, pool.source.n_reference
    schema, is_wide = encoder.schema, len(encoder.centres) - len(encoder.embedding) > _WIDE
    if isinstance(schema, ArraySchema) and len(schema.shape) > 1:
        return None
    if is_wide and (suspects is None or len(suspects) > _MOST_COLUMNS):
        return None
    rng, matched = pool.rng("diagnoses"), np.sort(pool.ids[pool.is_matched])
    sides = np.split(matched, [np.searchsorted(matched, n_reference)])
    sides = [side if len(side) <= MOST_ROWS else np.sort(rng.choice(side, MOST_ROWS, replace=False)) for side in sides]
    if min(map(len, sides)) < 2 * FEWEST_ROWS:
        return None
    ids, n = np.concatenate(sides), len(sides[0])
    parts, places = take_rows(pool.source.samples, ids)
    readings = pool.rows(ids).readings if pool.exact else pooled_readings(schema.read, parts, places)
    frames = [schema.as_table(part) for part in parts] if isinstance(schema, TableSchema) else []

    compared = {encoder.columns[at].name: None for at in encoder.used if encoder.columns[at].content != "image"}
    names = [name for name in (compared if suspects is None else suspects) if name in compared][:_MOST_COLUMNS]
    # A form says too little of a cell, so its column is read again as text or as times.
    plain = [at for at in encoder.used.tolist() if encoder.columns[at].name in compared]
    plain = [at for at in plain if encoder.columns[at].rest != "form"]
    rest = [at for at in plain if encoder.columns[at].name not in names]
    if len(plain) > _MOST_COLUMNS:  # Columns of few values make the likeliest conditions.
        variety = np.count_nonzero(np.diff(np.sort(readings[:: 1 + len(ids) // 512, rest], axis=0), axis=0), axis=0)
        spare = max(_MOST_COLUMNS // 4, _MOST_COLUMNS - len(names))
        plain = sorted({*plain} - {rest[k] for k in np.argsort(variety, kind="stable")[spare:]})
    found = {at: readings[:, at] for at in (*plain, *encoder.contexts.tolist())}  # A fault may lie within one context.
    conditions, columns = list(found), list(encoder.columns)
    for column, own in _times(encoder.columns, frames) if frames else ():
        conditions.append(len(columns))
        found[len(columns)] = own
        columns.append(column)
    for name in names if frames else ():
        if text := _text([column for column in columns if column.name == name], frames):
            found[len(columns)] = text[1]
            columns.append(text[0])

    found = {at: np.where(np.isinf(own), np.nan, own) + 0.0 for at, own in found.items()}  # Adding zero turns -0 to 0.
    found = {at: own for at, own in found.items() if not (np.abs(own) > _LARGEST).any()}
    numbers = (
        _stretches(list(found.values()), n) if windows is None else np.unique(windows[ids[:n]], return_inverse=True)[1]
    )
    given = {at: Cells(columns[at], own, numbers) for at, own in found.items()}
    ranked = [at for name in names for at in given if columns[at].name == name]
    conditions = [at for at in conditions if at in given]
    return Table(
        pool, ids, frames, tuple(columns), given, conditions, ranked, suspects or {}, numbers, windows is not None
    )


def _stretches(columns: list[np.ndarray], n: int) -> np.ndarray:
    """Stand-ins for windows. Samples that are both sorted by a key are in no order of time, and are dealt out."""
    count = max(1, min(_STRETCHES, n // (2 * FEWEST_ROWS)))
    for own in columns:
        starts = [side[np.flatnonzero(np.diff(side, prepend=np.nan))] for side in (own[:n], own[n:])]
        is_sorted = all(1 < len(side) <= n / 4 and len(np.unique(side)) == len(side) for side in starts)
        if is_sorted and 2 * np.isin(starts[1], starts[0]).sum() >= len(starts[1]):
            return np.arange(n) % count
    return np.arange(n) * count // n


def _times(columns: tuple[Column, ...], frames: list[pd.DataFrame]) -> Iterator[tuple[Column, np.ndarray]]:
    """Each column of times that the encoder does not read as such. Even one that is left out can tell an onset."""
    read = {column.name for column in columns if column.rest != "form"}
    for label, match in zip(frames[1].columns, match_columns(frames[0], list(frames[1].columns)), strict=True):
        cells, column = frames[1][label], Column(str(label), "date")
        head = [cell for cell in cells.iloc[:20].tolist() if isinstance(cell, str)] if cells.dtype.kind == "O" else []
        if column.name not in read and (cells.dtype.kind == "M" or (head and are_dates(np.array(head, dtype=object)))):
            with suppress(InputError):  # Dates that are not written year first.
                before = np.full(len(frames[0]), np.nan) if match is None else column.read(frames[0][match])
                yield column, np.concatenate([before, column.read(cells)])


def _text(own: list[Column], frames: list[pd.DataFrame]) -> tuple[Column, np.ndarray] | None:
    """A column's cells as they are written, unless they are numbers or times, or are read so already."""
    name = own[0].name
    parts = [frame[match_columns(frame, [name])[0]] for frame in frames]
    is_read = own[0].rest == "hash" or (own[0].rest != "form" and all(map(holds_numbers, parts)))
    if is_read or any(column.form == "date" for column in own):
        return None
    texts = dict.fromkeys(text for part in parts for text in factorize(part)[1].tolist() if text)
    column = Column(name, "category", tuple(texts), has_null_marks=own[0].has_null_marks)
    return column, np.concatenate([column.read(part) for part in parts])
