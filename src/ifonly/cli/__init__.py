"""The `ifonly` command."""

import gc
import os
import signal
import sys

from ifonly.cli.commands import app
from ifonly.cli.terminal import say


def main() -> None:
    gc.set_threshold(100_000)  # importing makes many objects and no garbage
    received: list[int] = []

    def interrupt(number: int, _: object) -> None:
        received.append(number)
        raise KeyboardInterrupt  # so that unfinished files are removed

    for each in signal.Signals:
        if each.name in ("SIGTERM", "SIGHUP") and signal.getsignal(each) == signal.SIG_DFL:
            signal.signal(each, interrupt)
    try:
        app(prog_name="ifonly")
    except SystemExit as stop:
        if received:  # whoever sent it expects the process to end by it
            signal.signal(received[0], signal.SIG_DFL)
            signal.raise_signal(received[0])
        if stop.code == 130:  # how Typer reports Ctrl-C
            say("Stopped.")
            sys.stderr.flush()
            # A normal exit would wait for the worker threads' current step, however long.
            os._exit(1)
        raise
