"""The regions that show why a history alarmed. Rows kept from its latest windows say what is usual for each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mlw_plugins.compute.balls import OVER, UNDER
from mlw_plugins.explain.findings import select_findings
from mlw_plugins.explain.levels import new_levels
from mlw_plugins.explain.located import has_named_columns
from mlw_plugins.explain.regions import Ball, Located, NewLevels, Region, Rule, pool_bits, unpack_rows
from mlw_plugins.explain.search import have_words, search_regions, shortlist
from mlw_plugins.history.evidence import Beyond, beyond_usual
from mlw_plugins.scans.pool import Pool
from mlw_plugins.scans.rules import RuleScan, scan_rules

BAR = 6.0  # A region's evidence, which is half the square of its distance beyond the usual range, in spreads.
_FAINT = 0.03  # Of the strongest region's evidence.
_MOST_COLUMNS, _MOST_SINGLES, _MOST_PAIRS, _MOST_VALUES = 8, 160, 48, 4
_PLAIN_GAIN = 3.0
_OWN_PART = 0.1  # Of a column's evidence, that the other findings must leave.


@dataclass(frozen=True, eq=False)
class Usual:
    """``windows`` are the numbers of the reference's rows' windows, by id."""

    pool: Pool
    windows: np.ndarray

    @cached_property
    def codes(self) -> np.ndarray:
        """By place in the pool. The current rows are the last window."""
        n_current = len(self.pool) - len(self.windows)
        return np.append(self.windows, np.full(n_current, self.windows.max() + 1))[self.pool.ids]

    def weigh(self, bits: np.ndarray, among: np.ndarray | None = None) -> Beyond:
        """For packed regions, within some rows. With contexts, each window is taken at the current mix."""
        pool = self.pool
        counted = (pool.weights > 0) & (True if among is None else among)
        codes, is_past, strata = self.codes[counted], ~pool.is_current[counted], pool.strata[counted]
        sizes, shares = np.bincount(codes), []
        for own in bits:
            inside = unpack_rows(own, len(pool))[counted].astype(np.float32)
            if pool.design.contexts:
                rates = np.bincount(strata, inside * is_past) / np.bincount(strata, is_past).clip(1)
                inside += is_past * (rates[strata[~is_past]].mean() - rates[strata])
            shares.append(np.bincount(codes, inside)[sizes > 0] / sizes[sizes > 0])
        table, sizes = np.array(shares).T, sizes[sizes > 0]
        return beyond_usual(table[:-1], sizes[:-1], table[-1], float(sizes[-1]))

    def excess(self, findings: Sequence[Located]) -> float:
        """The largest share of rows beyond the usual range, in a finding or in all those of one direction."""
        sets = [found.bits for found in findings]
        sets += [
            np.bitwise_or.reduce([f.bits for f in findings if f.side == side]) for side in {f.side for f in findings}
        ]
        return float(self.weigh(np.array(sets)).excess.max()) if sets else 0.0

    def locate(self, names: Sequence[str], n_new_rows: Mapping[str, int], with_balls: bool) -> list[Located]:
        """Findings on the columns that alarmed; and balls, if whole rows, texts or images did.

        ``n_new_rows`` are those with a level that the whole history lacks, and not only its kept rows.
        """
        pool, encoder = self.pool, self.pool.source.encoder
        columns = [at for name in names[:_MOST_COLUMNS] for at, own in enumerate(encoder.columns) if own.name == name]
        regions: list[Region] = [*_scanned(pool, scan_rules(pool), columns)]
        regions += [rule for at in columns for rule in _novel(pool, at)]
        regions += [own for own, _ in new_levels(pool, BAR) if own.column in columns]
        if with_balls:
            regions += [
                each for each, _ in shortlist(pool, search_regions(pool)) if isinstance(each, Ball) or not columns
            ]
        if not regions:
            return []
        bits = pool_bits(pool, regions)
        signed, _, most, _ = self.weigh(bits)
        strengths = np.abs(signed)
        for at, region in enumerate(regions):
            if isinstance(region, NewLevels):
                n_inside = unpack_rows(bits[at], len(pool)).sum()
                strengths[at] *= 2 * n_new_rows.get(encoder.columns[region.column].name, 0) >= n_inside
        if not len(kept := np.flatnonzero(strengths > max(BAR, _FAINT * strengths.max()))):
            return []
        chosen = select_findings(
            [regions[at] for at in kept],
            bits[kept],
            pool.is_current,
            min(BAR, strengths.max() / 2),
            columns=encoder.columns,
            named_columns=has_named_columns(pool),
            considered=pool.is_matched,
            vouched=strengths[kept],
        )
        found = [kept[at] for at, evidence in chosen if abs(evidence) >= _FAINT * abs(chosen[0].evidence)]
        for column in columns:  # Two faults may lie in the same rows.
            own = [at for at in kept if regions[at].columns == (column,)]
            if own and not any(column in regions[at].columns for at in found):
                best = max(own, key=lambda at: strengths[at])
                others = np.bitwise_or.reduce([0 * bits[best], *(bits[at] for at in found)])
                left = self.weigh(np.array([bits[best] & ~others]))
                is_own = np.sign(signed[best]) * left.evidence[0] > max(BAR, _OWN_PART * strengths[best])
                found += [best] * bool(is_own or not most[best])
        return [Located(regions[at], bits[at], float(strengths[at]), OVER if signed[at] > 0 else UNDER) for at in found]


def _scanned(pool: Pool, scan: RuleScan, columns: Sequence[int]) -> list[Rule]:
    """The strongest rules of the two-sample scan that name one of the columns, a few for each pair."""
    strength, owners = np.abs(scan.evidence), scan.conditions.column[scan.parts]
    is_single = scan.parts[:, 0] == scan.parts[:, 1]
    gain = np.where(is_single, strength, strength - strength[scan.parts].max(axis=1, initial=0))
    is_fit = np.isin(owners, columns).any(axis=1) & (gain > _PLAIN_GAIN)
    is_fit &= have_words(scan.conditions, pool.source.encoder.columns)[scan.parts].all(axis=1)
    order = np.flatnonzero(is_fit)[np.argsort(-gain[is_fit], kind="stable")]
    singles = [order[is_single[order] & (owners[order, 0] == at)][: _MOST_SINGLES // len(columns)] for at in columns]
    pairs = order[~is_single[order]][:_MOST_PAIRS]
    return [Rule(scan.conditions[np.unique(scan.parts[at])]) for at in np.concatenate([pairs, *singles])]


def _novel(pool: Pool, at: int) -> list[Rule]:
    """The scan cuts rules blind to the samples, and so misses what is rare in the pool and common in the window."""
    column, rows = pool.source.encoder.columns[at], pool.sketch
    readings, is_current = rows.readings[:, at], rows.ids >= pool.source.n_reference
    is_known = np.isfinite(readings) & ((readings < len(column.levels)) if column.form == "category" else True)
    past, now = readings[is_known & ~is_current], readings[is_known & is_current]
    if not (len(past) and len(now)):
        return []
    values, codes = np.unique(readings[is_known], return_inverse=True)
    counts = np.array([np.bincount(codes, is_current[is_known] == side) for side in (False, True)])
    gaps = np.diff(np.sqrt(counts / counts.sum(axis=1, keepdims=True)), axis=0)[0] * (counts.max(axis=0) > 2)
    order = np.argsort(gaps, kind="stable")
    ends = [(value, value) for value in values[np.unique([*order[:_MOST_VALUES], *order[-_MOST_VALUES:]])]]
    if column.form != "category":
        ends += [(above.min(), np.inf) for above in [now[now > past.max()]] if len(above)]
        ends += [(-np.inf, below.max()) for below in [now[now < past.min()]] if len(below)]
    return [Rule.between(at, low, high) for low, high in ends]
