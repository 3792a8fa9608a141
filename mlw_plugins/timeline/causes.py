"""Following each cause from window to window, so that it is one incident for as long as it lasts."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field

import pandas as pd

from mlw_plugins.common.hashes import short_hash
from mlw_plugins.timeline.decisions import Decision
from mlw_plugins.timeline.rows import Span
from mlw_plugins.timeline.signs import Fit, Sign, fit

STANDING = "rewritten", "undated"  # These lie in the whole table, so no later window ends them.
_PATIENCE = 3  # The clean windows that end a cause which is faint, or has come back within as many.
_SLACK = 1.25  # By which a repeat may exceed what was dismissed.
_PART_OF_VOLUME = {"small": ("vanished", "drift"), "large": ("duplicated", "drift")}


@dataclass(eq=False)
class Cause:
    """Windows are known by their names."""

    id: str
    signs: list[Sign]  # Those by which it is known, the most telling first.
    before: list[str]  # The reference when it began.
    patience: int = 1
    seen: dict[str, list[Sign]] = field(default_factory=dict)
    clean: list[str] = field(default_factory=list)  # Since it was last seen.
    hidden: set[str] = field(default_factory=set)  # Those of ``seen`` in which no test showed it.
    status: str = "open"
    closed: str | None = None
    decision: Decision | None = None
    muted_until: pd.Timestamp | None = None
    is_absorbed: bool = False  # Whether a reference has held one of its windows.

    @property
    def first(self) -> str:
        return next(iter(self.seen))

    @property
    def last(self) -> str:
        return next(reversed(self.seen))

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for sign in self.signs for name in sign.columns))

    @property
    def sightings(self) -> list[Sign]:
        return [sign for signs in self.seen.values() for sign in signs]

    @property
    def latest(self) -> tuple[str, Sign]:
        """The most telling sign and its window, from the last test that showed one."""
        own = [(name, sign) for name, signs in self.seen.items() if name not in self.hidden for sign in signs[::-1]]
        if self.signs[0].kind == "rewritten":  # Later windows only say that they cannot be tested.
            return own[0]
        return min(reversed(own), key=lambda each: _rank(each[1]))

    @property
    def severity(self) -> str:
        return "high" if any(sign.is_severe for sign in self.sightings) else "low"

    def fit(self, signs: Iterable[Sign]) -> Fit:
        return max(fit(sign, known) for sign in signs for known in self.signs)

    def add(self, name: str, sign: Sign) -> None:
        self.seen.setdefault(name, []).append(sign)
        self.clean, self.patience = [], self.patience if sign.is_plain else _PATIENCE
        self.signs = [sign if _supersedes(sign, known) else known for known in self.signs]
        self.signs += [sign] * (self.fit([sign]) < Fit.LIKELY or (len(self.seen) == 1 and sign not in self.signs))
        self.signs.sort(key=_rank)


def _supersedes(sign: Sign, known: Sign) -> bool:
    """A cause is known by its diagnosis once it has one, and then by its largest, so that it may grow slowly."""
    if sign.kind == "drift" or fit(sign, known) < Fit.LIKELY or not {*known.columns} <= {*sign.columns}:
        return False
    return known.kind == "drift" or ((sign.kind, sign.where) == (known.kind, known.where) and sign.size > known.size)


def _rank(sign: Sign) -> int:
    return 0 if sign.kind == "rewritten" else 3 if sign.kind == "drift" else 2 if sign.is_outage else 1


class Causes:
    """``all`` are in the order in which they began, and ``live`` are those that have not ended."""

    def __init__(self, table: str) -> None:
        self._table, self._previous = table, ""
        self.all: list[Cause] = []
        self.live: list[Cause] = []
        self._dismissed: list[Cause] = []
        self._ended: dict[Cause, int] = {}  # Those that recovered lately, with the windows since then.

    def step(
        self,
        span: Span,
        signs: Sequence[Sign],
        reference: Collection[str],
        can_show: Callable[[Cause], bool],
        lasting: Collection[Cause] = (),
    ) -> None:
        """Take in a window. ``lasting`` are known to go on, though the reference hides them from the test."""
        new, overlapped = list[Sign](), set[Cause]()
        for sign in signs:
            fits = {cause: cause.fit([sign]) for cause in self.live}
            overlapped |= {cause for cause in fits if fits[cause] == Fit.OVERLAPS}
            if max(fits.values(), default=Fit.NONE) >= Fit.LIKELY:
                max(fits, key=fits.__getitem__).add(span.name, sign)
            elif allowed := next((cause for cause in self._dismissed if _allows(cause, sign)), None):
                allowed.seen.setdefault(span.name, []).append(sign)
            else:
                new.append(sign)
        for group in _grouped(new):
            cause = self._host(span.name, group[0]) or self._open(span, group, reference)
            for sign in group:
                cause.add(span.name, sign)
        for cause in lasting:
            if span.name not in cause.seen:
                cause.seen[span.name], cause.clean = cause.seen[cause.last], []
                cause.hidden.add(span.name)
        self._previous = span.name
        self._ended = {cause: age + 1 for cause, age in self._ended.items() if age < _PATIENCE}
        for cause in self.live[:]:
            if span.name in cause.seen or cause in overlapped or cause.signs[0].kind in STANDING or not can_show(cause):
                continue
            cause.clean.append(span.name)
            if len(cause.clean) >= cause.patience:
                self._close(cause, "recovered", cause.clean[0])
                self._ended[cause] = 1

    def mute(self, decision: Decision) -> None:
        """It holds even if the cause ends and comes back."""
        later = [cause for cause in self.all if int(cause.first) > int(decision.window)]
        own = self._subjects(decision)
        again = (
            cause for cause in later if all(each.closed for each in own) and cause.fit(decision.signs or ()) == Fit.SAME
        )
        for cause in (*own, *again):
            cause.muted_until = pd.Timestamp(str(decision.until))

    def _subjects(self, decision: Decision) -> list[Cause]:
        causes = [cause for cause in self.all if decision.window in cause.seen and not cause.decision]
        if signs := decision.signs:
            return sorted((c for c in causes if c.fit(signs) >= Fit.LIKELY), key=lambda c: c.fit(signs))[-1:]
        return causes

    def decide(self, decision: Decision) -> list[Cause]:
        """Return the causes that it ends."""
        causes = self._subjects(decision)
        for cause in causes:
            self._close(cause, "dismissed" if decision.action == "dismiss" else "accepted", decision.window)
            cause.decision = decision
            self._dismissed += [cause] * (decision.action == "dismiss")
        return causes

    def _host(self, name: str, sign: Sign) -> Cause | None:
        """The live cause of which a new sign is one more effect."""
        for cause in self.live:
            lead = cause.signs[0]
            # The first window that came with a rewrite shows the same change against what was stored.
            is_refresh = lead.kind == "rewritten" and lead.levels == (self._previous,) and not sign.levels
            if is_refresh and sign.columns and {*sign.columns} <= {*cause.columns}:
                return cause
            if sign.kind == "small" and name in cause.seen and lead.kind in ("vanished", "undated"):
                return cause
        return None

    def _open(self, span: Span, signs: list[Sign], reference: Collection[str]) -> Cause:
        lead = min(signs, key=_rank)
        facts = [self._table, span.name, lead.family, lead.columns, lead.levels]
        twins = sum(cause.first == span.name and cause.fit([lead]) > Fit.NONE for cause in self.all[-10:])
        cause = Cause(short_hash([*facts, twins])[:10], [lead], list(reference))
        if any(other.fit(signs) >= Fit.LIKELY for other in self._ended):
            cause.patience = _PATIENCE
        self.all.append(cause)
        self.live.append(cause)
        return cause

    def _close(self, cause: Cause, status: str, name: str) -> None:
        cause.status, cause.closed = status, name
        self.live = [other for other in self.live if other is not cause]


def _grouped(signs: Sequence[Sign]) -> list[list[Sign]]:
    """A short or doubled load, or a segment that has vanished, is the cause of the drift that begins with it."""
    groups: dict[int, list[Sign]] = defaultdict(list)
    for sign in sorted(signs, key=lambda sign: (not sign.is_outage, _rank(sign))):
        for own, (first, *_) in groups.items():
            parts = _PART_OF_VOLUME.get(first.kind, ("drift",) * (first.kind in ("vanished", "duplicated")))
            if sign.kind in parts:
                groups[own].append(sign)
                break
        else:
            groups[sign.group].append(sign)
    return list(groups.values())


def _allows(dismissed: Cause, sign: Sign) -> bool:
    """How many rows may be too few or too many is for `Volume` to allow."""
    own = [known for known in dismissed.signs if fit(sign, known) >= (Fit.LIKELY if sign.kind == "drift" else Fit.SAME)]
    most = max(
        seen.size for name, signs in dismissed.seen.items() if int(name) <= int(dismissed.closed or 0) for seen in signs
    )
    return bool(own) and not sign.is_outage and sign.kind != "harm" and sign.size <= _SLACK * most
