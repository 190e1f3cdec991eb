"""An environment for each peer: they ask for old and clashing versions of their libraries."""

import subprocess
import sys
from functools import cache
from pathlib import Path

import lightgbm
import sklearn

# The same libraries as ours, so that they can open the models that they are to explain.
_COMMON = ["pandas<3", f"scikit-learn=={sklearn.__version__}", f"lightgbm=={lightgbm.__version__}"]
# One `pip install` for each list. Resolving DiCE's own dependencies takes many minutes.
_INSTALLS = {
    "DiCE": [
        [*_COMMON, "torch==2.13.0", "raiutils", "jsonschema", "tqdm"],
        ["--no-deps", "dice-ml==0.11"],
    ],
    "NICE": [_COMMON, ["--no-deps", "NICEx==0.2.3"]],
    "ReLax": [[*_COMMON, "jax-relax==0.2.9", "nbdev"]],  # it imports nbdev without asking for it
}


@cache
def python(peer):
    """Its interpreter. Raises `CalledProcessError` if the peer will not install."""
    folder = Path(__file__).parent / ".peers" / peer
    interpreter = folder / "bin" / "python"
    if not (folder / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        for packages in _INSTALLS[peer]:
            subprocess.run([interpreter, "-m", "pip", "install", "--quiet", *packages], check=True)
        (folder / "installed").touch()
    return interpreter


@cache
def source_of(commit):
    """A folder from which Python imports ifonly as it was at that commit."""
    folder = Path(__file__).parent / ".peers" / commit
    if not (folder / "src").exists():
        folder.mkdir(parents=True, exist_ok=True)
        files = subprocess.check_output(["git", "archive", commit, "src"], cwd=folder.parents[2])
        subprocess.run(["tar", "-x"], input=files, cwd=folder, check=True)
    return folder / "src"
