"""JSON and JSON Lines. Arrow's own reader refuses a column whose numbers turn into text, which is drift."""

import json
from contextlib import suppress
from typing import Any

import pyarrow as pa

from mlw_plugins.common.errors import InputError
from mlw_plugins.sources.arrow import reading
from mlw_plugins.sources.limits import check_cells, check_depth
from mlw_plugins.sources.nested import is_map
from mlw_plugins.sources.readers.stores import Location


def read_json(text: str, path: Location, is_lines: bool) -> pa.Table:
    """Return the records as a table, with a column for each key of a nested object."""
    with reading(path, "read as JSON", "Correct it there."):
        documents, at, decoder = [], 0, json.JSONDecoder()
        while (at := json.decoder.WHITESPACE.match(text, at).end()) < len(text):  # type: ignore[attr-defined]
            document, at = decoder.raw_decode(text, at)
            documents.append(document)
    is_whole = len(documents) == 1 and not (is_lines and isinstance(documents[0], dict))
    rows = _rows(documents[0]) if is_whole else documents
    if rows and all(isinstance(row, list) and all(isinstance(cell, dict) for cell in row) for row in rows):
        rows = [record for batch in rows for record in batch]
    if rows and all(isinstance(row, list) and len(row) == len(rows[0]) for row in rows):
        rows = [dict(enumerate(row)) for row in rows]
    if rows is None or not all(isinstance(row, dict) for row in rows):
        raise InputError(f"The JSON in {path} is not plainly a table. Save it as a list of objects, one for each row.")
    with reading(path, "read as JSON"):
        return pa.table(_columns(rows, "", path))


def _rows(document: Any) -> list[Any] | None:
    """The rows of one document, in any layout that pandas writes, or under one key of an API's answer."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else None
    values = list(document.values())
    lists = [value for value in values if isinstance(value, list)]
    if isinstance(names := document.get("columns"), list) and isinstance(rows := document.get("data"), list):
        fits = all(isinstance(row, list) and len(row) == len(names) for row in rows)
        return [dict(zip(map(str, names), row, strict=True)) for row in rows] if fits else None
    if len(lists) == len(values) > 1 and len(set(map(len, lists))) == 1:
        return [dict(zip(document, row, strict=True)) for row in zip(*lists, strict=True)]
    if tables := [value for value in lists if value and isinstance(value[0], dict | list)]:
        return tables[0] if len(tables) == 1 else None
    if values and all(isinstance(value, dict) for value in values):  # Rows are what the numbers label.
        labels = dict.fromkeys(label for value in values for label in value)
        if (by_row := all(map(str.isdigit, document))) == all(map(str.isdigit, labels)):
            return None
        return values if by_row else [{name: own.get(label) for name, own in document.items()} for label in labels]
    return [{name: cell} for name in document for cell in lists[0]] if len(lists) == len(values) == 1 else [document]


def _columns(rows: list[dict[Any, Any]], prefix: str, path: Location, depth: int = 0) -> dict[str, pa.Array]:
    columns: dict[str, pa.Array] = {}
    names = dict.fromkeys(name for row in rows for name in row)
    check_depth(depth, path)
    check_cells(len(rows), len(names), sum(map(len, rows)), path, "Put what varies in values, and not in keys.")
    for name in names:
        values = [row.get(name) for row in rows]
        kinds = set(map(type, values)) - {type(None)}
        if kinds == {dict} and not is_map([value for value in values if value]):
            columns |= _columns([value or {} for value in values], f"{prefix}{name}.", path, depth + 1)
            continue
        with suppress(pa.ArrowException, OverflowError):
            if not kinds & {dict, list}:  # Those stay JSON, in which any shape fits beside any other.
                columns[f"{prefix}{name}"] = pa.array(values)
                continue
        columns[f"{prefix}{name}"] = pa.array(
            [own if own is None else json.dumps(own) if isinstance(own, dict | list) else str(own) for own in values]
        )
    return columns
