"""A user's own Python object, named on the command line."""

import os
import sys
from contextlib import redirect_stdout
from pkgutil import resolve_name
from typing import Any

from ifonly.errors import InputError


def imported(option: str, name: str | None) -> Any:
    """As `python -m` would, this finds modules in the current folder too."""
    if name is None:
        return None
    module, _, attribute = name.partition(":")
    if not (module and attribute) or module.endswith(".py"):
        raise InputError(
            f"{option} takes package.module:name, such as scoring:model for `model` in scoring.py, "
            f"not {name!r}."
        )
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    try:
        with redirect_stdout(sys.stderr):  # standard output is for results
            return resolve_name(name)
    except Exception as error:
        raise InputError(
            f"{option} {name} cannot be imported ({type(error).__name__}: {error}); check the "
            "name, and that its module is installed or in the current folder."
        ) from error
