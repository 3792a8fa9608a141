"""Rows that fall in no window, because their times are missing, unreadable or far from the others."""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from mlw_plugins.common.words import counted
from mlw_plugins.results.window import Outage
from mlw_plugins.timeline.decisions import Decision
from mlw_plugins.timeline.rows import Span
from mlw_plugins.timeline.store import Store

_FIRST_SHARE = 0.01  # Of all rows. So many may have gathered before the first walk.
_MANY = 0.25  # Of a usual window's rows.
_FEWEST = 10


class Undated(NamedTuple):
    """``since`` and ``until`` name the latest windows when such rows first and last grew in number."""

    outage: Outage
    n_rows: int
    since: str
    until: str


def judge_undated(
    n_rows: int, spans: Sequence[Span], decisions: Sequence[Decision], store: Store, is_new: bool
) -> Undated | None:
    """A few more in each walk are usual. ``is_new`` is whether ``n_rows`` has been counted, or is to be looked up."""
    sizes = [span.n_rows for span in spans if span.n_rows]
    if not sizes:
        return None
    own = store.record("job", "undated") or {"usual": int(_FIRST_SHARE * sum(sizes)), "n_rows": 0, "since": None}
    n_rows, latest = n_rows if is_new else own["n_rows"], spans[-1].name
    if n_rows - own["usual"] < max(_MANY * median(sizes), _FEWEST):
        own = {"usual": n_rows, "since": None}
    elif n_rows > own["n_rows"] or not own["since"]:
        own = own | {"since": own["since"] or latest, "until": latest}
    if is_new:
        store.put("job", "undated", own | {"n_rows": n_rows})
    allowed = [each.n_rows for each in decisions if each.n_rows]
    if not own["since"] or (allowed and n_rows - max(allowed) < max(_MANY * median(sizes), _FEWEST)):
        return None
    message = f"{counted(n_rows, 'row')} fall in no window: their times are missing, unreadable or far from the others."
    return Undated(
        Outage(kind="undated", message=message), n_rows, *(min(own[end], latest, key=int) for end in ("since", "until"))
    )
