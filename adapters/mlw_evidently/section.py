"""A result as a section of an Evidently report."""

import json

import numpy as np
from evidently.legacy.model.widget import BaseWidgetInfo, Insight
from evidently.legacy.renderers.html_widgets import CounterData, WidgetSize, counter

from mlw_evidently import figures
from mlw_evidently.details import Details
from mlw_evidently.findings import findings_table, traits
from mlw_evidently.samples import Samples
from mlw_evidently.text import counted, plain
from mlw_plugins import DriftResult, share_text

TITLE = "Landmark Drift"
_PAGE_BYTES = 420_000  # The rest of 500 kB is for the table's own cells.
_RANKED, _GALLERY_ROWS, _MOST_NOTES, _HEAT_SIDE = 12, 3, 8, 48


def section(result: DriftResult, samples: Samples, title: str = TITLE) -> list[BaseWidgetInfo]:
    details = Details(result, samples)
    top = [counter(counters=[CounterData(verdict(result), plain(title, 160))]), *_counters(result)]
    if result.findings and details.has_pictures:
        top.append(_gallery(result, details))
    widgets = [*top, *_plots(result, samples, details), _footnote(result, samples)]
    if result.findings:
        spare = _PAGE_BYTES - len(json.dumps([widget.dict() for widget in widgets]))
        # Evidently writes what a row expands to into the page twice.
        widgets.insert(len(top), findings_table(result.findings, details, spare // 2))
    return widgets


def verdict(result: DriftResult) -> str:
    """It holds no text of the user's, so it is also safe as Markdown."""
    if not result.is_significant:
        return "Drift is NOT detected. The samples differ no more than chance would explain."
    if result.effect_size is None:
        return "Drift is detected."
    measured = result.effect_size >= 0.001
    size = (
        f"roughly {share_text(result.effect_size)} of the rows changed" if measured else "it is too slight to measure"
    )
    if not result.is_drift:
        return f"No alarm. The drift is real, but under the minimum effect of {share_text(result.min_effect)}: {size}."
    if result.findings:
        where = f", and {counted(len(result.findings), 'landmark')} show{'s' * (len(result.findings) == 1)} where"
    else:
        where = "" if result.projection is None else ", with no one region standing out"
    return f"Drift is detected: {size}{where}."


def _counters(result: DriftResult) -> list[BaseWidgetInfo]:
    """In two halves, which stack on a narrow page: one row of counters never wraps."""
    effect = "n/a" if result.effect_size is None else share_text(result.effect_size)
    halves = (
        [CounterData("p-value", f"{result.p_value:.2g}"), CounterData("Effect Size", effect)],
        [CounterData("Landmarks", str(len(result.findings))), CounterData("Current Rows", f"{result.n_current:,}")],
    )
    return [counter(counters=half, size=WidgetSize.HALF) for half in halves]


def _gallery(result: DriftResult, details: Details) -> BaseWidgetInfo:
    headings = {"over": "more images like these", "under": "fewer images like these"}
    strips = [
        (f"#{at + 1}: {headings[finding.direction]}", details.tiles(finding, finding.sample))
        for at, finding in enumerate(result.findings[:_GALLERY_ROWS])
    ]
    return _titled(figures.gallery(strips), "What the drifted rows look like", "")


def _plots(result: DriftResult, samples: Samples, details: Details) -> list[BaseWidgetInfo]:
    if result.projection is None:
        return []
    captions = [f"{details.label(finding)} {traits(finding, details)}" for finding in result.findings]
    caption = "Each dot is a row, and similar rows lie close together."
    plots = [_titled(figures.sample_map(result, captions), "Map of both samples", caption)]
    if result.is_drift and (ranking := _ranking(result, samples, details)):
        plots.append(ranking)
        for plot in plots:
            plot.size = WidgetSize.HALF.value
    return plots


def _ranking(result: DriftResult, samples: Samples, details: Details) -> BaseWidgetInfo | None:
    shape = samples.reference.picture_shape
    if shape and all(name.count(",") == len(shape) - 1 for name in result.features):
        caption = "The redder a pixel, the stronger the evidence that it drifted."
        return _titled(figures.pixel_ranking(_pixel_scores(result, shape)), "Pixels most involved", caption)
    scores: dict[str, float] = {}
    for name, score in result.features.items():
        if name in samples.embeddings or name in details.tested:
            scores.setdefault(samples.embeddings.get(name, name), score)  # An embedding ranks as its best column.
    if len(scores) < 2:
        return None
    caption = "Each column's evidence, alone or paired with another."
    return _titled(figures.ranking(dict(list(scores.items())[:_RANKED])), "Columns most involved", caption)


def _pixel_scores(result: DriftResult, shape: tuple[int, ...]) -> np.ndarray:
    """The best score over the channels, and over square patches of a large picture."""
    scores = np.zeros(shape)
    for name, score in result.features.items():
        scores[tuple(map(int, name.split(",")))] = score
    if scores.ndim == 3:
        scores = scores.max(axis=int(np.argmin(shape)))
    step = -(-max(scores.shape) // _HEAT_SIDE)
    for axis in (0, 1):
        scores = np.maximum.reduceat(scores, np.arange(0, scores.shape[axis], step), axis=axis)
    return scores


def _footnote(result: DriftResult, samples: Samples) -> BaseWidgetInfo:
    lines = [
        f"{counted(result.n_current, 'current row')} against {counted(result.n_reference, 'reference row')}, by the "
        f"{result.method.name} test with {result.n_permutations:,} permutations, so the smallest possible p-value is "
        f"{1 / (result.n_permutations + 1):.2g}. Drift needs a p-value of at most {result.alpha:g}. The effect size "
        "is an estimate of the share of rows that changed."
    ]
    if not result.include_values:
        lines.append("Cell values are withheld, and rows are named by their positions.")
    elif result.findings and samples.are_thinned:
        lines.append("The charts and typical values under each finding come from a random part of the rows.")
    notes = result.warnings[:_MOST_NOTES]
    if more := len(result.warnings) - len(notes):
        notes.append(f"The result's warnings hold {counted(more, 'more note')}.")
    widget = counter(counters=[])
    widget.details = " ".join(lines)
    widget.insights = [Insight(title="", severity="info", text=plain(note, 400)) for note in notes]
    return widget


def _titled(widget: BaseWidgetInfo, title: str, caption: str) -> BaseWidgetInfo:
    widget.title, widget.details = title, caption
    return widget
