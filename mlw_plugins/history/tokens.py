"""From a block of rows to its tokens in every view."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mlw_plugins.encoding.columns import Column
from mlw_plugins.encoding.embedding.ngrams import Ngrams
from mlw_plugins.encoding.schema import ArraySchema, TableSchema
from mlw_plugins.encoding.spaces import cells_of, held_vectors
from mlw_plugins.history import cells
from mlw_plugins.history.fields import N_GROUPS, NUMBER_VIEWS, TEXT_VIEWS, Field, Tokens
from mlw_plugins.history.landmarks import N_DISTANCES, N_LANDMARKS, Landmarks
from mlw_plugins.runtime.workers import Workers, steps
from mlw_plugins.sources.base import Raw
from mlw_plugins.sources.names import match_columns
from mlw_plugins.sources.nested import whole_of
from mlw_plugins.sources.samples import Sample
from mlw_plugins.storage import checks
from mlw_plugins.storage.kinds import stored

_BLOCK_CELLS = 2**20


@stored("history/tokenizer")
@dataclass(frozen=True, eq=False)
class Tokenizer:
    """A *view* gives each row one token for each of its *members*: fields, pairs of fields, or sets of landmarks.

    ``pairs`` join two fields' groups. ``segmented`` join one field's groups with the form of another.
    """

    schema: ArraySchema | TableSchema  # Only for the rows' layout, and for columns of text, images or an embedding.
    fields: tuple[Field, ...]
    pairs: np.ndarray
    segmented: np.ndarray
    landmarks: tuple[Landmarks, ...]
    contexts: tuple[str, ...] = ()  # Fields that only serve in pairs.

    @cached_property
    def members(self) -> dict[str, np.ndarray]:
        """By view: each member's place among the fields or the landmarks, or a pair's two."""
        is_number = np.array([field.reader is not None for field in self.fields], dtype=bool)
        return {
            **dict.fromkeys(NUMBER_VIEWS, np.flatnonzero(is_number)),
            **dict.fromkeys(TEXT_VIEWS, np.flatnonzero(~is_number)),
            "pair": self.pairs,
            "segment": self.segmented,
            **dict.fromkeys(("landmark", "distance"), np.arange(len(self.landmarks))),
        }

    @cached_property
    def widths(self) -> dict[str, int]:
        """Each view's number of tokens."""
        own = {
            view: width or max((self.fields[at].n_values for at in self.members[view]), default=2)
            for view, width in (NUMBER_VIEWS | TEXT_VIEWS).items()
        }
        return own | {"pair": N_GROUPS**2, "segment": N_GROUPS**2, "landmark": 1 + N_LANDMARKS, "distance": N_DISTANCES}

    @cached_property
    def size(self) -> int:
        return sum(len(self.members[view]) * width for view, width in self.widths.items())

    @property
    def has_images(self) -> bool:
        return any(column.content == "image" for column in self.schema.columns)

    @property
    def has_model(self) -> bool:
        return any(_is_model(each.source) for each in self.landmarks)

    def split(self, counts: np.ndarray) -> dict[str, np.ndarray]:
        """Views of a flat array of all counts, each by member and token."""
        ends = np.cumsum([len(self.members[view]) * width for view, width in self.widths.items()])
        parts = zip(self.widths.items(), np.split(counts, ends[:-1]), strict=True)
        return {view: part.reshape(-1, width) for (view, width), part in parts}

    def names(self, view: str, member: int) -> tuple[str, ...]:
        """The columns that a member looks at."""
        if view in ("landmark", "distance"):
            return tuple(dict.fromkeys(whole_of(name) or name for name in self.landmarks[member].columns))
        return tuple(self.fields[at].name for at in np.atleast_1d(self.members[view][member]))

    def parts(self, n_rows: int) -> list[slice]:
        width = max(len(self.fields), 1, *(len(each.origin) for each in self.landmarks))
        return list(steps(n_rows, int(np.clip(_BLOCK_CELLS // width, 256, 65_536))))

    def embed(self, sample: Sample, workers: Workers) -> None:
        """Leave with the sample the vectors of each column that has a model."""
        for each in self.landmarks:
            if each.source is not None and not isinstance(each.source, Ngrams):
                assert isinstance(self.schema, TableSchema)
                held_vectors(sample, each.source, self.schema, self.column(each.columns[0]), workers)

    def block(self, sample: Sample, part: slice) -> "Block":
        """`embed` must have seen the sample."""
        held = {name: vectors[part] for name, vectors in sample.vectors.items()}
        return Block(self, sample.features.piece(part.start, part.stop)(), held)

    def blocks(self, sample: Sample, workers: Workers) -> Iterator["Block"]:
        self.embed(sample, workers)
        return (self.block(sample, part) for part in self.parts(sample.n_rows))

    def column(self, name: str) -> Column:
        return next(column for column in self.schema.columns if column.name == name)

    def _facts(self) -> checks.Facts:
        for name in ("pairs", "segmented"):
            pairs = getattr(self, name)
            yield (
                name,
                checks.is_array(pairs, np.int64, None, 2) and checks.are_indices(pairs.ravel(), len(self.fields)),
            )
        yield "fields", self.size <= checks.MOST_ITEMS


class Block:
    """Some rows, whose tokens are made when they are asked for. A column that the rows lack is all gaps."""

    def __init__(self, tokenizer: Tokenizer, raw: Raw, held: Mapping[str, np.ndarray]) -> None:
        self.tokenizer, self._held, schema = tokenizer, held, tokenizer.schema
        self._tokens: dict[int, Tokens] = {}
        self._nearest: dict[int, np.ndarray] = {}
        self._rows: Any = schema.as_table(raw) if isinstance(schema, TableSchema) else schema.read(raw)
        names = list(dict.fromkeys(column.name for column in schema.columns))
        labels = match_columns(self._rows, names) if isinstance(schema, TableSchema) else range(len(names))
        self._labels = dict(zip(names, labels, strict=True))

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def absent(self) -> list[str]:
        return [name for name, label in self._labels.items() if label is None]

    def cells(self, name: str) -> pd.Series | np.ndarray:
        if (label := self._labels[name]) is None:
            return pd.Series(np.full(len(self), None))
        return self._rows[label] if isinstance(self._rows, pd.DataFrame) else self._rows[:, label]

    def of_field(self, at: int) -> Tokens:
        if at not in self._tokens:
            field = self.tokenizer.fields[at]
            self._tokens[at] = field.tokens(self.cells(field.name))
        return self._tokens[at]

    def vectors(self, columns: tuple[str, ...], source: Any, is_raw: bool) -> np.ndarray:
        """What a set of `Landmarks` with these fields takes distances between."""
        tokenizer, schema = self.tokenizer, self.tokenizer.schema
        if source is None and not is_raw:
            places = {tokenizer.fields[at].name: at for at in tokenizer.members["range"].tolist()}
            ranges = np.array([self.of_field(places[name]).views[1] for name in columns]).T
            return np.where(ranges > 0, ranges, cells.N_RANGES // 2)
        if isinstance(schema, ArraySchema):
            return self._rows
        if source is None:
            return np.column_stack([Column(name).read(self.cells(name)) for name in columns])
        if not isinstance(source, Ngrams):
            return self._held[columns[0]]
        is_absent = self._labels[columns[0]] is None
        return source.vectors(
            [None] * len(self) if is_absent else cells_of(schema, tokenizer.column(columns[0]), self._rows)
        )

    def tokens(self, view: str, member: int) -> np.ndarray:
        at = self.tokenizer.members[view][member]
        if view in ("pair", "segment"):
            return self._code(at[0]) * np.uint16(N_GROUPS) + self._code(at[1], view == "segment")
        if view in ("landmark", "distance"):
            if member not in self._nearest:
                each = self.tokenizer.landmarks[member]
                self._nearest[member] = each.tokens(self.vectors(each.columns, each.source, each.is_raw))
            return self._nearest[member][int(view == "distance")]
        return self.of_field(at).views[[*NUMBER_VIEWS, *TEXT_VIEWS].index(view) % 4]

    @cached_property
    def codes(self) -> np.ndarray:
        """Each field's groups, and then each one's forms."""
        places = range(len(self.tokenizer.fields))
        return np.array([self._code(at, is_form) for is_form in (False, True) for at in places], np.uint8)

    def row_hashes(self) -> np.ndarray:
        """By row: of all its cells, and of those that are no ids or times, which a second load may give anew."""
        totals = np.zeros((2, len(self)), np.uint64)
        for at, field in enumerate(self.tokenizer.fields):
            cells.join_hashes(self.of_field(at).hashes, totals[int(field.is_bookkeeping)])
        for each in self.tokenizer.landmarks:
            if each.is_raw or _is_model(each.source):
                vectors = self.vectors(each.columns, each.source, each.is_raw)
                sums = np.nansum(vectors * np.sqrt(2.0 + np.arange(vectors.shape[1])), axis=1)
                cells.join_hashes(sums.view(np.uint64), totals[0])
        cells.join_hashes(totals[0], totals[1])
        return totals[::-1]

    def _code(self, at: int, is_form: bool = False) -> np.ndarray:
        field = self.tokenizer.fields[at]
        return (field.form if is_form else field.group)(self.of_field(at))


def _is_model(source: object) -> bool:
    return source is not None and not isinstance(source, Ngrams)
