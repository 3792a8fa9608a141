"""What a job remembers, in one SQLite file. Each step is a transaction, and the file is the lock between runs."""

import io
import json
import sqlite3
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from mlw_plugins.jobs.entries import StoredWindow, pack_entry, unpack_entry
from mlw_plugins.jobs.keys import spell
from mlw_plugins.jobs.migration import from_format_1
from mlw_plugins.present.pages.timeline import window_html
from mlw_plugins.results.drift import DriftResult
from mlw_plugins.storage import StorageError, load
from mlw_plugins.storage.saving import save_without_withheld
from mlw_plugins.timeline.store import Entry, Store

FORMAT_VERSION = 2
_APPLICATION = int.from_bytes(b"MLWJ", "big")
_SQUEEZED = "history", "profile"  # To compress these again would only cost time.
_CURES = {
    "full": "Make room on its disk.",
    "I/O": "Check that its disk has room.",
    "not a database": "Name another file in state.",
    "malformed": "Restore it, or move it away to start afresh.",
}
_SCHEMA = (
    "CREATE TABLE records (kind TEXT, name TEXT, json TEXT NOT NULL, PRIMARY KEY (kind, name))",
    "CREATE TABLE objects (kind TEXT, name TEXT, archive BLOB NOT NULL, PRIMARY KEY (kind, name))",
    "CREATE TABLE alerts (number INTEGER PRIMARY KEY, id TEXT UNIQUE NOT NULL, json TEXT NOT NULL)",
    "CREATE TABLE unsent (webhook TEXT, alert INTEGER REFERENCES alerts, PRIMARY KEY (webhook, alert))",
    f"PRAGMA application_id = {_APPLICATION}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


class StateBusyError(StorageError):
    """Another run holds the state."""


class State(Store):
    is_kept = True

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._explained():
            path.parent.mkdir(parents=True, exist_ok=True)
            if not path.exists():
                path.touch(0o600)  # It holds rows.
            self._database = sqlite3.connect(path, timeout=0.2, isolation_level=None, check_same_thread=False)

    def lock(self, seconds: float) -> None:
        """Keep every other run out until `close`. The system lets go if this process dies."""
        deadline = time.monotonic() + seconds
        with self._explained():
            while not self._try_to_lock():  # In short waits, between which Ctrl-C is heard.
                if time.monotonic() > deadline:
                    raise StateBusyError(
                        f"Another run has held {self.path} for {seconds:g} s. Run again once it is done."
                    )
            self._database.execute("PRAGMA locking_mode = EXCLUSIVE")
            self._check_format()
            self._database.commit()
        self.read_entries()

    def read_entries(self) -> None:
        self.entries = {name: unpack_entry(own) for name, own in self.records("window").items() if " " not in name}

    def _try_to_lock(self) -> bool:
        try:
            self._database.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if "locked" not in str(error):
                raise
            return False
        return True

    def _check_format(self) -> None:
        application, version = (self._all(f"PRAGMA {name}")[0][0] for name in ("application_id", "user_version"))
        if not self._all("SELECT 1 FROM sqlite_master"):
            for command in _SCHEMA:
                self._database.execute(command)
        elif application != _APPLICATION:
            raise StorageError(f"{self.path} is another program's database. Name another file in state.")
        elif version > FORMAT_VERSION:
            raise StorageError(
                f"{self.path} has format version {version}, and this release reads up to version {FORMAT_VERSION}. "
                "Upgrade mlw-plugins."
            )
        elif version == 1:
            from_format_1(self)
            self._database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def step(self) -> Iterator[None]:
        """Keep all that is written inside, or nothing."""
        with self._explained(), self._database:
            self._database.execute("BEGIN")
            yield

    def put_entry(self, name: str, entry: Entry) -> None:
        self.put("window", name, pack_entry(entry))
        self.entries[name] = entry

    def put_result(self, name: str, result: DriftResult) -> None:
        """With its part of the page, which would take long to draw again for each run."""
        self.put("result", name, window_html(result.view(spell)))
        self.put_object("result", name, replace(result, reference_scores=None))

    def window(self, name: str, n_rows: int, **fields: Any) -> StoredWindow:
        return StoredWindow(name=name, size=n_rows, digest=self.entries[name].digest, store=self, **fields)

    def records(self, kind: str) -> dict[str, Any]:
        rows = self._all("SELECT name, json FROM records WHERE kind = ?", kind)
        return {name: json.loads(text) for name, text in rows}

    def record(self, kind: str, name: str, default: Any = None) -> Any:
        rows = self._all("SELECT json FROM records WHERE kind = ? AND name = ?", kind, name)
        return json.loads(rows[0][0]) if rows else default

    def put(self, kind: str, name: str, value: Any) -> None:
        """An unchanged value leaves the file as it is."""
        self._all(
            "INSERT INTO records VALUES (?, ?, ?) ON CONFLICT (kind, name) DO UPDATE SET json = excluded.json "
            "WHERE json != excluded.json",
            kind,
            name,
            json.dumps(value, allow_nan=False),
        )

    def object(self, kind: str, name: str) -> Any:
        rows = self._all("SELECT archive FROM objects WHERE kind = ? AND name = ?", kind, name)
        return load(io.BytesIO(zlib.decompress(rows[0][0]))) if rows else None

    def put_object(self, kind: str, name: str, value: Any) -> None:
        save_without_withheld(value, archive := io.BytesIO())
        self._all(
            "REPLACE INTO objects VALUES (?, ?, ?)",
            kind,
            name,
            zlib.compress(archive.getvalue(), kind not in _SQUEEZED),
        )

    def copy(self, name: str, other: str) -> None:
        for table, content in (("records", "json"), ("objects", "archive")):
            self._all(f"DELETE FROM {table} WHERE name = ?", other)
            self._all(f"INSERT INTO {table} SELECT kind, ?, {content} FROM {table} WHERE name = ?", other, name)

    def forget(self, kind: str, name: str) -> None:
        for table in ("records", "objects"):
            self._all(f"DELETE FROM {table} WHERE kind = ? AND name = ?", kind, name)

    def has_alert(self, alert_id: str) -> bool:
        return bool(self._all("SELECT 1 FROM alerts WHERE id = ?", alert_id))

    def add_alert(self, alert: dict[str, Any]) -> None:
        self._all("INSERT INTO alerts (id, json) VALUES (?, ?)", alert["id"], json.dumps(alert, allow_nan=False))

    def queue(self, alert_id: str, webhooks: Iterable[str]) -> None:
        for webhook in webhooks:
            self._all("INSERT OR IGNORE INTO unsent SELECT ?, number FROM alerts WHERE id = ?", webhook, alert_id)

    def waiting_webhooks(self) -> list[str]:
        return [name for (name,) in self._all("SELECT DISTINCT webhook FROM unsent")]

    def unsent(self, webhook: str) -> list[dict[str, Any]]:
        query = "SELECT json FROM unsent JOIN alerts ON alert = number WHERE webhook = ? ORDER BY number"
        return [json.loads(text) for (text,) in self._all(query, webhook)]

    def waiting(self) -> list[tuple[dict[str, Any], list[str]]]:
        """Each alert that is unsent, with its webhooks."""
        found: dict[str, list[str]] = {}
        for text, name in self._all(
            "SELECT json, webhook FROM unsent JOIN alerts ON alert = number ORDER BY number, 2"
        ):
            found.setdefault(text, []).append(name)
        return [(json.loads(text), names) for text, names in found.items()]

    def mark_sent(self, webhook: str, alert_id: str) -> None:
        query = "DELETE FROM unsent WHERE webhook = ? AND alert = (SELECT number FROM alerts WHERE id = ?)"
        self._all(query, webhook, alert_id)

    def _all(self, query: str, *values: Any) -> list[Any]:
        with self._explained():
            return self._database.execute(query, values).fetchall()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.ProgrammingError as error:
            raise StorageError(f"The job's state is closed ({error}). Read results inside `with Job(...)`.") from error
        except (sqlite3.DatabaseError, OSError) as error:
            cause = getattr(error, "strerror", None) or str(error)
            cure = next(
                (cure for words, cure in _CURES.items() if words in cause), "Check the path and its permissions."
            )
            raise StorageError(
                f"The state {self.path} cannot be used: {cause}. {cure} It is as the last whole step left it."
            ) from error


def locked(path: Path, seconds: float) -> State:
    """The state at a path, once no other run holds it."""
    with ExitStack() as cleanup:
        state = State(path)
        cleanup.callback(state.close)
        state.lock(seconds)
        cleanup.pop_all()
    return state
