"""The rows against which a window is tested, as they change along the walk."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mlw_plugins.common.hashes import short_hash
from mlw_plugins.common.notes import note
from mlw_plugins.permutation.schemes import TooFewError
from mlw_plugins.pipelines.batch import Detector
from mlw_plugins.results.drift import DriftResult
from mlw_plugins.results.window import Outage
from mlw_plugins.sources.base import Source, concatenate, count_rows, select
from mlw_plugins.sources.names import match_names
from mlw_plugins.timeline.blocks import block_length, memory
from mlw_plugins.timeline.inventory import Inventory, column_faults, table_of
from mlw_plugins.timeline.outlines import rewritten_columns
from mlw_plugins.timeline.plan import Plan
from mlw_plugins.timeline.rows import Batch, ExpiredError, Rows, Side, Span
from mlw_plugins.timeline.store import Entry, Store

SEPARATE = "reference"  # Its name in the store.
_MOST_ACCEPTED = 7  # Windows that replace a separate reference.
_CHECKED_ROWS = 1000


class Member(NamedTuple):
    span: Span
    entry: Entry


@dataclass(frozen=True, eq=False)
class Separate:
    """Rows of their own, such as a model's training data. A walk that only reads the store has no ``side``."""

    side: Side | None
    inventory: Inventory
    version: str = ""
    has_changed: bool = False  # Since the last walk.


