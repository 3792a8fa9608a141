"""CSV files and sheets as tables of text. Readers take any first row for the header, so that is checked here."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mlw_plugins.common.errors import InputError, input_error, require
from mlw_plugins.common.words import quoted
from mlw_plugins.sources.arrow import reading
from mlw_plugins.sources.readers.cells import TextFormat
from mlw_plugins.sources.readers.stores import Location
from mlw_plugins.sources.spelling import cell_text, is_gap_word

Row = tuple[int, list[str]]  # The line at which it starts, and its cells.

_NUMBER = re.compile(r"[-+]?\.?\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE).fullmatch
_VALUE = re.compile(r"\W*\d|-?inf$", re.IGNORECASE).match  # Any number.
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE).fullmatch


def read_csv(content: bytes, path: Location, form: TextFormat, is_named: bool) -> pa.Table:
    """Return the cells as text. ``is_named`` says whether the file's suffix is one for text."""

    def rows(separator: str) -> Iterator[Row]:
        lines = islice(io.TextIOWrapper(io.BytesIO(content), "utf-8"), form.skip_rows, None)
        reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True), form.skip_rows + 1
        with reading(path, "read as CSV", "Look for an unclosed quote."):
            for cells in reader:
                if cells and cells[-1].endswith("\n\n") and not next(lines, ""):
                    raise ValueError(f"line {line} never ends")
                yield from [(line, cells)] if cells else ()
                line = form.skip_rows + reader.line_num + 1

    def evenness(separator: str) -> tuple[int, bool]:
        with suppress(InputError, IndexError):
            width, count = Counter(len(cells) for _, cells in _head(rows(separator))).most_common(1)[0]
            return count * (width > 1), width == 1 and separator == ","
        return 0, separator == ","

    content += b"\n\n"  # An unclosed quote swallows these, which shows it.
    separator = form.separator or max("\t;|,", key=evenness)  # A tie goes to the first: commas occur in numbers too.
    head = _head(rows(separator))
    is_lone = not form.separator and len(head) > 2 and len(head[0][1]) == 1
    if is_lone and evenness(" ")[0] == len(head) and any(map(_NUMBER, head[-1][1][0].split())):
        cure = "Set {separator=' '}, or {separator=','} if it has one column."
        raise input_error(f"Spaces seem to divide {path}.", cure)
    if is_lone and not is_named and not _NUMBER(head[-1][1][0]):  # Any text at all would pass for one column.
        raise input_error(f"{path} is in an unknown format.", "If it is a table of one column, set {separator=','}.")
    _check_header(head, path, form)
    if separator == ";" and not (form.decimal or form.thousands):  # A sign of a locale in which 1.234 is whole.
        pointed = [cell for _, cells in head[1:] for cell in cells if re.fullmatch(r"[-+]?\d*\.\d+", cell)]
        if pointed and all(re.fullmatch(r"[-+]?[1-9]\d{0,2}\.\d{3}", cell) for cell in pointed):
            raise input_error(
                f"{path} has numbers like 1.234, which can be read in two ways.",
                "Set {decimal='.'} if the point is a decimal mark, or {thousands='.'} if it groups thousands.",
            )
    # Arrow takes neither padding nor uneven rows, and cannot name a line. The csv module does, more slowly.
    grid, names = None, [str(at) for at in range(len(head[0][1]))]
    if separator != " " and not re.search(f'{re.escape(separator)} +"|\n +"'.encode(), content):
        with suppress(pa.ArrowException):
            grid = pyarrow.csv.read_csv(
                pa.BufferReader(content),
                pyarrow.csv.ReadOptions(column_names=names, skip_rows=head[0][0] - 1, use_threads=False),
                pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
            )
    if not grid or grid[-1][-1].as_py().endswith("\n\n"):
        grid = _grid(rows(separator), head[0], path, form)
    return _named(grid, head, path, form, content.rstrip(f"\n {separator}".encode()).count(b"\n") + 1)


def read_excel(content: bytes, path: Location, form: TextFormat) -> pa.Table:
    """Return the cells of the chosen sheet as text."""
    calamine = require("python_calamine", "excel")
    with reading(path, "read as Excel"):
        book = calamine.load_workbook(io.BytesIO(content))
        sheets = {name: book.get_sheet_by_name(name) for name in book.sheet_names}
        sizes = {name: sheet.height * sheet.width for name, sheet in sheets.items()}
        tables = [name for name in sheets if 10 * sizes[name] >= max(sizes.values())]  # The others hold notes.
        if form.sheet not in sheets and (form.sheet is not None or len(tables) > 1):
            raise input_error(f"{path} has the sheets {quoted(sheets)}.", "Name one, as in {sheet=}.", sheet=tables[0])
        values = sheets[form.sheet or tables[0]].to_python(skip_empty_area=False)
    rows = [
        (line, [cell_text(cell).replace(".", form.decimal_mark if type(cell) is float else ".") for cell in cells])
        for line, cells in enumerate(values[form.skip_rows :], form.skip_rows + 1)
    ]
    _check_header(head := _head(iter(rows)), path, form)
    return _named(_grid(iter(rows), head[0], path, form), head, path, form, len(values))


def _head(rows: Iterator[Row]) -> list[Row]:
    stripped = ((line, [cell.strip() for cell in cells]) for line, cells in rows)
    return list(islice((row for row in stripped if any(row[1])), 100))


def _used(cells: list[str]) -> int:
    return max((at + 1 for at, cell in enumerate(cells) if cell.strip()), default=0)


