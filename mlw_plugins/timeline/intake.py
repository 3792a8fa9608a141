"""Taking in a window's rows. What was stored of them is the baseline, so rows that were rewritten do not replace it."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mlw_plugins.common.errors import InputError
from mlw_plugins.common.hashes import short_hash
from mlw_plugins.common.words import counted, quoted
from mlw_plugins.explain.filters.times import during
from mlw_plugins.results.window import Outage
from mlw_plugins.sources.names import match_names
from mlw_plugins.timeline.inventory import Inventory, column_faults, table_of, take_inventory
from mlw_plugins.timeline.outlines import Outline, outline, rewritten_columns
from mlw_plugins.timeline.plan import Plan
from mlw_plugins.timeline.reference import Reference
from mlw_plugins.timeline.rows import Rows, Span
from mlw_plugins.timeline.store import Entry, Rewrite, Store
from mlw_plugins.timeline.volume import Volume

_LEAST_DELETED = 0.1  # Of a window's rows. Many tables lose a few, as orders are cancelled or people ask to be erased.
_MOST_OUTLINED = 200  # Columns of an array.


@dataclass
class Intake:
    plan: Plan
    rows: Rows
    store: Store
    reference: Reference
    volume: Volume
    is_new_source: bool  # Whether the user has changed what is read, so that other rows are to be expected.
    accepted: Collection[tuple[str, str]]  # The names and versions of rewritten windows that are the new baseline.

    def __post_init__(self) -> None:
        self._latest = max(self.store.entries, key=int, default="")
        self.changed = False  # Whether the rows of any window so far differ from those that were stored.

    def read(self, span: Span) -> Entry:
        """The window's entry, stored. If its rows have changed, its test is still the old one."""
        old, facts = self.store.entries.get(span.name), (span.n_rows, span.checksum, self.plan.version)
        version = short_hash(facts)
        is_accepted = (span.name, version) in self.accepted
        if old and (span.is_closed or (old.rewrite and old.rewrite.version == version and not is_accepted)):
            return old
        is_same = old is not None and (old.n_rows, old.checksum, old.settings) == facts
        if old and is_same and not old.rewrite and (old.signs is not None or not old.inventory):
            return old
        rows = self.rows.read(span)[0].rows if span.n_rows else None
        table = table_of(rows, self.plan)
        inventory = take_inventory(table, self.rows.is_typed) if span.n_rows >= self.plan.clock.min_rows else None
        own: dict[str, Any] = dict(zip(("n_rows", "checksum", "settings"), facts, strict=True))
        with self.store.step():
            if is_accepted and not is_same:
                self.store.copy(span.name, f"{span.name} before {version}")  # So that it can be undone.
            is_suspect = not (is_same or is_accepted or self.is_new_source)
            if old and is_suspect and (found := (*self._rewritten(span, old, table, inventory),)):
                entry = replace(
                    old, rewrite=Rewrite(found, version, old.rewrite.noticed if old.rewrite else self._latest)
                )
            elif old and not is_same and self._tests_alike(span, old, table, inventory):
                entry = replace(old, checksum=span.checksum, rewrite=None)
            else:
                own |= {
                    "label": span.label,
                    "inventory": inventory,
                    "version": old.version if old and is_same else version,
                }
                entry = replace(old, **own, rewrite=None) if old else Entry(**own)
                self._note(span, rows, table)
                self.changed |= not is_same
            self.store.put_entry(span.name, entry)
        return entry

    def _note(self, span: Span, rows: Any, table: pd.DataFrame) -> None:
        plan, time = self.plan, self.plan.clock.time
        if rows is not None and (self.store.is_kept or (plan.rolling and not plan.grows)):
            is_narrow = isinstance(rows, np.ndarray) and rows.ndim == 2 and rows.shape[1] <= _MOST_OUTLINED
            self.store.put(
                "outlines", span.name, outlines(pd.DataFrame(rows).rename(columns=str) if is_narrow else table, plan)
            )
        if isinstance(rows, pd.DataFrame) and np.isscalar(time) and plan.clock.length.unit != "rows":
            with suppress(InputError):
                cells = rows[match_names([time], rows.columns)[time]]
                self.store.put_object(
                    "period", span.name, during(cells, [(span.start, span.end)], plan.clock.time_format)
                )

    def _tests_alike(self, span: Span, old: Entry, table: pd.DataFrame, inventory: Inventory | None) -> bool:
        """The rows read are as they were, as when only the engine's hashes have changed. Or only the columns differ.

        A column that joins or leaves the whole table is an outage only in new windows, unless the test missed it.
        """
        if not old.inventory or (old.n_rows, old.settings) != (span.n_rows, self.plan.version):
            return False
        if old.inventory.kinds and inventory == old.inventory and not self.plan.options.has_contexts:
            return True
        known = [*old.inventory.kinds]
        missed = [*self.plan.needed_columns, *(self.reference.inventories or [old.inventory])[-1].kinds]
        if match_names(missed, {*table.columns} - {*known}):
            return False
        if not {*known} <= {*table.columns}:
            return not match_names(known, {*table.columns} - {*known})
        return len(known) < table.shape[1] and take_inventory(table[known], True).checksum == old.inventory.checksum

    def _rewritten(self, span: Span, old: Entry, table: pd.DataFrame, inventory: Inventory | None) -> Iterator[Outage]:
        """What a new test would not tell, or could not because its reference may have been rewritten too."""
        if span.n_rows < (1 - _LEAST_DELETED) * old.n_rows:
            was_sound = not (old.signs or self.volume.judge(span.start, span.end, old.n_rows))
            is_short = (outage := self.volume.judge(span.start, span.end, span.n_rows)) and outage.kind != "large"
            if was_sound or is_short:
                message = f"Rows have been deleted: the source has {span.n_rows:,} of the {counted(old.n_rows, 'row')}"
                yield Outage(kind="rewritten", message=f"{message} that were stored.")
                return
        if not (old.inventory and inventory):
            return
        usual = (self.reference.inventories or [old.inventory])[-1]
        broken = {*column_faults(old.inventory, usual), *(name for sign in old.signs or () for name in sign.columns)}
        stored = {} if self.reference.is_intact else self.store.record("outlines", span.name, {})
        changes = dict.fromkeys(rewritten_columns(table, stored), "holds other values than were stored")
        changes |= {
            name: own[1] for name, own in column_faults(inventory, old.inventory).items() if own and own[0] != "new"
        }
        for name in self.plan.watched(name for name in changes if name in table and name not in broken):
            message = f"Column {quoted([name])} has been rewritten: it now {changes[name]}."
            yield Outage(kind="rewritten", column=name, message=message)


def outlines(table: pd.DataFrame, plan: Plan) -> dict[str, Outline]:
    names = plan.watched(table.columns) if table.columns.is_unique else []
    return {name: found for name in names if (found := outline(table[name]))}
