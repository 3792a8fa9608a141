"""Every way in which the command can end. Status 1 means drift, so no failure may ever give it."""

import io
import os
import sys
import traceback
from collections.abc import Sequence
from typing import NoReturn

import click

from mlw_cli import interrupts
from mlw_cli.commands import command
from mlw_cli.status import FAILED


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run ``mlw-drift``, and exit with 0 for no drift, 1 for drift and 2 for any failure."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    with interrupts.stopping_promptly(FAILED):
        try:
            # click's own runner exits with 1 on Ctrl-C and on a closed pipe.
            with command.make_context("mlw-drift", list(sys.argv[1:] if arguments is None else arguments)) as context:
                status = command.invoke(context) or 0
        except click.exceptions.Exit as done:
            status = done.exit_code
        except BaseException as error:
            status = FAILED
            # Compiled code can turn an interrupt into another exception.
            _explain(KeyboardInterrupt() if interrupts.received.is_set() else error)
    try:
        sys.stdout.flush()
    except OSError:  # Otherwise Python would try again as it exits, and choose a status of its own.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = FAILED
    sys.exit(status)


def _explain(error: BaseException) -> None:
    if isinstance(error, click.ClickException):
        error.show()
    elif isinstance(error, KeyboardInterrupt):
        click.echo("Interrupted.", err=True)
    elif "mlw_cli.messages" in sys.modules:
        sys.modules["mlw_cli.messages"].show_error(error)
    else:  # The library itself failed to load.
        traceback.print_exception(error)
