"""How many cases are answered, whether answers hold, and whether confidence means what it says.

Each of three seeds explains up to 150 test rows, toward each row's other class. Its answers
are put to the 384 draws of the other two seeds.
"""

import numpy as np
from common import DATA_SETS, add_row, fitted, split, start_table

LEVELS = (0.7, 0.8, 0.9, 0.95)
SEEDS = range(3)
CASES = 150


def measure(explainer, others, cases, level):
    desired = 1 - explainer.predict_draws(cases).mean(axis=0).argmax(axis=1)
    result = explainer.explain(cases, confidence=level, plausible=False)
    found = (result.summary["status"] == "found").to_numpy()
    rows, desired = result.counterfactuals, desired[found]
    fresh = explainer.predict(rows)
    wrong = fresh["prediction"].to_numpy() != np.array(explainer.classes, dtype=object)[desired]
    failures = (wrong | (fresh["confidence"] < level)).sum()
    votes = np.concatenate([other.predict_draws(rows) for other in others]).argmax(axis=2)
    gap = result.summary["confidence"][found].mean() - (votes == desired).mean()
    return found.mean(), failures, gap


def main():
    start_table(
        "confidence",
        "",
        "Found at 0.9",
        "Fail a fresh check",
        *(f"Gap at {level}" for level in LEVELS),
    )
    for name in DATA_SETS:
        cases = split(name, 0)[1].head(CASES)
        models = [fitted(name, 0, seed) for seed in SEEDS]
        results = np.array(
            [
                [
                    measure(model, [m for m in models if m is not model], cases, level)
                    for model in models
                ]
                for level in LEVELS
            ]
        )
        found, failures, gaps = results.transpose(2, 0, 1)
        gaps = (f"{gap:+.3f}" for gap in gaps.mean(axis=1))
        add_row(name, f"{found[LEVELS.index(0.9)].mean():.1%}", int(failures.sum()), *gaps)


if __name__ == "__main__":
    main()
