"""Output files: checked before the work starts, and written whole or not at all."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from mlw_cli.interrupts import unfinished_files
from mlw_cli.messages import OutputError


def check_outputs(outputs: Mapping[str, Path], inputs: Sequence[Path]) -> None:
    """``outputs`` are by flag."""
    taken: dict[Path, str] = {}
    for flag, given in outputs.items():
        path = given.resolve()
        if _is_device(given):
            continue
        for source in inputs:
            if path.is_relative_to(source.resolve()) or (path.exists() and path.samefile(source)):
                raise OutputError(f"{flag} {given} would write over or into the input {source}. Choose another path.")
        if taken.setdefault(path, flag) != flag:
            raise OutputError(f"{taken[path]} and {flag} both name {given}. Give each a file of its own.")
        try:
            tempfile.TemporaryFile(dir=path.parent).close()
        except OSError as error:
            raise OutputError(
                f"{flag} cannot write in the folder {given.parent}: {error.strerror}. Create it, or choose another."
            ) from error


def _is_device(path: Path) -> bool:
    """Pipes and the likes of /dev/null must be written to, never replaced."""
    return path.exists() and not path.is_file()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write, which takes the place of ``path`` once it is complete."""
    if _is_device(path):
        yield path
        return
    path = path.resolve()
    temporary = path.with_name(f".mlw-drift-{secrets.token_hex(8)}.tmp")
    unfinished_files.add(temporary)
    try:
        if path.exists():
            temporary.touch(0o600)
            shutil.copymode(path, temporary)
        yield temporary
        os.replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)
        unfinished_files.discard(temporary)
