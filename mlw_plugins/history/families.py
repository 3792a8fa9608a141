"""From a window's counts to the shares that are followed over time.

A *family* is one kind of share for one column, pair or set of landmarks. Shares are held as arcsin √share, whose
sampling error is 1 / 2√n wherever the share lies.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mlw_plugins.history import cells
from mlw_plugins.history.fields import N_GROUPS
from mlw_plugins.history.tokens import Tokenizer

QUANTILES = np.array([0.01, 0.04, 0.1, 0.25, 0.5, 0.75, 0.9, 0.96, 0.99])
PER_RANGE = np.pi / 2 / cells.N_RANGES  # A quantile is a range token, put on the scale of the shares.
_MIX_ROWS = 256
_CHANCE_COPIES = 2  # So many rows may be alike by chance in any window.
# The ranges beyond 15 spreads on each side. No weather moves a column so far, but a code for "unknown" may.
_FAR = cells.range_middles(np.arange(1, cells.N_RANGES)) / [[-15], [15]] > 1
_QUANTILE_ERROR, _QUANTILE_SLACK = 2 * PER_RANGE, 2.5  # The latter is in standard errors of a rank.


_WORDS = {
    "gaps": "They have a gap there.",
    "digits": "They are written with another number of decimals than is usual.",
    "length": "They are written at another length than is usual.",
    "alphabet": "They are written with other kinds of character than is usual.",
    "shape": "They are written in another pattern than is usual.",
    "distance": "They lie far from the usual rows.",
    "": "They are copies of other rows.",
}


class Kind(NamedTuple):
    """``weights`` are for the evidence of too many, too few, many small changes, new tokens, and those that are gone.

    How cells are written seldom moves without a fault, so those kinds weigh more than the ones for what cells say.
    ``follows`` is whether the shares move when the column's values do, as with the weather.
    """

    view: str
    weights: tuple[float, float, float, float, float]
    follows: bool
    hint: str

    @property
    def words(self) -> str:
        """What sets the rows that it marks apart."""
        return _WORDS.get(self.view if self.hint != "gaps" else "gaps", "")


KINDS = {
    "number gaps": Kind("sign", (4, 4, 0, 0, 0), False, "gaps"),
    "text gaps": Kind("level", (4, 4, 0, 0, 0), False, "gaps"),
    "level": Kind("level", (2, 4, 0.5, 2, 4), True, "value"),
    "value": Kind("value", (1, 1, 0.5, 0.5, 4), True, "value"),
    "commonest level": Kind("level", (4, 0, 0, 0, 0), True, "value"),
    "commonest value": Kind("value", (4, 0, 0, 0, 0), True, "value"),
    "sign": Kind("sign", (2, 1, 0, 0, 0), True, "range"),
    "top": Kind("range", (2, 0, 0, 0, 0), True, "range"),
    "quantile": Kind("range", (2, 1, 0, 0, 0), False, "range"),
    "far": Kind("range", (1, 0, 0, 0, 0), False, "range"),
    "tail": Kind("range", (1, 1, 0.25, 0, 0), True, "range"),
    "digits": Kind("digits", (2, 2, 2, 0, 0), True, "form"),
    "length": Kind("length", (2, 2, 0.5, 0, 0), False, "form"),
    "alphabet": Kind("alphabet", (4, 2, 0, 0, 0), False, "form"),
    "shape": Kind("shape", (1, 1, 0.5, 1, 0), False, "form"),
    "segment": Kind("segment", (4, 0, 0, 0, 0), False, "form"),
    "pair": Kind("pair", (1, 0.5, 0.5, 0.125, 0), True, "pair"),
    "dependence": Kind("pair", (0.25, 1, 0, 0, 0), True, "pair"),
    "landmark": Kind("landmark", (1, 1, 0.5, 0, 0), False, "range"),
    "mix": Kind("landmark", (6, 0, 0, 0, 0), False, "range"),
    "reach": Kind("distance", (1, 2, 0, 0, 0), False, "range"),
    "distance": Kind("distance", (1, 1, 0, 0, 0), False, "range"),
    "copies": Kind("", (4, 0, 0, 0, 0), False, "copies"),
}


class Shares(NamedTuple):
    """``values`` are by member and token. A member with an infinite ``error`` was not seen in this window.

    A quantile may lie anywhere from ``values - below`` to ``values + above``.
    """

    values: np.ndarray
    error: np.ndarray
    below: np.ndarray | float = 0.0
    above: np.ndarray | float = 0.0


def shares_of(tokenizer: Tokenizer, total: np.ndarray, copies: Sequence[np.ndarray]) -> dict[str, Shares]:
    """By kind. Gaps have families of their own, and are left out of the others of one column."""
    counts = tokenizer.split(total.astype(np.float32))
    known = {view: table[:, 1:] for view, table in counts.items()}
    n = {view: table.sum(axis=1) for view, table in known.items()}
    n_rows = {view: counts[view].sum(axis=1) for view in ("sign", "level", "pair")}
    ranges = known["range"]
    top = ranges[np.arange(len(ranges)), -1 - (ranges[:, ::-1] > 0).argmax(axis=1)]
    distinct = np.array([len(sizes) for sizes in copies])
    repeated = np.array([[np.sum(sizes > 1), np.sum(sizes % 2 == 0)] for sizes in copies])
    shares = {
        "number gaps": _of(counts["sign"][:, :1], n_rows["sign"]),
        "text gaps": _of(counts["level"][:, :1], n_rows["level"]),
        **{view: _of(known[view], n[view]) for view in ("level", "value", "sign", "alphabet", "shape", "landmark")},
        **{f"commonest {view}": _of(known[view].max(axis=1)[:, None], n[view]) for view in ("level", "value")},
        "top": _of(top[:, None], n["range"]),
        "quantile": _quantiles(ranges, n["range"]),
        "tail": _of(np.cumsum(ranges, axis=1), n["range"]),
        "far": _of(np.column_stack([ranges[:, side].max(axis=1) for side in _FAR]), n["range"]),
        "digits": _of(np.cumsum(digits := known["digits"][:, 1:], axis=1), digits.sum(axis=1)),  # Zero has none.
        "length": _of(np.cumsum(known["length"], axis=1), n["length"]),
        "segment": _concentration(counts["segment"]),
        "pair": _of(counts["pair"], n_rows["pair"]),
        "dependence": _of(_dependence(counts["pair"])[:, None], n_rows["pair"]),
        "mix": _mix(known["landmark"], tokenizer),
        "reach": _of(np.cumsum(known["distance"], axis=1), n["distance"]),
        "distance": _quantiles(known["distance"], n["distance"]),
        "copies": _of((repeated - _CHANCE_COPIES).clip(0), distinct),
    }
    return without(shares, _meaningless(tokenizer))


def without(shares: Mapping[str, Shares], left_out: Mapping[str, np.ndarray]) -> dict[str, Shares]:
    """The same, with some members of each kind unseen."""
    return {
        kind: own._replace(error=np.where(left_out[kind], np.inf, own.error)) if kind in left_out else own
        for kind, own in shares.items()
    }


def excess_in_cells(pairs: np.ndarray) -> np.ndarray:
    """By member and token: how far the root of a share lies above what two unrelated columns would give."""
    shares, expected = _with_expected(pairs)
    return (np.sqrt(shares) - np.sqrt(expected)).reshape(pairs.shape)


def _of(counts: np.ndarray, n: np.ndarray) -> Shares:
    values = np.arcsin(np.sqrt(np.minimum(counts / np.maximum(n, 1e-9)[:, None], 1), dtype=np.float32))
    return Shares(values, _error(n))


def _error(n: np.ndarray) -> np.ndarray:
    return np.where(n >= 0.5, 0.5 / np.sqrt(np.maximum(n, 0.5), dtype=np.float64), np.inf)


def _quantiles(counts: np.ndarray, n: np.ndarray) -> Shares:
    cumulative = np.cumsum(counts, axis=1) / np.maximum(n, 1e-9)[:, None]
    slack = _QUANTILE_SLACK * np.minimum(_error(n), 1)[:, None]

    def at(shift: np.ndarray) -> np.ndarray:
        levels = np.sin(np.clip(np.arcsin(np.sqrt(QUANTILES)) + shift, 1e-3, np.pi / 2 - 2e-3)) ** 2
        return (PER_RANGE * (cumulative[:, None, :] < levels[:, :, None]).sum(axis=2)).astype(np.float32)

    middle = at(0 * slack)
    return Shares(middle, np.where(n >= 0.5, _QUANTILE_ERROR, np.inf), middle - at(-slack), at(slack) - middle)


def _mix(counts: np.ndarray, tokenizer: Tokenizer) -> Shares:
    """Hellinger's distance from the first windows' shares of the landmarks, as it would be in `_MIX_ROWS` rows.

    A new topic moves many shares, and each too little to be seen alone.
    """
    n, values = counts.sum(axis=1, dtype=np.float64), np.zeros((len(counts), 1), np.float32)
    for at, each in enumerate(tokenizer.landmarks):
        size, k = max(n[at], 1), len(each.shares)
        squared = np.square(np.sqrt(counts[at, :k] / size) - np.sqrt(each.shares)).sum()
        values[at] = np.sqrt(np.clip(squared + k / 4 * (1 / _MIX_ROWS - 1 / size), 0, 2))
    return Shares(values, np.where(n >= _MIX_ROWS / 4, np.sqrt(_MIX_ROWS / 8) / np.maximum(n, 1), np.inf))


def _with_expected(pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    shares = (pairs / np.maximum(pairs.sum(axis=1), 1e-9)[:, None]).reshape(-1, N_GROUPS, N_GROUPS)
    return shares, shares.sum(axis=2)[:, :, None] * shares.sum(axis=1)[:, None, :]


def _concentration(pairs: np.ndarray) -> Shares:
    """A fault gathers one form in one segment, even where that form is common and its share moves."""
    return Shares(excess_in_cells(pairs).max(axis=1, keepdims=True).clip(0), _error(pairs.sum(axis=1)))


def _dependence(pairs: np.ndarray) -> np.ndarray:
    """The rows that would have to move to make the two columns unrelated, less what chance gives in so few."""
    shares, expected = _with_expected(pairs)
    n = pairs.sum(axis=1)
    chance = np.minimum(np.sqrt(2 / np.pi * expected / np.maximum(n, 1)[:, None, None]), 2 * expected)
    return n * np.maximum(0, (np.abs(shares - expected) - chance).sum(axis=(1, 2))) / 2


def _meaningless(tokenizer: Tokenizer) -> dict[str, np.ndarray]:
    """Contexts may change at will, ids and times move on, and a date's length changes with the calendar.

    The landmarks of a table's numbers follow its columns, which are watched one by one.
    """
    numbers, texts = ([tokenizer.fields[at] for at in tokenizer.members[view]] for view in ("value", "level"))
    moves_on = np.array([field.is_bookkeeping for field in numbers], dtype=bool)
    has_ids = any(field.is_bookkeeping for field in tokenizer.fields)
    masks = {
        **dict.fromkeys(("top", "far", "tail", "digits"), moves_on),
        "length": np.array([field.holds_dates for field in texts], dtype=bool),
        **dict.fromkeys(
            ("mix", "reach"), np.array([not (own.source or own.is_raw) for own in tokenizer.landmarks], bool)
        ),
        "copies": np.array([False, not has_ids]),
    }
    is_context = np.array([field.name in tokenizer.contexts for field in tokenizer.fields], dtype=bool)
    for name, kind in KINDS.items() if is_context.any() else ():
        if kind.view not in ("", "landmark", "distance"):
            own = is_context[tokenizer.members[kind.view]]
            own = own if own.ndim == 1 else own[:, 1] & (own[:, 0] | (name == "segment"))
            masks[name] = masks.get(name, False) | own
    return masks
