"""The one pipeline: samples, pool, test, explanation, result."""

from collections.abc import Hashable
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mlw_plugins.common.errors import InputError, input_error, unknown_columns
from mlw_plugins.encoding.preprocessing import ERASED_DRIFT, erases_drift
from mlw_plugins.methods import Method, as_method
from mlw_plugins.permutation.groups import block_codes, group_codes
from mlw_plugins.pipelines.assembly import assemble
from mlw_plugins.pipelines.options import Options
from mlw_plugins.pipelines.pooling import make_pool
from mlw_plugins.pipelines.sequential import run_until_known
from mlw_plugins.results.drift import DriftResult
from mlw_plugins.runtime.jit import compile_notice
from mlw_plugins.runtime.workers import single_blas_thread
from mlw_plugins.sources.dask import from_dask, share_with_cluster
from mlw_plugins.sources.samples import Sample, open_sample
from mlw_plugins.storage import Storable


class Detector(Storable, kind="detector"):
    """Keeps a reference sample, checked and preprocessed once, to compare with one batch after another.

    A reference in memory is copied, so later changes to it do not reach the detector. It takes an
    `Options`, or its fields as keywords, which overrule it. One detector may be used from several threads.
    """

    def __init__(
        self,
        reference: Any,
        *,
        method: Method | str = "fused",
        alpha: float = 0.05,
        n_permutations: int | None = None,
        seed: int | None = 0,
        options: Options | None = None,
        **keywords: Any,
    ) -> None:
        main = {"method": method, "alpha": alpha, "n_permutations": n_permutations, "seed": seed}
        self.options = Options.of(options, main | keywords)
        if isinstance(reference, np.ndarray | pd.DataFrame | pd.Series | list) and not isinstance(reference, np.memmap):
            reference = copy(reference)
        self.reference = reference
        self._sample = _open(reference, "the reference", self.options)

    def detect(self, current: Any, *, groups: Any = None) -> DriftResult:
        """Return a batch's `DriftResult`. ``groups`` labels its rows, if the reference's were given as labels."""
        return _compare(self._sample, current, groups, self.options)

    def _get_state(self) -> dict[str, Any]:
        """The rows themselves, even if they came from a file or a cluster, which could change or go away."""
        return {"reference": self._sample.given.take(np.arange(self._sample.n_rows)), "options": self.options}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> "Detector":
        options, reference = state["options"], state["reference"]
        is_rows = isinstance(reference, np.ndarray | pd.DataFrame | pd.Series | list) or sparse.issparse(reference)
        if not (is_rows and isinstance(options, Options)):  # Text would be opened as a path.
            raise ValueError("its Detector lacks rows or options")
        hash(tuple(getattr(reference, "columns", ())))  # pandas takes any names, and fails only when they are used.
        return cls(reference, options=options)


def detect(
    reference: Any,
    current: Any,
    *,
    method: Method | str = "fused",
    alpha: float = 0.05,
    n_permutations: int | None = None,
    seed: int | None = 0,
    options: Options | None = None,
    **keywords: Any,
) -> DriftResult:
    """Test whether two samples come from one distribution, and find the rows that show it if not.

    Each sample is an array of any shape with a row for each record, a sparse matrix, a pandas, Polars,
    Arrow or Dask table, or the path of a file. Pass an `Options`, or its fields as keywords, which overrule it.

    Returns a `DriftResult`: the p-value and the verdict, the effect size, and the findings.

    Examples
    --------
    >>> import numpy as np
    >>> reference, current = np.random.default_rng(0).normal(size=(2, 500, 5))
    >>> current[:40] += 6
    >>> result = detect(reference, current)
    >>> result.is_drift, result.p_value
    (True, 0.005)
    >>> finding = result.findings[0]
    >>> finding.sample, finding.position < 40, finding.current_share
    ('current', True, 0.08)
    """
    main = {"method": method, "alpha": alpha, "n_permutations": n_permutations, "seed": seed}
    settings, current_groups = Options.of(options, main | keywords), None
    if settings.groups is not None and not _is_name(settings.groups):
        if not isinstance(settings.groups, tuple | list) or len(settings.groups) != 2:
            raise InputError("groups is neither a column name nor a pair. Pass (reference_labels, current_labels).")
        settings, current_groups = replace(settings, groups=settings.groups[0]), settings.groups[1]
    return _compare(_open(reference, "the reference", settings), current, current_groups, settings)


def _is_name(groups: Any) -> bool:
    return isinstance(groups, str | int)


def _open(data: Any, name: str, options: Options) -> Sample:
    return share_with_cluster(
        open_sample(from_dask(data, options.client, options.progress), name, options.preprocess), options.client
    )


def _compare(reference: Sample, current: Any, current_groups: Any, options: Options) -> DriftResult:
    samples = reference, _open(current, "the current data", options)
    groups = _groups(samples, current_groups, options)
    described = [sample.columns(options.describe, "describe", optional=True) for sample in samples if options.describe]
    set_aside: list[Hashable] = [*options.describe, *([options.groups] if _is_name(options.groups) else [])]
    for name in options.describe:
        if not any(name in table for table in described):
            raise unknown_columns("describe", repr(name))
    with single_blas_thread(), compile_notice(options.progress is not False):
        pool = make_pool(samples, groups, set_aside, options)
        method, is_fixed = as_method(options.method), options.n_permutations is not None
        pool, outcome = (pool, method.test(pool.tested)) if is_fixed else run_until_known(method, pool)
        result = assemble(pool, outcome, described, options)
    if options.preprocess is not None and not result.is_drift and erases_drift(*samples, options.preprocess):
        result.warnings.append(ERASED_DRIFT)
    return result


def _groups(samples: tuple[Sample, Sample], current_groups: Any, options: Options) -> np.ndarray | None:
    has_labels = options.groups is not None and not _is_name(options.groups)
    if has_labels != (current_groups is not None):
        raise input_error("Only one sample has group labels.", "Give {groups} to both Detector() and its detect().")
    if has_labels:
        return group_codes(samples, [options.groups, current_groups])
    if options.groups is not None:
        return group_codes(samples, [sample.columns([options.groups], "groups").iloc[:, 0] for sample in samples])
    return None if options.block_length is None else block_codes(samples, options.block_length)
