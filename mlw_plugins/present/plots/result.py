"""Figures. Importing this package does not import matplotlib; making a figure does."""

from typing import TYPE_CHECKING

from mlw_plugins.present.captions import CURRENT_COLOUR, REFERENCE_COLOUR, setting_caption
from mlw_plugins.present.plots.findings import draw_columns, draw_findings, findings_height
from mlw_plugins.present.plots.null import draw_null
from mlw_plugins.present.plots.samples import draw_map
from mlw_plugins.present.plots.style import FAINT, INK, Sheet, new_figure, tidy

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from mlw_plugins.results.drift import DriftResult

__all__ = ["CURRENT_COLOUR", "FAINT", "INK", "REFERENCE_COLOUR", "new_figure", "plot_result", "tidy"]


def plot_result(result: "DriftResult") -> "Figure":
    """The verdict, the map and the null distribution; and below them the findings, or else the columns involved."""
    has_map = result.projection is not None
    is_diffuse = result.is_drift and has_map and not result.findings
    upper = 4.75
    lower = findings_height(result.findings) if result.findings else 2.0 if is_diffuse else 0
    sheet = Sheet(10 if has_map else 8, upper + lower)

    sheet.write(0.3, 0.32, result.summary().splitlines()[0], size=12, weight="bold")
    sheet.write(0.3, 0.6, setting_caption(result), colour=FAINT)
    if result.projection is not None:
        sheet.write(0.3, 1.05, "Map of both samples", size=10, weight="bold")
        draw_map(sheet.axes(0.3, 1.25, 5.2, 3.1), result)
    left = 6.0 if has_map else 0.3
    sheet.write(left, 1.05, "The statistic, and what chance alone gives", size=10, weight="bold")
    draw_null(sheet.axes(left, 1.25, sheet.width - left - 0.3, upper - 1.85), result)
    if result.findings:
        draw_findings(sheet, upper, result.findings)
    elif is_diffuse:
        draw_columns(sheet, upper, result.features)
    return sheet.figure
