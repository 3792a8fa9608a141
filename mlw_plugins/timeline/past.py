"""The history of counts against which a window is judged, as it grows along the walk.

The walk only lists what joins it. It is built when a window needs a test, from the last stored history that the list
still leads to and the stored profiles since, so a run that finds one new window reads only that.
"""

from collections import deque
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from mlw_plugins.common.hashes import short_hash
from mlw_plugins.common.notes import note
from mlw_plugins.history.history import FIRST_WINDOWS, History
from mlw_plugins.history.profiles import Profile
from mlw_plugins.history.tracks import SPAN
from mlw_plugins.permutation.schemes import TooFewError
from mlw_plugins.pipelines.batch import open_data, working
from mlw_plugins.pipelines.kept import KEPT_WINDOWS, Kept
from mlw_plugins.pipelines.watch import Counting, Part, Watch, check_windows, fewest_windows
from mlw_plugins.results.drift import DriftResult
from mlw_plugins.results.window import Outage
from mlw_plugins.timeline.inventory import Inventory, column_faults
from mlw_plugins.timeline.plan import Plan
from mlw_plugins.timeline.reference import SEPARATE, Member, Reference, Separate
from mlw_plugins.timeline.rows import Batch, ExpiredError, Rows, Span
from mlw_plugins.timeline.signs import Sign
from mlw_plugins.timeline.store import Entry, Store

_HELD_WINDOWS = 3  # A cause that one window showed may hide in the next two.
_BASE_WINDOWS = 7
_STORED_APART = 32  # Two histories are stored, so that late rows seldom send it back to its start.


class _Change(NamedTuple):
    """A window joins, bar the ``columns`` of open causes; or it is accepted for those, and perhaps ``forgets``."""

    member: Member
    columns: tuple[str, ...] | None
    forgets: bool | None = None


