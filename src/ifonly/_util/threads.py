"""Independent jobs on every core. XLA and NumPy release the interpreter lock as they work."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cached_property, partial
from threading import Event, Lock, RLock
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from threadpoolctl import ThreadpoolController

Job = TypeVar("Job")
Result = TypeVar("Result")


_LOCKS: WeakValueDictionary[int, Any] = WeakValueDictionary()
_FINDING_A_LOCK = Lock()


def lock_of(owner: Any) -> Any:
    """Found by identity, since the owner may be shared, or have to be pickled, or not be ours."""
    with _FINDING_A_LOCK:
        return _LOCKS.setdefault(id(owner), RLock())


def openmp_limiter() -> Callable[[], AbstractContextManager[Any]]:
    """Each call keeps its own thread to one core, in the libraries that are loaded by now."""
    return partial(ThreadpoolController().select(user_api="openmp").limit, limits=1)


def core_count() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class _OneBlasThread:
    """While any jobs run. BLAS's own threads would spin on the cores that the jobs need."""

    def __init__(self) -> None:
        self._lock, self._users = Lock(), 0

    @cached_property
    def _libraries(self) -> Any:
        return ThreadpoolController().select(user_api="blas")

    def __enter__(self) -> None:
        with self._lock:
            self._users += 1
            if self._users == 1:
                self._limit = self._libraries.limit(limits=1)

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


_ONE_BLAS_THREAD = _OneBlasThread()


def run_all(work: Callable[[Job, Event], Result], jobs: Sequence[Job]) -> list[Result]:
    """Results in the jobs' order. The event tells running jobs to give up, as after Ctrl-C."""
    abandoned = Event()
    if len(jobs) <= 1:
        return [work(job, abandoned) for job in jobs]
    pool = ThreadPoolExecutor(min(core_count(), len(jobs)))
    try:
        with _ONE_BLAS_THREAD:
            return list(pool.map(lambda job: work(job, abandoned), jobs))
    finally:
        abandoned.set()
        pool.shutdown(wait=False, cancel_futures=True)
