"""A view on a terminal. Users' text is only ever wrapped in `Text`, which rich does not read as markup."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TextIO

from rich import box
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Column
from rich.table import Table as Grid
from rich.text import Text

from mlw_plugins import Table, View
from mlw_plugins.hosting import Cell, printable

_WIDEST = 110
_MOST_WINDOWS = 60
_LONGEST_LINE = 1000
_BAR = 24
_STYLES = {"alarm": "red", "caution": "yellow", "quiet": "green", "faint": "dim", "": ""}


def show(view: View, stream: TextIO) -> None:
    console = Console(file=stream, highlight=False)
    console.width = min(console.width, _WIDEST) if console.is_terminal else _WIDEST
    # rich would exit with 1, which means drift, if the pipe closed while it wrote.
    with console.capture() as captured:
        for part in _parts(view):
            # A log keeps each sentence on one line, for grep.
            console.print(part, soft_wrap=isinstance(part, Text) and not console.is_terminal)
    stream.write("".join(f"{line.rstrip()}\n" for line in captured.get().splitlines()))
    stream.flush()


def last_windows(view: View) -> View:
    """Return a timeline's view with no more windows than a terminal can show."""
    windows, *others = view.tables
    if len(windows.rows) <= _MOST_WINDOWS:
        return view
    cut = f"Only the last {_MOST_WINDOWS} windows are listed; --table writes them all."
    windows = replace(windows, rows=windows.rows[-_MOST_WINDOWS:])
    return replace(view, tables=[windows, *others], warnings=[cut, *view.warnings])


def _parts(view: View) -> Iterator[RenderableType]:
    yield _text(view.verdict, f"bold {_STYLES[view.tone]}")
    if view.setting:
        yield _text(view.setting, "dim")
    for sentence in view.sentences:
        yield _text(sentence)
        yield from _filter(view.filters.get(sentence))
    if view.no_findings:
        yield Text.assemble("\n", _text(view.no_findings))
    for finding in view.findings:
        yield Text.assemble("\n", (f"Finding {finding.number}. ", "bold"), _text(finding.sentence))
        yield from (_text(f"  {remark}") for remark in finding.remarks)
        yield from _filter(finding.filters.get("SQL"))
        yield from _tables(finding.features)
    yield from _tables(view.columns, *view.tables)
    if notes := [*view.warnings, *view.approximations]:
        yield Text()
        yield from (Text.assemble(("Note: ", "yellow"), _text(note)) for note in notes)


def _filter(sql: str | None) -> Iterator[Text]:
    if sql and _text(sql).plain == sql:  # Altered, it would select other rows.
        yield Text(f"  WHERE {sql}", "dim")


def _tables(*tables: Table | None) -> Iterator[RenderableType]:
    for table in filter(None, tables):
        if table.title:
            yield Text.assemble("\n", _text(table.title, "bold"))
        columns = [
            Column(_text(header), justify="right" if at in table.numeric else "left", overflow="fold")
            for at, header in enumerate(table.headers)
        ]
        grid = Grid(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="dim")
        for row in table.rows:
            grid.add_row(*map(_cell, row))
        yield Padding(grid, (1, 0, 0, 2), expand=False)


def _cell(cell: Cell) -> Text:
    return _text(" ".join(filter(None, ["#" * round(_BAR * (cell.bar or 0)), cell.text])), _STYLES[cell.tone])


def _text(value: str, style: str = "") -> Text:
    """Shortened in the middle, since a note ends with its cure."""
    text, half = printable(value), (_LONGEST_LINE - 3) // 2
    return Text(text if len(text) <= _LONGEST_LINE else f"{text[:half]}...{text[-half:]}", style)
