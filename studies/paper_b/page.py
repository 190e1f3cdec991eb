"""The tables and the picture of paper B's page."""

import numpy as np
from matplotlib.figure import Figure

from studies.pages import with_interval

PAPER, FILE = "paper_b", "paper-b.md"
_TITLES = {"breast_cancer": "Breast cancer", "pima": "Pima", "adult_8": "Adult 8", "ktas": "KTAS"}
# What the paper prints, in that order. Its trauma registry is in the place of KTAS.
_PRINTED = {
    3: (
        "0.036 → 0.048 (1.32)",
        "0.086 → 0.081 (0.94)",
        "0.067 → 0.130 (1.96)",
        "0.069 → 0.168 (2.44)",
    ),
    4: ("0.902, 0.947, 0.963", "0.637, 0.609, 0.674", "0.913, 0.854, 0.969", "0.902, 0.947, 0.999"),
    5: ("0.037 → 0.851 (23)", "0.002 → 0.005 (2.7)", "0.118 → 3.65 (31)", "0.109 → 19.2 (177)"),
}
_CORRELATIONS = {
    "real_error": ("Real rows' error", 0.933),
    "error": ("Counterfactuals' error", 0.871),
    "ratio": ("Their ratio", 0.852),
}


def tables(results):
    spreads, errors = results["uncertainty"], results["reconstruction"]
    by_dropout = spreads.query("judge == 'dropout' and part == 'training'")
    rises = by_dropout.query("source == 'Wachter'").set_index("data")["variance_ratio"]
    own_errors = errors.query("source == 'Wachter'").set_index("data")
    survival = by_dropout.set_index(["data", "source"])["survival"]

    def table(frame, cells, printed=None):
        def row(line):
            data, source = line["data"], line["source"]
            theirs = _PRINTED[printed][_place(data)] if printed and source == "Wachter" else ""
            extra = {"The paper": theirs, "Survival": f"{survival[data, source]:.2f}"}
            return (
                {"Data": _TITLES[data], "Source": source} | cells(line) | (extra if printed else {})
            )

        lines = frame.to_dict("records")
        return list(map(row, sorted(lines, key=lambda line: _place(line["data"]))))

    def rise(line):
        return {
            "Variance": f"{line['real_variance']:.4f} → {line['variance']:.4f}",
            "Ratio": with_interval(line, "variance_ratio"),
            "Over the control": with_interval(line, "over_control"),
        }

    def with_deviation(line):
        return rise(line) | {"Deviation": f"{line['real_deviation']:.3f} → {line['deviation']:.3f}"}

    def scores(line):
        plain = {name: f"{line[name.lower()]:.2f}" for name in ("Accuracy", "Precision", "Recall")}
        return plain | {"F1": with_interval(line, "f1"), "AUC": with_interval(line, "auc")}

    def reconstruction(line):
        return {
            "Error": f"{line['real_error']:.3f} → {line['error']:.3f}",
            "Ratio": with_interval(line, "ratio", ".1f"),
            "Correlation": with_interval(line, "correlation"),
        }

    return {
        "table 3": table(by_dropout.query("source != 'DiCE'"), with_deviation, 3),
        "test rows": table(spreads.query("judge == 'dropout' and part == 'test'"), rise),
        "DiCE": table(
            results["first_repeat"].query("source in ('Wachter', 'DiCE')"),
            lambda line: (
                {"Valid": str(line["counterfactuals"])}
                | rise(line)
                | {"Survival": with_interval(line, "survival")}
            ),
        ),
        "table 4": table(results["svm"], scores, 4),
        "table 5": table(errors, reconstruction, 5),
        "table 6": [
            {
                "Against the rise in variance": title,
                "Ours": f"{np.corrcoef(own_errors[key], rises[own_errors.index])[0, 1]:.2f}",
                "The paper": str(theirs),
            }
            for key, (title, theirs) in _CORRELATIONS.items()
        ],
        "posterior": table(
            spreads.query("judge == 'BNN' and part == 'training' and source != 'DiCE'"), rise
        ),
        "rankings": table(
            results["rankings"].query("source != 'DiCE'"),
            lambda line: {"Spearman": with_interval(line, "spearman")},
        ),
    }


def _place(data):
    return list(_TITLES).index(data)


def draw(results, folder):
    lines = results["uncertainty"].query("judge == 'dropout' and part == 'training'")
    lines = lines.query("source == 'Wachter'").set_index("data").loc[list(_TITLES)]
    figure = Figure(figsize=(7, 2.6), layout="constrained")
    axes, places = figure.subplots(), np.arange(len(lines))
    for shift, name, label, marker in (
        (-0.14, "variance_ratio", "over all real rows", "o"),
        (0.14, "over_control", "over real rows of\nthe same probability", "s"),
    ):
        ends = (lines[[f"{name}_low", f"{name}_high"]].T - lines[name]).abs()
        axes.errorbar(lines[name], places + shift, xerr=ends, fmt=marker, label=label)
    axes.axvline(1, color="grey", linestyle=":")
    axes.set(xlabel="The counterfactuals' dropout variance", xscale="log", ylim=(3.5, -0.5))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_yticks(places, list(_TITLES.values()))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(folder / "paper-b.png", dpi=100)
