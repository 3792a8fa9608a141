"""`monitor`: the walk over a table's windows, in memory."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import timedelta
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from mlw_plugins.common.checks import check_choice, check_count
from mlw_plugins.common.errors import InputError, bad_value
from mlw_plugins.common.notes import joined, note, prefixed
from mlw_plugins.methods import Method
from mlw_plugins.permutation.groups import check_labels
from mlw_plugins.pipelines.options import DEFAULT, Options
from mlw_plugins.present.narration import calendar_note
from mlw_plugins.results.timeline import MonitorResult
from mlw_plugins.sources.contexts import are_names, context_cells
from mlw_plugins.sources.dask import from_dask
from mlw_plugins.sources.samples import Sample, open_sample
from mlw_plugins.sources.windows.calendar_columns import calendar_columns
from mlw_plugins.sources.windows.clock import Clock
from mlw_plugins.sources.windows.cutting import Cut, cut_rows, read_length
from mlw_plugins.timeline.decisions import Decision
from mlw_plugins.timeline.outcome import timeline_of
from mlw_plugins.timeline.plan import Plan
from mlw_plugins.timeline.rows import Rows, Side, Span
from mlw_plugins.timeline.schedule import read_holidays
from mlw_plugins.timeline.separate import read_separate
from mlw_plugins.timeline.store import Store
from mlw_plugins.timeline.walk import Walk


def monitor(
    data: Any,
    *,
    window: int | str | timedelta,
    time: Any = None,
    reference: Any = None,
    rolling: bool = False,
    horizon: int | None = None,
    min_rows: int = 10,
    time_format: str | None = None,
    timezone: str | None = None,
    holidays: Any = None,
    accept: Collection[str | int] | str | int = (),
    method: Method | str = DEFAULT,
    alpha: float = DEFAULT,
    options: Options | None = None,
    **keywords: Any,
) -> MonitorResult:
    """Cut data into windows, check and test each, and follow what goes wrong from one to the next.

    Parameters
    ----------
    data
        Any sample that `detect` takes.
    window
        A number of rows, or a period such as "15min", "6h", "day", "2 weeks", "month" or a timedelta.
    time
        The column of times, which is not compared, or a time for each row. A period defaults to the
        table's DatetimeIndex, and a count to the order given.
    reference
        The number of leading windows that form the reference, by default 1; or a separate sample. With
        ``usual_variation`` and no reference, each window from the eighth is judged against all before it.
    rolling
        Compare each window with the ``reference`` windows before it, instead of the leading ones.
    horizon, alpha
        Without drift, the chance of any alarm in ``horizon`` tested windows is at most ``alpha``.
        By default the horizon is every window with enough rows or, with ``usual_variation``, one.
    min_rows
        A window with fewer rows is not tested, and the reference begins at the first that has enough.
    time_format
        A strptime format, for text that is not year first; "s", "ms", "us" or "ns" for time since 1970.
    timezone
        The zone in which days begin. Times without a zone are then taken as UTC.
    holidays
        A country, such as "GB", or a list of dates, on which few rows or none are no outage.
    accept
        With ``usual_variation``, the labels or numbers of windows that join what is usual, even if they alarmed.
    options, **keywords
        An `Options`, or its fields, which overrule it. ``groups`` is a column or a label for each row; with a
        separate reference, labels are a pair. ``given`` may name parts of ``time``, such as "weekday".
        ``usual_variation=True`` alarms only on what goes beyond the variation between the reference's windows.

    Returns
    -------
    MonitorResult
        Each window's verdict and test, the incidents, and each region's share of every window.

    Examples
    --------
    >>> import numpy as np
    >>> rows = np.random.default_rng(0).normal(size=(1000, 3))
    >>> rows[800:840] += 6
    >>> [window.label for window in monitor(rows, window=200).alarms]
    ['rows 800-999']
    """
    settings = Options.of(options, {"method": method, "alpha": alpha} | keywords)
    length, leading = read_length(window), _leading_windows(reference, rolling)
    check_count("horizon", horizon, also=(None,))
    check_count("min_rows", min_rows)
    if not isinstance(settings.usual_variation, bool):
        raise bad_value("usual_variation", settings.usual_variation, "Use True, since monitor cuts the windows itself.")
    sample = _open(data, "the data", settings)
    samples = [sample] if leading != 0 else [_open(reference, "the reference", settings), sample]
    sample = (samples := [each.like(*samples) for each in samples])[-1]
    clock = Clock(length, time, time_format, timezone, min_rows, settings.include_values)
    times, warnings = clock.read(sample)
    cuts = cut_rows(sample.n_rows, times, length, settings.include_values)
    groups, given = _group_labels(settings.groups, samples), _each_given(settings, samples)
    contexts, clocks = context_cells(sample, given[-1], times) if settings.has_contexts else (None, [])
    if clocks and settings.preprocess is None:
        settings = replace(settings, exclude=(*settings.exclude, *clocks))
    is_full = [len(cut.positions) >= min_rows for cut in cuts]
    plan = Plan(
        clock=clock, options=settings, horizon=1, leading=leading, rolling=rolling, holidays=read_holidays(holidays)
    )
    n_leading = plan.n_leading(is_full)
    if len(cuts) <= n_leading:
        cause = f"The data fills {len(cuts) - int(np.argmax(is_full))} window(s) and the reference takes {plan.size},"
        cure = "which leaves none to test. Use a shorter window, or pass more rows."
        raise InputError(joined([cause, cure, *warnings]))
    plan = replace(plan, horizon=int(horizon or (1 if settings.is_usual else max(1, sum(is_full[n_leading:])))))
    store, separate = Store(), None
    if leading == 0:
        separate, of_reference = read_separate(samples[0], plan, store, groups[0], given[0], False)
        warnings += of_reference
    side = Side(sample, cuts, groups[-1], contexts, settings.preprocess, times)
    spans = [
        Span(str(at), cut.label, cut.start, cut.end, len(cut.positions), positions=cut.positions)
        for at, cut in enumerate(cuts)
    ]
    is_typed = isinstance(data, pd.DataFrame) and not separate  # Two tables may each have been read their own way.
    rows = Rows(lambda wanted: [side.batch(span.positions) for span in wanted], is_typed, is_at_hand=True)
    n_undated = sample.n_rows - sum(span.n_rows for span in spans)
    walk = Walk(plan, spans, rows, store, separate, _accepted(accept, cuts, settings), n_undated=n_undated)
    _check_tested(walk.run(settings.progress))
    digests = [step.entry.digest for step in walk.steps.values() if step.entry.digest and not settings.preprocess]
    calendar = calendar_columns(
        sample, list(dict.fromkeys(name for each in digests for name in each.involved[:3])), times
    )
    return timeline_of(walk, [*warnings, *calendar_note(calendar)], _calendar_columns=calendar)


def _open(data: Any, name: str, options: Options) -> Sample:
    """The rows as given: each window's test applies ``preprocess`` itself."""
    return open_sample(from_dask(data, options.client, options.progress), name, None)


