"""The table of column tests."""

import json
from collections.abc import Sequence
from itertools import accumulate, takewhile
from typing import Any

from evidently.legacy.model.widget import BaseWidgetInfo
from evidently.legacy.renderers.html_widgets import (
    ColumnDefinition,
    ColumnType,
    RichTableDataRow,
    RowDetails,
)

from mlw_evidently import figures
from mlw_evidently.tables import stacking_table
from mlw_evidently.text import labels, plain
from mlw_plugins import ColumnVerdict
from mlw_plugins.hosting import column_label

_BYTES = 50_000  # For the rows, and as many for the charts that they expand to.


def columns_table(columns: Sequence[ColumnVerdict]) -> BaseWidgetInfo:
    """Cells hold numbers, so that a click on a heading sorts by size."""
    label = labels((column.name for column in columns), 60)
    cells = [_cells(column, label(column_label(column.name))) for column in columns]
    cells = cells[: _fitting(cells)]
    charts = [figures.shares(column.histogram) for column in columns[: len(cells)] if column.histogram]
    tabs = [RowDetails().with_part("Both samples", chart) for chart in charts[: _fitting([c.dict() for c in charts])]]
    headings = [ColumnDefinition("Column", "column"), ColumnDefinition("Verdict", "verdict")]
    headings += [
        ColumnDefinition(sample.title(), sample, ColumnType.HISTOGRAM, None, {"xField": "x", "yField": "y", "color": c})
        for sample, c in figures.COLORS.items()
        if charts
    ]
    headings += [ColumnDefinition(title, f"figure{at}") for at, title in enumerate(columns[0].figures)]
    rows = [RichTableDataRow(row, tabs[at] if at < len(tabs) else None) for at, row in enumerate(cells)]
    table = stacking_table("Each column on its own", headings, rows, {"column": 170}, is_sortable=True)
    table.details = "P-values are adjusted for all the columns. Click a heading to sort."
    if len(cells) < len(columns):
        table.details += f" Only the {len(cells)} most drifted columns are listed."
    return table


def _cells(column: ColumnVerdict, name: str) -> dict[str, Any]:
    cells: dict[str, Any] = {"column": plain(name), "verdict": column.verdict.text}
    for at, (title, cell) in enumerate(column.figures.items()):
        cells[f"figure{at}"] = float(cell.text) if title == "p-value" else cell.value and round(cell.value, 3)
    for sample in figures.COLORS if column.histogram else ():
        shares = column.histogram.values[sample] if column.histogram else []
        cells[sample] = {"x": list(range(len(shares))), "y": [round(100 * share, 1) for share in shares]}
    return cells


def _fitting(parts: Sequence[Any]) -> int:
    return len(list(takewhile(_BYTES.__ge__, accumulate(len(json.dumps(part)) for part in parts))))
