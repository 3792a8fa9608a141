"""The numbers that every exporter reports, under the same names."""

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


def check_exportable(result: object) -> None:
    if not isinstance(result, Exportable):
        raise TypeError(
            f"A {type(result).__name__} cannot be exported. Pass what detect() or monitor() returned, or one window."
        )
