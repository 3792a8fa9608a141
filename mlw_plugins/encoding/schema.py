"""Which columns are compared, and how a sample's rows read as a float64 matrix in the user's units."""

import math
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import pandas as pd

from mlw_plugins.common.errors import InputError, input_error, unknown_columns
from mlw_plugins.common.notes import joined, note
from mlw_plugins.common.words import quoted
from mlw_plugins.encoding.columns import OWN_COORDINATE_LEVELS, Column, form_column, holds_numbers, rounded
from mlw_plugins.encoding.contents import check_contents, stated_alone
from mlw_plugins.encoding.inference import infer_column
from mlw_plugins.encoding.precision import common_precision, narrowest_float
from mlw_plugins.sources.base import Raw, dense
from mlw_plugins.sources.names import check_unique_names, find_columns, match_columns, match_names
from mlw_plugins.sources.nested import Spread, fit_spreads, is_part, spread
from mlw_plugins.sources.spelling import SENTENCE, TOKEN
from mlw_plugins.storage import checks
from mlw_plugins.storage.kinds import stored

_MOST_CHECKED_CELLS = 2**17  # Among more columns, rounding in one is lost in the distances.


@stored("array-schema")
@dataclass(frozen=True)
class ArraySchema:
    """Numeric rows of one shape. ``kept`` are the flat positions that are compared, if not all are."""

    shape: tuple[int, ...]
    precision: str = "float64"
    kept: tuple[int, ...] | None = None
    is_embedding: bool = False

    @property
    def columns(self) -> tuple[Column, ...]:
        return _array_columns(self)

    def is_nested(self, name: str) -> bool:
        return False

    def read(self, raw: Raw) -> np.ndarray:
        values = dense(raw)
        if math.prod(values.shape[1:]) != math.prod(self.shape) or values.dtype.kind not in "biuf":
            raise InputError(
                f"The rows have shape {values.shape[1:]} and type {values.dtype}, where the reference has numbers "
                f"of shape {self.shape}. Pass rows like the reference's; one row is data[i : i + 1]."
            )
        values = values.reshape(len(values), math.prod(self.shape))
        return rounded(values if self.kept is None else values[:, self.kept], self.precision)

    def _facts(self) -> checks.Facts:
        yield "precision", checks.is_precision(self.precision)
        width = math.prod(map(int, self.shape))
        yield "shape", min(self.shape, default=1) > 0 and width <= checks.MOST_ITEMS
        yield "kept", self.kept is None or checks.are_indices(np.array(self.kept), width)


@lru_cache(maxsize=2)  # Naming every pixel takes longer than testing a small batch of images.
def _array_columns(schema: ArraySchema) -> tuple[Column, ...]:
    names = [",".join(map(str, index)) for index in np.ndindex(schema.shape or (1,))]
    kept, content = schema.kept or range(len(names)), "embedding" if schema.is_embedding else None
    return tuple(Column(names[at], precision=schema.precision, content=content) for at in kept)


@stored("table-schema")
@dataclass(frozen=True)
class TableSchema:
    """Named columns. ``layout`` names all the reference's columns, for rows that come without names."""

    columns: tuple[Column, ...]
    layout: tuple[str, ...]
    spreads: tuple[Spread, ...] = ()

    def as_table(self, raw: Raw) -> pd.DataFrame:
        return spread(_as_table(raw, self.layout), self.spreads)

    def is_nested(self, name: str) -> bool:
        """Whether it is a part of a column, which the user's table does not have by that name."""
        return any(is_part(name, whole) for whole, _, _ in self.spreads)

    def read(self, raw: Raw) -> np.ndarray:
        table = self.as_table(raw)
        find_columns(table, [column.name for column in self.columns if column.usual is None], "the rows")
        labels = match_columns(table, [column.name for column in self.columns])
        readings = np.empty((len(table), len(labels)))
        for at, (column, label) in enumerate(zip(self.columns, labels, strict=True)):
            readings[:, at] = column.usual if label is None else column.read(table[label])
        return readings


Schema = ArraySchema | TableSchema


@dataclass(frozen=True)
class Selection:
    """The user's choice of columns. ``set_aside`` serve another purpose, such as groups, and may be absent.

    ``contexts``, with their types, are read wherever both tables have them, but are not compared. ``contents`` are
    "text" and "image", where those can be compared; each of ``embedded`` has a model, and so needs a column.
    """

    columns: Sequence[Hashable] | None = None
    exclude: Sequence[Hashable] = ()
    column_types: Mapping[Hashable, str] | None = None
    set_aside: Sequence[Hashable] = ()
    contexts: Mapping[str, str] = field(default_factory=dict)
    contents: Collection[str] = ()
    embedded: Collection[str] = ()


