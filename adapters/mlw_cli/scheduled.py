"""The subcommands that take a job's file."""

import json
import os
import re
import shlex
import sys
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import click

from mlw_cli.exporting import Exporters
from mlw_cli.inputs import Inputs
from mlw_cli.messages import behind, show_error
from mlw_cli.outputs import Step, check_outputs, deliver, file_steps
from mlw_cli.progress import working
from mlw_cli.report import show
from mlw_cli.status import DRIFT, FAILED, NO_DRIFT
from mlw_exporters import ExportError
from mlw_plugins import InputError, Job, draft_job
from mlw_plugins.hosting import printable, replacing, without_secrets


def run(config: Path, now: str | None, wait: float, progress: bool | None) -> int:
    job, stdout = Job(config, wait=wait), sys.stdout
    with behind(job.screen), ExitStack() as cleanup:
        steps, is_ready = _output_steps(job, cleanup, progress)
        with job:
            try:
                with working("Testing", progress) as report:
                    result = job.run(now, report)
            except Exception:
                with suppress(InputError):  # The page must not stay green.
                    if last := job.last():
                        deliver(steps, last)
                raise
            view = job.view(result)
            if not (deliver([lambda _: show(view, stdout), *steps], result) and is_ready):
                return FAILED
    return DRIFT if view.tone == "alarm" else NO_DRIFT


def _output_steps(job: Job, cleanup: ExitStack, progress: bool | None) -> tuple[list[Step], bool]:
    """Also returns whether all can be written. One that cannot must not keep the job from testing and alerting."""
    paths = {name: path for name, path in job.outputs.items() if isinstance(path, Path)}
    page = {"html": lambda result, path: path.write_text(result.to_html(job.name, job.spell), encoding="utf-8")}
    steps = file_steps(paths, page, _key, progress)
    try:
        check_outputs({_key(name): path for name, path in paths.items()}, job.inputs)
    except ExportError as error:
        show_error(error)
        return [], False
    try:
        return [*steps, *Exporters({"name": job.name, **job.outputs}, cleanup, one_run=True).steps], True
    except ExportError as error:
        show_error(error)
        return steps, False


def incidents(config: Path, as_json: bool, wait: float) -> None:
    with Job(config, wait=wait) as job:
        result = job.last()
        if as_json:
            click.echo(json.dumps([each.to_dict() for each in result.incidents] if result else [], indent=2))
        else:
            lines = (job.listing(result) or ["There has been no incident."]) if result else ["The job has not run yet."]
            click.echo("\n".join(map(printable, lines)))


def backtest(config: Path, now: str | None, progress: bool | None, **outputs: Path | None) -> int:
    job, paths = Job(config), {name: path for name, path in outputs.items() if path}
    with behind(job.screen):
        check_outputs({f"--{name}": path for name, path in paths.items()}, job.inputs)
        with working("Replaying", progress) as report:
            result = job.backtest(now, report)
        click.echo(result.summary(job.spell))
        for name, path in paths.items():
            content = result.to_html(job.name, job.spell) if name == "html" else json.dumps(result.to_dict(), indent=2)
            with replacing(path) as draft:
                draft.write_text(content, encoding="utf-8")
    return NO_DRIFT


def decide(action: str, config: Path, incident: str, undo: bool, wait: float, **until: str | None) -> None:
    with Job(config, wait=wait) as job:
        getattr(job, action)(incident, undo=undo, **until)
    done = {"accept": "taken as the new normal", "dismiss": "dismissed", "mute": "muted"}[action]
    ending = f" until {until['until']}" if until and not undo else ""
    click.echo(printable(f"From the next run on, {incident} is {'no longer ' * undo}{done}{ending}."))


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
