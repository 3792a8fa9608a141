"""The reference sample, and the two ways in which it follows the data."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from mlw_alibi.kernels import Rows
from mlw_plugins import InputError, containers

UPDATES = ("last", "reservoir_sampling")


class Batch(NamedTuple):
    """Views of the same instances. The names are in users' files."""

    rows: Rows  # What the host calls x_ref: features, unless preprocessing waits for each test.
    instances: Rows | None = None  # What features were made from; an instance that is not known is None.
    groups: np.ndarray | None = None
    contexts: Rows | None = None


def check_update(update: Any) -> dict[str, int] | None:
    if update is None:
        return None
    if isinstance(update, Mapping) and len(update) == 1:
        ((rule, size),) = update.items()
        if rule in UPDATES and isinstance(size, Integral) and int(size) > 0:
            return {rule: int(size)}
    raise InputError(f"update_x_ref is {update!r}. Use {{'last': n}} or {{'reservoir_sampling': n}}, with n above 0.")


def updated(reference: Batch, batch: Batch, n_seen: int, update: Mapping[str, int], seed: int | None) -> Batch:
    """The reference after a batch, when ``n_seen`` instances came before it. Rows stay in order of arrival."""
    ((rule, size),) = update.items()
    n_old, n_new = containers.count_rows(reference.rows), containers.count_rows(batch.rows)
    if rule == "last" or n_old + n_new <= size:
        kept = np.arange(n_old + n_new)[-size:]
    else:
        # Seeded by the count, so that a restored detector draws as the original would have.
        kept = _reservoir(np.random.default_rng(None if seed is None else [seed, n_seen]), n_old, n_new, n_seen, size)
    pairs = zip(reference, batch, strict=True)
    return Batch(*(None if old is None else containers.take(containers.join([old, new]), kept) for old, new in pairs))


def _reservoir(rng: np.random.Generator, n_old: int, n_new: int, n_seen: int, size: int) -> np.ndarray:
    """Positions of a uniform sample of all that has been seen, given that the old rows are one of the earlier part."""
    drawn = rng.choice(max(n_seen, n_old) + n_new, size, replace=False)
    n_kept = min(n_old, int(np.count_nonzero(drawn >= n_new)))
    old, new = rng.choice(n_old, n_kept, replace=False), rng.choice(n_new, size - n_kept, replace=False)
    return np.sort(np.concatenate([old, n_old + new]))
