"""The commands that take a model and its cases."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ifonly.cli import bulk, options
from ifonly.cli.fit import fit_aloud
from ifonly.cli.imports import load_aloud
from ifonly.cli.preflight import check_export, check_request
from ifonly.cli.terminal import HINT, ROWS_ON_A_TERMINAL, deliver, progress_bars, running, say
from ifonly.errors import InputError

if TYPE_CHECKING:
    from ifonly.explain.request import Request
    from ifonly.model.fitted import Fitted

_CASES_ON_A_TERMINAL = 8


@options.with_groups
def predict(
    file: options.ModelFile,
    table: Annotated[str, Argument(metavar="TABLE", help="The cases.")],
    *,
    threshold: options.Threshold = None,
    own: options.Own,
    output: options.Output = None,
    json: options.Json = False,
    reading: options.Reading,
) -> None:
    """Print each row's prediction and its uncertainty."""
    with running():
        from ifonly.explain.question import threshold_for
        from ifonly.report import export, text

        check_export(output, [file, table, own.file])
        fitted = load_aloud(file, own.keywords())
        cases = fitted.read(reading.file(table))
        predictions = fitted.predictions(cases, threshold_for(fitted, options.threshold(threshold)))
        shown = ""
        if not (output or json):
            limit = ROWS_ON_A_TERMINAL if sys.stdout.isatty() else len(predictions)
            shown = text.table(predictions.head(limit))
            if limit < len(predictions):
                shown += f"\n… and {len(predictions) - limit:,} more. {HINT}"
        deliver(export.beside(cases.source.frame, predictions), output, json, shown)


@options.with_groups
def explain(
    files: Annotated[
        list[str],
        Argument(
            metavar="[MODEL] TABLE", help="A model file, unless --target is given, and the cases."
        ),
    ],
    *,
    judging: options.Judging,
    searching: options.Searching,
    own: options.Own,
    by: Annotated[str | None, Option(help="Compare groups of cases.", metavar="COLUMN")] = None,
    output: Annotated[
        str | None,
        Option(
            "--output",
            "-o",
            help=f"{options.OUTPUTS}, a report to .html, or parts to FOLDER/.",
            metavar="FILE",
        ),
    ] = None,
    json: options.Json = False,
    cluster: Annotated[
        str | None, Option(help="A Dask scheduler, or local. With -o FOLDER/.", metavar="ADDRESS")
    ] = None,
    fitting: options.Fitting,
    reading: options.Reading,
) -> None:
    """Find what each case should change. With --target, fit the table first."""
    with running():
        from ifonly.bulk.parts import explain_to_file
        from ifonly.explain.request import Request
        from ifonly.explainer import fitted_of
        from ifonly.report import export, text

        saved = len(files) > 1 and not fitting.keywords()
        if not saved and not (len(files) == 1 and fitting.target and not own.network):
            raise InputError(
                "Give either MODEL and TABLE, or TABLE with --target and any options for fitting."
            )
        tables = bulk.matching(files[1:]) if saved else files
        request = Request(**judging.keywords(), **searching.keywords())

        if cluster or len(tables) > 1 or bulk.names_a_folder(output):
            if (
                not (saved and output and bulk.names_a_folder(output))
                or by
                or json
                or request.time_limit is not None
            ):
                raise InputError(
                    "For several tables or a cluster, give MODEL, the tables and -o FOLDER/, with "
                    "its slash; --by, --json and --time-limit do not go with a folder."
                )
            tally = bulk.explain_into_folder(
                files[0], tables, output, cluster, own.keywords(), reading, request
            )
            print(text.tally_in_words(tally))
            say(f"Saved {output}.")
            return

        file, table = Path(output) if output else None, reading.file(tables[0])
        check_export(file, [files[0], table, own.file], report=True)
        if saved:
            fitted = load_aloud(files[0], own.keywords())
        else:
            training = check_request(table, fitting.keywords(), request, by, refits=bool(own.model))
            by_column = any(isinstance(each, str) for each in (request.threshold or {}).values())
            explainer = fit_aloud(
                training,
                **own.keywords(),
                threshold=None if by_column else request.threshold,
                rules=request.rules,
                seed=request.seed,
                **fitting.keywords(),
            )
            fitted, request = fitted_of(explainer), replace(request, rules=None)
        if file and not (by or json or export.is_report(file)):
            with progress_bars():
                tally = explain_to_file(fitted, table, file, request)
            print(text.tally_in_words(tally))
            say(f"Saved {output}.")
        else:
            _explain_whole(fitted, table, request, file, json, by)


def _explain_whole(
    fitted: "Fitted",
    table: Any,
    request: "Request",
    output: Path | None,
    json: bool,
    by: str | None,
) -> None:
    from ifonly.explain import run
    from ifonly.report import text

    cases = fitted.open(table)
    if by:
        cases.position(by)
    with progress_bars():
        result = run.explain(fitted, cases, request)
    limit = _CASES_ON_A_TERMINAL if sys.stdout.isatty() else None
    shown = text.counts(result.summary) if output or json else result.text(limit, HINT)
    deliver(result, output, json, shown, by=by)
    if by:
        across = text.across_cases(result.leans_on(), result.by(by))
        print(f"\n{across}", file=sys.stderr if json else sys.stdout)
