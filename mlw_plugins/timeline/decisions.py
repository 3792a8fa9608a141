"""What a user has decided about an incident or a window. A walk replays them, so to drop one undoes it."""

from dataclasses import dataclass
from typing import Any, Literal

from mlw_plugins.timeline.signs import Sign


@dataclass(frozen=True, kw_only=True)
class Decision:
    """To "join" is to accept all of a window, without forgetting what was usual before."""

    action: Literal["accept", "dismiss", "mute", "join"]
    subject: str  # The incident's id, or the window's label.
    window: str  # The name of the last window that showed it.
    after: str  # That of the last one judged by then. Only later ones are judged differently.
    signs: tuple[Sign, ...] | None = None  # The incident's; None for a whole window.
    until: str | None = None  # When a mute ends.
    pardons: bool = True  # Whether the window's own alarm ends too.
    n_rows: int = 0  # Of those in no window, if it is about them.
    rewrites: tuple[tuple[str, str], ...] = ()  # The names and new versions of rewritten windows, likewise.

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"signs": self.signs and list(map(vars, self.signs))}

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> "Decision":
        signs: Any = values["signs"] and tuple(map(Sign.from_json, values["signs"]))
        values = {**values, "signs": signs, "rewrites": tuple(map(tuple, values["rewrites"]))}
        return cls(**values)
