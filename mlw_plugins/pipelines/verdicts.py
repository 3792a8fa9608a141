"""From a history's verdict on a window to the result that a comparison gives too."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from mlw_plugins.common.errors import InputError
from mlw_plugins.explain.basis import Basis
from mlw_plugins.explain.column_tests import ColumnTests
from mlw_plugins.explain.counted import counted_columns
from mlw_plugins.explain.features import Feature
from mlw_plugins.explain.impact.outputs import read_outputs
from mlw_plugins.explain.regions import Located, unpack_rows
from mlw_plugins.explain.segments import segments_beyond_usual
from mlw_plugins.explain.usual import Usual
from mlw_plugins.history.blame import blame_columns
from mlw_plugins.history.families import KINDS
from mlw_plugins.history.history import SUSPECT, Family, History, Verdict
from mlw_plugins.history.marks import Marked, TokenReader, mark_of
from mlw_plugins.history.tokens import Block
from mlw_plugins.methods.usual import BeyondUsual
from mlw_plugins.pipelines.assembly import by_id, rows_at, with_landmarks, with_model
from mlw_plugins.pipelines.columns import diagnoses_of
from mlw_plugins.pipelines.design import described_columns, read_structure
from mlw_plugins.pipelines.folding import with_diagnoses
from mlw_plugins.pipelines.impact import assess
from mlw_plugins.pipelines.kept import Kept, in_history, joined
from mlw_plugins.pipelines.options import Options
from mlw_plugins.pipelines.pooling import make_pool, n_jobs_of
from mlw_plugins.results.drift import DriftResult
from mlw_plugins.results.landmark import Landmark
from mlw_plugins.runtime.workers import Workers
from mlw_plugins.scans.pool import Pool
from mlw_plugins.sources.contexts import are_names
from mlw_plugins.sources.names import match_names
from mlw_plugins.sources.nested import whole_of
from mlw_plugins.sources.samples import Sample

_MOST_MARKS, _MOST_TRIED, _MOST_MEASURED = 3, 3, 32
_DESCRIBING_PERMUTATIONS = 31  # They only shortlist regions, which the past windows then judge.
_APPROXIMATE = (
    "The p-value is approximate: it is calibrated on real tables, and on this one's past. "
    "Histograms and distances come from counts."
)


@dataclass(frozen=True, eq=False)
class Judged:
    """A judged window. ``given`` are its rows' contexts, or their names."""

    sample: Sample
    given: Any
    history: History
    verdict: Verdict
    unit: str
    contexts: tuple[str, ...]

    @cached_property
    def blamed(self) -> dict[str, list[tuple[Family, float]]]:
        return blame_columns(self.history, self.verdict)

    @cached_property
    def statistics(self) -> dict[str, float]:
        """By column, the largest first."""
        tokenizer = self.history.tokenizer
        names = [
            own.name for own in tokenizer.fields if own.name not in (*tokenizer.contexts, *self.verdict.profile.absent)
        ]
        return {name: own[0][1] for name, own in self.blamed.items()} | {n: 0.0 for n in names if n not in self.blamed}

    @property
    def hints(self) -> dict[str, set[str]]:
        """By column that shares in the change, or "" for whole rows: what its families say of the kind of fault."""
        bar = self.verdict.calibration.threshold(SUSPECT)
        lists = {**self.blamed, "": [own for own in self.verdict.ranked if not self.history.columns(own[0])]}
        return {
            name: {KINDS[family.kind].hint if own.mark else "lack" for family, own in self.marked(families)}
            for name, families in islice(
                ((n, own) for n, own in lists.items() if own and own[0][1] >= bar), _MOST_MEASURED
            )
        }

    def marked(self, families: Sequence[tuple[Family, float]]) -> list[tuple[Family, Marked]]:
        """For the first few that share in the change."""
        bar = min(families[0][1], self.verdict.calibration.threshold(SUSPECT))
        own = [family for family, statistic in families[:_MOST_TRIED] if statistic >= bar]
        return [(family, mark_of(self.history, self.verdict, family)) for family in own]


def result_of(
    window: Judged, options: Options, kept: Callable[[], Sequence[Kept]], unlike: Collection[str], warnings: list[str]
) -> DriftResult:
    result = _from_counts(window, options, warnings)
    rows = kept() if options.model or (result.is_significant and options.explain) else ()
    try:
        pool = _pool(window, options, rows, unlike) if rows else None
    except InputError:  # The alarm stands, even if the rows are too broken to be set beside sound ones.
        if options.model:
            raise
        pool = None
    if pool is not None:
        result = in_history(_from_rows(result, window, options, pool, rows), rows)
    if result.findings:
        return replace(result, landmarks=result.findings)
    marks, masks = zip(*_marks(result, window, options), strict=True)
    found = [mark for mark in marks if mark._region and result.is_drift and options.explain]
    scores = np.max([mask * mark._row_score * bool(found) for mark, mask in zip(marks, masks, strict=True)], axis=0)
    return replace(result, landmarks=[*marks], findings=found, current_scores=scores if options.explain else None)


