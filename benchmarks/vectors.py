"""A model's vectors for a data set, kept in a folder, since they take far longer than the tests that use them."""

import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from mlw_plugins.encoding.embedding.embedder import Embedder
from mlw_plugins.runtime.workers import Workers

_CHUNK = 500


def embedded(model: str, cells: Sequence[Any], folder: Path | None, jobs: int = 1) -> tuple[Embedder, np.ndarray]:
    """What ``embed=model`` makes of the name, remembering these cells; and their vectors."""
    embedder, chunks = Embedder(model), []
    for start in tqdm(range(0, len(cells), _CHUNK), desc=model, leave=False, disable=None):
        chunk = list(cells[start : start + _CHUNK])
        keys = list(map(embedder.key, chunk))
        path = folder and folder / f"{embedder.files.revision[:12]}-{zlib.crc32(b''.join(keys)):08x}.npy"
        if path and path.exists():
            embedder.remembered.update(zip(keys, np.load(path), strict=True))
        chunks.append(embedder.vectors(chunk, Workers(jobs), str))
        if path and not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            np.save(path, chunks[-1])
    return embedder, np.concatenate(chunks).astype(np.float32)
