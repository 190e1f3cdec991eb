"""The commands that take a model and its cases."""

import sys
from typing import Annotated

from typer import Argument, Option

import ifonly
from ifonly.cli import options
from ifonly.cli.fitting import fit_aloud
from ifonly.cli.imports import imported
from ifonly.cli.preflight import check_export, check_request
from ifonly.cli.terminal import HINT, ROWS_ON_A_TERMINAL, deliver, progress_bars, running, say
from ifonly.errors import InputError

_CASES_ON_A_TERMINAL = 8


def predict(
    file: options.ModelFile,
    table: Annotated[str, Argument(metavar="TABLE", help="The cases.")],
    threshold: options.Threshold = None,
    model: options.Model = None,
    network: options.Network = None,
    output: options.Output = None,
    json: options.Json = False,
) -> None:
    """Print each row's prediction and its uncertainty."""
    with running():
        from ifonly.report import export, text

        check_export(output, [file, table])
        explainer = load_aloud(file, model, network)
        cases = explainer._model.schema.open(table)
        predictions = explainer.predict(cases, threshold=options.threshold(threshold))
        shown = ""
        if not (output or json):
            limit = ROWS_ON_A_TERMINAL if sys.stdout.isatty() else len(predictions)
            shown = text.table(predictions.head(limit))
            if limit < len(predictions):
                shown += f"\n… and {len(predictions) - limit:,} more. {HINT}"
        deliver(export.beside(cases.frame, predictions), output, json, shown)


def explain(
    files: Annotated[
        list[str],
        Argument(
            metavar="[MODEL] TABLE", help="A model file, unless --target is given, and the cases."
        ),
    ],
    desired: options.Desired = None,
    at_least: options.AtLeast = None,
    at_most: options.AtMost = None,
    rules: options.Rules = None,
    confidence: options.Confidence = "auto",
    count: Annotated[int, Option(help="Answers for each case, at most.", metavar="N")] = 1,
    norm: Annotated[
        str, Option(help="l1 for few changes, l2 for small ones.", metavar="l1|l2")
    ] = "l1",
    plausible: options.Plausible = "true",
    no_plausible: options.NoPlausible = False,
    model: options.Model = None,
    network: options.Network = None,
    challengers: Annotated[
        list[str] | None,
        Option(
            "--challengers",
            help="A model, or a list, that must accept too. Repeatable.",
            metavar="MODULE:NAME",
        ),
    ] = None,
    method: Annotated[
        str, Option(help="auto, gradient, saliency or wachter.", metavar="NAME")
    ] = "auto",
    by: Annotated[str | None, Option(help="Compare groups of cases.", metavar="COLUMN")] = None,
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
    adversarial: options.Adversarial = None,
) -> None:
    """Find what each case should change. With --target, fit the table first."""
    with running():
        from ifonly.asking import as_models
        from ifonly.report import text
        from ifonly.tables.frames import as_table

        fitting = options.fit_keywords(
            target=target,
            task=task,
            ignore=ignore,
            categorical=categorical,
            inference=inference,
            hidden=hidden,
            draws=draws,
            adversarial=adversarial,
        )
        saved = len(files) == 2 and not fitting
        if not saved and not (len(files) == 1 and target and not network):
            raise InputError(
                "Give either MODEL and TABLE, or TABLE with --target and any options for fitting."
            )
        check_export(output, files)
        request = {
            "desired": options.desired(desired, at_least or [], at_most or []),
            "confidence": options.confidence(confidence),
            "rules": rules,
            "count": count,
            "norm": norm,
            "plausible": options.plausible(plausible, no_plausible),
            "challengers": [
                m for name in challengers or () for m in as_models(imported("--challengers", name))
            ],
            "method": options.method(method),
            "threshold": options.threshold(threshold),
            "time_limit": time_limit,
        }
        if saved:
            explainer = load_aloud(files[0], model, network)
        else:
            table = as_table(files[0])
            check_request(table, fitting, request)
            if by:
                table.position(by)
            own = imported("--model", model)
            explainer = fit_aloud(
                table, model=own, threshold=request["threshold"], seed=seed, **fitting
            )
        cases = explainer._model.schema.open(files[-1])
        if by:
            cases.position(by)
        with progress_bars():
            result = explainer.explain(cases, seed=seed, **request)
        limit = _CASES_ON_A_TERMINAL if sys.stdout.isatty() else None
        shown = text.counts(result._summary) if output or json else result._text(limit, HINT)
        deliver(result._joined(), output, json, shown)
        if by:
            across = text.across_cases(result.leans_on(), result.by(by))
            print(f"\n{across}", file=sys.stderr if json else sys.stdout)


def load_aloud(file: str, model: str | None, network: str | None) -> "ifonly.Explainer":
    explainer = ifonly.load(
        file, model=imported("--model", model), network=imported("--network", network)
    )
    for warning in explainer.diagnostics["warnings"]:
        say(f"Warning: {warning}")
    return explainer
