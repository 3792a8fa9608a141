"""The subcommands that take a job's file."""

import json
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import click

from mlw_cli.exporting import Exporters
from mlw_cli.messages import behind, show_error
from mlw_cli.outputs import Step, check_outputs, deliver, file_steps, known_inputs
from mlw_cli.progress import working
from mlw_cli.report import show
from mlw_cli.status import DRIFT, FAILED, NO_DRIFT
from mlw_exporters import ExportError, PrometheusExporter
from mlw_plugins import InputError, Job
from mlw_plugins.hosting import file_name, listing, overview_lines, overview_page, printable, replacing, require


def run(config: Path, table: Sequence[str], now: str | None, wait: float, progress: bool | None) -> int:
    job = Job(config, wait=wait, table=table)
    with behind(job.screen), ExitStack() as cleanup:
        if job.tables:
            return _run_tables(job, cleanup, now, progress)
        steps, is_ready = _output_steps(job, job.name, job.outputs, cleanup, progress)
        with job:
            with working("Testing", progress) as report:
                (outcome,) = job.each(now, report)
            if outcome.error:
                deliver(steps if outcome.result else (), outcome.result)  # The page must not stay green.
                raise outcome.error
            assert outcome.result is not None
            view, stdout = job.view(outcome.result), sys.stdout
            if not (deliver([lambda _: show(view, stdout), *steps], outcome.result) and is_ready):
                return FAILED
    return DRIFT if view.tone == "alarm" else NO_DRIFT


def _run_tables(job: Job, cleanup: ExitStack, now: str | None, progress: bool | None) -> int:
    """Each table's outputs are written as it ends. Those that all share also show the tables that did not run."""
    registry = (
        require("prometheus_client", "prometheus").CollectorRegistry() if "prometheus_file" in job.outputs else None
    )
    standings, exporters, views, is_whole = {}, list[PrometheusExporter](), [], True

    def share(outcome: Any) -> None:
        standings[outcome.name] = outcome.standing
        if registry is not None and outcome.result:
            exporters.append(PrometheusExporter(job.name, table=outcome.name, registry=registry))
            exporters[-1].export(outcome.result)

    with job:
        with working("Testing", progress) as report:
            for outcome in job.each(now, report):
                share(outcome)
                if outcome.error:
                    show_error(outcome.error, f" in {outcome.name}")
                if outcome.table and outcome.result:
                    steps, is_ready = _output_steps(
                        job, f"{job.name}/{outcome.name}", outcome.table.outputs, cleanup, False
                    )
                    is_whole &= deliver(steps, outcome.result) and is_ready
                    views += [outcome.table.view(outcome.result)] if len(job.tables) == 1 and not outcome.error else []
                is_whole &= not outcome.error
        for outcome in job.each_stored(are_others=True) if job.outputs else ():
            share(outcome)
        ran, stdout = [standings[name] for name in job.tables], sys.stdout
        lines = "\n".join(map(printable, overview_lines(ran)))
        steps = [lambda _: show(views[0], stdout) if views else click.echo(lines, stdout)]
        if page := job.outputs.get("html"):
            content = overview_page(job.name, [standings[name] for name in sorted(standings)], page.parent)
            steps.append(partial(_write_overview, job, page, content))
        steps += [lambda _: exporters[0].write(job.outputs["prometheus_file"])] if exporters else []
        if not (deliver(steps, None) and is_whole):
            return FAILED
    return DRIFT if any(each.tone == "alarm" for each in ran) else NO_DRIFT


def _write_overview(job: Job, path: Path, content: str, _: object) -> None:
    _check(job, {"html": path})
    (step,) = file_steps({"html": path}, {"html": lambda _, draft: draft.write_text(content, "utf-8")}, _key, False)
    step(None)


def _output_steps(
    job: Job, name: str, outputs: Mapping[str, Any], cleanup: ExitStack, progress: bool | None
) -> tuple[list[Step], bool]:
    """Also returns whether all can be written. One that cannot must not keep the job from testing and alerting."""
    paths = {key: path for key, path in outputs.items() if isinstance(path, Path)}
    page = {"html": lambda result, path: path.write_text(result.to_html(name, job.spell), encoding="utf-8")}
    steps = file_steps(paths, page, _key, progress)
    try:
        _check(job, paths)
    except ExportError as error:
        show_error(error)
        return [], False
    try:
        return [*steps, *Exporters({"name": name, **outputs}, cleanup, one_run=True).steps], True
    except ExportError as error:
        show_error(error)
        return steps, False


def _check(job: Job, paths: Mapping[str, Path]) -> None:
    """With tables, the folders are the job's to make."""
    check_outputs({_key(name): path for name, path in paths.items()}, _inputs(job), makes_folders=bool(job.tables))


@lru_cache(1)
def _inputs(job: Job) -> dict[object, Path]:
    return known_inputs(job.inputs)


def incidents(config: Path, table: Sequence[str], as_json: bool, wait: float) -> None:
    found, lines, has_run = list[dict[str, Any]](), list[str](), False
    with Job(config, wait=wait, table=table) as job:
        for outcome in job.each_stored():
            if outcome.error and not job.tables:
                raise outcome.error
            if outcome.error:
                show_error(outcome.error, f" in {outcome.name}")
            if outcome.result:
                name, has_run = outcome.name if job.tables else None, True
                found += [each.to_dict() | {"table": name} for each in outcome.result.incidents] if as_json else []
                lines += [f"{name}: " * bool(name) + line for line in listing(outcome.result, job.spell)]
    nothing = "There has been no incident." if has_run else "The job has not run yet."
    click.echo(json.dumps(found, indent=2) if as_json else "\n".join(map(printable, lines or [nothing])))


def backtest(config: Path, table: Sequence[str], now: str | None, progress: bool | None, **outputs: Path | None) -> int:
    """Of several tables, the outputs are folders."""
    job, status = Job(config, table=table), NO_DRIFT
    with behind(job.screen):
        for name in job.tables or [job.name]:
            is_one = len(job.tables) < 2
            paths = {key: own if is_one else own / f"{file_name(name)}.{key}" for key, own in outputs.items() if own}
            check_outputs({f"--{key}": path for key, path in paths.items()}, job.inputs, makes_folders=not is_one)
            try:
                with working("Replaying", progress) as report:
                    result = (job if not job.tables else Job(config, table=name)).backtest(now, report)
            except InputError as error:
                show_error(error, f" in {name}" * (not is_one))
                status = FAILED
                continue
            click.echo(
                printable(f"Table {name}") + "\n" + result.summary(job.spell) + "\n"
                if not is_one
                else result.summary(job.spell)
            )
            for key, path in paths.items():
                content = result.to_html(name, job.spell) if key == "html" else json.dumps(result.to_dict(), indent=2)
                with replacing(path) as draft:
                    draft.write_text(content, encoding="utf-8")
    return status


def decide(
    action: str, config: Path, table: Sequence[str], incident: str, undo: bool, wait: float, **until: str | None
) -> None:
    with Job(config, wait=wait, table=table) as job:
        getattr(job, action)(incident, undo=undo, **until)
    done = {"accept": "taken as the new normal", "dismiss": "dismissed", "mute": "muted"}[action]
    ending = f" until {until['until']}" if until and not undo else ""
    click.echo(printable(f"From the next run on, {incident} is {'no longer ' * undo}{done}{ending}."))


def _key(name: str) -> str:
    return f"outputs.{name}"
