"""The one pipeline: samples, pool, test, explanation, result."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from threading import Lock
from typing import Any

import numpy as np

from mlw_plugins.common.errors import InputError, input_error, require
from mlw_plugins.common.privacy import Screen
from mlw_plugins.encoding.preprocessing import ERASED_DRIFT, erases_drift
from mlw_plugins.explain.impact.outputs import read_outputs
from mlw_plugins.methods import Method, as_method
from mlw_plugins.pipelines.assembly import assemble
from mlw_plugins.pipelines.columns import studying_ahead
from mlw_plugins.pipelines.design import described_columns, is_name, read_structure
from mlw_plugins.pipelines.impact import assess
from mlw_plugins.pipelines.kept import KEPT_WINDOWS, Kept
from mlw_plugins.pipelines.options import DEFAULT, Options
from mlw_plugins.pipelines.pooling import embed_reference, make_pool
from mlw_plugins.pipelines.sequential import run_until_known
from mlw_plugins.pipelines.watch import Watch, watch_reference
from mlw_plugins.results.drift import DriftResult
from mlw_plugins.runtime.jit import compile_notice
from mlw_plugins.runtime.workers import single_blas_thread
from mlw_plugins.sources.base import own_copy, rows_from_state, rows_state
from mlw_plugins.sources.contexts import are_names
from mlw_plugins.sources.dask import from_dask, share_with_cluster
from mlw_plugins.sources.parsed import Parsed, remembering
from mlw_plugins.sources.samples import Sample, open_sample
from mlw_plugins.storage import Storable, checks

_ADDING = Lock()


class Detector(Storable, kind="detector"):
    """Keeps a reference sample, checked and preprocessed once, to compare with one batch after another.

    A reference in memory is copied, so later changes to it do not reach the detector. It takes an
    `Options`, or its fields as keywords, which overrule it. One detector may be used from several threads.

    With ``usual_variation``, it keeps a history of counts in place of the rows, which `add_window` extends.
    """

    def __init__(
        self,
        reference: Any,
        *,
        method: Method | str = DEFAULT,
        alpha: float = DEFAULT,
        n_permutations: int | None = DEFAULT,
        seed: int | None = DEFAULT,
        options: Options | None = None,
        **keywords: Any,
    ) -> None:
        main = {"method": method, "alpha": alpha, "n_permutations": n_permutations, "seed": seed}
        self.options = Options.of(options, main | keywords)
        self._past: tuple[Watch, list[Kept]] | None = None
        if self.options.is_usual:
            sample = open_data(reference, "the reference", self.options)
            with working(self.options):
                self._keep(*watch_reference(sample, self.options))
            return
        self.reference = reference = own_copy(reference)
        self._parsed: Parsed = {}
        self._sample = open_data(reference, "the reference", self.options)
        if any(not embedder.revision for embedder in self.options.embed):  # One that was loaded brings its vectors.
            embed_reference(self._sample, self.options)

    def detect(self, current: Any, *, groups: Any = None, given: Any = None) -> DriftResult:
        """Return a batch's `DriftResult`. ``groups`` and ``given`` are its rows', if the reference's came as labels."""
        if self._past:
            return _watched(*self._past, current, given)
        with remembering(self._parsed):
            return _compare(self._sample, current, self.options, groups, given)

    def add_window(self, window: Any, *, given: Any = None) -> None:
        """Let the next window in time join the history. One that stands alone does not widen what is usual.

        It needs ``usual_variation``. ``given`` are its rows' contexts, if the reference's came as labels.
        """
        if self._past is None:
            raise input_error("Only a detector with a history takes windows.", "Make it with {usual_variation:name}.")
        watch = self._past[0]
        part = watch.part(open_data(window, "the window", self.options), given)
        with working(self.options):
            profile = watch.counting.count(part, self.options)
            with _ADDING:
                watch, kept = self._past
                rows = part.kept(self.options).after(watch.history.n_rows)
                self._keep(watch.with_window(profile), [*kept, rows][-KEPT_WINDOWS:])

    def _keep(self, watch: Watch, kept: list[Kept]) -> None:
        """A model's performance cannot be estimated without rows."""
        self.options = watch.options
        self._past = watch, kept if watch.options.include_values or watch.options.model else []
        self.reference = self._past[1][-1].rows if self._past[1] else None

    def _get_state(self) -> dict[str, Any]:
        """The rows themselves, even if they came from a file or a cluster, which could change or go away."""
        if self._past:
            if self._past[1] and not self.options.include_values:
                cause = "A detector with {model:name} holds rows, which {include_values=False} keeps out of files."
                raise input_error(cause, "Drop one of the two, or let a job keep the history.")
            return dict(zip(("watch", "kept"), self._past, strict=True))
        vectors = {"vectors": dict(self._sample.vectors)} if self._sample.vectors else {}
        rows = rows_state(self._sample.given.take(np.arange(self._sample.n_rows)), "reference")
        return {**rows, "options": self.options, **vectors}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> "Detector":
        if "watch" in state:
            if not (isinstance(state["watch"], Watch) and all(isinstance(each, Kept) for each in state["kept"])):
                raise ValueError("its Detector lacks a history")
            detector = cls.__new__(cls)
            detector._keep(state["watch"], state["kept"])
            return detector
        if not isinstance(state["options"], Options):
            raise ValueError("its Detector lacks options")
        detector = cls(rows_from_state(state, "reference"), options=state["options"])  # A history is counted anew.
        for name, vectors in {} if detector._past else state.get("vectors", {}).items():
            if not checks.is_array(vectors, np.float16, detector._sample.n_rows, None):
                raise ValueError("its Detector has vectors that are not its reference's")
            detector._sample.vectors[name] = vectors
        return detector


