"""Progress on stderr."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def working(title: str, wanted: bool | None) -> Iterator[bool | Callable[[str, int, int], None]]:
    """Yield the library's ``progress`` option. On a terminal a spinner turns even while nothing reports."""
    if wanted is False or not sys.stderr.isatty():
        yield bool(wanted)
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TaskID, TimeElapsedColumn

    columns = SpinnerColumn(), "{task.description}", BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as display:
        display.add_task(title, total=None)
        stages: dict[str, TaskID] = {}

        def report(stage: str, done: int, total: int) -> None:
            if done < total:
                if stage not in stages:
                    stages[stage] = display.add_task(stage)
                display.update(stages[stage], completed=done, total=total)
            elif stage in stages:
                display.remove_task(stages.pop(stage))

        yield report
