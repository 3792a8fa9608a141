"""From `monitor`'s arguments to its plan: each row's time, group and context, and the reference's windows."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mlw_plugins.common.errors import InputError, bad_value, input_error
from mlw_plugins.common.notes import note, prefixed
from mlw_plugins.permutation.groups import check_labels
from mlw_plugins.pipelines.options import Options
from mlw_plugins.pipelines.window_plan import Plan, Side
from mlw_plugins.sources.contexts import are_names, context_cells, needs_times
from mlw_plugins.sources.samples import Sample
from mlw_plugins.sources.windows.clock import Clock
from mlw_plugins.sources.windows.cutting import Cut, cut_rows


def make_plan(
    samples: Sequence[Sample],
    cuts: Sequence[Cut],
    times: pd.Index | None,
    clock: Clock,
    leading: int,
    rolling: bool,
    accepted: Sequence[int],
    options: Options,
) -> tuple[Plan, list[Hashable], list[str]]:
    """The data is the last of the ``samples``.

    Also returns the columns of times from which contexts were taken, and warnings on a separate reference's times.
    """
    all_cuts, all_times, warnings = [cuts], [times], list[str]()
    if not leading:
        base = samples[0]
        wants_times = options.is_usual or (are_names(options.given) and needs_times(base, options.given))
        if wants_times and np.ndim(clock.time):
            raise input_error(
                "The reference's rows need times too.", "Put them in a column of both tables, and name it in {time}."
            )
        own, left_out = clock.read(base) if wants_times else (None, [])
        warnings += [prefixed("In the reference: ", text) for text in left_out]
        whole = [Cut("the reference", 0, base.n_rows, np.arange(base.n_rows))]
        all_cuts.insert(0, cut_rows(base.n_rows, own, clock.length, False) if options.is_usual else whole)
        all_times.insert(0, own)
    contexts: Sequence[Any] = [None] * len(samples)
    clocks: list[Hashable] = []
    if options.has_contexts:
        given = (
            [options.given] * len(samples) if are_names(options.given) else _one_each("given", options.given, samples)
        )
        contexts, used = zip(*map(context_cells, samples, given, all_times), strict=True)
        clocks += used[-1]
    sides = list(map(Side, samples, all_cuts, _group_labels(options.groups, samples), contexts))
    first = next((at for at, cut in enumerate(cuts) if len(cut.positions) >= clock.min_rows), 0) if leading else 0
    unit = clock.length.word if options.is_usual else None
    plan = Plan(sides[-1], sides[0], range(first, first + leading), rolling, clock.min_rows, unit, accepted)
    return plan, clocks, warnings


def _group_labels(groups: Any, samples: Sequence[Sample]) -> list[np.ndarray | None]:
    """The labels of each sample, unless a column holds them."""
    if groups is None or np.isscalar(groups):
        return [None] * len(samples)
    arrays = [np.asarray(labels, dtype=object) for labels in _one_each("groups", groups, samples)]
    for sample, labels in zip(samples, arrays, strict=True):
        check_labels(sample, labels)
    return [*arrays]


def _one_each(name: str, values: Any, samples: Sequence[Sample]) -> Sequence[Any]:
    if len(samples) > 1 and len(values) != 2:
        raise InputError(f"{name} is neither a column name nor a pair. Pass (reference_labels, data_labels).")
    return values if len(samples) > 1 else [values]


def accepted_numbers(accept: Any, cuts: Sequence[Cut], options: Options) -> list[int]:
    """The windows' numbers."""
    names: list[Any] = [accept] if np.isscalar(accept) else list(accept)
    if names and not options.is_usual:
        cause = "{accept:name} adds windows to what is usual, which only {usual_variation=True} keeps."
        raise InputError(note("conflict", cause, "Set that too."))
    numbers = {key: at for at, cut in enumerate(cuts) for key in (at, cut.label)}
    for name in names:
        if name not in numbers:
            raise bad_value("accept", name, "Name a window by its label, such as {last!r}.", last=cuts[-1].label)
    return sorted({numbers[name] for name in names})
