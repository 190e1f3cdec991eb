"""The search against `predict_draws`, and the whole command from a cold start."""

import os
import resource
import subprocess
import sys
import tempfile
from statistics import median

from common import fitted, print_header, print_row, timed

import ifonly
from ifonly.downloads import fetch


def main():
    file = fetch("german_credit/credit-g.arff")
    command = [
        sys.executable,
        "-m",
        "ifonly",
        "explain",
        file,
        "--target",
        "class",
        "--desired",
        "good",
    ]
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"XDG_CACHE_HOME": folder}
        _, seconds = timed(
            lambda: subprocess.run(command, env=environment, check=True, capture_output=True)
        )
    megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024

    explainer, cases = fitted("german_credit", 0, 0), ifonly.datasets.load("german_credit")
    explainer.explain(cases.head(3))
    print_header("1,000 German credit cases", "Searched", "Seconds", "Times `predict_draws`")
    for label, desired in {"Toward `good`": "good", "Each toward its other class": None}.items():
        ratios, times = [], []
        for _ in range(3):
            predicting = median(timed(lambda: explainer.predict_draws(cases))[1] for _ in range(7))
            result, explaining = timed(lambda desired=desired: explainer.explain(cases, desired))
            ratios.append(explaining / predicting)
            times.append(explaining)
        searched = (result.summary["status"] != "already").sum()
        print_row(label, searched, f"{median(times):.1f}", round(median(ratios)))
    print(f"\nThe whole command, with nothing cached: {seconds:.0f} s and {megabytes:.0f} MB.")


if __name__ == "__main__":
    main()
