"""The timeline as a figure: sizes, p-values and the regions' shares over one axis of windows."""

from typing import TYPE_CHECKING, Any

import numpy as np

from mlw_plugins.present.plots.style import FAINT, INK, LITERAL, Sheet, tidy
from mlw_plugins.present.view import COLOURS, Cell, Series, View

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

LABELLED = {"realised": ("measured", INK), "partly": ("on the rows labelled so far", "#d9822b")}
STATUS_COLOURS = {
    "drift": COLOURS["current"],
    "harm": COLOURS["current"],
    "possible harm": "#f58a88",
    "small drift": "#f0a030",
    "drift only": "#f0a030",
    "no drift": "#9a9a9a",
    "accepted": "#4f9d69",
    "outage": "#6a2c91",
}
_UNTESTED: dict[str, dict[str, Any]] = {
    "reference": {"facecolor": "#ececec"},
    "skipped": {"facecolor": "none", "hatch": "////"},
}
_USUAL, _ESTIMATE = "#a6c8e0", "#1f6fa8"
_MOST_TICKS = 12
_LEFT, _WIDTH = 0.85, 8.85


def plot_timeline(view: View) -> "Figure":
    charts = dict(view.series)
    windows = charts.pop("windows").values
    kinds = {
        "effect_size": (_draw_sizes, 1.3),
        "p_value": (_draw_p_values, 1.2),
        "performance": (_draw_performance, 1.7),
    }
    panels = [(series, *kinds.get(name, (_draw_region, 0.8))) for name, series in charts.items()]
    panels.sort(key=lambda panel: panel[1] is not _draw_performance)  # First, with room for its caption.
    top = 0.8 + 0.2 * len(view.footnotes)
    sheet = Sheet(10, top + 0.6 + sum(height + 0.45 + 0.15 * bool(s.caption) for s, _, height in panels))
    sheet.write(0.3, 0.32, view.headline, size=12, weight="bold")
    for line, note in enumerate(view.footnotes):
        sheet.write(0.3, 0.6 + 0.2 * line, note, colour=FAINT)
    for series, draw, height in panels:
        sheet.write(0.3, top, series.title, weight="bold")
        axes = sheet.axes(_LEFT, top + 0.2, _WIDTH, height)
        _frame(axes, windows["status"])
        draw(axes, series, windows["status"])
        top += height + 0.45 + 0.15 * bool(series.caption)
    shown = range(0, len(windows["label"]), -(-len(windows["label"]) // _MOST_TICKS))
    axes.set_xticks(shown, [windows["label"][at].replace(" ", "\n") for at in shown], **LITERAL)
    _legend(sheet, windows["status"], series.marks)
    return sheet.figure


def _frame(axes: "Axes", statuses: list[str]) -> None:
    tidy(axes)
    axes.set(xlim=(-0.5, len(statuses) - 0.5), xticks=[])
    for untested, style in _UNTESTED.items():
        spans = [(at - 0.5, 1) for at, status in enumerate(statuses) if status == untested]
        axes.broken_barh(spans, (0, 1), transform=axes.get_xaxis_transform(), edgecolor="#d8d8d8", lw=0, **style)
    spans = [(at - 0.5, 1) for at, status in enumerate(statuses) if status == "outage"]
    axes.broken_barh(
        spans, (0, 1), transform=axes.get_xaxis_transform(), color=STATUS_COLOURS["outage"], alpha=0.3, lw=0
    )


def _as_shares(axes: "Axes", largest: float) -> None:
    from matplotlib.ticker import MaxNLocator, PercentFormatter

    axes.set_ylim(0, 1.15 * max(largest, 0.01))
    axes.yaxis.set(major_locator=MaxNLocator(3, steps=[1, 2, 5, 10]), major_formatter=PercentFormatter(1))


def _tested(series: Series, statuses: list[str]) -> tuple[list[int], np.ndarray, list[str]]:
    """The tested windows' places, values and colours."""
    places = [
        at for at, status in enumerate(statuses) if status in STATUS_COLOURS and np.isfinite(series.values["y"][at])
    ]
    return places, series.values["y"][places], [STATUS_COLOURS[statuses[at]] for at in places]


def _draw_sizes(axes: "Axes", series: Series, statuses: list[str]) -> None:
    places, sizes, colours = _tested(series, statuses)
    axes.bar(places, sizes, color=colours)
    if limit := series.marks.get("limit"):
        _limit(axes, limit)
    _as_shares(axes, max([*sizes, limit.value if limit else 0]))


def _draw_p_values(axes: "Axes", series: Series, statuses: list[str]) -> None:
    places, p_values, colours = _tested(series, statuses)
    axes.scatter(places, p_values, s=_marker_area(statuses), c=colours, lw=0)
    _limit(axes, limit := series.marks["limit"])
    axes.set(yscale="log", ylim=(1.8, min([*p_values, limit.value]) / 3))  # Stronger evidence is higher.
    axes.yaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()


def _draw_performance(axes: "Axes", series: Series, statuses: list[str]) -> None:
    values, places = series.values, np.arange(len(statuses))
    size = np.sqrt(_marker_area(statuses))
    axes.vlines(places, values["low"], values["high"], color=_USUAL, lw=size, label="its interval")
    axes.plot(values["y"], color=_ESTIMATE, lw=1, marker="o", ms=size / 1.5, label="estimated")
    for name, (label, colour) in LABELLED.items():
        if np.isfinite(values[name]).any():
            axes.plot(values[name], color=colour, lw=1, marker="D", ms=size / 1.5, label=label)
    for name, style, label in (("reference", ":", "reference"), ("limit", "--", "harm begins")):
        axes.hlines(values[name], places - 0.5, places + 0.5, color=COLOURS["reference"], lw=0.8, ls=style, label=label)
    # An interval that allows for uncovered rows may be wide enough to flatten all else.
    lines = np.array([values[name] for name in ("y", *LABELLED, "reference", "limit")])
    (low, high), span = axes.get_ylim(), np.nanmax(lines) - np.nanmin(lines)
    if span:
        axes.set_ylim(max(low, np.nanmin(lines) - span / 2), min(high, np.nanmax(lines) + span / 2))
    axes.legend(loc="lower right", bbox_to_anchor=(1, 0.97), ncols=6, frameon=False, fontsize=8, labelcolor=FAINT)
    axes.text(0, -0.03, series.caption, transform=axes.transAxes, va="top", size=8, color=FAINT)


def _draw_region(axes: "Axes", series: Series, statuses: list[str]) -> None:
    shares, found, reference = series.values["y"], series.marks["found"].value, series.marks["reference"].value
    area = _marker_area(statuses)
    axes.axhline(reference, color=COLOURS["reference"], lw=0.8, ls=":", clip_on=False)
    if usual := series.marks.get("usual"):
        axes.axhspan(*usual.value, color=_USUAL, lw=0, alpha=0.6)
    axes.plot(shares, color=INK, lw=1, marker="o", ms=np.sqrt(area) / 2.5, clip_on=False)
    axes.scatter(found, shares[found], s=area, color=COLOURS["current"], lw=0, zorder=3, clip_on=False)
    _as_shares(axes, max(np.nanmax(shares), reference))


def _limit(axes: "Axes", limit: Cell) -> None:
    axes.axhline(limit.value, color=COLOURS["reference"], lw=0.8, ls="--")
    axes.text(1, 1.04, f"dashed: {limit.text}", transform=axes.transAxes, ha="right", size=8, color=FAINT)


def _marker_area(statuses: list[str]) -> float:
    return float(np.clip(2400 / len(statuses), 6, 36))


def _legend(sheet: Sheet, statuses: list[str], marks: dict[str, Cell]) -> None:
    """``marks`` are the last chart's, which is a region's if there is any."""
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    styles = {status: {"facecolor": colour} for status, colour in STATUS_COLOURS.items()} | _UNTESTED
    handles: list[Patch | Line2D] = [
        Patch(label=name, edgecolor="#d8d8d8", lw=0, **style) for name, style in styles.items() if name in statuses
    ]
    if "found" in marks:
        handles.append(Line2D([], [], color=COLOURS["current"], marker="o", ls="", label=marks["found"].text))
        handles.append(Line2D([], [], color=COLOURS["reference"], ls=":", lw=0.8, label=marks["reference"].text))
    if "usual" in marks:
        handles.append(Patch(label=marks["usual"].text, facecolor=_USUAL, alpha=0.6, lw=0))
    sheet.figure.legend(handles=handles, loc="lower center", ncols=7, frameon=False, fontsize=8, labelcolor=FAINT)
