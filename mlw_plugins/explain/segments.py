"""A verdict for each context, from the same permutations as the overall one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mlw_plugins.common.plain import to_plain
from mlw_plugins.common.words import abridged, counted, printable, share_text
from mlw_plugins.encoding.columns import column_label
from mlw_plugins.explain.regions import Located
from mlw_plugins.explain.usual import BAR, Usual
from mlw_plugins.permutation.contexts import Contexts
from mlw_plugins.permutation.step_down import step_down
from mlw_plugins.scans.pool import Pool
from mlw_plugins.scans.segments import scan_segments
from mlw_plugins.storage import checks
from mlw_plugins.storage.kinds import stored

_MOST_COLUMNS = 3
_MOST_WEIGHED = 200


@stored("segment")
@dataclass(frozen=True, kw_only=True)
class Segment:
    """One context, and whether the other columns drifted within it.

    Attributes
    ----------
    name, context
        The context in words, such as "shop is 17"; and as a value for each ``given`` column, or a number's least
        and greatest. With ``include_values=False`` they are "segment 1" and so on, and empty.
    n_reference, n_current
        Its rows that were compared.
    p_value
        Adjusted for all the segments, so that the chance of flagging any unchanged one is at most alpha.
    is_drift
        ``p_value`` is at most alpha, and ``effect_size`` at least ``min_effect``.
    effect_size
        From 0 to 1: the share of its rows that changed, as far as one column shows it.
    columns
        Up to three columns that moved most, if it drifted.
    """

    name: str
    context: dict[str, Any] = field(repr=False)
    n_reference: int
    n_current: int
    p_value: float
    is_drift: bool
    effect_size: float
    columns: tuple[str, ...] = ()

    def summary(self) -> str:
        """The verdict in a sentence."""
        named = ", ".join(abridged(column_label(name)) for name in self.columns)
        size = f"roughly {share_text(round(self.effect_size, 3))} of " * (self.is_drift and self.effect_size >= 0.001)
        claim = f"changed{f', most in {named}' * bool(named)}" if self.is_drift else "raised no alarm"
        rows, others = counted(self.n_current, "current row"), counted(self.n_reference, "reference row")
        place = f"{'Where' if self.context else 'In'} {self.name}"
        return printable(f"{place}, {size}the {rows} {claim} (p = {self.p_value:.2g}, against {others}).")

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON values."""
        return to_plain(self)

    def _facts(self) -> checks.Facts:
        yield from checks.shares(self, "p_value", "effect_size")


def segments_beyond_usual(
    usual: Usual,
    findings: Sequence[Located],
    p_value: Callable[[float], float],
    alpha: float,
    min_effect: float,
    include_values: bool,
) -> list[Segment]:
    """The same for a window's findings. ``p_value`` takes a segment's part of the strongest one's evidence."""
    pool = usual.pool
    if (contexts := pool.design.contexts) is None or not findings:
        return []
    codes, bits = contexts.segments[pool.ids], np.array([found.bits for found in findings])
    sides = np.bincount(2 * codes + pool.is_current, pool.weights > 0, 2 * len(contexts.members)).reshape(-1, 2)
    held = np.flatnonzero(sides.all(axis=1))
    weighed = {code: usual.weigh(bits, codes == code) for code in held[np.argsort(-sides[held, 1])[:_MOST_WEIGHED]]}
    strengths = {code: np.abs(own.evidence) * (np.abs(own.evidence) > BAR) for code, own in weighed.items()}
    most, segments = max([BAR, *map(np.max, strengths.values())]), []
    for rank, code in enumerate(sorted(strengths, key=lambda code: -strengths[code].max()), start=1):
        at, p = int(np.argmax(strengths[code])), p_value(strengths[code].max() / most)
        size = float(weighed[code].excess[at]) * bool(strengths[code][at])
        is_drift, columns = p <= alpha and size >= min_effect, pool.source.encoder.columns
        moved = (columns[j].name for j in findings[at].region.columns if columns[j].name not in contexts.names)
        segments.append(_segment(contexts, code, rank, include_values, sides[code], p, is_drift, size, tuple(moved)))
    return segments


def _segment(
    contexts: Contexts,
    code: int,
    rank: int,
    include_values: bool,
    sides: np.ndarray,
    p_value: float,
    is_drift: bool,
    size: float,
    columns: tuple[str, ...],
) -> Segment:
    return Segment(
        name=contexts.text(code) if include_values else f"segment {rank}",
        context=contexts.values(code) if include_values else {},
        n_reference=int(sides[0]),
        n_current=int(sides[1]),
        p_value=float(p_value),
        is_drift=bool(is_drift),
        effect_size=float(size),
        columns=columns if is_drift else (),
    )


def compare_segments(pool: Pool, min_effect: float, include_values: bool) -> list[Segment]:
    """Every context that both samples have, the most drifted first."""
    if (contexts := pool.design.contexts) is None:
        return []
    pool, columns = pool.tested, pool.source.encoder.columns
    scan, weights = scan_segments(pool), pool.weights
    features, p_values = scan.features, step_down(scan.statistics)[0]
    sides = np.bincount(2 * contexts.segments[pool.ids] + pool.is_current, weights > 0, 2 * len(contexts.members))
    sides = sides.reshape(-1, 2)[scan.codes].astype(np.int64)
    signed = np.where(pool.is_current, weights, -weights)[features.places]
    sizes = np.array([_widest_gap(features.values[span], signed[span]) for span in features.spans])
    is_drift = (p_values <= pool.design.alpha) & (sizes >= min_effect)

    def moved(squares: np.ndarray) -> tuple[str, ...]:
        order = np.argsort(-squares, kind="stable")
        owners = features.owners[
            order[squares[order] >= min(squares.max(), max(squares.max() / 3, 2 * np.log(len(squares)) + 4))]
        ]
        return tuple(dict.fromkeys(columns[at].name for at in owners if at >= 0))[:_MOST_COLUMNS]

    order = np.lexsort([-scan.statistics[:, 0], p_values, ~is_drift])
    return [
        _segment(
            contexts,
            scan.codes[at],
            rank,
            include_values,
            sides[at],
            p_values[at],
            is_drift[at],
            sizes[at],
            moved(scan.squares[at]),
        )
        for rank, at in enumerate(order[sides[order].all(axis=1)], start=1)
    ]


def _widest_gap(values: np.ndarray, signed: np.ndarray) -> float:
    """The largest Kolmogorov-Smirnov distance among the features, less what chance gives the largest of so many."""
    totals = signed[signed > 0].sum(), -signed[signed < 0].sum()
    if not all(totals):
        return 0.0
    signed, order = signed / np.where(signed > 0, *totals), np.argsort(values, axis=0)
    is_edge = np.diff(np.take_along_axis(values, order, axis=0), axis=0) > 0
    widest = np.abs(np.cumsum(signed[order], axis=0)[:-1] * is_edge).max(initial=0)
    chance = (np.log(2 * max(1, is_edge.any(axis=0).sum())) + np.euler_gamma) / 2 * (signed @ signed)
    return float(np.sqrt(np.clip((widest**2 - chance) / max(1 - chance, 0.1), 0, 1)))
