"""A job's file as its tables, each with the top level's settings under its own."""

import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, urljoin

from mlw_plugins.common.errors import InputError
from mlw_plugins.common.hashes import short_hash
from mlw_plugins.common.words import quoted
from mlw_plugins.jobs.budget import level_of
from mlw_plugins.jobs.config import Config, Place, read_config, read_outputs, read_state, read_webhooks
from mlw_plugins.jobs.keys import check_keys
from mlw_plugins.jobs.secrets import Secrets
from mlw_plugins.jobs.webhooks import Webhook
from mlw_plugins.sources.windows.cutting import read_length

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

INDEX = "index.html"
_SUFFIXES = {"html": ".html", "json": ".json", "table": ".csv", "plot": ".png"}
_SHARED = "prometheus_file"


@dataclass(frozen=True, repr=False)
class JobFile:
    """``tables`` is empty for a single job, and holds the error of each table whose settings cannot be used."""

    path: Path
    name: str
    only: Config | None
    tables: dict[str, Config | InputError]
    state: Path  # With tables, that of their alerts.
    link: str | None
    outputs: dict[str, Any]  # With tables, the overview's and the metrics'.
    webhooks: list[Webhook]

    @property
    def configs(self) -> list[Config]:
        return [config for config in (self.only, *self.tables.values()) if isinstance(config, Config)]


def read_job_file(path: Path, secrets: Secrets) -> JobFile:
    check_keys(content := _read(path))
    folder, name, entries = path.resolve().parent, content.get("name", path.stem), content.pop("tables", None)
    state = read_state(content.get("state", f"{path.stem}.state"), folder, secrets)
    outputs, webhooks = read_outputs(content.get("outputs", {}), folder, secrets), read_webhooks(content, secrets)
    link, merged = content.get("link"), [_merged(content, entry) for entry in entries or [{}]]
    level = _level(content, merged)
    if entries is None:
        only = read_config(content, Place(folder, name, None, state, link, outputs, webhooks), secrets, level)
        return JobFile(path, name, only, {}, state, link, outputs, webhooks)
    names, kept = _names(entries), state.with_name(f"{state.stem}.tables")
    states = [
        read_state(entry["state"], folder, secrets) if "state" in entry else kept / f"{file_name(own)}.state"
        for own, entry in zip(names, entries, strict=True)
    ]
    states = _with_former(state, name, dict(zip(names, states, strict=True)))
    tables: dict[str, Config | InputError] = {}
    for own, entry, settings, own_state in zip(names, entries, merged, states, strict=True):
        try:
            paths = _each_output(outputs, own) | read_outputs(entry.get("outputs", {}), folder, secrets)
            hooks = read_webhooks(entry, secrets, f" of {own}") if "alerts" in entry else webhooks
            place = Place(folder, name, own, own_state, entry.get("link", _link(link, own)), paths, hooks)
            tables[own] = read_config(settings, place, secrets, level)
        except InputError as error:
            tables[own] = error
    shared = {_SHARED: outputs.get(_SHARED), "html": "html" in outputs and _folder(outputs["html"], "html") / INDEX}
    return JobFile(
        path, name, None, tables, kept / "_alerts.state", link, {k: v for k, v in shared.items() if v}, webhooks
    )


def file_name(table: str) -> str:
    """It is the table's own, and leads to no other folder."""
    plain = re.sub(r"[^\w.-]", "_", table, flags=re.ASCII).strip("._")[:80]
    return plain if plain == table and plain.lower() != "index" else f"{plain}-{short_hash(table)[:8]}".lstrip("-")


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. `mlw-drift init` writes a job's file.") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as that.") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not TOML: {error}. Put text in quotes, and paths with \\ in single ones."
        ) from error


def _names(entries: list[dict[str, Any]]) -> list[str]:
    names = [entry.get("name", "") for entry in entries]
    if not (names and all(names)):
        raise InputError('Each of the [[tables]] needs a name, such as name = "orders".')
    if len({name.lower() for name in names}) < len(names):
        repeated = next(name for name in names if [*map(str.lower, names)].count(name.lower()) > 1)
        raise InputError(f"Two [[tables]] are named {repeated!r}. Give each its own name.")
    return names


def _merged(top: Mapping[str, Any], entry: Mapping[str, Any]) -> dict[str, Any]:
    """Key by key. A table that says where its rows are in one way does not inherit another."""
    merged = {}
    for name in ("source", "reference", "windows", "options", "model"):
        own, ways = entry.get(name, {}), [{"path"}, {"url", "query"}, {"windows", "rolling"}]
        others = set().union(*(way for way in ways if way.isdisjoint(own))) if set().union(*ways) & {*own} else ()
        if name in top or name in entry:
            merged[name] = {key: value for key, value in top.get(name, {}).items() if key not in others} | own
    return merged


def _level(top: Mapping[str, Any], tables: list[dict[str, Any]]) -> float | None:
    if "false_pages_per_week" not in top:
        return None
    if any("alpha" in table.get("options", ()) for table in tables):
        raise InputError("false_pages_per_week sets alpha for every table. Remove alpha; what is stored stays.")
    lengths = []
    for table in tables:
        with suppress(InputError, KeyError):  # That table will say what is wrong.
            lengths += [length for length in [read_length(table["windows"]["window"])] if length.unit != "rows"]
    return level_of(top["false_pages_per_week"], lengths)


def _with_former(former: Path, job: str, states: dict[str, Path]) -> list[Path]:
    """The state of the single job that this file was goes to the table of that job's name, unless one names it."""
    if former.is_file() and former not in states.values():
        if job not in states or states[job].exists():
            raise InputError(
                f"{former} holds a single job's history, which no table takes up. Give the table that it watched "
                f'state = "{former.name}", or move the file away.'
            )
        states = states | {job: former}
    paths = [path.resolve() for path in states.values()]
    if shared := [name for name, path in zip(states, paths, strict=True) if paths.count(path) > 1]:
        raise InputError(f"The tables {quoted(shared)} share a state. Give each its own, or leave the key out.")
    return [*states.values()]


def _folder(path: Path, output: str) -> Path:
    """A single job's ``orders.html`` becomes ``orders``."""
    return path.with_suffix("") if path.suffix.lower() in (_SUFFIXES[output], ".svg", ".pdf") else path


def _each_output(outputs: Mapping[str, Any], table: str) -> dict[str, Any]:
    def inside(output: str, path: Path) -> Path:
        return (folder := _folder(path, output)) / (
            file_name(table) + (path.suffix * (folder != path) or _SUFFIXES[output])
        )

    return {key: inside(key, value) if key in _SUFFIXES else value for key, value in outputs.items() if key != _SHARED}


def _link(link: str | None, table: str) -> str | None:
    """``link`` is the overview's, or its folder's."""
    return link and urljoin(
        link if link.endswith(("/", INDEX)) else f"{link.removesuffix('.html')}/", quote(f"{file_name(table)}.html")
    )
