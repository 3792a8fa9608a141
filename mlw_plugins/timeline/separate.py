"""A reference that has rows of its own."""

from typing import Any

import numpy as np

from mlw_plugins.common.errors import input_error
from mlw_plugins.common.notes import prefixed
from mlw_plugins.sources.contexts import are_names, context_cells, needs_times
from mlw_plugins.sources.samples import Sample
from mlw_plugins.sources.windows.cutting import cut_rows
from mlw_plugins.timeline.intake import outlines
from mlw_plugins.timeline.inventory import table_of, take_inventory
from mlw_plugins.timeline.plan import Plan
from mlw_plugins.timeline.reference import SEPARATE, Separate
from mlw_plugins.timeline.rows import Side
from mlw_plugins.timeline.store import Store

_INSPECTED_CELLS = 2**21


def read_separate(
    sample: Sample, plan: Plan, store: Store, groups: Any, given: Any, is_typed: bool
) -> tuple[Separate, list[str]]:
    """Also returns warnings on its times. ``groups`` and ``given`` are its rows' own."""
    options, clock = plan.options, plan.clock
    wants_times = options.is_usual or (are_names(given) and needs_times(sample, given))
    if wants_times and np.ndim(clock.time):
        cure = "Put them in a column of both tables, and name it in {time}."
        raise input_error("The reference's rows need times too.", cure)
    times, left_out = clock.read(sample) if wants_times else (None, [])
    cuts = cut_rows(sample.n_rows, times, clock.length, False) if options.is_usual else []
    contexts = context_cells(sample, given, times)[0] if options.has_contexts else None
    side = Side(
        sample, [cut for cut in cuts if len(cut.positions) >= clock.min_rows], groups, contexts, options.preprocess
    )
    table = table_of(sample.first_row(), plan)
    if n_columns := table.shape[1]:  # Its first rows may be unlike the rest, as in a table that gained a column.
        size = min(sample.n_rows, _INSPECTED_CELLS // n_columns)
        table = table_of(sample.given.take(np.sort(np.random.default_rng(0).choice(sample.n_rows, size, False))), plan)
    if store.is_kept:
        store.put("outlines", SEPARATE, outlines(table, plan))
    return Separate(side, take_inventory(table, is_typed)), [prefixed("In the reference: ", text) for text in left_out]
