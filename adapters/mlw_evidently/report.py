"""An Evidently page for a result that has been computed already."""

import os
from collections.abc import Callable
from typing import Any

from evidently.core.metric_types import render_widgets
from evidently.legacy.renderers.html_widgets import group_widget

from mlw_evidently.samples import Sample, Samples
from mlw_evidently.section import section
from mlw_plugins import DriftResult, InputError, replacing

# On a phone, a wide table then scrolls by itself, where Evidently would cut off the whole page.
_FIT = '[class*="direction-xs-column"] { flex-wrap: nowrap !important }'


def save_report(
    result: DriftResult,
    reference: Any,
    current: Any,
    path: str | os.PathLike[str],
    *,
    spell: Callable[[Any], str] | None = None,
) -> None:
    """Write ``result`` as one self-contained HTML page. Nothing is tested again.

    ``reference`` and ``current`` are the samples as they were given to `detect`. Rows shaped like
    images get thumbnails. A result made with ``include_values=False`` shows no cell of either sample.
    ``spell`` writes the options that notes name, as in `mlw_plugins.DriftResult.view`.
    """
    samples = Samples(Sample("reference", reference), Sample("current", current))
    sizes = samples.reference.n_rows, samples.current.n_rows
    if sizes != (result.n_reference, result.n_current):
        raise InputError(
            f"The result is for {result.n_reference} reference and {result.n_current} current rows, but the samples "
            f"have {sizes[0]} and {sizes[1]}. Pass the samples that were tested, the reference first."
        )
    page = render_widgets([group_widget(title="", widgets=section(result, samples, spell=spell))])
    with replacing(path) as draft:
        draft.write_text(page.replace("</style>", f"{_FIT}</style>", 1), encoding="utf-8")
