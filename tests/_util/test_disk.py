"""Writing over what is there, and what an interrupted write leaves."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from ifonly._util.disk import replacing

INTERRUPTED = """
import signal, sys
from ifonly._util.disk import replacing
from ifonly.cli import app, main

@app.command()
def write(number: int):
    with replacing("out.csv") as temporary:
        temporary.write_text("private")
        signal.raise_signal(number)

signal.signal(signal.SIGHUP, signal.SIG_DFL)
main()
"""


def write(path, text):
    with replacing(path) as temporary:
        temporary.write_text(text)


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_a_link_stays_and_its_target_keeps_its_permissions(tmp_path, mode):
    (tmp_path / "kept").mkdir()
    link, target = tmp_path / "latest.csv", tmp_path / "kept" / ("long" * 60)
    link.symlink_to(target)
    write(link, "old")
    target.chmod(mode)
    with replacing(link) as temporary:
        temporary.write_text("new")
        assert temporary.suffix == ".csv"
        assert any(not folder.stat().st_mode & 0o077 for folder in temporary.parents[:2])
    assert (link.readlink(), target.read_text()) == (target, "new")
    assert target.stat().st_mode & 0o777 == mode
    assert os.listdir(target.parent) == [target.name]


def test_a_pipe_is_written_through(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    write(pipe, "through")
    assert (os.read(reader, 99), pipe.is_fifo()) == (b"through", True)
    os.close(reader)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_leaves_nothing_or_only_until_the_next_write(tmp_path, ending):
    (tmp_path / "out.csv").write_text("old")
    command = [sys.executable, "-c", INTERRUPTED, "write", str(ending.value)]
    assert subprocess.run(command, cwd=tmp_path).returncode == -ending
    assert (tmp_path / "out.csv").read_text() == "old"
    if ending == signal.SIGKILL:
        assert len(os.listdir(tmp_path)) == 2
        write(tmp_path / "out.csv", "new")
    assert os.listdir(tmp_path) == ["out.csv"]


def test_writers_in_one_folder_leave_each_other_alone(tmp_path):
    texts = [str(number) * 1_000 for number in range(100)]
    with replacing(tmp_path / "slow") as temporary, ThreadPoolExecutor(4) as pool:
        temporary.write_text("slow")
        list(pool.map(write, [tmp_path / "same"] * len(texts), texts))
    assert sorted(os.listdir(tmp_path)) == ["same", "slow"]
    assert (tmp_path / "slow").read_text() == "slow"
    assert (tmp_path / "same").read_text() in texts
