"""What one window shows of each cause, and whether two such signs are of one cause."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

from mlw_plugins.common.hashes import short_hash
from mlw_plugins.common.words import printable, share_text
from mlw_plugins.encoding.columns import column_label
from mlw_plugins.explain.diagnoses import Diagnosis
from mlw_plugins.present.digest import Digest
from mlw_plugins.present.findings import describe_landmark
from mlw_plugins.results.drift import DriftResult
from mlw_plugins.results.landmark import Landmark
from mlw_plugins.results.window import Outage

VOLUME = "missing", "small", "large"
_PLAIN_EVIDENCE = (
    30  # A log likelihood ratio of some three times the limit, so that no such window is missed by chance.
)
_LARGE_SHARE, _SAME_SHARE = 0.2, 0.1
_NAMED_COLUMNS = 3
# Kinds that one cause may be given from one window to the next.
_ALIKE = {
    kind: kinds[0]
    for kinds in (
        ("missing", "small", "stale"),
        ("large", "duplicated"),
        ("untested", "unreadable"),
        ("rescaled", "shifted"),
        ("filled", "defaulted", "stuck", "clipped"),
        ("renamed", "respelt"),
    )
    for kind in kinds
}


@dataclass(frozen=True, kw_only=True)
class Sign:
    """A job's state holds them, so a new field needs a default."""

    kind: str  # A diagnosis's or an outage's, or else "drift" or "harm".
    columns: tuple[str, ...] = ()  # The leading one first.
    summary: str = ""
    where: str | None = None
    levels: tuple[str, ...] = ()  # Hashes of the values that make its segment.
    share: float = 1.0  # Of the window's rows.
    size: float = 1.0  # From 0 to 1: how far the window is from the usual.
    group: int = 0  # One window's signs that share it are of one cause.
    is_outage: bool = False
    is_plain: bool = True  # Whether a window that has the cause is sure to show it.
    is_harmful: bool = False
    diagnosis: int | None = None  # Its place in the window's result.
    findings: tuple[int, ...] = ()

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> "Sign":
        own: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value for name, value in values.items()
        }
        return cls(**own)

    @property
    def is_severe(self) -> bool:
        return self.kind != "drift" or self.is_harmful or self.share >= _LARGE_SHARE

    @property
    def family(self) -> str:
        return _ALIKE.get(self.kind, self.kind)


class Fit(IntEnum):
    NONE = 0
    OVERLAPS = 1  # It is another cause, which may hide the known one.
    LIKELY = 2
    SAME = 3


def fit(sign: Sign, known: Sign) -> Fit:
    """How a window's sign fits one that an incident already has."""
    if sign.levels and known.levels and not {*sign.levels} <= {*known.levels}:
        is_wider = {*sign.levels} & {*known.levels} and {*sign.columns} & {*known.columns}
        return Fit.OVERLAPS if is_wider else Fit.NONE
    is_alike, has_grown = sign.family == known.family, sign.size > 1.5 * known.size + 0.1
    if sign.kind == known.kind == "rewritten" or (sign.kind == "harm" and (is_alike or known.is_harmful)):
        return Fit.SAME
    if sign.is_outage or known.is_outage:
        if not is_alike or (sign.columns != known.columns and sign.family != "large"):
            return Fit.NONE
        return Fit.OVERLAPS if has_grown else Fit.SAME
    if not sign.columns and (sign.kind == "drift" or is_alike):
        return Fit.SAME if is_alike and not known.columns else Fit.LIKELY
    if not {*sign.columns} & {*known.columns}:
        return Fit.NONE
    if sign.kind == "drift":
        return Fit.OVERLAPS if sign.columns[0] not in known.columns else Fit.SAME if is_alike else Fit.LIKELY
    if not is_alike and known.kind != "drift":
        return Fit.OVERLAPS if sign.share >= 0.5 else Fit.NONE
    if is_alike and sign.where == known.where and (sign.where or not has_grown):
        return Fit.SAME
    has_spread = known.where and not sign.where and sign.share > 1.25 * known.share + 0.03
    return Fit.OVERLAPS if has_grown or has_spread else Fit.LIKELY


