"""What the state holds of each window, and the `Window` that shows it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from mlw_plugins.jobs.profiles import Profile
from mlw_plugins.jobs.state import State
from mlw_plugins.present.digest import Digest, pack_note, unpack_note
from mlw_plugins.present.view import Spell
from mlw_plugins.results.drift import DriftResult
from mlw_plugins.results.timeline import Window


@dataclass(frozen=True, kw_only=True)
class Entry:
    """A new field needs a default, so that older states still open."""

    label: str
    n_rows: int
    checksum: int
    settings: str  # Under which the rows were read.
    version: str  # Changes when the rows do. The checksum also changes when the table gains a column.
    profile: Profile | None = None
    key: str | None = None  # Stands for all that the test depended on.
    digest: Digest | None = None
    note: str | None = None  # Why there was no test.
    is_unreadable: bool = False
    is_accepted: bool = False

    def save(self, state: State, start: int) -> None:
        parts = {"profile": self.profile and vars(self.profile), "digest": self.digest and self.digest.to_json()}
        state.put("window", str(start), vars(self) | parts | {"note": pack_note(self.note)})


def read_entries(state: State) -> dict[int, Entry]:
    """By the window's start, in seconds since 1970."""

    def entry(values: dict[str, Any]) -> Entry:
        profile, digest = values["profile"], values["digest"]
        parts: dict[str, Any] = {
            "profile": profile and Profile(**profile),
            "digest": digest and Digest.from_json(digest),
        }
        return Entry(**values | parts | {"note": unpack_note(values["note"])})

    return {int(start): entry(values) for start, values in state.records("window").items()}


@dataclass(frozen=True, eq=False, kw_only=True)
class StoredWindow(Window):
    """Its ``result`` is read from the state only if it is asked for. It has no ``positions``."""

    entry: Entry = field(repr=False)
    state: State = field(repr=False)

    def __post_init__(self) -> None:
        del vars(self)["result"]

    @cached_property  # type: ignore[misc]
    def result(self) -> DriftResult | None:  # type: ignore[override]
        return self.state.object("result", self.name) if self.entry.digest else None

    @property
    def name(self) -> str:
        """In the state. A label can occur twice, when the clocks go back."""
        return str(int(self.start.timestamp()))

    @property
    def n_rows(self) -> int:
        return self.entry.n_rows

    @property
    def is_alarm(self) -> bool:
        return not self.entry.is_accepted and super().is_alarm

    @property
    def status(self) -> str:
        return "accepted" if self.entry.is_accepted else super().status

    @property
    def _digest(self) -> Digest | None:  # type: ignore[override]
        return self.entry.digest

    def _details(self, spell: Spell) -> str:
        return str(self.state.record("result", self.name, "")) if self.entry.digest else ""
