"""The timeline as a figure: sizes, p-values and the regions' shares over one axis of windows."""

from typing import TYPE_CHECKING, Any

import numpy as np

from mlw_plugins.present.captions import CURRENT_COLOUR, REFERENCE_COLOUR, shorten
from mlw_plugins.present.narration import calendar_hint, course, promise, verdict
from mlw_plugins.present.plots.style import FAINT, INK, LITERAL, Sheet, tidy

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from mlw_plugins.results.timeline import MonitorResult, TrackedRegion

_COLOURS = {"drift": CURRENT_COLOUR, "small drift": "#f0a030", "no drift": "#9a9a9a"}
_UNTESTED: dict[str, dict[str, Any]] = {
    "reference": {"facecolor": "#ececec"},
    "skipped": {"facecolor": "none", "hatch": "////"},
}
_MOST_REGIONS, _MOST_TICKS = 4, 12
_LEFT, _WIDTH = 0.85, 8.85


def plot_timeline(result: "MonitorResult") -> "Figure":
    sizes = [window.result.effect_size for window in result.tested if window.result]
    regions = result.regions[:_MOST_REGIONS]
    has_sizes = None not in sizes
    against = "the windows before it" if result.rolling else "a fixed reference"
    notes = [promise(result), *[shorten(calendar_hint(result._calendar_columns), 130)] * bool(result._calendar_columns)]
    top = 0.8 + 0.2 * len(notes)
    sheet = Sheet(10, top + 2.25 + 1.75 * has_sizes + 1.25 * len(regions))
    sheet.write(0.3, 0.32, f"{verdict(result)}, each against {against}", size=12, weight="bold")
    for line, note in enumerate(notes):
        sheet.write(0.3, 0.6 + 0.2 * line, note, colour=FAINT)

    panels: list[Axes] = []

    def panel(title: str, height: float) -> "Axes":
        nonlocal top
        sheet.write(0.3, top, title, weight="bold")
        panels.append(sheet.axes(_LEFT, top + 0.2, _WIDTH, height))
        _frame(panels[-1], result)
        top += height + 0.45
        return panels[-1]

    if has_sizes:
        _draw_sizes(panel("Effect size: roughly the share of rows that changed", 1.3), result)
    _draw_p_values(panel("p-value", 1.2), result)
    for region in regions:
        ending = course(region, result)
        title = f"Region {region.number} ({shorten(region.name, max(20, 105 - len(ending)))}): {ending}"
        _draw_region(panel(title, 0.8), region, result)
    _label_windows(panels[-1], result)
    _legend(sheet, result)
    return sheet.figure


def _frame(axes: "Axes", result: "MonitorResult") -> None:
    tidy(axes)
    axes.set(xlim=(-0.5, len(result.windows) - 0.5), xticks=[])
    for status, style in _UNTESTED.items():
        spans = [(window.number - 0.5, 1) for window in result.windows if window.status == status]
        axes.broken_barh(spans, (0, 1), transform=axes.get_xaxis_transform(), edgecolor="#d8d8d8", lw=0, **style)


def _as_shares(axes: "Axes", largest: float) -> None:
    from matplotlib.ticker import MaxNLocator, PercentFormatter

    axes.set_ylim(0, 1.15 * max(largest, 0.01))
    axes.yaxis.set(major_locator=MaxNLocator(3, steps=[1, 2, 5, 10]), major_formatter=PercentFormatter(1))


def _draw_sizes(axes: "Axes", result: "MonitorResult") -> None:
    tests = [window.result for window in result.tested if window.result]
    sizes, least = [test.effect_size or 0.0 for test in tests], tests[0].min_effect
    axes.bar([window.number for window in result.tested], sizes, color=[_COLOURS[w.status] for w in result.tested])
    if least:
        _limit(axes, least, f"min_effect {least:g}")
    _as_shares(axes, max(*sizes, least))


def _draw_p_values(axes: "Axes", result: "MonitorResult") -> None:
    p_values = [window.result.p_value for window in result.tested if window.result]
    colours = [_COLOURS[window.status] for window in result.tested]
    axes.scatter([window.number for window in result.tested], p_values, s=_marker_area(result), c=colours, lw=0)
    _limit(axes, result.level, f"level {result.level:.2g}")
    axes.set(yscale="log", ylim=(1.8, min(*p_values, result.level) / 3))  # Stronger evidence is higher.
    axes.yaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()


def _draw_region(axes: "Axes", region: "TrackedRegion", result: "MonitorResult") -> None:
    area = _marker_area(result)
    axes.axhline(region.reference_share, color=REFERENCE_COLOUR, lw=0.8, ls=":", clip_on=False)
    axes.plot(region.shares, color=INK, lw=1, marker="o", ms=np.sqrt(area) / 2.5, clip_on=False)
    found = region.found_in
    axes.scatter(found, region.shares[found], s=area, color=CURRENT_COLOUR, lw=0, zorder=3, clip_on=False)
    _as_shares(axes, max(np.nanmax(region.shares), region.reference_share))


def _limit(axes: "Axes", value: float, text: str) -> None:
    axes.axhline(value, color=REFERENCE_COLOUR, lw=0.8, ls="--")
    axes.text(1, 1.04, f"dashed: {text}", transform=axes.transAxes, ha="right", size=8, color=FAINT)


def _marker_area(result: "MonitorResult") -> float:
    return float(np.clip(2400 / len(result.windows), 6, 36))


def _label_windows(axes: "Axes", result: "MonitorResult") -> None:
    shown = result.windows[:: -(-len(result.windows) // _MOST_TICKS)]
    labels = [f"row\n{w.start:,}" if isinstance(w.start, int) else w.label.replace(" ", "\n") for w in shown]
    axes.set_xticks([window.number for window in shown], labels, **LITERAL)


def _legend(sheet: Sheet, result: "MonitorResult") -> None:
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    present = {window.status for window in result.windows}
    styles = {status: {"facecolor": colour} for status, colour in _COLOURS.items()} | _UNTESTED
    handles: list[Patch | Line2D] = [
        Patch(label=status, edgecolor="#d8d8d8", lw=0, **style) for status, style in styles.items() if status in present
    ]
    if result.regions:
        handles.append(Line2D([], [], color=CURRENT_COLOUR, marker="o", ls="", label="region found here"))
        handles.append(Line2D([], [], color=REFERENCE_COLOUR, ls=":", lw=0.8, label="its share of the reference"))
    sheet.figure.legend(handles=handles, loc="lower center", ncols=7, frameon=False, fontsize=8, labelcolor=FAINT)
