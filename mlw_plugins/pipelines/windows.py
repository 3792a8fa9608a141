"""`monitor`: one test for each window of a table, with the chance of any false alarm controlled."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from numbers import Integral
from typing import Any

import numpy as np

from mlw_plugins.common.checks import check_choice, check_count
from mlw_plugins.common.errors import InputError
from mlw_plugins.common.notes import joined, note, prefixed
from mlw_plugins.methods import Method, as_method
from mlw_plugins.permutation.groups import check_labels
from mlw_plugins.permutation.schemes import TooFewError
from mlw_plugins.permutation.significance import default_permutations, fewest_permutations
from mlw_plugins.pipelines.batch import Detector
from mlw_plugins.pipelines.options import Options
from mlw_plugins.pipelines.tracking import track_regions
from mlw_plugins.present.narration import calendar_note, window_notes
from mlw_plugins.results.timeline import MonitorResult, TrackedRegion, Window
from mlw_plugins.runtime.workers import with_progress
from mlw_plugins.sources.base import Raw, select
from mlw_plugins.sources.dask import from_dask
from mlw_plugins.sources.samples import Sample, open_sample
from mlw_plugins.sources.windows.calendar_columns import calendar_columns
from mlw_plugins.sources.windows.cutting import Cut, cut_rows, read_length
from mlw_plugins.sources.windows.strays import find_strays, name_strays
from mlw_plugins.sources.windows.times import read_times, time_cells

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
        By default the horizon is every window with enough rows.
    min_rows
        A window with fewer rows is skipped, and the reference begins at the first that has enough.
    time_format
        A strptime format, for text that is not year first; "s", "ms", "us" or "ns" for time since 1970.
    timezone
        The zone in which days begin. Times without a zone are then taken as UTC.
    options, **keywords
        An `Options`, or its fields, which overrule it. ``groups`` is a column or a label for each row; with a
        separate reference, labels are a pair.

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
    sample = _open(data, "the data", settings)
    base = sample if leading else _open(reference, "the reference", settings)

    times, warnings = None, list[str]()
    if time is not None or length.unit != "rows" or time_format or timezone:
        cells = time_cells(sample, time)
        times, beyond = read_times(cells, time_format, timezone, settings.include_values)
        if missing := int(times.isna().sum() - beyond.sum()):
            warnings.append(note("missing-times", "{n:,} rows have no time, and are left out.", n=missing))
        if (strays := beyond | find_strays(times, length, min_rows)).any():
            warnings.append(name_strays(cells, strays, settings.include_values))
            times = times.where(~strays)
    if np.isscalar(time) and settings.preprocess is None:  # Otherwise, preprocess chooses the columns.
        settings = replace(settings, exclude=(*settings.exclude, time))
    cuts = cut_rows(sample.n_rows, times, length, settings.include_values)

    first = next((at for at, cut in enumerate(cuts) if len(cut.positions) >= min_rows), 0) if leading else 0
    plan = _Plan(sample, base, cuts, range(first, first + leading), rolling, min_rows)
    if len(cuts) <= plan.leading.stop:
        cause = f"The data fills {len(cuts) - first} window(s) and the reference takes {leading},"
        raise InputError(
            joined([cause, "which leaves none to test. Use a shorter window, or pass more rows.", *warnings])
        )
    horizon = int(horizon or max(1, sum(len(cut.positions) >= min_rows for cut in cuts[plan.leading.stop :])))
    tests = plan.run(_corrected(settings, horizon))
    windows = list(with_progress(tests, len(cuts), "Windows", settings.progress))
    if not any(window.result for window in windows):
        fullest = max(windows[plan.leading.stop :], key=lambda window: window.n_rows)
        raise InputError(prefixed(f"No window could be tested. For {fullest.label}: ", fullest.note or ""))
    involved = [] if settings.preprocess else list(dict.fromkeys(name for w in windows for name in w.columns))
    calendar = calendar_columns(sample, involved, times)
    return MonitorResult(
        method=as_method(settings.method),
        alpha=float(settings.alpha),
        horizon=horizon,
        rolling=rolling,
        windows=windows,
        regions=plan.regions(windows, settings),
        warnings=[*warnings, *calendar_note(calendar), *window_notes(windows)],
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


def _corrected(options: Options, horizon: int) -> Options:
    """Bonferroni's correction holds however the tests depend on each other, as they do through their reference."""
    level, given = options.alpha / horizon, options.n_permutations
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


