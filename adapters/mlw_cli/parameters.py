"""The subcommands' options. Each is stored under the name of the keyword that it sets."""

import csv
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from mlw_cli.places import PathOrUrl

OUTPUT = click.Path(path_type=Path, dir_okay=False, readable=False)
INPUT = PathOrUrl()
_HEADINGS: dict[click.Option, str] = {}


def _names(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> list[str] | None:
    return [name for value in values for name in next(csv.reader([value.replace("\n", " ")])) if name] or None


def _pairs(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> dict[str, str] | None:
    for value in values:
        if "=" not in value:
            raise click.BadParameter(f"{value!r} is not of the form NAME=VALUE.")
    return dict(value.rsplit("=", 1) for value in values) or None


def _size(_: click.Context, __: click.Parameter, value: str | None) -> int | None:
    if value is None:
        return None
    if not (match := re.fullmatch(r"(\d+\.?\d*) ?([KMGT])(I?B)?", value.upper())):
        raise click.BadParameter(f"{value!r} is not a size such as 500M or 2G.")
    return int(float(match[1]) * 1024 ** ("KMGT".index(match[2]) + 1))


def _endpoint(_: click.Context, __: click.Parameter, value: str | None) -> tuple[int, str] | None:
    if value is None:
        return None
    host, port = value.rpartition(":")[::2]
    if not port.isdecimal() or int(port) > 65_535:
        raise click.BadParameter(f"{value!r} is not a port such as 9464, or HOST:PORT.")
    return int(port), host.strip("[]") or "127.0.0.1"


class Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections.setdefault(_HEADINGS.get(parameter, "Running"), []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)


def section(heading: str) -> Callable[..., click.Option]:
    """Return a maker of options under this heading. Defaults are None, which leaves each to the library."""

    def option(declarations: str, metavar: str | None, text: str, **settings: Any) -> click.Option:
        settings = settings if settings.get("multiple") else {"default": None, **settings}
        made = click.Option(declarations.split(), metavar=metavar, help=text, **settings)
        _HEADINGS[made] = heading
        return made

    return option


output, _test, _column = section("Output"), section("The test"), section("Columns")
_csv = section("CSV and Excel files (once for both files, or twice with the reference's first)")
_window, _export, _run = section("Windows"), section("Exporters"), section("Running")
_model = section("A model")
_LIST = {"multiple": True, "callback": _names}

_CLOCK_OPTIONS = [
    _window("--time-format", "FORMAT", "For times that are not year first; or s, ms, us or ns since 1970."),
    _window("--timezone", "ZONE", "The zone in which days begin."),
]
JOB_WINDOW_OPTIONS = [
    _window(
        "--window", "PERIOD", "Such as 6h or '2 weeks'. By default the shortest of day, week and month with 50 rows."
    ),
    _window("--time", "COLUMN", "The column of times. By default it is sought."),
    *_CLOCK_OPTIONS,
]
WINDOW_OPTIONS = [
    _window("--window", "SIZE", "A number of rows, or a period such as 6h, day, '2 weeks' or month."),
    _window("--time", "COLUMN", "The column of times. Without it, rows are taken in the order given."),
    *_CLOCK_OPTIONS,
    _window("--reference", "PATH", "Compare each window with this file or URL.", type=INPUT),
    _window("--reference-windows", "N", "Or with the first N windows, by default 1.", type=click.IntRange(1)),
    _window("--rolling", None, "Or with the N windows just before it.", is_flag=True),
    _window("--horizon", "N", "--alpha holds over N windows: by default all, or 1 with --usual-variation.", type=int),
    _window("--min-rows", "N", "Skip windows with fewer rows, by default 10.", type=int),
    _window("--usual-variation", None, "Judge each window by the table's history, from the eighth on.", is_flag=True),
    _window("--accept", "A,B", "Add the windows with these labels to what is usual.", **_LIST),
    _window("--latest", None, "Exit with 1 only if the last tested window raised an alarm.", is_flag=True),
]
REFERENCE_WINDOWS = _test(
    "--usual-variation", "COLUMN", "Alarm only on more than the reference's windows vary. This column names them."
)
QUERY = section("Databases")("--query", "SQL", "The rows to read, once for each database URL.", multiple=True)
CSV_OPTIONS = [
    _csv("--separator", "CHAR", "By default , ; | or tab, whichever fits.", multiple=True),
    _csv("--decimal", "CHAR", "The decimal mark, by default a point.", multiple=True),
    _csv("--thousands", "CHAR", "The mark between thousands, by default none.", multiple=True),
    _csv("--date-format", "FORMAT", "For dates that are compared, such as %d/%m/%Y.", multiple=True),
    _csv("--encoding", "NAME", "By default UTF-8.", multiple=True),
    _csv("--skip-rows", "N", "Lines above the table, such as a title.", multiple=True, type=int),
    _csv("--header", "yes|no", "Whether the first row names the columns.", multiple=True, type=bool),
    _csv("--sheet", "NAME", "A workbook's sheet, if several hold a table.", multiple=True),
]
DETECTION_OPTIONS = [
    _test("--method", "NAME", "By default fused. 'mlw-drift methods' lists them."),
    _test(
        "--set method_settings", "NAME=VALUE", "A setting of the method, such as p=1.", multiple=True, callback=_pairs
    ),
    _test("--alpha", "P", "The accepted chance of a false alarm, by default 0.05.", type=float),
    _test("--min-effect", "SHARE", "Drift must also reach this effect size, from 0 to 1.", type=float),
    _test("--permutations n_permutations", "N", "By default at least 199.", type=int),
    _test("--seed", "N", "By default 0.", type=int),
    _test("--groups", "COLUMN", "Permute rows with one value here together, such as a user's."),
    _test("--block-length", "ROWS", "Permute blocks of consecutive rows, for a time series.", type=int),
    _test("--given", "A,B", "Compare within these contexts: columns, or month, weekday or hour.", **_LIST),
    _test("--approximate/--exact", None, "Force or forbid the form whose time is linear in the rows."),
    _column("--columns", "A,B", "Compare only these, even if they look like ids.", **_LIST),
    _column("--exclude", "A,B", "Leave these out.", **_LIST),
    _column(
        "--type column_types",
        "COLUMN=TYPE",
        "numeric, categorical, form, text, image or embedding.",
        multiple=True,
        callback=_pairs,
    ),
    _column("--embed", "MODEL", "minilm for text, dinov2 for images, a hub's owner/name or a folder.", multiple=True),
    _column("--describe", "A,B", "Do not test these, but summarise them in each finding.", **_LIST),
    _column("--scale/--no-scale", None, "Scale each column. By default, in tables but not in arrays."),
]
MODEL_OPTIONS = [
    _model("--prediction", "A,B", "The model's output: one column, or one for each class, as CLASS=COLUMN.", **_LIST),
    _model("--target", "COLUMN", "The true values. The current data may lack them, or have gaps."),
    _model("--metric", "NAME", "accuracy, roc_auc, f1, precision, recall, log_loss, brier, mae or rmse."),
    _model(
        "--tolerance", "X", "The worsening that is not yet harm; by default 0.03, or a tenth of an error.", type=float
    ),
    _model("--decision", "COLUMN|P", "The predicted classes, or the probability from which the class is positive."),
    _model("--positive", "CLASS", "The positive one of two classes, by default the later in sorted order."),
    _model("--alarm-on", "drift|harm|either", "What makes the exit status 1, by default either."),
]
OTHER_OPTIONS = [
    _export("--prometheus-file", "PATH", "Write metrics for node_exporter's textfile collector.", type=OUTPUT),
    _export("--serve", "[HOST:]PORT", "Serve the metrics until interrupted.", callback=_endpoint),
    _export("--mlflow", "URI", "Log a run to this MLflow server or database."),
    _export("--experiment", "NAME", "The MLflow experiment, by default mlw-drift."),
    _export("--name", "NAME", "The metrics' monitor label, and the MLflow run's name."),
    _run("--every", "SECONDS", "Read the files and test again after each such pause.", type=click.FloatRange(0.1)),
    _run("--jobs n_jobs", "N", "The most threads to use, by default one a core.", type=int),
    _run("--memory memory_budget", "SIZE", "Memory to use beyond the input, such as 2G.", callback=_size),
    _run("--scheduler", "ADDRESS", "Process large samples on this Dask cluster."),
    _run("--progress/--no-progress", None, "Show progress on stderr. By default, on a terminal."),
]
SHARED = [
    output("--json", "PATH|-", "Write the result as JSON. With -, the report moves to stderr.", type=OUTPUT),
    output("--plot", "PATH", "Draw the result, as .png, .svg or .pdf.", type=OUTPUT),
    output("--no-values", None, "Keep cell values and row labels out of every output.", is_flag=True),
    *DETECTION_OPTIONS,
    *MODEL_OPTIONS,
    QUERY,
    *CSV_OPTIONS,
    *OTHER_OPTIONS,
]
