"""What a finding's row expands to."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from evidently.legacy.model.widget import BaseWidgetInfo
from evidently.legacy.renderers.html_widgets import DetailsPartInfo, table_data

from mlw_evidently import figures
from mlw_evidently.samples import HostSamples, read_numbers
from mlw_evidently.text import cell_text, labels, plain
from mlw_evidently.thumbnails import thumbnail
from mlw_plugins import DriftResult, View
from mlw_plugins.hosting import Finding, column_label, share_text

_MOST_VALUES, _MOST_ACROSS, _MOST_PLOTS = 12, 6, 3
_SENTENCE, _FILTER = 240, 1000


class Details:
    """Reads each finding's rows from the samples. With values withheld it has none, and gives only positions."""

    def __init__(self, result: DriftResult, samples: HostSamples) -> None:
        self._result, self._samples, self._shown = result, samples, result.include_values
        self.sentences = samples.sentences(result.features) if self._shown else []
        self.has_pictures = self._shown and samples.has_pictures
        self.are_thinned = self._shown and samples.are_thinned
        self._columns = [name for name in samples.columns if name not in self.sentences]
        # A list of sentences is column 0, and so is the first coordinate of its embedding.
        # Pixels and the coordinates of an embedding, which tell a reader nothing, are not among these.
        self.tested = [n for n in samples.columns if n in result.features and (n != "0" or n not in self.sentences)]
        self.has_thumbnails = any(each.thumbnail is not None for f in result.findings for each in f.examples)
        self._numbers, self._levels = cache(samples.numbers), cache(partial(_levels, samples))
        self._names = cache(partial(labels, samples.columns))

    def view(self, spell: Callable[[Any], str] | None = None, sources: Sequence[object] = ()) -> View:
        """The result's view, with what the samples add to it."""
        known = {"embeddings": self._samples.embeddings, "picture_shape": self._samples.reference.picture_shape}
        return self._result.view(spell, sources=sources, columns=set(self.tested), **known)

    def label(self, finding: Finding) -> str:
        return self._labels(finding.sample, [finding.position])[0]

    def sentence(self, finding: Finding) -> str:
        if finding.examples and (own := finding.examples[0]).position == finding.position and own.text:
            return own.text
        return cell_text(self._samples.table(finding.sample, [finding.position], self.sentences).iloc[0, 0])

    def tiles(self, finding: Finding, sample: str) -> list[figures.Tile]:
        """The nearest pictures in a sample, after the landmark's own if it comes from there."""
        positions = finding.nearest[sample]
        pictures, captions = self._samples[sample].pictures(positions), self._labels(sample, positions)
        return [
            figures.Tile(thumbnail(picture), label, sample == finding.sample and position == finding.position)
            for picture, label, position in zip(pictures, captions, positions, strict=True)
        ]

    def example_tiles(self, finding: Finding) -> list[figures.Tile]:
        """Varied pictures from a finding's region, or else those nearest to its landmark."""
        tiles = [
            figures.Tile(thumbnail(each.thumbnail), self._labels(each.sample, [each.position])[0], at == 0)
            for at, each in enumerate(finding.examples)
            if each.thumbnail is not None
        ]
        return tiles or (self.tiles(finding, finding.sample) if self.has_pictures else [])

    def parts(self, finding: Finding) -> list[DetailsPartInfo]:
        """The tabs, the most useful first."""
        if not self._shown:
            return [DetailsPartInfo(title, widget) for title, widget in self._without_values(finding)]
        telling = list(finding.telling)
        names = list(dict.fromkeys([*telling, *self.tested, *self._columns]))[:_MOST_VALUES]
        row = self._samples.table(finding.sample, [finding.position], names).iloc[0]
        tabs = [("Values", self._values(finding, row))] if names else []
        if names or self.sentences:
            across = list(dict.fromkeys([*self.sentences, *names]))[:_MOST_ACROSS]
            nearest = ("Nearest rows", self._nearest_rows(finding, across))
            tabs.insert(0 if self.sentences else 1, nearest)
        if self.has_pictures:
            strips = [(f"Nearest {sample} images", self.tiles(finding, sample)) for sample in finding.nearest]
            tabs.insert(0, ("Nearest images", figures.gallery(strips)))
        if examples := self._examples(finding):
            tabs.insert(0, ("Examples", examples))
        # Text and images have no typical value, and no distribution to draw.
        valued = [line[0].value for line in finding.features.rows] if finding.features else []
        tabs += self._plots(row[[name for name in valued if name not in self.sentences][:_MOST_PLOTS]])
        # A filter that had to be altered for the page would select other rows.
        if filters := [[name, text] for name, text in finding.filters.items() if plain(text, _FILTER) == text]:
            rule = [["Closest rule", plain(finding.closest_rule, _FILTER)]] if finding.closest_rule else []
            tabs.append(("Filter", table_data(column_names=["", "Selects these rows"], data=[*rule, *filters])))
        return [DetailsPartInfo(plain(title), widget) for title, widget in tabs]

    def _examples(self, finding: Finding) -> BaseWidgetInfo | None:
        if any(each.thumbnail is not None for each in finding.examples):
            return figures.gallery([("Varied images from this region", self.example_tiles(finding))])
        rows = [
            [plain(each.text or each.path, 300), plain(self._labels(each.sample, [each.position])[0], 100)]
            for each in finding.examples
            if each.text or each.path
        ]
        return table_data(column_names=["Varied examples from this region", "Row"], data=rows) if rows else None

    def _name(self, name: str, longest: int = 60) -> str:
        return self._names(longest)(column_label(name))

    def _labels(self, sample: str, positions: Sequence[int]) -> list[str]:
        names = self._samples[sample].labels(positions) if self._shown else [f"row {at}" for at in positions]
        return [f"{sample} {name}" for name in names]

    def _values(self, finding: Finding, row: pd.Series) -> BaseWidgetInfo:
        scores = {name: score.text for name, score in finding.telling.items()}
        elsewhere = {line[0].value: line[2].text for line in finding.features.rows} if finding.features else {}
        medians, ranges = zip(*map(self._typical, row.index), strict=True)
        columns = {
            "Column": [self._name(name) for name in row.index],
            "Landmark": [self._cell(name, value) for name, value in row.items()],
            "Elsewhere": [elsewhere.get(name, "") for name in row.index] if finding.elsewhere else [],
            "Typical in reference": medians,
            "Usual range in reference": ranges,
            "Sets it apart (0 to 1)": [scores.get(name, "") for name in row.index] if scores else [],
        }
        shown = {header: map(plain, cells) for header, cells in columns.items() if cells}
        return table_data(column_names=list(shown), data=list(zip(*shown.values(), strict=True)))

    def _cell(self, name: str, value: object) -> str:
        numbers = self._numbers(name) if isinstance(value, float | np.floating) else None
        return cell_text(value, numbers.spread if numbers else None)

    def _typical(self, name: str) -> tuple[str, str]:
        """The reference's median and middle 90%, or its commonest level."""
        numbers = self._numbers(name)
        if numbers and np.isfinite(numbers.parts[0]).any():
            low, median, high = map(numbers.text, np.nanquantile(numbers.parts[0], [0.05, 0.5, 0.95], method="nearest"))
            return median, f"{low} to {high}"
        shares = self._levels(name)[0].value_counts(normalize=True)
        return (f"{shares.index[0]} ({share_text(shares.iloc[0])})" if shares.iloc[0] > 0.01 else ""), ""

    def _nearest_rows(self, finding: Finding, names: Sequence[str]) -> BaseWidgetInfo:
        rows = [["Row", *(plain(self._name(name, 30)) for name in names)]]
        for sample, positions in finding.nearest.items():
            cells = self._samples.table(sample, positions, names).to_numpy()
            for label, values in zip(self._labels(sample, positions), cells, strict=True):
                title = plain(label, 100) + (" (landmark)" if len(rows) == 1 else "")
                rows.append([title, *map(self._cell, names, values)])
        for at, name in enumerate(names, start=1):
            short = labels((row[at] for row in rows[1:]), _SENTENCE if name in self.sentences[:1] else 40)
            for row in rows[1:]:
                row[at] = plain(short(row[at]), _SENTENCE)
        if self.sentences:  # Only the first column is aligned left.
            rows = [[row[1], row[0], *row[2:]] for row in rows]
        return table_data(column_names=rows[0], data=rows[1:])

    def _plots(self, row: pd.Series) -> Iterator[tuple[str, BaseWidgetInfo]]:
        plotted = {}
        for name, cell in row.items():
            title, numbers = plain(self._name(name, 24)), self._numbers(name)
            if numbers is None:
                yield title, figures.level_bars(name, self._levels(name), cell_text(cell))
                continue
            value = float(read_numbers(pd.Series([cell], dtype=object), numbers.form)[0])
            yield title, figures.histogram(name, numbers, value)
            if np.isfinite(value) and numbers.form == "number":
                plotted[name] = (title, numbers.parts, value)
        if len(plotted) >= 2:
            titles, columns, values = zip(*list(plotted.values())[:2], strict=True)
            yield " and ".join(titles), figures.pair(list(plotted)[:2], columns, values)

    def _without_values(self, finding: Finding) -> Iterator[tuple[str, BaseWidgetInfo]]:
        if scores := [(plain(self._name(name)), score.text) for name, score in finding.telling.items()]:
            yield "Columns", table_data(column_names=["Column", "Sets it apart (0 to 1)"], data=scores)
        rows = [(sample, ", ".join(map(str, positions))) for sample, positions in finding.nearest.items()]
        yield "Nearest rows", table_data(column_names=["Sample", "Positions, the nearest first"], data=rows)


def _levels(samples: HostSamples, name: str) -> list[pd.Series]:
    return [cells.astype(object).map(cell_text) for cells in samples.cells(name)]
