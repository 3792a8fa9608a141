"""The plots, as Plotly's plain JSON: its Figure class would add a 7 kB template to each."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from evidently.legacy.model.widget import BaseWidgetInfo
from evidently.legacy.options.color_scheme import ColorOptions
from evidently.legacy.renderers.html_widgets import plotly_data

from mlw_evidently.samples import DrawnNumbers
from mlw_evidently.text import MISSING, labels, plot_text
from mlw_plugins.hosting import Finding, Series, column_label, share_text, to_plain

COLORS = {"reference": ColorOptions().get_reference_data_color(), "current": ColorOptions().get_current_data_color()}
# Current dots are drawn last, so the reference's are larger, to show from behind them, and lighter, for dark mode.
_DOTS = {
    "reference": {"color": "#707070", "size": 8, "opacity": 0.4},
    "current": {"color": COLORS["current"], "size": 4.5, "opacity": 0.7},
}
_LANDMARK = "#ffc400"
_AXIS_TITLE = 34  # Letters that fit a phone.
_BINS, _LEVELS, _PAIR_ROWS = 30, 12, 250
_AXIS = {"gridcolor": "white", "zerolinecolor": "white", "automargin": True}
# Evidently swaps the template in dark mode, so colours that depend on the mode belong in it.
_TEMPLATE = {"layout": {"plot_bgcolor": "#E5ECF6", "font": {"color": "#2a3f5f"}, "xaxis": _AXIS, "yaxis": _AXIS}}
_UNMARKED = {"showticklabels": False, "zeroline": False}
_CLEAR = "rgba(0,0,0,0)"
_SPARE_TOOLS = ["select", "lasso", "pan", "zoomIn", "zoomOut", "autoScale"]  # The whole toolbar covers the legend.


class Tile(NamedTuple):
    source: str | None
    caption: str
    is_landmark: bool = False


def sample_map(series: Series, findings: Sequence[Finding], captions: Sequence[str]) -> BaseWidgetInfo:
    traces = [_points(name, *np.round(points, 2).T) for name, points in series.values.items()]
    if findings:
        x, y = np.round([finding.map_point for finding in findings], 2).T
        numbers = [str(finding.number) for finding in findings]
        hover = [plot_text(caption, 90) for caption in captions]
        traces.append(_landmarks(x, y) | {"text": numbers, "hovertext": hover, "hoverinfo": "text"})
    return _figure(traces, xaxis=_UNMARKED, yaxis=_UNMARKED)


def ranking(series: Series) -> BaseWidgetInfo:
    scores, places = series.values, list(range(len(series.values)))
    bars = {"type": "bar", "orientation": "h", "x": np.round(list(scores.values()), 1), "y": places, "hoverinfo": "x"}
    names = {"tickvals": places, "ticktext": [f"{name} " for name in _ticks(list(scores), 24)]}
    return _figure(
        [bars | {"marker": {"color": COLORS["current"]}}],
        yaxis=names | {"range": [max(len(scores), 5) - 0.5, -0.5], "zeroline": False, "showgrid": False},
    )


def pixel_ranking(series: Series) -> BaseWidgetInfo:
    scores, colors = series.values["scores"], [[0, "#E5ECF6"], [1, COLORS["current"]]]
    heat = {"type": "heatmap", "z": np.round(scores, 1), "zmin": 0, "colorscale": colors, "hoverinfo": "z"}
    return _figure(
        [heat | {"colorbar": {"thickness": 12, "outlinewidth": 0}}],
        xaxis={"visible": False},
        yaxis={"visible": False, "autorange": "reversed", "scaleanchor": "x"},
        plot_bgcolor=_CLEAR,
    )


def histogram(name: str, numbers: DrawnNumbers, landmark: float) -> BaseWidgetInfo:
    """Rare outliers are counted in the outer bins, and missing cells in the legend."""
    known = [values[np.isfinite(values)] for values in numbers.parts]
    pooled = np.concatenate(known)
    low, high = _span(pooled, landmark, None if numbers.form == "number" else 3600)
    whole = high - low <= 2 * _BINS and bool((pooled == np.round(pooled)).all())
    edges = np.arange(np.floor(low) - 0.5, high + 1) if whole else np.linspace(low, high, _BINS + 1)
    axis: dict[str, Any] = {"title": {"text": plot_text(column_label(name), _AXIS_TITLE)}}
    if numbers.form != "number":
        # Bins of whole days or hours hold as many dates, or as many full hours, as each other.
        unit = next((unit for unit in (86_400, 3600, 60) if high - low > 4 * unit), 1)
        width = unit * np.ceil((high - low) / unit / _BINS)
        edges = np.arange(low // unit * unit, high + width + 1, width)
        edges = edges[: np.searchsorted(edges, high, side="right") + 1]
        ticks = edges[:: -(-len(edges) // 6)]
        axis |= {"tickvals": ticks, "ticktext": [numbers.text(tick) for tick in ticks]}
    traces = []
    for sample, values, finite in zip(COLORS, numbers.parts, known, strict=True):
        counts = np.bincount(np.searchsorted(edges[1:-1], finite, side="right"), minlength=len(edges) - 1)
        bars = _bars(sample, counts / len(values)) | {"x0": (edges[0] + edges[1]) / 2, "dx": edges[1] - edges[0]}
        if numbers.form != "number":
            bars |= {"hovertext": [f"from {numbers.text(edge)}" for edge in edges[:-1]], "hoverinfo": "y+text+name"}
        if len(finite) < len(values):
            bars["name"] += f" ({share_text(1 - len(finite) / len(values))} missing)"
        traces.append(bars)
    return _distribution(traces, axis, landmark)


def level_bars(name: str, cells: Sequence[pd.Series], landmark: str) -> BaseWidgetInfo:
    """The landmark's level and the commonest others."""
    shares = pd.concat([part.value_counts(normalize=True) for part in cells], axis=1).fillna(0)
    common = shares.max(axis=1).sort_values(ascending=False, kind="stable").index[:_LEVELS].tolist()
    levels = common if landmark in common else [*common[: _LEVELS - 1], landmark]
    shown = shares.reindex(levels, fill_value=0).to_numpy().T
    axis = {"tickvals": list(range(len(levels))), "ticktext": _ticks([level or MISSING for level in levels], 20)}
    traces = [_bars(sample, part) for sample, part in zip(COLORS, shown, strict=True)]
    return _distribution(
        traces, axis | {"title": {"text": plot_text(column_label(name), _AXIS_TITLE)}}, levels.index(landmark)
    )