def fit_schema(reference: Raw, current: Raw, selection: Selection, sampled: float) -> tuple[Schema, list[str]]:
    """Fit a schema to both samples' rows, or to the share ``sampled`` of them, and return it with its warnings."""
    tables = [part for part in (reference, current) if isinstance(part, pd.DataFrame)]
    if not (tables or selection.column_types or _has_long_integers(reference, current)):
        check_contents({}, [], selection.contents, selection.embedded)
        return _fit_array(reference, current, selection), []
    layout = tuple(map(str, tables[0].columns if tables else range(math.prod(reference.shape[1:]))))
    schema, warnings = _fit_table(_as_table(reference, layout), _as_table(current, layout), selection, sampled)
    if len(tables) == 1:
        warnings.insert(0, note("unnamed", "Only one sample has column names, so the columns are matched by position."))
    return schema, warnings


def _has_long_integers(*arrays: Raw) -> bool:
    """Whether integers that differ would be equal as floats."""
    if not all(isinstance(array, np.ndarray) and array.dtype in (np.int64, np.uint64) for array in arrays):
        return False
    if max(max(int(array.max(initial=0)), -int(array.min(initial=0))) for array in arrays) < 2**53:
        return False
    distinct = {value for array in arrays for value in np.unique(array).tolist()}
    return len(set(map(float, distinct))) < len(distinct)


def _as_table(raw: Raw, layout: tuple[str, ...]) -> pd.DataFrame:
    if isinstance(raw, pd.DataFrame):
        unnamed = isinstance(raw.columns, pd.RangeIndex) and len(raw.columns) == len(layout)
        return raw.set_axis(layout, axis=1) if unnamed and all(not name.isdigit() for name in layout) else raw
    values = dense(raw)
    if math.prod(values.shape[1:]) != len(layout):
        raise InputError(
            f"One sample has {len(layout)} columns and the other {math.prod(values.shape[1:])}. "
            "Pass two tables with column names, or give both the same columns in the same order."
        )
    return pd.DataFrame(values.reshape(len(values), len(layout)), columns=layout)


def _fit_array(reference: Raw, current: Raw, selection: Selection) -> ArraySchema:
    shape, other = reference.shape[1:], current.shape[1:]
    width = math.prod(shape)
    if width != math.prod(other) or (shape != other and min(len(shape), len(other)) > 1):
        raise InputError(
            f"Reference rows have shape {shape} ({width} columns) and current rows {other} "
            f"({math.prod(other)} columns). Give both samples the same columns."
        )
    kept = None
    if selection.columns is not None or selection.exclude or selection.contexts:
        positions = pd.DataFrame(columns=range(width))
        chosen = range(width) if selection.columns is None else find_columns(positions, selection.columns, "the arrays")
        excluded = find_columns(positions, selection.exclude, "the arrays")
        excluded += match_columns(positions, selection.contexts)
        kept = tuple(int(str(at)) for at in chosen if at not in excluded)
    if width == 0 or kept == ():
        raise InputError(
            "There is no usable column: the rows are empty or every column is excluded. Keep at least one."
        )
    dtypes = [reference.dtype, current.dtype]
    if (reference.shape[0] + current.shape[0]) * width > _MOST_CHECKED_CELLS:
        return ArraySchema(shape, narrowest_float(dtypes), kept)
    values = np.concatenate([ArraySchema(shape, kept=kept).read(part).ravel() for part in (reference, current)])
    return ArraySchema(shape, common_precision(dtypes, values), kept)


