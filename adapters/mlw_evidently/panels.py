"""Dashboard panels for a workspace."""

from collections.abc import Sequence

from evidently.sdk.models import DashboardPanelPlot, PanelMetric
from evidently.sdk.panels import line_plot_panel

from mlw_evidently.metric import LandmarkDrift, LandmarkEffectSize, LandmarkLevel


def landmark_panels(*, tags: Sequence[str] = (), size: str = "half") -> list[DashboardPanelPlot]:
    """Panels of the p-value and the effect size over time, with a line for each section.

    Add each with ``project.dashboard.add_panel``. Only `LandmarkDriftPreset` records the effect size
    and the threshold. ``tags`` limits the panels to snapshots that have them all, and ``size`` is "half" or "full".
    """

    def line(metric: type, legend: str = "{{section}}") -> PanelMetric:
        return PanelMetric(legend=legend, metric=metric.__name__, tags=list(tags))

    p_values = [line(LandmarkDrift), line(LandmarkLevel, "threshold")]
    return [
        line_plot_panel("Drift p-value", p_values, "Significant when at or below the threshold", size),
        line_plot_panel(
            "Drift effect size", [line(LandmarkEffectSize)], "Roughly the share of rows that changed", size
        ),
    ]
