"""The subcommands. They import the library only once they run, so that --help answers at once."""

from typing import Any

import click

from mlw_cli.parameters import INPUT, OUTPUT, SHARED, Command, output, section

NO_DRIFT, DRIFT, FAILED = 0, 1, 2

_EPILOG = "Exit status: 0 for no drift, 1 for drift, 2 for any failure."
_window = section("Windows")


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
    ],
)
def compare(**given: Any) -> int:
    """Compare two samples.

    Each is a CSV, Excel, JSON, Arrow, Parquet or .npy file, or a folder of parts.
    """
    from mlw_cli.jobs import Comparison

    return Comparison(given).run()


@command.command(
    cls=Command,
    epilog=_EPILOG,
    params=[
        click.Argument(["data"], type=INPUT),
        _window("--window", "SIZE", "A number of rows, or a period such as 6h, day, '2 weeks' or month."),
        _window("--time", "COLUMN", "The column of times. Without it, rows are taken in the order given."),
        _window("--time-format", "FORMAT", "For times that are not year first; or s, ms, us or ns since 1970."),
        _window("--timezone", "ZONE", "The zone in which days begin."),
        _window("--reference", "PATH", "Compare each window with this file.", type=INPUT),
        _window("--reference-windows", "N", "Or with the first N windows, by default 1.", type=click.IntRange(1)),
        _window("--rolling", None, "Or with the N windows just before it.", is_flag=True),
        _window("--horizon", "N", "--alpha is the chance of any false alarm in N windows; by default, all.", type=int),
        _window("--min-rows", "N", "Skip windows with fewer rows, by default 10.", type=int),
        _window("--latest", None, "Exit with 1 only if the last tested window drifted.", is_flag=True),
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
    from mlw_cli.jobs import Monitoring

    return Monitoring(given).run()


@command.command()
def methods() -> None:
    """List the methods and their settings."""
    from mlw_cli.methods import list_methods

    click.echo(list_methods())
