"""What changed in a region, as opposed to where it happens to lie."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from mlw_plugins.common.words import share_text
from mlw_plugins.compute.balls import OVER
from mlw_plugins.compute.likelihood import entropy_table, signed_log_ratios
from mlw_plugins.encoding.columns import OTHER
from mlw_plugins.explain.features import Feature, Trait
from mlw_plugins.explain.regions import Located, Rule, count_among, evidence_among, pack_rows, pool_bits
from mlw_plugins.explain.shares import sample_shares
from mlw_plugins.scans.pool import Pool
from mlw_plugins.scans.rules import RuleScan

_BEYOND_CHANCE = 7.0  # A log likelihood ratio that one comparison reaches once in 5,000 times.
_CHANGED_GAPS = 4.0
_TRIED_FILLERS = 3
_KOLMOGOROV = 1.63  # The critical value at 1%.


def changed_features(
    pool: Pool, scan: RuleScan, traits: dict[Located, list[Trait]], findings: Sequence[Located]
) -> dict[Located, list[Feature]]:
    """Each region's features, with their shares of all its rows. A finding keeps only columns that changed."""
    rules = [t.rule for place, own in traits.items() for t in own if place in findings or t.rule.is_one_reading]
    bits = dict(zip(rules, pool_bits(pool, rules), strict=True)) if rules else {}
    everyone, matched, is_current = map(pack_rows, (np.ones(len(pool), dtype=bool), pool.is_matched, pool.is_current))

    def differs(located: Located, rule: Rule) -> bool:
        """Alone; or among the rows that share another trait, or the leading ones, as a changed relation does."""
        alone = np.abs(scan.evidence[np.flatnonzero(scan.conditions.column == rule.columns[0])])
        if rule.columns[0] in located.region.columns or alone.max() > _BEYOND_CHANCE - 2 + np.log(len(alone)):
            return True
        others = np.array([everyone, *(bits[trait.rule] for trait in traits[located] if trait.rule is not rule)])
        among = [*others, *np.bitwise_and.accumulate(others)[2:]]
        sign = 1 if located.side == OVER else -1
        return any(
            sign * evidence_among(bits[rule][None], rows & matched, is_current)[0] > _BEYOND_CHANCE for rows in among
        )

    def measured(located: Located, trait: Trait) -> Feature:
        if not trait.rule.is_one_reading or trait.feature.inside == OTHER:
            return trait.feature
        size, holding = count_among(located.bits[None], everyone, bits[trait.rule])
        return replace(trait.feature, share=float(holding[0] / size[0]))

    return {
        located: [measured(located, t) for t in own if located not in findings or differs(located, t.rule)]
        for located, own in traits.items()
    }


def exchanged_gaps(pool: Pool, scan: RuleScan, name: str, said: Collection[str | None]) -> str | None:
    """A sentence on a column whose gaps gave way to one value, or the reverse, unless both rules are ``said``."""
    columns, conditions = pool.source.encoder.columns, scan.conditions
    changed = np.flatnonzero(np.isnan(conditions.low) & (np.abs(scan.evidence[: len(conditions)]) > _CHANGED_GAPS))
    for gap in (k for k in changed if columns[conditions.column[k]].name == name):
        at, sign = conditions.column[gap], -np.sign(scan.evidence[gap])
        values, n_common = _likely_fillers(pool.matched, at, sign)
        if columns[at].form == "category":  # A form, or a level with no name, is not one value.
            values = values[values < len(columns[at].places)]
        rules = [Rule.between(at, value, value) for value in (np.nan, *values)]
        bits, is_current = pool_bits(pool, rules), pack_rows(pool.is_current)
        evidence = sign * evidence_among(bits, pack_rows(pool.is_matched), is_current)
        before, now = np.array([sample_shares(pool, rows) for rows in bits]).T
        best, moved = int(np.argmax(evidence)), np.abs(now - before)
        is_news = any(rules[k].text(columns) not in said for k in (0, best))
        is_exchange = evidence[best] > _CHANGED_GAPS + np.log(n_common) and 0.5 < moved[best] / moved[0] < 2
        if is_news and is_exchange and _is_rest_unchanged(pool.matched, at, values[best - 1]):
            sides = (
                f"{rules[k].text(columns)} in {share_text(now[k])} of the current data "
                f"and {share_text(before[k])} of the reference"
                for k in (0, best)
            )
            return f"{'Gaps gave way to one value' if sign > 0 else 'One value gave way to gaps'}: {'; '.join(sides)}."
    return None


def _is_rest_unchanged(pool: Pool, column: int, value: float) -> bool:
    """Whether the other values are as they were. In a column that shifted, some value always moves by as much."""
    readings, is_current = pool.sketch.readings[:, column], pool.sketch.ids >= pool.source.n_reference
    is_rest = np.isfinite(readings) & (readings != value)
    before, now = np.sort(readings[is_rest & ~is_current]), np.sort(readings[is_rest & is_current])
    if not (len(before) and len(now)):
        return len(before) == len(now)
    below = [np.searchsorted(own, readings[is_rest], side="right") / len(own) for own in (before, now)]
    return bool(np.abs(below[0] - below[1]).max() < _KOLMOGOROV * np.sqrt(1 / len(before) + 1 / len(now)))


def _likely_fillers(pool: Pool, column: int, sign: float) -> tuple[np.ndarray, int]:
    """The values that grew the most, or shrank if ``sign`` is -1, and how many were common enough to compete."""
    readings, is_current = pool.sketch.readings[:, column], pool.sketch.ids >= pool.source.n_reference
    known, size = np.isfinite(readings), len(readings)
    values, codes, counts = np.unique(readings[known], return_inverse=True, return_counts=True)
    current = np.bincount(codes[is_current[known]], minlength=len(values))
    evidence = sign * signed_log_ratios(counts, current, size, int(is_current.sum()), entropy_table(size))
    return values[np.argsort(-evidence, kind="stable")[:_TRIED_FILLERS]], max(3, int((counts >= 5).sum()))