@dataclass(frozen=True, eq=False)
class _Plan:
    """Which rows are compared with which. ``base`` holds the reference, and may be ``sample`` itself."""

    sample: Sample
    base: Sample
    cuts: Sequence[Cut]
    leading: range  # The windows that only serve as the reference.
    rolling: bool
    min_rows: int

    def reference_positions(self, number: int) -> np.ndarray:
        if not self.leading:
            return np.arange(self.base.n_rows)
        stop = number if self.rolling else self.leading.stop
        return np.concatenate([cut.positions for cut in self.cuts[stop - len(self.leading) : stop]])

    def run(self, options: Options) -> Iterator[Window]:
        base_labels, labels = self._group_labels(options.groups)
        detector = None
        for number, cut in enumerate(self.cuts):
            window = Window(number=number, **vars(cut), is_reference=number in self.leading)
            if window.is_reference:
                yield window
                continue
            before = self.reference_positions(max(number, self.leading.stop))
            if reason := self._too_few({"The window": window.n_rows, "Its reference": len(before)}):
                yield replace(window, note=reason)
                continue
            if detector is None or self.rolling:
                groups = options.groups if base_labels is None else base_labels[before]
                rows = _rows(self.base, before) if self.leading else self.base.given
                detector = Detector(rows, options=options, groups=groups)
            rows, groups = _rows(self.sample, cut.positions), None if labels is None else labels[cut.positions]
            try:
                window = replace(window, result=detector.detect(rows, groups=groups))
            except TooFewError as error:  # One window with too few groups must not cost the others their tests.
                window = replace(window, note=error.args[0])
            except InputError as error:  # To skip this one would hide the very window in which something broke.
                where = f"This arose in comparing {window.label} with its reference."
                raise InputError(joined([error.args[0], where])) from error
            yield window

    def regions(self, windows: Sequence[Window], options: Options) -> list[TrackedRegion]:
        positions = {w.number: self.reference_positions(w.number) for w in windows if w.result and w.result.findings}
        if not positions:
            return []
        data = _preprocessed(self.sample, options)
        return track_regions(windows, data, data if self.leading else _preprocessed(self.base, options), positions)

    def _too_few(self, sizes: Mapping[str, int]) -> str | None:
        for subject, size in sizes.items():
            if size < self.min_rows:
                return note("too-few-rows", f"{subject} has {size} rows, and {{min_rows:name}} is {self.min_rows}.")
        return None

    def _group_labels(self, groups: Any) -> tuple[np.ndarray | None, np.ndarray | None]:
        """The labels of the reference's source and of the data, unless a column holds them."""
        if groups is None or np.isscalar(groups):
            return None, None
        if not self.leading and len(groups) != 2:
            raise InputError("groups is neither a column name nor a pair. Pass (reference_labels, data_labels).")
        pair = [np.asarray(labels, dtype=object) for labels in ((groups, groups) if self.leading else groups)]
        check_labels(self.base, pair[0])
        check_labels(self.sample, pair[1])
        return pair[0], pair[1]


def _rows(sample: Sample, positions: np.ndarray) -> Raw:
    """The rows in the order of ``positions``, so that blocks are consecutive in time."""
    ascending = np.sort(positions)
    return select(sample.given.take(ascending), np.searchsorted(ascending, positions))


def _preprocessed(sample: Sample, options: Options) -> Any:
    return open_sample(sample.given, sample.name, options.preprocess).features
