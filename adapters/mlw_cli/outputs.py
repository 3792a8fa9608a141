"""The checks on output files, made before the work starts."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from mlw_exporters import ExportError


def check_outputs(outputs: Mapping[str, Path], inputs: Sequence[Path]) -> None:
    """``outputs`` are by flag."""
    taken: dict[Path, str] = {}
    for flag, given in outputs.items():
        path = given.resolve()
        if given.exists() and not given.is_file():  # A pipe or a device replaces nothing.
            continue
        for source in inputs:
            if path.is_relative_to(source.resolve()) or (path.exists() and path.samefile(source)):
                raise ExportError(f"{flag} {given} would write over or into the input {source}. Choose another path.")
        if taken.setdefault(path, flag) != flag:
            raise ExportError(f"{taken[path]} and {flag} both name {given}. Give each a file of its own.")
        try:
            tempfile.TemporaryFile(dir=path.parent).close()
        except OSError as error:
            raise ExportError(
                f"{flag} cannot write in the folder {given.parent}: {error.strerror}. Create it, or choose another."
            ) from error
