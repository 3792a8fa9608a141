"""Permutation schemes: which rows may trade labels when there is no drift. Rows are known by their ids."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from mlw_plugins.common.errors import InputError
from mlw_plugins.common.notes import note
from mlw_plugins.permutation.centring import SharedChances
from mlw_plugins.permutation.contexts import Contexts
from mlw_plugins.permutation.labellings import WORD, Labellings, choose_within, choose_words, draw_seeds
from mlw_plugins.permutation.matching import sides_by_stratum


class TooFewError(InputError):
    """The data is sound, but has too few rows or groups for this test."""


class Scheme(ABC):
    _refuses_too_few = False

    @abstractmethod
    def units(self, ids: np.ndarray) -> np.ndarray:
        """A code from 0 for each row. Rows with one code depend on each other, so no split parts them."""

    @abstractmethod
    def draw(self, ids: np.ndarray, is_current: np.ndarray, n_words: int, rng: np.random.Generator) -> np.ndarray:
        """Random labellings, as the words of `Labellings`. Asking for more must not change the first ones."""

    @abstractmethod
    def smallest_p_value(self, ids: np.ndarray, is_current: np.ndarray) -> float:
        """The chance that a permutation repeats the observed labelling or its mirror image."""

    def chances(self, ids: np.ndarray, is_current: np.ndarray) -> np.ndarray:
        """Each row's chance of being called current."""
        return np.full(len(ids), is_current.mean())

    def check(self, ids: np.ndarray, is_current: np.ndarray, alpha: float) -> list[str]:
        """Warn, or raise `TooFewError`, if no p-value can reach ``alpha``."""
        if (smallest := self.smallest_p_value(ids, is_current)) <= alpha:
            return []
        cause = "With only {units} to permute, no p-value can fall below about {smallest:.2g}, which is above {alpha=}."
        units, cure = self._shortage(ids)
        warning = note("too-few-to-permute", cause, cure, units=units, smallest=smallest, alpha=alpha)
        if self._refuses_too_few:
            raise TooFewError(warning)
        return [warning]

    def _shortage(self, ids: np.ndarray) -> tuple[str, str]:
        """What there is too little of, and the template of the cure."""
        return f"{len(ids)} rows", "Use more rows."


