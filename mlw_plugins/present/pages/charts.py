"""A timeline's charts as SVG. Each stretches to the page's width, so all of their text is HTML beside them."""

from collections.abc import Iterable, Sequence
from html import escape

import numpy as np

from mlw_plugins.common.words import printable, share_text, told_apart, value_text
from mlw_plugins.present.plots.timeline import LABELLED, STATUS_COLOURS
from mlw_plugins.present.view import COLOURS, Series

UNTESTED = {"reference": "#d9d9d9", "skipped": "#f3e9c6"}
_ESTIMATE, _BAND, _INK = "#1f6fa8", "#a6c8e0", "#222"
_SHADES = 5


def text(value: object) -> str:
    return escape(printable(value))


def legend(colours: dict[str, str]) -> str:
    keys = (f'<span><i style="background:{colour}"></i>{text(name)}</span>' for name, colour in colours.items())
    return f'<p class="legend">{"".join(keys)}</p>'


def verdict_strip(statuses: Sequence[str]) -> str:
    colours = STATUS_COLOURS | UNTESTED
    shown = {status: colour for status, colour in colours.items() if status in statuses}
    strip = _cells([colours[status] for status in statuses])
    return f"<h3>Verdicts</h3>{legend(shown)}{_svg(len(statuses), 'strip', 'Each window&#39;s verdict', strip)}"


def heat_map(series: Series) -> str:
    """A cell is red where the column drifted and grey elsewhere, and darker for a larger effect."""
    names, effects = series.values["name"], np.array(series.values["effect"], dtype=float)
    if not names:
        return ""
    top = max(0.1, float(np.nan_to_num(effects).max()))
    # The root keeps small effects apart from none, beside one that is huge.
    shades = np.minimum(np.sqrt(np.nan_to_num(effects) / top) * _SHADES, _SHADES - 1).astype(int)
    reds, greys = (
        ("#fbb4b0", "#f7827d", "#ee4640", "#c90d08", "#8a0502"),
        ("#f0f0f0", "#dcdcdc", "#bdbdbd", "#969696", "#6b6b6b"),
    )

    def colour(size: float, shade: int, state: str) -> str:
        return (
            STATUS_COLOURS[state]
            if state == "outage"
            else reds[shade]
            if state
            else ""
            if size != size
            else greys[shade]
        )

    rows, label = [], told_apart(names, 60)
    for name, *cells in zip(names, effects.tolist(), shades.tolist(), series.values["state"], strict=True):
        strip = _svg(effects.shape[1], "heat", text(name), _cells(list(map(colour, *cells))))
        rows.append(f'<div class="row"><span class="name">{text(label(name))}</span>{strip}</div>')
    key = {"drifted": reds[2], "did not": greys[2]}
    key |= {"outage": STATUS_COLOURS["outage"]} if any("outage" in row for row in series.values["state"]) else {}
    scale = f"Darker is larger, up to {share_text(top)} of the rows. {series.caption}"
    return f'<h3>{text(series.title)}</h3>{legend(key)}{"".join(rows)}<p class="faint">{text(scale)}</p>'


def sizes(series: Series, statuses: Sequence[str]) -> str:
    values, limit = series.values["y"], series.marks.get("limit")
    axis = _Axis([0, 0.05, *values, limit.value if limit else 0])
    bars = [
        _spans(((at, 0.0, values[at]) for at, own in enumerate(statuses) if own == status), axis, colour)
        for status, colour in STATUS_COLOURS.items()
    ]
    line = _level([limit.value] * len(values), axis) if limit else ""
    return _chart(series, f"Dashed: {limit.text}." if limit else "", {}, axis.shares(), "".join(bars) + line)


def performance(series: Series) -> str:
    values = series.values
    # An interval that allows for uncovered rows may be wide enough to flatten all else, so it does not set the axis.
    axis = _Axis(np.concatenate([values[name] for name in ("y", *LABELLED, "reference", "limit")]), margin=0.3)
    marks = _spans(zip(range(len(values["y"])), values["low"], values["high"], strict=True), axis, _BAND)
    marks += _level(values["reference"], axis, "1 3") + _level(values["limit"], axis)
    marks += _line(values["y"], axis, _ESTIMATE)
    key = {"estimated": _ESTIMATE, "its interval": _BAND}
    for name, (label, colour) in LABELLED.items():
        if np.isfinite(values[name]).any():
            marks, key[label] = marks + _line(values[name], axis, colour), colour
    ends = [value_text(end, spread=axis.high - axis.low) for end in (axis.high, axis.low)]
    return _chart(series, f"Dotted: the reference. Dashed: where harm begins. {series.caption}", key, ends, marks)


