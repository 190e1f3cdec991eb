"""The papers' methods with no arguments, on every kind of model."""

import warnings

from common import FIVE_TABLES, add_row, fitted, split, start_table

import ifonly
from ifonly import methods

CASES = 50
METHODS = (methods.Gradient(), methods.Saliency(), methods.Wachter())


def shares(explainer, method, cases):
    valid = methods.unverified(explainer, method, cases).groupby("ifonly_row")["ifonly_valid"].any()
    found = explainer.explain(cases, method=method).summary["status"] == "found"
    return f"{valid.mean():.0%} / {found.mean():.0%}"


def main():
    warnings.simplefilter("ignore", ifonly.IfonlyWarning)
    start_table("published", "Valid / found", *(type(method).__name__ for method in METHODS))
    for name in FIVE_TABLES:
        cases = split(name, 0)[1].head(CASES)
        add_row(name, *(shares(fitted(name, 0, 0), method, cases) for method in METHODS))
    train, test, target = split("german_credit", 0)
    for inference in ("mlp", "ensemble", "dropout", "variational"):
        explainer = ifonly.fit(train, target, inference=inference)
        add_row(
            f"german_credit, `{inference}`",
            *(shares(explainer, m, test.head(CASES)) for m in METHODS),
        )


if __name__ == "__main__":
    main()
