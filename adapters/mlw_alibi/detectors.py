"""The five batch detectors."""

from mlw_alibi.base import BaseLandmarkDrift
from mlw_alibi.config import register
from mlw_plugins import ME1, MLW, MMLW, Fused, MaxSlicedBures


@register
class LandmarkDrift(BaseLandmarkDrift, kind="alibi/fused"):
    """``MMDDrift``'s arguments, with the `Fused` test. The one to use unless you know what drift to expect."""

    _method = Fused


@register
class MLWDrift(BaseLandmarkDrift, kind="alibi/mlw"):
    """``MMDDrift``'s arguments, with the `MLW` test and its settings, such as ``p``."""

    _method = MLW


@register
class MMLWDrift(BaseLandmarkDrift, kind="alibi/mmlw"):
    """``MMDDrift``'s arguments, with the `MMLW` test and its settings, such as ``n_landmarks``."""

    _method = MMLW


@register
class ME1Drift(BaseLandmarkDrift, kind="alibi/me1"):
    """``MMDDrift``'s arguments, with the `ME1` test and its settings, such as ``split``."""

    _method = ME1


@register
class MaxSlicedBuresDrift(BaseLandmarkDrift, kind="alibi/bures"):
    """``MMDDrift``'s arguments, with the `MaxSlicedBures` test and its settings, such as ``side``.

    As in the host, the default kernel is the Gaussian. ``kernel="linear"`` slices the rows themselves.
    """

    _method = MaxSlicedBures
