"""Columns of structs, maps and lists, or of JSON text that holds them, as plain columns.

| a column ``x`` of | gives |
|---|---|
| structs, or maps with few keys | ``x.key`` for each key |
| numeric lists of one length | the coordinates ``x[0]``, ``x[1]``... of an embedding |
| other lists and maps | ``x.length``; ``x.item``, picked by the list's hash; for numbers, ``x.min`` and ``x.max`` |
"""

import json
import zlib
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from mlw_plugins.sources.images import are_images
from mlw_plugins.sources.limits import check_columns, check_depth
from mlw_plugins.sources.names import match_columns

Spread = tuple[str, str, tuple[str, ...]]  # A column, its kind, and the ends of its parts' names.

_GLANCED_ROWS = 200
_MOST_FIELDS = 200
_FEW_TEXTS = 12  # So few JSON texts are a category's levels, for which a filter can be written.
_CONTAINERS = dict, list, tuple, set, frozenset, np.ndarray


def fit_spreads(
    tables: Sequence[pd.DataFrame], is_wanted: Callable[[str], bool]
) -> tuple[list[pd.DataFrame], tuple[Spread, ...]]:
    """The tables with plain columns, and how they came about. It is decided from all their rows together."""
    spreads: list[Spread] = []
    names = [str(name) for table in tables for name, kind in table.dtypes.items() if _may_nest(kind)]
    waiting = dict.fromkeys(names, 0) if all(table.columns.is_unique for table in tables) else {}
    while waiting:
        depth = waiting.pop(name := next(iter(waiting)))
        parts = [table[label] for table in tables if (label := match_columns(table, [name])[0]) is not None]
        if is_wanted(name) and (found := _spread_of(name, parts)):
            check_depth(depth + 1, f"Column {name.partition('.')[0]!r}")
            spreads.append(found)
            tables = [spread(table, [found]) for table in tables]
            check_columns(tables[0].shape[1], "The table")
            waiting |= {name + end: depth + 1 for end in found[2] if found[1] != "embedding"}
    return list(tables), tuple(spreads)


def spread(table: pd.DataFrame, spreads: Sequence[Spread]) -> pd.DataFrame:
    """Each column's parts take its place."""
    for name, kind, ends in spreads:
        if (label := match_columns(table, [name])[0]) is not None:
            values = list(map(container, table[label].tolist()))
            parts = _coordinates(values, len(ends)) if kind == "embedding" else _parts(values, kind, ends)
            parts, at = parts.set_axis([name + end for end in ends], axis=1), table.columns.get_loc(label)
            attrs, pieces = table.attrs, [table.iloc[:, :at], parts.set_axis(table.index), table.iloc[:, at + 1 :]]
            table = pd.concat(pieces, axis=1)
            table.attrs = attrs
    return table


def is_map(dicts: Sequence[Mapping[Any, Any]]) -> bool:
    """Whether their keys are data, such as ids: there are none, or many of which most rows have few."""
    n_keys = len({key for own in dicts for key in own})
    return not n_keys or n_keys > max(_MOST_FIELDS, 2 * sum(map(len, dicts)) / len(dicts))


def whole_of(coordinate: str) -> str:
    """The column of embeddings that has it, if any."""
    return coordinate.rpartition("[")[0] if coordinate.endswith("]") else ""


def is_part(name: Hashable, whole: Hashable) -> bool:
    return str(name).startswith((f"{whole}.", f"{whole}["))


def container(cell: Any) -> Any:
    """A dict, a list or an array of numbers, if it is or spells one. pandas gives Arrow's maps as lists of pairs."""
    if isinstance(cell, str) and cell[:1] in "{[":
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
    if isinstance(cell, np.ndarray) and not (cell.ndim == 1 and cell.dtype.kind in "iuf"):
        cell = cell.tolist()
    if isinstance(cell, list) and cell and all(type(pair) is tuple and len(pair) == 2 for pair in cell):
        cell = dict(cell) if len({str(key) for key, _ in cell}) == len(cell) else cell
    if isinstance(cell, Mapping):
        return {str(key): value for key, value in cell.items()}
    return sorted(cell, key=_text) if isinstance(cell, set | frozenset) else list(cell) if type(cell) is tuple else cell


