"""The one way in which numba kernels are declared."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cache
from pickle import UnpicklingError
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.caching import FunctionCache

Kernel = TypeVar("Kernel", bound=Callable[..., Any])

_CACHE_FAULTS = OSError, EOFError, UnpicklingError


class _OptionalCache(FunctionCache):
    """A full disk, a read-only folder or a file cut short costs a compilation, and never the call."""

    def load_overload(self, *arguments: Any) -> Any:
        with suppress(*_CACHE_FAULTS):
            return super().load_overload(*arguments)

    def save_overload(self, *arguments: Any) -> None:
        try:
            super().save_overload(*arguments)
        except _CACHE_FAULTS:
            with suppress(OSError):
                self.flush()  # The index is written first, and may now name an older version's code.


class _Notice(event.Listener):
    def on_start(self, _: Any) -> None:
        _say_once("Compiling for this machine. This takes a few seconds, and is kept for later runs.")

    def on_end(self, _: Any) -> None:
        pass


@cache
def _say_once(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def compile_notice(wanted: bool) -> AbstractContextManager[None]:
    """Within this, a terminal is told why the first run is slow."""
    on_terminal = wanted and sys.__stderr__ is not None and not sys.__stderr__.closed and sys.__stderr__.isatty()
    return event.install_listener("numba:compile", _Notice()) if on_terminal else nullcontext()


def compiled(function: Kernel) -> Kernel:
    """Compile at the first call, without the GIL, and cache on disk where that is possible.

    Kernels run under a thread pool of our own: numba's ``parallel=True`` can abort under
    concurrent callers and hang after a fork. Sums may be reordered, so that they vectorise,
    but NaN and infinity keep their meaning.

    To keep the first call short: numba compiles a kernel again for each literal integer passed to it,
    and every NumPy function that a kernel calls, for each set of types.
    """
    kernel = _dispatcher(function)
    with suppress(RuntimeError, OSError):  # No cache folder is writable.
        kernel._cache = _OptionalCache(function)  # As cache=True does.
    return cast(Kernel, kernel)


def inner(function: Kernel) -> Kernel:
    """A kernel that only other kernels call. With no entry from Python, it compiles in half the time."""
    return cast(Kernel, _dispatcher(function, no_cpython_wrapper=True))


def _dispatcher(function: Kernel, **settings: bool) -> Any:
    # Counting references to arrays costs more than a small kernel's work, and only one that makes arrays needs it.
    allocates = not {"empty", "zeros", "full"}.isdisjoint(function.__code__.co_names)
    settings |= {"nogil": True, "no_cfunc_wrapper": True, "_nrt": allocates}
    return numba.njit(error_model="numpy", fastmath={"reassoc", "contract", "nsz"}, **settings)(function)
