"""What a drift does to a model."""

from dataclasses import dataclass, field, fields
from typing import Any

from mlw_plugins.common.plain import to_plain
from mlw_plugins.explain.impact.metrics import METRICS
from mlw_plugins.present.impact import CAVEAT, impact_sentences
from mlw_plugins.results.landmark import Landmark
from mlw_plugins.storage import checks
from mlw_plugins.storage.kinds import stored

_MANY = 0.1  # A few new rows come with most windows of real data.


@stored("impact")
@dataclass(frozen=True, eq=False, kw_only=True)
class Impact:
    """A model's metric on the current rows, and whether it is worse than on the reference.

    An estimate assumes that the target follows the features as it did. Only labels can show that it does not.

    Attributes
    ----------
    metric, reference
        The metric's name, and its value on the reference.
    estimated, interval
        Its value on the current rows, from their features and predictions alone; and ``(low, high)`` at level
        1 - ``alpha``, which allows for the best and the worst in uncovered rows. Both are None if the metric is
        undefined on these rows, as recall is without the positive class.
    uncovered_share
        The share of current rows that are unlike any in the reference.
    realised, labelled_share
        Its value on the current rows that have a label, or None; and their share.
    realised_interval
        With at least 20 labels: an interval for all the current rows, which allows for the reference's luck too.
    is_harmful, tolerance
        True if the whole interval, the realised one if there is one, is worse than ``reference`` by more than
        ``tolerance``. False if none of it is, unless 2% of the rows are uncovered and unlabelled, have lost their
        prediction, or have a label of a new kind. Otherwise None.
    change, causes
        The best figure for all the current rows, less ``reference``; and its parts, which add up to it: "mix",
        "new_regions" and, with labels, "relation".
    remainder
        The part of ``change`` that is in no finding's ``impact``.
    relation_p_value, findings
        With labels: an approximate p-value for the target following the features as before; and the regions in which
        the errors grew.
    """

    metric: str
    reference: float
    estimated: float | None
    interval: tuple[float, float] | None
    realised: float | None
    uncovered_share: float
    is_harmful: bool | None
    tolerance: float = field(repr=False)
    alpha: float = field(repr=False)
    labelled_share: float = field(repr=False)
    realised_interval: tuple[float, float] | None = field(repr=False)
    change: float = field(repr=False)
    causes: dict[str, float] = field(repr=False)
    remainder: float = field(repr=False)
    relation_p_value: float | None = field(default=None, repr=False)
    findings: list[Landmark] = field(default_factory=list, repr=False)
    _is_blind: bool = field(default=False, repr=False)  # Whether some rows are both uncovered and unlabelled.
    # The share of rows with no usable prediction, and of labels of a new kind; each with its clear excess.
    _unscored: tuple[float, float] = field(default=(0.0, 0.0), repr=False)
    _strange: tuple[float, float] = field(default=(0.0, 0.0), repr=False)
    _n_absent: int = field(default=0, repr=False)  # Classes that the average leaves out.
    _accuracies: tuple[float, float] | None = field(default=None, repr=False)  # If it fell, with the metric undefined.

    @property
    def is_alarm(self) -> bool:
        """Harm, or possible harm: a tenth of the rows or more cannot be judged, and could do harm."""
        sign, ends = METRICS[self.metric].sign, self.realised_interval or self.interval
        could_harm = ends is None or max(sign * (self.reference - end) for end in ends) > self.tolerance
        is_blind = self._is_blind and self.uncovered_share >= _MANY and could_harm
        return bool(self._is_evident or is_blind or self._unscored[1] >= _MANY)

    @property
    def _is_evident(self) -> bool:
        """Harm, or a fault in the labels. No test of drift could show these."""
        return bool(self.is_harmful or self._accuracies or self._strange[1] >= _MANY)

    def summary(self) -> str:
        """The verdict and its limits in plain sentences, one to a line."""
        return "\n".join(impact_sentences(self))

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON values."""
        values = {item.name: getattr(self, item.name) for item in fields(self) if not item.name.startswith("_")}
        values |= {"findings": [finding.to_dict() for finding in self.findings]}
        return to_plain(values | {"summary": self.summary(), "caveat": CAVEAT})

    def _facts(self) -> checks.Facts:
        yield "metric", self.metric in METRICS
        yield from checks.shares(self, "uncovered_share", "labelled_share", "alpha", "relation_p_value")
        yield "summary", self.summary()
