"""A landmark in words, and a finding's part of the view."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import TYPE_CHECKING

from mlw_plugins.common.words import LONGEST_CELL, printable, share_text, shortened, told_apart, value_text
from mlw_plugins.encoding.columns import OTHER, column_label
from mlw_plugins.explain.described import Described
from mlw_plugins.explain.examples import Example
from mlw_plugins.explain.features import Feature
from mlw_plugins.present.examples import example_sentences, phrases_sentence, quote
from mlw_plugins.present.impact import cost_sentences, cost_words, error_words
from mlw_plugins.present.view import Cell, Finding, Table

if TYPE_CHECKING:
    from mlw_plugins.results.landmark import Landmark

_TELLING = 0.3  # The least feature score that is worth a mention.
_CLOSE = 0.5  # The least precision and recall of a closest rule that is worth one.
_MOST_TRAITS, _MOST_FEATURES, _MOST_DESCRIBED = 3, 5, 3
_PARTS = "some of those where ", "some of those with "
_LANGUAGES = {"sql": "SQL", "query": "pandas"}


def describe_landmark(landmark: Landmark) -> str:
    row = f"{landmark.sample} row {landmark.position}"
    if landmark.reference_share is None or landmark.current_share is None:
        return f"The current data has {'more' if landmark.direction == 'over' else 'fewer'} rows like {row}."
    words = "; ".join(filter(None, [_own_quote(landmark), "".join(_traits(landmark, landmark.features))]))
    if landmark._shows_errors:
        place = (
            f"rows like {row}{f' ({words})' if words else ''}, {share_text(landmark.current_share)} of the current data"
        )
        return printable(f"Errors grew in {place} (p = {landmark.p_value:.2g}).{error_words(landmark)}")
    basis = landmark._basis
    shares = f"the current data and {share_text(landmark.reference_share)} of the reference"
    if landmark.usual_range:
        shares = f"this {basis.unit}; usually {range_text(landmark.usual_range)}"
    return printable(
        f"Rows like {row}{f' ({words})' if words else ''} are {share_text(landmark.current_share)} of {shares}"
        f"{', at the same mix of contexts' * bool(basis.given)} (p = {landmark.p_value:.2g})."
    )


def _own_example(mark: Landmark) -> list[Example]:
    """None if the landmark's own cell is a gap."""
    return [each for each in mark.examples[:1] if (each.sample, each.position) == (mark.sample, mark.position)]


def _own_quote(mark: Landmark) -> str:
    """A rule says more of a region than one of its rows does."""
    return "" if mark.rule else "".join(map(quote, _own_example(mark)))


def range_text(shares: tuple[float, float]) -> str:
    low, high = map(share_text, shares)
    return low if low == high else f"between {low} and {high}"


def finding_views(findings: Sequence[Landmark], columns: Collection[str] | None, names: Iterable[str]) -> list[Finding]:
    """``names`` are those of all the columns."""
    values = [v for f in findings for each in f.features for v in (each.inside, each.elsewhere) if isinstance(v, str)]
    label = told_apart([*names, *values], LONGEST_CELL)
    largest = max((share or 0 for f in findings for share in (f.reference_share, f.current_share)), default=0)
    return [_finding(number, finding, largest, columns, label) for number, finding in enumerate(findings, start=1)]


