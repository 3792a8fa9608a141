"""A stream of independent rows, with ``alpha``: the bets on ranks and the bet on strays, as one test."""

from typing import Any

import numpy as np

from mlw_plugins.encoding.single_rows import StreamRows
from mlw_plugins.methods.online.betting import Bets, Witnesses
from mlw_plugins.methods.online.strays import STAKE, Strays, bet_on_strays, is_state, latest_strays
from mlw_plugins.pipelines.online_blocks import Lead
from mlw_plugins.storage import checks


class AllBets:
    """``names`` are the columns'."""

    def __init__(self, witnesses: Witnesses, strays: Strays, names: list[str], state: dict[str, Any] | None) -> None:
        self._names, self._threshold = names, witnesses.threshold
        self._ranks = Bets(witnesses._replace(alpha=witnesses.alpha * (1 - STAKE)), state and state["ranks"])
        self._state = np.array(state["strays"] if state else strays.start)
        self._arrays = *strays[:3], self._state
        self._e_value: float = state["e_value"] if state else 0.0
        self._is_strays: bool = state["is_strays"] if state else False

    def take(self, features: np.ndarray, rows: StreamRows, time: int) -> np.ndarray:
        if self._e_value > self._threshold:
            return np.full(len(rows.given), self._e_value)
        e_values, readings = (
            self._ranks.take(features, len(rows.given), time),
            np.ascontiguousarray(rows.encoded.readings),
        )
        self._is_strays = bet_on_strays(readings, time, self._threshold, e_values, *self._arrays) >= 0
        self._e_value = float(e_values[-1])
        return e_values

    @property
    def lead(self) -> Lead | None:
        first, last, column = latest_strays(self._state)
        return Lead(first, first, {self._names[column]: round(self._e_value, 1)}, last) if self._is_strays else None

    def get_state(self) -> dict[str, Any]:
        own = {"strays": self._state.copy(), "e_value": self._e_value, "is_strays": self._is_strays}
        return {"ranks": self._ranks.get_state(), **own}

    def facts(self) -> checks.Facts:
        yield from self._ranks.facts()
        yield "strays", is_state(self._state) and type(self._e_value) is float and type(self._is_strays) is bool
        yield "column", not self._is_strays or 0 <= latest_strays(self._state)[2] < len(self._names)
