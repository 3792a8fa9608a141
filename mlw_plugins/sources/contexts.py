"""The cells that ``given`` names: columns, or parts of a time such as its weekday."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mlw_plugins.common.errors import InputError, input_error
from mlw_plugins.common.words import quoted
from mlw_plugins.runtime.workers import steps
from mlw_plugins.sources.base import as_raw, dense
from mlw_plugins.sources.names import check_unique_names, find_columns, match_columns
from mlw_plugins.sources.samples import Sample
from mlw_plugins.sources.spelling import are_dates
from mlw_plugins.sources.windows.times import read_times

TIME_PARTS = ("year", "quarter", "month", "week", "day", "weekday", "hour")
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_GLANCED_ROWS = 50
_ARRAY_CELLS = 2**22


def are_names(given: Any) -> bool:
    """Whether ``given`` names columns, as opposed to holding each row's context."""
    return isinstance(given, tuple) and all(map(np.isscalar, given))


def needs_times(sample: Sample, names: Sequence[Hashable]) -> bool:
    """Whether any name is a bare part of a time, and not a column."""
    labels = match_columns(getattr(sample.first_row(), "columns", ()), names)
    return any(label is None and str(name).lower() in TIME_PARTS for name, label in zip(names, labels, strict=True))


def context_cells(sample: Sample, given: Any, times: pd.Index | None = None) -> tuple[pd.DataFrame, list[Hashable]]:
    """Return a column for each context, and the sample's columns of times from which some were taken.

    A bare part of a time, such as "hour", is a part of ``times``, or else of the sample's only column of times.
    """
    if not are_names(given):
        return _as_table(given, sample), []
    head = sample.given.take(np.arange(min(sample.n_rows, _GLANCED_ROWS)))
    if not isinstance(head, pd.DataFrame):
        return _array_columns(sample, given, head), []
    cells: dict[str, Any] = {}
    clocks: list[Hashable] = []
    for name, label in zip(given, match_columns(head, given), strict=True):
        column, _, part = str(name).rpartition(".")
        if label is not None or part.lower() not in TIME_PARTS:
            cells[str(name)] = sample.columns([name], "given").iloc[:, 0].array
            continue
        own = times if not column and isinstance(times, pd.DatetimeIndex) else None
        if own is None and (clock := column or _only_clock(sample, head, str(name))) is not None:
            own = read_times(sample.columns([clock], "given").iloc[:, 0].reset_index(drop=True), None, None, False)[0]
            clocks.append(clock)
        cells[str(name)] = _time_part(sample.given.raw.index if own is None else own, part.lower(), str(name))  # type: ignore[attr-defined]
    return pd.DataFrame(cells), clocks


def _as_table(values: Any, sample: Sample) -> pd.DataFrame:
    raw = as_raw(values, "given")
    if isinstance(raw, pd.Series):
        raw = raw.to_frame("context" if raw.name is None else raw.name)
    elif not isinstance(raw, pd.DataFrame):
        array = dense(raw)
        array = array.reshape(len(array), -1) if array.size else array.reshape(0, 1)
        names = ["context"] if array.shape[1] == 1 else [f"context {at}" for at in range(array.shape[1])]
        raw = pd.DataFrame(array, columns=names)
    if len(raw) != sample.n_rows or not raw.shape[1]:
        cause = f"The contexts have shape {raw.shape} for the {sample.n_rows} rows of {sample.name}."
        raise InputError(f"{cause} Give one context a row.")
    check_unique_names(raw, "the contexts")
    return raw.set_axis(list(map(str, raw.columns)), axis=1).reset_index(drop=True)


def _array_columns(sample: Sample, names: Sequence[Hashable], head: Any) -> pd.DataFrame:
    if np.ndim(head) != 2 or isinstance(head, list):
        raise input_error(
            f"{sample.name.capitalize()} has no columns to take a context from.",
            "Pass a table[[, or pass each row's context in {given}]].",
        )
    places = find_columns(pd.DataFrame(columns=range(head.shape[1])), names, sample.name)
    parts = steps(sample.n_rows, max(1, _ARRAY_CELLS // head.shape[1]))
    values = np.concatenate([dense(sample.given.piece(part.start, part.stop)()[:, places]) for part in parts])
    return pd.DataFrame(values, columns=list(map(str, names)))


def _only_clock(sample: Sample, head: pd.DataFrame, part: str) -> Hashable | None:
    """None stands for the index."""
    clocks = [label for label in head if _holds_times(head[label])]
    if len(clocks) == 1:
        return clocks[0]
    if not clocks and isinstance(head.index, pd.DatetimeIndex) and hasattr(sample.given, "raw"):
        return None
    found = f"several columns of times ({quoted(clocks)})" if clocks else "no column of times"
    cause = f"There is no column {part!r} in {sample.name}, which has {found}."
    raise input_error(cause, "Name the column and its part, as in {given=}.", given=[f"{[*clocks, 'time'][0]}.{part}"])


def _holds_times(cells: pd.Series) -> bool:
    texts = np.array([cell for cell in cells.dropna().tolist() if not isinstance(cell, int | float)], dtype=object)
    return cells.dtype.kind == "M" or (len(texts) > 0 and are_dates(np.array([str(text) for text in texts])))


def _time_part(times: pd.Index, part: str, name: str) -> pd.Categorical:
    if not isinstance(times, pd.DatetimeIndex):
        raise input_error(
            f"{name!r} is a part of plain numbers, which have no calendar.",
            "Add that part to the table as a column, and name it in {given}.",
        )
    if part == "weekday":
        return pd.Categorical.from_codes(np.nan_to_num(times.day_of_week, nan=-1).astype(np.int64), _WEEKDAYS)
    return pd.Categorical(pd.array(times.isocalendar().week if part == "week" else getattr(times, part), "Int64"))
