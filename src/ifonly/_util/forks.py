"""A forked process lacks the threads that OpenMP and JAX had started, and would wait for them."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache, partial, wraps
from threading import current_thread, main_thread
from typing import ParamSpec, TypeVar

from ifonly.errors import IfonlyError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_FIRST_PROCESS = os.getpid()


def uses_openmp(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """After a fork it runs in a new thread, for which OpenMP starts new workers."""

    @wraps(function)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        if os.getpid() == _FIRST_PROCESS or current_thread() is not main_thread():
            return function(*arguments, **keywords)
        with ThreadPoolExecutor(1) as pool:
            job = partial(function, *arguments, **keywords)
            return pool.submit(copy_context().run, job).result()

    return call


@cache
def claim_jax() -> int:
    """The process that started JAX: the first to call this."""
    return os.getpid()


def require_jax() -> None:
    if claim_jax() != os.getpid():
        raise IfonlyError(
            "This needs JAX, which hangs in a process that was forked after using it; start "
            'processes with multiprocessing.get_context("spawn").'
        )
