"""The checks on a request's rows before they wait beside other requests' rows."""

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from mlw_mlserver.protocol import Rows
from mlw_plugins import InputError, Options, containers

_IMAGE_NAME = re.compile(r"(?i)\.(bmp|gif|jpe?g|png|p[pg]m|tiff?|webp)\s*$")


def example_of(reference: Any) -> Rows | None:
    """One row of a reference, in one of the forms that a request takes; None if the detector has no raw row."""
    head = [None] if reference is None else containers.take(reference, [0])
    if not isinstance(head, list):
        return head if isinstance(head, pd.DataFrame | pd.Series) else containers.dense(head)
    if head[0] is None or isinstance(head[0], str | bytes):
        return None if head[0] is None else head
    return pd.DataFrame(head) if isinstance(head[0], dict) else np.asarray(head)


def conformed(rows: Rows, example: Rows, options: Options) -> Rows:
    """The rows in the example's form, so that those of all requests can be joined."""
    if any(embedder.kind == "image" for embedder in options.embed):
        return _with_images(rows, example, options)
    if isinstance(example, pd.DataFrame):
        return _like_table(rows, example, options)
    if isinstance(example, pd.Series):
        return pd.Series(conformed(rows, example.to_numpy(), options), name=example.name)
    values = np.asarray(rows, dtype=object if isinstance(rows, list) else None)
    shape = () if isinstance(example, list) else example.shape[1:]
    sent = values.shape[1:]
    if math.prod(sent) != math.prod(shape) or (sent != shape and min(len(sent), len(shape)) > 1):
        wanted = ", ".join(map(str, ["rows", *shape]))
        raise InputError(f"The request has shape {list(values.shape)}. Send it with shape [{wanted}].")
    values = values.reshape(len(values), *shape)
    if isinstance(example, list):
        if values.dtype != object:
            raise InputError("The rows are numbers, and the reference's are text. Send them as BYTES.")
        return values.tolist()
    if example.dtype.kind not in "biuf":
        return values
    if values.dtype == object:
        values = _numbers(pd.Series(values.ravel()), "The input").to_numpy().reshape(values.shape)
    if options.preprocess is None:
        return values
    # JSON clients send every number as FP64, and a model behind preprocess needs the reference's type.
    with np.errstate(over="ignore", invalid="ignore"):
        cast = values.astype(example.dtype)
    return cast if example.dtype.kind == "f" or np.array_equal(cast, values) else values


def _with_images(rows: Rows, example: Rows, options: Options) -> Rows:
    """Images may have any size. A path is refused, or any client could have the server read its files."""
    if not isinstance(example, pd.DataFrame):
        rows = list(rows.iloc[:, 0] if isinstance(rows, pd.DataFrame) and rows.shape[1] == 1 else rows)
        _refuse_paths(rows, "The input", True)
        return rows
    if example.shape[1] == 1 and not isinstance(rows, pd.DataFrame):
        rows = pd.DataFrame(dict.fromkeys(example, np.fromiter(rows, dtype=object, count=len(rows))))
    table, types = _like_table(rows, example, options), options.column_types or {}
    stated = containers.match_names([name for name, kind in types.items() if kind == "image"], table).values()
    for name in example.columns.intersection(table.columns):
        cell = example[name].iloc[0]
        is_plain = example.shape[1] > 1 and isinstance(cell, str) and not _IMAGE_NAME.search(cell)
        if name not in containers.match_names(options.exclude, table).values():
            _refuse_paths(
                table[name], f"Column {name!r}", name in stated or (table[name].dtype.kind == "O" and not is_plain)
            )
    return table


def _refuse_paths(cells: Any, what: str, holds_images: bool) -> None:
    if any(isinstance(cell, str) and (holds_images or _IMAGE_NAME.search(cell)) for cell in cells):
        raise InputError(
            f"{what} has text where an image is expected, and the server opens no file that a request names. "
            "Send pixels, or each file's bytes with the content type base64."
        )


