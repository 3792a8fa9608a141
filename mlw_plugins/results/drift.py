"""What a test returns."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mlw_plugins.common.errors import InputError
from mlw_plugins.common.plain import to_plain
from mlw_plugins.encoding.rows import Reader
from mlw_plugins.explain.basis import Basis
from mlw_plugins.explain.column_tests import ColumnTests
from mlw_plugins.explain.contrast import Contrast
from mlw_plugins.explain.diagnoses import Diagnosis
from mlw_plugins.explain.projection import Projection
from mlw_plugins.explain.segments import Segment
from mlw_plugins.methods import Method
from mlw_plugins.methods.usual import BeyondUsual
from mlw_plugins.present.comparison import comparison_view
from mlw_plugins.present.notebook import as_html
from mlw_plugins.present.plots.result import plot_result
from mlw_plugins.present.view import Spell, View
from mlw_plugins.results.impact import Impact
from mlw_plugins.results.landmark import NOT_EXPLAINED, Landmark, Saveable
from mlw_plugins.sources.dask import from_dask
from mlw_plugins.sources.samples import open_sample
from mlw_plugins.storage import checks
from mlw_plugins.storage.kinds import stored

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DICT_FORMAT = 1


@stored("result")
@dataclass(frozen=True, eq=False, kw_only=True)
class DriftResult(Saveable):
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
    impact, alarm_on
        With a ``model``, what the drift does to it; and whether `is_alarm` follows "drift", "harm" or "either".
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

    method: Method | BeyondUsual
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
    impact: Impact | None = field(default=None, repr=False)
    alarm_on: str = field(default="drift", repr=False)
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
    def is_alarm(self) -> bool:
        """Whether to page: for drift, for harm to a model, or for the one that ``alarm_on`` names."""
        return self._pages_for_harm or (self.is_drift and not (self.impact and self.alarm_on == "harm"))

    @property
    def _pages_for_harm(self) -> bool:
        """Possible harm comes with drift, so it pages by itself only where drift does not."""
        if self.impact is None or self.alarm_on == "drift":
            return False
        return self.impact.is_alarm if self.alarm_on == "harm" else self.impact._is_evident

    @property
    def n_permutations(self) -> int:
        """The number of permutations behind the p-value or, with ``usual_variation``, of past windows' statistics."""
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
        if self._contrast is None and self._basis.n_windows and self.current_scores is not None:
            scores = np.zeros(open_sample(from_dask(rows, None), "the rows", None, allow_empty=True).n_rows)
            return np.max([scores, *(finding._row_score * finding.contains(rows) for finding in self.findings)], axis=0)
        if self._contrast is None or self._reader is None:
            raise InputError(NOT_EXPLAINED)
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
        names += ["given", "unmatched_rows", "reference_windows", "is_alarm", "alarm_on"]
        names += ["reference_scores", "current_scores"] if row_scores else []
        return {
            "format_version": DICT_FORMAT,
            "method": {"name": self.method.name, **to_plain(self.method)},
            "summary": self.summary(),
            **{name: to_plain(getattr(self, name)) for name in names},
            "drifted_columns": self.column_tests.drifted,
            "column_tests": self.column_tests.to_dict(),
            "diagnoses": [diagnosis.to_dict() for diagnosis in self.diagnoses],
            "impact": self.impact and self.impact.to_dict(),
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
                self._basis.is_descriptive
                or all(mark.position < size for mark in self.landmarks + self.findings if mark.sample == name),
            )
            yield f"{name}_scores", size > 0 and (scores is None or checks.is_array(scores, checks.FLOATS, size))
        yield "findings", all(finding.reference_share or finding.current_share for finding in self.findings)
        yield "contrast", self._reader is None or self._contrast is None or self._contrast.suits(self._reader.encoder)
        yield "summary", self.summary()

    def _withholds_values(self) -> bool:
        return not self.include_values and self._reader is not None

    def _without_values(self) -> "DriftResult":
        return replace(self, _contrast=None, _reader=None)
