"""What a test returns."""

import os
from contextlib import suppress
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd

from mlw_plugins.common.errors import InputError
from mlw_plugins.common.plain import to_plain
from mlw_plugins.encoding.rows import Reader
from mlw_plugins.explain.basis import Basis
from mlw_plugins.explain.closest import ClosestRule
from mlw_plugins.explain.column_tests import ColumnTests
from mlw_plugins.explain.contrast import Contrast
from mlw_plugins.explain.described import Described
from mlw_plugins.explain.diagnoses import Diagnosis
from mlw_plugins.explain.features import Feature
from mlw_plugins.explain.filters.writing import Filter
from mlw_plugins.explain.projection import Projection
from mlw_plugins.explain.regions import Region, suits
from mlw_plugins.explain.segments import Segment
from mlw_plugins.methods import Method
from mlw_plugins.present.comparison import comparison_view
from mlw_plugins.present.findings import describe_landmark
from mlw_plugins.present.notebook import as_html
from mlw_plugins.present.plots.result import plot_result
from mlw_plugins.present.view import Spell, View
from mlw_plugins.sources.dask import from_dask
from mlw_plugins.storage import checks, load_as, save
from mlw_plugins.storage.kinds import stored

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DICT_FORMAT = 1
_LARGEST_LISTED_ROW = 4096
_NOT_EXPLAINED = "This result has no regions or scores, because it was made with explain=False. Leave that option out."
_NO_FILTER = Filter(
    obstacle="This region has no filter: it was made with explain=False or include_values=False, or by release 0.1."
)

Saved = TypeVar("Saved")


class _Saveable:
    def save(self, path: str | os.PathLike[str], *, include_values: bool = False) -> None:
        """Write this and its regions to one file, as `mlw_plugins.save` does."""
        save(self, path, include_values=include_values)

    @classmethod
    def load(cls: type[Saved], path: str | os.PathLike[str], **functions: Any) -> Saved:
        """Read one that was saved. Functions are not stored, so pass ``preprocess`` or a callable ``kernel`` again."""
        return load_as(cls, path, **functions)


