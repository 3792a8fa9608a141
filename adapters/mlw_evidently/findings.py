"""The table of findings."""

import json
from collections.abc import Sequence

from evidently.legacy.model.widget import BaseWidgetInfo
from evidently.legacy.renderers.html_widgets import (
    ColumnDefinition,
    DetailsPartInfo,
    RichTableDataRow,
    RowDetails,
)

from mlw_evidently.details import Details
from mlw_evidently.tables import stacking_table
from mlw_evidently.text import labels, plain
from mlw_plugins.hosting import Finding, column_label

_PROSE = {"landmark": 130, "sentence": 160, "traits": 200}


def findings_table(findings: Sequence[Finding], details: Details, budget: int) -> BaseWidgetInfo:
    """``budget`` is the bytes of JSON that all the expanded rows may take."""
    titles = {"landmark": "Landmark", "sentence": "Text", "traits": "What sets these rows apart"}
    titles |= {
        "direction": "Change",
        "reference": "Reference share",
        "usual": "Usual range",
        "current": "Current share",
    }
    label = labels(findings[0].described, 30)
    titles |= {f"described{at}": plain(label(column_label(name))) for at, name in enumerate(findings[0].described)}
    titles |= {"p_value": "p-value"}
    cells = [_cells(finding, details) for finding in findings]
    tabs = _within(budget, [details.parts(finding) for finding in findings])
    table = stacking_table(
        "Where the data drifted",
        [ColumnDefinition(title, key) for key, title in titles.items() if any(row.get(key) for row in cells)],
        [RichTableDataRow(row, RowDetails(parts)) for row, parts in zip(cells, tabs, strict=True)],
        _PROSE,
    )
    table.details = "A landmark is a real row that stands for a region of similar rows. Expand it to see them."
    return table


def _cells(finding: Finding, details: Details) -> dict[str, str]:
    return {
        "landmark": f"#{finding.number}: {plain(details.label(finding), 100)}",
        "sentence": plain(details.sentence(finding), 160) if details.sentences else "",
        "traits": plain(finding.explanation, 600),
        "direction": finding.change.text,
        **{sample: share.text for sample, share in finding.shares.items()},
        "usual": finding.usual.text if finding.usual else "",
        "p_value": finding.p_value.text,
        **{f"described{at}": plain(text, 240) for at, text in enumerate(finding.described.values())},
    }


def _within(budget: int, tabs: Sequence[Sequence[DetailsPartInfo]]) -> list[list[DetailsPartInfo]]:
    """Every finding's first tab, then every second one, and so on while they fit."""
    kept: list[list[DetailsPartInfo]] = [[] for _ in tabs]
    for _, at, part in sorted(((rank, at, part) for at, parts in enumerate(tabs) for rank, part in enumerate(parts))):
        if (size := len(json.dumps(part.info.dict()))) <= budget:
            budget -= size
            kept[at].append(part)
    return kept
