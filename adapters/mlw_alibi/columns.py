"""``TabularDrift``'s and ``KSDrift``'s interface over the core's column tests."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from alibi_detect.base import concept_drift_dict
from alibi_detect.utils.warnings import deprecated_alias

from mlw_alibi.base import BaseLandmarkDrift
from mlw_alibi.config import register
from mlw_alibi.kernels import Rows
from mlw_alibi.predictions import by_feature, explanation
from mlw_plugins import DriftResult, Fused, InputError, Options, containers, detect


class _ColumnDrift(BaseLandmarkDrift):
    _method = Fused

    @deprecated_alias(preprocess_x_ref="preprocess_at_init")
    def __init__(
        self,
        x_ref: Any,
        p_val: float = 0.05,
        x_ref_preprocessed: bool = False,
        preprocess_at_init: bool = True,
        update_x_ref: dict[str, int] | None = None,
        preprocess_fn: Callable[[Any], Any] | None = None,
        correction: str = "bonferroni",
        alternative: str = "two-sided",
        n_features: int | None = None,
        input_shape: tuple[int, ...] | None = None,
        data_type: str | None = None,
        **settings: Any,
    ) -> None:
        if correction not in ("bonferroni", "fdr"):
            raise InputError(f"correction is {correction!r}. Use 'bonferroni' or 'fdr', or leave it out.")
        if alternative != "two-sided":
            raise InputError(f"alternative is {alternative!r}, but the column tests are two-sided. Leave it out.")
        if not settings.get("explain", True):
            raise InputError("The column tests are part of the explanation. Leave explain=False out.")
        if settings.get("embed") and getattr(x_ref, "ndim", 0) > 2:
            raise InputError("With embed=, an image has no features to test one by one. Use LandmarkDrift.")
        settings = {"n_permutations": None, "input_shape": input_shape, "data_type": data_type} | settings
        backend = settings.pop("backend", "tensorflow")
        super().__init__(
            x_ref, backend, p_val, x_ref_preprocessed, preprocess_at_init, update_x_ref, preprocess_fn, **settings
        )
        self.correction, self.alternative = correction, alternative
        self.n_features = by_feature({}, self._reference_features()).size
        if n_features not in (None, self.n_features):
            raise InputError(f"n_features is {n_features}, but x_ref has {self.n_features}. Leave it out.")

    def predict(  # type: ignore[override]  # The host's two families differ in the same way.
        self,
        x: Any,
        drift_type: str = "batch",
        return_p_val: bool = True,
        return_distance: bool = True,
        *,
        groups: Any = None,
    ) -> dict[str, dict[str, Any]]:
        """Test each feature, and then update the reference. Returns the host's ``data`` and ``meta``.

        ``is_drift`` is whether any feature drifted or, with ``drift_type="feature"``, an array that says which.
        ``p_val`` is adjusted for all the features already, so ``threshold`` is the detector's own ``p_val``.
        """
        if drift_type not in ("batch", "feature"):
            raise InputError(f"drift_type is {drift_type!r}. Use 'batch' or 'feature'.")
        if self.p_val is None:
            raise InputError("p_val is None, so there is no threshold to predict with. Set it, or call score().")
        result, features = self._test_and_update(x, groups)
        drifted = [*result.column_tests.drifted, *result.column_tests.coordinates.drifted]
        flags = by_feature(dict.fromkeys(drifted, 1), features).ravel().astype(int)
        data = concept_drift_dict()["data"] | {"is_drift": flags if drift_type == "feature" else int(flags.any())}
        adjusted, distances, alone = _arrays(result, features)
        if return_p_val:
            data |= {"p_val": adjusted, "threshold": self.p_val}
            data |= {"unadjusted_p_val": alone, "overall_p_val": result.p_value}
        if return_distance:
            data["distance"] = distances
        return {"data": data | explanation(result), "meta": dict(self.meta)}

    def score(self, x: Any, *, groups: Any = None) -> tuple[np.ndarray, np.ndarray]:  # type: ignore[override]
        """Return each feature's adjusted p-value and its distance. Nothing is updated."""
        result, _, features = self._test(x, groups, self.options)
        return _arrays(result, features)[:2]

    def preprocess(self, x: Any) -> tuple[Rows, Rows]:
        """Return the reference's features, and those of ``x``."""
        with self._lock:
            return self._reference_features(), x if self.preprocess_fn is None else self._features(x)

    def feature_score(self, x_ref: Any, x: Any) -> tuple[np.ndarray, np.ndarray]:
        """Like ``score``, for any two samples of features."""
        features, current = containers.as_rows(x_ref, "x_ref"), containers.as_rows(x, "x")
        options = replace(self.options, preprocess=None)
        options = replace(options, method=self._kernel.ready(options, features, current))
        return _arrays(detect(features, current, options=options), features)[:2]

    @property
    def _level(self) -> float:
        """As in the host, scores need no threshold."""
        return Options.alpha if self.p_val is None else self.p_val


@register
class LandmarkKSDrift(_ColumnDrift, kind="alibi/ks"):
    """``KSDrift``'s arguments, with the core's column tests. Further keywords are those of `LandmarkDrift`.

    P-values are adjusted by permutation, which bounds the chance of any false flag and so the false discovery rate
    too: ``correction`` has no effect.
    """


@register
class LandmarkTabularDrift(_ColumnDrift, kind="alibi/tabular"):
    """``TabularDrift``'s arguments, and otherwise as `LandmarkKSDrift`.

    Only the keys of ``categories_per_feature`` count, since the levels are read from the data.
    """

    def __init__(
        self,
        x_ref: Any,
        p_val: float = 0.05,
        categories_per_feature: Mapping[Any, Any] | None = None,
        *arguments: Any,
        **keywords: Any,
    ) -> None:
        if not isinstance(categories_per_feature, Mapping | None):
            raise InputError("categories_per_feature is not a dict. Pass one such as {0: None, 3: None}.")
        super().__init__(x_ref, p_val, *arguments, **{"scale": True} | keywords)
        if categories_per_feature:
            features = self._reference_features()
            types = {_column(features, key, self.n_features): "categorical" for key in categories_per_feature}
            self._settings["column_types"] = types | dict(self._settings.get("column_types") or {})


def _column(features: Rows, key: Any, n_features: int) -> Any:
    """The host's keys are positions. A table's own names serve too."""
    names = features.columns if isinstance(features, pd.DataFrame) else range(n_features)
    if isinstance(key, str) and key.isdecimal() and key not in names:  # A config's keys are text.
        key = int(key)
    if isinstance(key, int | np.integer) and 0 <= key < n_features:
        return names[key]
    if key not in names:
        raise InputError(f"categories_per_feature has the key {key!r}. Use a position from 0 to {n_features - 1}.")
    return key


def _arrays(result: DriftResult, features: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Adjusted p-values, distances and unadjusted p-values. A feature that was not compared has 1, 0 and 1."""
    tests = {**result.column_tests, **result.column_tests.coordinates}
    distances = {name: t.effect_size if t.ks_distance is None else t.ks_distance for name, t in tests.items()}
    return (
        by_feature({name: test.p_value for name, test in tests.items()}, features, 1.0).ravel(),
        by_feature(distances, features).ravel(),
        by_feature({name: test.unadjusted_p_value for name, test in tests.items()}, features, 1.0).ravel(),
    )
