"""The one way in which numba kernels are declared."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Kernel = TypeVar("Kernel", bound=Callable[..., Any])


def compiled(function: Kernel) -> Kernel:
    """Compile at the first call, without the GIL, and cache on disk where that is possible.

    Kernels run under a thread pool of our own: numba's ``parallel=True`` can abort under
    concurrent callers and hang after a fork. Sums may be reordered, so that they vectorise,
    but NaN and infinity keep their meaning.

    To keep the first call short: numba compiles a kernel again for each literal integer passed to it,
    and every NumPy function that a kernel calls, for each set of types.
    """
    fastmath = {"reassoc", "contract", "nsz"}
    options = {"nogil": True, "error_model": "numpy", "fastmath": fastmath, "no_cfunc_wrapper": True}
    try:
        return cast(Kernel, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # No cache folder is writable.
        return cast(Kernel, numba.njit(**options)(function))