def shares(series: Series) -> BaseWidgetInfo:
    """A column test's histogram."""
    ticks = _ticks(series.values["label"], 24)
    step = 1 + (len(ticks) - 1) // 26
    axis = {"tickvals": list(range(0, len(ticks), step)), "ticktext": ticks[::step]}
    traces = [_bars(sample, np.array(series.values[sample])) for sample in COLORS]
    return _distribution(traces, axis | {"title": {"text": plot_text(series.title, _AXIS_TITLE)}}, np.nan)


def pair(names: Sequence[str], numbers: Sequence[Sequence[np.ndarray]], landmark: Sequence[float]) -> BaseWidgetInfo:
    """Two columns against each other, which shows a changed relation that neither histogram can."""
    axes, rounded = [], []
    for name, parts, value in zip(_ticks(list(map(column_label, names)), 34), numbers, landmark, strict=True):
        pooled = np.concatenate(parts)
        low, high = _span(pooled[np.isfinite(pooled)], value)
        margin, digits = (high - low) / 15, 2 - int(np.floor(np.log10(high - low)))
        axes.append({"title": {"text": name}, "range": [low - margin, high + margin]})
        rounded.append([[round(number, digits) for number in part[:_PAIR_ROWS].tolist()] for part in parts])
    traces = [_points(sample, x, y) for sample, x, y in zip(COLORS, *rounded, strict=True)]
    return _figure([*traces, _landmarks([landmark[0]], [landmark[1]])], height=340, xaxis=axes[0], yaxis=axes[1])


