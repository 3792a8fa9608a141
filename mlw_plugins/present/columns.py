"""The columns' part of a view: which ones to name, and each one's test."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from mlw_plugins.common.words import (
    LONGEST_CELL,
    LONGEST_NAME,
    beside,
    counted,
    listed,
    share_text,
    told_apart,
    value_text,
)
from mlw_plugins.encoding.columns import column_label
from mlw_plugins.explain.column_tests import ColumnTest
from mlw_plugins.explain.features import BEYOND_CHANCE
from mlw_plugins.explain.histograms import Histogram
from mlw_plugins.present.view import Cell, ColumnVerdict, Series, Table
from mlw_plugins.scans.columns import WIDE

if TYPE_CHECKING:
    from mlw_plugins.results.drift import DriftResult

DISTANCES = {"psi": "PSI", "jensen_shannon": "Jensen-Shannon", "wasserstein": "Wasserstein"}
_MOST_GUESSED = 3  # Without a column that drifted on its own.
_MOST_NAMED, _FIRST_OF_MANY = 60, 10


def most_involved(result: DriftResult) -> list[str]:
    """Every column that drifted, and then those whose relation to another one changed."""
    drifted, best = result.column_tests.drifted, max(result.features.values(), default=0)
    if result._basis.n_windows:  # Whole rows may alarm, as copies do, with no column to blame.
        return drifted
    if not drifted:  # Every column has a little evidence by chance, so only those near the best count.
        return [name for name, score in result.features.items() if score > best / 3][:_MOST_GUESSED]
    related = (name for name, score in result.features.items() if score > max(best / 3, BEYOND_CHANCE))
    return list(dict.fromkeys([*drifted, *related]))


def name_columns(names: Iterable[str]) -> str:
    involved = _listed(list(names))
    return involved and f"Most involved: {involved}."


def compared_columns(result: DriftResult, readable: Collection[str] | None, embeddings: Mapping[str, str]) -> str:
    """In an order that the drift does not change. Columns that have only a position are counted."""
    names, basis = result.features, result._basis
    named = {embeddings.get(n, n) for n in names if readable is None or n in readable or n in embeddings}
    if basis.has_embedding:
        named |= {embeddings.get(name, "an embedding") for name in result.column_tests.coordinates}
    elif basis.only and named <= {"0"}:
        return f"Compared: each row's {basis.only}."
    if all(column_label(name) != name for name in named):
        return f"Compared: {counted(len(names), 'value')} in each row." if names else ""
    return f"Compared: {_listed(sorted(named), _FIRST_OF_MANY + 2)}."


def unconfirmed(result: DriftResult) -> list[str]:
    """For columns that pass their own test where the overall one finds nothing."""
    if result.is_significant or not (drifted := result.column_tests.drifted):
        return []
    return [f"The column tests flag {_listed(drifted)}, which the overall test does not confirm."]


def columns_table(result: DriftResult) -> Table | None:
    """The columns most involved, with their tests. A result saved by release 0.1 has only their evidence."""
    names, tests = most_involved(result), result.column_tests
    shown, best = _shown(names), max(result.features.values(), default=0) or 1
    label = told_apart(result.features, LONGEST_CELL)
    headers, rows = ["Column"], [[Cell(label(name), name)] for name in shown]
    if tests:
        headers += ["p-value", "Effect", "PSI", ""]
        for row, name in zip(rows, shown, strict=True):
            figures, is_drift = _figures(tests[name], result.alpha), tests[name].is_drift
            size = figures["Effect size"].value
            mark = Cell("", size, "alarm", bar=size) if is_drift else Cell("not on its own", tone="faint")
            row += [figures["p-value"], figures["Effect size"], figures["PSI"], mark]
    else:
        headers += ["Evidence", ""]
        for row, score in zip(rows, map(result.features.__getitem__, shown), strict=True):
            row += [Cell(f"{score:.1f}", score), Cell("", score, "alarm", bar=score / best)]
    title = "Columns most involved" + f" ({len(shown)} of {len(names):,})" * (len(shown) < len(names))
    return Table(title, headers, rows, range(1, len(headers) - 1), name_columns(names)) if rows else None


def tested_columns(result: DriftResult, readable: Collection[str] | None) -> list[ColumnVerdict]:
    tests = result.column_tests
    names = tests.listed if readable is None else islice((name for name in tests if name in readable), WIDE)
    return [_tested(name, tests[name], result) for name in names]


def _shown(names: Sequence[str], most: int = _MOST_NAMED) -> Sequence[str]:
    return names if len(names) <= most else names[:_FIRST_OF_MANY]


def _listed(names: Sequence[str], most: int = _MOST_NAMED) -> str:
    label = told_apart(names, LONGEST_NAME)
    shown = [label(column_label(name)) for name in _shown(names, most)]
    return listed(shown, len(names))


def _figures(test: ColumnTest, alpha: float) -> dict[str, Cell]:
    distances = {title: test.distances[name] for name, title in DISTANCES.items()}
    return {
        "p-value": Cell(beside(test.p_value, alpha), test.p_value),
        "Effect size": Cell(share_text(round(test.effect_size, 3)), test.effect_size),
        **{title: Cell("" if value is None else f"{value:.3f}", value) for title, value in distances.items()},
    }


def _tested(name: str, test: ColumnTest, result: DriftResult) -> ColumnVerdict:
    figures = _figures(test, result.alpha)
    if test.is_drift and result.is_drift:
        verdict, claim = Cell("drift", True, "alarm"), "The column drifted"
    elif test.is_drift:
        verdict, claim = Cell("unconfirmed", True, "caution"), "The column differs, but the table raised no alarm"
    elif test.p_value <= result.alpha:
        verdict, claim = Cell("small drift", False), "The column's drift is under the minimum effect"
    else:
        verdict, claim = Cell("no drift", False), "No drift is detected in the column"
    return ColumnVerdict(
        name=name,
        verdict=verdict,
        sentence=f"{claim}. The p-value is {figures['p-value'].text}, adjusted for all columns; the threshold is "
        f"{result.alpha:g}. The effect size is {figures['Effect size'].text}.",
        figures=figures,
        histogram=_bars(name, test.histogram) if result.include_values else None,
    )


def _bars(name: str, histogram: Histogram) -> Series:
    """Each sample's share in each bar, and then in a bar of gaps if there are any."""
    labels = [level + " (new)" * (level in histogram.new_levels) for level in histogram.levels or ()]
    if edges := histogram.edges:
        width = edges[1] - edges[0] if isinstance(edges[0], float) and isinstance(edges[1], float) else None
        labels = [f"from {value_text(edge, spread=width)}" for edge in edges[:-1]]
    counts = {"reference": [*histogram.reference], "current": [*histogram.current]}
    if histogram.reference_missing or histogram.current_missing:
        labels.append("(missing)")
        counts["reference"].append(histogram.reference_missing)
        counts["current"].append(histogram.current_missing)
    shares = {sample: [n / max(sum(rows), 1) for n in rows] for sample, rows in counts.items()}
    return Series(column_label(name), {"label": labels, **shares}, axis="Share of rows")
