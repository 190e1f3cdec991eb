"""Results as one HTML page that needs nothing else, or as a fragment for a notebook."""

import json
from base64 import b64encode
from functools import cache
from io import BytesIO
from math import isnan
from typing import Any

import numpy as np
import pandas as pd

from ifonly.report import groups, rule_words, text, words
from ifonly.report.context import Change, Context, Details
from ifonly.report.escape import inert
from ifonly.tables.cells import spell
from ifonly.tables.decode import differences

# Cases shown in full, of each kind. More would make a page slow to open, and nobody reads them.
_MOST_SHOWN, _MOST_IN_A_NOTEBOOK = 100, 5
_MOST_ANSWERS_EACH = 5
_MOST_CHANGES = 12
_MOST_TABLE_ROWS = 25
_FEW_CASES = 10


def explanations(
    context: Context,
    summary: pd.DataFrame,
    changes: pd.DataFrame,
    details: Details,
    grouped: list[pd.DataFrame],
    *,
    fragment: bool,
) -> str:
    tally, firsts = text.tally(summary), summary[summary["rank"] == 0]
    notable = firsts[(firsts["status"] != "already") | (len(firsts) <= _FEW_CASES)]
    most = _MOST_IN_A_NOTEBOOK if fragment else _MOST_SHOWN
    rows = notable.groupby(notable["status"] == "found").head(most)["row"]
    shown = summary[summary["row"].isin(rows) & (summary["rank"] < _MOST_ANSWERS_EACH)]
    cases = [_lines(context, lines, details) for _, lines in shown.groupby("row")]
    leaning = groups.by_column(summary, changes.head(0) if context.schema.image_shape else changes)
    return _render(
        "explanations.html",
        context,
        fragment,
        tiles=[(tally[s], label) for s, label in text.STATUSES.items() if tally[s] or s == "found"],
        total=tally.total(),
        statuses=text.STATUSES,
        goals=details.goals,
        cases=cases,
        hidden_cases=len(notable) - len(cases),
        hidden_already=len(firsts) - len(notable),
        hidden_answers=int(summary["row"].isin(rows).sum()) - len(shown),
        leaning=_labelled(context, leaning),
        grouped=[(str(frame.columns[0]), list(frame.itertuples(index=False))) for frame in grouped],
    )


def audit(
    context: Context,
    summary: pd.DataFrame,
    overall: dict[str, Any],
    details: Details,
    *,
    fragment: bool,
) -> str:
    most = _MOST_IN_A_NOTEBOOK if fragment else _MOST_SHOWN
    shown = summary.groupby(summary["verdict"] == "sound").head(most)
    readable = (summary["verdict"] != "unreadable").to_numpy()
    changed = differences(details.old[readable], details.new[readable])
    names = [] if context.schema.image_shape else [c.name for c in context.schema.columns]
    counts = pd.Series(dict(zip(names, changed.sum(axis=0), strict=False)), dtype=int)
    leaning = groups.shares_of(counts[counts > 0].sort_values(ascending=False), len(changed))
    return _render(
        "audit.html",
        context,
        fragment,
        tiles=[
            (n, name.replace("_", " "))
            for name, n in reversed(overall["verdicts"].items())
            if n or name == "sound"
        ],
        overall=overall,
        beside=text.beside_real_rows(overall),
        goals=details.goals,
        lines=_lines(context, shown, details),
        hidden=len(summary) - len(shown),
        leaning=_labelled(context, leaning),
    )


def _labelled(context: Context, leaning: pd.DataFrame) -> list[dict[str, Any]]:
    labels = {each.column.name: each.label for each in context.policy.columns}
    return [line | {"column": labels[line["column"]]} for line in leaning.to_dict("records")]


def _lines(context: Context, summary: pd.DataFrame, details: Details) -> list[dict[str, Any]]:
    lines = []
    for at, line in zip(summary.index, summary.to_dict("records"), strict=True):
        old, new, changes, pictures = details.old[at], details.new[at], [], {}
        readable = "unreadable" not in (line.get("status"), line.get("verdict"))
        if readable and context.schema.image_shape:
            pictures = {name: _png(image) for name, image in context.pictures(old, new).items()}
        elif readable:
            changes = context.changes(*details.cells(at))
        outputs = [value for name, value in line.items() if name.startswith("prediction")]
        lines.append(
            line
            | {
                "place": at,
                "decision": context.decision(details, at),
                "confidence_before": details.confidence_before[at],
                "outputs": words.number_outcome(context.target.names, outputs) if outputs else "",
                "sentence": _sentence(changes),
                "cells": changes[:_MOST_CHANGES],
                "more_cells": max(0, len(changes) - _MOST_CHANGES),
                "pictures": pictures,
            }
        )
    return lines


def _sentence(changes: list[Change]) -> str:
    verbs = {True: "raise", False: "lower", None: "change"}
    parts = [
        f"{verbs[each.rises]} {each.name} from {each.old} to {each.new}"
        for each in changes
        if not each.follows
    ]
    follow = [f"{each.name} goes from {each.old} to {each.new}" for each in changes if each.follows]
    sentence = " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
    sentence = ", so ".join(filter(None, [sentence, " and ".join(follow)]))
    return sentence and f"{sentence[0].upper()}{sentence[1:]}."


def _png(image: np.ndarray) -> str:
    from matplotlib.image import imsave

    content = BytesIO()
    imsave(content, image, format="png", metadata={"Software": "ifonly"})
    return f"data:image/png;base64,{b64encode(content.getvalue()).decode()}"


def _render(template: str, context: Context, fragment: bool, **values: Any) -> str:
    policy, diagnostics = context.policy, context.diagnostics
    rules = [rule for rule in policy.rules() if rule.key != "fixed"]
    rules += [
        *(each.rule for each in policy.dependencies.derived),
        *policy.dependencies.group_rules,
    ]
    return (
        _templates()
        .get_template(template)
        .render(
            fragment=fragment,
            target=", ".join(context.target.names),
            checking=context.checking,
            draws=context.draws,
            refits=context.diagnostics.get("sampler", {}).get("inference") == "refit",
            diagnostics=diagnostics,
            quality=diagnostics.get("held_out") or diagnostics.get("on_table"),
            model_lines=text.model(diagnostics) if diagnostics else [],
            fixed=[each.label for each in policy.columns if each.fixed],
            rules=[rule_words.statement(policy, rule) for rule in rules],
            run=context.run,
            most_rows=_MOST_TABLE_ROWS,
            **values,
        )
    )


@cache
def _templates() -> Any:
    from jinja2 import Environment, PackageLoader

    templates = Environment(
        loader=PackageLoader("ifonly.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        # Markup is our own. In other text, a direction mark could turn a sentence around.
        finalize=lambda value: inert(value) if type(value) is str else value,
    )
    templates.filters |= {
        "percent": words.percent,
        "plural": words.plural,
        "cell": lambda value: "missing" if pd.isna(value) else spell(value),
        "thousands": "{:,}".format,
        "plain_json": lambda value: json.dumps(value, ensure_ascii=False, default=str),
    }
    templates.tests["known"] = lambda value: isinstance(value, int | float) and not isnan(value)
    return templates
