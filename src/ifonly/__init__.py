"""The smallest change that gets a case a different decision, and how sure we can be."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ifonly.errors import IfonlyError, IfonlyWarning

if TYPE_CHECKING:
    from ifonly import datasets
    from ifonly.explainer import Explainer, fit, load
    from ifonly.results import Explanations
    from ifonly.rules.spec import Rules

__version__ = "0.1.0"
__all__ = [
    "Explainer",
    "Explanations",
    "IfonlyError",
    "IfonlyWarning",
    "Rules",
    "datasets",
    "fit",
    "load",
]

# Imported on first use, so that `ifonly --help` waits for neither JAX nor pandas.
_HOMES = {
    "Explainer": "explainer",
    "Explanations": "results",
    "Rules": "rules.spec",
    "fit": "explainer",
    "load": "explainer",
}


def __getattr__(name: str) -> Any:
    if name == "datasets":
        return import_module("ifonly.datasets")
    if name in _HOMES:
        return getattr(import_module(f"ifonly.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'ifonly' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
