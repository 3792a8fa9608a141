"""The subcommands that take a job's file."""

import os
import re
import shlex
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from mlw_cli.exporting import Exporters
from mlw_cli.inputs import Inputs
from mlw_cli.outputs import check_outputs, deliver, file_steps
from mlw_cli.progress import working
from mlw_cli.report import show
from mlw_cli.status import DRIFT, FAILED, NO_DRIFT
from mlw_plugins import Job, draft_job
from mlw_plugins.hosting import printable, replacing, without_secrets


def run(config: Path, now: str | None, wait: float, progress: bool | None) -> int:
    job, stdout = Job(config, wait=wait), sys.stdout
    paths = {name: path for name, path in job.outputs.items() if isinstance(path, Path)}
    check_outputs({_key(name): path for name, path in paths.items()}, job.inputs)
    page = {"html": lambda result, path: path.write_text(result.to_html(job.name, job.spell), encoding="utf-8")}
    steps = [lambda result: show(job.view(result), stdout), *file_steps(paths, page, _key, progress)]
    with ExitStack() as cleanup:
        exporters = Exporters({"name": job.name, **job.outputs}, cleanup, one_run=True)
        with job:
            with working("Testing", progress) as report:
                result = job.run(now, report)
            if not deliver([*steps, *exporters.steps], result):
                return FAILED
    return DRIFT if result.stale or result.windows[-1].is_alarm else NO_DRIFT


def accept(config: Path, label: str, undo: bool, wait: float) -> None:
    with Job(config, wait=wait) as job:
        job.accept(label, undo=undo)
    click.echo(printable(f"From the next run on, {label} is {'no longer ' * undo}taken as the new normal."))


def init(given: Mapping[str, Any]) -> None:
    path, data = given["output"], given["data"]
    if path.exists():
        raise click.UsageError(f"{path} exists. Remove it, or name another file with --output.")
    check_outputs({"--output": path}, [data] if isinstance(data, Path) else [])
    inputs = Inputs([data], given)
    source = _source(inputs, path.resolve().parent)
    with working("Reading", None):
        windows = {name: given[name] for name in ("time", "window", "time_format", "timezone")}
        text = draft_job(path, inputs.open()[0], source, **windows)
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")
    click.echo(printable(f"Wrote {path}. Read it, and then run: mlw-drift run {shlex.quote(str(path))}"))
    for name in re.findall(r"\$\{(\w+)\}", source.get("url") or source["path"]):
        click.echo(f"It takes a secret from the environment variable {name}.")


def _source(inputs: Inputs, folder: Path) -> dict[str, Any]:
    """The job's table for these inputs, as seen from its folder and without secrets."""
    place = inputs.places[0]
    if isinstance(place, Path):
        return {"path": _relative(place, folder), **inputs.formats[0]}
    if not inputs.queries:
        return {"path": without_secrets(place, variables=True), **inputs.formats[0]}
    if file := re.fullmatch(r"((?:sqlite|duckdb):///)(.+)", place):
        return {"url": file[1] + _relative(Path(file[2]), folder), "query": inputs.queries[0]}
    return {"url": without_secrets(place, variables=True), "query": inputs.queries[0]}


def _relative(path: Path, folder: Path) -> str:
    path = Path(os.path.abspath(path))
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()


def _key(name: str) -> str:
    return f"outputs.{name}"
