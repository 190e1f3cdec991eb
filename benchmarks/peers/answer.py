"""One tool's answers for one setting, and its times. Runs in that tool's own environment.

Each `with_*.py` has a `prepare`, which gives a function from a frame of cases to their answers.
"""

import json
import pickle
import signal
import sys
import time
import warnings
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd

# Processor time for one case. Under narrow ranges DiCE's genetic search may never end.
SECONDS = 15


class OutOfTime(BaseException):
    """Not an `Exception`, which a peer might catch."""


def out_of_time(*_):
    raise OutOfTime


def main(tool, folder, started):
    warnings.simplefilter("ignore")
    np.random.seed(0)
    signal.signal(signal.SIGVTALRM, out_of_time)
    setting = json.loads((folder / "setting.json").read_text())
    train, cases = (pd.DataFrame(setting[key]) for key in ("train", "cases"))
    model = pickle.loads((folder / "model.pickle").read_bytes())
    library, _, method = tool.partition(" ")
    module = import_module(f"with_{library.lower()}")
    answer = module.prepare(method, model, train, np.array(setting["outcome"]), folder)
    report = {"answers": [], "each": []}
    for row, ranges in enumerate(setting["ranges"]):
        case, start = cases.iloc[[row]].reset_index(drop=True), time.perf_counter()
        try:
            signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS * (library == "DiCE"))
            report["answers"].append(answer(case, ranges)[list(train)].iloc[0].tolist())
        except (Exception, OutOfTime) as error:
            report["answers"].append(f"{type(error).__name__}: {error}"[:100])
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        report["each"].append(time.perf_counter() - start)
        report.setdefault("cold", time.time() - started)
    if "batch" in setting and library != "DiCE":  # it loops over cases, and would take hours
        batch, report["batch"] = pd.DataFrame(setting["batch"]), []
        for _ in range(4):
            start = time.perf_counter()
            answer(batch, None)
            report["batch"].append((time.perf_counter() - start) / len(batch))
    (folder / f"{tool}.json").write_text(json.dumps(report, default=lambda cell: cell.item()))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), float(sys.argv[3]))
