"""The one walk over windows: check each load, judge it, and follow its causes.

Every walk begins at the first window, but reads and tests only those whose stored entry is out of date. So one walk
over all the rows, and a walk after each window, give the same verdicts.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import NamedTuple

import numpy as np
import pandas as pd

from mlw_plugins.common.errors import InputError
from mlw_plugins.common.hashes import short_hash
from mlw_plugins.common.notes import note, prefixed
from mlw_plugins.common.words import quoted, share_text
from mlw_plugins.permutation.schemes import TooFewError
from mlw_plugins.present.digest import Digest
from mlw_plugins.results.drift import DriftResult
from mlw_plugins.results.landmark import Landmark
from mlw_plugins.results.window import Outage
from mlw_plugins.runtime.workers import Progress, with_progress
from mlw_plugins.sources.base import label_and_values
from mlw_plugins.timeline.absorbed import absorbed
from mlw_plugins.timeline.causes import STANDING, Cause, Causes
from mlw_plugins.timeline.decisions import Decision
from mlw_plugins.timeline.intake import Intake
from mlw_plugins.timeline.inventory import column_outages, copied
from mlw_plugins.timeline.past import Past
from mlw_plugins.timeline.plan import Plan
from mlw_plugins.timeline.reference import Member, Reference, Separate, too_few_rows
from mlw_plugins.timeline.regions import Regions
from mlw_plugins.timeline.rows import ExpiredError, Rows, Span
from mlw_plugins.timeline.signs import VOLUME, Sign, outage_sign, result_signs
from mlw_plugins.timeline.store import Entry, Store
from mlw_plugins.timeline.undated import Undated, judge_undated
from mlw_plugins.timeline.volume import Range, Volume

_EXAMPLES = 3
_LONGEST_RUN_UP = 14  # Windows.
_MOST_UNMATCHED = 0.25  # Of a window's rows, whose contexts the reference lacks.


class Step(NamedTuple):
    span: Span
    entry: Entry
    outages: list[Outage]
    is_reference: bool
    usual_rows: Range | None = None


@dataclass
class Walk:
    """``overdue`` windows are finished, but later than every row. Without ``rows``, it only reads the store."""

    plan: Plan
    spans: Sequence[Span]
    rows: Rows | None
    store: Store
    separate: Separate | None = None
    decisions: Sequence[Decision] = ()
    overdue: Sequence[Span] = ()
    n_undated: int = 0
    is_new_source: bool = False
    now: pd.Timestamp | None = None

    def __post_init__(self) -> None:
        plan, rows = self.plan, self.rows or Rows(lambda _: ())
        self.steps: dict[str, Step] = {}
        self.renewed: list[str] = []  # The windows that it tested.
        self.stale: Outage | None = None
        self.undated: Undated | None = None
        self.causes = Causes(plan.name)
        self.regions = Regions(plan, self.spans, rows, self.separate, self.store)
        self._reference = (Past if plan.options.is_usual else Reference)(plan, rows, self.store, self.separate)
        self._volume = Volume(
            plan.clock.length,
            holidays=plan.holidays,
            min_rows=plan.clock.min_rows,
            min_share=plan.min_share,
            level=plan.load_level,
        )
        self._rewrites = {own for decision in self.decisions for own in decision.rewrites}  # Those that were accepted.
        self._intake = Intake(plan, rows, self.store, self._reference, self._volume, self.is_new_source, self._rewrites)
        self._run_up: list[str] = []  # The unbroken run of drifted windows before the one in hand.
        self._decided: dict[Decision, list[Cause]] = {}

    def run(self, progress: Progress = False, visit: Callable[[Span, Reference, Volume], None] | None = None) -> "Walk":
        """``visit`` sees each window before the reference does."""
        self.undated = judge_undated(self.n_undated, self.spans, self.decisions, self.store, self.rows is not None)
        due = defaultdict(list)
        for decision in self.decisions:
            for name in {decision.window, decision.after} if decision.action != "mute" else ():
                due[name].append(decision)
        for span in with_progress(self.spans, len(self.spans), "Windows", progress):
            if visit:
                visit(span, self._reference, self._volume)
            self._step(span, due[span.name])
            if self.rows:
                self.rows.keep_only({*self._reference.names, *self._run_up})
        self._reference.finish()
        for span, outage in self._overdue():
            self.stale = outage
            self.causes.step(span, [outage_sign(outage)], (), lambda _: False)
            for decision in due[span.name]:
                self.causes.decide(decision)
        for decision in self.decisions:
            if decision.until and self.now and self.now < pd.Timestamp(decision.until):
                self.causes.mute(decision)
        self.regions.complete()
        return self

    def _step(self, span: Span, decisions: Sequence[Decision]) -> None:
        reference = self._reference
        entry = self._intake.read(span) if self.rows else self.store.entries[span.name]
        if was_forming := reference.is_forming:
            step = self._lead(span, entry)
        else:
            entry = self._judged(span, entry) if self.rows else entry
            step = Step(span, entry, [*self._outages(span, entry)], False, self._volume.limits(span.start, span.end))
        self._follow(step)
        self.steps[span.name] = step
        self._run_up = (
            [*self._run_up, span.name][-_LONGEST_RUN_UP:] if step.entry.digest and step.entry.digest.is_drift else []
        )
        learnt = "reference" if step.is_reference else None
        for decision in decisions:
            if decision.window == span.name:
                self._decided[decision] = causes = self.causes.decide(decision)
                if any(sign.kind in VOLUME for cause in causes for sign in cause.seen[span.name]):
                    learnt = "dismissed" if decision.action == "dismiss" else "accepted"
        if step.is_reference or not was_forming:
            self._volume.add(span.start, span.end, entry.n_rows, learnt)  # type: ignore[arg-type]
        if not was_forming:
            reference.follow(Member(span, entry), step.outages)
        for decision in decisions:
            if decision.after == span.name and decision.action != "dismiss":
                self._accept(decision)

    def _accept(self, decision: Decision) -> None:
        """How many rows are usual is no matter for the reference."""
        seen = [each for cause in self._decided.get(decision, ()) for each in cause.seen.items()]
        names = [name for name, signs in seen if any(sign.kind not in (*VOLUME, "stale", *STANDING) for sign in signs)]
        names = [decision.window] if decision.signs is None else names
        whole = {other.window for other in self._decided if other.signs is None} if decision.signs is None else ()
        run = [*takewhile(whole.__contains__, reversed(self.steps))]
        columns = (
            None if decision.signs is None else {name for _, signs in seen for sign in signs for name in sign.columns}
        )
        members = [Member(*self.steps[name][:2]) for name in names]
        self._reference.accept(members, run, columns, decision.action != "join")

    def _lead(self, span: Span, entry: Entry) -> Step:
        is_reference = self._reference.lead(Member(span, entry))
        cause = None if is_reference else too_few_rows("The window", entry.n_rows, self.plan.clock.min_rows)
        if (unused := replace(entry, key=None, digest=None, signs=(), note=cause)) != entry and self.rows:
            self.store.put_entry(span.name, unused)
        return Step(span, unused, [*entry.rewrite.outages] if entry.rewrite else [], is_reference)

    def _judged(self, span: Span, entry: Entry) -> Entry:
        """The entry with a test that is up to date. All that follows from the test is stored in one step."""
        reference, store = self._reference, self.store
        key = short_hash([self.plan.version, entry.version, reference.version])
        if entry.signs is None:  # Format 1 had no signs, and other keys.
            signs = self._signs(
                span.name,
                store.object("result", span.name) if entry.digest and entry.digest.is_alarm else None,
                entry.digest,
            )
            is_current = entry.key is not None and entry.settings == self.plan.version and not self._intake.changed
            store.put_entry(span.name, entry := replace(entry, signs=signs, key=key if is_current else None))
        if entry.key == key or (entry.rewrite and entry.digest):
            return entry
        result, cause, is_unreadable = None, None, False
        try:
            if entry.inventory is None:
                raise TooFewError(too_few_rows("The window", entry.n_rows, self.plan.clock.min_rows))
            result = self._tested(span, entry)
        except ExpiredError:
            if entry.digest is None and not span.is_closed:
                raise
            store.put_entry(span.name, entry := replace(entry, key=key))  # Its verdict stands, as it cannot be renewed.
            return entry
        except TooFewError as error:
            cause = error.args[0]
        except InputError as error:  # One broken window must not cost the later ones their tests.
            reference.check()
            cause, is_unreadable = error.args[0], True
        digest = Digest.of(result) if result else None
        with store.step():
            signs = self._signs(span.name, result, digest)
            entry = replace(entry, key=key, digest=digest, signs=signs, note=cause, is_unreadable=is_unreadable)
            store.put_entry(span.name, entry)
            store.forget("result", span.name)
            if result:
                store.put_result(span.name, result)
                self.renewed.append(span.name)
            self.regions.update(span.name, result.findings if result else None, reference.base, self._run_up)
        return entry

    def _tested(self, span: Span, entry: Entry) -> DriftResult:
        result = self._reference.test(Member(span, entry))
        if self.rows and self.rows.read(span)[0].is_sample:
            cause = "A sample of {n:,} of the {total:,} rows was tested, and counts of rows in the findings are of it."
            result.warnings.append(note("sampled", cause, "", n=result.n_current, total=span.n_rows))
        return result

    def _signs(self, name: str, result: DriftResult | None, digest: Digest | None) -> tuple[Sign, ...]:
        """Their filters are stored apart from the result, which takes far longer to open."""
        if not (result and digest and result.is_alarm):
            return ()
        filters = [[each._filter for each in found] for found in (result.diagnoses, result.findings)]
        signs = tuple(result_signs(result, digest))
        for sign in signs:  # Where only some rows are broken, a diagnosis marks just those that it can mend.
            if sign.diagnosis is not None and sign.findings and sign.kind in ("rescaled", "shifted"):
                fault, finding = result.diagnoses[sign.diagnosis]._fault, result.findings[sign.findings[0]]
                if fault and fault.is_partial and finding.rule and finding.direction == "over":
                    filters[0][sign.diagnosis] = finding._filter
        self.store.put_object("filters", name, filters)
        if self.plan.options.include_values:
            self.store.put("rows", name, [self._examples(name, finding) for finding in result.findings])
        return signs

    def _examples(self, name: str, finding: Landmark) -> list[dict[str, str]]:
        """The finding's own row, and a few more of a region that has too many."""
        rows = [finding.row] if isinstance(finding.row, dict) else []
        if rows and self.rows and finding.sample == "current":
            with suppress(InputError):  # A window that an earlier release judged may have expired.
                (batch,) = self.rows.read(next(span for span in self.spans if span.name == name))
                others = [at for at in np.flatnonzero(batch.inside(finding))[:_EXAMPLES] if at != finding.position]
                rows += [label_and_values(batch.rows, at, at)[1] for at in others[: _EXAMPLES - 1]]
        return [{str(key): "" if cell is None else str(cell) for key, cell in row.items()} for row in rows]

    def _outages(self, span: Span, entry: Entry) -> Iterator[Outage]:
        """Of the window as it was stored, and how it differs from that now."""
        own, reference = entry.inventory, self._reference
        yield from entry.rewrite.outages if entry.rewrite else ()
        if (span.name, entry.version) not in self._rewrites:
            yield from filter(None, [self._volume.judge(span.start, span.end, entry.n_rows)])
        if own is None:
            return
        if self.steps and self.plan.clock.length.unit != "rows":
            before = next(reversed(self.steps.values()))
            yield from filter(None, [copied(own, before.entry.inventory, before.span.label)])
        yield from (of_columns := [*column_outages(own, reference.inventories[-1], self.plan)])
        for name, noticed in reference.rewrites.items():
            if int(span.name) > int(noticed) and all(outage.column != name for outage in of_columns):
                message = f"Column {quoted([name])} cannot be tested, as it has been rewritten in the reference."
                yield Outage(kind="rewritten", column=name, message=message)
        if entry.note and not of_columns:
            kind = "unreadable" if entry.is_unreadable else "untested"
            yield Outage(kind=kind, message=prefixed("It cannot be tested. ", entry.note))
        elif entry.digest and (share := entry.digest.unmatched_rows / entry.n_rows) >= _MOST_UNMATCHED:
            message = f"{share_text(share)} of its rows cannot be tested, as the reference lacks their contexts."
            yield Outage(kind="untested", message=message)

    def _follow(self, step: Step) -> None:
        span, entry, reference = step.span, step.entry, self._reference
        signs = [self._sign(outage, step) for outage in step.outages]
        broken = {outage.column for outage in step.outages if outage.kind != "rewritten"} | {*reference.rewrites}
        signs += [sign for sign in entry.signs or () if not (sign.columns and {*sign.columns} <= broken)]
        if self.undated and int(self.undated.since) <= int(span.name) <= int(self.undated.until):
            signs = [outage_sign(self.undated.outage), *(sign for sign in signs if sign.kind != "small")]
        if entry.inventory and not entry.digest and any(sign.kind == "small" for sign in signs):
            signs = [sign for sign in signs if sign.kind != "untested"]

        def can_show(cause: Cause) -> bool:
            if all(sign.kind in (*VOLUME, "stale") for sign in cause.signs):
                return entry.n_rows > 0
            if all(sign.is_outage for sign in cause.signs):
                return entry.inventory is not None
            if cause.signs[0].kind == "harm":  # Only labels can end harm that labels have shown.
                shown = self.steps[cause.last].entry.digest
                return entry.digest is not None and entry.digest.basis.has_labels >= bool(
                    shown and shown.basis.has_labels
                )
            return entry.digest is not None and broken.isdisjoint(cause.columns)

        can_absorb = entry.digest and not self.plan.options.is_usual  # A history holds open causes out.
        hidden = absorbed(self.causes.all if can_absorb else (), reference.names, span.name, self.store)
        echoes = [*filter(hidden.is_echo, signs)]
        self.causes.step(span, [sign for sign in signs if sign not in echoes], reference.base, can_show, hidden.lasting)
        if echoes and not self.plan.rolling:  # An accepted window held a fault too, which has now been mended.
            reference.accept([Member(span, entry)])

    def _sign(self, outage: Outage, step: Step) -> Sign:
        if outage.kind == "rewritten":
            own = step.entry.rewrite
            return outage_sign(
                outage,
                noticed=own.noticed if own and outage in own.outages else self._reference.rewrites[outage.column or ""],
            )
        limits = step.usual_rows if outage.kind == "small" else None
        return outage_sign(outage, 1 - step.entry.n_rows / limits.usual if limits else 1)

    def _overdue(self) -> Iterator[tuple[Span, Outage]]:
        """The windows in which rows should have come, from that which makes the data stale."""
        periods = [(span.label, span.start, span.end) for span in self.overdue]
        if periods and (outage := self._volume.stale(periods)):
            first = bisect_left(range(len(periods)), True, key=lambda at: bool(self._volume.stale(periods[: at + 1])))
            later = [span for span in self.overdue[first + 1 :] if self._volume.expects(span.start, span.end)]
            yield from ((span, outage) for span in (self.overdue[first], *later))
