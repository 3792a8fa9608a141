"""From a method's outcome to the result: the verdict, the explanation, and the way back to the user's rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mlw_plugins.common.notes import note
from mlw_plugins.encoding.rows import Reader
from mlw_plugins.explain.basis import Basis
from mlw_plugins.explain.changes import exchanged_gaps
from mlw_plugins.explain.contrast import Contrast, fit_contrast
from mlw_plugins.explain.described import Describer
from mlw_plugins.explain.examples import Illustrator
from mlw_plugins.explain.features import Feature, column_scores
from mlw_plugins.explain.filters.cells import FilterMaker
from mlw_plugins.explain.filters.filter import Filter
from mlw_plugins.explain.located import DIRECTIONS, Place, describe_regions, landmark_sides, locate
from mlw_plugins.explain.projection import project
from mlw_plugins.explain.regions import Ball, Located, Topic, unpack_rows
from mlw_plugins.explain.search import search_regions
from mlw_plugins.explain.segments import compare_segments
from mlw_plugins.explain.shares import sample_shares, widest_gap
from mlw_plugins.methods.base import Method, Outcome
from mlw_plugins.permutation import significance
from mlw_plugins.pipelines.columns import column_tests_of, diagnoses_of_suspects
from mlw_plugins.pipelines.folding import with_diagnoses
from mlw_plugins.pipelines.impact import Assessment, with_findings
from mlw_plugins.pipelines.options import Options
from mlw_plugins.results.drift import DriftResult
from mlw_plugins.results.landmark import Landmark
from mlw_plugins.scans.pool import Pool
from mlw_plugins.scans.rules import RuleScan, scan_rules
from mlw_plugins.scans.shared_balls import scan_balls
from mlw_plugins.sources.base import label_and_values
from mlw_plugins.sources.samples import Sample


def assemble(
    pool: Pool,
    method: Method,
    outcome: Outcome,
    described: Sequence[pd.DataFrame],
    assessment: Assessment | None,
    options: Options,
) -> DriftResult:
    observed, null = float(outcome.statistics[0]), outcome.statistics[1:].astype(np.float64)
    result = DriftResult(
        method=method,
        p_value=significance.p_value(observed, null),
        alpha=pool.design.alpha,
        statistic=observed,
        threshold=min(significance.threshold(null, pool.design.alpha), significance.threshold(null, 1 / len(null))),
        null_distribution=null,
        min_effect=float(options.min_effect),
        n_reference=pool.source.n_reference,
        n_current=len(pool) - pool.source.n_reference,
        seed=pool.design.seed,
        include_values=options.include_values,
        components=outcome.components,
        unmatched_rows=pool.unmatched_rows,
        impact=assessment.impact if assessment else None,
        alarm_on=options.alarm_on if assessment else "drift",
        _basis=with_model(_basis(pool), assessment),
    )
    if options.explain:
        result = _explained(result, pool, outcome, described, assessment, options)
    else:
        result = _bare(result, pool, outcome, options)
    warnings = list(dict.fromkeys(pool.notes.warnings))
    if not pool.exact and pool.notes.approximations:
        cause = "The linear form was used: the level is exact[[, and approximations lists what is not]]."
        warnings.append(note("linear-form", cause))
    return replace(result, warnings=warnings, approximations=list(dict.fromkeys(pool.notes.approximations)))


def _bare(result: DriftResult, pool: Pool, outcome: Outcome, options: Options) -> DriftResult:
    sides = landmark_sides(outcome, scan_balls(pool, outcome.landmarks), np.arange(len(outcome.landmarks)))
    rows = _users_rows(pool, outcome.landmarks.ids, options)
    landmarks = [
        Landmark(**rows[row_id], score=float(score), direction=DIRECTIONS[side])
        for row_id, score, side in zip(outcome.landmarks.ids, outcome.scores, sides, strict=True)
    ]
    if not options.min_effect:
        return replace(result, landmarks=landmarks)
    # The verdict rests on the effect size, so it must be the one that an explained result has.
    findings = locate(pool, outcome, search_regions(pool, outcome), True)[1] if result.is_significant else []
    return replace(result, landmarks=landmarks, **_effect(pool, findings)[2])


def _explained(
    result: DriftResult,
    pool: Pool,
    outcome: Outcome,
    described: Sequence[pd.DataFrame],
    assessment: Assessment | None,
    options: Options,
) -> DriftResult:
    with pool.aside() as start:
        search = search_regions(pool, outcome)
        own, found = locate(pool, outcome, search, result.is_significant)
        effect = start(partial(_effect, pool, found))
        if result.min_effect:  # The verdict then rests on it.
            result = replace(result, **effect()[2])

        def judged(located: Located) -> dict[str, Any]:
            return {"p_value": max(result.p_value, search.p_value(located.evidence))}

        result, places = with_landmarks(result, pool, outcome, own, found, judged, described, assessment, options)
        balls = [(place.located.evidence, place.features) for place in places if isinstance(place.located.region, Ball)]
        features = column_scores(pool, search.rules, balls)
        segments = compare_segments(pool, result.min_effect, options.include_values)
        contrast, scores, sizes = effect()
    column_tests = column_tests_of(pool, options)
    diagnoses = diagnoses_of_suspects(pool, options) if result.is_drift else []
    reference_scores, current_scores = np.split(by_id(pool, scores), [result.n_reference])
    result = replace(
        result,
        **sizes,
        _contrast=contrast,
        reference_scores=reference_scores,
        current_scores=current_scores,
        features=features,
        column_tests=column_tests,
        segments=segments,
    )
    return with_diagnoses(result, diagnoses)


def with_landmarks(
    result: DriftResult,
    pool: Pool,
    outcome: Outcome | None,
    of_outcome: list[Located],
    findings: list[Located],
    judged: Callable[[Located], dict[str, Any]],
    described: Sequence[pd.DataFrame],
    assessment: Assessment | None,
    options: Options,
) -> tuple[DriftResult, list[Place]]:
    """The result with its regions as the user sees them, and the findings' places. ``judged`` gives their verdicts."""
    encoder, errors = pool.source.encoder, assessment.errors if assessment else {}
    own, located, erring = describe_regions(
        pool, outcome.landmarks if outcome else pool.sketch[:0], of_outcome, findings, list(errors)
    )
    found = located if result.is_drift else []
    places, drifted = [*own, *found, *erring], slice(len(own), len(own) + len(found))
    if not places:
        return result, located
    costs = assessment.costs(pool, [place.located for place in found]) if assessment else {}
    projection, points = project(
        pool.matched, [place.middle for place in (*found, *erring)], np.concatenate([p.row.matrix for p in places])
    )
    rows = _users_rows(pool, np.concatenate([place.row.ids for place in places]), options)
    reader, sizes = Reader(encoder, options.preprocess), (pool.source.n_reference, result.n_current)
    describer = (
        Describer(described, sizes, options.column_types or {}) if described and options.include_values else None
    )

    notes = _notes(pool, scan_rules(pool.tested), found) if options.include_values else {}

    filters = FilterMaker(pool, options.preprocess is not None)
    illustrator = Illustrator(pool, options.preprocess is not None)

    def filter_of(place: Place) -> Filter:
        rule = place.closest[0] if place.closest else place.located.region
        if isinstance(rule, Topic):
            return Filter(obstacle="This region is a group of alike texts or images, which no rule describes.")
        if isinstance(rule, Ball):
            return Filter(obstacle="This region is a ball that no rule on a few columns comes close to.")
        return filters.make(rule)

    def landmark(place: Place, score: float, point: np.ndarray) -> Landmark:
        located, nearby, shown = place.located, place.neighbours, options.include_values
        shares = sample_shares(pool, located.bits)
        return Landmark(
            **rows[place.row.ids[0]],
            **costs.get(located, {}),
            **(illustrator.illustrate(located, place.row, place.inside) if shown else {}),
            **{"score": float(score)} | ({"p_value": errors[located]} if located in errors else judged(located)),
            direction=DIRECTIONS[located.side],
            reference_share=shares[0],
            current_share=shares[1],
            features=[f if shown else Feature(f.name, f.score, None, None) for f in place.features],
            rule=located.region.text(encoder.columns) if shown else None,
            closest_rule=place.closest[1] if place.closest and shown else None,
            notes=notes.get(located, []),
            described=describer.describe(by_id(pool, unpack_rows(located.bits, len(pool)))) if describer else [],
            reference_neighbours=nearby[nearby < sizes[0]].tolist(),
            current_neighbours=(nearby[nearby >= sizes[0]] - sizes[0]).tolist(),
            map_point=(float(point[0]), float(point[1])),
            _basis=result._basis,
            _shows_errors=located in errors,
            _region=located.region,
            _filter=filter_of(place) if shown else None,
            _reader=reader,
        )

    all_scores = [*(outcome.scores if outcome else ()), *(place.located.evidence for place in places[len(own) :])]
    landmarks = [landmark(*parts) for parts in zip(places, all_scores, points, strict=True)]
    impact = result.impact and with_findings(result.impact, landmarks[drifted], landmarks[drifted.stop :])
    result = replace(result, landmarks=landmarks[: len(own)], findings=landmarks[drifted], impact=impact)
    return replace(result, projection=projection, _reader=reader), located


