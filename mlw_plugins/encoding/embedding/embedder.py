"""A model that the user named, and the vectors that it gives a column's cells."""

import hashlib
import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from mlw_plugins.common.errors import InputError, bad_value
from mlw_plugins.encoding.embedding.codes import without_ids
from mlw_plugins.encoding.embedding.models import EXTRAS, ModelFiles, find_again, find_model, known_kind
from mlw_plugins.encoding.embedding.networks import POOLINGS, ImageNetwork, load_network, require_extra
from mlw_plugins.runtime.workers import Workers, steps
from mlw_plugins.sources.images import BadImageError, open_image, unwrapped
from mlw_plugins.storage import checks
from mlw_plugins.storage.kinds import stored

_BATCH = {"text": 64, "image": 4}
_MOST_REMEMBERED = 2**17
_remembering = threading.Lock()


@stored("embedder")
@dataclass(frozen=True)
class Embedder:
    """Only one without a ``revision`` may download, and a saved one always has a revision."""

    name: str
    revision: str | None = None
    saved_kind: str | None = None
    pooling: tuple[str, ...] | None = None
    most_tokens: int = 0

    @cached_property
    def files(self) -> ModelFiles:
        if self.revision and self.saved_kind:
            files = find_again(self.name, self.revision, self.saved_kind)
            if self.pooling is None:
                return files.as_before()
            return replace(files, pooling=self.pooling, most_tokens=self.most_tokens)
        return find_model(self.name)

    @property
    def kind(self) -> str:
        """What it embeds: "text" or "image"."""
        return self.saved_kind or known_kind(self.name) or self.files.kind

    @cached_property
    def remembered(self) -> dict[bytes, np.ndarray]:
        """The latest vectors, by `key`. Windows share rows, and ``contains`` meets them again."""
        return {}

    def vectors(self, cells: Sequence[Any], workers: Workers, row_name: Callable[[int], str]) -> np.ndarray:
        """A float16 vector of length 1 for each cell, and zeros for None. Equal cells get equal vectors."""
        is_older = self.revision and self.pooling is None  # Its reference was embedded with every digit.
        if self.kind == "text" and not is_older:
            cells = [cell and without_ids(cell) for cell in cells]
        keys = [None if cell is None else self.key(cell) for cell in cells]
        places = {key: at for at, key in reversed(list(enumerate(keys))) if key is not None}
        found = {key: vector for key in places if (vector := self.remembered.get(key)) is not None}
        wanted = sorted(at for key, at in places.items() if key not in found)
        if self.kind == "text":  # Texts of one length share a run.
            wanted.sort(key=lambda at: len(cells[at]))
        if wanted:
            batches = [wanted[part] for part in steps(len(wanted), _BATCH[self.kind])]
            embed = partial(self._embed, load_network(self.files), cells, row_name)
            for vectors, batch in zip(workers.map(embed, batches, "Embedding"), batches, strict=True):
                found |= (new := {keys[at] or b"": vector for at, vector in zip(batch, vectors, strict=True)})
                self._remember(new)
        gap = np.zeros_like(next(iter(found.values()), np.zeros(0, np.float16)))
        return np.array([gap if key is None else found[key] for key in keys])

    def key(self, cell: Any) -> bytes:
        """A digest that changes with a cell's content."""
        content = cell if self.kind == "text" else _image_content(unwrapped(cell))
        encoded = content.encode(errors="surrogatepass") if isinstance(content, str) else content
        return hashlib.blake2b(encoded, digest_size=16).digest()

    def _embed(self, network: Any, cells: Sequence[Any], row_name: Callable[[int], str], batch: list[int]) -> Any:
        inputs = []
        for at in batch:
            try:
                inputs.append(
                    network.prepare(open_image(cells[at])) if isinstance(network, ImageNetwork) else cells[at]
                )
            except BadImageError as error:
                cure = "Mend it, or leave that row out."
                raise InputError(f"The image in {row_name(at)} cannot be used: it {error}. {cure}") from error
        try:
            vectors = network.embed(inputs)
        except Exception as error:
            cause = f"The model {self.name!r} does not give a vector for each input ({type(error).__name__})."
            raise InputError(f"{cause} Name an encoder that is made for embeddings.") from error
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        if not (is_sound := np.isfinite(lengths) & (lengths > 0)).all():
            where = row_name(batch[int(np.argmin(is_sound))])
            raise InputError(f"The model {self.name!r} gives no finite vector for {where}. Name another.")
        return (vectors / lengths).astype(np.float16)

    def _remember(self, new: dict[bytes, np.ndarray]) -> None:
        with _remembering:
            if len(self.remembered) >= _MOST_REMEMBERED:
                for key in list(self.remembered)[: _MOST_REMEMBERED // 4]:
                    del self.remembered[key]
            self.remembered.update(new)

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's workers get vectors with their rows, and need none of those remembered."""
        return Embedder, astuple(self)

    def _get_state(self) -> dict[str, Any]:
        known = self if self.revision else self.files
        state = {name: getattr(known, name) for name in ("name", "revision", "pooling", "most_tokens")}
        return state | {"saved_kind": self.kind}

    def _facts(self) -> checks.Facts:
        yield "revision", self.revision and self.saved_kind in EXTRAS
        yield "pooling", self.pooling is None or (set(self.pooling) <= POOLINGS.keys() and self.most_tokens > 0)


def as_embedders(embed: Any) -> tuple[Embedder, ...]:
    """From the ``embed`` option: a name or a folder, or one for text and one for images."""
    listed = embed if isinstance(embed, list | tuple) else [] if embed is None else [embed]
    if len(listed) > 2 or not all(isinstance(item, str | os.PathLike | Embedder) for item in listed):
        raise bad_value("embed", embed, "Name a model, such as 'minilm'[[, or pass a function as {preprocess}]].")
    for kind in filter(None, (known_kind(item) for item in listed if isinstance(item, str))):
        require_extra(kind)
    return tuple(item if isinstance(item, Embedder) else Embedder(os.fspath(item)) for item in listed)


def _image_content(image: Any) -> str | bytes:
    """A file is known by its path and its last change, so that it is read only once."""
    if isinstance(image, str):
        status = os.stat(image) if os.path.isfile(image) else None
        return f"{os.path.abspath(image)} {status and (status.st_mtime_ns, status.st_ctime_ns, status.st_size)}"
    if isinstance(image, bytes):
        return image
    try:
        image = image if isinstance(image, np.ndarray) else np.asarray(open_image(image))
    except BadImageError:  # Embedding it will say why, and name its row.
        return b""
    return f"{image.shape} {image.dtype}".encode() + image.tobytes()