def _may_nest(kind: Any) -> bool:
    return kind.kind in "OU" and not isinstance(kind, pd.CategoricalDtype)


def _spread_of(name: str, parts: Sequence[pd.Series]) -> Spread | None:
    head = [cell for part in parts if _may_nest(part.dtype) for cell in part.dropna().iloc[:_GLANCED_ROWS].tolist()]
    if 2 * sum(isinstance(container(cell), _CONTAINERS) for cell in head) <= len(head) or are_images(head):
        return None
    cells = [cell for part in parts for cell in part.dropna().tolist()]
    if all(isinstance(cell, str) for cell in cells) and len({*map(_text, map(container, {*cells}))}) <= _FEW_TEXTS:
        return None
    values = [own for own in map(container, cells) if isinstance(own, _CONTAINERS)]
    if 2 * len(dicts := [own for own in values if isinstance(own, dict)]) > len(values) and not is_map(dicts):
        return name, "struct", tuple(f".{key}" for key in sorted({key for own in dicts for key in own}))
    are_numbers = all(
        isinstance(own, np.ndarray) or all(map(_is_number, own)) for own in islice(values, 10 * _GLANCED_ROWS)
    )
    if are_numbers and len({*map(len, values)}) == 1 and len(values[0]) > 1:
        return name, "embedding", tuple(f"[{at}]" for at in range(len(values[0])))
    return name, "list", (".length", ".item", *(".min", ".max") * are_numbers)


def _is_number(item: Any) -> bool:
    return item is None or (isinstance(item, Real | Decimal) and not isinstance(item, bool))


def _coordinates(values: Sequence[Any], width: int) -> pd.DataFrame:
    """A cell of any other length is all gaps."""
    is_single = any(getattr(own, "dtype", None) == np.float32 for own in values[:_GLANCED_ROWS])
    rows = np.full((len(values), width), np.nan, np.float32 if is_single else np.float64)
    for at, own in enumerate(values):
        if isinstance(own, list | np.ndarray) and len(own) == width:
            with suppress(ValueError, TypeError, OverflowError):
                rows[at] = own
    return pd.DataFrame(rows)


def _parts(values: Sequence[Any], kind: str, ends: Sequence[str]) -> pd.DataFrame:
    if kind == "struct":
        rows = [[own.get(end[1:]) for end in ends] if isinstance(own, dict) else [None] * len(ends) for own in values]
    else:
        rows = [[*islice(_of_list(own), len(ends))] for own in values]
    columns = (np.fromiter((row[at] for row in rows), object, len(rows)) for at in range(len(ends)))
    return pd.DataFrame({at: pd.Series(own, dtype=object).infer_objects() for at, own in enumerate(columns)})


def _of_list(items: Any) -> Iterator[Any]:
    if isinstance(items, dict):
        items = [{"key": key, "value": items[key]} for key in sorted(items)]
    items = items.tolist() if isinstance(items, np.ndarray) else items
    yield len(items) if isinstance(items, list) else None
    items = items if isinstance(items, list) else []
    yield items[zlib.crc32(_text(items).encode(errors="replace")) % len(items)] if items else None
    numbers = [item for item in items if item is not None and _is_number(item) and item == item]
    yield from (min(numbers, default=None), max(numbers, default=None))


def _text(value: Any, depth: int = 0) -> str:
    """The same from every source, though one rounds its numbers or lists a struct's null fields."""
    check_depth(depth, "A cell")
    value = value if isinstance(value, str) else container(value)
    if isinstance(value, dict):
        return repr([(key, own) for key in sorted(value) if (own := _text(value[key], depth + 1))])
    if isinstance(value, list | np.ndarray):
        return ",".join(_text(item, depth + 1) for item in value)
    if value is None or value != value:
        return ""
    return f"{float(value):.5g}" if _is_number(value) and abs(value) < 1e300 else str(value)