def _grid(rows: Iterator[Row], first: Row, path: Location, form: TextFormat) -> pa.Table:
    width, tables = len(first[1]), []
    least = width if form.header is False else _used(first[1])
    while block := list(islice(rows, 10_000)):
        for line, cells in block:
            if len(cells) != width and _used(cells) and (len(cells) < least or _used(cells) > width):
                raise input_error(
                    f"Line {line} of {path} has {len(cells)} fields, and line {first[0]} has {width}.",
                    "If it is cut off or is a note, remove it; if a value holds the separator, put the value in "
                    "quotes; if the fields are divided otherwise, set {separator}.",
                )
        kept = (cells for line, cells in block if line >= first[0] and (len(cells) == width or _used(cells)))
        if even := [(cells + [""] * (width - len(cells)))[:width] for cells in kept]:
            columns = [pa.array(cells, pa.large_string()) for cells in zip(*even, strict=True)]
            tables.append(pa.table(columns, list(map(str, range(width)))))
    return pa.concat_tables(tables)


def _check_header(head: list[Row], path: Location, form: TextFormat) -> None:
    if not head:
        raise InputError(f"{path} is empty. Give a file with a header and at least one row.")
    if form.header is not None or len(head) == 1:
        return
    width = Counter(_used(cells) for _, cells in head[1:]).most_common(1)[0][0]
    names, *rows = [(cells + [""] * width)[:width] for _, cells in head]
    columns = [list(filter(None, cells)) for cells in zip(*rows, strict=True)]
    numeric = [at for at, cells in enumerate(columns) if sum(map(bool, map(_NUMBER, cells))) >= 0.8 * len(cells) > 0]
    named, filled = list(filter(None, names)), [at for at in range(1, width) if columns[at]]
    if not all(names[at] for at in filled):  # The first may lack a name: that is how pandas and R write an index.
        below = (line for (line, _), row in zip(head[1:], rows, strict=True) if all(row[at] for at in filled))
        raise input_error(
            f"Line {head[0][0]} of {path} names {len(named)} of its {width} columns.",
            "If it is a title above the header, set {skip_rows=}; if it is data, set {header=False}; otherwise name "
            "every column, or check {separator}.",
            skip_rows=next(below, head[1][0]) - 1,
        )
    like_numbers = [_NUMBER(names[at]) for at in numeric if names[at]]
    is_data = all(like_numbers) if like_numbers else sum(map(list.__contains__, columns, names)) > width / 2
    if is_data and named != [str(at) for at in range(len(named))]:  # As pandas writes an array.
        raise input_error(
            f"Line {head[0][0]} of {path} looks like data, not like column names.",
            "If the file has no header, set {header=False}; if these are the names, set {header=True}.",
        )
    firsts = {at: rows[0][at] for at in numeric if rows[0][at]}
    words = [not (_VALUE(cell) or is_gap_word(cell)) and columns[at].count(cell) == 1 for at, cell in firsts.items()]
    if len(words) > 1 and all(words):
        raise input_error(
            f"Line {head[1][0]} of {path} has words where the rows below have numbers.",
            "If it is the header, set {skip_rows=}; if it holds units, remove it; if it is data, set {header=True}.",
            skip_rows=head[1][0] - 1,
        )


def _without_layout(columns: list[pa.ChunkedArray], has_header: bool) -> list[pa.ChunkedArray]:
    """Padding is the file's own if names or numbers have it too, or if it follows every separator.

    Other padding is part of a value, and a model would see it.
    """

    def share(cells: pa.ChunkedArray, pattern: str) -> float:
        head = cells[has_header:][:1000]
        return pc.mean(pc.match_substring_regex(head.filter(pc.not_equal(head, "")), pattern)).as_py() or 0

    numeric = [cells for cells in columns if share(cells, r"^\s*[-+]?[\d.,]+\s*$") > 0.9]
    filled = [cells for cells in columns[1:] if share(cells, ".")]
    follows = bool(filled) and all(share(cells, r"^\s") > 0.9 for cells in filled) and not share(columns[0], r"^\s")
    for pattern, trim, is_known in (
        (r"^\s", pc.utf8_ltrim_whitespace, follows),
        (r"\s$", pc.utf8_rtrim_whitespace, False),
    ):
        named = [has_header and bool(re.search(pattern, cells[0].as_py())) for cells in columns]
        numbers = [share(cells, pattern) > 0.5 for cells in numeric]
        is_layout = is_known or 2 * sum(named) >= len(named) or 2 * sum(numbers) >= len(numbers) > 0
        columns = [trim(cells) if is_layout or own else cells for cells, own in zip(columns, named, strict=True)]
    return columns


def _named(grid: pa.Table, head: list[Row], path: Location, form: TextFormat, last_line: int) -> pa.Table:
    """Without the header, its repeats, blank rows and blank margins. A lone column's blank is a missing value."""
    names, columns = head[0][1], [pc.utf8_trim_whitespace(cells) for cells in grid.columns]
    keep = np.arange(len(grid)) >= (form.header is not False)
    for row in [[""] * len(names), names][: 1 + (form.header is not False)] if _used(names) > 1 else ():
        keep &= np.any([pc.not_equal(cells, cell).to_numpy() for cells, cell in zip(columns, row, strict=True)], 0)
    columns = [cells.filter(keep) for cells in _without_layout(grid.columns, form.header is not False)]
    for cells in columns[:3] if keep.sum() > 1 else ():
        if _TOTAL((last := cells[-1].as_py()).strip()) and pc.sum(pc.equal(cells, last)).as_py() == 1:
            raise InputError(f"Line {last_line} of {path} is a row of totals, not a record. Remove it.")
    if form.header is False:
        return pa.table(columns, grid.column_names)
    used = [at for at, name in enumerate(names) if name or pc.any(pc.not_equal(columns[at], "")).as_py()]
    return pa.table([columns[at] for at in used], [names[at] or f"Unnamed: {at}" if at else names[0] for at in used])
