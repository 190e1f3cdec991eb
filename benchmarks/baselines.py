"""Answers from everything that ifonly is compared with, each as a dict of rows by case."""

import json
import os
import pickle
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

import environments
import numpy as np
import pandas as pd
from common import kept
from deployed import WITH_NETWORKS, WITH_REFITS, models, tables

RANDOM_ROWS = 8_000
RELEASE = "ee67f94"
CONFIDENCES = (0.6, 0.7, 0.8, 0.9, 0.95)


def peers(setting):
    return ["DiCE random", "DiCE genetic", *["DiCE gradient"] * (setting.kind == "MLP"), "NICE"]


def run(tool, setting, folder, cases, **more):
    """What `peers/answer.py` reports, from a process in the tool's own environment."""
    results, library = folder / f"{tool}.json", tool.split()[0]
    if not results.exists():
        python = sys.executable if library == "ifonly" else environments.python(library)
        given = {
            "train": setting.train.to_dict("list"),
            "outcome": tables(setting.name)[2].tolist(),
            "cases": cases.to_dict("list"),
            "ranges": [setting.ranges(c) if setting.ruled else None for _, c in cases.iterrows()],
        }
        folder.mkdir(exist_ok=True)
        (folder / "model.pickle").write_bytes(pickle.dumps(setting.model))
        (folder / "setting.json").write_text(json.dumps(given | more))
        script = Path(__file__).parent / "peers" / "answer.py"
        with (folder / f"{tool}.log").open("w") as log:
            command = [python, script, tool, folder, str(time.time())]
            subprocess.run(command, stdout=log, stderr=log, check=True)
    report = json.loads(results.read_text())
    rows = enumerate(report["answers"])
    return report | {"answers": {case: row for case, row in rows if isinstance(row, list)}}


def from_peer(setting, peer):
    return run(peer, setting, kept(str(setting)), setting.cases)["answers"]


def from_release(setting):
    """The last version that had only networks as draws: answers by confidence and plausibility."""
    folder, questions = kept(str(setting)), list(product((None, *CONFIDENCES), (False, True)))
    if not (folder / "released.json").exists():
        given = {
            "train": setting.train.to_dict("list"),
            "outcome": tables(setting.name)[2].tolist(),
            "cases": setting.cases.to_dict("list"),
            "rules": setting.rules,
            "questions": [{"confidence": c, "plausible": p} for c, p in questions],
        }
        folder.mkdir(exist_ok=True)
        (folder / "model.pickle").write_bytes(pickle.dumps(setting.model))
        (folder / "released-setting.json").write_text(json.dumps(given))
        script = Path(__file__).parent / "peers" / "released.py"
        model_file = kept(f"{setting.name}-{setting.kind}-{RELEASE}.ifonly")
        path = {"PYTHONPATH": str(environments.source_of(RELEASE))}
        subprocess.run(
            [sys.executable, script, folder, model_file], env=os.environ | path, check=True
        )
    answers = json.loads((folder / "released.json").read_text())
    return dict(zip(questions, map(dict, answers), strict=True))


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


def _ask_peers(setting):
    for name in peers(setting):
        print(setting, name, len(from_peer(setting, name)), flush=True)


# Only the peers, which take longest. Their answers are not timed, and their limit is of processor
# time, so two settings run at once, with one thread each.
if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"
    for library in ("DiCE", "NICE"):
        environments.python(library)
    settings = WITH_REFITS + WITH_NETWORKS
    for setting in settings:
        models(setting.name, setting.kind)  # or two threads would fit the same ones
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(_ask_peers, settings))
