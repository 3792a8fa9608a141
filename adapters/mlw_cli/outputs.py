"""Output files: checked before the work starts, and written whole or not at all."""

import tempfile
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import mlw_plugins
from mlw_cli.interrupts import unfinished_files
from mlw_cli.messages import OutputError

replacing = partial(mlw_plugins.replacing, drafts=unfinished_files)


def check_outputs(outputs: Mapping[str, Path], inputs: Sequence[Path]) -> None:
    """``outputs`` are by flag."""
    taken: dict[Path, str] = {}
    for flag, given in outputs.items():
        path = given.resolve()
        if given.exists() and not given.is_file():  # A pipe or a device replaces nothing.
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