def gallery(strips: Sequence[tuple[str, Sequence[Tile]]]) -> BaseWidgetInfo:
    """Rows of thumbnails, each under its heading."""
    pitch, images, frames, notes, spots = 1.4, [], [], [], []
    on_grid = {"xref": "x", "yref": "y"}
    for row, (heading, tiles) in enumerate(strips):
        top = row * pitch
        place = {"x": 0, "y": top, "xanchor": "left", "yanchor": "bottom", "yshift": 3}
        notes.append({"text": plot_text(heading, 70), "showarrow": False, "font": {"size": 14}} | place)
        for at, tile in enumerate(tiles):
            middle = {"x": 1.1 * at + 0.5, "y": top + 0.5, "xanchor": "center", "yanchor": "middle"}
            spots.append((middle["x"], middle["y"], plot_text(tile.caption, 60)))
            if tile.source is None:
                notes.append({"text": "no image", "showarrow": False} | middle)
            else:
                images.append({"source": tile.source, "sizex": 1, "sizey": 1} | middle | on_grid)
            if tile.is_landmark:
                corners = {"x0": 1.1 * at, "x1": 1.1 * at + 1, "y0": top, "y1": top + 1}
                frames.append({"type": "rect", "line": {"color": _LANDMARK, "width": 5}} | corners | on_grid)
    x, y, captions = zip(*spots, strict=True)
    hover = {"type": "scatter", "mode": "markers", "x": x, "y": y, "text": captions, "hoverinfo": "text"}
    fixed = {"visible": False, "fixedrange": True, "constrain": "domain"}
    return _figure(
        [hover | {"marker": {"color": _CLEAR, "size": 60}}],
        height=max(200, 150 * len(strips)),
        xaxis=fixed | {"range": [-0.05, max(x) + 0.55], "constraintoward": "left"},
        yaxis=fixed | {"range": [max(y) + 0.55, -0.35], "scaleanchor": "x", "constraintoward": "top"},
        images=images,
        shapes=frames,
        annotations=notes,
        plot_bgcolor=_CLEAR,
        margin={"l": 0, "r": 0, "t": 12, "b": 0},
    )


def _ticks(texts: Sequence[str], longest: int) -> list[str]:
    return [plot_text(text, longest) for text in map(labels(texts, longest), texts)]


def _span(values: np.ndarray, landmark: float, margin: float | None = None) -> tuple[float, float]:
    low, high = np.quantile(values, [0.002, 0.998], method="nearest")
    low, high = float(np.fmin(low, landmark)), float(np.fmax(high, landmark))
    margin = margin or abs(low) or 1
    return (low, high) if low < high else (low - margin, high + margin)


def _points(sample: str, x: Any, y: Any) -> dict[str, Any]:
    marker = _DOTS[sample]
    return {"type": "scatter", "mode": "markers", "name": sample, "x": x, "y": y, "marker": marker, "hoverinfo": "skip"}


def _landmarks(x: Any, y: Any) -> dict[str, Any]:
    marker = {"color": _LANDMARK, "size": 22, "line": {"color": "black", "width": 1.5}}
    style = {"marker": marker, "textfont": {"color": "black", "size": 13}}
    return {"type": "scatter", "mode": "markers+text", "name": "landmark", "x": x, "y": y} | style


def _bars(sample: str, shares: np.ndarray) -> dict[str, Any]:
    return {"type": "bar", "name": sample, "y": np.round(100 * shares, 2), "marker": {"color": COLORS[sample]}}


def _distribution(traces: list[dict[str, Any]], xaxis: dict[str, Any], landmark: float) -> BaseWidgetInfo:
    if np.isfinite(landmark):
        top = 1.08 * max(trace["y"].max() for trace in traces)
        line = {"type": "scatter", "mode": "lines", "name": "landmark", "hoverinfo": "skip"}
        traces.append(line | {"x": [landmark] * 2, "y": [0, top], "line": {"color": _LANDMARK, "width": 3}})
    return _figure(traces, height=340, xaxis=xaxis, yaxis={"title": {"text": "Share of rows"}, "ticksuffix": "%"})


def _figure(traces: list[dict[str, Any]], height: int | None = None, **layout: Any) -> BaseWidgetInfo:
    legend = {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "itemsizing": "constant"}
    base = {"template": _TEMPLATE, "legend": legend, "margin": {"l": 10, "r": 10, "t": 36, "b": 10}}
    base["modebar"] = {"remove": _SPARE_TOOLS}
    sized = {} if height is None else {"height": height}
    widget = plotly_data(title="", data=to_plain(traces), layout=to_plain(base | sized | layout))
    if height is not None:  # Evidently makes a plot 400 + 50 * size pixels tall, and full width at these sizes.
        widget.size = min(-1, (height - 400) // 50) if height < 500 else 2
    return widget