def _from_counts(window: Judged, options: Options, warnings: list[str]) -> DriftResult:
    history, verdict, calibration = window.history, window.verdict, window.verdict.calibration
    threshold, tokenizer = calibration.threshold(options.alpha), history.tokenizer
    drifted = [name for name, statistic in window.statistics.items() if statistic >= threshold][:_MOST_MEASURED]
    effects = {
        name: next((own.excess for _, own in window.marked(window.blamed[name]) if own.excess), 0.0) for name in drifted
    }
    of_rows = (
        [own.excess for _, own in window.marked(verdict.ranked)]
        if verdict.statistic >= threshold and not drifted
        else []
    )
    contents = {column.content for column in tokenizer.schema.columns}
    only = next(iter(contents)) if contents == {"embedding"} or len(tokenizer.schema.columns) == 1 else None
    components = {kind: float(own.max()) for kind, own in verdict.statistics.items() if len(own)}
    return DriftResult(
        method=BeyondUsual(),
        p_value=calibration.p_value(verdict.statistic),
        alpha=float(options.alpha),
        statistic=verdict.statistic,
        threshold=threshold,
        null_distribution=calibration.past_statistics,
        effect_size=float(np.clip(max([*effects.values(), *of_rows], default=0), 0, 1)),
        min_effect=float(options.min_effect),
        n_reference=history.n_rows,
        n_current=window.sample.n_rows,
        seed=int(options.seed or 0),
        include_values=options.include_values,
        features=window.statistics,
        column_tests=_column_tests(window, options, effects),
        components=dict(sorted(components.items(), key=lambda item: -item[1])),
        unmatched_rows=(0, history.rates.n_unmatched(verdict.profile)),
        warnings=list(warnings),
        approximations=[_APPROXIMATE],
        _basis=Basis(window.contexts, history.n_windows, window.unit, only=only, has_embedding="embedding" in contents),
    )


def _column_tests(
    window: Judged, options: Options, effects: dict[str, float], past: Block | None = None
) -> ColumnTests:
    history, tokenizer, statistics = window.history, window.history.tokenizer, window.statistics
    naming = [tokenizer.block(window.sample, slice(0, min(window.sample.n_rows, 4096))), *filter(None, [past])]
    totals = history.rates.counts.total(), window.verdict.profile.total()
    histograms, distances = counted_columns(tokenizer, totals, naming if options.include_values else None)
    places = {field.name: at for at, field in reversed(list(enumerate(tokenizer.fields)))}
    places |= {whole: len(tokenizer.fields) for own in tokenizer.schema.columns if (whole := whole_of(own.name))}
    names = [name for name in statistics if name in places]
    columns = np.array([places[name] for name in names], np.int64)
    p_values = np.array([window.verdict.calibration.p_value(statistics[name]) for name in names])
    sizes = np.array([effects.get(name, 0.0) for name in names]).clip(0, 1)
    alone = 1 - (1 - p_values) ** (1 / max(1, len(names)))
    is_drift = (p_values <= options.alpha) & (sizes >= options.min_effect)
    return ColumnTests(
        tuple(names), is_drift, np.column_stack([p_values, alone, sizes, distances[columns]]), columns, histograms
    )


