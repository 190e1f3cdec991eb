"""Answers from everything that ifonly is compared with, each as a dict of rows by case."""

import json
import os
import pickle
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn
from common import kept
from deployed import SETTINGS, tables

HERE = Path(__file__).parent
RANDOM_ROWS = 8_000


@cache
def peers_python():
    """The peers ask for old versions of pandas and NumPy, which are slow to resolve."""
    folder = HERE / ".peers"
    python = folder / "bin" / "python"
    if not (folder / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        needs = [
            "pandas<3",
            f"scikit-learn=={sklearn.__version__}",
            "torch==2.13.0",
            "raiutils",
            "jsonschema",
            "tqdm",
        ]
        for packages in (needs, ["--no-deps", "dice-ml==0.11", "NICEx==0.2.3"]):
            subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
        (folder / "installed").touch()
    return python


def peers(setting):
    return ["DiCE random", "DiCE genetic", *["DiCE gradient"] * (setting.kind == "MLP"), "NICE"]


def from_peer(setting, peer):
    folder = kept(str(setting))
    if not (folder / f"{peer}.json").exists():
        folder.mkdir(exist_ok=True)
        given = {
            "train": setting.train.to_dict("list"),
            "outcome": tables(setting.name)[2].tolist(),
            "cases": setting.cases.to_dict("list"),
            "ranges": [
                setting.ranges(case) if setting.ruled else None
                for _, case in setting.cases.iterrows()
            ],
        }
        (folder / "setting.json").write_text(json.dumps(given))
        (folder / "model.pickle").write_bytes(pickle.dumps(setting.model))
        with (folder / f"{peer}.log").open("w") as log:
            command = [peers_python(), HERE / "peers" / "answer.py", peer, folder]
            subprocess.run(
                command,
                env=os.environ | {"OMP_NUM_THREADS": "1"},
                stdout=log,
                stderr=log,
                check=True,
            )
    answers = json.loads((folder / f"{peer}.json").read_text())
    return {case: row for case, row in enumerate(answers) if isinstance(row, list)}


def from_random_rows(setting):
    """Each changes a random number of the columns that may change, to uniform legal values."""
    random = np.random.default_rng(0)

    def rows(case):
        frame, share = (
            pd.DataFrame(case.to_dict(), range(RANDOM_ROWS)),
            random.random(RANDOM_ROWS),
        )
        for name, legal in setting.ranges(case).items():
            if isinstance(legal[0], str):
                values = random.choice(legal, RANDOM_ROWS)
            else:
                values = random.uniform(*legal, RANDOM_ROWS)
                decimals = next(
                    d
                    for d in range(9)
                    if np.allclose(setting.train[name].round(d), setting.train[name], rtol=0)
                )
                values = values.round(decimals)
            frame[name] = np.where(random.random(RANDOM_ROWS) < share, values, case[name])
        return frame

    return _cheapest(setting, rows)


def from_real_rows(setting):
    real = setting.train[tables(setting.name)[2] == 1]
    return _cheapest(setting, lambda _: real)


def _cheapest(setting, candidates):
    answers = {}
    for number, case in setting.cases.iterrows():
        rows = candidates(case)
        usable, cost = setting.measure(case, rows)
        if usable.any():
            answers[number] = rows.iloc[np.where(usable, cost, np.inf).argmin()].tolist()
    return answers


if __name__ == "__main__":  # only the peers, which take longest
    for each in SETTINGS:
        for name in peers(each):
            print(each, name, len(from_peer(each, name)), flush=True)