def _finding(
    number: int, mark: Landmark, largest: float, columns: Collection[str] | None, label: Callable[[object], str]
) -> Finding:
    features = [feature for feature in mark.features if columns is None or feature.name in columns]
    lead, traits = _traits(mark, features)
    shares = {"reference": mark.reference_share or 0, "current": mark.current_share or 0}
    more, arrow, change = ("More", "▲", "New") if mark.direction == "over" else ("Fewer", "▼", "Gone")
    has_label = mark.row_id is not None and str(mark.row_id) != str(mark.position)
    nearest = {"reference": mark.reference_neighbours, "current": mark.current_neighbours}
    is_readable = len(features) == len(mark.features)  # A rule on pixels or coordinates tells a reader nothing.
    closest = _closest(mark) if is_readable else ""
    costs = [*([error_words(mark).strip()] if mark._shows_errors else ()), *cost_sentences(mark)]
    more, change = ("Errors", "Errors") if mark._shows_errors else (more, change)
    is_fewer = mark.direction == "under" and not mark._shows_errors
    elsewhere = _elsewhere(features, label) if is_fewer and lead not in _PARTS else ""
    filters = mark._filters() if is_readable and (mark.rule or closest) else {}
    return Finding(
        number=number,
        sentence=describe_landmark(mark),
        remarks=[
            *[f"Closest rule: {closest}"] * bool(closest),
            *filter(None, [phrases := phrases_sentence(mark.phrases)]),
            *example_sentences(mark.examples[len(_own_example(mark)) :], bool(mark.rule)),
            *mark.notes,
            *cost_sentences(mark),
            *(line for column in mark.described for line in column.summary().splitlines()),
        ],
        title=f"{'More errors in' if mark._shows_errors else more} rows like {mark.sample} row {mark.position}",
        index=f" (index {shortened(mark.row_id, 40)})" if has_label else "",
        traits="; ".join(filter(None, [_own_quote(mark), lead + traits])),
        elsewhere=elsewhere,
        explanation=". ".join(
            filter(
                None,
                [lead * (lead in _PARTS) + traits, " ".join(filter(None, [phrases, elsewhere, *mark.notes, *costs]))],
            )
        ),
        change=Cell(f"{arrow}\u00a0{more if all(shares.values()) or lead in _PARTS else change}", mark.direction),
        shares={sample: Cell(share_text(share), share, bar=share / largest) for sample, share in shares.items()},
        usual=Cell(range_text(mark.usual_range).removeprefix("between ").replace("and", "to"), mark.usual_range)
        if mark.usual_range
        else None,
        p_value=Cell(f"{mark.p_value:.2g}", mark.p_value),
        cost=cost_words(mark),
        described={column.name: _described(column) for column in mark.described[:_MOST_DESCRIBED]},
        telling={feature.name: Cell(f"{feature.score:.2f}", feature.score) for feature in _telling(features)},
        features=_features_table(features, label),
        sample=mark.sample,
        position=mark.position,
        nearest={mark.sample: [mark.position, *nearest.pop(mark.sample)], **nearest},
        row=mark.row,
        map_point=mark.map_point,
        examples=mark.examples,
        phrases=phrases,
        closest_rule=closest,
        filters={language: text for key, language in _LANGUAGES.items() if (text := filters.get(key))},
    )


def _closest(mark: Landmark) -> str:
    if not (closest := mark.closest_rule) or min(closest.precision, closest.recall) < _CLOSE:
        return ""
    return (
        f"{closest.rule}. It takes in {share_text(closest.recall)} of these rows, "
        f"and {share_text(closest.precision)} of its own are among them."
    )


def _telling(features: Sequence[Feature]) -> list[Feature]:
    return [feature for feature in features if feature.score >= _TELLING]


def _traits(landmark: Landmark, features: list[Feature]) -> tuple[str, str]:
    """Words to lead in, and the region's rule or else the few of ``features`` that do most to set it apart."""
    if landmark.rule and features[:1] == landmark.features[:1]:  # The rule's own column comes first.
        return "", landmark.rule
    # A topic's own column has no typical value, and its examples stand for it.
    is_topic = bool(landmark.examples or landmark._basis.only) and features[:1] and features[0].inside is None
    telling = _telling(features[int(bool(is_topic)) : _MOST_TRAITS])
    lead = "set apart by " if telling and telling[0].inside in (None, OTHER) else ""
    if telling and not lead and all(feature.share is not None for feature in telling):
        # Levels alone would read as a rule, which holds far more rows than the ball.
        lead = _PARTS[any(feature.share != 1 for feature in telling)]
    return lead, ", ".join(feature.summary() for feature in telling)


def _elsewhere(features: Sequence[Feature], label: Callable[[object], str]) -> str:
    """The landmark of a region that lost rows is the reference's, and says nothing of the rows that remain."""
    values = [
        f"{column_label(label(f.name))} is typically {label(value_text(f.elsewhere, spread=f.spread))}"
        for f in _telling(features[:_MOST_TRAITS])
        if f.elsewhere not in (None, OTHER)
    ]
    return f"Elsewhere, {', '.join(values)}." if values else ""


def _features_table(features: Sequence[Feature], label: Callable[[object], str]) -> Table | None:
    rows = [
        [Cell(label(value_text(v, spread=f.spread)), v) for v in (f.name, f.inside, f.elsewhere)]
        for f in _telling(features[:_MOST_FEATURES])
        if f.inside is not None
    ]
    return Table("", ["Column", "In these rows", "Elsewhere"], rows, numeric=(1, 2)) if rows else None


def _described(column: Described) -> str:
    measure = "mean {}" if column.level is None else "{} are “{}”"
    parts = [
        f"{sample}: {measure.format(inside, shortened(column.level, 30))}" + f" ({outside} elsewhere)" * bool(outside)
        for sample, (inside, outside) in column.figures().items()
    ]
    return "; ".join([*parts, "gaps aside"] if parts and column.has_gaps else parts)
