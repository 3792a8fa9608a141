"""An Evidently page for a result that has been computed already."""

import html
import os
from collections.abc import Callable, Sequence
from importlib.resources import files
from typing import Any

from evidently.core.metric_types import render_widgets
from evidently.legacy.renderers.html_widgets import group_widget

from mlw_evidently.samples import HostSample, HostSamples
from mlw_evidently.section import TITLE, section
from mlw_plugins import DriftResult, InputError
from mlw_plugins.hosting import printable, replacing, without_secrets


def save_report(
    result: DriftResult,
    reference: Any,
    current: Any,
    path: str | os.PathLike[str],
    *,
    spell: Callable[[Any], str] | None = None,
    sources: Sequence[object] = (),
) -> None:
    """Write ``result`` as one self-contained HTML page. Nothing is tested again.

    ``reference`` and ``current`` are the samples as they were given to `detect`. Rows shaped like
    images get thumbnails. A result made with ``include_values=False`` shows no cell of either sample.
    ``spell`` writes the options that notes name, and ``sources`` names the two samples, the reference first, as in
    `mlw_plugins.DriftResult.view`. Samples that are paths name themselves.
    """
    if not sources and all(isinstance(sample, str | os.PathLike) for sample in (reference, current)):
        sources = [without_secrets(os.fspath(sample)) for sample in (reference, current)]
    if isinstance(sources, str) or len(sources) not in (0, 2):
        raise InputError("sources takes two names: the reference's, and then the current data's.")
    samples = HostSamples(HostSample("reference", reference), HostSample("current", current))
    sizes = samples.reference.n_rows, samples.current.n_rows
    if sizes != (result.n_reference, result.n_current):
        raise InputError(
            f"The result is for {result.n_reference} reference and {result.n_current} current rows, but the samples "
            f"have {sizes[0]} and {sizes[1]}. Pass the samples that were tested, the reference first."
        )
    page = render_widgets([group_widget(title="", widgets=section(result, samples, spell=spell, sources=sources))])
    subject = f"{sources[1]} against {sources[0]}" if sources else result.view().headline
    head = f"<title>{html.escape(printable(f'{TITLE}: {subject}'))}</title>"
    head += files(__package__).joinpath("phone.html").read_text(encoding="utf-8")
    with replacing(path) as draft:
        draft.write_text(page.replace("</style>", f"</style>{head}", 1), encoding="utf-8")
