"""A walk's windows, and their rows once they are needed."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from mlw_plugins.common.errors import InputError
from mlw_plugins.results.landmark import Landmark
from mlw_plugins.sources.base import Raw, Source, select
from mlw_plugins.sources.samples import Sample, open_sample
from mlw_plugins.sources.windows.cutting import Cut

_MANY_TIMES = 20


class ExpiredError(InputError):
    """The source no longer has rows that it once had."""


@dataclass(frozen=True, eq=False)
class Span:
    """A window before its rows are read. ``name`` is a whole number that grows with time; a label can occur twice."""

    name: str
    label: str
    start: Any
    end: Any
    n_rows: int
    checksum: int = 0
    is_closed: bool = False  # What is stored of it stands, since its rows have expired or are not checked again.
    positions: np.ndarray = field(default_factory=lambda: np.zeros(0, dtype=np.intp))


@dataclass(frozen=True, eq=False)
class Batch:
    """Rows in time order, with the keywords that carry their groups and contexts."""

    rows: Raw | Source
    labels: dict[str, Any]
    preprocess: Callable[[Any], Any] | None = None
    is_series: bool = False  # Whether their own times set that order, as opposed to a date that they share.
    is_sample: bool = False  # Whether the window has more rows than these.
    _inside: WeakKeyDictionary[Landmark, np.ndarray] = field(default_factory=WeakKeyDictionary)

    def inside(self, landmark: Landmark) -> np.ndarray:
        """Whether each row lies in a region. ``preprocess`` may be a large model, so it is applied only once."""
        if landmark not in self._inside:
            reader = landmark._reader and replace(landmark._reader, preprocess=None)
            self._inside[landmark] = replace(landmark, _reader=reader).contains(self._features)
        return self._inside[landmark]

    @cached_property
    def _features(self) -> Any:
        return open_sample(self.rows, "the data", self.preprocess).features if self.preprocess else self.rows


@dataclass(frozen=True, eq=False)
class Side:
    """The data, or a separate reference: its rows, its windows, and what is known of each row."""

    sample: Sample
    cuts: Sequence[Cut] = ()
    groups: np.ndarray | None = None
    contexts: pd.DataFrame | None = None
    preprocess: Callable[[Any], Any] | None = None
    times: pd.Index | None = None

    def batch(self, positions: np.ndarray) -> Batch:
        """The rows in the order of ``positions``, so that blocks are consecutive in time."""
        ascending = np.sort(positions)
        rows = select(self.sample.given.take(ascending), np.searchsorted(ascending, positions))
        labels = {name: select(values, positions) for name, values in self._labels.items()}
        n_times = 0 if self.times is None else self.times[positions].nunique()
        return Batch(rows, labels, self.preprocess, n_times > min(len(positions) / 2, _MANY_TIMES))

    @cached_property
    def whole(self) -> Batch:
        """It is not loaded, as it may be too large to hold."""
        return Batch(self.sample.given, self._labels, self.preprocess)

    @property
    def _labels(self) -> dict[str, Any]:
        return {
            name: values for name, values in (("groups", self.groups), ("given", self.contexts)) if values is not None
        }


@dataclass
class Rows:
    """Each window's rows are fetched once, and held for as long as they are needed."""

    fetch: Callable[[Sequence[Span]], Sequence[Batch]]
    is_typed: bool = True  # Whether the source stores types, unlike CSV, where one word makes a whole column text.
    is_at_hand: bool = False  # Whether any window can be read again at little cost.
    _held: dict[str, Batch] = field(default_factory=dict)

    def read(self, *spans: Span) -> list[Batch]:
        if wanted := [span for span in spans if span.name not in self._held]:
            self._held |= {span.name: batch for span, batch in zip(wanted, self.fetch(wanted), strict=True)}
        return [self._held[span.name] for span in spans]

    def peek(self, span: Span) -> Batch:
        """Without holding them."""
        return self._held.get(span.name) or self.fetch([span])[0]

    def keep_only(self, names: Collection[str]) -> None:
        self._held = {name: batch for name, batch in self._held.items() if name in names}
