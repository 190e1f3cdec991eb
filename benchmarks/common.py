"""Splits, and a store of fitted models so that an interrupted run resumes."""

import hashlib
from functools import cache
from pathlib import Path
from time import perf_counter

from sklearn.model_selection import train_test_split

import ifonly

DATA_SETS = ("pima", "german_credit", "breast_cancer", "spambase")


@cache
def split(name, seed):
    """Stratified 80/20 frames, and the target's name."""
    table = ifonly.datasets.load(name)
    target = table.columns[-1]
    train, test = train_test_split(table, test_size=0.2, random_state=seed, stratify=table[target])
    return train, test, target


def fitted(name, split_seed, seed):
    """The default model. It is fitted again whenever the code that fits it has changed."""
    source = Path(ifonly.__file__).parent
    files = sorted(
        file for part in ("inference", "models") for file in (source / part).glob("*.py")
    )
    files.remove(source / "inference" / "diagnostics.py")
    version = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]
    path = Path(__file__).parent / ".models" / version / f"{name}-{split_seed}-{seed}.ifonly"
    if not path.exists():
        train, _, target = split(name, split_seed)
        path.parent.mkdir(parents=True, exist_ok=True)
        ifonly.fit(train, target, seed=seed).save(path)
    return ifonly.load(path)


def timed(function):
    start = perf_counter()
    result = function()
    return result, perf_counter() - start


def print_row(*cells):
    text = [f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells]
    print(f"| {' | '.join(text)} |", flush=True)


def print_header(*cells):
    print()
    print_row(*cells)
    print("|" + "---|" * len(cells))
