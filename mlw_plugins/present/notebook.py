"""A result as HTML for a notebook. Text takes the page's colour, so light and dark themes both work."""

from collections.abc import Iterable
from html import escape
from typing import TYPE_CHECKING

from mlw_plugins.common.words import printable, share_text
from mlw_plugins.present.captions import CURRENT_COLOUR, finding_caption, setting_caption, shorten
from mlw_plugins.present.summary import remarks, traits

if TYPE_CHECKING:
    from mlw_plugins.results.drift import DriftResult, Landmark

_GREY = "#8c8c8c"  # The figures' darker grey would vanish on a dark page.
_CELL = "text-align:left;vertical-align:top;padding:0.4em 1.2em 0.4em 0;border-top:1px solid #8c8c8c66"
_LONGEST_BAR_EM = 8


def result_html(result: "DriftResult") -> str:
    """The verdict, a table of the findings, and the warnings. Styles are inline, so none reaches the page."""
    verdict, *sentences = result.summary().splitlines()
    parts = [f'<div style="font-weight:bold;font-size:1.1em">{escape(verdict)}</div>', _faint(setting_caption(result))]
    if result.findings:
        parts.append(_table(result.findings))
    else:
        parts += [f'<div style="margin-top:0.4em">{escape(sentence)}</div>' for sentence in sentences]
    parts += [_notes("Warnings", result.warnings, "open"), _notes("Approximations", result.approximations, "")]
    edge = CURRENT_COLOUR if result.is_drift else _GREY
    # The classes keep MathJax 2 and 3 from typesetting whatever lies between two dollar signs.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore" style="border-left:4px solid {edge};padding:0.3em 0 0.3em 0.9em;'
        f'max-width:64em;line-height:1.4;overflow-wrap:anywhere">{"".join(parts)}</div>'
    )


def _table(findings: list["Landmark"]) -> str:
    largest = max(share or 0 for f in findings for share in (f.reference_share, f.current_share))
    rows = [_row("th", ["#", "Finding", "Share of each sample", "p-value"])]
    for number, finding in enumerate(findings, start=1):
        shares = _bar(finding.reference_share or 0, largest, "reference", _GREY)
        shares += _bar(finding.current_share or 0, largest, "current", CURRENT_COLOUR)
        rows.append(_row("td", [str(number), _region(finding), shares, f"{finding.p_value:.2g}"]))
    style = "border-collapse:collapse;table-layout:auto;margin:0.7em 0 0;color:inherit;font-size:inherit"
    return f'<table style="{style}"><thead>{rows[0]}</thead><tbody>{"".join(rows[1:])}</tbody></table>'


def _row(tag: str, cells: Iterable[str]) -> str:
    """Only the second cell holds long text, and only it may wrap."""
    styles = (_CELL if at == 1 else f"{_CELL};white-space:nowrap" for at in range(4))
    inner = "".join(f'<{tag} style="{style}">{cell}</{tag}>' for style, cell in zip(styles, cells, strict=True))
    return f'<tr style="background:none">{inner}</tr>'


def _region(finding: "Landmark") -> str:
    has_label = finding.row_id is not None and str(finding.row_id) != str(finding.position)
    title = finding_caption(finding) + (f" (index {shorten(finding.row_id)})" if has_label else "")
    details = filter(None, [traits(finding), *remarks(finding)])
    return f"<div>{escape(title)}</div>{''.join(map(_faint, details))}"


def _bar(share: float, largest: float, sample: str, colour: str) -> str:
    width = _LONGEST_BAR_EM * share / largest
    style = f"display:inline-block;width:{width:.2f}em;min-width:1px;height:0.75em;background:{colour}"
    return f'<div><span style="{style}"></span> {share_text(share)} {sample}</div>'


def _faint(text: str) -> str:
    return f'<div style="opacity:0.75;font-size:0.92em">{escape(text)}</div>'


def _notes(title: str, notes: list[str], state: str) -> str:
    if not notes:
        return ""
    items = "".join(f"<li>{escape(printable(note))}</li>" for note in notes)
    return (
        f'<details {state} style="margin-top:0.5em"><summary style="cursor:pointer">{title} ({len(notes)})</summary>'
        f'<ul style="margin:0.2em 0">{items}</ul></details>'
    )
