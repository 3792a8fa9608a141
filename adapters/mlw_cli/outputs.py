"""Output files: checked before the work starts, and each written whatever becomes of the others."""

import json
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import click

from mlw_cli import interrupts
from mlw_cli.messages import show_error
from mlw_cli.progress import working
from mlw_cli.tables import write_csv
from mlw_exporters import ExportError
from mlw_plugins.hosting import replacing, require

Step = Callable[[Any], object]
Writer = Callable[[Any, Path], object]

_PLOT_FORMATS = (".png", ".svg", ".pdf")


def file_steps(
    paths: Mapping[str, Path], writers: Mapping[str, Writer], named: Callable[[str], str], progress: bool | None
) -> list[Step]:
    """Return a step for each path that has a writer, here or in ``writers``. ``named`` gives the user's word for it."""
    own: dict[str, Writer] = {
        "json": lambda result, path: path.write_text(as_json(result), encoding="utf-8"),
        "table": lambda result, path: write_csv([result.to_frame()], path),
        **writers,
    }
    if "plot" in paths:
        if (suffix := paths["plot"].suffix.lower()) not in _PLOT_FORMATS:
            raise click.UsageError(f"{named('plot')} needs a name that ends in one of {', '.join(_PLOT_FORMATS)}.")
        require("matplotlib", "plot")
        own["plot"] = partial(_write_plot, suffix[1:])
    return [partial(_save, named(name), path, own[name], progress) for name, path in paths.items() if name in own]


def deliver(steps: Iterable[Step], result: Any) -> bool:
    """Return whether every step succeeded."""
    succeeded = True
    with redirect_stdout(sys.stderr):  # MLflow prints links.
        for step in steps:
            try:
                step(result)
            except Exception as error:
                show_error(error)
                succeeded = False
    return succeeded


def as_json(result: Any) -> str:
    return json.dumps(result.to_dict(), indent=2, allow_nan=False) + "\n"


def _save(name: str, path: Path, write: Writer, progress: bool | None, result: Any) -> None:
    try:
        with working(f"Writing {name}", progress), replacing(path, interrupts.unfinished_files) as draft:
            write(result, draft)
    except OSError as error:
        raise ExportError(f"{name} {path} was not written: {error.strerror or error}.") from error


def _write_plot(kind: str, result: Any, path: Path) -> None:
    with path.open("wb") as file:
        result.plot().savefig(file, format=kind)


def check_outputs(
    outputs: Mapping[str, Path], inputs: Sequence[Path] | dict[object, Path], makes_folders: bool = False
) -> None:
    """``outputs`` are by flag."""
    taken, known = dict[Path, str](), inputs if isinstance(inputs, dict) else known_inputs(inputs)
    for flag, named in outputs.items():
        path = named.resolve()
        if named.exists() and not named.is_file():  # A pipe or a device replaces nothing.
            continue
        for own in (path, *path.parents):
            if source := known.get(own) or (own == path and known.get(_identity(path))):
                raise ExportError(f"{flag} {named} would write over or into the input {source}. Choose another path.")
        if taken.setdefault(path, flag) != flag:
            raise ExportError(f"{taken[path]} and {flag} both name {named}. Give each a file of its own.")
        try:
            if makes_folders:
                path.parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=path.parent).close()
        except OSError as error:
            raise ExportError(
                f"{flag} cannot write in the folder {named.parent}: {error.strerror}. Create it, or choose another."
            ) from error


def known_inputs(inputs: Sequence[Path]) -> dict[object, Path]:
    """By each one's real path, and by its identity, which a hard link shares. Many checks may use them."""
    return {key: source for source in inputs for key in (source.resolve(), _identity(source)) if key}


def _identity(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_dev, path.stat().st_ino) if path.exists() else None
