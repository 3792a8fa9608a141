"""A result in words, tables and series. Every door draws this, and only lays it out and escapes its text."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mlw_plugins.common.notes import Setting
from mlw_plugins.common.words import printable
from mlw_plugins.explain.examples import Example

Spell = Callable[[Setting], str] | None

COLOURS = {"reference": "#4d4d4d", "current": "#ed0400"}


class Cell(NamedTuple):
    """A value and its text. ``tone`` is "alarm", "caution" or "faint"; ``bar`` is a bar's length, from 0 to 1."""

    text: str
    value: Any = None
    tone: str = ""
    bar: float | None = None


@dataclass(frozen=True)
class Table:
    """``numeric`` holds the places of the columns of numbers. ``gist`` stands for the table in a summary."""

    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    numeric: Collection[int] = ()
    gist: str = ""


@dataclass(frozen=True, eq=False)
class Series:
    """What one chart shows: named values, and the single values that are marked among them."""

    title: str
    values: dict[str, Any]
    marks: dict[str, Cell] = field(default_factory=dict)
    caption: str = ""
    axis: str = ""


@dataclass(frozen=True, eq=False, kw_only=True)
class Finding:
    """One region, as a sentence and as the parts from which a table or a figure makes a row."""

    number: int
    sentence: str
    remarks: list[str]  # The sentences that follow.
    title: str
    index: str  # Follows the title, if the row has a label of its own.
    traits: str
    elsewhere: str = ""  # For a region that lost rows, a sentence on its columns' values outside it.
    explanation: str  # The traits and the notes, under a heading that says what they are.
    change: Cell
    shares: dict[str, Cell]  # By sample.
    usual: Cell | None = None  # Its range among the reference's windows.
    cost: str = ""  # To a model, in a few words.
    p_value: Cell
    described: dict[str, str]  # By column.
    telling: dict[str, Cell]  # The score of each column that sets it apart.
    features: Table | None  # Each telling column's typical value, in the region and elsewhere.
    sample: str
    position: int
    nearest: dict[str, list[int]]  # Positions by sample, the landmark's own sample and position first.
    row: Any
    map_point: tuple[float, float] | None
    examples: Sequence[Example] = ()  # Texts or images, the landmark's first. The remarks quote some.
    phrases: str = ""  # A sentence, which is among the remarks.
    closest_rule: str  # For a ball, with its precision and recall.
    filters: dict[str, str]  # By language: "SQL" and "pandas".


@dataclass(frozen=True, eq=False, kw_only=True)
class ColumnVerdict:
    """One column's test. Its ``sentence`` holds no text of the user's."""

    name: str
    verdict: Cell
    sentence: str
    figures: dict[str, Cell]  # The p-value, the effect size and the distances, by title.
    histogram: Series | None  # A "label" for each bar, and the shares by sample. None if values are withheld.


@dataclass(frozen=True, eq=False, kw_only=True)
class View:
    """Everything that is shown of a result. Users' text in it is not escaped.

    Attributes
    ----------
    verdict, headline, tone
        The verdict with its figures; the same as a title for charts, which holds no text of the user's; and
        "alarm", "caution" or "quiet".
    setting, counters, footnotes
        What was compared, in a line; the main figures by name; and how to read them.
    compared
        A sentence that names the columns which were tested.
    sentences, filters
        What is said first, below the verdict, such as the diagnoses; and by sentence, the SQL that selects its rows.
    findings, no_findings
        The regions; or the sentence that takes their place.
    columns, tables
        The columns most involved, which a door with charts takes from ``series``; and any other tables.
    column_tests
        Each column's test, with or without drift, the most drifted first. Of hundreds, only the first are listed.
    series
        The charts' data, by name.
    warnings, approximations
        The notes, which name options in the door's own terms.
    """

    verdict: str
    headline: str
    tone: str
    setting: str = ""
    compared: str = ""
    counters: dict[str, Cell] = field(default_factory=dict)
    footnotes: Sequence[str] = ()
    sentences: Sequence[str] = ()
    filters: dict[str, str] = field(default_factory=dict)
    findings: Sequence[Finding] = ()
    no_findings: str = ""
    columns: Table | None = None
    column_tests: Sequence[ColumnVerdict] = ()
    tables: Sequence[Table] = ()
    series: dict[str, Series] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    approximations: Sequence[str] = ()

    def text(self, separator: str = "\n") -> str:
        """The view in plain sentences."""
        lines = [self.verdict, *self.sentences, self.no_findings]
        for finding in self.findings:
            lines += [finding.sentence, *(f"  {remark}" for remark in finding.remarks)]
        lines += [table.gist for table in (self.columns, *self.tables) if table]
        return separator.join(printable(line) for line in lines if line)
