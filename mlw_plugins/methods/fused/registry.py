"""The table of the kinds of evidence."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mlw_plugins.methods.fused.inputs import Inputs

IN_RULE = 8.0  # Lying in the best rule outweighs any likely standard score.


@dataclass(frozen=True, eq=False)
class Evidence:
    statistics: np.ndarray  # By labelling.
    candidate_scores: np.ndarray | None = None  # If the evidence has a place: higher is more likely in it.
    is_vague: bool = False  # Whether that place should count only if the evidence is far the strongest.


Compute = Callable[[Inputs], Evidence | None]  # None where the kind does not apply to the data.


class EvidenceKind(NamedTuple):
    weight: float
    compute: Compute


KINDS: dict[str, EvidenceKind] = {}


def kind(name: str, weight: float) -> Callable[[Compute], EvidenceKind]:
    """Register a kind of evidence. Its name is a key of ``DriftResult.components``."""
    return lambda compute: KINDS.setdefault(name, EvidenceKind(weight, compute))


def standard_scores(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / (values.std() or 1)
