"""Where the table lies in a CSV file. pandas pads, shifts and renames without a word, so this is checked first."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from mlw_plugins.checks import check_choice, check_count
from mlw_plugins.errors import InputError

_SEPARATORS = "\t;|,"  # A tie goes to the earliest, since commas also occur in numbers.
_HEAD_ROWS = 100
_NUMBER = re.compile(r"[-+]?\.?\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)
_VALUE = re.compile(r"\W*\d|(na|nan|n/a|null|none|-?inf|\?)$", re.IGNORECASE)  # A number in any spelling, or a gap.
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)


@dataclass(frozen=True)
class CsvFormat:
    """The keywords of `open_file`."""

    separator: str | None
    decimal: str | None
    thousands: str | None
    date_format: str | None
    encoding: str
    skip_rows: int
    header: bool | None

    def __post_init__(self) -> None:
        if self.separator is not None and not re.fullmatch(r"[\t !#-~]", str(self.separator)):
            raise InputError(f"separator is {self.separator!r}. Use one ASCII character, such as ';'.")
        check_choice("decimal", self.decimal, (None, ".", ","))
        check_choice("thousands", self.thousands, (None, ",", ".", " ", "'"))
        check_choice("header", self.header, (None, True, False))
        check_count("skip_rows", self.skip_rows, least=0)
        if self.thousands == self.decimal_mark:
            raise InputError(f"decimal and thousands are both {self.thousands!r}. Give two different marks.")
        try:
            codecs.lookup(self.encoding)
        except (LookupError, TypeError) as error:
            raise InputError(f"encoding is {self.encoding!r}. Use a name such as 'cp1252' or 'utf-16'.") from error

    @property
    def decimal_mark(self) -> str:
        return self.decimal or ("," if self.thousands == "." else ".")


class Record(NamedTuple):
    number: int  # Among all records after the skipped lines, from 0.
    line: int  # Where it starts in the file, from 1.
    cells: list[str]


@dataclass(frozen=True)
class CsvText:
    path: Path
    content: bytes
    format: CsvFormat

    def lines(self) -> io.TextIOWrapper:
        lines = io.TextIOWrapper(io.BytesIO(self.content), self.format.encoding)
        for _ in islice(lines, self.format.skip_rows):
            pass
        return lines

    def records(self, separator: str) -> Iterator[Record]:
        reader, line = csv.reader(self.lines(), delimiter=separator, skipinitialspace=True), 1
        for number, cells in enumerate(reader):
            yield Record(number, self.format.skip_rows + line, cells)
            line = reader.line_num + 1

    def head(self, separator: str) -> list[Record]:
        return list(islice((record for record in self.records(separator) if _filled(record.cells)), _HEAD_ROWS))


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str] | None
    skipped: list[int]  # The numbers of the records that are not data.
    width: int  # Of the widest record.
    head: list[list[str]]  # The first rows of data.


def find_layout(text: CsvText) -> Layout:
    separator = text.format.separator or max(_SEPARATORS, key=lambda mark: _evenness(text.head(mark), mark))
    head = text.head(separator)
    if not head:
        raise InputError(f"{text.path} is empty. Give a file with a header and at least one row.")
    first, has_header = head[0], text.format.header is not False
    if any("\0" in cell for cell in first.cells):
        raise InputError(f"{text.path} is not plain text in this encoding. If it is UTF-16, set encoding='utf-16-le'.")
    if text.format.separator is None and len(first.cells) == 1:
        _refuse_spaces(text)
    if text.format.header is None:
        _check_header(text, head)

    width = _used_width(first.cells) if has_header else len(first.cells)
    skipped, widest, last, repeats = [], width, first, has_header and width > 1
    for record in text.records(separator):
        cells = record.cells
        is_header = (has_header and record.number == first.number) or (repeats and cells == first.cells)
        # A lone column's missing value is written "", and is a row.
        if is_header or not (_filled(cells) or (width == 1 and record.number > first.number and cells == [""])):
            skipped.append(record.number)
            continue
        if len(cells) != len(first.cells) and (len(cells) < width or _filled(cells[len(first.cells) :])):
            raise InputError(
                f"Line {record.line} of {text.path} has {len(cells)} fields, and line {first.line} has "
                f"{len(first.cells)}. If it is cut off or is a note, remove it; if a value holds {separator!r}, put "
                "the value in quotes; if that is not what divides the fields, set separator=."
            )
        widest, last = max(widest, len(cells)), record
    if _is_total(last, head):
        raise InputError(f"Line {last.line} of {text.path} is a row of totals, not a record. Remove it.")
    names = [name.lstrip("\ufeff") for name in first.cells] if has_header else None
    return Layout(separator, names, skipped, widest, [record.cells for record in head[has_header:]])


def _filled(cells: list[str]) -> bool:
    return any(map(str.strip, cells))


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


def _used_width(cells: list[str]) -> int:
    return max(at + 1 for at, cell in enumerate(cells) if cell.strip())


def _evenness(head: list[Record], separator: str) -> tuple[int, bool]:
    """How many rows the separator splits into the usual number of fields. A lone column is taken as CSV."""
    width, count = Counter(len(record.cells) for record in head).most_common(1)[0] if head else (0, 0)
    return (count, False) if width > 1 else (0, separator == ",")


def _refuse_spaces(text: CsvText) -> None:
    head = text.head(" ")
    if len(head) > 2 and _evenness(head, " ")[0] == len(head) and any(map(_is_number, head[-1].cells)):
        raise InputError(
            f"The fields of {text.path} seem to be divided by spaces. Set separator=' ', "
            "or separator=',' if it has one column."
        )


def _check_header(text: CsvText, head: list[Record]) -> None:
    first, rows = head[0], [record.cells for record in head[1:]]
    width = Counter(map(_used_width, rows)).most_common(1)[0][0] if rows else 0
    names = [name.strip() for name in [*first.cells, *[""] * width][:width]]
    columns = [[cells[at].strip() for cells in rows if at < len(cells) and cells[at].strip()] for at in range(width)]
    numeric = [at for at, cells in enumerate(columns) if cells and sum(map(_is_number, cells)) >= 0.8 * len(cells)]
    named = [name for name in names if name]
    # The first column may lack a name: that is how pandas and R write an index.
    if any(cells and not name for name, cells in zip(names[1:], columns[1:], strict=True)):
        full = (r for r in head[1:] if len(r.cells) >= width and all(map(str.strip, r.cells[1:width])))
        header = next(full, head[1])
        raise InputError(
            f"Line {first.line} of {text.path} names {len(named)} of its {width} columns. If it is a title above the "
            f"header, set skip_rows={header.line - 1}; if it is data, set header=False; otherwise name every "
            "column, or check separator=."
        )
    by_position = named == [str(at) for at in range(len(named))]  # As pandas writes an array.
    like_numbers = [_is_number(names[at]) for at in numeric if names[at]]
    recurring = sum(name in cells for name, cells in zip(names, columns, strict=True)) > width / 2
    is_data = all(like_numbers) if like_numbers else recurring
    if is_data and not by_position:
        raise InputError(
            f"Line {first.line} of {text.path} looks like data, not like column names. If the file has no header, "
            "set header=False; if these are the names, set header=True."
        )
    words = [(rows[0][at].strip(), columns[at]) for at in numeric if at < len(rows[0]) and rows[0][at].strip()]
    if len(words) > 1 and all(not _VALUE.match(word) and cells.count(word) == 1 for word, cells in words):
        raise InputError(
            f"Line {head[1].line} of {text.path} has words where the rows below have numbers. If it is the header, "
            f"set skip_rows={head[1].line - 1}; if it holds units, remove it; if it is data, set header=True."
        )


def _is_total(last: Record, head: list[Record]) -> bool:
    """Labelled as a total, in a column where that is no ordinary value."""
    return (
        any(
            _TOTAL.fullmatch(cell.strip()) and not any(r.cells[at : at + 1] == [cell] for r in head if r != last)
            for at, cell in enumerate(last.cells[:3])
        )
        and last != head[0]
    )
