"""`monitor`: one test for each window of a table, with the chance of any false alarm controlled."""

from collections.abc import Collection
from dataclasses import replace
from datetime import timedelta
from numbers import Integral
from typing import Any

import numpy as np

from mlw_plugins.common.checks import check_choice, check_count
from mlw_plugins.common.errors import InputError, bad_value
from mlw_plugins.common.notes import joined, note, prefixed
from mlw_plugins.methods import Method
from mlw_plugins.permutation.significance import default_permutations, fewest_permutations
from mlw_plugins.permutation.windows import check_enough_windows
from mlw_plugins.pipelines.options import Options
from mlw_plugins.pipelines.window_setup import accepted_numbers, make_plan
from mlw_plugins.present.narration import calendar_note, window_notes
from mlw_plugins.results.timeline import MonitorResult
from mlw_plugins.runtime.workers import with_progress
from mlw_plugins.sources.dask import from_dask
from mlw_plugins.sources.samples import Sample, open_sample
from mlw_plugins.sources.windows.calendar_columns import calendar_columns
from mlw_plugins.sources.windows.clock import Clock
from mlw_plugins.sources.windows.cutting import cut_rows, read_length

_MOST_DEFAULT_PERMUTATIONS = 200_000


def monitor(
    data: Any,
    *,
    window: int | str | timedelta,
    time: Any = None,
    reference: Any = 1,
    rolling: bool = False,
    horizon: int | None = None,
    min_rows: int = 10,
    time_format: str | None = None,
    timezone: str | None = None,
    accept: Collection[str | int] | str | int = (),
    method: Method | str = "fused",
    alpha: float = 0.05,
    options: Options | None = None,
    **keywords: Any,
) -> MonitorResult:
    """Cut data into windows, test each for drift, and follow the regions that drifted.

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
        The number of leading windows that form the reference, or a separate sample.
    rolling
        Compare each window with the ``reference`` windows before it, instead of the leading ones.
    horizon, alpha
        Without drift, the chance of any alarm in ``horizon`` tested windows is at most ``alpha``.
        By default the horizon is every window with enough rows or, with ``usual_variation``, one.
    min_rows
        A window with fewer rows is skipped, and the reference begins at the first that has enough.
    time_format
        A strptime format, for text that is not year first; "s", "ms", "us" or "ns" for time since 1970.
    timezone
        The zone in which days begin. Times without a zone are then taken as UTC.
    accept
        With ``usual_variation``, the labels or numbers of windows that join what is usual, even if they alarmed.
    options, **keywords
        An `Options`, or its fields, which overrule it. ``groups`` is a column or a label for each row; with a
        separate reference, labels are a pair. ``given`` may name parts of ``time``, such as "weekday".
        ``usual_variation=True`` alarms only on what goes beyond the variation between the reference's windows.

    Returns
    -------
    MonitorResult
        Each window's verdict and test, and each region's share of every window.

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
    samples = [sample] if leading else [_open(reference, "the reference", settings), sample]
    clock = Clock(length, time, time_format, timezone, min_rows, settings.include_values)
    times, warnings = clock.read(sample)
    cuts = cut_rows(sample.n_rows, times, length, settings.include_values)
    plan, clocks, of_reference = make_plan(
        samples, cuts, times, clock, leading, rolling, accepted_numbers(accept, cuts, settings), settings
    )
    clocks += [time] if np.isscalar(time) else []
    if settings.preprocess is None:  # Otherwise, preprocess chooses the columns.
        settings = replace(settings, exclude=(*settings.exclude, *clocks))
    if len(cuts) <= plan.leading.stop:
        cause = f"The data fills {len(cuts) - plan.leading.start} window(s) and the reference takes {leading},"
        raise InputError(
            joined([cause, "which leaves none to test. Use a shorter window, or pass more rows.", *warnings])
        )
    n_full = sum(len(cut.positions) >= min_rows for cut in cuts[plan.leading.stop :])
    horizon = int(horizon or (1 if settings.is_usual else max(1, n_full)))
    if settings.is_usual:
        check_enough_windows(len(plan.first_reference()), settings.alpha, horizon)
    tests = plan.run(corrected(settings, horizon))
    windows = list(with_progress(tests, len(cuts), "Windows", settings.progress))
    if not any(window.result for window in windows):
        fullest = max(windows[plan.leading.stop :], key=lambda window: window.n_rows)
        raise InputError(prefixed(f"No window could be tested. For {fullest.label}: ", fullest.note or ""))
    involved = [] if settings.preprocess else list(dict.fromkeys(name for w in windows for name in w.columns))
    calendar = calendar_columns(sample, involved, times)
    return MonitorResult(
        method=next(window.result.method for window in windows if window.result),
        alpha=float(settings.alpha),
        horizon=horizon,
        rolling=rolling,
        windows=windows,
        regions=plan.regions(windows, settings),
        warnings=[*warnings, *of_reference, *calendar_note(calendar), *window_notes(windows)],
        accepted=list(plan.accepted),
        _calendar_columns=calendar,
    )


def _open(data: Any, name: str, options: Options) -> Sample:
    """The rows as given: each window's test applies ``preprocess`` itself."""
    return open_sample(from_dask(data, options.client, options.progress), name, None)


def _leading_windows(reference: Any, rolling: bool) -> int:
    """How many windows only serve as the reference: none, if it is a separate sample."""
    check_choice("rolling", rolling, (True, False))
    if isinstance(reference, Integral):
        check_count("reference", reference)
        return int(reference)
    if rolling:
        cause = "{rolling=True} takes the reference from the data."
        raise InputError(note("conflict", cause, "Make {reference:name} a number of windows."))
    return 0


def corrected(options: Options, horizon: int) -> Options:
    """Bonferroni's correction holds however the tests depend on each other, as they do through their reference."""
    level, given = options.alpha / horizon, options.n_permutations
    if options.is_usual:
        return replace(options, alpha=level, n_permutations=None)
    cause, fewest = f"{{alpha=}} over {horizon:,} windows holds each to {level:.2g}, which ", fewest_permutations(level)
    if given is not None and given < fewest:
        cause += "{n_permutations=} cannot reach."
        cure = f"Use at least {fewest}, or a shorter horizon."
        raise InputError(note("too-few", cause, cure, alpha=float(options.alpha), n_permutations=int(given)))
    if given is None and default_permutations(level) > _MOST_DEFAULT_PERMUTATIONS:
        cause += f"would take {default_permutations(level):,} permutations."
        cure = f"Use longer windows or a shorter horizon, or set {{n_permutations:name}} to at least {fewest}."
        raise InputError(note("too-many", cause, cure, alpha=float(options.alpha)))
    return replace(options, alpha=level)