def check_preprocess(rows: Rows, preprocess: Callable[[Any], Any] | None) -> None:
    if preprocess is None:
        return
    try:
        preprocess(rows.copy())
    except Exception as error:
        raise InputError(
            f"The detector's preprocessing fails on these rows: {type(error).__name__}: {error}"
        ) from error


def _like_table(rows: Rows, example: pd.DataFrame, options: Options) -> pd.DataFrame:
    if not isinstance(rows, pd.DataFrame):
        values = np.asarray(rows, dtype=object if isinstance(rows, list) else None).reshape(len(rows), -1)
        if values.shape[1] != example.shape[1]:
            raise InputError(
                f"The rows have {values.shape[1]} columns, and the reference {example.shape[1]}. "
                "Send one input for each column, under its name."
            )
        rows = pd.DataFrame(values, columns=example.columns)
    # The options' names may be spelt otherwise than the columns, and a described column may be in requests alone.
    names = [*example, *(name for name in options.describe if not containers.match_names([name], example))]
    table = rows.rename(columns=containers.match_names(rows.columns, names))
    if table.columns.has_duplicates:
        raise InputError(f"Two inputs stand for column {table.columns[table.columns.duplicated()][0]!r}. Send one.")

    def labels(named: Any) -> set[Any]:
        return set(containers.match_names(named, dict.fromkeys([*table, *example])).values())

    windows = [options.usual_variation] if isinstance(options.usual_variation, str) else []
    model = options.model.columns if options.model else []
    late = [options.model.target] if options.model and options.model.target is not None else []
    optional = labels([*options.exclude, *options.describe, *windows, *late])
    groups = labels({options.groups} - {None})
    needed = labels(options.columns if options.columns and options.preprocess is None else example.columns)
    # A part of a time, such as "ordered_at.hour", needs its column.
    contexts = labels([*options.given, *(str(name).rpartition(".")[0] for name in options.given)])
    needed = needed - optional | groups | contexts | labels(model) - labels(late)
    if absent := [str(name) for name in example if name in needed and name not in table]:
        raise InputError(f"The request lacks {', '.join(map(repr, absent))}. Send every column that is compared.")
    if not options.columns and (extra := [name for name in table if name not in example and name not in optional]):
        raise InputError(f"The reference has no column {', '.join(map(repr, extra))}. Leave it out.")
    for name in example.columns.intersection(table.columns):
        if name in groups and table[name].isna().any():
            raise InputError(f"Column {name!r} says which group a row is in, and has gaps. Fill them in.")
        if name in needed:
            table[name] = _like_column(table[name], example[name].dtype, f"Column {name!r}")
    return table


def _like_column(cells: pd.Series, dtype: Any, what: str) -> pd.Series:
    if dtype.kind == "M":
        times = pd.to_datetime(cells.astype(object), utc=True, format="ISO8601", errors="coerce")
        _check_read(cells, times, f"{what} holds times in the reference", "Send them as text, such as 2024-02-01T12:00")
        return times
    return _numbers(cells, what) if dtype.kind in "biuf" else cells


def _numbers(cells: pd.Series, what: str) -> pd.Series:
    # pandas' parser crashes the process on text such as 4e3000000000a1f7.
    is_unsafe = cells.astype(str).str.contains(r"(?i)e[-+]?\d{4}") & (cells.dtype.kind not in "biuf")
    numbers = pd.to_numeric(cells.mask(is_unsafe), errors="coerce")
    _check_read(cells, numbers, f"{what} holds numbers in the reference", "Send numbers, with null for a missing one")
    return numbers


def _check_read(cells: pd.Series, read: pd.Series, expectation: str, cure: str) -> None:
    if n_bad := int((read.isna() & cells.notna()).sum()):
        raise InputError(f"{expectation}, but {n_bad} of the request's values are not. {cure}.")
