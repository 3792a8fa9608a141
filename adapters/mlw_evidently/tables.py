"""Tables whose cells stand side by side in a wide window, and stack under their own labels in a narrow one.

Evidently makes a page as wide as its widest table and cuts off the rest. It takes no style sheet, only each column's
inline style, so lengths that depend on the window's width do the work of a media query.
"""

from collections.abc import Mapping, Sequence

from evidently.legacy.model.widget import BaseWidgetInfo
from evidently.legacy.renderers.html_widgets import ColumnDefinition, RichTableDataRow, rich_table_data

from mlw_plugins.hosting import told_apart

_FRAME = 175  # Pixels, like all lengths here: what Evidently puts on the two sides of the cells.
_LABEL, _LABEL_LETTERS = 136, 15
_SORT_KEY = 108  # Two fit a phone.


def stacking_table(
    title: str,
    columns: Sequence[ColumnDefinition],
    rows: Sequence[RichTableDataRow],
    prose: Mapping[str, int],
    is_sortable: bool = False,
) -> BaseWidgetInfo:
    """``prose`` has the least width of each field that needs no label. Any other is as wide as its contents.

    Above stacked cells, the headings stay only if the table ``is_sortable``, since a click on one sorts it.
    """
    table = rich_table_data(title=title, columns=list(columns), data=list(rows))
    headings = table.params["columns"]
    widths = [prose.get(each["field"]) or _width(each, table.params["data"]) for each in headings]
    narrow = f"({sum(widths) + _FRAME}px - 100vw) * 9999"

    def wide(most: int, least: int = 0) -> str:
        return f"clamp({least}px, -1 * {narrow}, {most}px)"

    label = told_apart((each["title"] for each in headings), _LABEL_LETTERS)
    for heading, width in zip(headings, widths, strict=True):
        share = f"{99.9 * width / sum(widths):.2f}%"
        indent = f"clamp(0px, {narrow}, {0 if heading['field'] in prose else _LABEL}px)"
        common = {"float": "left", "boxSizing": "border-box", "borderBottom": 0}
        heading["width"] = share
        heading["headerStyle"] = common | {
            "padding": f"{wide(12)} 0 {wide(12)} 8px",
            "fontSize": wide(14),
            "maxHeight": wide(500),
            "overflow": "hidden",
        }
        if is_sortable and heading.get("type") != "histogram":
            own = f"clamp({share}, {narrow}, max({share}, {_SORT_KEY}px))"
            heading["headerStyle"] = common | {"padding": f"{wide(12, 4)} 0 {wide(12, 4)} 8px", "minWidth": own}
        heading["cellStyle"] = common | {
            # A row that is expanded may be wider than the window.
            "width": f"clamp({share}, {narrow}, min(100%, 100vw - 100px) - {indent})",
            "padding": f"{wide(12, 3)} 0 {wide(12, 3)} 8px",
            "overflowWrap": "anywhere",
            "borderTop": f"{'1px' if heading is headings[0] else wide(1)} solid #8c8c8c40",
            "marginLeft": indent,
            # The label is a list's marker. It lies in the margin, and is cut off where there is none.
            "display": "list-item",
            "listStyleType": "none" if heading["field"] in prose else _css_string(f"{label(heading['title'])} "),
            "clipPath": f"inset(0 0 0 calc(-1 * {indent}))",
        }
    return table


def _width(heading: Mapping, rows: Sequence[Mapping]) -> int:
    if heading.get("type") == "histogram":
        return 110
    words = max(map(len, heading["title"].split()), default=0)
    cells = max(len(str(row.get(heading["field"]) or "")) for row in rows)
    return min(max(75, 30 + 8 * words, 12 + 10 * cells), 150)


def _css_string(text: str) -> str:
    return '"' + "".join(c if c.isalnum() else f"\\{ord(c):06x}" for c in text) + '"'
