"""Results on a terminal. Users' text is only ever wrapped in `Text`, which rich does not read as markup."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TextIO

from rich import box
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from mlw_cli.messages import reworded
from mlw_plugins import DriftResult, Landmark, MonitorResult, printable, value_text

_WIDEST = 110
_MOST_COLUMNS = 5
_MOST_WINDOWS = 60
_LONGEST_CELL = 60
_LONGEST_LINE = 1000
_TELLING = 0.3
_BAR = 24
_STATUS_STYLES = {"drift": "red", "small drift": "yellow", "reference": "dim", "skipped": "dim"}


def show(parts: Iterable[RenderableType], stream: TextIO) -> None:
    console = Console(file=stream, highlight=False)
    console.width = min(console.width, _WIDEST) if console.is_terminal else _WIDEST
    # rich would exit with 1, which means drift, if the pipe closed while it wrote.
    with console.capture() as captured:
        for part in parts:
            # A log keeps each sentence on one line, for grep.
            console.print(part, soft_wrap=isinstance(part, Text) and not console.is_terminal)
    stream.write("".join(f"{line.rstrip()}\n" for line in captured.get().splitlines()))
    stream.flush()


def comparison_report(result: DriftResult, paths: Sequence[Path]) -> Iterator[RenderableType]:
    verdict, *lines = result.summary().splitlines()
    yield _text(verdict, f"bold {'red' if result.is_drift else 'yellow' if result.is_significant else 'green'}")
    yield _text(
        f"{result.n_reference:,} rows of {paths[0]} against {result.n_current:,} of {paths[1]}; "
        f"method {result.method.name}, {result.n_permutations:,} permutations.",
        "dim",
    )
    numbered = {finding.summary(): (number, finding) for number, finding in enumerate(result.findings, start=1)}
    features: list[RenderableType] = []
    for line in lines:
        if not line.startswith(" "):  # An indented line belongs to the finding above it.
            yield from features
            features = []
        if line in numbered:
            number, finding = numbered[line]
            yield Text.assemble("\n", (f"Finding {number}. ", "bold"), _text(line))
            features = list(_features(finding))
        elif not line.startswith("Most involved"):
            yield Text.assemble("" if line.startswith(" ") else "\n", _text(line))
    yield from features
    if result.is_drift:
        yield from _columns(result)
    yield from _notes([*result.warnings, *result.approximations])


def _text(value: object, style: str = "", longest: int = _LONGEST_LINE) -> Text:
    """Shortened in the middle, since a note ends with its cure, and long names often differ only at the end."""
    text, half = printable(value), (longest - 3) // 2
    return Text(text if len(text) <= longest else f"{text[:half]}...{text[-half:]}", style)


def _cell(value: object) -> Text:
    return _text(value, longest=_LONGEST_CELL)


def _table(*headings: str) -> Table:
    """A heading that starts with > is set to the right."""
    columns = [Column(h.lstrip(">"), justify="right" if h[:1] == ">" else "left", overflow="fold") for h in headings]
    return Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="dim")


def _indented(table: Table) -> Padding:
    return Padding(table, (1, 0, 0, 2), expand=False)


def _features(finding: Landmark) -> Iterator[RenderableType]:
    telling = [item for item in finding.features[:_MOST_COLUMNS] if item.score >= _TELLING and item.inside is not None]
    if telling:
        table = _table("Column", ">In these rows", ">Elsewhere")
        for item in telling:
            table.add_row(
                _cell(item.name),
                _cell(value_text(item.inside, spread=item.spread)),
                _cell(value_text(item.elsewhere, spread=item.spread)),
            )
        yield _indented(table)


def _columns(result: DriftResult) -> Iterator[RenderableType]:
    scores = list(result.features.items())[:_MOST_COLUMNS]
    if scores and (best := scores[0][1]) > 0:
        table = _table("Column", ">Evidence", "")
        for name, score in scores:
            if score > best / 3:  # Every column has a little evidence by chance.
                table.add_row(_cell(name), f"{score:.1f}", Text("#" * round(_BAR * score / best), "red"))
        yield Text("\nColumns most involved", "bold")
        yield _indented(table)


def _notes(notes: Sequence[str]) -> Iterator[RenderableType]:
    if notes:
        yield Text()
    for note in notes:
        yield Text.assemble(("Note: ", "yellow"), _text(reworded(note)))


def timeline_report(result: MonitorResult) -> Iterator[RenderableType]:
    verdict, *lines = result.summary().splitlines()
    yield _text(verdict, f"bold {'red' if result.is_drift else 'green'}")
    yield from map(_text, lines)
    table = _table("Window", ">Rows", "Verdict", ">p", ">Effect", "Columns")
    for window in result.windows[-_MOST_WINDOWS:]:
        test, style = window.result, _STATUS_STYLES.get(window.status, "")
        table.add_row(
            _text(window.label),
            f"{window.n_rows:,}",
            Text(window.status, style),
            f"{test.p_value:.2g}" if test else "",
            f"{test.effect_size:.2f}" if test and test.effect_size is not None else "",
            _text(reworded(window.note), "dim") if window.note else Text(", ").join(map(_cell, window.columns)),
        )
    yield _indented(table)
    cut = [f"Only the last {_MOST_WINDOWS} windows are listed; --table writes them all."]
    yield from _notes([*cut * (len(result.windows) > _MOST_WINDOWS), *result.warnings])