class Reference:
    """The first windows, a separate sample, or the latest windows that had no outage."""

    def __init__(self, plan: Plan, rows: Rows, store: Store, separate: Separate | None) -> None:
        self._plan, self._rows, self._store, self.separate = plan, rows, store, separate
        self._size = self._to_lead = plan.size
        self._prepared: tuple[Any, Detector] | None = None
        self._set([])

    def _set(self, members: Sequence[Member]) -> None:
        self.members = list(members[-self._size :] if self._plan.rolling else members)
        self.names = {member.span.name: None for member in self.members}  # In order.
        for name in ("inventories", "version", "rewrites", "is_intact"):
            vars(self).pop(name, None)

    @property
    def is_forming(self) -> bool:
        """Whether the next window only serves as the reference."""
        return self._to_lead > 0

    @cached_property
    def inventories(self) -> list[Inventory]:
        """The oldest first."""
        own = [member.entry.inventory for member in self.members if member.entry.inventory]
        return [self.separate.inventory, *own] if self.separate else own

    @cached_property
    def version(self) -> str:
        return short_hash([self.separate and self.separate.version, *(member.entry.version for member in self.members)])

    @cached_property
    def rewrites(self) -> dict[str, str]:
        """The columns that can no longer be compared with what was stored, each with when that was noticed."""
        found = filter(None, (member.entry.rewrite for member in self.members))
        return {outage.column: each.noticed for each in found for outage in each.outages if outage.column}

    @cached_property
    def is_intact(self) -> bool:
        """Whether its rows are known to be those that were stored."""
        if self.is_forming or (self.separate and self.separate.has_changed):
            return False
        try:
            return not any(entry.rewrite or (span.is_closed and self._differs(span)) for span, entry in self.members)
        except ExpiredError:
            return False

    def _differs(self, span: Span) -> bool:
        table = table_of(self._rows.read(span)[0].rows if span.n_rows else None, self._plan)
        return any(rewritten_columns(table, self._store.record("outlines", span.name, {})))

    @property
    def base(self) -> list[str]:
        """The names of the rows in which a region's usual share is measured."""
        return [SEPARATE] if self.separate else [member.span.name for member in self.members if member.span.n_rows]

    def lead(self, member: Member) -> bool:
        """Take in a window while the reference forms, which begins at the first with enough rows. Return if it has."""
        if member.entry.inventory or self._to_lead < self._size:
            self._to_lead -= 1
            self._set([*self.members, member])
        return self._to_lead < self._size

    def follow(self, member: Member, outages: Sequence[Outage]) -> None:
        if self._plan.rolling and member.entry.digest and not outages:
            self._set([*self.members, member])

    def accept(
        self,
        members: Sequence[Member],
        after: Collection[str] = (),
        columns: Collection[str] | None = None,
        forgets: bool = True,
    ) -> None:
        """These windows replace it, together with those of its own that are named in ``after``.

        Only a history can accept them for some ``columns``, or without forgetting.
        """
        if new := [member for member in members if member.entry.inventory]:
            kept = [member for member in self.members if member.span.name in after and member not in new]
            self.separate = None
            self._set([*kept, *new[-(self._size or _MOST_ACCEPTED) :]])

    def finish(self) -> None:
        """Rows need no storing, as the source has them."""

    def batches(self) -> list[Batch]:
        if self.separate and self.separate.side:
            return [self.separate.side.whole]
        return self._rows.read(*(member.span for member in self.members if member.span.n_rows))

    def test(self, member: Member) -> DriftResult:
        (batch,) = self._rows.read(member.span)
        assert member.entry.inventory is not None
        return self.trial(batch, member.entry.inventory)

    def trial(self, batch: Batch, inventory: Inventory) -> DriftResult:
        """The test of rows that are no window's."""
        return self._detector(inventory, batch).detect(batch.rows, **batch.labels)

    def check(self) -> None:
        """Raise an error if the reference cannot even be compared with itself, as then the settings are at fault."""
        batch = max(self.batches(), key=lambda batch: count_rows(batch.rows))
        first = np.arange(min(count_rows(batch.rows), _CHECKED_ROWS))
        rows = batch.rows.take(first) if isinstance(batch.rows, Source) else select(batch.rows, first)
        part = Batch(rows, {name: select(values, first) for name, values in batch.labels.items()})
        with suppress(TooFewError):
            self._detector(self.inventories[-1], part).detect(part.rows, **part.labels)

    def _detector(self, inventory: Inventory, window: Batch) -> Detector:
        """It is kept for the next window that has the same columns and blocks."""
        plan, batches = self._plan, self.batches()
        if (n_reference := sum(count_rows(batch.rows) for batch in batches)) < plan.clock.min_rows:
            raise TooFewError(too_few_rows("Its reference", n_reference, plan.clock.min_rows))
        unlike = self._unlike(inventory)
        lag = 0 if plan.tests.block_length else self._memory([window] if self.separate else batches)
        length = plan.tests.block_length or block_length(lag, n_reference, count_rows(window.rows), plan.tests.alpha)
        if self._prepared is None or self._prepared[0] != (self.version, self.names, unlike, length):
            rows = concatenate(*(batch.rows for batch in batches))
            keywords = {name: concatenate(*(batch.labels[name] for batch in batches)) for name in batches[0].labels}
            # A column that has left the table is in neither sample.
            held = rows.columns if isinstance(rows, pd.DataFrame) else self.inventories[0].kinds
            present = match_names(sorted(unlike), {*held, *inventory.kinds})
            columns = plan.tests.columns and [name for name in plan.tests.columns if not match_names([name], unlike)]
            options = replace(plan.tests, columns=columns, exclude=[*plan.tests.exclude, *present], block_length=length)
            self._prepared = (self.version, self.names, unlike, length), Detector(rows, options=options, **keywords)
        return self._prepared[1]

    def _unlike(self, inventory: Inventory) -> set[str]:
        """The columns that cannot be compared."""
        unlike = {name for at in (0, -1) for name in column_faults(inventory, self.inventories[at])} | {*self.rewrites}
        return unlike - {*match_names(self._plan.needed_columns, unlike).values()}

    def _memory(self, batches: Sequence[Batch]) -> int:
        plan, options = self._plan, self._plan.options
        if options.groups is not None or options.has_contexts:
            return 0
        tables = [table_of(batch.rows, plan) for batch in batches if batch.is_series and count_rows(batch.rows)]
        return memory([table[plan.watched(table.columns)] for table in tables]) if tables else 0


def too_few_rows(subject: str, n_rows: int, min_rows: int) -> str:
    return note("too-few-rows", f"{subject} has {n_rows} rows, and {{min_rows:name}} is {min_rows}.")
