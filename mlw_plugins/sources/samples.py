"""A sample as the user gave it, beside the features on which it is compared."""

import os
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mlw_plugins.common.errors import InputError
from mlw_plugins.common.notes import Setting, note
from mlw_plugins.sources.base import InMemory, Mapped, Raw, Source, as_features, as_raw, count_rows
from mlw_plugins.sources.files import open_file
from mlw_plugins.sources.images import image_table
from mlw_plugins.sources.names import find_columns, match_names
from mlw_plugins.sources.nested import fit_spreads, is_part
from mlw_plugins.sources.notation import notations_of, read_alike
from mlw_plugins.sources.readers.lakes import is_lake
from mlw_plugins.sources.spark import from_spark


@dataclass(frozen=True)
class Sample:
    name: str
    given: Source
    features: Source
    vectors: dict[str, np.ndarray] = field(default_factory=dict)  # By column, once a model has embedded it.

    @property
    def n_rows(self) -> int:
        return self.given.n_rows

    def first_row(self) -> Raw:
        """A batch of one row as the user gave it, which shows the container and its columns."""
        return self.given.take(np.arange(1))

    def like(self, *others: "Sample") -> "Sample":
        """With the dates and numbers that its file leaves open read as the others' files settle them."""
        known = {name: own for other in others for name, own in notations_of(getattr(other.given, "raw", None)).items()}
        if not (known and isinstance(self.given, InMemory) and isinstance(self.features, InMemory)):
            return self
        given = InMemory(read_alike(self.given.raw, known))
        return replace(self, given=given, features=given if self.features.raw is self.given.raw else self.features)

    def columns(self, names: Sequence[Hashable], option: str, *, optional: bool = False) -> pd.DataFrame:
        """Whole columns of the user's table, under the names by which ``option`` asked for them."""
        head = self.first_row()
        if not isinstance(head, pd.DataFrame):
            cause = "{option} names columns, but {name} is not a table."
            raise InputError(
                note("not-a-table", cause, "Pass a DataFrame.", option=Setting(option, None), name=self.name)
            )
        wholes = [own for own in head if any(is_part(name, own) and name not in head for name in names)]
        if wholes:  # Fields of a struct.
            (table,), _ = fit_spreads([self.given.columns([*{*wholes, *match_names(names, head).values()}])], bool)
            names = list(match_names(names, table)) if optional else names
            return table[find_columns(table, names, self.name)].set_axis(list(names), axis=1)
        if optional:  # Targets often arrive later than the rows that they belong to.
            names = list(match_names(names, head))
        return self.given.columns(find_columns(head, names, self.name)).set_axis(list(names), axis=1)


def open_sample(
    data: Any, name: str, preprocess: Callable[[Any], Any] | None, *, allow_empty: bool = False, images: bool = False
) -> Sample:
    """Check a sample and, if it is in memory, preprocess it once. With ``images``, pixels do not become columns."""
    if data is None:
        raise InputError(f"{name.capitalize()} is None. Drift is a difference between two samples, so pass both.")
    if isinstance(data, str | os.PathLike) or is_lake(data):
        data = open_file(data)
    data = from_spark(data, name)
    given = data if isinstance(data, Source) else InMemory(as_raw(data, name))
    if not given.n_rows:
        if allow_empty:
            return Sample(name, given, given)
        raise InputError(f"{name.capitalize()} is empty. Pass at least one row, and preferably dozens.")
    prepare = partial(_prepare, name=name, preprocess=preprocess, images=images)
    if isinstance(given, InMemory):
        return Sample(name, given, InMemory(prepare(given.raw)))
    return Sample(name, given, Mapped(given, prepare))


def _prepare(raw: Raw, name: str, preprocess: Callable[[Any], Any] | None, images: bool) -> Raw:
    features = raw if preprocess is None else as_raw(preprocess(raw), "What preprocess returned")
    features = as_features(image_table(features) if images else features, name)
    if count_rows(features) != count_rows(raw):
        cause = f"{{preprocess:name}} turned {count_rows(raw)} rows of {name} into {count_rows(features)}."
        raise InputError(note("row-count", cause, "Return one row for each row, so that landmarks can point at yours."))
    return features
