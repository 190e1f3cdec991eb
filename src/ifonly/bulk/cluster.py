"""Parts on Dask's workers. Only this process reads and writes files, so they need not share any."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory
from typing import Any

from distributed import Client, LocalCluster, WorkerPlugin, as_completed, get_worker

import ifonly
from ifonly._util.disk import existing_file
from ifonly._util.threads import core_count
from ifonly.bulk.folder import Job, Runner
from ifonly.bulk.parts import Answered, Part, explain_part
from ifonly.errors import IfonlyError, InputError
from ifonly.explain.request import Request
from ifonly.model.file import load_model

_SECONDS_TO_CONNECT = 15
_PARTS_PER_THREAD = 2

_logger = logging.getLogger("ifonly")


class _Model(WorkerPlugin):
    """The scheduler hands this to each worker once, also to one that joins or restarts later."""

    def __init__(self, content: bytes, own: dict[str, Any], request: Request) -> None:
        self.content, self.own, self.request = content, own, request
        self.version = ifonly.__version__

    def setup(self, worker: Any) -> None:
        if self.version != ifonly.__version__:
            raise IfonlyError(f"A worker has ifonly {ifonly.__version__}; install {self.version}.")
        with TemporaryDirectory() as folder:
            file = Path(folder) / "model.ifonly"
            file.write_bytes(self.content)
            self.fitted, self.content = load_model(file, **self.own), b""


def _explain(plugin: str, part: Part) -> Answered:
    model: Any = get_worker().plugins[plugin]
    return explain_part(model.fitted, part, model.request)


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
            future = client.submit(_explain, name, job[1], pure=False)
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
        plugin = _Model(existing_file(model_file).read_bytes(), own, request)
        try:
            client.register_plugin(plugin, name=name)
            stack.callback(_unregister, client, name)
            yield run
        except IfonlyError:
            raise
        except Exception as error:
            raise IfonlyError(
                f"The cluster failed ({type(error).__name__}: {error}). Check that its workers "
                "have ifonly and enough memory, and run this again: finished parts are kept."
            ) from error


def _connect(address: str, stack: ExitStack) -> Any:
    cluster: Any = address
    if address == "local":
        cluster = stack.enter_context(
            LocalCluster(
                host="127.0.0.1",
                n_workers=core_count(),
                threads_per_worker=1,
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                silence_logs=logging.ERROR,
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


def _unregister(client: Any, name: str) -> None:
    if client.status == "running":
        client.unregister_worker_plugin(name)
