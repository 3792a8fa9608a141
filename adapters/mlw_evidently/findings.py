"""The table of findings."""

import json
from collections.abc import Sequence

from evidently.legacy.model.widget import BaseWidgetInfo
from evidently.legacy.renderers.html_widgets import (
    ColumnDefinition,
    DetailsPartInfo,
    RichTableDataRow,
    RowDetails,
    rich_table_data,
)

from mlw_evidently.details import Details
from mlw_evidently.text import column_text, plain
from mlw_plugins import Described, Landmark, share_text

_MOST_DESCRIBED = 3
# Evidently makes the whole page as wide as its widest table, so this one must be able to get narrow.
_CELL = {"padding": "12px 0 12px 8px"}
_PROSE = {"minWidth": 120, "overflowWrap": "anywhere"}
_STYLES = {"landmark": _PROSE | {"minWidth": 90}, "sentence": _PROSE, "traits": _PROSE}


def findings_table(findings: Sequence[Landmark], details: Details, budget: int) -> BaseWidgetInfo:
    """``budget`` is the bytes of JSON that all the expanded rows may take."""
    described = [column.name for column in findings[0].described[:_MOST_DESCRIBED]]
    titles = {"landmark": "Landmark", "sentence": "Text", "traits": "What sets these rows apart"}
    titles |= {"direction": "Change", "reference": "Reference share", "current": "Current share"}
    titles |= {f"described{at}": plain(column_text(name), 30) for at, name in enumerate(described)}
    titles |= {"p_value": "p-\u2060value"}  # A word joiner keeps it on one line.
    cells = [_cells(at + 1, finding, details) for at, finding in enumerate(findings)]
    tabs = _within(budget, [details.parts(finding) for finding in findings])
    table = rich_table_data(
        title="Where the data drifted",
        columns=[ColumnDefinition(title, key) for key, title in titles.items() if any(row.get(key) for row in cells)],
        data=[RichTableDataRow(row, RowDetails(parts)) for row, parts in zip(cells, tabs, strict=True)],
    )
    for column in table.params["columns"]:
        column |= {"width": "auto", "headerStyle": _CELL, "cellStyle": _CELL | _STYLES.get(column["field"], {})}
    table.details = "A landmark is a real row that stands for a region of similar rows. Expand it to see them."
    return table


def traits(finding: Landmark, details: Details) -> str:
    telling = details.telling(finding)
    if finding.rule and finding.features and details.is_shown(finding.features[0]):
        return finding.rule
    return ", ".join(feature.summary() for feature in telling[:3])


def _change(finding: Landmark) -> str:
    if finding.direction == "over":
        return "More" if finding.reference_share else "New"
    return "Fewer" if finding.current_share else "Gone"


def _cells(number: int, finding: Landmark, details: Details) -> dict[str, str]:
    assert finding.reference_share is not None
    assert finding.current_share is not None
    return {
        "landmark": f"#{number}: {plain(details.label(finding))}",
        "sentence": plain(details.sentence(finding), 160) if details.sentences else "",
        "traits": plain(". ".join([traits(finding, details), *finding.notes]).removeprefix(". "), 600),
        "direction": f"{'▲' if finding.direction == 'over' else '▼'}\u00a0{_change(finding)}",
        "reference": share_text(finding.reference_share),
        "current": share_text(finding.current_share),
        "p_value": f"{finding.p_value:.2g}",
        **{
            f"described{at}": plain(_described(column), 240)
            + "; gaps aside" * (column.has_gaps and bool(column.figures()))
            for at, column in enumerate(finding.described[:_MOST_DESCRIBED])
        },
    }


def _described(column: Described) -> str:
    measure = "mean {}" if column.level is None else "{} are “{}”"
    return "; ".join(
        f"{sample}: {measure.format(inside, plain(column.level, 30))}" + (f" ({outside} elsewhere)" if outside else "")
        for sample, (inside, outside) in column.figures().items()
    )


def _within(budget: int, tabs: Sequence[Sequence[DetailsPartInfo]]) -> list[list[DetailsPartInfo]]:
    """Every finding's first tab, then every second one, and so on while they fit."""
    kept: list[list[DetailsPartInfo]] = [[] for _ in tabs]
    for _, at, part in sorted(((rank, at, part) for at, parts in enumerate(tabs) for rank, part in enumerate(parts))):
        if (size := len(json.dumps(part.info.dict()))) <= budget:
            budget -= size
            kept[at].append(part)
    return kept
