"""Deciding when kernels compiled by numba are worth loading, and running work in threads.

numba is optional and slow to import, so every kernel has a NumPy counterpart that gives the same answer. A caller
names its module of kernels and counts the operations of its job. It gets the module, or None for "use NumPy".
"""

import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from importlib import import_module
from types import ModuleType
from typing import Any, TypeVar

_START_UP_WORK = 2**28  # NumPy does about so many operations while numba loads.
_LARGE_JOB = 2**24
_THREAD_WORK = 2**21  # Fewer operations do not repay starting a thread.

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_work_so_far = 0.0  # One total for all modules of kernels, since they share numba's start-up.

_loading = threading.RLock()
if hasattr(os, "register_at_fork"):  # A child that was forked during loading would find numba's own locks held.
    os.register_at_fork(before=_loading.acquire, after_in_parent=_loading.release, after_in_child=_loading.release)


def kernels_for(module: str, work: float) -> ModuleType | None:
    """The named module of kernels, if it is worth loading for a job of so many operations.

    A large job loads it at once, so that the wait falls in the first such call. Small jobs load it once together
    they have cost as much as numba's start-up. From then on it serves every job. Without numba the result is None.
    """
    global _work_so_far
    _work_so_far += work if work < _LARGE_JOB else _START_UP_WORK
    return load_kernels(module) if _work_so_far >= _START_UP_WORK else None


@functools.cache
def load_kernels(module: str) -> ModuleType | None:
    """Import a module of kernels by its full name, or give None if numba is absent or NUMBA_DISABLE_JIT is set."""
    with _loading:
        try:
            numba = import_module("numba")
        except ImportError:
            return None
        return None if numba.config.DISABLE_JIT else import_module(module)


def compiled(*signature: str) -> Callable[[Callable[..., Any]], Any]:
    """The decorator of a kernel. It compiles at once given a signature, and otherwise on the first call."""

    def compile_kernel(function: Callable[..., Any]) -> Any:
        njit = functools.partial(import_module("numba").njit, *signature, nogil=True)
        try:
            return njit(cache=True)(function)
        except RuntimeError:  # There is no folder that the cache can be written to.
            return njit()(function)

    return compile_kernel


def threads_for(work: float) -> int:
    """The number of threads for a job of so many operations.

    It is at most the number of cores, OMP_NUM_THREADS and NUMBA_NUM_THREADS. joblib and Dask set those variables
    in their workers, which would otherwise compete for the cores.
    """
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    settings = [os.environ.get(name, "") for name in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS")]
    allowed = [int(text) for text in settings if text.isdigit()]
    return max(1, min(cores, int(work / _THREAD_WORK), *allowed))


def in_threads(function: Callable[[Item], Outcome], items: Iterable[Item], threads: int) -> Iterator[Outcome]:
    """Apply a function to each item in a pool of threads, and yield the results in order. Few are held at once."""
    if threads == 1:
        yield from map(function, items)
        return
    pool, started = ThreadPoolExecutor(threads), deque[Future[Outcome]]()
    try:
        for item in items:
            started.append(pool.submit(function, item))
            if len(started) > 2 * threads:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
