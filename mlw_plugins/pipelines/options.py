"""The options of a comparison, checked once."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, fields
from enum import Enum
from typing import Any

import numpy as np
import pandas as pd

from mlw_plugins.common.checks import check_choice, check_count, check_keywords, check_share, is_number
from mlw_plugins.common.errors import InputError, bad_value
from mlw_plugins.common.notes import note
from mlw_plugins.encoding.columns import COLUMN_TYPES
from mlw_plugins.encoding.embedding.embedder import as_embedders
from mlw_plugins.explain.impact.model import Model
from mlw_plugins.methods import Method, as_method
from mlw_plugins.permutation.significance import default_permutations, fewest_permutations
from mlw_plugins.runtime.workers import Progress
from mlw_plugins.sources.base import as_raw
from mlw_plugins.sources.contexts import are_names
from mlw_plugins.storage import checks
from mlw_plugins.storage.kinds import stored


class _Default(Enum):
    """Stands in a signature for a keyword that was not given, whose value is then that of ``options``."""

    DEFAULT = "default"

    def __repr__(self) -> str:
        return "<default>"


DEFAULT: Any = _Default.DEFAULT


@stored("options")
@dataclass(frozen=True, kw_only=True)
class Options:
    """The keyword arguments of `detect` and `Detector`.

    Parameters
    ----------
    method
        A name from ``METHODS``, or an instance such as ``MLW(p=1)``.
    alpha
        The accepted chance of a false alarm.
    n_permutations
        Exactly this many. By default the test stops once its answer is known, after at most
        ``max(199, ceil(10 / alpha) - 1)``.
    seed
        Fixed by default, so that unchanged data keeps its verdict. None draws a fresh one for each test.
    min_effect
        Drift is declared only if ``effect_size`` reaches this.
    explain
        False stops after the test and its landmark rows.
    include_values
        False keeps cell values and index labels out of the result, and so out of every output.
    columns, exclude
        The columns to compare, or to leave out; positions for arrays. A column named in ``columns``
        is compared even if it looks like an id or a timestamp.
    column_types
        "numeric" or "categorical" for any column whose inferred type is wrong; or "form" for an id, a time or
        free text, of which only the gaps and the form are compared. "text" and "image" compare the cells' content,
        and "embedding" marks the coordinates of one, which are then never named.
    embed
        A model for the text or the images, or a list of one for each: "minilm", "dinov2", "resnet18", a folder,
        or a name on the Hugging Face hub, from which it is downloaded once. Without one, text is compared by n-grams.
    scale
        Whether each numeric column is scaled robustly. By default tables are, and arrays are not.
    preprocess
        A function from a sample to its features, such as embeddings, with a row for each row.
    describe
        Columns that stay out of the test and are summarised inside and outside each region.
    groups
        Rows that are permuted together: a column name or labels, as a pair for `detect` and the
        reference's alone for `Detector`.
    block_length
        Permute blocks of this many consecutive rows, for a time series. The level is then approximate.
    given
        Contexts, whose own mix may change: the other columns are compared within each. Names of columns, or parts
        of a time such as "hour" or "ordered_at.weekday"; or each row's context, passed as ``groups`` are.
    usual_variation
        Alarm only on what goes beyond the variation between the reference's own windows. True in `monitor`;
        otherwise the column, or the labels, that say which window each reference row is in.
    model
        A `Model`: the columns of its predictions and their truth. The result then has an ``impact``.
    alarm_on
        "drift", "harm" to the ``model``, or "either". It decides ``is_alarm``, and so what pages.
    approximate
        Whether to use the form whose time is linear in the rows. By default, above 12,000 pooled rows.
        False also makes every row a candidate landmark of the default test.
    n_jobs
        The most threads to use. By default, one for each core.
    memory_budget
        Bytes to use beyond the input and the interpreter. By default, at most half of the machine's.
    client
        A Dask client, on whose cluster large samples are processed.
    progress
        True or False for a bar on slow stages, or a function of (stage, done, total). By default a
        bar is shown on a terminal.
    """

    method: Method | str = "fused"
    alpha: float = 0.05
    n_permutations: int | None = None
    seed: int | None = 0
    min_effect: float = 0.0
    explain: bool = True
    include_values: bool = True
    columns: Sequence[Hashable] | None = None
    exclude: Sequence[Hashable] = ()
    column_types: Mapping[Hashable, str] | None = None
    embed: Any = ()
    scale: bool | None = None
    preprocess: Callable[[Any], Any] | None = None
    describe: Sequence[Hashable] = ()
    groups: Any = None
    block_length: int | None = None
    given: Any = ()
    usual_variation: Any = False
    model: Model | None = None
    alarm_on: str = "either"
    approximate: bool | None = None
    n_jobs: int | None = None
    memory_budget: int | None = None
    client: Any = None
    progress: Progress = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "method", as_method(self.method))
        object.__setattr__(self, "embed", as_embedders(self.embed))
        for name in ("columns", "exclude", "describe"):
            names = getattr(self, name)
            if names is not None or name != "columns":
                listed = () if names is None else (names,) if np.isscalar(names) else tuple(names)
                object.__setattr__(self, name, listed)
        if isinstance(self.given, list | pd.Index | None):
            object.__setattr__(self, "given", () if self.given is None else tuple(self.given))
        elif np.isscalar(self.given):
            object.__setattr__(self, "given", (self.given,))
        if self.usual_variation is None or isinstance(self.usual_variation, np.bool_):
            object.__setattr__(self, "usual_variation", bool(self.usual_variation))
        check_share("alpha", self.alpha)
        check_count("seed", self.seed, also=(None,), least=0)
        for name in ("n_permutations", "block_length", "memory_budget"):
            check_count(name, getattr(self, name), also=(None,))
        if self.n_jobs != -1:  # joblib's way to ask for every core.
            check_count("n_jobs", self.n_jobs, also=(None,))
        for name in ("explain", "include_values"):
            check_choice(name, getattr(self, name), (True, False))
        for name in ("scale", "approximate"):
            check_choice(name, getattr(self, name), (None, True, False))
        for column, kind in (self.column_types or {}).items():
            check_choice(f"column_types[{column!r}]", kind, COLUMN_TYPES)
        if not is_number(self.min_effect) or not 0 <= self.min_effect <= 1:
            raise bad_value("min_effect", self.min_effect, "Use a share of the rows, from 0 to 1.")
        if self.preprocess is not None and not callable(self.preprocess):
            raise InputError(f"preprocess is a {type(self.preprocess).__name__}. Pass a function of a sample.")
        if not isinstance(self.model, Model | None):
            raise InputError(
                f"model is a {type(self.model).__name__}. Pass Model(prediction, target), which names columns."
            )
        check_choice("alarm_on", self.alarm_on, ("either", "drift", "harm"))
        self._check_together()

    def _check_together(self) -> None:
        if self.permutations < (fewest := fewest_permutations(self.alpha)):
            cause = "With {n_permutations=}, no p-value can reach {alpha=}."
            cure = f"Use at least {fewest}, or leave {{n_permutations:name}} out."
            raise InputError(note("too-few", cause, cure, n_permutations=self.permutations, alpha=float(self.alpha)))
        if self.groups is not None and self.block_length is not None:
            cause = "{groups:name} and {block_length:name} each say what to permute."
            raise InputError(note("conflict", cause, "Give only one of them."))
        if self.is_usual and self.method != as_method("fused"):
            cause = "{usual_variation:name} judges each region by its own history, and so has a test of its own."
            raise InputError(note("conflict", cause, "Leave {method:name} out."))
        if self.alarm_on == "harm" and self.model is None:
            raise InputError(
                note("conflict", "{alarm_on='harm'} needs a model.", "Give[[ a Model with]] its {prediction}.")
            )
        if self.describe and not self.explain:
            cause = "{describe:name} summarises regions, which {explain=False} skips."
            raise InputError(note("conflict", cause, "Drop one of the two."))

    @property
    def embeds_images(self) -> bool:
        """Whether ``embed`` has a model for images."""
        return any(embedder.kind == "image" for embedder in self.embed)

    @property
    def is_usual(self) -> bool:
        """Whether ``usual_variation`` is set."""
        return self.usual_variation is not False

    @property
    def has_contexts(self) -> bool:
        """Whether ``given`` is set."""
        return not isinstance(self.given, tuple) or bool(self.given)

    @property
    def permutations(self) -> int:
        """``n_permutations``, with the default filled in."""
        return default_permutations(self.alpha) if self.n_permutations is None else int(self.n_permutations)

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> "Options":
        """Like the constructor, with a suggestion for a misspelt name."""
        check_keywords(keywords, [option.name for option in fields(cls)], "There is no option")
        return cls(**keywords)

    @classmethod
    def of(cls, options: "Options | None", keywords: Mapping[str, Any]) -> "Options":
        """``options``, or the defaults, overruled by the ``keywords`` that were given."""
        keywords = {name: value for name, value in keywords.items() if value is not DEFAULT}
        if options is None:
            return cls.from_keywords(keywords)
        if not isinstance(options, Options):
            raise InputError(f"options is a {type(options).__name__}. Pass an Options, or its fields as keywords.")
        return cls.from_keywords(vars(options) | keywords)

    def _facts(self) -> checks.Facts:
        yield "client", self.client is None
        yield "embed", all(embedder.revision for embedder in self.embed)  # Or the file could start a download.

    def _get_state(self) -> dict[str, Any]:
        """A cluster and a progress callback belong to a process, and change no answer."""
        state = {name: value for name, value in vars(self).items() if name != "client"}
        state["column_types"] = self.column_types and dict(self.column_types)
        if hasattr(self.groups, "__array__"):
            state["groups"] = np.asarray(self.groups)
        if not are_names(self.given):
            state["given"] = as_raw(self.given, "given")
        return state | {"progress": None if callable(self.progress) else self.progress}
