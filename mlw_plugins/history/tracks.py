"""The past of all families of one kind: their recent shares, and the most evidence that each has had."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mlw_plugins.history.evidence import N_SUMS, UNIT, usual_bounds
from mlw_plugins.history.families import Shares
from mlw_plugins.storage import Storable, checks
from mlw_plugins.storage.squeezing import squeezed, unsqueezed

SPAN = 56  # The windows whose shares bound what is usual.
MEMORY = 365  # The windows for which evidence counts, so that last year's season is remembered.
FEWEST = 3  # A family that was seen in fewer windows is not judged.
_RECORDS = 4
_WILD = 10.0  # Evidence so many times the next largest would itself have alarmed, and sets no bar.
_WEEK = 7
_NEW_ERRORS = 2.5


@dataclass(eq=False)
class Track(Storable, kind="history/track"):
    """Each member takes in windows at its own pace, so that one which is held back forgets nothing."""

    past: np.ndarray  # By member, slot and token.
    errors: np.ndarray  # By member and slot; infinite where the slot is empty.
    counts: np.ndarray  # By member, the windows taken in.
    records: np.ndarray  # By member, sum and rank: the largest evidence.
    set_at: np.ndarray  # The member's count when each record was set.

    @staticmethod
    def empty(shape: tuple[int, ...], span: int) -> "Track":
        n_members, n_tokens = shape
        ranked = n_members, N_SUMS, _RECORDS
        past, errors = np.zeros((n_members, span, n_tokens), np.uint16), np.full((n_members, span), np.inf)
        return Track(past, errors, np.zeros(n_members, np.int64), np.zeros(ranked), np.zeros(ranked, np.int64))

    @property
    def n_windows(self) -> np.ndarray:
        return np.isfinite(self.errors).sum(axis=1)

    @property
    def usual_error(self) -> np.ndarray:
        """Each member's in its median window."""
        return np.sort(self.errors, axis=1)[np.arange(len(self.errors)), np.maximum(self.n_windows - 1, 0) // 2]

    def bounds(self, error: np.ndarray, left_out: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """By end, member and token; and each member's widest range."""
        errors = self.errors.copy()
        if left_out is not None:
            errors[:, left_out] = np.inf
        bounds, widest = np.empty((2, len(errors), self.past.shape[2]), np.float32), np.empty(len(errors))
        work = np.empty((6, self.past.shape[2]), np.int32)
        usual_bounds(self.past, errors, np.minimum(np.maximum(error, self.usual_error), 1), bounds, widest, work)
        if left_out is None:  # Until a weekday has come twice, its one window is not taken for wild.
            self.widen(bounds, _WEEK, self.counts < 2 * _WEEK)
        else:  # Nor is one of two in a row, such as a weekend.
            for slot in {max(left_out - 1, 0), min(left_out + 1, self.counts.max(initial=1) - 1)} - {left_out}:
                self.widen(bounds, self.counts.max(initial=0) - slot)
        return bounds, widest

    def widen(self, bounds: np.ndarray, back: int, which: np.ndarray | bool = True) -> None:
        """Let the bounds take in the window that came so many ago."""
        slots = (self.counts - back) % self.past.shape[1]
        members = np.flatnonzero(which & np.isfinite(self.errors[np.arange(len(slots)), slots]))
        values = self.past[members, slots[members]] * np.float32(UNIT)
        bounds[0, members], bounds[1, members] = (
            np.minimum(bounds[0, members], values),
            np.maximum(bounds[1, members], values),
        )

    def bars(self, floors: np.ndarray) -> np.ndarray:
        """By member and sum: the largest past evidence that was not wild."""
        first, second, third = np.moveaxis(self.records[:, :, :3], 2, 0)
        is_twice = (self.counts >= 4 * _WEEK)[:, None] & (second > _WILD * (floors + third))
        return np.where(is_twice, third, np.where(first > _WILD * (floors + second), second, first))

    def take(self, shares: Shares) -> None:
        members = np.flatnonzero(np.isfinite(shares.error))
        slots = self.counts[members] % self.past.shape[1]
        self.past[members, slots] = np.rint(shares.values[members].clip(0, np.pi / 2) / UNIT)
        self.errors[members, slots] = shares.error[members]
        self.counts[members] += 1

    def record(self, sums: np.ndarray) -> None:
        now = np.broadcast_to(self.counts[:, None, None], (*sums.shape, 1))
        values = np.concatenate([self.records * (now - self.set_at < MEMORY), sums[:, :, None]], axis=2)
        order = np.argsort(-values, axis=2, kind="stable")[:, :, :_RECORDS]
        self.records = np.take_along_axis(values, order, axis=2)
        self.set_at = np.take_along_axis(np.concatenate([self.set_at, now], axis=2), order, axis=2)

    def allow(self, shares: Shares, members: np.ndarray, forgets: bool) -> None:
        """Make one window usual for these members. They keep their spread, as windows on both sides of it."""
        members = members & np.isfinite(shares.error)
        reach = (_NEW_ERRORS * np.where(members, shares.error, 0) + self.bounds(shares.error)[1] / 2)[:, None]
        self.errors[members & forgets] = np.inf
        for side in (-1, 1) * FEWEST:  # So often that none stands alone.
            values = shares.values + side * reach * (shares.values > 0)
            self.take(Shares(values, np.where(members, shares.error, np.inf)))

    def _get_state(self) -> dict[str, Any]:
        return {name: squeezed(array) for name, array in vars(self).items()}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> "Track":
        return cls(**{name: unsqueezed(parts) for name, parts in state.items()})

    def _facts(self) -> checks.Facts:
        yield "past", checks.is_array(self.past, np.uint16, None, None, None) and self.past.shape[1] >= FEWEST
        n, span = self.past.shape[:2]
        yield "errors", checks.is_array(self.errors, np.float64, n, span, finite=False) and (self.errors > 0).all()
        yield "counts", checks.are_indices(self.counts, np.inf, n)
        yield "records", checks.is_array(self.records, np.float64, n, N_SUMS, _RECORDS) and (self.records >= 0).all()
        yield "set_at", checks.is_array(self.set_at, np.int64, n, N_SUMS, _RECORDS)
