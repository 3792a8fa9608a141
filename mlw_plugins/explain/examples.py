"""A region in the user's own terms: a few of its texts or images, and the phrases that set it apart."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mlw_plugins.common.errors import MissingExtraError
from mlw_plugins.compute.distances import squared_to
from mlw_plugins.encoding.own_embedding import listed_columns, original_contents
from mlw_plugins.encoding.rows import Rows
from mlw_plugins.encoding.spaces import text_of
from mlw_plugins.explain.phrases import telling_phrases
from mlw_plugins.explain.regions import Located, Topic, unpack_rows
from mlw_plugins.scans.pool import Pool
from mlw_plugins.sources.images import BadImageError, is_gap
from mlw_plugins.sources.names import match_columns
from mlw_plugins.sources.thumbnails import data_address, thumbnail
from mlw_plugins.storage import checks
from mlw_plugins.storage.kinds import stored

_MOST_EXAMPLES = {"text": 5, "image": 6}
_LONGEST_EXAMPLE = 300
_ELSEWHERE_ROWS = 2000
_CORE = 0.7  # The share of a region, nearest its middle, from which examples come. Strays lie at its edge.


@stored("example")
@dataclass(frozen=True, eq=False)
class Example:
    """A row of a region, with up to 300 characters of its ``text``, or a ``thumbnail`` as RGB bytes.

    ``path`` is the image's file, if it has one.
    """

    sample: str
    position: int
    text: str | None = None
    path: str | None = None
    thumbnail: np.ndarray | None = field(default=None, repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON values, with the thumbnail as the address of a PNG image: ``data:image/png;base64,…``."""
        return vars(self) | {"thumbnail": None if self.thumbnail is None else data_address(self.thumbnail)}

    def _facts(self) -> checks.Facts:
        yield "sample", self.sample in ("reference", "current")
        yield "thumbnail", self.thumbnail is None or checks.is_array(self.thumbnail, np.uint8, None, None, 3)


class Illustrator:
    """Reads the cells that are compared as text or images, or else those that the user's own embedding came from."""

    def __init__(self, pool: Pool, is_preprocessed: bool) -> None:
        encoder, samples = pool.source.encoder, pool.source.samples
        self._pool, self._elsewhere = pool, dict[Hashable, list[Any]]()
        self._spaces = {space.column: encoder.columns[space.column] for space in encoder.spaces}
        self._own: dict[Hashable, str] = {}
        if len(encoder.embedding) or (is_preprocessed and not self._spaces):
            listed = original_contents(samples)
            unseen = match_columns(listed, [column.name for column in self._spaces.values()])
            self._own = {name: kind for name, kind in listed.items() if name is None or name not in unseen}

    def illustrate(self, located: Located, row: Rows, inside: Rows) -> dict[str, Any]:
        """A `Landmark`'s ``examples``, of which its own ``row`` is the first, and its ``phrases``.

        Beside other columns, text counts only for a topic, or if some phrase is telling.
        """
        region, encoder = located.region, self._pool.source.encoder
        columns: list[tuple[Hashable, str, int | None]] = [
            (c.name, str(c.content), at) for at, c in self._spaces.items()
        ]
        columns += [(name, kind, None) for name, kind in self._own.items()]
        if isinstance(region, Topic):
            columns = [column for column in columns if column[2] == region.column]
        is_certain = isinstance(region, Topic) or encoder.is_only_vectors or (self._own and not len(encoder.used))
        for name, kind, at in columns:
            phrases = self._phrases(located, inside, name, at is None) if kind == "text" else []
            if is_certain or phrases or (at is None and len(columns) == 1 and name is None):
                block = encoder.vector_blocks.get(at, slice(None))
                ids = _varied(row, inside, block, _MOST_EXAMPLES[kind])
                cells = self._cells(ids, name, at is None)
                examples = [self._example(int(k), cell, kind) for k, cell in zip(ids, cells, strict=True)]
                if at is None and kind == "image" and all(e is None or e.thumbnail is None for e in examples):
                    continue  # Bytes or addresses that only looked like images.
                distinct = {_content(example): example for example in reversed(examples) if example}
                return {"phrases": phrases, "examples": [each for each in examples if each in distinct.values()]}
        return {}

    def _phrases(self, located: Located, inside: Rows, name: Hashable, is_original: bool) -> list[str]:
        pool = self._pool
        ids = pool.sketch.ids[:_ELSEWHERE_ROWS]
        if name not in self._elsewhere:
            self._elsewhere[name] = list(map(text_of, self._cells(ids, name, is_original)))
        is_inside = unpack_rows(located.bits, len(pool))[pool.places(ids)]
        elsewhere = [text for text, held in zip(self._elsewhere[name], is_inside, strict=True) if text and not held]
        texts = filter(None, map(text_of, self._cells(inside.ids, name, is_original)))
        return telling_phrases(list(texts), elsewhere)

    def _cells(self, ids: np.ndarray, name: Hashable, is_original: bool) -> list[Any]:
        """In the order of ``ids``; None where a sample lacks the column."""
        source, cells = self._pool.source, dict[int, Any]()
        for sample, first in zip(source.samples, (0, source.n_reference), strict=True):
            if not len(own := np.unique(ids[(ids >= first) & (ids < first + sample.n_rows)])):
                continue
            raw = (sample.given if is_original else sample.features).take(own - first)
            columns: Any = listed_columns(raw) if is_original else source.encoder.schema.as_table(raw)  # type: ignore[union-attr]
            if name is None or (label := match_columns(columns, [name])[0]) is not None:
                cells |= zip(own.tolist(), columns.get(None if name is None else label, ()), strict=False)
        return [cells.get(k) for k in ids.tolist()]

    def _example(self, row_id: int, cell: Any, kind: str) -> Example | None:
        n_reference = self._pool.source.n_reference
        place = ("reference", row_id) if row_id < n_reference else ("current", row_id - n_reference)
        if is_gap(cell):
            return None
        if kind == "text":
            text = " ".join((text_of(cell) or "").split())
            return Example(*place, text if len(text) <= _LONGEST_EXAMPLE else text[: _LONGEST_EXAMPLE - 1] + "…")
        path = str(cell) if isinstance(cell, str) or hasattr(cell, "__fspath__") else None
        try:
            return Example(*place, path=path, thumbnail=thumbnail(cell))
        except (BadImageError, MissingExtraError):  # A saved detector's files may be gone.
            return Example(*place, path=path)


def _content(example: Example) -> Any:
    return example.text or example.path if example.thumbnail is None else example.thumbnail.tobytes()


def _varied(row: Rows, inside: Rows, block: Any, count: int) -> np.ndarray:
    """Ids: the row's own, and then each time the one in the region's core that is least like those before it."""
    vectors = np.ascontiguousarray(inside.matrix[:, block])
    order = np.argsort(squared_to(vectors.mean(axis=0), vectors), kind="stable")
    core = order[: max(count, round(_CORE * len(order)))]
    chosen: list[int] = []
    gaps = squared_to(np.ascontiguousarray(row.matrix[0, block]), vectors[core])
    gaps[inside.ids[core] == row.ids[0]] = -1
    while len(chosen) < count - 1 and gaps.max() >= 0:
        chosen.append(best := core[np.argmax(gaps)])
        gaps = np.where(core == best, -1, np.minimum(gaps, squared_to(vectors[best], vectors[core])))
    return np.append(row.ids, inside.ids[chosen])