def detect(
    reference: Any,
    current: Any,
    *,
    method: Method | str = DEFAULT,
    alpha: float = DEFAULT,
    n_permutations: int | None = DEFAULT,
    seed: int | None = DEFAULT,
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
    sample = open_data(reference, "the reference", settings)
    if not settings.is_usual:
        with remembering({}):
            return _compare(sample, current, settings, **own)
    with working(settings):
        watch, kept = watch_reference(sample, settings)
    result = _watched(watch, kept, current, own.get("given"))
    return replace(result, reference_scores=result.score_rows(sample.given)) if settings.explain else result


def open_data(data: Any, name: str, options: Options) -> Sample:
    if options.model:
        require("sklearn", "model")
    with Screen(options.include_values):
        data = from_dask(data, options.client, options.progress)
        sample = open_sample(data, name, options.preprocess, images=options.embeds_images)
    return share_with_cluster(sample, options.client)


@contextmanager
def working(options: Options) -> Iterator[None]:
    """The conditions under which rows are tested."""
    with Screen(options.include_values), single_blas_thread(), compile_notice(options.progress is not False):
        yield


def _watched(watch: Watch, kept: Sequence[Kept], current: Any, given: Any) -> DriftResult:
    part = watch.part(open_data(current, "the current data", watch.options), given)
    with working(watch.options):
        return watch.judge(part, watch.counting.count(part, watch.options), lambda: watch.sound(kept))


def _compare(reference: Sample, current: Any, options: Options, groups: Any = None, given: Any = None) -> DriftResult:
    sample = open_data(current, "the current data", options)
    samples = reference.like(sample), sample.like(reference)
    structure = read_structure(samples, options, groups, given)
    described = described_columns(samples, options)
    outputs = read_outputs(samples, options.model) if options.model else None
    with working(options):
        pool = make_pool(samples, options, structure)
        method, is_fixed = as_method(options.method), options.n_permutations is not None
        with studying_ahead(pool, options) as ahead:
            if is_fixed:
                ahead(pool)
            pool, outcome = (pool, method.test(pool.tested)) if is_fixed else run_until_known(method, pool, ahead)
            assessment = assess(pool, outputs, options.model) if outputs and options.model else None
            result = assemble(pool, method, outcome, described, assessment, options)
    if options.preprocess is not None and not result.is_drift and erases_drift(*samples, options.preprocess):
        result.warnings.append(ERASED_DRIFT)
    return result
