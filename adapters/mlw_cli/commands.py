"""The subcommands. They import the library only once they run, so that --help answers at once."""

import gc
from functools import cache
from typing import Any

import click

from mlw_cli.parameters import INPUT, OUTPUT, REFERENCE_WINDOWS, SHARED, WINDOW_OPTIONS, Command, output

_EPILOG = "Exit status: 0 for no alarm, 1 for drift (or, with --alarm-on harm, for harm), 2 for any failure."


@cache
def _jobs() -> Any:
    """The libraries' objects live to the end. To search them for garbage would take a quarter of a short run."""
    gc.disable()
    try:
        import mlw_cli.jobs as jobs
    finally:
        gc.freeze()
        gc.enable()
    return jobs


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

    Each is a CSV, Excel, JSON, Arrow, Parquet or .npy file, or a folder of parts.
    """
    return _jobs().Comparison(given).run()


@command.command(
    cls=Command,
    epilog=_EPILOG,
    params=[
        click.Argument(["data"], type=INPUT),
        *WINDOW_OPTIONS,
        output("--table", "PATH", "Write a row for each window, as CSV.", type=OUTPUT),
        *SHARED,
    ],
)
def monitor(**given: Any) -> int:
    """Test one window of a table after another.

    DATA is a CSV, Excel, JSON, Arrow, Parquet or .npy file, or a folder of parts.
    """
    if given["window"] is None:
        raise click.UsageError("Missing option '--window'. Try --window 1000, or --window day --time COLUMN.")
    if given["reference"] and (given["reference_windows"] or given["rolling"]):
        raise click.UsageError("--reference names a file, so --reference-windows and --rolling do not apply.")
    return _jobs().Monitoring(given).run()


@command.command()
def methods() -> None:
    """List the methods and their settings."""
    from mlw_cli.methods import list_methods

    click.echo(list_methods())
