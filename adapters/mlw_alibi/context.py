"""``ContextMMDDrift``'s interface over the core's ``given``."""

import warnings
from collections.abc import Callable
from typing import Any, TypeVar

from alibi_detect.utils.warnings import deprecated_alias

from mlw_alibi.base import BaseLandmarkDrift, without_explanation
from mlw_alibi.config import register
from mlw_alibi.kernels import Rows
from mlw_plugins import DriftResult, Fused, InputError, StorageError, containers

Self = TypeVar("Self", bound="LandmarkContextDrift")


@register
class LandmarkContextDrift(BaseLandmarkDrift, kind="alibi/context"):
    """``ContextMMDDrift``'s arguments, with the `Fused` test within contexts. Further keywords are `LandmarkDrift`'s.

    Contexts may be numbers, categories or a table of both. Rows are matched on them, and no model is fitted, so
    ``c_kernel``, ``prop_c_held``, ``n_folds``, ``batch_size`` and ``verbose`` have no effect.
    """

    _method = Fused

    @deprecated_alias(preprocess_x_ref="preprocess_at_init")
    def __init__(
        self,
        x_ref: Any,
        c_ref: Any,
        backend: str = "tensorflow",
        p_val: float = 0.05,
        x_ref_preprocessed: bool = False,
        preprocess_at_init: bool = True,
        update_ref: dict[str, int] | None = None,
        preprocess_fn: Callable[[Any], Any] | None = None,
        x_kernel: Callable[..., Any] | str | None = None,
        c_kernel: Callable[..., Any] | None = None,
        n_permutations: int = 1000,
        prop_c_held: float = 0.25,
        n_folds: int = 5,
        batch_size: int | None = 256,
        device: Any = None,
        input_shape: tuple[int, ...] | None = None,
        data_type: str | None = None,
        verbose: bool = False,
        **settings: Any,
    ) -> None:
        if c_kernel is not None:
            warnings.warn("c_kernel has no effect, since rows are matched on their contexts.", stacklevel=3)
        if "given" in settings:
            raise InputError("The contexts are c_ref here. To name columns in given=, use LandmarkDrift.")
        settings |= {"n_permutations": n_permutations, "input_shape": input_shape, "data_type": data_type}
        super().__init__(
            x_ref,
            backend,
            p_val,
            x_ref_preprocessed,
            preprocess_at_init,
            update_ref,
            preprocess_fn,
            x_kernel,
            **settings,
        )
        self._reference = self._reference._replace(contexts=_contexts(c_ref, "c_ref", self.n))

    @property
    def c_ref(self) -> Rows:
        return self._reference.contexts

    @property
    def update_ref(self) -> dict[str, int] | None:
        return self.update_x_ref

    def predict(  # type: ignore[override]  # The host's classes differ in the same way.
        self,
        x: Any,
        c: Any,
        return_p_val: bool = True,
        return_distance: bool = True,
        return_coupling: bool = False,
        *,
        return_instance_score: bool = False,
        return_feature_score: bool = False,
        groups: Any = None,
    ) -> dict[str, dict[str, Any]]:
        """As `LandmarkDrift.predict`, within the contexts ``c``."""
        if return_coupling:
            raise InputError(
                "This test has no coupling matrices. Use return_instance_score, or the findings and segments, "
                "to see which rows differ."
            )
        return self._predict(
            x, groups, _contexts(c, "c"), return_p_val, return_distance, return_instance_score, return_feature_score
        )

    def score(self, x: Any, c: Any, *, groups: Any = None) -> tuple[float, float, float, tuple[None, ...]]:  # type: ignore[override]
        """Return the p-value, the distance, its threshold, and None for each of the host's coupling matrices."""
        result = self._test(x, groups, without_explanation(self.options), _contexts(c, "c"))[0]
        return result.p_value, result.statistic, result.threshold, (None, None, None)

    def detect(self, x: Any, c: Any, *, groups: Any = None) -> DriftResult:  # type: ignore[override]
        """Return the `DriftResult` that ``predict`` would be based on. The reference is not updated."""
        return self._test(x, groups, self.options, _contexts(c, "c"))[0]

    @classmethod
    def from_config(cls: type[Self], cfg: dict[str, Any]) -> Self:
        """A hand-written config has no checksum, and its ``c_ref`` holds only the contexts."""
        if "checksum" not in cfg:
            cfg = {("contexts" if key == "c_ref" else key): value for key, value in cfg.items()}
        return super().from_config(cfg)

    def _snapshot(self) -> tuple[dict[str, Any], dict[str, Any]]:
        with self._lock:
            arguments, state = super()._snapshot()
            return arguments, state | {"contexts": self.c_ref}

    @classmethod
    def _restored(cls: type[Self], arguments: dict[str, Any], state: dict[str, Any]) -> Self:
        own = {"kernel": "x_kernel", "update_x_ref": "update_ref", "contexts": "c_ref"}
        arguments = {own.get(key, key): value for key, value in arguments.items()}
        if isinstance(contexts := state.get("contexts", arguments.get("c_ref")), str | None):
            raise StorageError("The saved detector has no contexts. Put c_ref.npy beside its config, or save it again.")
        return super()._restored(arguments | {"c_ref": contexts}, state)


def _contexts(values: Any, name: str, n_rows: int | None = None) -> Rows:
    rows = containers.as_rows(values, name, copied=True)
    if n_rows not in (None, count := containers.count_rows(rows)):
        raise InputError(f"x_ref has {n_rows} instances and {name} has {count}. Give one context for each.")
    return containers.dense(rows) if isinstance(rows, list) else rows
