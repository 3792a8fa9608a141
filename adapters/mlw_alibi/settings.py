"""From the host's arguments, and any further keywords, to the core's options."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import fields
from numbers import Integral, Real
from typing import Any

import numpy as np

from mlw_plugins import InputError, MaxSlicedBures, Method, Options
from mlw_plugins.hosting import check_keywords, fewest_permutations

_OWN_ARGUMENTS = {"method", "alpha", "n_permutations", "preprocess", "client", "kernel", "sigma"}
_OFTEN_MISSPELT = {"p_val", "preprocess_fn", "update_x_ref", "n_permutations"}  # Of the host's arguments.


def strict_level(p_val: Any) -> float:
    """The host finds drift where p < p_val, and the core where p <= alpha."""
    if not isinstance(p_val, Real) or not 0 < float(p_val) < 1:
        raise InputError(f"p_val is {p_val!r}. Use a number strictly between 0 and 1.")
    return math.nextafter(float(p_val), 0)


def enough_permutations(n_permutations: int, p_val: float) -> int:
    fewest = fewest_permutations(strict_level(p_val))
    if not isinstance(n_permutations, Integral) or not 0 < n_permutations < fewest:
        return n_permutations  # If it is no count at all, Options says so.
    warnings.warn(
        f"With n_permutations={n_permutations}, no p-value can fall below p_val={p_val:g}, so {fewest} are used. "
        "Several times as many give more power.",
        stacklevel=4,
    )
    return fewest


def checked_settings(method: type[Method], settings: Mapping[str, Any]) -> dict[str, Any]:
    """Further keywords, with every list of columns as a tuple."""
    known = (_names(method) | _names(Options)) - _OWN_ARGUMENTS
    cure = f"Beside MMDDrift's, there are {', '.join(sorted(known))}."
    check_keywords(settings, known | _OFTEN_MISSPELT, "There is no argument", cure)
    if np.ndim(settings.get("usual_variation", "")) or hasattr(settings.get("given"), "shape"):
        raise InputError(
            "given and usual_variation name columns here. For an array of contexts, use LandmarkContextDrift."
        )
    lists = {
        name: settings[name] for name in ("columns", "exclude", "describe", "given") if settings.get(name) is not None
    }
    if settings.get("embed"):  # Made once, a model remembers the reference's vectors from one batch to the next.
        settings = {**settings, "embed": Options(embed=settings["embed"]).embed}
    return {**settings, **{name: (names,) if np.isscalar(names) else tuple(names) for name, names in lists.items()}}


def make_options(method: type[Method], settings: Mapping[str, Any]) -> Options:
    own = {name: value for name, value in settings.items() if name in _names(method)}
    if method is MaxSlicedBures and own["kernel"] == "linear":
        own["kernel"] = None
    return Options(method=method(**own), **{name: value for name, value in settings.items() if name not in own})


def _names(cls: Any) -> set[str]:
    return {field.name for field in fields(cls)}
