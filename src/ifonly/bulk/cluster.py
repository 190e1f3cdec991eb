"""Parts on Dask's workers. Only this process reads and writes files, so they need not share any.

Whatever needs ifonly travels as bytes, which only a running task unpickles. So the scheduler needs
nothing but Dask, and a worker without ifonly fails a task rather than its start.
"""

import logging
import os
import pickle
import signal
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from multiprocessing import resource_tracker
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory
from typing import Any

import cloudpickle
from distributed import Client, LocalCluster, WorkerPlugin, as_completed, get_worker

import ifonly
from ifonly._util.disk import existing_file
from ifonly._util.threads import core_count, lock_of
from ifonly.bulk.folder import Job, Runner
from ifonly.bulk.parts import Answered, Part, explain_part
from ifonly.errors import IfonlyError, InputError
from ifonly.explain.request import Request
from ifonly.model.file import load_model

_SECONDS_TO_CONNECT = 15
_PARTS_PER_THREAD = 2

_logger = logging.getLogger("ifonly")


def _explain(name: str, part: Part) -> Answered:
    """On a worker, which opens the model for its first part."""
    plugin: Any = get_worker().plugins[name]
    if plugin.version != ifonly.__version__:
        raise IfonlyError(f"A worker has ifonly {ifonly.__version__}; install {plugin.version}.")
    with lock_of(plugin):
        if plugin.parcel:
            content, own, plugin.request = pickle.loads(plugin.parcel)
            with TemporaryDirectory() as folder:
                (file := Path(folder) / "model.ifonly").write_bytes(content)
                plugin.fitted, plugin.parcel = load_model(file, **own), b""
    return explain_part(plugin.fitted, part, plugin.request)


@contextmanager
def on_cluster(
    address: str, model_file: str, own: dict[str, Any], request: Request
) -> Iterator[Runner]:
    """`own` holds whatever `load` needs besides the file."""
    name = f"ifonly-{token_hex(8)}"

    def run(jobs: Iterable[Job]) -> Iterator[tuple[Job, Answered]]:
        running: dict[Any, Job] = {}
        futures = as_completed(loop=client.loop)

        def next_finished() -> tuple[Job, Answered]:
            future = next(futures)
            return running.pop(future), future.result()

        for job in jobs:
            task = cloudpickle.dumps(partial(_explain, name, job[1]))
            key = f"ifonly-{token_hex(16)}"
            future = client.submit(lambda sent: pickle.loads(sent)(), task, key=key)
            running[future] = job
            futures.add(future)
            while len(running) >= _PARTS_PER_THREAD * max(1, sum(client.nthreads().values())):
                yield next_finished()
        while running:
            yield next_finished()

    with ExitStack() as stack:
        client = _connect(address, stack)
        if not client.nthreads():
            _logger.warning(f"Waiting for workers to join {address}.")
        # The scheduler hands a plugin to each worker once, also to one that joins later.
        plugin: Any = WorkerPlugin()
        plugin.version = ifonly.__version__
        try:
            plugin.parcel = cloudpickle.dumps(
                (existing_file(model_file).read_bytes(), own, request)
            )
            stack.callback(_unregister, client, name)
            client.register_plugin(plugin, name=name)
            yield run
        except IfonlyError:
            raise
        except Exception as error:
            raise IfonlyError(
                f"The cluster failed ({type(error).__name__}: {error}). Check that its workers "
                f"have ifonly {ifonly.__version__} and enough memory, and run this again: finished "
                "parts are kept."
            ) from error


def _connect(address: str, stack: ExitStack) -> Any:
    cluster: Any = address
    if address == "local":
        with _ctrl_c_kept_from_children():
            cluster = stack.enter_context(
                LocalCluster(
                    host="127.0.0.1",
                    n_workers=core_count(),
                    threads_per_worker=1,
                    dashboard_address=None,
                    scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                    silence_logs=logging.CRITICAL,
                )
            )
    try:
        return stack.enter_context(
            Client(cluster, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
        )
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}; give one such as tcp://HOST:8786, or local."
        ) from error


@contextmanager
def _ctrl_c_kept_from_children() -> Iterator[None]:
    """A terminal sends it to the workers too. They inherit the mask, and leave stopping to us."""
    with ExitStack() as stack:
        if os.name == "posix":
            resource_tracker.ensure_running()  # whose start clears the mask
            before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        yield


def _unregister(client: Any, name: str) -> None:
    if client.status == "running":
        with suppress(KeyError, ValueError, OSError):  # it may not have reached every worker
            client.unregister_worker_plugin(name)
