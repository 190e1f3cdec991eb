"""The `ifonly` command."""

import gc
import os
import sys

from ifonly.cli.commands import app
from ifonly.cli.terminal import say


def main() -> None:
    gc.set_threshold(100_000)  # importing makes many objects and no garbage
    try:
        app(prog_name="ifonly")
    except SystemExit as stop:
        if stop.code == 130:  # how Typer reports Ctrl-C
            say("Stopped.")
            sys.stderr.flush()
            # A normal exit would wait for the worker threads' current step, however long.
            os._exit(1)
        raise
