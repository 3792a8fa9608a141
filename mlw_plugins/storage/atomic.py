"""The one way in which a file is replaced."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str], drafts: set[Path] | None = None) -> Iterator[Path]:
    """Yield a path to write, which takes the place of ``path`` once it is whole and on the disk.

    Links are followed and permissions kept. ``drafts`` holds the unfinished file, for a process that may exit abruptly.
    """
    path, drafts = Path(path), set() if drafts is None else drafts
    if path.exists() and not path.is_file():  # Pipes and the likes of /dev/null must be written to, never replaced.
        yield path
        return
    path = path.resolve()
    drafts.add(draft := path.with_name(f".{path.name[:50]}.{uuid.uuid4().hex[:12]}.tmp"))
    try:
        draft.touch(0o600 if path.exists() else 0o666, exist_ok=False)  # The old file may be private.
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
        drafts.discard(draft)
