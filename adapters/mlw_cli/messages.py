"""The library's errors and warnings, in the command's words."""

import re
import shlex
import traceback
from ast import literal_eval

import click

from mlw_cli.commands import command
from mlw_plugins import InputError, MissingExtraError, printable

_FLAGS = {
    parameter.name: parameter.opts[0]
    for subcommand in command.commands.values()
    for parameter in subcommand.params
    if isinstance(parameter, click.Option)
}
_QUOTED = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_KEYWORD = re.compile(
    rf"(?<![\w/\\.-])(?:{_QUOTED}"  # Users' names and paths stay as they are.
    rf"|column_types=\{{(?P<column>{_QUOTED}): '(?P<type>\w+)'\}}"
    rf"|(?P<name>[a-z_]+)(?:=\[?(?P<value>{_QUOTED}|True|False|\d+(?:\.\d+)?(?:e-\d+)?)?\]?|(?=[ ,]|\.( |$))))"
)
_ONLY_IN_PYTHON = re.compile(
    r"embed it with preprocess=, or | or preprocess=|, convert it with pandas\.to_datetime,"
    r"|, and approximations .*(?=\.)"
)


def reworded(message: str) -> str:
    """``skip_rows=2`` becomes ``--skip-rows 2``."""
    return printable(_KEYWORD.sub(_as_flag, _ONLY_IN_PYTHON.sub("", message)))


def _as_flag(match: re.Match[str]) -> str:
    if match["column"]:
        return "--type " + shlex.quote(f"{literal_eval(match['column'])}={match['type']}")
    name, value = match["name"], match["value"]
    # A word such as "columns" is a keyword only before an equals sign, or as the subject of a complaint.
    is_subject = match.start() == 0 and match.string[match.end() :].startswith((" is ", " names "))
    if name not in _FLAGS or not ("=" in match[0] or "_" in name or is_subject):
        return match[0]
    if value in ("True", "False"):
        if name == "header":
            return f"--header {'yes' if value == 'True' else 'no'}"
        return _FLAGS[name] if value == "True" else match[0]
    return f"{_FLAGS[name]} {shlex.quote(str(literal_eval(value)))}" if value else _FLAGS[name]


class OutputError(Exception):
    """One output or exporter failed, or would."""


def show_error(error: BaseException) -> None:
    if isinstance(error, InputError):
        click.echo(f"Error: {reworded(str(error))}", err=True)
    elif isinstance(error, MemoryError):
        click.echo("Error: memory ran out. Set --memory, or save large files as Parquet.", err=True)
    elif isinstance(error, MissingExtraError | OutputError | OSError):
        click.echo(f"Error: {printable(error)}", err=True)
    else:
        for line in "".join(traceback.format_exception(error)).splitlines():
            click.echo(printable(line), err=True)
        click.echo("Error: mlw-drift failed unexpectedly. This is a bug, and the lines above locate it.", err=True)
