"""All of a job's tables on one page: the open incidents, and then each table."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from mlw_plugins.present.overview import Standing, overall, state_of, troubles
from mlw_plugins.present.pages.charts import text
from mlw_plugins.present.pages.incidents import moment, overdue_notice
from mlw_plugins.present.pages.timeline import whole_page

_TONES = "alarm", "caution", "quiet"


def overview_page(title: str, tables: Sequence[Standing], folder: Path) -> str:
    """Its links lead from ``folder``."""

    def link(table: Standing) -> str:
        if not (table.page and table.page.exists()):
            return text(table.table)
        return f'<a href="./{quote(Path(os.path.relpath(table.page, folder)).as_posix())}">{text(table.table)}</a>'

    cards = "".join(
        f'<article class="incident"><h2>{", ".join(link(table) for table, _ in found)}</h2>'
        f'<p>{text(trouble.summary)}</p><p class="faint">{text(state_of(trouble).capitalize())}.'
        f"{f' Incident {text(found[0][1])}.' * bool(len(found) == 1 and found[0][1])}</p></article>"
        for trouble, found in troubles(tables)
    )
    rows = "".join(
        f'<tr><td>{link(each)}</td><td class="{each.tone}">{text(each.verdict)}</td>'
        f"<td>{moment(each.run.succeeded) if each.run.succeeded else 'never'}</td></tr>"
        for each in sorted(tables, key=lambda each: _TONES.index(each.tone))
    )
    verdict, tone = overall(tables)
    # A table that has failed says so itself.
    dues = [each.run.due for each in tables if each.run.due and not each.run.failed]
    run = replace(tables[0].run, due=min(dues), failed=None) if dues else None
    body = f"""{overdue_notice(run) if run else ""}
<section id="latest"><p class="verdict {tone}">{text(verdict)}</p>{cards}</section>
<section id="tables"><h2>Tables</h2>
<table><tr><th>Table</th><th>State</th><th>Last good run</th></tr>{rows}</table></section>"""
    return whole_page(f"Drift in {title}", body, run)
