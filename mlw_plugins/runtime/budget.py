"""Sharing out memory. A budget decides how much runs at once and what is kept, never a result."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mlw_plugins.common.errors import InputError
from mlw_plugins.common.notes import note

MIB = 2**20
RING_TILE_BYTES = 10 * MIB
MOST_HELD_CANDIDATES = 1024  # Each keeps the order of the rows around it, at two bytes a row.
MIRRORED_ROWS = 2816  # Products wait for rows at most this far ahead, and take about half of its square.
WIDE_COLUMNS = 256  # From here on, products outweigh other work, and are worth copying.

_ROOT = Path("/")
_BYTES_PER_ROW = 72  # Ids, cells, folds, scores and region memberships.
_TILE_BYTES = 32 * MIB  # A thread's distances, order and kernel values.


@dataclass(frozen=True)
class Budget:
    n_jobs: int
    for_counts: int  # One pass's ring counts.
    for_rows: int  # Encoded rows that are kept between passes.
    spare: int  # All that is left for a method's own matrices.


def default_memory() -> int:
    """Half of the machine's memory, where the system tells it, or of a container's limit."""
    if hasattr(os, "sysconf"):
        return min([os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), *_cgroup_limits()]) // 2
    return 8192 * MIB


def _cgroup_limits() -> Iterator[int]:
    """Those of the process's control group and of each above it. A container sees its own as the topmost."""
    with suppress(OSError):
        for line in os.fsdecode((_ROOT / "proc/self/cgroup").read_bytes()).splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers and "memory" not in controllers.split(","):
                continue
            # Version 1 has a tree for each controller, and version 2 names none.
            group, name = Path(path.lstrip("/")), "memory.limit_in_bytes" if controllers else "memory.max"
            for folder in (group, *group.parents):
                with suppress(OSError, ValueError):  # Absent, or "max".
                    yield int((_ROOT / "sys/fs/cgroup" / controllers / folder / name).read_text())


def plan_memory(memory: int, n_jobs: int, *, n_rows: int, n_held: int, n_columns: int, n_labellings: int) -> Budget:
    """Plan for ``n_rows`` pooled rows, of which ``n_held`` stay in memory, or refuse if that cannot fit."""
    streamed = n_held < n_rows
    fixed = n_rows * (_BYTES_PER_ROW + n_labellings // 8) + n_held * n_columns * (40 if streamed else 24)
    fixed += 2 * min(n_held, MIRRORED_ROWS) ** 2 if n_columns >= WIDE_COLUMNS else 0
    fixed += 0 if streamed else 2 * n_held * min(n_held, MOST_HELD_CANDIDATES)
    per_job = _TILE_BYTES + n_labellings * 8192
    if streamed:
        fixed += 3 * RING_TILE_BYTES
        per_job += 20 * min(2**22, n_columns * min(65_536, n_rows // 4)) + RING_TILE_BYTES
    spare = memory - fixed - per_job
    if spare < 0:
        cause = (
            f"{n_rows:,} rows of {n_columns:,} columns with {n_labellings - 1:,} permutations need about "
            f"{(fixed + per_job) / MIB:,.0f} MiB, and the budget is {memory / MIB:,.0f} MiB."
        )
        cure = "Raise {memory_budget:name}, lower {n_permutations:name}, or reduce the columns with {columns}"
        raise InputError(note("memory-budget", cause, cure + "[[ or {preprocess}]]."))
    n_jobs = min(n_jobs, 1 + spare // 2 // per_job)
    spare -= (n_jobs - 1) * per_job
    # Counts are held by each job, by the one that waits, and by the running totals.
    return Budget(n_jobs, min(128 * MIB, spare // 2 // (n_jobs + 4)), min(256 * MIB, spare // 2), spare)
