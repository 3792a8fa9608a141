"""The type of an argument that says where rows are."""

from pathlib import Path
from typing import Any

import click


class PathOrUrl(click.Path):
    """A path that exists, or else a URL, which stays text."""

    def __init__(self) -> None:
        super().__init__(path_type=Path, exists=True)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return value if isinstance(value, str) and "://" in value else super().convert(value, param, ctx)
