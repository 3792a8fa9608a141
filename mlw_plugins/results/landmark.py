"""One of the user's rows, and the region that it stands for."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from typing import Any, TypeVar

import numpy as np

from mlw_plugins.common.errors import InputError
from mlw_plugins.common.plain import to_plain
from mlw_plugins.common.words import printable
from mlw_plugins.encoding.rows import Reader
from mlw_plugins.explain.basis import Basis
from mlw_plugins.explain.closest import ClosestRule
from mlw_plugins.explain.described import Described
from mlw_plugins.explain.examples import Example
from mlw_plugins.explain.features import Feature
from mlw_plugins.explain.filters.filter import Filter
from mlw_plugins.explain.regions import Ball, NewLevels, Region, Rule, suits
from mlw_plugins.history.marks import Mark, TokenReader
from mlw_plugins.present.examples import phrases_sentence
from mlw_plugins.present.findings import describe_landmark
from mlw_plugins.present.impact import cost_sentences
from mlw_plugins.sources.dask import from_dask
from mlw_plugins.storage import checks, load_as, save
from mlw_plugins.storage.kinds import stored

_LARGEST_LISTED_ROW, _LARGEST_LISTED_BYTES = 4096, 64
NOT_EXPLAINED = (
    "This result has no regions or scores, because it was made with explain=False, or kept by a job with "
    "include_values=False. Leave that option out."
)
_NO_FILTER = Filter(
    obstacle="This region has no filter: it was made with explain=False or include_values=False, or by release 0.1."
)

Saved = TypeVar("Saved")


def _listed(row: Any) -> Any:
    if isinstance(row, dict):
        return {name: None if getattr(cell, "ndim", 0) > 1 else _listed(cell) for name, cell in row.items()}
    is_large = isinstance(row, np.ndarray) and row.size > _LARGEST_LISTED_ROW
    return None if is_large or (isinstance(row, bytes) and len(row) > _LARGEST_LISTED_BYTES) else row


class Saveable:
    def save(self, path: str | os.PathLike[str], *, include_values: bool = False) -> None:
        """Write this and its regions to one file, as `mlw_plugins.save` does."""
        save(self, path, include_values=include_values)

    @classmethod
    def load(cls: type[Saved], path: str | os.PathLike[str], **functions: Any) -> Saved:
        """Read one that was saved. Functions are not stored, so pass ``preprocess`` or a callable ``kernel`` again."""
        return load_as(cls, path, **functions)


@stored("landmark")
@dataclass(frozen=True, eq=False, kw_only=True)
class Landmark(Saveable):
    """One of the user's rows, and the region around it. With ``explain=False`` the region's fields are empty.

    Attributes
    ----------
    sample, position, row_id, row
        "reference" or "current"; the row's position there; its index label; and its values, as a dict
        for a table. The last two are None with ``include_values=False``.
    score
        The method's own measure or, for a finding, the region's log likelihood ratio.
    direction
        "over" or "under": the current data has more, or fewer, rows like this one.
    p_value
        For the difference between the two shares, adjusted for the search over all regions, and never
        below the result's.
    reference_share, current_share
        The share of each sample that lies in the region. With ``given``, the reference is weighted to the current
        mix of contexts, and rows with no counterpart do not count.
    usual_range
        With ``usual_variation``, its least and its greatest share of the latest windows, bar any wild one.
    impact, performance
        With a ``model``: a finding's part of the change in the metric; and the metric on its reference rows and on its
        current ones, or None where it has no value. Without labels, the current one is an estimate.
    features
        What sets the region apart, the most telling first. For a finding, only columns that changed.
    rule
        The region in words, if up to three columns define it; None if it is a ball in all of them.
    closest_rule
        For a ball in a table, the `ClosestRule`, with its precision and recall.
    examples, phrases
        For text or images: this row and a few varied others of the region, each an `Example`; and the words that
        set the region's texts apart, the most telling first.
    notes
        Sentences on what the region alone does not show: that a column's gaps gave way to one value, or the reverse.
    described
        The ``describe`` columns inside and outside the region.
    reference_neighbours, current_neighbours
        The positions of the nearest rows in each sample.
    map_point
        The row's place in the result's ``projection``.
    """

    sample: str
    position: int
    row_id: Any
    score: float
    direction: str
    p_value: float | None = None
    reference_share: float | None = None
    current_share: float | None = None
    usual_range: tuple[float, float] | None = field(default=None, repr=False)
    impact: float | None = field(default=None, repr=False)
    performance: tuple[float | None, float | None] | None = field(default=None, repr=False)
    rule: str | None = None
    closest_rule: ClosestRule | None = field(default=None, repr=False)
    features: list[Feature] = field(default_factory=list, repr=False)
    examples: list[Example] = field(default_factory=list, repr=False)
    phrases: list[str] = field(default_factory=list, repr=False)
    notes: list[str] = field(default_factory=list, repr=False)
    described: list[Described] = field(default_factory=list, repr=False)
    row: Any = field(default=None, repr=False)
    reference_neighbours: list[int] = field(default_factory=list, repr=False)
    current_neighbours: list[int] = field(default_factory=list, repr=False)
    map_point: tuple[float, float] | None = field(default=None, repr=False)
    _basis: Basis = field(default=Basis(), repr=False)
    _shows_errors: bool = field(default=False, repr=False)  # As opposed to drift.
    _region: Region | Mark | None = field(default=None, repr=False)
    _filter: Filter | None = field(default=None, repr=False)
    _reader: Reader | TokenReader | None = field(default=None, repr=False)

    def contains(self, rows: Any) -> np.ndarray:
        """Whether each row lies in the region. The rows may be either sample, or new data of the same form."""
        if self._region is None or self._reader is None:
            raise InputError(NOT_EXPLAINED)
        blocks: Iterable[Any] = self._reader.blocks(from_dask(rows, None))
        return np.concatenate([np.zeros(0, dtype=bool), *map(self._region.members, blocks)])

    @property
    def _row_score(self) -> float:
        """For a row in its region: how much of the region's larger share is the difference."""
        before, now = self.reference_share or 0.0, self.current_share or 0.0
        return abs(now - before) / ((now + before) or 1)

    def to_sql(self, dialect: str | None = None) -> str:
        """A condition for SQL's ``WHERE`` that selects the rule's rows or, for a ball, those of its `closest_rule`.

        ``dialect`` is one of sqlglot's, such as "postgres", "spark" or "bigquery". By default it is that of the
        current data's database or, for a file or a DataFrame, SQL that DuckDB, SQLite and PostgreSQL all run.
        """
        return self._usable_filter().sql(dialect)

    def to_query(self) -> str:
        """The same condition as `to_sql` gives, for `pandas.DataFrame.query`."""
        return self._usable_filter().query()

    def _usable_filter(self) -> Filter:
        found = self._filter or _NO_FILTER
        if found.obstacle:
            raise InputError(f"{found.obstacle} Use contains(rows) to select its rows.")
        return found

    def summary(self) -> str:
        """The region and its shares, its phrases, and what it costs a model."""
        return " ".join(
            filter(None, [describe_landmark(self), printable(phrases_sentence(self.phrases)), *cost_sentences(self)])
        )

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON values. A row of more than 4,096 numbers is left out, and so is an image in a cell."""
        values = {item.name: getattr(self, item.name) for item in fields(self) if not item.name.startswith("_")}
        values |= {"row": _listed(self.row), "examples": [example.to_dict() for example in self.examples]}
        return to_plain(values | self._filters())

    def _filters(self) -> dict[str, str | None]:
        filters: dict[str, str | None] = {}
        for name, write in (("sql", self.to_sql), ("query", self.to_query)):
            filters[name] = None
            with suppress(InputError):
                filters[name] = write()
        return filters

    def _facts(self) -> checks.Facts:
        yield "sample", self.sample in ("reference", "current")
        yield "direction", self.direction in ("over", "under")
        yield "position", self.position >= 0
        yield from checks.shares(self, "p_value", "reference_share", "current_share")
        match self._region, self._reader:
            case Mark() as mark, TokenReader(tokenizer):
                yield "region", mark.suits(tokenizer)
            case Ball() | Rule() | NewLevels() as region, Reader(encoder):
                yield "region", suits(region, encoder)
            case _:
                yield "region", self._region is None or self._reader is None
        yield "summary", self.summary()  # It fails unless the optional fields come in the sets that words need.

    def _withholds_values(self) -> bool:
        return self._region is not None and self.row is None and self.row_id is None

    def _without_values(self) -> "Landmark":
        return replace(self, _region=None, _reader=None)
