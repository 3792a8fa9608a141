"""The table among a file's rows of text: without a title, notes, totals, blank margins or a repeated header."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlw_plugins.common.errors import InputError, input_error
from mlw_plugins.sources.limits import check_columns
from mlw_plugins.sources.notation import share
from mlw_plugins.sources.readers.grids import Row
from mlw_plugins.sources.readers.stores import Location
from mlw_plugins.sources.spelling import is_gap_word

_HEAD_ROWS, _BLOCK_CELLS = 100, 2**18
_NUMBER = re.compile(r"[-+]?\.?\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE).fullmatch
_VALUE = re.compile(r"\W*\d|-?inf$", re.IGNORECASE).match  # Any number.
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE).fullmatch


def text_table(
    rows: Iterator[Row],
    path: Location,
    header: bool | None,
    at_once: Callable[[int, int], list[pa.ChunkedArray] | None] = lambda *_: None,
) -> pa.Table:
    """``header`` is as in `open_file`. ``at_once`` may give the columns, from the first line and the width.

    A lone column's blank is a missing value.
    """
    read, head = [], []
    for line, cells in rows:
        check_columns(len(cells), path)
        read.append((line, cells))
        head += [(line, [cell.strip() for cell in cells])] if _used(cells) else []
        if len(head) == _HEAD_ROWS or len(head) * len(cells) > 10 * _BLOCK_CELLS:
            break
    if not head:
        raise InputError(f"{path} is empty. Give a file with a header and at least one row.")
    first, names = head[_header_place(head, path) if header is None and len(head) > 1 else 0]
    has_header = header is not False
    rest = chain((row for row in read if row[0] >= first), rows)
    columns = at_once(first, len(names)) or _columns(rest, first, names, has_header, path)
    keep, bare = np.arange(len(columns[0])) >= has_header, list(map(pc.utf8_trim_whitespace, columns))
    for row in [[""] * len(names), names][: 1 + has_header] if _used(names) > 1 else ():
        keep &= np.any([pc.not_equal(cells, cell).to_numpy() for cells, cell in zip(bare, row, strict=True)], 0)
    columns = [cells.filter(keep) for cells in _without_padding(columns, has_header)]
    for cells in columns[:3] if keep.sum() > 1 else ():
        if _TOTAL((last := cells[-1].as_py()).strip()) and pc.sum(pc.equal(cells, last)).as_py() == 1:
            if not any(map(_ends_in_sum, columns)):
                line = max((line for line, own in rest if _used(own)), default=0)
                place = f"Line {line}" if line else "The last line"
                raise InputError(f"{place} of {path} seems to be a row of totals, not a record. Remove it.")
            columns = [own[:-1] for own in columns]
            break
    if not has_header:
        return pa.table(columns, list(map(str, range(len(columns)))))
    used = [at for at, name in enumerate(names) if name or pc.any(pc.not_equal(columns[at], "")).as_py()]
    return pa.table([columns[at] for at in used], [names[at] or f"Unnamed: {at}" if at else names[0] for at in used])


def _used(cells: list[str]) -> int:
    return next((at for at in range(len(cells), 0, -1) if cells[at - 1].strip()), 0)


def _header_place(head: list[Row], path: Location) -> int:
    """A header names every column, and has words above the numbers. What stands above it is a title."""
    width = Counter(_used(cells) for _, cells in reversed(head[1:])).most_common(1)[0][0]
    rows = [(cells + [""] * width)[:width] for _, cells in head]
    columns = [list(filter(None, cells)) for cells in zip(*rows[len(rows) // 4 + 1 :] or rows[1:], strict=True)]
    numeric = [at for at, cells in enumerate(columns) if sum(map(bool, map(_NUMBER, cells))) >= 0.7 * len(cells) > 0]

    def is_full(row: list[str]) -> bool:  # The first may lack a name: that is how pandas and R write an index.
        return all(row[at] for at in range(1, width) if columns[at])

    def has_words(place: int) -> int:
        """How many columns of numbers have a word there, if none has a number."""
        own = {at: rows[place][at] for at in numeric if rows[place][at]}
        is_word = [
            not (_VALUE(c) or is_gap_word(c)) and [r[at] for r in rows[place:]].count(c) == 1 for at, c in own.items()
        ]
        return len(own) * all(is_word)

    place = next((at for at, row in enumerate(rows) if is_full(row) and not _is_comment(head[at:])), 0)
    while place + 2 < len(rows) and has_words(place + 1) and all(rows[place + 1]) and _is_title(head[place][1], width):
        place += 1
    are_lone = all(sum(map(bool, cells)) == 1 for _, cells in head[:place]) and len({*rows[place]}) == width > 2
    names, line = rows[place], head[place][0]
    if not is_full(names) or (place and not (has_words(place) or are_lone)):
        raise input_error(
            f"Line {head[0][0]} of {path} names {sum(map(bool, rows[0]))} of its {width} columns.",
            "If it is a title above the header, set {skip_rows=}; if it is data, set {header=False}; otherwise name "
            "every column, or check {separator}.",
            skip_rows=(line if place else head[1][0]) - 1,
        )
    like_numbers = [_NUMBER(names[at]) for at in numeric if names[at]]
    n_repeated = sum(any(row[at] == name for row in rows[place + 1 :]) for at, name in enumerate(names) if name)
    is_data = all(like_numbers) if like_numbers else n_repeated > width / 2 and names not in rows[place + 1 :]
    named = [*filter(None, names)]
    if is_data and named != [str(at) for at in range(len(named))]:  # As pandas numbers them.
        raise input_error(
            f"Line {line} of {path} looks like data, not like column names.",
            "If the file has no header, set {header=False}; if these are the names, set {header=True}.",
        )
    if place + 2 < len(rows) and has_words(place + 1) > 1:
        raise input_error(
            f"Line {head[place + 1][0]} of {path} has words where the rows below have numbers.",
            "If it is the header, set {skip_rows=}; if it holds units, remove it; if it is data, set {header=True}.",
            skip_rows=head[place + 1][0] - 1,
        )
    return place


def _is_comment(head: list[Row]) -> bool:
    """A header may begin with # too, and so may every record."""
    return head[0][1][0].startswith("#") and len(head[0][1]) != len(head[-1][1])


