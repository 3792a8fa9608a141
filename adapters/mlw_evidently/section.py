"""A result as a section of an Evidently report."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from evidently.legacy.model.widget import BaseWidgetInfo, Insight
from evidently.legacy.renderers.html_widgets import ColumnDefinition, CounterData, RichTableDataRow, WidgetSize, counter

from mlw_evidently import figures
from mlw_evidently.columns import columns_table
from mlw_evidently.details import Details
from mlw_evidently.findings import findings_table
from mlw_evidently.samples import HostSamples
from mlw_evidently.tables import stacking_table
from mlw_evidently.text import breakable, plain
from mlw_plugins import DriftResult, Table, View
from mlw_plugins.hosting import Series

TITLE = "Landmark Drift"
_PAGE_BYTES = 420_000  # The rest of 500 kB is for the table's own cells.
_MOST_NOTES, _BAR = 8, 12
_HALF_A_PHONE = 6  # A counter's characters.


def section(
    result: DriftResult,
    samples: HostSamples,
    title: str = TITLE,
    spell: Callable[[Any], str] | None = None,
    sources: Sequence[object] = (),
    arguments: str = "",
) -> list[BaseWidgetInfo]:
    """``arguments`` is a sentence on the settings, by which sections with one title differ."""
    details = Details(result, samples)
    view = details.view(spell, sources)
    top = [_heading(view, title, arguments), *_counters(view)]
    if view.findings and (details.has_pictures or details.has_thumbnails):
        top.append(_gallery(view.series["pictures"], details))
    columns = [columns_table(view.column_tests)] if view.column_tests else []
    widgets = [*top, *columns, *map(_table, view.tables), *_plots(view, details), _footnote(view, details)]
    if view.findings:
        spare = _PAGE_BYTES - len(json.dumps([widget.dict() for widget in widgets]))
        # Evidently writes what a row expands to into the page twice.
        widgets.insert(len(top), findings_table(view.findings, details, spare // 2))
    return widgets


def _heading(view: View, title: str, arguments: str) -> BaseWidgetInfo:
    widget = counter(counters=[CounterData(view.headline, breakable(plain(title, 240), 12))])
    about = [f"{view.setting.removesuffix('.')}.", view.compared, arguments]
    widget.details = breakable(plain(" ".join(about), 2000))
    widget.insights = _insights(view.sentences)
    return widget


def _counters(view: View) -> list[BaseWidgetInfo]:
    """In pairs, which stack on a narrow page: one row of counters never wraps. A long figure needs a whole row."""
    figures = [CounterData(name, cell.text) for name, cell in view.counters.items()]
    step = 2 if all(len(cell.text) <= _HALF_A_PHONE for cell in view.counters.values()) else 1
    return [counter(counters=figures[at : at + step], size=WidgetSize.HALF) for at in range(0, len(figures), step)]


def _gallery(series: Series, details: Details) -> BaseWidgetInfo:
    strips = [(heading, details.example_tiles(finding)) for heading, finding in series.values.items()]
    return _titled(figures.gallery(strips), series)


def _table(table: Table) -> BaseWidgetInfo:
    rows = [[plain(f"{'▇' * round(_BAR * (cell.bar or 0))} {cell.text}", 240) for cell in row] for row in table.rows]
    columns = [ColumnDefinition(plain(header), f"cell{at}") for at, header in enumerate(table.headers)]
    cells = [RichTableDataRow({f"cell{at}": text for at, text in enumerate(row)}) for row in rows]
    return stacking_table(plain(table.title, 160), columns, cells, {"cell0": 150})


def _plots(view: View, details: Details) -> list[BaseWidgetInfo]:
    captions = [f"{details.label(finding)} {finding.explanation}" for finding in view.findings]
    charts: dict[str, Callable[[Series], BaseWidgetInfo]] = {
        "map": lambda series: figures.sample_map(series, view.findings, captions),
        "pixels": figures.pixel_ranking,
        "columns": figures.ranking,
    }
    plots = [_titled(draw(series), series) for name, draw in charts.items() if (series := view.series.get(name))]
    for plot in plots if len(plots) > 1 else ():
        plot.size = WidgetSize.HALF.value
    return plots


def _footnote(view: View, details: Details) -> BaseWidgetInfo:
    lines, notes = list(view.footnotes), list(view.warnings[:_MOST_NOTES])
    if view.findings and details.are_thinned:
        lines.append("The charts and typical values under each finding come from a random part of the rows.")
    if more := len(view.warnings) - len(notes):
        notes.append(f"The result's warnings hold {more:,} more note{'s' * (more > 1)}.")
    widget = counter(counters=[])
    widget.details, widget.insights = " ".join(lines), _insights(notes)
    return widget


def _insights(notes: Sequence[str]) -> list[Insight]:
    return [Insight(title="", severity="info", text=breakable(plain(note, 600))) for note in notes]


def _titled(widget: BaseWidgetInfo, series: Series) -> BaseWidgetInfo:
    widget.title, widget.details = series.title, series.caption
    return widget
