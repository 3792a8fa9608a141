"""What a view reads of a timeline, which lies a layer above."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from mlw_plugins.present.digest import Digest
from mlw_plugins.present.protocols import Landmark
from mlw_plugins.present.view import Spell


@dataclass(frozen=True, kw_only=True)
class Outage(Protocol):
    kind: str
    column: str | None
    message: str


@dataclass(frozen=True, kw_only=True)
class Window(Protocol):
    number: int
    label: str
    start: Any
    end: Any
    note: str | None

    @property
    def n_rows(self) -> int: ...
    @property
    def is_drift(self) -> bool: ...
    @property
    def is_alarm(self) -> bool: ...
    @property
    def status(self) -> str: ...
    @property
    def columns(self) -> list[str]: ...
    @property
    def outages(self) -> Sequence[Outage]: ...
    @property
    def _digest(self) -> Digest | None: ...
    def _details(self, spell: Spell) -> str: ...


@dataclass(frozen=True, kw_only=True)
class Region(Protocol):
    number: int
    name: str
    window: int
    found_in: list[int]
    shares: np.ndarray
    reference_share: float
    began: int
    trend: str

    @property
    def landmark(self) -> Landmark: ...


@dataclass(frozen=True, kw_only=True)
class Timeline(Protocol):
    alpha: float
    horizon: int
    rolling: bool
    accepted: list[int]
    warnings: list[str]

    @property
    def level(self) -> float: ...
    @property
    def windows(self) -> Sequence[Window]: ...
    @property
    def tested(self) -> Sequence[Window]: ...
    @property
    def alarms(self) -> Sequence[Window]: ...
    @property
    def regions(self) -> Sequence[Region]: ...
    @property
    def stale(self) -> Outage | None: ...


def digests(windows: Sequence[Window]) -> dict[Window, Digest]:
    """The tested windows, each with its digest."""
    return {window: digest for window in windows if (digest := window._digest)}
