"""Finding columns by name."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import Any

import pandas as pd

from mlw_plugins.common.errors import InputError
from mlw_plugins.common.words import quoted
from mlw_plugins.sources.spelling import folded


def match_columns(table: Iterable[Hashable], names: Collection[Hashable]) -> list[Hashable | None]:
    """The table's label for each name: spelt the same or, failing that, differing only by case or outer spaces."""
    exact = {str(label): label for label in table}
    wanted = set(map(str, names))
    if wanted <= exact.keys():
        return [exact[str(name)] for name in names]
    loose: dict[str, list[Hashable]] = {}
    for text, label in exact.items():
        if text not in wanted:  # Or "a" would stand in for both "a" and "A".
            loose.setdefault(folded(text), []).append(label)
    unambiguous = {key: labels[0] for key, labels in loose.items() if len(labels) == 1}
    return [exact.get(str(name), unambiguous.get(folded(str(name)))) for name in names]


def match_names(names: Collection[Any], labels: Iterable[Any]) -> dict[Any, Any]:
    """Return each name that is among the labels, whatever its case and spacing, with its label."""
    return {name: label for name, label in zip(names, match_columns(labels, names), strict=True) if label is not None}


def align_columns(table: pd.DataFrame, names: Collection[Hashable]) -> pd.DataFrame:
    """Return the table with each column that matches one of ``names`` spelt as it is there."""
    return table.rename(columns={label: name for name, label in match_names(names, table).items()})


def find_columns(table: pd.DataFrame, names: Sequence[Hashable], where: str) -> list[Hashable]:
    """Like ``match_columns``, but every name must be there."""
    check_unique_names(table, where)
    labels = match_columns(table, names)
    if absent := [name for name, label in zip(names, labels, strict=True) if label is None]:
        raise InputError(f"No column {quoted(absent)} in {where}. Choose among {quoted(table.columns, 20)}.")
    return labels


def check_unique_names(labels: Iterable[Hashable], where: str, cure: str = "Rename or drop the repeats.") -> None:
    """A table gives its columns' labels."""
    if repeated := [name for name, count in Counter(map(str, labels)).items() if count > 1]:
        raise InputError(f"More than one column is named {quoted(repeated)} in {where}. {cure}")