class Past(Reference):
    """Its ``members`` are the latest sound windows, whose kept rows explain an alarm."""

    def __init__(self, plan: Plan, rows: Rows, store: Store, separate: Separate | None) -> None:
        super().__init__(plan, rows, store, separate)
        self._span = plan.leading if plan.rolling else None
        self._kept: dict[str, Kept] = {}
        self._drifted: set[str] = set()  # The columns that alarmed in the window before.
        self._signs: deque[set[str] | None] = deque(maxlen=_HELD_WINDOWS)
        cuts = separate.side.cuts if separate and separate.side else ()
        self._cuts = {f"{SEPARATE} {at}": cut for at, cut in enumerate(cuts)}
        entry = Entry(label="", n_rows=0, checksum=0, settings="", version=separate.version if separate else "")
        self._outside = [
            Member(Span(n, c.label, c.start, c.end, len(c.positions)), entry) for n, c in self._cuts.items()
        ]
        self._begin(self._outside)

    def _begin(self, first: Sequence[Member]) -> None:
        self._changes = [_Change(member, None) for member in first]
        self._n_first = len(first)
        self._built: tuple[Counting, History, int] | None = None  # And the number of changes in it.
        own = [(member.span.name, member.entry.version) for member in first if member.entry.inventory]
        self._versions = [short_hash([self._plan.version, self.separate and self.separate.version, own])]

    def _set(self, members: Sequence[Member]) -> None:
        super()._set(members[-KEPT_WINDOWS:])
        # Rows are held only where every window needs them, to weigh a region by contexts.
        self.names = dict.fromkeys(self.base if self._plan.options.has_contexts else ())

    @property
    def version(self) -> str:
        return self._versions[-1]

    @property
    def rewrites(self) -> dict[str, str]:
        """None, since what was counted stands."""
        return {}

    @property
    def is_intact(self) -> bool:
        return False

    @property
    def base(self) -> list[str]:
        return [member.span.name for member in self.members[-_BASE_WINDOWS:]] or [SEPARATE] * bool(self.separate)

    def lead(self, member: Member) -> bool:
        if member.entry.inventory:
            self._set([*self.members, member])
            self._begin([*(change.member for change in self._changes), member])
        is_counted = bool(member.entry.inventory or (self.members and self._plan.leading))
        self._to_lead -= is_counted
        return bool(self.members)

    def follow(self, member: Member, outages: Sequence[Outage]) -> None:
        entry = member.entry
        if not (self._plan.grows and entry.inventory) or entry.is_unreadable:
            return
        broken = {outage.column for outage in outages if outage.column and outage.kind != "rewritten"}
        signs = [sign for sign in entry.signs or () if self._is_fault(sign)]
        self._drifted = {name for sign in entry.signs or () for name in sign.columns or [""]}
        self._signs.append(broken.union(*(sign.columns for sign in signs)) if broken or signs else None)
        held = [columns for columns in self._signs if columns is not None]
        self._change(_Change(member, tuple(sorted(set().union(*held))) if held else None))
        if not (broken or entry.signs):
            self._set([*self.members, member])
            if self._has_other_columns():
                self._begin(self.members)

    def _is_fault(self, sign: Sign) -> bool:
        """Other drift is learnt, or no storm and no season would ever become usual."""
        return sign.kind != "drift" or (sign.is_plain and not self._drifted.isdisjoint(sign.columns or [""]))

    def _has_other_columns(self) -> bool:
        """Whether enough sound windows have a column, or a type, that was not there when the tokens were chosen."""
        first = self._changes[self._n_first - 1].member.entry.inventory
        if (
            first is None
            or len(self.members) < FIRST_WINDOWS
            or self._changes[self._n_first - 1].member in self.members
        ):
            return False
        faults = (column_faults(own, first) for own in self.inventories[::-1])
        return all(self._plan.watched(n for n, f in own.items() if f and f[0] in ("new", "retyped")) for own in faults)

    def accept(
        self,
        members: Sequence[Member],
        after: Collection[str] = (),
        columns: Collection[str] | None = None,
        forgets: bool = True,
    ) -> None:
        if new := [member for member in members if member.entry.inventory and not member.entry.is_unreadable]:
            self._change(_Change(new[-1], None if columns is None else tuple(sorted(columns)), forgets))
            earlier = [m for m in self.members if (not forgets or m.span.name in after) and m not in new]
            self._outside = [] if forgets else self._outside
            self._set([*earlier, *new])

    def _change(self, change: _Change) -> None:
        self._changes.append(change)
        self._versions.append(
            short_hash([self.version, change.member.span.name, change.member.entry.version, *change[1:]])
        )

    def test(self, member: Member) -> DriftResult:
        assert member.entry.inventory is not None
        with working(options := self._plan.tests):
            counting, history = self._build()
            part = self._part(self._rows.read(member.span)[0])
            profile = self._profile(counting, member, part)
            unlike = self._unlike(member.entry.inventory)
            watch = Watch(options, counting, history, self._plan.clock.length.word)
            result = watch.judge(part, profile, lambda: [*self._recent()], unlike)
        joined = {change.member.span.name for change in self._changes}
        return replace(result, _basis=replace(result._basis, n_windows=self._span or len(joined)))

    def trial(self, batch: Batch, inventory: Inventory) -> DriftResult:
        with working(options := replace(self._plan.tests, explain=False)):
            (counting, history), part = self._build(), self._part(batch)
            watch = Watch(options, counting, history, self._plan.clock.length.word)
            return watch.judge(part, counting.count(part, options), lambda: [*self._recent()], self._unlike(inventory))

    def check(self) -> None:
        with suppress(TooFewError), working(self._plan.tests):
            self._build()
        if self.members and self._plan.options.model:
            self.test(self.members[-1])

    def _build(self) -> tuple[Counting, History]:
        counting, history, n_done = self._built or self._stored() or self._started()
        for member, columns, forgets in self._changes[n_done:]:
            with suppress(ExpiredError):
                profile = self._profile(counting, member)
                if forgets is None:
                    history.add(profile, columns)
                else:
                    history.allow(profile, columns, forgets)
        self._built = counting, history, len(self._changes)
        return counting, history

    def _stored(self) -> tuple[Counting, History, int] | None:
        places = {version: at for at, version in enumerate(self._versions, start=self._n_first)}
        found = [(places[own], slot) for slot, own in self._store.records("history").items() if own in places]
        if not found:
            return None
        n_done, slot = max(found)
        return self._store.object("counting", self._versions[0]), self._store.object("history", slot), n_done

    def _started(self) -> tuple[Counting, History, int]:
        """Windows whose rows have expired before they were counted give way to the next."""
        options, counting = self._plan.tests, self._store.object("counting", self._versions[0])
        check_windows(self._n_first, self._plan.options.alpha)
        first: list[tuple[int, Member]] = []
        for at, change in enumerate(self._changes):
            with suppress(ExpiredError):
                if len(first) < self._n_first and change.forgets is None:
                    self._profile(counting, change.member) if counting else self._sample(change.member)
                    first.append((at, change.member))
        if len(first) < fewest_windows(self._plan.options.alpha):
            cause = f"Its history has only {len(first)} windows whose rows the source still has."
            raise TooFewError(note("too-few-windows", cause))
        if counting is None:
            n_rows = sum(member.span.n_rows for _, member in first)
            counting = Counting.fit([self._sample(member) for _, member in first], n_rows, options)
            self._store.put_object("counting", self._versions[0], counting)
        profiles = [self._profile(counting, member) for _, member in first]
        return (
            counting,
            History.start(counting.tokenizer, profiles, options.has_contexts, self._span or SPAN),
            first[-1][0] + 1,
        )

    def _profile(self, counting: Counting, member: Member, part: Part | None = None) -> Profile:
        name, version = member.span.name, short_hash([self._versions[0], member.entry.version])
        if self._store.record("counted", name) == version:
            return self._store.object("profile", name)
        part = part or self._part(self._batch(member))
        profile, self._kept[name] = counting.count(part, self._plan.tests), part.kept(self._plan.options)
        self._kept = {own: self._kept[own] for own in (name, *(m.span.name for m in self._latest)) if own in self._kept}
        with self._store.step():
            self._store.put_object("profile", name, profile)
            self._store.put("counted", name, version)
        return profile

    @property
    def _latest(self) -> list[Member]:
        return [*self._outside, *self.members][-KEPT_WINDOWS:]

    def _recent(self) -> Iterator[Kept]:
        """Their positions count through all the windows that have joined."""
        starts, n_rows = dict[str, int](), 0
        for member, _, forgets in self._changes:
            starts.setdefault(member.span.name, n_rows if forgets is None else 0)
            n_rows += member.span.n_rows * (forgets is None)
        for member in self._latest:
            with suppress(ExpiredError):
                yield self._sample(member).after(starts.get(member.span.name, 0))

    def _sample(self, member: Member) -> Kept:
        name = member.span.name
        if name not in self._kept:
            is_stored = self._store.record("kept", name) == member.entry.version
            self._kept[name] = (
                self._store.object("sample", name)
                if is_stored
                else self._part(self._batch(member)).kept(self._plan.options)
            )
        return self._kept[name]

    def _batch(self, member: Member) -> Batch:
        if (cut := self._cuts.get(member.span.name)) and self.separate and self.separate.side:
            return self.separate.side.batch(cut.positions)
        return self._rows.peek(member.span)

    def _part(self, batch: Batch) -> Part:
        return Part.whole(open_data(batch.rows, "the window", self._plan.tests), batch.labels.get("given", ()))

    def finish(self) -> None:
        """Store the history as it now stands and, unless values are withheld, the rows that would explain an alarm."""
        store = self._store
        if not (store.is_kept and self._built):
            return
        with working(self._plan.tests), store.step():
            slot = str(len(self._changes) // _STORED_APART % 2)
            store.put_object("history", slot, self._build()[1])
            store.put("history", slot, self.version)
            wanted = {member.span.name: member for member in self.members if self._plan.options.include_values}
            for name in store.records("kept").keys() - wanted:
                store.forget("kept", name)
                store.forget("sample", name)
            for name, member in wanted.items():
                if store.record("kept", name) != member.entry.version:
                    with suppress(ExpiredError):
                        store.put_object("sample", name, self._sample(member))
                        store.put("kept", name, member.entry.version)
