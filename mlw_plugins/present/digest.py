"""What a timeline shows of one test. It is small, so that a job can draw a year without opening a year's results."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from itertools import islice
from typing import TYPE_CHECKING, Any

from mlw_plugins.common.notes import Note, join_note, split_note
from mlw_plugins.common.plain import to_plain
from mlw_plugins.explain.basis import Basis
from mlw_plugins.present.columns import most_involved
from mlw_plugins.present.impact import harm_verdict

if TYPE_CHECKING:
    from mlw_plugins.results.drift import DriftResult
    from mlw_plugins.results.window import Window

_MOST_COLUMNS = 60
_SAME = "p_value effect_size min_effect n_permutations is_significant is_drift is_alarm alarm_on"


@dataclass(frozen=True, kw_only=True)
class Digest:
    """Fields are as in `DriftResult` or its ``to_dict``. A job's state holds them, so a new one needs a default."""

    p_value: float
    effect_size: float | None
    min_effect: float
    n_permutations: int
    is_significant: bool
    is_drift: bool
    is_alarm: bool
    alarm_on: str
    basis: Basis
    involved: list[str]
    drifted_columns: list[str]
    column_effects: dict[str, float]  # Of the most drifted columns.
    diagnoses: list[dict[str, Any]]
    n_segments: int
    drifted_segments: list[dict[str, Any]]
    unmatched_rows: int
    impact: dict[str, Any] | None
    harm: str
    warnings: list[str]
    also_harm: bool = False  # Whether harm pages, where drift may too.

    @classmethod
    def of(cls, result: DriftResult) -> Digest:
        tests, impact = result.column_tests, result.impact
        return cls(
            **{name: to_plain(getattr(result, name)) for name in _SAME.split()},
            basis=result._basis,
            involved=most_involved(result) if result.is_drift else [],
            drifted_columns=tests.drifted if result.is_drift else [],
            column_effects={name: round(float(tests[name].effect_size), 4) for name in islice(tests, _MOST_COLUMNS)},
            diagnoses=[diagnosis.to_dict() for diagnosis in result.diagnoses],
            n_segments=len(result.segments),
            drifted_segments=[each.to_dict() for each in result.segments if each.is_drift and result.is_drift],
            unmatched_rows=int(result.unmatched_rows[1]),
            impact=impact.to_dict() if impact else None,
            harm=harm_verdict(impact) if impact else "",
            warnings=list(result.warnings),
            also_harm=result._pages_for_harm,
        )

    @property
    def is_harmful(self) -> bool | None:
        return self.impact["is_harmful"] if self.impact else None

    @property
    def pages_for_drift(self) -> bool:
        return self.is_drift and self.alarm_on != "harm"

    @property
    def pages_for_harm(self) -> bool:
        return self.is_alarm if self.alarm_on == "harm" else self.also_harm

    def to_json(self) -> dict[str, Any]:
        values = {item.name: getattr(self, item.name) for item in fields(self)}
        return values | {"basis": to_plain(asdict(self.basis)), "warnings": list(map(pack_note, self.warnings))}

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Digest:
        basis = Basis(**values["basis"] | {"given": tuple(values["basis"]["given"])})
        parts: dict[str, Any] = {"basis": basis, "warnings": list(map(unpack_note, values["warnings"]))}
        return cls(**values | parts)


def digests(windows: Sequence[Window]) -> dict[Window, Digest]:
    """The tested windows, each with its digest."""
    return {window: digest for window in windows if (digest := window._digest)}


def pack_note(text: str | None) -> Any:
    return to_plain(split_note(text)) if isinstance(text, Note) else text


def unpack_note(packed: Any) -> Any:
    return join_note(*packed) if isinstance(packed, list) else packed
