"""The numbers that every exporter reports, under the same names."""

from types import UnionType
from typing import get_args

from mlw_plugins import DriftResult, MonitorResult, Window

Exportable = DriftResult | Window | MonitorResult

MEANINGS = {
    "alarm": "1 if the latest test found drift of at least min_effect, and otherwise 0.",
    "significant": "1 if the latest p-value is at most the level, whatever the effect size.",
    "p_value": "The latest permutation p-value.",
    "level": "The level to which the p-value is held, after any correction for many windows.",
    "effect_size": "Roughly the share of rows that changed, from 0 to 1.",
    "findings": "The number of regions that differ significantly.",
    "reference_rows": "The rows of the reference.",
    "current_rows": "The rows of the latest batch or window.",
}


def measures(result: DriftResult) -> dict[str, float]:
    """A value for each name in ``MEANINGS``, except an effect size that was not estimated."""
    values = {
        "alarm": result.is_drift,
        "significant": result.is_significant,
        "p_value": result.p_value,
        "level": result.alpha,
        "effect_size": result.effect_size,
        "findings": len(result.findings),
        "reference_rows": result.n_reference,
        "current_rows": result.n_current,
    }
    return {name: float(value) for name, value in values.items() if value is not None}


def check_kind(result: object, kinds: UnionType) -> None:
    if not isinstance(result, kinds):
        names = ", ".join(kind.__name__ for kind in get_args(kinds))
        raise TypeError(f"This exporter cannot take a result of type {type(result).__name__}. Pass one of {names}.")
