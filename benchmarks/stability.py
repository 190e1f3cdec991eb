"""The robustness ratio of the default search, beside tuned Algorithm 1 at the same norm and cost."""

import warnings

import numpy as np
import pandas as pd
from common import FIVE_TABLES, fitted, interval, print_header, print_row, split

import ifonly
from ifonly import methods, metrics

CASES = 50
LONGEST_PATH = 300


def vectors(rows, train):
    """Min-max scaled numbers and one-hot categories."""
    numbers = train.select_dtypes("number")
    scaled = (rows[list(numbers)].astype(float) - numbers.min()) / (numbers.max() - numbers.min())
    levels = [
        rows[name] == level
        for name in train
        if name not in numbers
        for level in train[name].unique()
    ]
    return np.column_stack([scaled, *levels]).astype(float)


def compare(name, p):
    train, test, target = split(name, 0)
    explainer, train = fitted(name, 0, 0), train.drop(columns=target)
    cases, validation = (
        test[list(train)].iloc[at : at + CASES].reset_index(drop=True) for at in (0, CASES)
    )
    numbers = train.select_dtypes("number")
    moved = metrics.nearby(cases[list(numbers)], numbers).clip(numbers.min(), numbers.max())
    near = cases.assign(**dict(zip(numbers, moved.T, strict=True)))
    first, second = explainer.classes
    desired = np.where(explainer.predict(cases)["prediction"] == first, second, first)
    originals = vectors(cases, train)

    def ours(table):
        result = explainer.explain(table, desired, norm=f"l{p}")
        return np.where(
            (result.summary[["status"]] == "found"), vectors(result.to_frame(), train), np.nan
        )

    own = ours(cases)
    costs = metrics.cost(originals, own, p=p, each=True)
    own_ratios = metrics.robustness_ratio(originals, own, ours(near), p=p, each=True)

    # The step and λ come from the tuner, and the number of iterations from the cost to be matched.
    tuned = methods.tune(explainer, methods.Gradient(p=p), validation).best
    method = methods.Gradient(
        p=p, step=tuned.step / 3, distance_weight=tuned.distance_weight, iterations=LONGEST_PATH
    )
    paths = []
    for table in (cases, near):
        frame = methods.unverified(explainer, method, table, desired, path=True)
        paths.append(
            (
                vectors(frame, train).reshape(CASES, LONGEST_PATH + 1, -1),
                frame["ifonly_valid"].to_numpy().reshape(CASES, -1),
            )
        )
    along = np.linalg.norm(paths[0][0] - originals[:, None], p, axis=2)

    def algorithm_1(steps):
        at = np.arange(CASES), steps
        ends = [np.where(valid[at][:, None], points[at], np.nan) for points, valid in paths]
        ratios = metrics.robustness_ratio(originals, *ends, p=p, each=True)
        both = ~np.isnan(ratios + own_ratios)
        cost = along[at][both].mean() / costs[both].mean()
        return (
            both.sum(),
            f"{cost:.2f}",
            f"{own_ratios[both].mean():.2f}",
            f"{ratios[both].mean():.2f}",
            interval(pd.Series(own_ratios - ratios), signed=True),
        )

    each_case = algorithm_1(np.abs(along - np.nan_to_num(costs)[:, None]).argmin(axis=1))
    on_average = algorithm_1(np.abs(along.mean(axis=0) - np.nanmean(costs)).argmin())
    return f"{np.nanmean(own_ratios):.2f}", *each_case, *on_average


def main():
    warnings.simplefilter("ignore", ifonly.IfonlyWarning)
    part = "Pairs", "Its cost over ours", "Ours", "Its", "Difference"
    print_header(
        "",
        "Norm",
        "Ours, all cases",
        *(f"Each case's cost: {c}" for c in part),
        *(f"Mean cost: {c}" for c in part),
    )
    for name in FIVE_TABLES:
        for p in (1, 2):
            print_row(name, f"l{p}", *compare(name, p))


if __name__ == "__main__":
    main()
