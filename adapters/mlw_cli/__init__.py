"""The ``mlw-drift`` command."""

from mlw_cli.entry import main

__all__ = ["main"]
