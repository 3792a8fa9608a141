"""A stream of Arrow batches as a source. A test reads its rows several times, and a stream can be read only once."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterable
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from mlw_plugins.common.errors import InputError
from mlw_plugins.sources.arrow import from_arrow
from mlw_plugins.sources.base import InMemory, Source
from mlw_plugins.sources.readers.parquet import open_parquet


def spool(batches: Iterable[pa.Table], name: str) -> Source:
    """Return the rows of one batch or more. Several go to temporary Parquet files, which last as long as the source."""
    import pyarrow.parquet as pq

    stream = iter(batches)
    if len(first := list(islice(stream, 2))) == 1:
        return InMemory(from_arrow(first[0], name))
    folder = tempfile.mkdtemp(prefix="mlw-rows-")
    try:
        for at, batch in enumerate(chain(first, stream)):
            try:
                pq.write_table(batch, os.path.join(folder, f"{at:08}.parquet"))
            except OSError as error:
                cure = "Make room there, or set TMPDIR to a larger disk."
                raise InputError(f"The rows of {name} cannot be kept in {folder} ({error}). {cure}") from error
        paths: list[Any] = sorted(Path(folder).iterdir())
        source = open_parquet(paths, [{}] * len(paths))
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    weakref.finalize(source, _remove, folder, os.getpid())
    return source


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # A forked process shares the files with its parent.
        shutil.rmtree(folder, ignore_errors=True)
