"""The view of one comparison."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING

from mlw_plugins.common.errors import InputError
from mlw_plugins.common.notes import note, worded
from mlw_plugins.common.words import beside, counted, interval_text, share_text, value_text
from mlw_plugins.encoding.columns import column_label
from mlw_plugins.present.columns import columns_table, compared_columns, tested_columns, unconfirmed
from mlw_plugins.present.findings import finding_views
from mlw_plugins.present.impact import impact_counters, impact_sentences
from mlw_plugins.present.pictures import pixel_scores
from mlw_plugins.present.segments import context_names, segment_sentences, segments_table
from mlw_plugins.present.view import Cell, Finding, Series, Spell, View

if TYPE_CHECKING:
    from mlw_plugins.results.drift import DriftResult

_MOST_LISTED, _MOST_RANKED, _MOST_PICTURED = 5, 12, 3
_MEASURABLE, _SMALL = 0.001, 0.02  # Effect sizes.
DESCRIPTIVE = note("descriptive", "The alarm chose these rows, so their p-values and sizes are only descriptive.")
_DIFFUSE = "The drift is diffuse: no single region differs significantly."
_NO_RULE = "No one group of rows stands out."


def comparison_view(
    result: DriftResult,
    spell: Spell = None,
    *,
    sources: Sequence[object] = (),
    columns: Collection[str] | None = None,
    embeddings: Mapping[str, str] | None = None,
    picture_shape: tuple[int, ...] | None = None,
) -> View:
    """The keywords are what a door may know of the samples, and a result does not.

    ``sources`` names the two samples. ``columns`` are those that mean something to a reader, as pixels and
    coordinates do not. ``embeddings`` maps each coordinate to its embedding's name.
    """
    is_explained = result.is_drift and result.effect_size is not None and result.current_scores is not None
    is_diffuse = is_explained and not result.findings
    is_harmed = result.impact is not None and result.impact.is_harmful
    series = dict(_test_series(result))
    if is_explained:
        series |= _column_series(result.features, columns, embeddings or {}, picture_shape)
    if is_diffuse:
        scores = {column_label(name): s for name, s in islice(result.features.items(), _MOST_LISTED) if s > 0}
        series["diffuse"] = Series(
            "No findings: the drift is diffuse",
            {} if result._basis.only else scores,
            caption="No single region differs significantly.",
            axis="Columns most involved (log likelihood ratio)",
        )
    findings = finding_views(
        [*result.findings, *(result.impact.findings if result.impact else ())], columns, result.features
    )
    if findings:
        series["pictures"] = _gallery(findings)
    verdict, headline = _verdicts(result)
    of_model = list(impact_sentences(result.impact)) if result.impact else []
    if result.impact and (
        result.alarm_on == "harm" or (result.is_alarm and not result.is_drift)
    ):  # The verdict that pages comes first.
        verdict, headline, of_model = of_model[0], of_model[0], [*of_model[1:], worded(verdict, spell)]
    return View(
        verdict=worded(verdict, spell),
        headline=headline,
        tone="alarm" if result.is_alarm else "caution" if result.is_significant or is_harmed else "quiet",
        setting=_setting(result, sources),
        compared=compared_columns(result, columns, embeddings or {}),
        counters=_counters(result),
        footnotes=list(_footnotes(result)),
        sentences=[
            *[DESCRIPTIVE] * result._basis.is_descriptive,
            *of_model,
            *(diagnosis.summary() for diagnosis in result.diagnoses),
            *segment_sentences(result),
            *unconfirmed(result),
        ],
        filters=dict(_diagnoses_filters(result)),
        tables=segments_table(result),
        findings=findings,
        no_findings=(_NO_RULE if result._basis.n_windows else _DIFFUSE) * is_diffuse,
        columns=columns_table(result) if is_explained and not result._basis.only else None,
        column_tests=[] if result._basis.only else tested_columns(result, columns),
        series=series,
        warnings=[worded(text, spell) for text in result.warnings],
        approximations=[worded(text, spell) for text in result.approximations],
    )


def _diagnoses_filters(result: DriftResult) -> Iterator[tuple[str, str]]:
    for diagnosis in result.diagnoses:
        with suppress(InputError):
            if (sql := diagnosis.to_sql()) != "TRUE":
                yield diagnosis.summary(), sql


def _verdicts(result: DriftResult) -> tuple[str, str]:
    """With its figures, and as a headline above counters that hold them."""
    test, effect = f"p = {beside(result.p_value, result.alpha)}", result.effect_size
    basis = result._basis
    test = f"approximate {test}" if basis.n_windows else test
    scope = " beyond the usual" * bool(basis.n_windows) + f", given {context_names(basis.given)}" * bool(basis.given)
    plain_scope = " beyond the usual" * bool(basis.n_windows) + " within contexts" * bool(basis.given)
    if not result.is_significant:
        yardstick = f"{basis.windows} differ among themselves" if basis.n_windows else "chance would explain"
        return (
            f"No drift detected{scope} ({test}, above alpha = {result.alpha:g}).",
            f"Drift{plain_scope} is NOT detected. The samples differ no more than {yardstick}.",
        )
    if effect is None:
        return f"Drift detected{scope} ({test}).", f"Drift{plain_scope} is detected."
    size = (
        f"roughly {share_text(effect)} of the rows changed" if effect >= _MEASURABLE else "it is too slight to measure"
    )
    if not result.is_drift:
        below = "effect size {effect}, below {min_effect:name}[[ =]] {least:g}"
        small = "No alarm: the drift is real ({test}) but small (" + below + ")."
        return (
            note("small-drift", small, test=test, effect=beside(effect, result.min_effect), least=result.min_effect),
            f"No alarm. The drift is real, but under the minimum effect of {share_text(result.min_effect)}: {size}.",
        )
    where = "" if result.projection is None else ", with no one region standing out"
    if count := len(result.findings):
        where = f", and {counted(count, 'landmark')} show{'s' * (count == 1)} where"
    is_small = effect < _SMALL and not scope  # What is unexpected matters, however few its rows.
    verdict = f"Drift {'is real but small' if is_small else 'detected'}{scope} ({test}): {size}{_interval(result)}."
    if effect < _MEASURABLE:
        verdict = f"Drift detected{scope} ({test}), but too small for its size to be measured."
    return verdict, f"Drift{plain_scope} is detected: {size}{where}."


def _interval(result: DriftResult) -> str:
    if result.effect_interval is None:
        return ""
    low, high = (share_text(round(end, 3)) for end in result.effect_interval)
    return f" ({interval_text(result.alpha, low, high)})"


def _setting(result: DriftResult, sources: Sequence[object]) -> str:
    test = f"method {result.method.name}, {result.n_permutations:,} permutations"
    if result._basis.n_windows:
        test = f"judged against {result._basis.windows}"
    if sources:
        return f"{result.n_reference:,} rows of {sources[0]} against {result.n_current:,} of {sources[1]}; {test}."
    return f"{result.n_reference:,} reference rows, {result.n_current:,} current rows; {test}"


def _counters(result: DriftResult) -> dict[str, Cell]:
    return {
        "p-value": Cell(beside(result.p_value, result.alpha), result.p_value),
        "Effect Size": Cell(
            "n/a" if result.effect_size is None else share_text(result.effect_size), result.effect_size
        ),
        "Landmarks": Cell(str(len(result.findings)), len(result.findings)),
        "Current Rows": Cell(f"{result.n_current:,}", result.n_current),
    } | (impact_counters(result.impact) if result.impact else {})


def _footnotes(result: DriftResult) -> Iterator[str]:
    basis = result._basis
    test = (
        f"by the {result.method.name} test with {result.n_permutations:,} permutations, "
        f"so the smallest possible p-value is {1 / (result.n_permutations + 1):.2g}"
    )
    size = f"an estimate of the share of rows that changed{_interval(result)}"
    if basis.n_windows:
        test, size = f"in {basis.windows}. The p-value is approximate", "the share of rows beyond the usual range"
    yield (
        f"{counted(result.n_current, 'current row')} against {counted(result.n_reference, 'reference row')}, {test}. "
        f"Drift needs a p-value of at most {result.alpha:g}. The effect size is {size}."
    )
    if basis.given:
        yield (
            f"The mix of contexts may change, and shares are at the current mix. With no counterpart, and so left "
            f"out: {result.unmatched_rows[1]:,} current and {result.unmatched_rows[0]:,} reference rows."
        )
    if not result.include_values:
        yield "Cell values are withheld, and rows are named by their positions."


def _test_series(result: DriftResult) -> Iterator[tuple[str, Series]]:
    observed = f"Observed: {value_text(result.statistic)} (p = {beside(result.p_value, result.alpha)})"
    marks = {
        "observed": Cell(observed, result.statistic, "alarm" * result.is_significant),
        "threshold": Cell(f"Threshold: {value_text(result.threshold)} (alpha = {result.alpha:g})", result.threshold),
    }
    name, source = (
        ("Reference windows", "is usual") if result._basis.n_windows else ("Shuffled samples", "chance alone gives")
    )
    yield "null", Series(f"The statistic, and what {source}", {name: result.null_distribution}, marks, axis="Statistic")
    if result.projection is not None:
        points = {"reference": result.projection.reference, "current": result.projection.current}
        drawn = sum(map(len, points.values()))
        axis = f"{drawn:,} random rows. " if drawn < result.n_reference + result.n_current else ""
        axis += "The axes have no units" + (", and show the first findings best." if len(result.findings) > 2 else ".")
        caption = "Each dot is a row, and similar rows lie close together."
        yield "map", Series("Map of both samples", points, caption=caption, axis=axis)


def _gallery(findings: Sequence[Finding]) -> Series:
    """The first findings by heading, for a door that has their rows' pictures."""
    words = {"over": "more", "under": "fewer"}
    strips = {f"#{f.number}: {words[f.change.value]} images like these": f for f in findings[:_MOST_PICTURED]}
    return Series("What the drifted rows look like", strips)


def _column_series(
    scores: Mapping[str, float],
    columns: Collection[str] | None,
    embeddings: Mapping[str, str],
    shape: tuple[int, ...] | None,
) -> dict[str, Series]:
    if shape and all(name.count(",") == len(shape) - 1 for name in scores):
        caption = "The redder a pixel, the stronger the evidence that it drifted."
        return {"pixels": Series("Pixels most involved", {"scores": pixel_scores(scores, shape)}, caption=caption)}
    ranked: dict[str, float] = {}
    for name, score in scores.items():
        if len(ranked) < _MOST_RANKED and (columns is None or name in columns or name in embeddings):
            ranked.setdefault(column_label(embeddings.get(name, name)), score)  # An embedding ranks as its best column.
    caption = "Each column's evidence, alone or paired with another."
    return {"columns": Series("Columns most involved", ranked, caption=caption)} if len(ranked) > 1 else {}
