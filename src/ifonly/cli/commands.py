"""The commands. Each imports the library as it runs, so that `--help` is quick."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

import ifonly
from ifonly.cli import options
from ifonly.cli.terminal import progress_bars, running, say
from ifonly.disk import existing_file, writable_file
from ifonly.errors import InputError, require_choice

_CASES_ON_A_TERMINAL = 8
_ROWS_ON_A_TERMINAL = 20
_HINT = "Add -o results.csv to save them all."
# The outcome to ask for, and the columns that nobody can change.
_DEMOS = {
    "diabetes": ("slow", ["age", "sex"]),
    "german_credit": ("good", ["age", "personal_status", "foreign_worker", "credit_history"]),
    "pima": ("tested_negative", ["age", "preg", "pedi"]),
}

app = Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"ifonly {ifonly.__version__}")
        raise Exit


@app.callback()
def about(
    version: Annotated[
        bool, Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """The smallest change that gets a case a different decision, and how sure we can be."""


@app.command()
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
        explainer = _fit(table, target=target)
        say(f"Fixed columns: {', '.join(fixed)}.")
        cases = table[explainer.predict(table)["prediction"] != desired].head(5)
        with progress_bars():
            result = explainer.explain(cases, desired, rules={"fixed": fixed})
        print(f"\n{result}")
        say("Try your own table: ifonly explain TABLE --target COLUMN --desired LABEL")


@app.command()
def fit(
    table: Annotated[str, Argument(metavar="TABLE", help="A CSV, TSV, ARFF or Parquet file.")],
    target: options.Target,
    output: Annotated[Path, Option("--output", "-o", help="The model file.", metavar="MODEL")],
    task: options.Task = None,
    ignore: options.Ignore = None,
    categorical: options.Categorical = None,
    inference: options.Inference = None,
    hidden: options.Hidden = None,
    draws: options.Draws = None,
    threshold: options.Threshold = None,
    seed: options.Seed = 0,
) -> None:
    """Fit a Bayesian network to a table, and save it."""
    with running():
        _check_output(output, [table])
        keywords = options.fit_keywords(
            target=target,
            task=task,
            ignore=ignore,
            categorical=categorical,
            inference=inference,
            hidden=hidden,
            draws=draws,
        )
        _fit(table, threshold=options.threshold(threshold), seed=seed, **keywords).save(output)
        say(f"Saved {output}.")


@app.command()
def predict(
    model: Annotated[str, Argument(metavar="MODEL", help="A file from `ifonly fit`.")],
    table: Annotated[str, Argument(metavar="TABLE", help="The cases.")],
    threshold: options.Threshold = None,
    output: options.Output = None,
    json: options.Json = False,
) -> None:
    """Print each row's prediction and its uncertainty."""
    with running():
        from ifonly.report import export, text

        _check_export(output, [model, table])
        explainer = ifonly.load(model)
        cases = explainer._model.schema.open(table)
        predictions = explainer.predict(cases, threshold=options.threshold(threshold))
        if json:
            print(export.as_json(export.beside(cases.frame, predictions)))
        if output:
            export.write(export.beside(cases.frame, predictions), output)
            say(f"Saved {output}.")
        elif not json:
            shown = predictions.head(_ROWS_ON_A_TERMINAL) if sys.stdout.isatty() else predictions
            print(text.table(shown))
            if len(shown) < len(predictions):
                print(f"… and {len(predictions) - len(shown):,} more. {_HINT}")


@app.command()
def explain(
    files: Annotated[
        list[str],
        Argument(
            metavar="[MODEL] TABLE", help="A model file, unless --target is given, and the cases."
        ),
    ],
    desired: Annotated[str | None, Option(help="The class to reach.", metavar="LABEL")] = None,
    at_least: Annotated[
        list[str] | None, Option(help="For regression. OUTPUT=X for several.", metavar="X")
    ] = None,
    at_most: Annotated[list[str] | None, Option(help="Likewise.", metavar="Y")] = None,
    rules: Annotated[Path | None, Option(help="What may change, as TOML.", metavar="FILE")] = None,
    confidence: Annotated[
        str, Option(help="The share of draws that must agree, or none. auto is 0.9.", metavar="P")
    ] = "auto",
    norm: Annotated[
        str, Option(help="l1 for few changes, l2 for small ones.", metavar="l1|l2")
    ] = "l1",
    threshold: options.Threshold = None,
    time_limit: Annotated[float | None, Option(help="For the search.", metavar="SECONDS")] = None,
    seed: options.Seed = 0,
    output: options.Output = None,
    json: options.Json = False,
    target: options.Target = None,
    task: options.Task = None,
    ignore: options.Ignore = None,
    categorical: options.Categorical = None,
    inference: options.Inference = None,
    hidden: options.Hidden = None,
    draws: options.Draws = None,
) -> None:
    """Find what each case should change. With --target, fit the table first."""
    with running():
        from ifonly.cli.preflight import check_request
        from ifonly.report import export, text
        from ifonly.tables.frames import as_table

        fitting = options.fit_keywords(
            target=target,
            task=task,
            ignore=ignore,
            categorical=categorical,
            inference=inference,
            hidden=hidden,
            draws=draws,
        )
        if (len(files), bool(target)) not in ((1, True), (2, False)) or (fitting and not target):
            raise InputError(
                "Give either MODEL and TABLE, or TABLE with --target and any options for fitting."
            )
        _check_export(output, files)
        request = {
            "desired": options.desired(desired, at_least or [], at_most or []),
            "confidence": options.confidence(confidence),
            "rules": rules,
            "norm": norm,
            "threshold": options.threshold(threshold),
            "time_limit": time_limit,
        }
        if target:
            table = as_table(files[0])
            check_request(table, fitting, **request)
            explainer = _fit(table, seed=seed, **fitting)
        else:
            explainer = ifonly.load(files[0])
            for warning in explainer.diagnostics["warnings"]:
                say(f"Warning: {warning}")
        with progress_bars():
            result = explainer.explain(files[-1], seed=seed, **request)
        if output:
            result.save(output)
        if json:
            print(export.as_json(result._joined()))
        elif output:
            print(text.counts(result._summary))
        else:
            print(result._text(_CASES_ON_A_TERMINAL if sys.stdout.isatty() else None, _HINT))
        if output:
            say(f"Saved {output}.")


def _fit(table: Any, **keywords: Any) -> "ifonly.Explainer":
    from ifonly.report import text

    with progress_bars():
        explainer = ifonly.fit(table, **keywords)
    for line in text.model(explainer.diagnostics):
        say(line)
    return explainer


def _check_output(output: Path, inputs: list[str]) -> None:
    file = writable_file(output)
    if file.exists() and any(file.samefile(existing_file(name)) for name in inputs):
        raise InputError(f"{output} is also an input, and would be lost; choose another name.")


def _check_export(output: Path | None, inputs: list[str]) -> None:
    from ifonly.report.export import check_destination

    if output:
        check_destination(output)
        _check_output(output, inputs)