def _notes(pool: Pool, scan: RuleScan, found: Sequence[Place]) -> dict[Located, list[str]]:
    """Each goes with the first finding that its column sets apart."""
    homes = {feature.name: place.located for place in reversed(found) for feature in place.features}
    said = {place.located.region.text(pool.source.encoder.columns) for place in found}
    notes: dict[Located, list[str]] = {}
    for name, located in homes.items():
        if text := exchanged_gaps(pool, scan, name, said):
            notes.setdefault(located, []).append(text)
    return notes


def _effect(pool: Pool, findings: Sequence[Located]) -> tuple[Contrast, np.ndarray, dict[str, Any]]:
    """The model behind the row scores, the scores, and the result's fields for the size of the drift."""
    shares = [sample_shares(pool, found.bits) for found in findings]
    contrasts = tuple((found.region, abs(a - b) / (a + b)) for found, (a, b) in zip(findings, shares, strict=True))
    contrast, scores, effect = fit_contrast(pool, contrasts)
    effect = effect.at_least(widest_gap(pool, findings))
    return contrast, scores, {"effect_size": effect.size, "effect_interval": effect.interval}


def _basis(pool: Pool) -> Basis:
    basis = Basis(pool.design.contexts.names if pool.design.contexts else ())
    encoder = pool.source.encoder
    if encoder.is_only_vectors and len(encoder.vector_blocks) == 1:
        basis = replace(
            basis, only=encoder.columns[encoder.spaces[0].column].content if encoder.spaces else "embedding"
        )
    return replace(basis, has_embedding=bool(len(encoder.embedding)))


