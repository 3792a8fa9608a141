"""``given`` in a history: rows are counted by stratum, and each window's shares are moved to one mix of strata."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np
import pandas as pd

from mlw_plugins.history.cells import join_hashes
from mlw_plugins.history.families import Shares
from mlw_plugins.history.fields import Field, fit_field
from mlw_plugins.history.profiles import N_STRATA, Profile
from mlw_plugins.permutation.contexts import read_context
from mlw_plugins.sources.names import find_columns
from mlw_plugins.storage import checks
from mlw_plugins.storage.kinds import stored

_OWN_STRATA = 48  # Rarer contexts, and those that come later, share the other strata by their hashes.
_RANGES_IN_ONE = 4


@stored("history/stratifier")
@dataclass(frozen=True, eq=False)
class Stratifier:
    """A context is a level, or a few neighbouring ranges of a number."""

    fields: tuple[Field, ...]
    are_levels: tuple[bool, ...]
    known: np.ndarray  # Hashes of contexts.

    @staticmethod
    def fit(table: pd.DataFrame, types: Mapping[str, str | None]) -> "Stratifier":
        read = [read_context(name, [cells], types.get(name)) for name, cells in table.items()]
        fields = tuple(fit_field(column, table[column.name], 64) for column, *_ in read)
        are_levels = tuple(is_level for *_, is_level in read)
        hashes, counts = np.unique(Stratifier(fields, are_levels, np.zeros(0)).hashes(table), return_counts=True)
        return Stratifier(fields, are_levels, hashes[np.argsort(-counts, kind="stable")[:_OWN_STRATA]])

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(field.name for field in self.fields)

    @property
    def types(self) -> dict[str, str]:
        return {n: "categorical" if own else "numeric" for n, own in zip(self.names, self.are_levels, strict=True)}

    def hashes(self, table: pd.DataFrame) -> np.ndarray:
        total, step = np.zeros(len(table), np.uint64), _RANGES_IN_ONE * max(1, self.are_levels.count(False))
        labels = find_columns(table, self.names, "the contexts")
        for field, is_level, label in zip(self.fields, self.are_levels, labels, strict=True):
            found = field.tokens(table[label])
            join_hashes(found.hashes if is_level else (found.views[1] // step).astype(np.uint64), total)
        return total

    def strata(self, table: pd.DataFrame) -> np.ndarray:
        hashes = self.hashes(table)
        places = pd.Index(self.known).get_indexer(hashes)
        shared = len(self.known) + (hashes % np.uint64(N_STRATA - len(self.known))).astype(np.int64)
        return np.where(places < 0, shared, places)

    def _facts(self) -> checks.Facts:
        yield (
            "known",
            checks.is_array(self.known, np.uint64, None) and len(set(self.known)) == len(self.known) <= _OWN_STRATA,
        )
        yield "are_levels", len(self.are_levels) == len(self.fields)


@stored("history/rates")
@dataclass(frozen=True, eq=False)
class Rates:
    """``counts`` are those of every window so far, and ``mix`` is the first windows' share of each stratum."""

    counts: Profile
    mix: np.ndarray

    @staticmethod
    def of(profiles: Sequence[Profile]) -> "Rates":
        total = reduce(add, profiles)
        return Rates(total, total.n_rows / total.n_rows.sum())

    def with_window(self, profile: Profile) -> "Rates":
        return Rates(self.counts + profile, self.mix)

    def n_unmatched(self, profile: Profile) -> int:
        """The window's rows in strata that no earlier window had."""
        return int(profile.n_rows[self.counts.n_rows == 0].sum())

    def at_first_mix(
        self, profile: Profile, shares_of: Callable[[np.ndarray], dict[str, Shares]], is_known: bool
    ) -> dict[str, Shares]:
        """The window's shares, less what its mix of strata explains. Rows of a new stratum are left out.

        A window that ``is_known`` is among the counts, and must not explain itself.
        """
        sizes, own = self.counts.n_rows - is_known * profile.n_rows, profile.n_rows
        if not (matched := own * (sizes > 0)).any():
            return shares_of(profile.total())

        def expected(rows: np.ndarray) -> dict[str, Shares]:
            weights = rows / np.maximum(sizes, 1)
            return shares_of(np.maximum(self.counts.total(weights) - is_known * profile.total(weights), 0))

        seen, now, first = shares_of(profile.total(sizes > 0)), expected(matched), expected(self.mix * matched.sum())
        for kind, shares in seen.items():
            shift = first[kind].values - now[kind].values
            shift *= np.abs(shift) > shares.error[:, None] / 2  # Or no rare token would ever count as new.
            seen[kind] = shares._replace(values=(shares.values + shift).clip(0, np.pi / 2))
        return seen

    def _facts(self) -> checks.Facts:
        yield "mix", checks.is_array(self.mix, np.float64, N_STRATA)
