"""From the options that say how rows depend on each other to a permutation scheme, and the rows that it tests."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from mlw_plugins.common.errors import input_error, unknown_columns
from mlw_plugins.common.notes import note
from mlw_plugins.common.words import printable, share_text
from mlw_plugins.methods import as_method
from mlw_plugins.permutation.balance import balance
from mlw_plugins.permutation.contexts import MATCHED_NUMBERS, Contexts, make_contexts
from mlw_plugins.permutation.groups import block_codes, group_codes
from mlw_plugins.permutation.labellings import random_stream
from mlw_plugins.permutation.matching import sides_by_stratum
from mlw_plugins.permutation.schemes import Design, Groups, Scheme, Strata, TooFewError
from mlw_plugins.pipelines.options import Options
from mlw_plugins.sources.contexts import are_names, context_cells
from mlw_plugins.sources.samples import Sample

_MOST_NAMED = 3
_UNMATCHED = "{n:,} of {total:,} current rows ({share}) are not compared, as the reference lacks their context{such}."
_NEARBY = "A context that is a number is matched only closely, so the level is approximate."
_MANY_NUMBERS = (
    "Rows are not close in {count} numeric contexts at once, so an intricate change in their mix may raise an alarm."
)


@dataclass(frozen=True, eq=False)
class Structure:
    """What is known of the rows besides their values, by row id. ``set_aside`` are the columns that told it."""

    groups: np.ndarray | None = None
    contexts: Contexts | None = None
    is_watched: bool = False  # Whether a history has judged the rows, so that they are only described.
    set_aside: list[Hashable] = field(default_factory=list)


def is_name(value: Any) -> bool:
    return isinstance(value, str | int)


def read_structure(samples: tuple[Sample, Sample], options: Options, groups: Any, given: Any) -> Structure:
    """``groups`` and ``given`` are those of the current rows, if the options hold the reference's."""
    set_aside = columns_set_aside(options)
    is_watched = options.is_usual  # A window holds its rows' dependence, whatever it is.
    codes = None if is_watched else _groups(samples, groups, options)
    if (not are_names(options.given)) != (given is not None):
        raise input_error("Only one sample has contexts.", "Give {given} to both Detector() and its detect().")
    contexts = None
    if options.has_contexts:
        tables, clocks = zip(
            *map(context_cells, samples, (options.given, options.given if given is None else given)), strict=True
        )
        contexts = make_contexts(tables, options.column_types or {}, codes)
        set_aside += [*clocks[0], *clocks[1]]
    if options.block_length is not None and not is_watched:
        if contexts and contexts.n_numbers:
            cause = "Blocks cannot be matched on a context that is a number."
            raise input_error(cause, "Round it to a few levels, or drop {block_length:name}.")
        codes = block_codes(samples, options.block_length, contexts.strata if contexts else None)
    return Structure(codes, contexts, is_watched, set_aside)


def columns_set_aside(options: Options) -> list[Hashable]:
    """Those that serve the test, and are not compared."""
    names = [
        *options.describe,
        *(name for name in (options.groups, options.usual_variation) if is_name(name) and not isinstance(name, bool)),
    ]
    if model := options.model:  # Its output is tested, even if it is also described. Labels may come late.
        watched = [name for name in options.describe if name in model.watched]
        names = [name for name in (*names, model.target) if name is not None and name not in watched]
    return names


def described_columns(samples: tuple[Sample, Sample], options: Options) -> list[pd.DataFrame]:
    described = [sample.columns(options.describe, "describe", optional=True) for sample in samples if options.describe]
    for name in options.describe:
        if not any(name in table for table in described):
            raise unknown_columns("describe", repr(name))
    return described


def _groups(samples: tuple[Sample, Sample], current_groups: Any, options: Options) -> np.ndarray | None:
    has_labels = options.groups is not None and not is_name(options.groups)
    if has_labels != (current_groups is not None):
        raise input_error("Only one sample has group labels.", "Give {groups} to both Detector() and its detect().")
    if has_labels:
        return group_codes(samples, [options.groups, current_groups])
    if options.groups is not None:
        return group_codes(samples, [sample.columns([options.groups], "groups").iloc[:, 0] for sample in samples])
    return None


def make_design(
    sizes: tuple[int, int], structure: Structure, options: Options
) -> tuple[Design, np.ndarray, list[str], list[str]]:
    """The design, the ids of the rows that it tests, its warnings and its approximations."""
    seed = int(np.random.SeedSequence().generate_state(1)[0]) if options.seed is None else int(options.seed)
    alpha, groups, contexts = float(options.alpha), structure.groups, structure.contexts
    tested, warnings = np.arange(sum(sizes)), list[str]()
    strata = None if contexts is None else contexts.strata
    dependent: Scheme | None = None if strata is None else Strata(strata)
    if contexts is not None:
        has_counterpart = sides_by_stratum(contexts.strata, tested >= sizes[0]).all(axis=1)[contexts.strata]
        warnings += _unmatched(contexts, has_counterpart, sizes[0], options.include_values)
        tested = tested[has_counterpart]
    if groups is not None:
        dependent = Groups(groups, None if strata is None else strata[np.unique(groups, return_index=True)[1]])
    scheme = as_method(options.method).scheme(sizes, dependent)
    if groups is not None and options.block_length is None:  # Blocks are all about as long.
        codes = np.unique(groups[tested], return_inverse=True)[1]
        own = None if strata is None else strata[tested]
        thinned, kept, notes = balance(
            codes, int(np.sum(tested < sizes[0])), alpha, random_stream(seed, "thinning"), own
        )
        by_id = np.zeros_like(groups)
        by_id[tested] = codes
        scheme, tested, warnings = Groups(by_id, thinned.strata), tested[kept], warnings + notes
    is_near = contexts is not None and contexts.n_numbers > 0
    return Design(scheme, alpha, seed, contexts), tested, warnings, [_NEARBY] * is_near


def _unmatched(contexts: Contexts, has_counterpart: np.ndarray, n_reference: int, shown: bool) -> list[str]:
    """A window that lacks some of the reference's contexts is ordinary, so only current rows are warned of."""
    is_lone = ~has_counterpart[n_reference:]
    counts = pd.Series(contexts.segments[n_reference:][is_lone]).value_counts()
    names = "; ".join(printable(contexts.text(code)) for code in counts.index[:_MOST_NAMED])
    such = f" ({names})" if shown and not contexts.n_numbers else ""
    cure = "To compare them, use a reference that covers them, or coarser contexts."
    if is_lone.all():
        cause = "No current row has a counterpart in the reference, which lacks their contexts{such}."
        raise TooFewError(note("no-counterpart", cause, cure, such=such))
    warnings: list[str] = []
    if count := int(is_lone.sum()):
        share = share_text(is_lone.mean())
        warnings.append(note("unmatched-rows", _UNMATCHED, cure, n=count, total=len(is_lone), share=share, such=such))
    if contexts.n_numbers > MATCHED_NUMBERS:
        cure = "Name fewer in {given:name}, or one score that sums them up."
        warnings.append(note("many-contexts", _MANY_NUMBERS, cure, count=contexts.n_numbers))
    return warnings
