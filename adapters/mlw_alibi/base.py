"""``MMDDrift``'s interface over the core's `detect`."""

import threading
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from typing import Any, ClassVar, TypeVar

import numpy as np
from alibi_detect.base import concept_drift_dict
from alibi_detect.utils.warnings import deprecated_alias

from mlw_alibi.host import HostDetector
from mlw_alibi.kernels import Rows
from mlw_alibi.predictions import by_feature, explanation
from mlw_alibi.reference import Batch, check_update, updated
from mlw_alibi.settings import checked_settings, enough_permutations, make_options, strict_level
from mlw_plugins import DriftResult, InputError, Method, Options, StorageError, containers, detect

Self = TypeVar("Self", bound="BaseLandmarkDrift")


class BaseLandmarkDrift(HostDetector):
    """A batch drift detector with the arguments of alibi-detect's ``MMDDrift``.

    They keep their positions and meanings. ``configure_kernel_from_x_ref`` is False by default, so the
    bandwidth comes from both samples and the level is exact. ``backend`` only decides what a kernel of your
    own is called with; ``device`` and ``batch_size_permutations`` have no effect. ``kernel`` may also be one of
    the core's names. Further keywords are the settings of the class's method, and those of `Options`.

    Attributes
    ----------
    x_ref, n
        The reference as it stands, and how many instances have been seen in all.
    last_result
        The `DriftResult` behind the latest ``predict``.
    """

    _method: ClassVar[type[Method]]

    @deprecated_alias(preprocess_x_ref="preprocess_at_init")
    def __init__(
        self,
        x_ref: Any,
        backend: str = "tensorflow",
        p_val: float = 0.05,
        x_ref_preprocessed: bool = False,
        preprocess_at_init: bool = True,
        update_x_ref: dict[str, int] | None = None,
        preprocess_fn: Callable[[Any], Any] | None = None,
        kernel: Callable[..., Any] | str | None = None,
        sigma: Any = None,
        configure_kernel_from_x_ref: bool = False,
        n_permutations: int = 100,
        batch_size_permutations: int = 1000000,
        device: Any = None,
        input_shape: tuple[int, ...] | None = None,
        data_type: str | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(backend, preprocess_fn, kernel, sigma)
        self.meta.update(online=False, data_type=data_type)
        self.p_val, self.update_x_ref = p_val, check_update(update_x_ref)
        self.n_permutations = enough_permutations(n_permutations, self._level)
        self.preprocess_at_init, self.x_ref_preprocessed = preprocess_at_init, x_ref_preprocessed
        self.last_result: DriftResult | None = None
        labels = _labels(settings.pop("groups") if np.ndim(settings.get("groups", "")) else None)
        self._settings, self._reference = checked_settings(self._method, settings), Batch(None, None, labels)
        options = self.options  # Checks every argument, before any preprocessing.

        rows = self._read_reference(x_ref, input_shape)
        if not self._holds_features:
            self._reference = Batch(rows, None, labels)
        elif x_ref_preprocessed:
            self._reference = Batch(rows, [None] * self.n, labels)
        else:
            self._reference = Batch(self._features(x_ref, copied=True), self._to_keep(rows), labels)
        if configure_kernel_from_x_ref:
            self._kernel.configure_from(self._reference_features(), options)

    @property
    def x_ref(self) -> Rows:
        return self._reference.rows

    @property
    def reference(self) -> Rows:
        """The reference before preprocessing, with None for an instance that the detector does not have."""
        return self._reference.rows if self._reference.instances is None else self._reference.instances

    @property
    def options(self) -> Options:
        """The same test as the core's options."""
        main: dict[str, Any] = {"alpha": strict_level(self._level), "n_permutations": self.n_permutations}
        main |= {"preprocess": self.preprocess_fn, "groups": self._reference.groups}
        return make_options(self._method, main | self._kernel.keywords | self._settings)

    def predict(
        self,
        x: Any,
        return_p_val: bool = True,
        return_distance: bool = True,
        *,
        return_instance_score: bool = False,
        return_feature_score: bool = False,
        groups: Any = None,
    ) -> dict[str, dict[str, Any]]:
        """Test a batch, and then update the reference. Returns the host's ``data`` and ``meta``.

        ``data`` also has the result's landmarks, findings, effect size, column tests and diagnoses and, on request,
        an ``instance_score`` for each row of ``x`` and a ``feature_score`` for each feature. ``groups`` labels the
        rows of ``x``, if the reference's were given as labels.
        """
        return self._predict(
            x, groups, None, return_p_val, return_distance, return_instance_score, return_feature_score
        )

    def _predict(
        self,
        x: Any,
        groups: Any,
        contexts: Any,
        return_p_val: bool,
        return_distance: bool,
        return_instance_score: bool,
        return_feature_score: bool,
    ) -> dict[str, dict[str, Any]]:
        if (return_instance_score or return_feature_score) and not self.options.explain:
            raise InputError("Instance and feature scores need the explanation. Leave explain=False out.")
        result, features = self._test_and_update(x, groups, contexts)
        data = concept_drift_dict()["data"] | {"is_drift": int(result.is_drift)} | explanation(result)
        if return_p_val:
            data |= {"p_val": result.p_value, "threshold": self.p_val}
        if return_distance:
            data |= {"distance": result.statistic, "distance_threshold": result.threshold}
        if return_instance_score:
            data["instance_score"] = result.current_scores
        if return_feature_score:
            coordinates = {name: test.effect_size for name, test in result.column_tests.coordinates.items()}
            data["feature_score"] = by_feature(result.features | coordinates, features)
        return {"data": data, "meta": dict(self.meta)}

    def score(self, x: Any, *, groups: Any = None) -> tuple[float, float, float]:
        """Return the p-value, the distance, and the distance above which it is significant. Nothing is updated."""
        result = self._test(x, groups, without_explanation(self.options))[0]
        return result.p_value, result.statistic, result.threshold

    def detect(self, x: Any, *, groups: Any = None) -> DriftResult:
        """Return the `DriftResult` that ``predict`` would be based on. The reference is not updated."""
        return self._test(x, groups, self.options)[0]

    def _test_and_update(self, x: Any, groups: Any, contexts: Any = None) -> tuple[DriftResult, Rows]:
        """Also returns the features of the reference as it was."""
        with self._lock:
            result, batch, features = self._test(x, groups, self.options, contexts)
            if update := check_update(self.update_x_ref):
                self._reference = updated(self._reference, batch, self.n, update, self.options.seed)
            self.n += result.n_current
            self.last_result = result
        return result, features

    def _test(self, x: Any, groups: Any, options: Options, contexts: Any = None) -> tuple[DriftResult, Batch, Rows]:
        """Also returns ``x`` in the form in which it would join the reference, and the reference's features."""
        rows, labels = containers.as_rows(x, "x"), _labels(groups)
        with self._lock:
            reference = self._reference
            if (labels is None) != (reference.groups is None):
                raise InputError("Only one sample has group labels. Give groups= to both the detector and predict().")
            features = self._reference_features(), rows if self.preprocess_fn is None else self._features(x)
            options = replace(options, method=self._kernel.ready(options, *features))
            if labels is not None:
                options = replace(options, groups=(reference.groups, labels))
            if contexts is not None:
                options = replace(options, given=(reference.contexts, contexts))
            # The core is given the instances, so that landmarks show them and regions take them.
            known = {id(self.reference): features[0], id(rows): features[1]}
            if self.preprocess_fn is not None:
                options = replace(options, preprocess=_cached(self.preprocess_fn, known))
            result = detect(self.reference, rows, options=options)
            known.clear()
        batch = Batch(features[1], self._to_keep(rows), labels) if self._holds_features else Batch(rows, None, labels)
        return result, batch._replace(contexts=contexts), features[0]

    @property
    def _level(self) -> float:
        return self.p_val

    @property
    def _holds_features(self) -> bool:
        return self.preprocess_fn is not None and bool(self.preprocess_at_init or self.x_ref_preprocessed)

    def _reference_features(self) -> Rows:
        return self.x_ref if self.preprocess_fn is None or self._holds_features else self._features(self.x_ref)

    def _to_keep(self, instances: Rows) -> Rows:
        needed = self._settings.get("include_values", True) or any(
            self._settings.get(name) not in (None, ()) for name in ("groups", "given", "usual_variation", "model")
        )
        return instances if needed else [None] * containers.count_rows(instances)

    def _snapshot(self) -> tuple[dict[str, Any], dict[str, Any]]:
        with self._lock:
            arguments = self._arguments("p_val", "preprocess_at_init", "n_permutations")
            state = {"n": self.n, "instances": self._reference.instances, "groups": self._reference.groups}
        arguments |= {"x_ref_preprocessed": self._holds_features, "update_x_ref": deepcopy(self.update_x_ref)}
        return arguments, state | {"bandwidth_rows": self._kernel.fixed_rows}

    @classmethod
    def _restored(cls: type[Self], arguments: dict[str, Any], state: dict[str, Any]) -> Self:
        detector = cls(**arguments)
        if state:
            _check_state(state, detector.n)
            detector.n = state["n"]
            detector._reference = detector._reference._replace(instances=state["instances"], groups=state["groups"])
            detector._kernel.fixed_rows = state["bandwidth_rows"]
        return detector

    def _get_state(self) -> dict[str, Any]:
        arguments, state = self._snapshot()
        return arguments | {"state": state}

    @classmethod
    def _from_state(cls: type[Self], state: dict[str, Any]) -> Self:
        return cls._restored(state, state.pop("state"))

    def __getstate__(self) -> dict[str, Any]:  # Like MMDDrift, it can be copied and pickled.
        return vars(self) | {"_lock": None, "last_result": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _lock=threading.RLock())


def _check_state(state: Any, n_rows: int) -> None:
    match state:
        case {"n": int(n), "instances": instances, "groups": groups, "bandwidth_rows": None | np.ndarray()}:
            sizes = [len(r) if isinstance(r, list) else np.shape(r)[:1] for r in (instances, groups) if r is not None]
            if 0 < n < 2**62 and all(size in (n_rows, (n_rows,)) for size in sizes):
                return
    raise StorageError("The saved state does not fit the detector's reference. Restore the file, or save it again.")


def _labels(groups: Any) -> np.ndarray | None:
    return None if groups is None else np.array(groups, dtype=object)


def without_explanation(options: Options) -> Options:
    """Columns that were only to be described must still stay out of the test."""
    return options if options.describe else replace(options, explain=False, min_effect=0.0)


def _cached(function: Callable[[Any], Any], known: dict[int, Rows]) -> Callable[[Any], Any]:
    def preprocess_fn(rows: Rows) -> Rows:
        return known[id(rows)] if id(rows) in known else function(rows)

    return preprocess_fn