def region(series: Series, are_counts: bool = False, below: str = "") -> str:
    shares, found, reference = series.values["y"], series.marks["found"], series.marks["reference"]
    usual = series.marks.get("usual")
    low, high = usual.value if usual else (0, 0)
    axis = _Axis([0, 0.01, *shares, reference.value, high])
    marks = _spans(((at, low, high) for at in range(len(shares))), axis, _BAND, gap=0) if usual else ""
    marks += _level([reference.value] * len(shares), axis, "1 3") + _line(shares, axis, _INK)
    marks += _dots([(at, shares[at]) for at in found.value], axis, COLOURS["current"], 7)
    key = {found.text: COLOURS["current"]} | ({usual.text: _BAND} if usual else {})
    ends = [f"{end:,.0f}" for end in (axis.high, axis.low)] if are_counts else axis.shares()
    return _chart(series, f"Dotted: {reference.text}.", key, ends, marks, below)


class _Axis:
    """From values to heights, which run from 100 at the bottom to 0 at the top."""

    def __init__(self, values: Sequence[float] | np.ndarray, margin: float = 0) -> None:
        low, high = np.nanmin(values), np.nanmax(values)
        room = margin * ((high - low) or abs(high) or 1)
        self.low, self.high = float(low - room), float(high + room)

    def __call__(self, value: float) -> str:
        return f"{min(max(100 * (self.high - value) / (self.high - self.low), 0), 100):.1f}"

    def shares(self) -> list[str]:
        return [share_text(self.high), share_text(self.low)]


def _chart(series: Series, caption: str, key: dict[str, str], ends: Sequence[str], marks: str, below: str = "") -> str:
    scale = "".join(f"<span>{text(end)}</span>" for end in ends)
    chart = _svg(len(series.values["y"]), "chart", text(series.title), marks)
    return (
        f"<h3>{text(series.title)}</h3>{legend(key) if key else ''}"
        f'<div class="row"><span class="scale">{scale}</span>{chart}</div>{below}<p class="faint">{text(caption)}</p>'
    )


def _svg(width: int, kind: str, label: str, marks: str) -> str:
    box = f'viewBox="0 0 {width} 100" preserveAspectRatio="none"'
    return f'<svg class="{kind}" role="img" aria-label="{label}" {box}>{marks}</svg>'


def _cells(colours: Sequence[str]) -> str:
    """One path for each colour: a year of thirty columns would otherwise be ten thousand elements."""
    paths: dict[str, list[str]] = {}
    for at, colour in enumerate(colours):
        paths.setdefault(colour, []).append(f"M{at} 0h1v100h-1z")
    return "".join(f'<path fill="{colour}" d="{"".join(path)}"/>' for colour, path in paths.items() if colour)


def _spans(spans: Iterable[tuple[int, float, float]], axis: _Axis, colour: str, gap: float = 0.1) -> str:
    width = 1 - 2 * gap
    path = "".join(
        f"M{at + gap:g} {axis(low)}V{axis(high)}h{width:g}V{axis(low)}z" for at, low, high in spans if high == high
    )
    return path and f'<path fill="{colour}" d="{path}"/>'


def _line(values: np.ndarray, axis: _Axis, colour: str) -> str:
    """A window without a value breaks it."""
    known = np.flatnonzero(np.isfinite(values)).tolist()
    moves = ("ML"[bool(at and np.isfinite(values[at - 1]))] + f"{at + 0.5} {axis(values[at])}" for at in known)
    dots = _dots([(at, values[at]) for at in known], axis, colour, 4 if len(values) < 100 else 2)
    return f'<path class="line" stroke="{colour}" d="{"".join(moves)}"/>{dots}'


def _dots(points: Sequence[tuple[int, float]], axis: _Axis, colour: str, size: int) -> str:
    """The round ends of lines without length, since circles would be stretched."""
    path = "".join(f"M{at + 0.5} {axis(value)}h0" for at, value in points if value == value)
    return f'<path class="line" stroke="{colour}" stroke-linecap="round" stroke-width="{size}" d="{path}"/>'


def _level(values: Sequence[float], axis: _Axis, dashes: str = "5 4") -> str:
    steps = [f"{at} {axis(value)} {at + 1} {axis(value)}" for at, value in enumerate(values) if value == value]
    path = "M" * bool(steps) + " ".join(steps)
    return f'<path class="line" stroke="{COLOURS["reference"]}" stroke-dasharray="{dashes}" d="{path}"/>'
