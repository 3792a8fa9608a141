"""The settings of a walk, whether they came from `monitor`'s arguments or from a job's file."""

from bisect import bisect_left
from collections.abc import Container, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from itertools import accumulate

from mlw_plugins.common.errors import InputError
from mlw_plugins.common.notes import note
from mlw_plugins.history.history import FIRST_WINDOWS
from mlw_plugins.permutation.significance import default_permutations, fewest_permutations
from mlw_plugins.pipelines.options import Options
from mlw_plugins.sources.contexts import are_names
from mlw_plugins.sources.names import match_names
from mlw_plugins.sources.windows.clock import Clock

_MOST_DEFAULT_PERMUTATIONS = 200_000


@dataclass(frozen=True, kw_only=True, repr=False)
class Plan:
    clock: Clock
    options: Options
    horizon: int
    leading: int | None  # The windows that only serve as the reference: 0 if it is separate, None if it is not given.
    rolling: bool
    holidays: Container[date] = ()
    min_share: float | None = None
    load_level: float | None = None  # The share of sound windows whose number of rows may page, if it is set.
    name: str = ""  # It sets one table's incidents apart from another's.
    version: str = ""  # Stands for the settings on which tests depend.

    @cached_property
    def tests(self) -> Options:
        """Those of each window's test, which leaves the times out unless ``preprocess`` chooses the columns."""
        options = corrected(self.options, self.horizon)
        times = [self.clock.time] if isinstance(self.clock.time, str | int) and not options.preprocess else []
        return replace(
            options, exclude=(*options.exclude, *times), progress=False if self.version else options.progress
        )

    @property
    def size(self) -> int:
        """The number of windows that only serve as the reference."""
        return self.leading if self.leading is not None else FIRST_WINDOWS if self.options.is_usual else 1

    @property
    def grows(self) -> bool:
        """Whether each window joins a history."""
        return self.options.is_usual and (self.rolling or self.leading is None)

    def n_leading(self, is_full: Sequence[bool]) -> int:
        """How many come before the first test, given which have enough rows."""
        if self.leading is None and self.grows:
            return 1 + bisect_left([*accumulate(is_full)], self.size)
        return self.size and self.size + next((at for at, own in enumerate(is_full) if own), 0)

    @property
    def needed_columns(self) -> list[Hashable]:
        """Those that serve the test without being compared."""
        options = self.options
        groups = [options.groups] if isinstance(options.groups, str | int) else []
        given = options.given if are_names(options.given) else ()
        return [*groups, *given, *(options.model.columns if options.model else ())]

    def watched(self, columns: Iterable[str]) -> list[str]:
        """Those that the test uses, except a model's target, since labels come late."""
        options, names = self.options, list(columns)
        chosen = {*(names if options.columns is None else match_names(options.columns, names).values())}
        chosen -= {*match_names([*options.exclude, *options.describe], names).values()}
        chosen |= {*match_names(self.needed_columns, names).values()}
        chosen -= {
            *match_names([options.model.target] if options.model and options.model.target else [], names).values()
        }
        return [name for name in names if name in chosen]


def corrected(options: Options, horizon: int) -> Options:
    """Bonferroni's correction holds however the tests depend on each other, as they do through their reference."""
    level, given = options.alpha / horizon, options.n_permutations
    if options.is_usual:
        return replace(options, alpha=level, n_permutations=None)
    cause, fewest = f"{{alpha=}} over {horizon:,} windows holds each to {level:.2g}, which ", fewest_permutations(level)
    if given is not None and given < fewest:
        cause += "{n_permutations=} cannot reach."
        cure = f"Use at least {fewest}, or a shorter horizon."
        raise InputError(note("too-few", cause, cure, alpha=float(options.alpha), n_permutations=int(given)))
    if given is None and default_permutations(level) > _MOST_DEFAULT_PERMUTATIONS:
        cause += f"would take {default_permutations(level):,} permutations."
        cure = f"Use longer windows or a shorter horizon, or set {{n_permutations:name}} to at least {fewest}."
        raise InputError(note("too-many", cause, cure, alpha=float(options.alpha)))
    return replace(options, alpha=level)
