"""A window's way against a history: count it, judge it from counts, and explain it from rows only if it alarms."""

import math
from collections.abc import Callable, Collection, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mlw_plugins.common.errors import InputError, input_error
from mlw_plugins.common.notes import note
from mlw_plugins.encoding.own_embedding import with_embedding
from mlw_plugins.encoding.schema import TableSchema, fit_schema, pair_columns
from mlw_plugins.history.calibration import Calibration
from mlw_plugins.history.contexts import Stratifier
from mlw_plugins.history.fitting import fit_tokenizer
from mlw_plugins.history.history import FIRST_WINDOWS, History
from mlw_plugins.history.profiles import Profile, profile_of
from mlw_plugins.history.tokens import Tokenizer
from mlw_plugins.history.tracks import FEWEST
from mlw_plugins.permutation.groups import check_labels
from mlw_plugins.permutation.labellings import random_stream
from mlw_plugins.pipelines.design import columns_set_aside, is_name
from mlw_plugins.pipelines.kept import KEPT_WINDOWS, Kept, joined
from mlw_plugins.pipelines.options import Options
from mlw_plugins.pipelines.pooling import n_jobs_of, select_columns
from mlw_plugins.pipelines.verdicts import Judged, result_of
from mlw_plugins.results.drift import DriftResult
from mlw_plugins.runtime.runners import LocalRunner
from mlw_plugins.runtime.workers import Workers, with_progress
from mlw_plugins.sources.base import InMemory
from mlw_plugins.sources.contexts import are_names, context_cells
from mlw_plugins.sources.dask import cluster_runner
from mlw_plugins.sources.names import match_names
from mlw_plugins.sources.samples import Sample
from mlw_plugins.storage import checks
from mlw_plugins.storage.kinds import stored

_MOST_WINDOWS = 100_000
_FITTED_WINDOWS = 28
_ODD = 0.02  # A p-value.
_UNITS = ("minute", "hour", "day", "week", "month", "quarter", "year")
_ONE_LACKS_CONTEXTS = "Only one sample has contexts.", "Give {given} to both Detector() and its detect()."


class Part(NamedTuple):
    """A window: some rows of a sample, at ascending positions. ``given`` are all the sample's contexts, or names."""

    sample: Sample
    positions: np.ndarray
    given: Any

    @staticmethod
    def whole(sample: Sample, given: Any) -> "Part":
        return Part(sample, np.arange(sample.n_rows), given)

    def read(self) -> tuple[Sample, Any]:
        """Its rows, in memory unless they are the whole sample; and their contexts, or names."""
        sample, positions = self.sample, self.positions
        if len(positions) == sample.n_rows:
            return sample, self.given
        rows, features = (InMemory(source.take(positions)) for source in (sample.given, sample.features))
        return Sample(sample.name, rows, features), self.given if are_names(self.given) else self.given.iloc[positions]

    def kept(self, options: Options) -> Kept:
        return Kept.of(self.sample, self.positions, None if are_names(self.given) else self.given, options.seed)


@stored("history/counting")
@dataclass(frozen=True, eq=False)
class Counting:
    """What is counted in every window. It is chosen once, from random rows of some windows."""

    tokenizer: Tokenizer
    stratifier: Stratifier | None
    seed: int
    warnings: list[str]

    @staticmethod
    def fit(kept: Sequence[Kept], n_rows: int, options: Options) -> "Counting":
        """``n_rows`` are those of the windows from which these were kept."""
        seed = int(np.random.SeedSequence().generate_state(1)[0]) if options.seed is None else int(options.seed)
        rng = random_stream(seed, "tokens")
        sample, given = joined([kept[at] for at in np.sort(rng.permutation(len(kept))[:_FITTED_WINDOWS])], options)
        stratifier, set_aside, types = None, columns_set_aside(options), {}
        if options.has_contexts:
            table, clocks = context_cells(sample, given)
            stratifier = Stratifier.fit(table, {str(name): own for name, own in (options.column_types or {}).items()})
            set_aside, types = [*set_aside, *clocks], stratifier.types
        rows, selection = sample.features.take(np.arange(sample.n_rows)), select_columns(options, set_aside, types)
        schema, warnings = fit_schema(rows, rows[:0], selection, sample.n_rows / n_rows)
        if options.preprocess is not None:
            schema = with_embedding(schema, [sample])
        contexts = [column.name for column in schema.columns if match_names([column.name], types)]
        tokenizer = fit_tokenizer(schema, sample, contexts, options.embed, rng, _workers(options))
        return Counting(tokenizer, stratifier, seed, [w for w in warnings if getattr(w, "code", "") != "pooled-levels"])

    def count(self, part: Part, options: Options) -> Profile:
        """Rows that are not in memory are counted where they lie: on a cluster's workers, or block by block."""
        is_lazy = not (self.stratifier or self.tokenizer.has_model or type(part.sample.features) is InMemory)
        sample, given = (part.sample, part.given) if is_lazy else part.read()
        strata = self.stratifier.strata(context_cells(sample, given)[0]) if self.stratifier else None
        self.tokenizer.embed(sample, workers := _workers(options))
        cluster = cluster_runner([sample], options.client, options.progress) if sample is part.sample else None
        positions = part.positions if is_lazy else np.arange(sample.n_rows)
        return profile_of(self.tokenizer, sample, positions, strata, cluster or LocalRunner(workers))


