"""What a cluster needs, and what a run leaves on it."""

import asyncio
import os
import signal
import subprocess
import sys
from contextlib import ExitStack

import pandas as pd
import pytest
from distributed import Client, Worker

from ifonly.bulk import cluster

WITHOUT_IFONLY = """
import sys
sys.modules["ifonly"] = None
from distributed import LocalCluster
settings = {"n_workers": 1, "processes": False, "dashboard_address": "127.0.0.1:0"}
cluster = LocalCluster(host="127.0.0.1", protocol="tcp", **settings)
print(cluster.scheduler_address, flush=True)
sys.stdin.read()
"""


@pytest.fixture
def client():
    """Of a scheduler and a worker that cannot import ifonly."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", WITHOUT_IFONLY], **pipes) as process:
        try:
            with Client(process.stdout.readline().strip(), set_as_default=False) as client:
                yield client
        finally:
            process.kill()


def test_only_workers_need_ifonly_and_nothing_stays_behind(run, client, lender, refused):
    def plugins():
        held = client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.worker_plugins))
        return [name for name in held if name.startswith("ifonly")]

    async def join():
        return await Worker(client.scheduler.address, host="127.0.0.1", nthreads=1)

    refused.to_parquet("few.parquet")
    line = f"explain loans.ifonly few.parquet -o out/ --cluster {client.scheduler.address}"
    assert "workers have ifonly" in run(line, status=1).stderr
    assert not plugins()

    client.retire_workers(list(client.nthreads()))
    worker = asyncio.run_coroutine_threadsafe(join(), client.loop.asyncio_loop).result()
    try:
        run(line)
    finally:
        client.sync(worker.close)
    assert not plugins()
    expected = lender.explain(refused).summary["changes"].tolist()
    assert pd.read_parquet("out")["ifonly_changes"].tolist() == expected


def test_local_workers_leave_ctrl_c_to_the_command(monkeypatch):
    def pending():
        os.kill(os.getpid(), signal.SIGINT)
        return signal.sigpending()

    monkeypatch.setattr(cluster, "core_count", lambda: 1)
    with ExitStack() as stack:
        client = cluster._connect("local", stack)  # noqa: SLF001
        assert list(client.run(pending).values()) == [{signal.SIGINT}]
        assert signal.SIGINT not in signal.pthread_sigmask(signal.SIG_BLOCK, [])
