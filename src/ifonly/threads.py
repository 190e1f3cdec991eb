"""Independent jobs on every core. XLA and NumPy release the interpreter lock as they work."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import TypeVar

import numpy as np

# Rows that go through every draw in one job: enough to amortise, few enough to bound memory.
BLOCK = 512

Job = TypeVar("Job")
Result = TypeVar("Result")


def core_count() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def batches(count: int, size: int) -> list[np.ndarray]:
    """Row positions. No rows make one empty batch, so that results keep their shapes."""
    return [np.arange(start, min(start + size, count)) for start in range(0, max(count, 1), size)]


def run_all(work: Callable[[Job, Event], Result], jobs: Sequence[Job]) -> list[Result]:
    """Results in the jobs' order. The event tells running jobs to give up, as after Ctrl-C."""
    abandoned = Event()
    if len(jobs) <= 1:
        return [work(job, abandoned) for job in jobs]
    pool = ThreadPoolExecutor(min(core_count(), len(jobs)))
    try:
        return list(pool.map(lambda job: work(job, abandoned), jobs))
    finally:
        abandoned.set()
        pool.shutdown(wait=False, cancel_futures=True)
