"""Splits, a store of fitted models so that an interrupted run resumes, and the docs' tables."""

import ast
import hashlib
import json
from functools import cache
from pathlib import Path
from time import perf_counter

import numpy as np
from sklearn.model_selection import train_test_split

import ifonly

DATA_SETS = ("pima", "german_credit", "breast_cancer", "spambase")
FIVE_TABLES = (*DATA_SETS, "adult_8")
TITLES = {
    "pima": "Pima",
    "german_credit": "German credit",
    "breast_cancer": "Breast cancer",
    "spambase": "Spambase",
    "adult_8": "Adult 8",
    "adult_4000": "Adult",
}
PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
_table = {}


@cache
def split(name, seed):
    """Stratified 80/20 frames, and the target's name."""
    table = ifonly.datasets.load(name)
    target = table.columns[-1]
    train, test = train_test_split(table, test_size=0.2, random_state=seed, stratify=table[target])
    return train, test, target


def digits(name):
    """MNIST as images and labels."""
    table = ifonly.datasets.load(name)
    return table.drop(columns="digit").to_numpy().reshape(-1, 28, 28), table["digit"].to_numpy()


@cache
def version(*patterns):
    """A digest of the source files that match, comments and diagnostics aside."""
    source = Path(ifonly.__file__).parent
    files = [file for pattern in patterns for file in sorted(source.glob(pattern))]
    code = [ast.dump(ast.parse(f.read_text("utf-8"))) for f in files if f.stem != "diagnostics"]
    return hashlib.sha256(str(code).encode()).hexdigest()[:12]


def kept(name):
    """Where to keep a result. It changes with the code that fits models."""
    folder = (
        Path(__file__).parent
        / ".models"
        / version("draws/neural/inference/*.py", "draws/neural/network.py", "model/inference.py")
    )
    folder.mkdir(parents=True, exist_ok=True)
    return folder / name


def remembered(name, compute):
    """What `compute` returns, which must be JSON, from an earlier run if there was one."""
    path = kept(f"{name}.json")
    if not path.exists():
        path.write_text(json.dumps(compute()))
    return json.loads(path.read_text())


def fitted(name, split_seed, seed):
    """The default model."""
    path = kept(f"{name}-{split_seed}-{seed}.ifonly")
    if not path.exists():
        if name == "mnist":
            ifonly.fit(*digits(name), seed=seed).save(path)
        else:
            train, _, target = split(name, split_seed)
            ifonly.fit(train, target, seed=seed).save(path)
    return ifonly.load(path)


def scores(probabilities, truth):
    """Accuracy and log-loss."""
    chosen = probabilities[np.arange(len(truth)), truth]
    return (probabilities.argmax(axis=1) == truth).mean(), -np.log(chosen.clip(1e-15)).mean()


def interval(values, *, signed=False):
    """The mean of a series, with a 95% bootstrap interval."""
    values, style = values.dropna().to_numpy(), "+.2f" if signed else ".2f"
    if len(values) < 3:
        return "too few"
    means = np.random.default_rng(0).choice(values, (2000, len(values))).mean(axis=1)
    low, high = np.percentile(means, [2.5, 97.5])
    return f"{values.mean():{style}} ({low:{style}}{' to ' if signed else '-'}{high:{style}})"


def timed(function, *arguments, **options):
    start = perf_counter()
    result = function(*arguments, **options)
    return result, perf_counter() - start


def start_table(name, *header):
    """Its rows are printed, and replace those from `<!-- name -->` to `<!-- end -->` in the docs.

    Without a name they are only printed.
    """
    print()
    _table.update(name=name, text="")
    add_row(*header)
    add_row(*["---"] * len(header))


def add_row(*cells):
    texts = [f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells]
    line = f"| {' | '.join(TITLES.get(text, text) for text in texts)} |\n"
    print(line, end="", flush=True)
    _table["text"] += line
    if _table["name"]:
        before, mark, rest = PAGE.read_text("utf-8").partition(f"<!-- {_table['name']} -->\n")
        PAGE.write_text(
            before + mark + _table["text"] + rest[rest.index("<!-- end -->") :], "utf-8"
        )