def _fit_table(
    reference: pd.DataFrame, current: pd.DataFrame, selection: Selection, sampled: float
) -> tuple[TableSchema, list[str]]:
    layout, types = tuple(map(str, reference.columns)), dict(selection.column_types or {})
    unused = [*selection.exclude, *selection.set_aside, *selection.contexts]
    unused += [name for name, kind in types.items() if kind != "embedding"]

    def is_wanted(name: str) -> bool:
        chosen = selection.columns is None or any(
            is_part(f"{a}.", b) for c in selection.columns for a, b in ((name, c), (c, name))
        )
        return chosen and not match_names([name], unused)

    (reference, current), spreads = fit_spreads([reference, current], is_wanted)
    types = {name: kind for name, kind in types.items() if not any(name == whole for whole, _, _ in spreads)}
    types |= {name + end: "embedding" for name, kind, ends in spreads if kind == "embedding" for end in ends}
    pairs = pair_columns(reference, current, selection)
    stated = dict(zip(match_columns(reference, list(types)), types.values(), strict=True))
    # A column that is only described may be in either sample, or in neither once preprocess has run.
    others = zip(types, match_columns(current, list(types)), strict=True)
    find_columns(reference, [n for n, match in others if match is None and n not in selection.set_aside], "the samples")
    columns, warnings, is_usable, is_alone = [], [], False, len(pairs) == 1
    if is_alone and len(selection.embedded) == 1 and not holds_numbers(reference[pairs[0][0]]):
        stated.setdefault(pairs[0][0], stated_alone(reference[pairs[0][0]], *selection.embedded))
    for label, match in pairs:
        parts = [reference[label], current[match]]
        is_named, contents = selection.columns is not None, selection.contents
        column, warning = infer_column(str(label), parts, stated.get(label), is_named, sampled, contents, is_alone)
        columns += [column, form_column(column.name, hex_length=column.hex_length)] if column.is_mixed else [column]
        warnings += [warning] if warning else []
        is_usable = is_usable or _is_informative(column, parts)
    check_contents({label: stated.get(label) for label, _ in pairs}, columns, selection.contents, selection.embedded)
    if not is_usable:
        raise InputError(joined(["There is no usable column.", *(warnings or ["Keep at least one."])]))
    pooled = [column.name for column in columns if column.has_many_levels]
    for name, kind in selection.contexts.items():
        if None not in (labels := [match_columns(table, [name])[0] for table in (reference, current)]):
            parts = [reference[labels[0]], current[labels[1]]]
            columns.append(infer_column(str(labels[0]), parts, kind, True, sampled)[0])
    if pooled:
        cause = "In distances, all but the {n} commonest levels are pooled in {names}."
        cure = "Only the fused method tests every level."
        warnings.append(note("pooled-levels", cause, cure, n=OWN_COORDINATE_LEVELS, names=quoted(pooled, 100)))
    return TableSchema(tuple(columns), layout, spreads), warnings


def _is_informative(column: Column, parts: Sequence[pd.Series]) -> bool:
    """Ids or text with one form and no gaps could only give "no drift", which would say nothing."""
    if column.rest != "form" or column.has_space or column.places:
        return True
    readings = np.concatenate([column.read(part) for part in parts])
    return len(np.unique(np.where(readings == SENTENCE, TOKEN, readings))) > 1


def pair_columns(
    reference: pd.DataFrame, current: pd.DataFrame, selection: Selection
) -> list[tuple[Hashable, Hashable]]:
    """The labels, in each sample, of the columns to compare."""
    check_unique_names(reference, "the reference")
    check_unique_names(current, "the current data")
    found = zip(match_columns(reference, selection.exclude), match_columns(current, selection.exclude), strict=True)
    if unknown := [name for name, labels in zip(selection.exclude, found, strict=True) if labels == (None, None)]:
        raise unknown_columns("exclude", quoted(unknown))

    def compared(table: pd.DataFrame, where: str) -> list[Hashable]:
        chosen = table.columns
        if selection.columns is not None:
            parts = (
                [name] if name in table else [own for own in table if is_part(own, name)] or [name]
                for name in selection.columns
            )
            chosen = find_columns(table, [name for own in parts for name in own], where)
        unused = set(match_columns(table, [*selection.exclude, *selection.set_aside, *selection.contexts]))
        return [label for label in dict.fromkeys(chosen) if label not in unused]

    labels, others = compared(reference, "the reference"), compared(current, "the current data")
    matches = match_columns(current, labels)
    paired = set(matches)
    unmatched = {
        "the reference": [label for label, match in zip(labels, matches, strict=True) if match is None],
        "the current data": [label for label in others if label not in paired],
    }
    if any(unmatched.values()):
        causes = "; ".join(f"{quoted(names)} only in {where}" for where, names in unmatched.items() if names)
        raise input_error(f"The samples' columns differ: {causes}.", "Rename them, or leave them out with {exclude}.")
    return list(zip(labels, matches, strict=True))
