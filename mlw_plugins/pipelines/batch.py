"""The one pipeline: samples, pool, test, explanation, result."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mlw_plugins.common.errors import InputError, require, unknown_columns
from mlw_plugins.common.privacy import Screen
from mlw_plugins.encoding.preprocessing import ERASED_DRIFT, erases_drift
from mlw_plugins.explain.impact.outputs import read_outputs
from mlw_plugins.methods import Method, as_method
from mlw_plugins.methods.usual import BeyondUsual
from mlw_plugins.pipelines.assembly import assemble
from mlw_plugins.pipelines.design import is_name, read_structure
from mlw_plugins.pipelines.impact import assess
from mlw_plugins.pipelines.options import Options
from mlw_plugins.pipelines.pooling import embed_reference, make_pool
from mlw_plugins.pipelines.sequential import run_until_known
from mlw_plugins.results.drift import DriftResult
from mlw_plugins.runtime.jit import compile_notice
from mlw_plugins.runtime.workers import single_blas_thread
from mlw_plugins.sources.base import own_copy, with_plain_cells
from mlw_plugins.sources.contexts import are_names
from mlw_plugins.sources.dask import from_dask, share_with_cluster
from mlw_plugins.sources.samples import Sample, open_sample
from mlw_plugins.sources.spelling import UNTYPED
from mlw_plugins.storage import Storable, checks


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
        self.reference = reference = own_copy(reference)
        self._sample = _open(reference, "the reference", self.options)
        if any(not embedder.revision for embedder in self.options.embed):  # One that was loaded brings its vectors.
            embed_reference(self._sample, self.options)

    def detect(self, current: Any, *, groups: Any = None, given: Any = None) -> DriftResult:
        """Return a batch's `DriftResult`. ``groups`` and ``given`` are its rows', if the reference's came as labels."""
        return _compare(self._sample, current, self.options, groups, given)

    def _get_state(self) -> dict[str, Any]:
        """The rows themselves, even if they came from a file or a cluster, which could change or go away."""
        rows = with_plain_cells(self._sample.given.take(np.arange(self._sample.n_rows)))
        vectors = {"vectors": dict(self._sample.vectors)} if self._sample.vectors else {}
        untyped = {"is_untyped": True} if getattr(rows, "attrs", {}).get(UNTYPED) else {}
        return {"reference": rows, "options": self.options, **vectors, **untyped}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> "Detector":
        options, reference = state["options"], state["reference"]
        is_rows = isinstance(reference, np.ndarray | pd.DataFrame | pd.Series | list) or sparse.issparse(reference)
        if not (is_rows and isinstance(options, Options)):  # Text would be opened as a path.
            raise ValueError("its Detector lacks rows or options")
        hash(tuple(getattr(reference, "columns", ())))  # pandas takes any names, and fails only when they are used.
        if state.get("is_untyped") and isinstance(reference, pd.DataFrame):
            reference.attrs[UNTYPED] = True
        detector = cls(reference, options=options)
        for name, vectors in state.get("vectors", {}).items():
            if not checks.is_array(vectors, np.float16, detector._sample.n_rows, None):
                raise ValueError("its Detector has vectors that are not its reference's")
            detector._sample.vectors[name] = vectors
        return detector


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
    settings, own = Options.of(options, main | keywords), {}
    for name, is_pair in (
        ("groups", settings.groups is not None and not is_name(settings.groups)),
        ("given", not are_names(settings.given)),
    ):
        if is_pair:
            if not isinstance(pair := getattr(settings, name), tuple | list) or len(pair) != 2:
                raise InputError(
                    f"{name} is neither a column name nor a pair. Pass (reference_labels, current_labels)."
                )
            first: Any = np.asarray(pair[0]) if name == "given" and isinstance(pair[0], list | tuple) else pair[0]
            settings, own[name] = replace(settings, **{name: first}), pair[1]
    return _compare(_open(reference, "the reference", settings), current, settings, **own)


def _open(data: Any, name: str, options: Options) -> Sample:
    images = any(embedder.kind == "image" for embedder in options.embed)
    with Screen(options.include_values):
        data = from_dask(data, options.client, options.progress)
        sample = open_sample(data, name, options.preprocess, images=images)
    return share_with_cluster(sample, options.client)


def _compare(reference: Sample, current: Any, options: Options, groups: Any = None, given: Any = None) -> DriftResult:
    if options.model:
        require("sklearn", "model")
    samples = reference, _open(current, "the current data", options)
    structure = read_structure(samples, options, groups, given)
    described = [sample.columns(options.describe, "describe", optional=True) for sample in samples if options.describe]
    for name in options.describe:
        if not any(name in table for table in described):
            raise unknown_columns("describe", repr(name))
    outputs = read_outputs(samples, options.model) if options.model else None
    with Screen(options.include_values), single_blas_thread(), compile_notice(options.progress is not False):
        pool = make_pool(samples, options, structure)
        method = BeyondUsual() if pool.windows else as_method(options.method)
        is_fixed = options.n_permutations is not None or pool.windows
        pool, outcome = (pool, method.test(pool.tested)) if is_fixed else run_until_known(method, pool)
        assessment = assess(pool, outputs, options.model) if outputs and options.model else None
        result = assemble(pool, method, outcome, described, assessment, options)
    if options.preprocess is not None and not result.is_drift and erases_drift(*samples, options.preprocess):
        result.warnings.append(ERASED_DRIFT)
    return result
