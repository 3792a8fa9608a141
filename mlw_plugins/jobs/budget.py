"""From the false pages that a team will bear in a week to the level of each check."""

from collections.abc import Iterable

from mlw_plugins.common.errors import bad_value
from mlw_plugins.sources.windows.cutting import Length

_WEEK = 7 * 86_400
# A window's number of rows, and its drift. That counts twice, since a history's small p-values are twice too common.
_CHECKS = 3
_LARGEST_LEVEL = 0.05


def level_of(pages_per_week: float, lengths: Iterable[Length]) -> float:
    """``lengths`` are those of every table's windows. Each window gets the same share."""
    if not 0 < pages_per_week < float("inf"):
        raise bad_value("false_pages_per_week", pages_per_week, "Use a number above 0, such as 1 or 0.25.")
    n_windows = sum(_WEEK / length.seconds for length in lengths)
    return min(pages_per_week / (_CHECKS * n_windows), _LARGEST_LEVEL) if n_windows else _LARGEST_LEVEL
