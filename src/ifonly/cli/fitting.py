"""The commands that start from a training table."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import ifonly
from ifonly.cli import options
from ifonly.cli.imports import imported
from ifonly.cli.preflight import check_export, check_output
from ifonly.cli.terminal import deliver, progress_bars, running, say
from ifonly.errors import require_choice

# The outcome to ask for, and the columns that nobody can change.
_DEMOS = {
    "diabetes": ("slow", ["age", "sex"]),
    "german_credit": ("good", ["age", "personal_status", "foreign_worker", "credit_history"]),
    "pima": ("tested_negative", ["age", "preg", "pedi"]),
}


def demo(
    name: Annotated[str, Argument(metavar="[NAME]", help=", ".join(_DEMOS))] = "diabetes",
) -> None:
    """Fit a public data set and explain some of its cases. The default needs no network."""
    with running():
        require_choice("The demo", name, _DEMOS)
        desired, fixed = _DEMOS[name]
        table = ifonly.datasets.load(name)
        target = table.columns[-1]
        say(f"Fitting {len(table):,} rows of {name}, to ask: what would make {target} {desired}?")
        explainer = fit_aloud(table, target=target)
        say(f"Fixed columns: {', '.join(fixed)}.")
        cases = table[explainer.predict(table)["prediction"] != desired].head(5)
        with progress_bars():
            result = explainer.explain(cases, desired, rules={"fixed": fixed})
        print(f"\n{result}")
        say("Try your own table: ifonly explain TABLE --target COLUMN --desired LABEL")


def fit(
    table: options.Training,
    target: options.Target,
    output: Annotated[Path, Option("--output", "-o", help="The model file.", metavar="MODEL")],
    task: options.Task = None,
    ignore: options.Ignore = None,
    categorical: options.Categorical = None,
    inference: options.Inference = None,
    hidden: options.Hidden = None,
    draws: options.Draws = None,
    adversarial: options.Adversarial = None,
    model: options.Model = None,
    threshold: options.Threshold = None,
    rows: Annotated[bool, Option(help="Keep a sample of training rows, for plausibility.")] = True,
    seed: options.Seed = 0,
) -> None:
    """Fit a model to a table, and save it."""
    with running():
        check_output(output, [table])
        keywords = options.fit_keywords(
            target=target,
            task=task,
            ignore=ignore,
            categorical=categorical,
            inference=inference,
            hidden=hidden,
            draws=draws,
            adversarial=adversarial,
        )
        own = imported("--model", model)
        explainer = fit_aloud(
            table, model=own, threshold=options.threshold(threshold), seed=seed, **keywords
        )
        explainer.save(output, rows=rows)
        say(f"Saved {output}.")


def compare(
    table: options.Training,
    target: options.Target,
    ignore: options.Ignore = None,
    categorical: options.Categorical = None,
    hidden: options.Hidden = None,
    cases: Annotated[int, Option(help="Test rows to explain.", metavar="N")] = 50,
    seed: options.Seed = 0,
    output: options.Output = None,
    json: options.Json = False,
) -> None:
    """Set an MLP, an ensemble, dropout and a Bayesian network side by side."""
    with running():
        from ifonly.report import text

        check_export(output, [table])
        keywords = options.fit_keywords(
            target=target, ignore=ignore, categorical=categorical, hidden=hidden
        )
        with progress_bars():
            frame = ifonly.compare(table, cases=cases, seed=seed, **keywords)
        deliver(frame, output, json, text.comparison(frame))


def fit_aloud(table: Any, **keywords: Any) -> "ifonly.Explainer":
    from ifonly.report import text

    with progress_bars():
        explainer = ifonly.fit(table, **keywords)
    for line in text.model(explainer.diagnostics):
        say(line)
    return explainer