@dataclass(frozen=True)
class Design:
    """What makes a test repeatable and sets its level."""

    scheme: Scheme
    alpha: float
    seed: int
    contexts: Contexts | None = None

    def labellings(self, ids: np.ndarray, is_current: np.ndarray, count: int, rng: np.random.Generator) -> Labellings:
        drawn = Labellings.of(is_current, self.scheme.draw(ids, is_current, -(-count // WORD), rng), count)
        if self.contexts is None or count == 1:
            return drawn
        return drawn.followed_by(*SharedChances.of(self.scheme.chances(ids, is_current)))


class Free(Scheme):
    """Any row may trade labels with any other."""

    def units(self, ids: np.ndarray) -> np.ndarray:
        return np.arange(len(ids))

    def draw(self, ids: np.ndarray, is_current: np.ndarray, n_words: int, rng: np.random.Generator) -> np.ndarray:
        return choose_words(len(ids), int(is_current.sum()), draw_seeds(n_words, rng))

    def smallest_p_value(self, ids: np.ndarray, is_current: np.ndarray) -> float:
        return _chance_of_repeat([(len(ids), int(is_current.sum()))], 0)


@dataclass(frozen=True, eq=False)
class Strata(Scheme):
    """Rows trade labels only with others of their stratum."""

    codes: np.ndarray  # By row id.
    _refuses_too_few = True

    def units(self, ids: np.ndarray) -> np.ndarray:
        return np.arange(len(ids))

    def draw(self, ids: np.ndarray, is_current: np.ndarray, n_words: int, rng: np.random.Generator) -> np.ndarray:
        return choose_within(self.codes[ids], is_current, draw_seeds(n_words, rng))

    def chances(self, ids: np.ndarray, is_current: np.ndarray) -> np.ndarray:
        sizes = sides_by_stratum(self.codes[ids], is_current)[self.codes[ids]]
        return sizes[:, 1] / sizes.sum(axis=1)

    def smallest_p_value(self, ids: np.ndarray, is_current: np.ndarray) -> float:
        sizes = sides_by_stratum(self.codes[ids], is_current)
        return _chance_of_repeat([(m + n, n) for m, n in sizes[sizes.all(axis=1)].tolist()], 0)

    def _shortage(self, ids: np.ndarray) -> tuple[str, str]:
        return f"{len(ids)} rows in shared contexts", "Use more rows, or coarser contexts in {given:name}."


@dataclass(frozen=True, eq=False)
class Pairs(Scheme):
    """The i-th rows of two samples of ``size`` rows swap labels, or do not."""

    size: int
    _refuses_too_few = True

    def units(self, ids: np.ndarray) -> np.ndarray:
        return np.unique(ids % self.size, return_inverse=True)[1]

    def draw(self, ids: np.ndarray, is_current: np.ndarray, n_words: int, rng: np.random.Generator) -> np.ndarray:
        swaps = rng.integers(2**32, size=(n_words, len(ids) // 2), dtype=np.uint32)
        return _swapped(swaps.take(self.units(ids), axis=1), is_current)

    def smallest_p_value(self, ids: np.ndarray, is_current: np.ndarray) -> float:
        return _chance_of_repeat([], len(ids) // 2)

    def _shortage(self, ids: np.ndarray) -> tuple[str, str]:
        return f"{len(ids) // 2} pairs", "Use more rows, or {paired=False}."


@dataclass(frozen=True, eq=False)
class Groups(Scheme):
    """A group in both samples swaps its two parts, or does not. Any other moves whole, within its stratum.

    That is a symmetry only if the parts that trade places are of one size, which `balance` sees to.
    """

    codes: np.ndarray  # By row id.
    strata: np.ndarray | None = None  # By code.
    _refuses_too_few = True

    def units(self, ids: np.ndarray) -> np.ndarray:
        return np.unique(self.codes[ids], return_inverse=True)[1]

    def draw(self, ids: np.ndarray, is_current: np.ndarray, n_words: int, rng: np.random.Generator) -> np.ndarray:
        units, shared, is_new, strata = self._layout(ids, is_current)
        of_group = rng.integers(2**32, size=(n_words, len(shared)), dtype=np.uint32)
        for members, own in zip(strata, rng.spawn(len(strata)), strict=True):
            of_group[:, members] = choose_words(len(members), int(is_new[members].sum()), draw_seeds(n_words, own))
        return _swapped(of_group.take(units, axis=1), shared[units] & is_current)

    def smallest_p_value(self, ids: np.ndarray, is_current: np.ndarray) -> float:
        _, shared, is_new, strata = self._layout(ids, is_current)
        return _chance_of_repeat([(len(members), int(is_new[members].sum())) for members in strata], int(shared.sum()))

    def chances(self, ids: np.ndarray, is_current: np.ndarray) -> np.ndarray:
        units, shared, is_new, strata = self._layout(ids, is_current)
        of_group = np.full(len(shared), 0.5)
        for members in strata:
            of_group[members] = is_new[members].mean()
        return of_group[units]

    def _shortage(self, ids: np.ndarray) -> tuple[str, str]:
        cure = "Use more rows, smaller groups, a shorter {block_length:name} or a method without a split."
        return f"{len(np.unique(self.codes[ids]))} groups or blocks", cure

    def _layout(
        self, ids: np.ndarray, is_current: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[np.ndarray]]:
        """Each row's group; the groups in both samples; those in the current data only; and each stratum's groups."""
        codes, units = np.unique(self.codes[ids], return_inverse=True)
        n_current = np.bincount(units, weights=is_current)
        is_new = n_current == np.bincount(units)
        shared = (n_current > 0) & ~is_new
        strata = np.zeros(len(codes)) if self.strata is None else self.strata[codes]
        return units, shared, is_new, [np.flatnonzero(~shared & (strata == s)) for s in np.unique(strata[~shared])]


def _swapped(words: np.ndarray, rows: np.ndarray) -> np.ndarray:
    words[:, rows] ^= np.uint32(2**32 - 1)
    return words


def _chance_of_repeat(counts: list[tuple[int, int]], n_swaps: int) -> float:
    """``counts`` has each stratum's units, and the current ones among them."""
    log_ways = sum(math.lgamma(size + 1) - math.lgamma(n + 1) - math.lgamma(size - n + 1) for size, n in counts)
    has_mirror = all(size == 2 * n for size, n in counts)
    return (1 + has_mirror) * math.exp(-log_ways - n_swaps * math.log(2))
