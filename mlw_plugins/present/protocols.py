"""What a view reads of the results, which lie a layer above.

These are frozen, as results are. A property stands for a value that a result derives, or for another result.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from mlw_plugins.explain.basis import Basis
from mlw_plugins.explain.closest import ClosestRule
from mlw_plugins.explain.column_tests import ColumnTests
from mlw_plugins.explain.described import Described
from mlw_plugins.explain.diagnoses import Diagnosis
from mlw_plugins.explain.examples import Example
from mlw_plugins.explain.features import Feature
from mlw_plugins.explain.projection import Projection
from mlw_plugins.explain.segments import Segment
from mlw_plugins.methods import Method


@dataclass(frozen=True, kw_only=True)
class Landmark(Protocol):
    sample: str
    position: int
    row_id: Any
    row: Any
    direction: str
    p_value: float | None
    reference_share: float | None
    current_share: float | None
    usual_range: tuple[float, float] | None
    impact: float | None
    performance: tuple[float | None, float | None] | None
    _shows_errors: bool
    rule: str | None
    closest_rule: ClosestRule | None
    features: list[Feature]
    examples: list[Example]
    phrases: list[str]
    notes: list[str]
    described: list[Described]
    reference_neighbours: list[int]
    current_neighbours: list[int]
    map_point: tuple[float, float] | None
    _basis: Basis

    def _filters(self) -> dict[str, str | None]: ...


@dataclass(frozen=True, kw_only=True)
class Impact(Protocol):
    metric: str
    reference: float
    estimated: float
    interval: tuple[float, float]
    realised: float | None
    uncovered_share: float
    is_harmful: bool | None
    tolerance: float
    alpha: float
    labelled_share: float
    realised_interval: tuple[float, float] | None
    change: float
    causes: dict[str, float]
    relation_p_value: float | None
    _is_blind: bool

    @property
    def findings(self) -> Sequence[Landmark]: ...


@dataclass(frozen=True, kw_only=True)
class Comparison(Protocol):
    method: Method
    p_value: float
    alpha: float
    statistic: float
    threshold: float
    null_distribution: np.ndarray
    effect_size: float | None
    effect_interval: tuple[float, float] | None
    min_effect: float
    n_reference: int
    n_current: int
    include_values: bool
    features: dict[str, float]
    column_tests: ColumnTests
    diagnoses: list[Diagnosis]
    current_scores: np.ndarray | None
    projection: Projection | None
    warnings: list[str]
    approximations: list[str]
    segments: list[Segment]
    alarm_on: str
    unmatched_rows: tuple[int, int]
    _basis: Basis

    @property
    def is_drift(self) -> bool: ...
    @property
    def is_alarm(self) -> bool: ...
    @property
    def impact(self) -> Impact | None: ...
    @property
    def is_significant(self) -> bool: ...
    @property
    def n_permutations(self) -> int: ...
    @property
    def findings(self) -> Sequence[Landmark]: ...
