"""The subcommand that writes a job's first file."""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from mlw_cli.inputs import Inputs, is_database
from mlw_cli.messages import flag
from mlw_cli.outputs import check_outputs
from mlw_cli.progress import working
from mlw_plugins import worded
from mlw_plugins.hosting import draft_from, printable, replacing, without_secrets


def init(given: Mapping[str, Any]) -> None:
    path, data = given["output"], given["data"]
    if path.exists():
        raise click.UsageError(f"{path} exists. Remove it, or name another file with --output.")
    source = _source(Inputs([data], given, needs_query=False), path.resolve().parent)
    with working("Reading", None) as report:
        windows = {name: given[name] for name in ("time", "window", "time_format", "timezone")}
        text, tables, skipped = draft_from(path, source, str(data), windows, given["table"], report)
    check_outputs({"--output": path}, [data] if isinstance(data, Path) and not tables else [])
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")
    for name, cause in skipped.items():
        click.echo(printable(f"Skipped {name}: {worded(cause, flag)}"))
    held = f", with {len(tables):,} of {len(tables) + len(skipped):,} tables" * bool(tables)
    click.echo(printable(f"Wrote {path}{held}. Read it, and then run: mlw-drift run {shlex.quote(str(path))}"))
    for name in re.findall(r"\$\{(\w+)\}", source.get("url") or source["path"]):
        click.echo(f"It takes a secret from the environment variable {name}.")


def _source(inputs: Inputs, folder: Path) -> dict[str, Any]:
    """The job's table for these inputs, as seen from its folder and without secrets."""
    place, query = inputs.places[0], {"query": inputs.queries[0]} if inputs.queries else {}
    if isinstance(place, Path):
        return {"path": _relative(place, folder), **inputs.formats[0]}
    if not is_database(place):
        return {"path": without_secrets(place, variables=True), **inputs.formats[0]}
    if file := re.fullmatch(r"((?:sqlite|duckdb):///)(.+)", place):
        return {"url": file[1] + _relative(Path(file[2]), folder), **query}
    return {"url": without_secrets(place, variables=True), **query}


def _relative(path: Path, folder: Path) -> str:
    path = Path(os.path.abspath(path))
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()
