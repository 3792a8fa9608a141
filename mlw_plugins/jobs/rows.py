"""A job's rows, from its feed or its separate reference, in the form that the walk takes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from mlw_plugins.common.errors import InputError
from mlw_plugins.common.hashes import short_hash
from mlw_plugins.jobs.config import Location
from mlw_plugins.jobs.feeds.base import Feed, Period, seconds_of
from mlw_plugins.jobs.feeds.files import FileFeed, blocks
from mlw_plugins.runtime.workers import Progress
from mlw_plugins.sources.checksums import row_hashes
from mlw_plugins.sources.contexts import context_cells
from mlw_plugins.sources.databases.connections import Connections
from mlw_plugins.sources.databases.queries import bare_query
from mlw_plugins.sources.files import open_file
from mlw_plugins.sources.names import find_columns
from mlw_plugins.sources.parts import list_parts
from mlw_plugins.sources.samples import open_sample
from mlw_plugins.sources.windows.clock import Clock
from mlw_plugins.timeline.plan import Plan
from mlw_plugins.timeline.reference import Separate
from mlw_plugins.timeline.rows import Batch, ExpiredError, Rows, Side, Span
from mlw_plugins.timeline.separate import read_separate
from mlw_plugins.timeline.store import Store


@contextmanager
def open_feed(
    source: Location, clock: Clock, store: Store, connections: Connections, progress: Progress
) -> Iterator[Feed]:
    if source.url is None:
        yield FileFeed(source, clock, store, progress)
        return
    with connections.open(source.url, source.folder) as database:
        from mlw_plugins.jobs.feeds.database import DatabaseFeed

        yield DatabaseFeed(database, source.query, clock)


def feed_rows(feed: Feed, plan: Plan, most_rows: int) -> Rows:
    """A window with more than ``most_rows`` is sampled."""

    def fetch(spans: Sequence[Span]) -> list[Batch]:
        whole = [span for span in spans if span.n_rows <= most_rows]
        found = _batches(feed.fetch([*map(period_of, whole)]), whole, feed, plan, most_rows) if whole else {}
        for span in spans:
            if span.name not in found:
                rows = feed.sample(period_of(span), most_rows, (plan.options.seed or 0) % 2**31)
                found |= _batches(rows, [span], feed, plan, most_rows)
        return [found[span.name] for span in spans]

    return Rows(fetch, feed.is_typed)


def period_of(span: Span) -> Period:
    return Period(int(span.name), int(span.end.timestamp()), span.n_rows)


def _batches(table: pd.DataFrame, spans: Sequence[Span], feed: Feed, plan: Plan, most_rows: int) -> dict[str, Batch]:
    seconds, batches = np.zeros(0, dtype=np.int64), {}
    if len(table):
        seconds = seconds_of(table[find_columns(table, [plan.clock.time], "the source")[0]], plan.clock, feed.is_dated)
    order = np.argsort(seconds, kind="stable")
    for span in spans:
        own, is_sample = order[slice(*np.searchsorted(seconds[order], period_of(span)[:2]))], span.n_rows > most_rows
        if not len(own) or (span.is_closed and len(own) < (most_rows // 2 if is_sample else span.n_rows)):
            raise ExpiredError(
                f"The source has {'few' if is_sample and len(own) else f'{len(own):,}'} of the {span.n_rows:,} rows of "
                f"{span.label}, which the reference needs. Keep them longer, let the reference roll, or give it a "
                "path of its own."
            )
        rows = table.iloc[own]
        # Plain row numbers would only say where a row stood in one fetch.
        rows = rows.reset_index(drop=True) if rows.index.name is None and rows.index.dtype.kind in "iu" else rows
        sample, contexts = open_sample(rows, "the data", None), None
        times = pd.to_datetime(seconds[own], unit="s", utc=True).tz_convert(plan.clock.timezone)
        if plan.options.has_contexts:
            with suppress(InputError):  # A context's column has been lost, as its outage will say.
                contexts = context_cells(sample, plan.options.given, times)[0]
        batch = Side(sample, (), None, contexts, None, times).batch(np.arange(len(rows)))
        batches[span.name] = replace(batch, is_sample=is_sample)
    return batches


def separate_reference(location: Location, plan: Plan, store: Store, connections: Connections) -> Separate:
    if location.path:
        source = open_file(location.path, **location.file_format)
        is_typed = all(part.is_typed for part in list_parts(location.path))
    else:
        with connections.open(str(location.url), location.folder) as database:
            source, is_typed = database.rows(bare_query(location.query, database.dialect)), True
    sample = open_sample(source, "the reference", None)
    if not isinstance(sample.first_row(), pd.DataFrame):
        raise InputError("The reference is an array. Save it as a table, with the source's column names.")
    version = short_hash(sum(int(row_hashes(rows).sum()) for rows in blocks(source)) % 2**64)
    has_changed = store.record("job", "reference", {}).get("version", version) != version
    separate = read_separate(sample, plan, store, None, plan.options.given, is_typed)[0]
    return replace(separate, version=version, has_changed=has_changed)
