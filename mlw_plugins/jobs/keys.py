"""The keys that a job's file may have, and their types."""

import json
from collections.abc import Mapping
from dataclasses import fields
from datetime import date
from difflib import get_close_matches
from typing import Any

from mlw_plugins.common.errors import InputError
from mlw_plugins.common.notes import Setting
from mlw_plugins.explain.impact.model import Model
from mlw_plugins.pipelines.options import Options

_NUMBER, _NAMES = (int, float), (str, list)
FILE_FORMAT = {
    **dict.fromkeys(("separator", "decimal", "thousands", "date_format", "encoding", "sheet"), str),
    "skip_rows": int,
    "header": bool,
}
_ROWS = {"path": str, "url": str, "query": str, **FILE_FORMAT}
_ONLY_IN_PYTHON = "preprocess", "client", "progress", "model"

TABLES: dict[str, dict[str, Any]] = {
    "": {"name": str, "state": str, "link": str, "false_pages_per_week": _NUMBER},
    "source": {**_ROWS, "sample_rows": int},
    "reference": {"windows": int, "rolling": bool, **_ROWS},
    "windows": {
        **dict.fromkeys(("time", "window", "time_format", "timezone", "delay"), str),
        **dict.fromkeys(("min_rows", "horizon", "recheck"), int),
        "start": (date, str),
        "min_share": _NUMBER,
        "stale": bool,
        "holidays": _NAMES,
    },
    "options": {item.name: object for item in fields(Options) if item.name not in _ONLY_IN_PYTHON}
    | dict.fromkeys(("columns", "exclude", "describe", "given"), _NAMES)
    | {"method": (str, dict), "column_types": dict, "groups": str, "usual_variation": bool},
    "model": {item.name: object for item in fields(Model)},
    "outputs": dict.fromkeys(("html", "json", "table", "plot", "prometheus_file", "mlflow", "experiment"), str),
    "alerts": {
        "name": str,
        "url": str,
        "format": str,
        "headers": dict,
        "timeout": _NUMBER,
        "retries": int,
        "severity": str,
        "routing_key": str,
    },
}
_TYPE_WORDS = {
    str: "text in quotes",
    int: "a whole number",
    float: "a fraction",
    bool: "true or false",
    list: "a list",
    dict: "a table",
    date: "a date",
}


def check_keys(content: Mapping[str, Any]) -> None:
    """Raise an error for an unknown key or a value of the wrong type. It shows no value, which could be a secret."""
    entries = content.get("tables", [])
    if not (isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries)):
        raise InputError("tables is not written as a list of tables. Begin each with the line [[tables]].")
    _check_job({key: value for key, value in content.items() if key != "tables"})
    for number, entry in enumerate(entries, start=1):
        try:
            if "false_pages_per_week" in entry:
                raise InputError("false_pages_per_week holds for the whole file. Move it above the first table.")
            _check_job(entry)
        except InputError as error:
            raise InputError(f"In table {entry.get('name', number)!r}: {error}") from None


def _check_job(content: Mapping[str, Any]) -> None:
    _check_table("", {key: value for key, value in content.items() if key not in TABLES})
    for name in filter(content.__contains__, TABLES):
        tables = content[name] if name == "alerts" else [content[name]]
        if not (isinstance(tables, list) and all(isinstance(table, dict) for table in tables)):
            raise InputError(f"{name} is not written as a table. Begin it with the line {_header(name)}.")
        for table in tables:
            _check_table(name, table)


def _check_table(name: str, table: Mapping[str, Any]) -> None:
    known, place = TABLES[name], f"in {_header(name)}" if name else "at the top"
    for key, value in table.items():
        if key not in known:
            raise InputError(f"There is no key {key!r} {place}. {_suggestion(key, name)}")
        kinds = known[key] if isinstance(known[key], tuple) else (known[key],)
        if not isinstance(value, kinds) or (isinstance(value, bool) and int in kinds):
            raise InputError(
                f"{key} {place} has the wrong type. Use {' or '.join(map(_TYPE_WORDS.__getitem__, kinds))}."
            )


def _suggestion(key: str, name: str) -> str:
    known = [*TABLES[name], *(() if name else filter(None, [*TABLES, "tables"]))]
    if homes := [other for other, keys in TABLES.items() if key in keys]:
        return f"Move it {f'to {_header(homes[0])}' if homes[0] else 'above the first table'}."
    if guesses := get_close_matches(key, known, n=1):
        return f"Did you mean {guesses[0]!r}?"
    return f"Choose among {', '.join(known)}."


def _header(name: str) -> str:
    return "[[alerts]]" if name == "alerts" else f"[{name}]"


def toml_value(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{toml_value(str(key))} = {toml_value(item)}" for key, item in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False, default=str).replace("\x7f", "\\u007f")


def spell(setting: Setting) -> str:
    """Return a setting as a job's file has it."""
    name, value = setting
    if name == "accept":
        return "`mlw-drift accept`"
    return name if value is None or value is ... else f"{name} = {toml_value(value)}"
