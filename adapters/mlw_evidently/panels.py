"""Dashboard panels for a workspace."""

from collections.abc import Sequence

from evidently.sdk.models import DashboardPanelPlot, PanelMetric
from evidently.sdk.panels import line_plot_panel

from mlw_evidently.metric import LandmarkDrift, LandmarkEffectSize


def landmark_panels(*, tags: Sequence[str] = (), size: str = "half") -> list[DashboardPanelPlot]:
    """Panels of the p-value and the effect size over time, with a line for each section.

    Add each with ``project.dashboard.add_panel``. Only `LandmarkDriftPreset` records the effect size.
    ``tags`` limits the panels to snapshots that have them all, and ``size`` is "half" or "full".
    """
    panels = [
        (LandmarkDrift, "Drift p-value", "The threshold is alpha: 0.05, unless the metric sets another"),
        (LandmarkEffectSize, "Drift effect size", "Roughly the share of rows that changed"),
    ]
    return [
        line_plot_panel(
            title, [PanelMetric(legend="{{section}}", metric=metric.__name__, tags=list(tags))], description, size
        )
        for metric, title, description in panels
    ]
