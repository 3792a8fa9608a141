"""The library's errors and warnings, in the command's words."""

import shlex
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from typing import Any, TextIO

import click

from mlw_cli import interrupts
from mlw_cli.parameters import SHARED, WINDOW_OPTIONS
from mlw_cli.status import FAILED
from mlw_exporters import ExportError
from mlw_plugins import InputError, MissingExtraError, Setting, worded
from mlw_plugins.hosting import METHODS, printable, privacy

_OPTIONS = {option.name: option for option in (*SHARED, *WINDOW_OPTIONS)}
_METHOD_SETTINGS = {name for kind in METHODS.values() for name in vars(kind())}


def flag(setting: Setting) -> str:
    """Return a setting as it is typed in a shell: ``skip_rows=2`` becomes ``--skip-rows 2``."""
    name, value = setting
    if (option := _OPTIONS.get(name)) is None:
        is_settable = name in _METHOD_SETTINGS and value is not None
        return f"--set {name}={'' if value is ... else _word(value)}" if is_settable else str(setting)
    if value is None or value is ...:
        return option.opts[0]
    if option.is_flag:
        return (option.opts if value else option.secondary_opts or [f"no {option.opts[0]}"])[0]
    if isinstance(value, dict):
        value = [f"{key}={item}" for key, item in value.items()]
    elif isinstance(value, list):  # These are read as a line of CSV.
        value = ['"' + text.replace('"', '""') + '"' if {*text} & {*',"'} else text for text in map(str, value)]
    elif isinstance(value, bool):
        value = "yes" if value else "no"
    return " ".join(f"{option.opts[0]} {_word(item)}" for item in (value if isinstance(value, list) else [value]))


def _word(value: object) -> str:
    return shlex.quote(f"{value:g}" if isinstance(value, float) else str(value))


class _Screened:
    """Libraries print too: warnings, progress, and MLflow its links."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        return self._stream.write(privacy.hidden(text) if isinstance(text, str) else text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def behind(screen: privacy.Screen) -> Iterator[None]:
    """Print to stderr only through the screen. An error is shown here, while the screen is still up."""
    with screen, redirect_stderr(_Screened(sys.stderr)):  # type: ignore[type-var]
        try:
            yield
        except Exception as error:
            if isinstance(error, click.ClickException) or interrupts.received.is_set():
                raise
            show_error(error)
            raise click.exceptions.Exit(FAILED) from None


def show_error(error: BaseException, where: str = "") -> None:
    start = f"Error{printable(where)}:"
    if isinstance(error, InputError):
        click.echo(f"{start} {printable(worded(error.args[0], flag))}", err=True)
    elif isinstance(error, MemoryError):
        click.echo(f"{start} memory ran out. Set --memory, or save large files as Parquet.", err=True)
    elif isinstance(error, MissingExtraError | ExportError | OSError):
        click.echo(f"{start} {printable(error)}", err=True)
    else:
        for line in "".join(traceback.format_exception(privacy.screened(error))).splitlines():
            click.echo(printable(line), err=True)
        click.echo(f"{start} mlw-drift failed unexpectedly. This is a bug, and the lines above locate it.", err=True)