def outage_sign(outage: Outage, size: float = 1.0, noticed: str | None = None) -> Sign:
    """Outages of columns that begin together, as in a renaming, are one. So are rewrites that were noticed together."""
    return Sign(
        kind=outage.kind,
        columns=() if outage.column is None else (outage.column,),
        summary=outage.message,
        levels=() if noticed is None else (noticed,),
        size=size,
        group=-2 if noticed else -3 if outage.column is not None else -4 if outage.kind == "undated" else -1,
        is_outage=True,
    )


def result_signs(result: DriftResult, digest: Digest) -> list[Sign]:
    """Of an alarm: a sign for each diagnosis, and for each column or finding that none accounts for."""
    is_harmful, columns = bool(digest.is_harmful), tuple(digest.involved[:_NAMED_COLUMNS])
    if result.alarm_on == "harm" or not result.is_drift:
        every = tuple(range(len(result.findings)))
        return [Sign(kind="harm", columns=columns, summary=digest.harm, is_plain=is_harmful, findings=every)]
    signs = [*_diagnosed(result), *_undiagnosed(result)] or [_drift(result, columns, range(len(result.findings)), 0)]
    return [replace(sign, is_harmful=is_harmful, group=_group_of(sign, signs)) for sign in signs]


def _group_of(sign: Sign, signs: list[Sign]) -> int:
    """One fault in several columns is one cause. So is all drift with no name, unless it is large beside a fault."""
    if sign.kind == "drift":
        return sign.group if sign.share >= _LARGE_SHARE and signs[0].kind != "drift" else signs[0].group
    alike = (own for own in signs if (own.kind, own.where) == (sign.kind, sign.where))
    return next(own.group for own in alike if abs(own.share - sign.share) <= _SAME_SHARE * sign.share)


def _diagnosed(result: DriftResult) -> Iterator[Sign]:
    for at, found in enumerate(result.diagnoses):
        findings = [n for n, finding in enumerate(result.findings) if _leading(finding, result) in found.columns]
        yield replace(
            _drift(result, found.columns, findings, at),
            kind=found.kind,
            summary=found.summary(),
            where=found.where,
            levels=_levels(found),
            share=found.share,
            diagnosis=at,
        )


def _levels(found: Diagnosis) -> tuple[str, ...]:
    tests = [test for clause in (found._filter.clauses if found._filter else ()) for test in clause]
    own = (test for test in tests if test.column == found.where_column and test.operator == "in")
    return tuple(short_hash([test.column, value])[:6] for test in own for value in test.values)


def _undiagnosed(result: DriftResult) -> Iterator[Sign]:
    explained = {name for found in result.diagnoses for name in found.columns}
    leaders = [_leading(finding, result) for finding in result.findings]
    names = [name for name in result.column_tests.drifted or dict.fromkeys(leaders) if name and name not in explained]
    for name in names:
        findings = [at for at, leader in enumerate(leaders) if leader == name]
        yield _drift(result, (name,), findings, len(result.diagnoses))


def _leading(finding: Landmark, result: DriftResult) -> str | None:
    """The finding's first column that drifted, or else its first."""
    names = [feature.name for feature in finding.features]
    drifted = (name for name in names if name in result.column_tests and result.column_tests[name].is_drift)
    return next(drifted, names[0] if names else None)


def _drift(result: DriftResult, columns: tuple[str, ...], findings: Any, group: int) -> Sign:
    tests, first = result.column_tests, result.findings[findings[0]] if findings else None
    gap = abs((first.current_share or 0) - (first.reference_share or 0)) if first else 0
    size = max([gap, *(tests[name].effect_size for name in columns if name in tests)]) or result.effect_size or 0
    evidence = max([first.score if first else 0, *(result.features.get(name, 0) for name in columns)])
    subject = " and ".join(printable(column_label(name)) for name in columns) or "The data"
    return Sign(
        kind="drift",
        columns=columns,
        summary=describe_landmark(first)
        if first
        else f"{subject} drifted{f': roughly {share_text(size)} of the rows changed' * bool(size)}.",
        share=float(size),
        size=float(size),
        group=group,
        is_plain=bool(evidence >= _PLAIN_EVIDENCE),
        findings=tuple(findings),
    )
