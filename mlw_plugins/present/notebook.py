"""A view as HTML for a notebook. Text takes the page's colour, so light and dark themes both work."""

from collections.abc import Collection, Sequence
from html import escape

from mlw_plugins.common.words import printable
from mlw_plugins.present.view import COLOURS, Cell, Finding, Table, View

_GREY = "#8c8c8c"  # The figures' darker grey would vanish on a dark page.
_TONES = {"alarm": COLOURS["current"]}
_CELL = "text-align:left;vertical-align:top;padding:0.4em 1.2em 0.4em 0;border-top:1px solid #8c8c8c66"
_LONGEST_BAR_EM = 8
_LINE, _FAINT, _BOLD = "margin-top:0.4em", "opacity:0.75;font-size:0.92em", "font-weight:bold"


def as_html(view: View) -> str:
    """The verdict, the findings, the tables and the notes. Styles are inline, so none reaches the page."""
    parts = [_div(view.verdict, f"{_BOLD};font-size:1.1em"), _div(view.setting, _FAINT)]
    parts += [_div(sentence, _LINE) for sentence in (*view.sentences, view.no_findings)]
    if view.findings:
        headers = ["#", "Finding", "Share of each sample", "p-value"]
        parts.append(_grid(headers, [_finding(finding) for finding in view.findings], unbroken=(0, 2, 3)))
    if view.columns:
        parts.append(_div(view.columns.gist, _LINE))
    parts += map(_table, view.tables)
    parts += [_notes("Warnings", view.warnings, "open"), _notes("Approximations", view.approximations, "")]
    # The classes keep MathJax 2 and 3 from typesetting whatever lies between two dollar signs.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore" style="border-left:4px solid {_TONES.get(view.tone, _GREY)};'
        f'padding:0.3em 0 0.3em 0.9em;max-width:64em;line-height:1.4;overflow-wrap:anywhere">{"".join(parts)}</div>'
    )


def _finding(finding: Finding) -> list[str]:
    details = "".join(_div(line, _FAINT) for line in (finding.traits, *finding.remarks))
    shares = "".join(
        f"<div>{_cell(share._replace(tone='alarm' * (sample == 'current')))} {sample}</div>"
        for sample, share in finding.shares.items()
    )
    shares += f"<div>usually {_cell(finding.usual)}</div>" if finding.usual else ""
    title = f"<div>{_text(finding.title + finding.index)}</div>"
    return [str(finding.number), title + details, shares, _cell(finding.p_value)]


def _table(table: Table) -> str:
    rows = [list(map(_cell, row)) for row in table.rows]
    return _div(table.title, f"{_BOLD};{_LINE}") + _grid(table.headers, rows, table.numeric)


def _grid(headers: Sequence[str], rows: Sequence[Sequence[str]], unbroken: Collection[int]) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        styles = [_CELL + ";white-space:nowrap" * (at in unbroken) for at in range(len(headers))]
        inner = "".join(f'<{tag} style="{style}">{cell}</{tag}>' for style, cell in zip(styles, cells, strict=True))
        return f'<tr style="background:none">{inner}</tr>'

    head, body = line("th", list(map(_text, headers))), "".join(line("td", row) for row in rows)
    style = "border-collapse:collapse;table-layout:auto;margin:0.7em 0 0;color:inherit;font-size:inherit"
    return f'<table style="{style}"><thead>{head}</thead><tbody>{body}</tbody></table>'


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
