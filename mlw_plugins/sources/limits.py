"""The most that a file may hold. Each is checked before the memory that it guards is taken."""

from mlw_plugins.common.errors import InputError

MOST_COLUMNS = 100_000
MOST_CELL_BYTES = 2**24
MOST_DEPTH = 32
_FREE_CELLS, _MOST_SPARSE = 10**7, 100  # A table may have so many cells, or so many for each that is filled.
_FREE_BYTES, _MOST_GROWTH = 2**28, 200  # A file may unpack to so many bytes, or so many times its size.


def check_columns(count: int, what: object) -> None:
    if count > MOST_COLUMNS:
        raise InputError(
            f"{what} has over {MOST_COLUMNS:,} columns or keys, which is the limit. If its records lie along one "
            "line, put each on its own; save numbers that wide as .npy."
        )


def check_cells(n_rows: int, n_columns: int, n_filled: int, what: object, cure: str) -> None:
    check_columns(n_columns, what)
    if n_rows * n_columns > max(_FREE_CELLS, _MOST_SPARSE * n_filled):
        raise InputError(
            f"{what} spans {n_rows:,} rows by {n_columns:,} columns, and fills only {n_filled:,} cells. Beyond "
            f"{_FREE_CELLS:,} cells, the limit is {_MOST_SPARSE} for each that is filled. {cure}"
        )


def check_depth(depth: int, what: object) -> None:
    if depth > MOST_DEPTH:
        raise InputError(f"{what} is nested over {MOST_DEPTH} levels deep, which is the limit. Flatten it, or drop it.")


def check_unpacked(size: int, packed: int, what: object) -> None:
    if size > max(_FREE_BYTES, _MOST_GROWTH * packed):
        raise InputError(
            f"{what} unpacks to over {_FREE_BYTES // 2**20} MiB and over {_MOST_GROWTH} times its size, which is the "
            "limit. If that is meant, unpack it first, or save it as Parquet."
        )
