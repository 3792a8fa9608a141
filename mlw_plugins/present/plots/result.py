"""One comparison as a figure."""

from textwrap import wrap
from typing import TYPE_CHECKING

from mlw_plugins.present.plots.findings import draw_diffuse, draw_findings, findings_height
from mlw_plugins.present.plots.null import draw_null
from mlw_plugins.present.plots.samples import draw_map
from mlw_plugins.present.plots.style import FAINT, Sheet
from mlw_plugins.present.view import View

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LINE, _TITLE = 135, 94  # Characters.


def plot_result(view: View) -> "Figure":
    """The verdict, the map and the null distribution; and below them the findings, or else the columns involved."""
    points, null, diffuse = view.series.get("map"), view.series["null"], view.series.get("diffuse")
    lines = [line for text in view.sentences for line in wrap(text, _LINE, subsequent_indent="    ")]
    verdict = wrap(view.verdict, _TITLE if points else _TITLE * 4 // 5)
    below = 0.25 * (len(verdict) - 1)
    top = 1.05 + below + 0.22 * len(lines)
    lower = findings_height(view.findings) if view.findings else 2.0 if diffuse else 0
    sheet = Sheet(10 if points else 8, top + 3.7 + lower)

    for line, words in enumerate(verdict):
        sheet.write(0.3, 0.32 + 0.25 * line, words, size=12, weight="bold")
    sheet.write(0.3, 0.6 + below, view.setting, colour=FAINT)
    for line, sentence in enumerate(lines):
        sheet.write(0.3, 0.86 + below + 0.22 * line, sentence)
    if points:
        sheet.write(0.3, top, points.title, size=10, weight="bold")
        draw_map(sheet.axes(0.3, top + 0.2, 5.2, 3.1), points, view.findings)
    left = 6.0 if points else 0.3
    sheet.write(left, top, null.title, size=10, weight="bold")
    draw_null(sheet.axes(left, top + 0.2, sheet.width - left - 0.3, 2.9), null)
    if view.findings:
        draw_findings(sheet, top + 3.7, view.findings)
    elif diffuse:
        draw_diffuse(sheet, top + 3.7, diffuse)
    return sheet.figure