def with_model(basis: Basis, assessment: Assessment | None) -> Basis:
    if assessment is None:
        return basis
    return replace(basis, metric=assessment.impact.metric, has_labels=bool(assessment.impact.realised_interval))


def by_id(pool: Pool, values: np.ndarray) -> np.ndarray:
    ordered = np.empty_like(values)
    ordered[pool.ids] = values
    return ordered


def _users_rows(pool: Pool, ids: np.ndarray, options: Options) -> dict[int, dict[str, Any]]:
    """For each id, the fields of a `Landmark` that point at the row as the user gave it."""
    fields: dict[int, dict[str, Any]] = {}
    for name, sample, first in zip(
        ("reference", "current"), pool.source.samples, (0, pool.source.n_reference), strict=True
    ):
        positions = np.unique(ids[(ids >= first) & (ids < first + sample.n_rows)]) - first
        fields |= {first + own["position"]: own for own in rows_at(sample, name, positions, options.include_values)}
    return fields


def rows_at(sample: Sample, name: str, positions: np.ndarray, include_values: bool) -> Iterator[dict[str, Any]]:
    raw = sample.given.take(positions) if len(positions) and include_values else None
    for at, position in enumerate(positions.tolist()):
        row_id, row = (None, None) if raw is None else label_and_values(raw, at, position)
        yield {"sample": name, "position": position, "row_id": row_id, "row": row}