def _is_title(cells: list[str], width: int) -> bool:
    """Whether a full row cannot be the header: it is a comment, repeats a name, or has too many."""
    return cells[0].startswith("#") or len({*cells[:width]}) < width or _used(cells) > width


def _columns(
    rows: Iterator[Row], first: int, names: list[str], has_header: bool, path: Location
) -> list[pa.ChunkedArray]:
    """Lone cells after a blank line at the very end are notes."""
    width, least = len(names), _used(names) if has_header else len(names)
    blocks = []

    def even() -> Iterator[list[str]]:
        notes, is_after_blank = list[Row](), False
        for line, cells in rows:
            if len(cells) == width and cells[-1] and not notes:
                is_after_blank = False
                yield cells
            elif not (used := _used(cells)):
                is_after_blank = least > 1
                yield from [cells] if len(cells) == width == 1 else ()
            elif used == 1 and is_after_blank and least > 2 and not _VALUE(cells[0]):
                notes.append((line, cells))
            else:
                for line, cells in (*notes, (line, cells)):  # noqa: B020
                    if len(cells) < least or _used(cells) > width:
                        raise input_error(
                            f"Line {line} of {path} has {len(cells)} fields, and line {first} has {width}.",
                            "If it is cut off or is a note, remove it; if a value holds the separator, put the value "
                            "in quotes; if the fields are divided otherwise, set {separator}.",
                        )
                    yield (cells + [""] * (width - len(cells)))[:width]
                notes, is_after_blank = [], False

    stream = even()
    while block := list(islice(stream, max(100, _BLOCK_CELLS // width))):
        cells = pa.array(list(chain.from_iterable(block)), pa.large_string())
        blocks.append([cells.take(np.arange(at, len(cells), width)) for at in range(width)])
    return [pa.chunked_array(parts) for parts in zip(*blocks, strict=True)]


def _ends_in_sum(cells: pa.ChunkedArray) -> bool:
    texts = [text.replace(",", ".") for text in cells.to_pylist() if text.strip()]
    if len(texts) < 3 or not all(re.fullmatch(r"\s*-?\d+(\.\d+)?\s*", text) for text in texts):
        return False
    return bool(float(texts[-1]) and np.isclose(sum(map(float, texts[:-1])), float(texts[-1]), 1e-3))


def _without_padding(columns: list[pa.ChunkedArray], has_header: bool) -> list[pa.ChunkedArray]:
    """Padding is the file's own if names or numbers have it too, or if it follows every separator.

    Other padding is part of a value, and a model would see it.
    """
    heads = [(head := cells[has_header:][:1000]).filter(pc.not_equal(head, "")) for cells in columns]
    numeric = [cells for cells in heads if share(cells, r"\s*[-+]?[\d.,]+\s*") > 0.9]
    filled, left, right = [cells for cells in heads[1:] if len(cells)], r"(?s)\s.*", r"(?s).*\s"
    follows = bool(filled) and all(share(cells, left) > 0.9 for cells in filled) and not share(heads[0], left)
    for pattern, trim, is_known in (
        (left, pc.utf8_ltrim_whitespace, follows),
        (right, pc.utf8_rtrim_whitespace, False),
    ):
        named = [has_header and bool(re.fullmatch(pattern, cells[0].as_py())) for cells in columns]
        numbers = [share(cells, pattern) > 0.5 for cells in numeric]
        is_layout = is_known or 2 * sum(named) >= len(named) or 2 * sum(numbers) >= len(numbers) > 0
        columns = [trim(cells) if is_layout or own else cells for cells, own in zip(columns, named, strict=True)]
    return columns
