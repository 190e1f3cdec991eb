"""Tables 1 to 3 and Figures 1 and 2 of paper A."""

import pandas as pd

from studies import intervals
from studies.paper_a import digits, page, searching
from studies.paper_a.models import QUICK, Plan
from studies.steps import read_arguments, write_results

DEFAULT = "ifonly's default"
COMPARED = ["valid", "lof", "implausibility", "robustness", "cost", "survival"]
SQUARED = ["implausibility_squared", "robustness_squared", "cost_squared"]
PAIRS = [("BNN", "MLP"), ("BNN", "Ensemble"), ("BNN (NUTS)", "BNN"), (DEFAULT, "BNN")]


def cases_of(run):
    """A line for each test case, model and search."""
    parts = []
    for search in ("gradient", "saliency"):
        titles = [title for title in run.titles if search == "gradient" or title != "MLP"]
        parts += [
            searching.published(run, title, search).assign(search=search, model=title)
            for title in titles
        ]
        parts += [
            searching.default(run).assign(search=search, model=DEFAULT, picked_by=metric)
            for metric in (searching.PICKED_BY if search == "gradient" else ["lof"])
        ]
    return pd.concat(parts).assign(data=run.name, seed=run.seed)


def models_of(run):
    def line(title):
        model, (inputs, labels) = run.model(title), run.parts["test"]
        sampler = model.diagnostics["sampler"]
        return {
            "model": title,
            "accuracy": (model.predict(inputs)["prediction"] == labels).mean(),
            "inference": sampler["inference"],
            "rhat": sampler.get("rhat", float("nan")),
        }

    lines = [
        run.steps.frame(f"{run}-{title}-accuracy", lambda t=title: pd.DataFrame([line(t)]))
        for title in run.titles
    ]
    return pd.concat(lines).assign(data=run.name, seed=run.seed)


def paired(cases):
    """One model's figure less another's, on the cases where both have it."""
    indexed = cases.set_index(["model", "search", "data", "seed", "case"])[COMPARED]
    differences = [
        (indexed.loc[one] - indexed.loc[other])
        .dropna(how="all")
        .reset_index()
        .assign(pair=f"{one} less {other}")
        for one, other in PAIRS
        if {one, other} <= set(cases["model"])
    ]
    return intervals.means(pd.concat(differences), ["search", "pair", "data"], COMPARED)


def main():
    quick, steps, folder = read_arguments("paper_a", __doc__)
    runs = (QUICK if quick else Plan()).runs(steps)
    cases = pd.concat(map(cases_of, runs), ignore_index=True)
    by_lof = cases[cases["picked_by"] == "lof"]
    keys = ["search", "picked_by", "data", "model"]
    [mnist] = [run for run in runs if run.vectors.images]
    tables = {
        "models": pd.concat(map(models_of, runs)),
        "settings": cases[[*keys, "seed", "setting"]].drop_duplicates().query("setting != ''"),
        "metrics": intervals.means(cases, keys, COMPARED + SQUARED),
        "paired": paired(by_lof),
        "pictures": steps.frame("pictures", lambda: digits.pictures(mnist)),
    }
    write_results(folder, tables, page)


if __name__ == "__main__":
    main()
