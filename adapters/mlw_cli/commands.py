"""The subcommands. They import the library only once they run, so that --help answers at once."""

import gc
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from mlw_cli.parameters import (
    CSV_OPTIONS,
    INPUT,
    JOB_WINDOW_OPTIONS,
    OUTPUT,
    QUERY,
    REFERENCE_WINDOWS,
    SHARED,
    WINDOW_OPTIONS,
    Command,
    output,
)

_EPILOG = "Exit status: 0 for no alarm, 1 for drift (or, with --alarm-on harm, for harm), 2 for any failure."


@cache
def _loaded(module: str) -> Any:
    """The libraries' objects live to the end. To search them for garbage would take a quarter of a short run."""
    gc.disable()
    try:
        return import_module(f"mlw_cli.{module}")
    finally:
        gc.freeze()
        gc.enable()


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}, epilog=_EPILOG)
@click.version_option(package_name="mlw-plugins")
def command() -> None:
    """Test data for drift, and find the rows that show it."""


@command.command(
    cls=Command,
    epilog=_EPILOG,
    params=[
        click.Argument(["reference"], type=INPUT),
        click.Argument(["current"], type=INPUT),
        output("--html", "PATH", "Write the Evidently report.", type=OUTPUT),
        output("--scores", "PATH", "Write both samples' rows with their scores, as CSV.", type=OUTPUT),
        *SHARED,
        REFERENCE_WINDOWS,
    ],
)
def compare(**given: Any) -> int:
    """Compare two samples.

    Each is a CSV, Excel, JSON, Arrow, Parquet or .npy file, or a folder of parts or of images; the URL of one, such as
    s3://bucket/key; or a database's URL, with --query.
    """
    return _loaded("tasks").Comparison(given).run()


@command.command(
    cls=Command,
    epilog=_EPILOG,
    params=[
        click.Argument(["data"], type=INPUT),
        *WINDOW_OPTIONS,
        output("--html", "PATH", "Write the timeline as one page.", type=OUTPUT),
        output("--table", "PATH", "Write a row for each window, as CSV.", type=OUTPUT),
        *SHARED,
    ],
)
def monitor(**given: Any) -> int:
    """Test one window of a table after another.

    DATA is a file, a folder or a URL, as for compare.
    """
    if given["window"] is None:
        raise click.UsageError("Missing option '--window'. Try --window 1000, or --window day --time COLUMN.")
    if given["reference"] and (given["reference_windows"] or given["rolling"]):
        raise click.UsageError("--reference names a file, so --reference-windows and --rolling do not apply.")
    return _loaded("tasks").Monitoring(given).run()


_ONLY = "Only this table, of several. It may be given again."
_CONFIG = click.argument("config", type=click.Path(path_type=Path, dir_okay=False))
_TABLE = click.option("--table", metavar="NAME", multiple=True, help=_ONLY)
_WAIT = click.option(
    "--wait", metavar="SECONDS", type=click.FloatRange(0), default=60, help="For another run to end, by default 60."
)


@command.command(
    cls=Command,
    params=[
        click.Argument(["data"], type=INPUT),
        *JOB_WINDOW_OPTIONS,
        click.Option(["--output"], type=OUTPUT, metavar="PATH", default="job.toml", help="By default job.toml."),
        click.Option(["--table"], metavar="NAME", multiple=True, help=_ONLY),
        QUERY,
        *CSV_OPTIONS,
    ],
)
def init(**given: Any) -> None:
    """Write a job's file that suits the data.

    DATA is a file, a folder or a URL, as for compare. Of a database without --query, or of a folder of several tables,
    it drafts an entry for each table that has a column of times.
    """
    _loaded("drafting").init(given)


@command.command(epilog="Exit status: 0 if all is quiet, 1 if an open incident still shows, 2 for any failure.")
@_CONFIG
@_TABLE
@click.option("--now", metavar="TIME", help="Test the windows that had ended by then, in place of the clock's time.")
@_WAIT
@click.option("--progress/--no-progress", default=None, help="Show progress on stderr. By default, on a terminal.")
def run(**given: Any) -> int:
    """Run a job: test what is new, write its outputs and send its alerts."""
    return int(_loaded("scheduled").run(**given))


@command.command()
@_CONFIG
@_TABLE
@click.option("--json", "as_json", is_flag=True, help="Print them as JSON.")
@_WAIT
def incidents(**given: Any) -> None:
    """List a job's incidents, as its last run left them."""
    _loaded("scheduled").incidents(**given)


@command.command()
@_CONFIG
@_TABLE
@click.option("--now", metavar="TIME", help="Replay the windows that had ended by then.")
@click.option(
    "--html", metavar="PATH", type=OUTPUT, help="Write it as one page or, for several tables, as a folder of them."
)
@click.option("--json", metavar="PATH", type=OUTPUT, help="Write it as JSON.")
@click.option("--progress/--no-progress", default=None, help="Show progress on stderr. By default, on a terminal.")
def backtest(**given: Any) -> int:
    """Say what a job would have paged for, and which planted faults it would catch. It sends and stores nothing."""
    return int(_loaded("scheduled").backtest(**given))


_INCIDENT = click.argument("incident")
_UNDO = click.option("--undo", is_flag=True, help="Take that back.")


@command.command()
@_CONFIG
@_TABLE
@_INCIDENT
@_UNDO
@_WAIT
def accept(**given: Any) -> None:
    """Take an incident as the new normal, for that cause only.

    INCIDENT is its id. A window's label, such as 2024-03-04, accepts all that the window shows.
    """
    _loaded("scheduled").decide("accept", **given)


@command.command()
@_CONFIG
@_TABLE
@_INCIDENT
@_UNDO
@_WAIT
def dismiss(**given: Any) -> None:
    """Close an incident as a harmless one-off, and allow that much from now on."""
    _loaded("scheduled").decide("dismiss", **given)


@command.command()
@_CONFIG
@_TABLE
@_INCIDENT
@click.option("--until", metavar="DATE", help="When it pages again, if it is still open.")
@_UNDO
@_WAIT
def mute(**given: Any) -> None:
    """Silence an incident that is known, and being mended."""
    if given["until"] is None and not given["undo"]:
        raise click.UsageError("Missing option '--until'. A mute needs an end, as in --until 2024-03-04.")
    _loaded("scheduled").decide("mute", **given)


@command.command()
def methods() -> None:
    """List the methods and their settings."""
    from mlw_cli.methods import list_methods

    click.echo(list_methods())
