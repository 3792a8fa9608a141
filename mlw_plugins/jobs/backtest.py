"""A job's whole history replayed in memory, and then faults planted in its latest quiet windows."""

from collections.abc import Callable

from mlw_plugins.common.errors import InputError
from mlw_plugins.results.backtest import Backtest, Trial
from mlw_plugins.runtime.workers import Progress
from mlw_plugins.timeline.outcome import timeline_of
from mlw_plugins.timeline.reference import Reference
from mlw_plugins.timeline.rehearsal import rehearse
from mlw_plugins.timeline.rows import Span
from mlw_plugins.timeline.volume import Volume
from mlw_plugins.timeline.walk import Walk

_WINDOWS, _FEWEST_FAULTS, _MOST_FAULTS = 3, 3, 6
_TRIALS_PER_TEST = 2.5  # So that it takes a few times as long as the replay, however wide the table.
_LOADS = {"loaded twice": 2, "cut to 40% of its rows": 0.4, "missing": 0}


def backtest(make_walk: Callable[[], Walk], warnings: list[str], progress: Progress) -> Backtest:
    """The walks share one store, so the second tests nothing again."""
    walk = make_walk().run(progress)
    timeline = timeline_of(walk, warnings)
    if not timeline.tested:
        raise InputError("No window has been tested, so there is nothing to replay. Use shorter windows, or wait.")
    troubled = {name for cause in walk.causes.all for name in cause.seen}
    troubled |= {name for name, step in walk.steps.items() if step.entry.digest and step.entry.digest.is_alarm}
    quiet = [name for name, step in walk.steps.items() if step.entry.digest and name not in troubled]
    n_columns = len(walk.steps[quiet[-1]].entry.inventory.kinds) if quiet else 1  # type: ignore[union-attr]
    n_each = int(_TRIALS_PER_TEST * len(timeline.tested) / n_columns)
    chosen, trials = quiet[-max(1, min(_WINDOWS, n_each // _MOST_FAULTS)) :], list[Trial]()

    def plant(span: Span, reference: Reference, volume: Volume) -> None:
        if span.name in chosen and walk.rows:
            for words, factor in _LOADS.items():
                outage = volume.judge(span.start, span.end, round(factor * span.n_rows))
                trials.append(Trial(span.label, None, words, outage is not None))
            (batch,), count = walk.rows.read(span), max(_FEWEST_FAULTS, n_each)
            trials.extend(rehearse(walk.plan, reference, batch, span.label, count, walk.rows.is_typed))

    make_walk().run(progress, plant)
    return Backtest(timeline, trials)
