"""What a walk notes of each window, and where. This store is in memory; a job's is a file."""

from collections import defaultdict
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

from mlw_plugins.present.digest import Digest
from mlw_plugins.results.drift import DriftResult
from mlw_plugins.results.window import Outage, Window
from mlw_plugins.timeline.inventory import Inventory
from mlw_plugins.timeline.signs import Sign


@dataclass(frozen=True)
class Rewrite:
    """How the source now differs from what was stored of a window."""

    outages: tuple[Outage, ...]
    version: str  # Of the rows that differ.
    noticed: str  # The name of the latest stored window at that time.


@dataclass(frozen=True, kw_only=True)
class Entry:
    """A job's state holds them, so a new field needs a default."""

    label: str
    n_rows: int
    checksum: int
    settings: str  # Under which the rows were read.
    version: str  # Changes when the rows do. The checksum also changes when the table gains a column.
    inventory: Inventory | None = None  # None with too few rows to test.
    rewrite: Rewrite | None = None
    key: str | None = None  # Stands for all that the test depended on.
    digest: Digest | None = None
    signs: tuple[Sign, ...] | None = ()  # The test's. None until an entry of format 1 has been completed.
    note: str | None = None  # Why there was no test.
    is_unreadable: bool = False


class Store:
    """``records`` are JSON values and ``objects`` are what `save` writes, each under a kind and a name."""

    is_kept = False  # Whether a later walk will find it.

    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}
        self._records: dict[str, dict[str, Any]] = defaultdict(dict)
        self._objects: dict[str, dict[str, Any]] = defaultdict(dict)

    def step(self) -> AbstractContextManager[None]:
        """Keep all that is written inside, or nothing."""
        return nullcontext()

    def put_entry(self, name: str, entry: Entry) -> None:
        self.entries[name] = entry

    def put_result(self, name: str, result: DriftResult) -> None:
        self.put_object("result", name, result)

    def window(self, name: str, n_rows: int, **fields: Any) -> Window:
        result = self.object("result", name) if self.entries[name].digest else None
        return Window(result=result, **fields)

    def records(self, kind: str) -> dict[str, Any]:
        return dict(self._records[kind])

    def record(self, kind: str, name: str, default: Any = None) -> Any:
        return self._records[kind].get(name, default)

    def put(self, kind: str, name: str, value: Any) -> None:
        self._records[kind][name] = value

    def object(self, kind: str, name: str) -> Any:
        return self._objects[kind].get(name)

    def put_object(self, kind: str, name: str, value: Any) -> None:
        self._objects[kind][name] = value

    def copy(self, name: str, other: str) -> None:
        """Put all that is kept under one name under another too."""
        for kind in (*self._records.values(), *self._objects.values()):
            kind |= {other: kind[name]} if name in kind else {}

    def forget(self, kind: str, name: str) -> None:
        self._records[kind].pop(name, None)
        self._objects[kind].pop(name, None)