def _leading_windows(reference: Any, rolling: bool) -> int | None:
    """How many windows only serve as the reference: none, if it is a separate sample."""
    check_choice("rolling", rolling, (True, False))
    if reference is None:
        return None
    if isinstance(reference, Integral):
        check_count("reference", reference)
        return int(reference)
    if rolling:
        cause = "{rolling=True} takes the reference from the data."
        raise InputError(note("conflict", cause, "Make {reference:name} a number of windows."))
    return 0


def _group_labels(groups: Any, samples: Sequence[Sample]) -> list[np.ndarray | None]:
    """The labels of each sample, unless a column holds them."""
    if groups is None or np.isscalar(groups):
        return [None] * len(samples)
    arrays = [np.asarray(labels, dtype=object) for labels in _one_each("groups", groups, samples)]
    for sample, labels in zip(samples, arrays, strict=True):
        check_labels(sample, labels)
    return [*arrays]


def _each_given(options: Options, samples: Sequence[Sample]) -> Sequence[Any]:
    return [options.given] * len(samples) if are_names(options.given) else _one_each("given", options.given, samples)


def _one_each(name: str, values: Any, samples: Sequence[Sample]) -> Sequence[Any]:
    if len(samples) > 1 and len(values) != 2:
        raise InputError(f"{name} is neither a column name nor a pair. Pass (reference_labels, data_labels).")
    return values if len(samples) > 1 else [values]


def _accepted(accept: Any, cuts: Sequence[Cut], options: Options) -> list[Decision]:
    names: list[Any] = [accept] if np.isscalar(accept) else list(accept)
    if names and not options.is_usual:
        cause = "{accept:name} adds windows to what is usual, which only {usual_variation=True} keeps."
        raise InputError(note("conflict", cause, "Set that too."))
    numbers = {key: at for at, cut in enumerate(cuts) for key in (at, cut.label)}
    for name in names:
        if name not in numbers:
            raise bad_value("accept", name, "Name a window by its label, such as {last!r}.", last=cuts[-1].label)
    return [
        Decision(action="join", subject=cuts[at].label, window=str(at), after=str(at), pardons=False)
        for at in sorted({numbers[name] for name in names})
    ]


def _check_tested(walk: Walk) -> None:
    """If even the fullest window could not be tested, the settings do not suit the data."""
    steps = [step for step in walk.steps.values() if not step.is_reference]
    fullest = max(steps, key=lambda step: step.span.n_rows)
    if not any(step.entry.digest for step in steps) and all(
        o.kind in ("untested", "unreadable") for o in fullest.outages
    ):
        raise InputError(prefixed(f"No window could be tested. For {fullest.span.label}: ", fullest.entry.note or ""))