@stored("landmark")
@dataclass(frozen=True, eq=False, kw_only=True)
class Landmark(_Saveable):
    """One of the user's rows, and the region around it. With ``explain=False`` the region's fields are empty.

    Attributes
    ----------
    sample, position, row_id, row
        "reference" or "current"; the row's position there; its index label; and its values, as a dict
        for a table. The last two are None with ``include_values=False``.
    score
        The method's own measure or, for a finding, the region's log likelihood ratio.
    direction
        "over" or "under": the current data has more, or fewer, rows like this one.
    p_value
        For the difference between the two shares, adjusted for the search over all regions, and never
        below the result's.
    reference_share, current_share
        The share of each sample that lies in the region. With ``given``, the reference is weighted to the current
        mix of contexts, and rows with no counterpart do not count.
    usual_range
        With ``usual_variation``, its least and its greatest share of a reference window.
    features
        What sets the region apart, the most telling first. For a finding, only columns that changed.
    rule
        The region in words, if up to three columns define it; None if it is a ball in all of them.
    closest_rule
        For a ball in a table, the `ClosestRule`, with its precision and recall.
    notes
        Sentences on what the region alone does not show: that a column's gaps gave way to one value, or the reverse.
    described
        The ``describe`` columns inside and outside the region.
    reference_neighbours, current_neighbours
        The positions of the nearest rows in each sample.
    map_point
        The row's place in the result's ``projection``.
    """

    sample: str
    position: int
    row_id: Any
    score: float
    direction: str
    p_value: float | None = None
    reference_share: float | None = None
    current_share: float | None = None
    usual_range: tuple[float, float] | None = field(default=None, repr=False)
    rule: str | None = None
    closest_rule: ClosestRule | None = field(default=None, repr=False)
    features: list[Feature] = field(default_factory=list, repr=False)
    notes: list[str] = field(default_factory=list, repr=False)
    described: list[Described] = field(default_factory=list, repr=False)
    row: Any = field(default=None, repr=False)
    reference_neighbours: list[int] = field(default_factory=list, repr=False)
    current_neighbours: list[int] = field(default_factory=list, repr=False)
    map_point: tuple[float, float] | None = field(default=None, repr=False)
    _basis: Basis = field(default=Basis(), repr=False)
    _region: Region | None = field(default=None, repr=False)
    _filter: Filter | None = field(default=None, repr=False)
    _reader: Reader | None = field(default=None, repr=False)

    def contains(self, rows: Any) -> np.ndarray:
        """Whether each row lies in the region. The rows may be either sample, or new data of the same form."""
        if self._region is None or self._reader is None:
            raise InputError(_NOT_EXPLAINED)
        return np.concatenate(
            [np.zeros(0, dtype=bool), *map(self._region.members, self._reader.blocks(from_dask(rows, None)))]
        )

    def to_sql(self) -> str:
        """A condition for SQL's ``WHERE`` that selects the rule's rows or, for a ball, those of its `closest_rule`."""
        return (self._filter or _NO_FILTER).sql()

    def to_query(self) -> str:
        """The same condition as `to_sql` gives, for `pandas.DataFrame.query`."""
        return (self._filter or _NO_FILTER).query()

    def summary(self) -> str:
        """The region and its shares, in a sentence."""
        return describe_landmark(self)

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON values. A row of more than 4,096 numbers is left out."""
        values = {item.name: getattr(self, item.name) for item in fields(self) if not item.name.startswith("_")}
        if isinstance(self.row, np.ndarray) and self.row.size > _LARGEST_LISTED_ROW:
            values["row"] = None
        return to_plain(values | self._filters())

    def _filters(self) -> dict[str, str | None]:
        filters: dict[str, str | None] = {}
        for name, write in (("sql", self.to_sql), ("query", self.to_query)):
            filters[name] = None
            with suppress(InputError):
                filters[name] = write()
        return filters

    def _facts(self) -> checks.Facts:
        yield "sample", self.sample in ("reference", "current")
        yield "direction", self.direction in ("over", "under")
        yield "position", self.position >= 0
        yield from checks.shares(self, "p_value", "reference_share", "current_share")
        yield "region", self._reader is None or self._region is None or suits(self._region, self._reader.encoder)
        yield "summary", self.summary()  # It fails unless the optional fields come in the sets that words need.

    def _withholds_values(self) -> bool:
        return self._region is not None and self.row is None and self.row_id is None


@stored("result")
@dataclass(frozen=True, eq=False, kw_only=True)
class DriftResult(_Saveable):
    """Whether two samples differ, by how much, and where.

    Attributes
    ----------
    p_value, alpha
        The permutation p-value, and the level to which it is held.
    statistic, threshold, null_distribution
        The method's statistic; the value that it must exceed; and its value under each permutation.
    effect_size
        From 0 to 1, an estimate of total variation: roughly the share of rows that changed. It is at
        least the gap between any finding's two shares. With ``usual_variation``, only the share beyond the usual.
    effect_interval
        ``(low, high)`` at level 1 - alpha. Total variation is at least ``low``. ``high`` bounds only the change
        in the set of rows that was found; a change that no model learnt may be larger.
    column_tests
        Column name to `ColumnTest`, the most drifted first, with or without drift. Empty with ``explain=False``.
    diagnoses
        Simple faults that account for a column's drift, as `Diagnosis` records, the strongest first.
    segments, unmatched_rows
        With ``given``: a `Segment` for each context that both samples have, the most drifted first; and how many
        rows of the reference and of the current data were left out for having no counterpart.
    landmarks
        The method's own landmarks, best first. They exist with or without drift, and prove nothing.
    findings
        Regions whose shares differ significantly. There are none without drift, or if it is diffuse.
    reference_scores, current_scores
        From 0 to 1 for each row; higher means more involved in the drift.
    features
        Each column's evidence, as a log likelihood ratio, the most involved first.
    components
        For `Fused`, the strength of each kind of evidence, the strongest first.
    projection
        A map of both samples.
    warnings, approximations
        What was dropped, filled in or sampled; and what the linear form did not compute exactly.
    """

    method: Method
    p_value: float
    alpha: float
    statistic: float
    threshold: float
    n_reference: int
    n_current: int
    effect_size: float | None = None
    effect_interval: tuple[float, float] | None = None
    min_effect: float = 0.0
    seed: int = field(default=0, repr=False)
    include_values: bool = field(default=True, repr=False)
    landmarks: list[Landmark] = field(default_factory=list, repr=False)
    findings: list[Landmark] = field(default_factory=list)
    features: dict[str, float] = field(default_factory=dict, repr=False)
    column_tests: ColumnTests = field(default_factory=ColumnTests, repr=False)
    diagnoses: list[Diagnosis] = field(default_factory=list, repr=False)
    segments: list[Segment] = field(default_factory=list, repr=False)
    unmatched_rows: tuple[int, int] = field(default=(0, 0), repr=False)
    components: dict[str, float] = field(default_factory=dict, repr=False)
    warnings: list[str] = field(default_factory=list)
    approximations: list[str] = field(default_factory=list, repr=False)
    null_distribution: np.ndarray = field(repr=False)
    reference_scores: np.ndarray | None = field(default=None, repr=False)
    current_scores: np.ndarray | None = field(default=None, repr=False)
    projection: Projection | None = field(default=None, repr=False)
    _basis: Basis = field(default=Basis(), repr=False)
    _contrast: Contrast | None = field(default=None, repr=False)
    _reader: Reader | None = field(default=None, repr=False)

    @property
    def is_significant(self) -> bool:
        """Whether the p-value is at most ``alpha``, whatever the effect size."""
        return self.p_value <= self.alpha

    @property
    def is_drift(self) -> bool:
        """Significant, and with an effect size of at least ``min_effect``."""
        return self.is_significant and (self.effect_size or 0.0) >= self.min_effect

    @property
    def n_permutations(self) -> int:
        """The number of permutations behind the p-value."""
        return len(self.null_distribution)

    @property
    def given(self) -> tuple[str, ...]:
        """The names of the contexts within which the samples were compared."""
        return self._basis.given

    @property
    def reference_windows(self) -> int | None:
        """With ``usual_variation``, the number of windows that showed what is usual."""
        return self._basis.n_windows or None

    @property
    def strongest(self) -> str | None:
        """For `Fused`, the name of the strongest kind of evidence."""
        return max(self.components, key=self.components.__getitem__, default=None)

    def score_rows(self, rows: Any) -> np.ndarray:
        """Scores like ``current_scores``, for either sample or for new data of the same form."""
        if self._contrast is None or self._reader is None:
            raise InputError(_NOT_EXPLAINED)
        return np.concatenate([np.zeros(0), *map(self._contrast.scores, self._reader.blocks(from_dask(rows, None)))])

    def view(self, spell: Spell = None, **samples: Any) -> View:
        """The words, tables and series that every output draws.

        ``spell`` writes an option that a note names, if not as a Python keyword. The other keywords say what is known
        of the samples: ``sources``, ``columns``, ``embeddings`` and ``picture_shape``.
        """
        return comparison_view(self, spell, **samples)

    def summary(self) -> str:
        """The verdict and the findings in plain sentences, one to a line."""
        return self.view().text()

    def to_dict(self, *, row_scores: bool = False) -> dict[str, Any]:
        """Strict JSON values; with ``row_scores``, a score for every row too."""
        names = ["is_drift", "is_significant", "p_value", "alpha", "effect_size", "min_effect", "statistic"]
        names += ["threshold", "n_permutations", "seed", "n_reference", "n_current", "strongest", "components"]
        names += ["effect_interval", "features", "warnings", "approximations", "null_distribution"]
        names += ["given", "unmatched_rows", "reference_windows"]
        names += ["reference_scores", "current_scores"] if row_scores else []
        return {
            "format_version": DICT_FORMAT,
            "method": {"name": self.method.name, **to_plain(self.method)},
            "summary": self.summary(),
            **{name: to_plain(getattr(self, name)) for name in names},
            "drifted_columns": self.column_tests.drifted,
            "column_tests": self.column_tests.to_dict(),
            "diagnoses": [diagnosis.to_dict() for diagnosis in self.diagnoses],
            "segments": [segment.to_dict() for segment in self.segments],
            "findings": [finding.to_dict() for finding in self.findings],
            "landmarks": [landmark.to_dict() for landmark in self.landmarks],
        }

    def to_frame(self) -> pd.DataFrame:
        """A row for each finding, and then for each of the method's other landmarks; see ``is_finding``."""
        found = {(finding.sample, finding.position) for finding in self.findings}
        others = [landmark for landmark in self.landmarks if (landmark.sample, landmark.position) not in found]
        names = ["sample", "position", "row_id", "direction", "reference_share", "current_share", "p_value", "score"]
        return pd.DataFrame(
            {
                "is_finding": at < len(self.findings),
                **{name: getattr(landmark, name) for name in names},
                "rule": landmark.rule,
                "features": ", ".join(feature.name for feature in landmark.features[:3]),
            }
            for at, landmark in enumerate([*self.findings, *others])
        )

    def plot(self) -> "Figure":
        """A map of both samples, each finding's shares, and the statistic against its null distribution."""
        return plot_result(self.view())

    def _repr_html_(self) -> str:
        return as_html(self.view())

    def _facts(self) -> checks.Facts:
        yield from checks.shares(self, "p_value", "alpha", "effect_size", "min_effect")
        low, high = self.effect_interval or (0, 1)
        yield "effect_interval", 0 <= low <= (self.effect_size or 0) <= high <= 1
        yield "null_distribution", checks.is_array(self.null_distribution, checks.FLOATS, None) and self.n_permutations
        for name in ("reference", "current"):
            size, scores = getattr(self, f"n_{name}"), getattr(self, f"{name}_scores")
            yield (
                f"n_{name}",
                all(mark.position < size for mark in self.landmarks + self.findings if mark.sample == name),
            )
            yield f"{name}_scores", size > 0 and (scores is None or checks.is_array(scores, checks.FLOATS, size))
        yield "findings", all(finding.reference_share or finding.current_share for finding in self.findings)
        yield "contrast", self._reader is None or self._contrast is None or self._contrast.suits(self._reader.encoder)
        yield "summary", self.summary()

    def _withholds_values(self) -> bool:
        return not self.include_values and self._reader is not None
