"""A job's rows, from its feed or its separate reference, in the form that the walk takes."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from mlw_plugins.common.errors import InputError
from mlw_plugins.common.hashes import short_hash
from mlw_plugins.jobs.config import Location
from mlw_plugins.jobs.feeds.base import Feed, Period, seconds_of
from mlw_plugins.jobs.feeds.files import blocks
from mlw_plugins.sources.checksums import row_hashes
from mlw_plugins.sources.contexts import context_cells
from mlw_plugins.sources.files import open_file
from mlw_plugins.sources.names import find_columns
from mlw_plugins.sources.parts import list_parts
from mlw_plugins.sources.samples import open_sample
from mlw_plugins.sources.sql import connect, read_rows, statement
from mlw_plugins.timeline.plan import Plan
from mlw_plugins.timeline.reference import Separate
from mlw_plugins.timeline.rows import Batch, ExpiredError, Rows, Side, Span
from mlw_plugins.timeline.separate import read_separate
from mlw_plugins.timeline.store import Store


def feed_rows(feed: Feed, plan: Plan) -> Rows:
    return Rows(lambda spans: [*_batches(feed, spans, plan)], feed.is_typed)


def _batches(feed: Feed, spans: Sequence[Span], plan: Plan) -> Iterator[Batch]:
    periods = [
        Period(span.label, int(span.name), int(span.end.timestamp()), span.n_rows, span.checksum) for span in spans
    ]
    table, seconds = feed.fetch(periods), np.zeros(0, dtype=np.int64)
    if len(table):
        seconds = seconds_of(table[find_columns(table, [plan.clock.time], "the source")[0]], plan.clock, feed.is_dated)
    order = np.argsort(seconds, kind="stable")
    for span, period in zip(spans, periods, strict=True):
        own = order[slice(*np.searchsorted(seconds[order], [period.start, period.end]))]
        if not len(own) or (span.is_closed and len(own) < span.n_rows):
            raise ExpiredError(
                f"The source has {len(own):,} of the {span.n_rows:,} rows of {span.label}, which the "
                "reference needs. Keep them longer, let the reference roll, or give it a path of its own."
            )
        rows = table.iloc[own]
        # Plain row numbers would only say where a row stood in one fetch.
        rows = rows.reset_index(drop=True) if rows.index.name is None and rows.index.dtype.kind in "iu" else rows
        sample, contexts = open_sample(rows, "the data", None), None
        times = pd.to_datetime(seconds[own], unit="s", utc=True).tz_convert(plan.clock.timezone)
        if plan.options.has_contexts:
            with suppress(InputError):  # A context's column has been lost, as its outage will say.
                contexts = context_cells(sample, plan.options.given, times)[0]
        yield Side(sample, (), None, contexts, None, times).batch(np.arange(len(rows)))


def separate_reference(location: Location, plan: Plan, store: Store) -> Separate:
    if location.path:
        source = open_file(location.path, **location.file_format)
        is_typed = all(part.is_typed for part in list_parts(location.path))
    else:
        with connect(str(location.url), location.folder) as connection:
            source, is_typed = read_rows(connection, statement(location.query)), True
    sample = open_sample(source, "the reference", None)
    if not isinstance(sample.first_row(), pd.DataFrame):
        raise InputError("The reference is an array. Save it as a table, with the source's column names.")
    version = short_hash(sum(int(row_hashes(rows).sum()) for _, rows in blocks(source)) % 2**64)
    has_changed = store.record("job", "reference", {}).get("version", version) != version
    separate = read_separate(sample, plan, store, None, plan.options.given, is_typed)[0]
    return replace(separate, version=version, has_changed=has_changed)
