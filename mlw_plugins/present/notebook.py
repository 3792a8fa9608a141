"""A view as HTML for a notebook. Text takes the page's colour, so light and dark themes both work."""

from collections.abc import Iterable, Sequence
from html import escape

from mlw_plugins.common.words import printable
from mlw_plugins.explain.examples import Example
from mlw_plugins.present.view import COLOURS, Cell, Finding, Table, View

_GREY = "#8c8c8c"  # The figures' darker grey would vanish on a dark page.
_TONES = {"alarm": COLOURS["current"]}
_RULE = "border-top:1px solid #8c8c8c66"
_CELL = f"text-align:left;vertical-align:top;padding:0.4em 1.2em 0.4em 0;{_RULE}"
_LONGEST_BAR_EM, _SHARES_EM = 8, 17
_LINE, _FAINT, _BOLD = "margin-top:0.4em", "opacity:0.75;font-size:0.92em", "font-weight:bold"
# Where a notebook strips style elements, a table that is too wide scrolls instead.
_STACKED = (
    "<style>@container (max-width:44em){.mlw-table thead{display:none}"
    ".mlw-table,.mlw-table tbody,.mlw-table tr{display:block}.mlw-table tr{" + _RULE + "}"
    ".mlw-table td{display:inline-block;border:0!important;white-space:normal!important;padding-block:0.15em!important}"
    ".mlw-table td:first-child{display:block;font-weight:bold}"
    ".mlw-table td+td:not(:empty)::before{content:attr(data-label) ' ';opacity:0.75}}</style>"
)


def as_html(view: View) -> str:
    """The verdict, the findings, the tables and the notes. No style reaches the rest of the page."""
    parts = [_div(view.verdict, f"{_BOLD};font-size:1.1em"), _div(view.setting, _FAINT), _div(view.compared, _FAINT)]
    parts += [_div(sentence, _LINE) for sentence in (*view.sentences, view.no_findings)]
    parts += map(_finding, view.findings)
    if view.columns:
        parts.append(_div(view.columns.gist, _LINE))
    parts += map(_table, view.tables)
    parts += [_notes("Warnings", view.warnings, "open"), _notes("Approximations", view.approximations, "")]
    parts.append(_STACKED * bool(view.tables))
    # The classes keep MathJax 2 and 3 from typesetting whatever lies between two dollar signs.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore" style="border-left:4px solid {_TONES.get(view.tone, _GREY)};'
        f'padding:0.3em 0 0.3em 0.9em;max-width:64em;line-height:1.4;overflow-wrap:anywhere">{"".join(parts)}</div>'
    )


def _finding(finding: Finding) -> str:
    """The words, and the figures beside them or, where there is no room, below."""
    details = "".join(_div(line, _FAINT) for line in (finding.traits, finding.elsewhere, *finding.remarks))
    details += "".join(map(_picture, finding.examples))
    shares = "".join(
        f"<div>{_cell(share._replace(tone='alarm' * (sample == 'current')))} {sample}</div>"
        for sample, share in finding.shares.items()
    )
    shares += f"<div>usually {_cell(finding.usual)}</div>" if finding.usual else ""
    title = f"<div>{finding.number}. {_text(finding.title + finding.index)}</div>"
    return (
        f'<div style="display:flex;flex-wrap:wrap;gap:0.3em 1.5em;margin-top:0.5em;padding-top:0.5em;{_RULE}">'
        f'<div style="flex:1 1 22em">{title}{details}</div>'
        f'<div style="flex:0 1 {_SHARES_EM}em">{shares}<div>p = {_cell(finding.p_value)}</div></div></div>'
    )


def _picture(example: Example) -> str:
    if example.thumbnail is None:
        return ""
    name, style = f"{example.sample} row {example.position}", "height:4.5em;max-width:9em;margin:0.3em 0.3em 0 0"
    return f'<img src="{example.to_dict()["thumbnail"]}" alt="{name}" title="{name}" style="display:inline;{style}">'


def _table(table: Table) -> str:
    styles = [_CELL + ";white-space:nowrap" * (at in table.numeric) for at in range(len(table.headers))]
    starts = [f'style="{style}" data-label="{_text(name)}"' for style, name in zip(styles, table.headers, strict=True)]

    def line(tag: str, cells: Iterable[str]) -> str:
        inner = "".join(f"<{tag} {start}>{cell}</{tag}>" for start, cell in zip(starts, cells, strict=True))
        return f'<tr style="background:none">{inner}</tr>'

    head, body = line("th", map(_text, table.headers)), "".join(line("td", map(_cell, row)) for row in table.rows)
    style = "border-collapse:collapse;table-layout:auto;margin:0.7em 0 0;color:inherit;font-size:inherit"
    return _div(table.title, f"{_BOLD};{_LINE}") + (
        '<div style="container-type:inline-size;overflow-x:auto">'
        f'<table class="mlw-table" style="{style}"><thead>{head}</thead><tbody>{body}</tbody></table></div>'
    )


def _cell(cell: Cell) -> str:
    if cell.bar is None:
        return _text(cell.text)
    size = f"width:{_LONGEST_BAR_EM * cell.bar:.2f}em;min-width:1px;height:0.75em"
    style = f"display:inline-block;{size};background:{_TONES.get(cell.tone, _GREY)}"
    return f'<span style="{style}"></span> {_text(cell.text)}'


def _notes(title: str, notes: Sequence[str], state: str) -> str:
    items = "".join(f"<li>{_text(note)}</li>" for note in notes)
    return items and (
        f'<details {state} style="margin-top:0.5em"><summary style="cursor:pointer">{title} ({len(notes)})</summary>'
        f'<ul style="margin:0.2em 0">{items}</ul></details>'
    )


def _div(text: str, style: str) -> str:
    return text and f'<div style="{style}">{_text(text)}</div>'


def _text(text: str) -> str:
    return escape(printable(text))
