"""A window's entry as the state holds it, and the `Window` that shows it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from mlw_plugins.present.digest import Digest, pack_note, unpack_note
from mlw_plugins.present.view import Spell
from mlw_plugins.results.drift import DriftResult
from mlw_plugins.results.window import Outage, Window
from mlw_plugins.timeline.inventory import Inventory
from mlw_plugins.timeline.signs import Sign
from mlw_plugins.timeline.store import Entry, Rewrite, Store


def pack_entry(entry: Entry) -> dict[str, Any]:
    rewrite = entry.rewrite
    return vars(entry) | {
        "inventory": entry.inventory and vars(entry.inventory),
        "rewrite": rewrite and vars(rewrite) | {"outages": list(map(vars, rewrite.outages))},
        "digest": entry.digest and entry.digest.to_json(),
        "signs": entry.signs and list(map(vars, entry.signs)),
        "note": pack_note(entry.note),
    }


def unpack_entry(values: dict[str, Any]) -> Entry:
    inventory, rewrite, digest, signs = map(values.get, ("inventory", "rewrite", "digest", "signs"))
    parts: dict[str, Any] = {
        "inventory": inventory and Inventory(**inventory),
        "rewrite": rewrite and Rewrite(**rewrite | {"outages": tuple(Outage(**each) for each in rewrite["outages"])}),
        "digest": digest and Digest.from_json(digest),
        "signs": None if signs is None else tuple(map(Sign.from_json, signs)),
        "note": unpack_note(values["note"]),
    }
    return Entry(**values | parts)


@dataclass(frozen=True, eq=False, kw_only=True)
class StoredWindow(Window):
    """Its ``result`` is read from the state only if it is asked for. It has no ``positions``."""

    name: str = field(repr=False)
    size: int = field(repr=False)
    digest: Digest | None = field(repr=False)
    store: Store = field(repr=False)

    def __post_init__(self) -> None:
        del vars(self)["result"]

    @cached_property  # type: ignore[misc]
    def result(self) -> DriftResult | None:  # type: ignore[override]
        return self.store.object("result", self.name) if self.digest else None

    @property
    def n_rows(self) -> int:
        return self.size

    @property
    def _digest(self) -> Digest | None:  # type: ignore[override]
        return self.digest

    def _details(self, spell: Spell) -> str:
        return str(self.store.record("result", self.name, "")) if self.digest else ""
