"""The list of findings with their shares, and for diffuse drift the columns involved."""

from collections.abc import Sequence
from textwrap import wrap
from typing import TYPE_CHECKING

import numpy as np

from mlw_plugins.common.words import printable, told_apart
from mlw_plugins.present.examples import quote
from mlw_plugins.present.pictures import as_pictures
from mlw_plugins.present.plots.style import FAINT, INK, TEXT_SIZE, Sheet, badge, tidy
from mlw_plugins.present.view import COLOURS, Finding, Series

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_HEADING = 0.35  # In inches, like all places here.
_BARS_LEFT, _THUMBNAIL = 6.0, 0.8
_LINE, _LINE_HEIGHT, _MOST_LINES = 80, 0.16, 4  # Of a finding's words.


def findings_height(findings: Sequence[Finding]) -> float:
    return _HEADING + len(findings) * _row_height(findings) + 0.2


def _row_height(findings: Sequence[Finding]) -> float:
    if _own_pictures(findings):
        return 0.85
    return 0.36 + max(_LINE_HEIGHT, *(_words_height(finding) for finding in findings))


def _own_pictures(findings: Sequence[Finding]) -> list[np.ndarray]:
    """The landmarks' rows, where they are pixels and there are no thumbnails to show instead."""
    return [] if any(map(_thumbnails, findings)) else as_pictures([finding.row for finding in findings])


def _thumbnails(finding: Finding) -> list[np.ndarray]:
    return [example.thumbnail for example in finding.examples if example.thumbnail is not None]


def _words_height(finding: Finding) -> float:
    return _LINE_HEIGHT * len(_lines(finding)) + _THUMBNAIL * bool(_thumbnails(finding))


def _lines(finding: Finding) -> list[str]:
    """The last holds all the rest, and is cut to fit."""
    lines = [line for text in (finding.traits, finding.elsewhere) for line in wrap(printable(text), _LINE)]
    lines = lines if len(lines) <= _MOST_LINES else [*lines[: _MOST_LINES - 1], " ".join(lines[_MOST_LINES - 1 :])]
    texts = [printable(quote(example)) for example in finding.examples[1:3] if example.text is not None]
    return [*lines, *texts, *wrap(printable(finding.phrases), _LINE)]


def draw_findings(sheet: Sheet, top: float, findings: Sequence[Finding]) -> None:
    images = _own_pictures(findings)
    step, left = _row_height(findings), 1.55 if images else 0.65
    sheet.write(0.3, top + 0.15, "Findings", size=10, weight="bold")
    sheet.write(_BARS_LEFT, top + 0.15, "Share of each sample in the region", size=10, weight="bold")
    for at, finding in enumerate(findings):
        middle = top + _HEADING + (at + 0.5) * step
        sheet.figure.text(*sheet.point(0.41, middle), str(finding.number), **badge())
        if images:
            frame = sheet.axes(0.65, middle - 0.375, 0.75, 0.75)
            frame.imshow(images[at], cmap="gray", vmin=0, vmax=1, origin="upper", aspect="equal")
            frame.set_axis_off()
        # A few single pixels say nothing that the picture does not.
        lines = [] if images else _lines(finding)
        title = f"{finding.title} (p = {finding.p_value.text}){f': {finding.cost}' * bool(finding.cost)}"
        first = middle - (0 if images else _words_height(finding)) / 2
        sheet.write(left, first, title, until=_BARS_LEFT - 0.2)
        for below, line in enumerate(lines, start=1):
            place = first + 0.03 + _LINE_HEIGHT * below
            sheet.write(left, place, line, until=_BARS_LEFT - 0.2, size=TEXT_SIZE - 1, colour=FAINT)
        for column, thumbnail in enumerate(_thumbnails(finding)):
            side = _THUMBNAIL - 0.06
            frame = sheet.axes(left + _THUMBNAIL * column, first + 0.14 + _LINE_HEIGHT * len(lines), side, side)
            frame.imshow(thumbnail, origin="upper", aspect="equal")
            frame.set_axis_off()

    axes = sheet.axes(_BARS_LEFT, top + _HEADING, sheet.width - _BARS_LEFT - 0.3, len(findings) * step)
    thickness, middles = 0.16 / step, np.arange(len(findings)) + 0.5
    for (name, colour), shift in zip(COLOURS.items(), (-0.55, 0.55), strict=True):
        shares = [finding.shares[name] for finding in findings]
        bars = axes.barh(middles + shift * thickness, [share.value for share in shares], thickness, color=colour)
        labels = [
            f"usually {finding.usual.text}" if finding.usual and name == "reference" else f"{share.text} {name}"
            for finding, share in zip(findings, shares, strict=True)
        ]
        axes.bar_label(bars, labels, padding=4, size=TEXT_SIZE - 1, color=INK)
    _frame_bars(axes, len(findings), 1.7 if findings[0].usual else 1.45)


def draw_diffuse(sheet: Sheet, top: float, series: Series) -> None:
    involved, step = series.values, 0.26
    sheet.write(0.3, top + 0.15, series.title, size=10, weight="bold")
    sheet.write(0.3, top + _HEADING + step / 2, series.caption, colour=FAINT)
    if not involved:
        return
    sheet.write(_BARS_LEFT, top + 0.15, series.axis, size=10, weight="bold")
    names_end, label = _BARS_LEFT + 1.9, told_apart(involved, 22)
    for at, name in enumerate(involved):
        sheet.write(_BARS_LEFT, top + _HEADING + (at + 0.5) * step, label(name), until=names_end)
    axes = sheet.axes(names_end + 0.1, top + _HEADING, sheet.width - names_end - 0.4, len(involved) * step)
    bars = axes.barh(np.arange(len(involved)) + 0.5, list(involved.values()), 0.6, color="#bdbdbd")
    axes.bar_label(bars, fmt="{:,.1f}", padding=4, size=TEXT_SIZE - 1, color=INK)
    _frame_bars(axes, len(involved))


def _frame_bars(axes: "Axes", n_rows: int, room: float = 1.45) -> None:
    """The first row on top, and room for the labels after the longest bar."""
    axes.set(xlim=(0, room * axes.dataLim.x1), ylim=(n_rows, 0), xticks=[], yticks=[])
    tidy(axes, keep=("left",))
