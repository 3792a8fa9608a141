"""The rows behind a family's evidence: the set of its tokens that lies furthest beyond the usual."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mlw_plugins.history.evidence import UNIT, beyond_usual
from mlw_plugins.history.families import KINDS
from mlw_plugins.history.history import Family, History, Verdict
from mlw_plugins.history.tokens import Block, Tokenizer
from mlw_plugins.runtime.workers import Workers
from mlw_plugins.sources.samples import open_sample
from mlw_plugins.storage import checks
from mlw_plugins.storage.kinds import stored

# Views whose tokens have an order: the kind that has their running shares, and its first token.
_CUMULATIVE = {"range": ("tail", 1), "digits": ("digits", 2), "length": ("length", 1), "distance": ("reach", 1)}
_CLEAR = 3.0


@stored("history/mark")
@dataclass(frozen=True, eq=False)
class Mark:
    """The rows that have one of some tokens or, without a ``view``, that repeat an earlier row."""

    view: str
    member: int
    tokens: np.ndarray

    def members(self, blocks: Iterable[Block]) -> np.ndarray:
        if not self.view:
            return pd.Index(
                np.concatenate([np.zeros(0, np.uint64), *(block.row_hashes()[self.member] for block in blocks)])
            ).duplicated()
        masks = (np.isin(block.tokens(self.view, self.member), self.tokens) for block in blocks)
        return np.concatenate([np.zeros(0, dtype=bool), *masks])

    def suits(self, tokenizer: Tokenizer) -> bool:
        return 0 <= self.member < (len(tokenizer.members.get(self.view, ())) if self.view else 2)

    def _facts(self) -> checks.Facts:
        yield "tokens", checks.are_indices(self.tokens, 2**16)


@stored("history/reader")
@dataclass(frozen=True, eq=False)
class TokenReader:
    """Reads new rows for a `Mark`. They come as one piece, as a row's copy may lie anywhere."""

    tokenizer: Tokenizer
    preprocess: Callable[[Any], Any] | None = None

    def blocks(self, data: Any) -> Iterator[Iterable[Block]]:
        sample = open_sample(data, "the rows", self.preprocess, allow_empty=True, images=self.tokenizer.has_images)
        yield self.tokenizer.blocks(sample, Workers(1, False))


class Marked(NamedTuple):
    """``mark`` holds too many rows, or is None if there are only too few. ``excess`` is the share beyond the usual."""

    mark: Mark | None
    past_share: float
    usual_range: tuple[float, float] | None
    excess: float


def mark_of(history: History, verdict: Verdict, family: Family) -> Marked:
    view, (before, sizes, now, size, first) = KINDS[family.kind].view, _shares(history, verdict, family)
    if not view:
        repeats = verdict.profile.copies[family.member][1]
        share = 1 - len(repeats) / repeats.sum()
        usual = before[:, 0] / (1 + before[:, 0]) if len(before) else np.zeros(1)  # Were each repeated row there twice.
        excess = max(0.0, share - float(np.median(usual)))
        return Marked(Mark("", family.member, np.zeros(0, np.int64)), float(np.median(usual)), None, excess)
    held = np.flatnonzero(before.any(axis=0) | (now > 0))
    if not len(held):
        return Marked(None, 0.0, None, 0.0)
    before, now = before[:, held], now[held]
    alone = beyond_usual(before, sizes, now, size).evidence
    sets = _sets(alone, view in _CUMULATIVE)
    shares, past = sets @ now, before @ sets.T
    evidence, low, high, beyond = beyond_usual(past, sizes, shares, size)
    excess = round(float(np.max(beyond * (np.abs(evidence) > _CLEAR), initial=0)), 4)  # As exact as the stored shares.
    at = int(np.argmax(evidence))
    if evidence[at] <= max(0.0, -evidence.min() / 10):
        return Marked(None, 0.0, None, excess)
    usual_range = (float(low[at]), float(high[at])) if len(sizes) > 1 else None
    mark = Mark(view, family.member, first + held[sets[at]])
    return Marked(mark, float(np.average(past[:, at], weights=sizes).clip(0, 1)), usual_range, excess)


def _sets(evidence: np.ndarray, is_ordered: bool) -> np.ndarray:
    """Masks over tokens: the strongest alone, the strongest few of either sign, and all on one side of a cut."""
    places, strength = np.arange(len(evidence)), np.abs(evidence)
    sets = [places == np.argsort(-strength, kind="stable")[:8, None]]
    sets += [
        sign * evidence > np.maximum(_CLEAR, strength.max() * np.array([[0.3], [0.1], [0.01]])) for sign in (1, -1)
    ]
    sets += [places <= places[:, None], places >= places[:, None]] * is_ordered
    return np.vstack(sets)


def _shares(
    history: History, verdict: Verdict, family: Family
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float, int]:
    """The past shares by window and token, their rows, the same for this window, and the number of the first token."""
    view, member = KINDS[family.kind].view, family.member
    kind, first = _CUMULATIVE.get(view, (view, int(view != "pair")))
    if not view or KINDS[family.kind].hint == "gaps":
        kind, first = family.kind, 0
    if view and (kind == "segment" or not np.isfinite(verdict.shares[kind].error[member])):
        # No track holds these tokens' shares, so all the past is one window.
        past, now = (
            history.tokenizer.split(each.total())[view][member] for each in (history.rates.counts, verdict.profile)
        )
        return past[None] / past.sum(), past.sum(keepdims=True), now / now.sum(), float(now.sum()), 0
    track, own = history.tracks[kind], verdict.shares[kind]
    errors = track.errors[member]
    shares = np.square(np.sin(np.vstack([track.past[member, np.isfinite(errors)] * UNIT, own.values[member]])))
    shares = np.diff(shares, prepend=0).clip(0) if view in _CUMULATIVE else shares
    return shares[:-1], 0.25 / errors[np.isfinite(errors)] ** 2, shares[-1], 0.25 / own.error[member] ** 2, first