@stored("watch")
@dataclass(frozen=True, eq=False)
class Watch:
    """A history with its settings, which hold no row's label. ``unit`` is the word for a window."""

    options: Options
    counting: Counting
    history: History
    unit: str

    def judge(
        self, part: Part, profile: Profile, kept: Callable[[], Sequence[Kept]], unlike: Collection[str] = ()
    ) -> DriftResult:
        """``kept`` is called only if rows are needed. Columns that are ``unlike`` in those explain nothing."""
        names = self.counting.stratifier.names if self.counting.stratifier else ()
        window = Judged(*part.read(), self.history, self.history.judge(profile), self.unit, names)
        options = replace(self.options, seed=self.counting.seed)
        return result_of(window, options, kept, unlike, self.counting.warnings)

    def sound(self, kept: Sequence[Kept]) -> Sequence[Kept]:
        """Those of the latest windows that did not stand out themselves, if enough are left."""
        calibration = Calibration(self.history.scores, self.history.n_windows)
        statistics = calibration.past_statistics[len(self.history.scores) - len(kept) :]
        left = [own for own, each in zip(kept, statistics, strict=True) if each < calibration.threshold(_ODD)]
        return left if len(left) >= FEWEST else kept

    def with_window(self, profile: Profile) -> "Watch":
        """A copy, so that other threads may go on judging."""
        history = replace(self.history, tracks=deepcopy(self.history.tracks))
        history.add(profile)
        return replace(self, history=history)

    def part(self, sample: Sample, given: Any) -> Part:
        """A user's window, which must have the history's columns."""
        options, schema = self.options, self.counting.tokenizer.schema
        if are_names(options.given) != (given is None):
            raise input_error(*_ONE_LACKS_CONTEXTS)
        head = sample.features.take(np.arange(1))
        if isinstance(schema, TableSchema):
            set_aside = [
                *columns_set_aside(options),
                *(context_cells(sample, options.given)[1] if given is None else ()),
            ]
            selection = select_columns(options, set_aside, dict.fromkeys(self.counting.tokenizer.contexts, ""))
            pair_columns(schema.as_table(pd.DataFrame(columns=schema.layout)), schema.as_table(head), selection)
        return Part.whole(sample, options.given if given is None else context_cells(sample, given)[0])

    def _facts(self) -> checks.Facts:
        yield "counting", self.counting.tokenizer.size == self.history.tokenizer.size
        yield "history", self.history.has_contexts == (self.counting.stratifier is not None)


def watch_reference(reference: Sample, options: Options) -> tuple[Watch, list[Kept]]:
    """From rows with labels that sort in time order. If they are named for a period, so is a window."""
    if (labels := options.usual_variation) is True:
        cause = "{usual_variation:name} needs to know the reference's windows."
        raise InputError(
            note("conflict", cause, "Use monitor[[()]], or name the column that says which each row is in.")
        )
    labels = reference.columns([labels], "usual_variation").iloc[:, 0] if is_name(labels) else labels
    check_labels(reference, labels, "usual_variation")
    codes = pd.factorize(pd.Series(labels), sort=True)[0]
    if n_lacking := int((codes < 0).sum()):
        raise InputError(f"The window of {n_lacking} rows of {reference.name} is missing. Fill it in, or drop them.")
    check_windows(int(codes.max()) + 1, options.alpha)
    given = options.given if are_names(options.given) else context_cells(reference, options.given)[0]
    positions = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    parts = [Part(reference, own, given) for own in positions]
    spread = parts if len(parts) <= _FITTED_WINDOWS else parts[:: len(parts) // _FITTED_WINDOWS | 1]
    counting = Counting.fit([part.kept(options) for part in spread], sum(len(p.positions) for p in spread), options)
    quiet = replace(options, progress=False)
    profiles = with_progress((counting.count(part, quiet) for part in parts), len(parts), "Windows", options.progress)
    history = History.start(counting.tokenizer, list(profiles), options.has_contexts)
    bare = replace(
        options,
        usual_variation=options.usual_variation if is_name(options.usual_variation) else True,
        groups=options.groups if is_name(options.groups) else None,
        given=given if are_names(given) else given.iloc[:0],
    )
    unit = str(getattr(labels, "name", "")).lower()
    watch = Watch(bare, counting, history, unit if unit in _UNITS else "window")
    return watch, [part.kept(options) for part in parts[-KEPT_WINDOWS:]]


def fewest_windows(alpha: float) -> int:
    """Seven; or fewer for so large an ``alpha`` that a rank among them would reach it."""
    return int(np.clip(math.ceil(1 / alpha - 1e-9) - 1, FEWEST + 1, FIRST_WINDOWS))


def check_windows(count: int, alpha: float) -> None:
    if count < (fewest := fewest_windows(alpha)):
        cause = f"{{usual_variation:name}} needs at least {fewest} reference windows, and has {count}."
        raise InputError(note("too-few-windows", cause, "Use more windows, or shorter ones."))
    if count > _MOST_WINDOWS:
        cause = "{usual_variation:name} takes at most {most:,} reference windows, and there are {count:,}."
        raise InputError(note("too-many", cause, "Use fewer, or longer ones.", most=_MOST_WINDOWS, count=count))


def _workers(options: Options) -> Workers:
    return Workers(n_jobs_of(options), options.progress)
