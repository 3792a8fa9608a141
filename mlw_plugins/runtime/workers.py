"""Threads that run fixed tiles of work, each with one BLAS thread, so that scheduling changes no result."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  Its BLAS must be loaded before the controller lists the libraries.
from threadpoolctl import OpenBLASController, ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = bool | Callable[[str, int, int], None] | None

_QUIET_SECONDS = 2.0
_LABELS_AT_ONCE = 2**27  # Rows times labellings times centres in one compiled call, which nothing can interrupt.

_worker = threading.local()


def available_cores() -> int:
    """Within the process's affinity and a container's CPU quota."""
    from joblib import cpu_count  # Here, since it is slow to import.

    return int(cpu_count())


class _BlasLimit:
    """One BLAS thread, whether the library keeps that setting for the process or for each thread.

    For the process, the first caller in sets it and the last one out restores it. Both do so on a
    thread that then ends, because threadpoolctl ignores all but one living thread's requests to OpenBLAS.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock, self._callers = threading.Lock(), 0

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            if not self._callers:
                self._limiter = _on_temporary_thread(_limit_blas)
            self._callers += 1
        try:
            with _limit_blas():
                yield
        finally:
            with self._lock:
                self._callers -= 1
                if not self._callers:
                    _on_temporary_thread(self._limiter.restore_original_limits)


def _limit_blas() -> Any:
    return _controller().limit(limits=1, user_api="blas")


def _on_temporary_thread(function: Callable[[], Result]) -> Result:
    OpenBLASController.clear_controlling_thread(force=True)  # The user's own threadpool_limits may hold it.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(function).result()


_controller = cache(ThreadpoolController)
_blas_limit = _BlasLimit()
single_blas_thread = _blas_limit.held
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_blas_limit.reset)


def with_progress(results: Iterable[Result], total: int, stage: str, progress: Progress) -> Iterator[Result]:
    """Report each result to a callback, or on a bar once the stage has proved to be slow."""
    started, bar = time.monotonic(), None
    try:
        for done, result in enumerate(results, start=1):
            _stop_if_cancelled()
            if callable(progress):
                progress(stage, done, total)
            elif bar is not None:
                bar.update()
            elif progress is not False and time.monotonic() - started > _QUIET_SECONDS:
                from tqdm import tqdm

                bar = tqdm(desc=stage, total=total, initial=done, leave=False, disable=False if progress else None)
            yield result
    finally:
        if isinstance(results, Generator):  # A traceback would keep it, and its threads, alive beyond the call.
            results.close()
        if bar is not None:
            bar.close()


def steps(size: int, step: int) -> Iterator[slice]:
    """The parts of a long piece of work. Between them, a thread gives up if its result is no longer wanted."""
    for start in range(0, size, step):
        _stop_if_cancelled()
        yield slice(start, min(start + step, size))


def _stop_if_cancelled() -> None:
    if hasattr(_worker, "cancelled") and _worker.cancelled.is_set():
        raise CancelledError


def centre_steps(n_centres: int, n_labels: int) -> Iterator[slice]:
    """`steps` over centres that each read so many labels."""
    return steps(n_centres, max(1, _LABELS_AT_ONCE // n_labels))


def _start_worker(cancelled: threading.Event) -> None:
    _worker.cancelled = cancelled
    _limit_blas()


def _at_once(call: Callable[[], Result]) -> Callable[[], Result]:
    result = call()
    return lambda: result


def _awaited(future: Future[Result], call: Callable[[], Result]) -> Result:
    """A call that has not started is made by whoever needs it."""
    return call() if future.cancel() else future.result()


def _start_aside(cancelled: threading.Event) -> None:
    _start_worker(cancelled)
    _worker.is_aside = True


def as_finished(function: Callable[[Item], Result], items: Sequence[Item], n_threads: int) -> Iterator[Result]:
    """Results as they come, so that a slow item holds up no other. Few are held at once."""
    if len(items) == 1:
        yield function(items[0])
        return
    cancelled, left = threading.Event(), iter(items)
    with ThreadPoolExecutor(
        n_threads, "mlw", initializer=setattr, initargs=(_worker, "cancelled", cancelled)
    ) as threads:
        try:
            pending = {threads.submit(function, item) for item in islice(left, n_threads)}
            while pending:
                pending.remove(done := wait(pending, return_when=FIRST_COMPLETED).done.pop())
                pending |= {threads.submit(function, item) for item in islice(left, 1)}
                yield done.result()
        finally:
            cancelled.set()


@dataclass(frozen=True)
class Workers:
    n_jobs: int
    progress: Progress = False

    def map(self, function: Callable[[Item], Result], items: Sequence[Item], stage: str) -> Iterator[Result]:
        """Results in the order of ``items``. Few are held at once, and an interrupt drops the rest."""
        serial = self.n_jobs == 1 or len(items) <= 1 or hasattr(_worker, "is_aside")
        results = map(function, items) if serial else self._threaded(function, items)
        return with_progress(results, len(items), stage, self.progress)

    @contextmanager
    def aside(self, is_wanted: bool = True) -> Iterator[Callable[[Callable[[], Result]], Callable[[], Result]]]:
        """Yield a function that starts a call on one other thread, and returns the means to wait for its result.

        Stages that hold the GIL then share the cores with others that do not.
        """
        if self.n_jobs == 1 or not is_wanted:
            yield _at_once
            return
        cancelled = threading.Event()
        with ThreadPoolExecutor(1, "mlw", initializer=_start_aside, initargs=(cancelled,)) as thread:
            try:
                yield lambda call: cache(partial(_awaited, thread.submit(copy_context().run, call), call))
            finally:
                cancelled.set()

    def _threaded(self, function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        cancelled = threading.Event()
        threads = ThreadPoolExecutor(self.n_jobs, "mlw", initializer=_start_worker, initargs=(cancelled,))
        pending: deque[Future[Any]] = deque()
        try:
            for item in items:
                pending.append(threads.submit(copy_context().run, function, item))
                if len(pending) > self.n_jobs:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            cancelled.set()
            threads.shutdown(cancel_futures=True)