def _marks(result: DriftResult, window: Judged, options: Options) -> Iterator[tuple[Landmark, np.ndarray]]:
    """Landmarks from the tokens alone, with their rows: for each drifted column, or else for the strongest family."""
    history, verdict, shown = window.history, window.verdict, options.include_values
    tokenizer, workers = history.tokenizer, Workers(n_jobs_of(options), False)
    lists = [window.blamed[name] for name in result.column_tests.drifted[:_MOST_MARKS]] or [verdict.ranked]
    n_found = 0
    for families in filter(None, lists):
        for family, marked in islice((each for each in window.marked(families) if each[1].mark), 1):
            assert marked.mark is not None
            if not (mask := marked.mark.members(tokenizer.blocks(window.sample, workers))).any():
                continue
            n_found, statistic = n_found + 1, families[0][1]
            names = history.columns(family)
            yield (
                Landmark(
                    **next(rows_at(window.sample, "current", np.flatnonzero(mask)[:1], shown)),
                    score=statistic,
                    direction="over",
                    p_value=verdict.calibration.p_value(statistic),
                    reference_share=marked.past_share,
                    current_share=float(mask.mean()),
                    usual_range=marked.usual_range,
                    features=[Feature(name, 1.0, None, None) for name in names[::-1] if len(names) <= 2],
                    notes=[*filter(None, [KINDS[family.kind].words])],
                    _basis=result._basis,
                    _region=marked.mark if result.is_drift else None,
                    _reader=TokenReader(tokenizer, options.preprocess) if result.is_drift else None,
                ),
                mask,
            )
    if not n_found:  # No row is in excess, so any stands for the window.
        row = next(rows_at(window.sample, "current", np.arange(1), shown))
        yield Landmark(**row, score=0.0, direction="over", _basis=result._basis), np.zeros(window.sample.n_rows)


def _pool(window: Judged, options: Options, kept: Sequence[Kept], unlike: Collection[str]) -> Pool:
    reference, given = joined(kept, options)
    samples, rows, head = (reference, window.sample), reference.first_row(), window.sample.first_row()
    options = replace(options, n_permutations=_DESCRIBING_PERMUTATIONS, alpha=0.1, given=given)
    if isinstance(rows, pd.DataFrame) and isinstance(head, pd.DataFrame):
        columns = options.columns and [name for name in options.columns if not match_names([name], unlike)]
        present = match_names(sorted(unlike), {*rows.columns, *head.columns})
        options = replace(options, columns=columns, exclude=[*options.exclude, *present])
    return make_pool(
        samples, options, read_structure(samples, options, None, None if are_names(given) else window.given)
    )


def _from_rows(result: DriftResult, window: Judged, options: Options, pool: Pool, kept: Sequence[Kept]) -> DriftResult:
    samples, calibration, assessment = pool.source.samples, window.verdict.calibration, None
    if options.model:
        judging = replace(pool, design=replace(pool.design, alpha=result.alpha))
        assessment = assess(judging, read_outputs(samples, options.model), options.model)
        basis = with_model(result._basis, assessment)
        result = replace(result, impact=assessment.impact, alarm_on=options.alarm_on, _basis=basis)
    if not options.explain:
        return result
    usual = Usual(pool, np.arange(len(kept)).repeat([len(each.positions) for each in kept]))
    names = [name for name, statistic in window.statistics.items() if statistic >= result.threshold]
    sets = [own for own in window.history.tokenizer.landmarks if own.source or own.is_raw]
    with_balls = not names or any(
        not {*own.columns}.isdisjoint(names) for own in sets
    )  # A rule says more, if one fits.
    new = {name: result.column_tests[name].histogram.n_new_rows for name in names if name in result.column_tests}
    findings = usual.locate(names, new, with_balls) if result.is_significant else []
    beyond = {found: usual.weigh(found.bits[None]) for found in findings}

    def judged(found: Located) -> dict[str, Any]:
        own = [window.statistics.get(pool.source.encoder.columns[at].name, 0) for at in found.region.columns]
        statistic = max(own, default=result.statistic)
        ends = float(beyond[found].low[0]), float(beyond[found].high[0])
        return {"score": statistic, "p_value": calibration.p_value(statistic), "usual_range": ends}

    result = replace(result, effect_size=max(result.effect_size or 0, usual.excess(findings)))
    result = with_landmarks(
        result, pool, None, [], findings, judged, described_columns(samples, options), assessment, options
    )[0]
    if not result.is_drift:
        return result
    masks = [by_id(pool, unpack_rows(found.bits, len(pool)))[samples[0].n_rows :] for found in findings]
    rows_of = {finding._region: mask for finding, mask in zip(result.findings, masks, strict=True)}
    result = with_diagnoses(result, diagnoses_of(pool, window.hints, options, usual.windows))
    scores = [rows_of[finding._region] * finding._row_score for finding in result.findings]
    effects = {name: result.column_tests[name].effect_size for name in names if name in result.column_tests}
    past = window.history.tokenizer.block(samples[0], slice(max(0, samples[0].n_rows - 4096), samples[0].n_rows))
    return replace(
        result,
        column_tests=_column_tests(window, options, effects, past),
        current_scores=np.max([np.zeros(result.n_current), *scores], axis=0),
        segments=segments_beyond_usual(
            usual,
            findings,
            lambda part: calibration.p_value(part * result.statistic),
            options.alpha,
            options.min_effect,
            options.include_values,
        ),
    )
