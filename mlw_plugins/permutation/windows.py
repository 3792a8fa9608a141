"""The reference's own windows, which take the place of permutations."""

import math
from typing import Any

import numpy as np
import pandas as pd

from mlw_plugins.common.errors import InputError
from mlw_plugins.common.notes import note
from mlw_plugins.permutation.groups import check_labels
from mlw_plugins.permutation.schemes import Windows
from mlw_plugins.permutation.significance import fewest_permutations
from mlw_plugins.sources.samples import Sample

MOST_WINDOWS = 1000
_FEWEST_USEFUL = 4
_UNITS = ("minute", "hour", "day", "week", "month", "quarter", "year")


def window_codes(reference: Sample, labels: Any, n_current: int) -> Windows:
    """The scheme for labels that sort in time order. If they are named for a period, such as "week", so is a window."""
    check_labels(reference, labels, "usual_variation")
    codes = pd.factorize(pd.Series(labels), sort=True)[0]
    if (codes < 0).any():
        raise InputError(
            f"The window of {(codes < 0).sum()} rows of {reference.name} is missing. Fill it in, or drop them."
        )
    unit = str(getattr(labels, "name", "")).lower()
    return Windows(np.append(codes + 1, np.zeros(n_current, np.int64)), unit if unit in _UNITS else "window")


def check_enough_windows(count: int, alpha: float, horizon: int = 1) -> None:
    """A window's p-value is its rank among the reference's, and so at least 1 / (their number + 1)."""
    if count < (fewest := fewest_permutations(alpha / horizon)):
        level = f"{alpha:g}" + f" over {horizon:,} windows" * (horizon > 1)
        cause = (
            f"{{usual_variation:name}} needs at least {fewest:,} reference windows for a false-alarm rate of {level}"
        )
        other = "a shorter {horizon:name}" if horizon > 1 else "{alpha=}, which accepts more false alarms"
        cure = "Use more windows or shorter ones" + f", or {other}" * (horizon > 1 or count >= _FEWEST_USEFUL) + "."
        raise InputError(
            note("too-few-windows", f"{cause}, and has {count}.", cure, alpha=math.ceil(100 / (count + 1)) / 100)
        )
    if count > MOST_WINDOWS:
        cause = "{usual_variation:name} takes at most {most:,} reference windows, and there are {count:,}."
        raise InputError(note("too-many", cause, "Use fewer, or longer ones.", most=MOST_WINDOWS, count=count))
