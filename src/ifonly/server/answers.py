"""A request's body to its answer. These run in the queue's threads."""

import json
from typing import Any

import pandas as pd
from fastapi import HTTPException

from ifonly.errors import InputError
from ifonly.explainer import Explainer
from ifonly.report.export import as_records
from ifonly.results import Explanations
from ifonly.server import bodies, limits
from ifonly.tables.frames import Table, with_distinct_names


def predict(explainer: Explainer, body: bytes) -> dict[str, Any]:
    asked = _read(explainer, bodies.Predict, body)
    return {"predictions": as_records(explainer.predict(asked.pop("cases"), **asked))}


def explain(explainer: Explainer, body: bytes) -> dict[str, Any]:
    result = _explanations(explainer, body)
    answers = as_records(result._summary)
    lines = {(line["row"], line["rank"]): line for line in answers}
    for line, row in zip(answers, as_records(result._rows.frame), strict=True):
        line |= {"counterfactual": row if line["status"] == "found" else None, "cells": []}
    for cell in as_records(result._changes):
        lines[cell.pop("row"), cell.pop("rank")]["cells"].append(cell)
    return {"answers": answers, "run": result._backdrop.run}


def report(explainer: Explainer, body: bytes) -> dict[str, Any]:
    return {"html": _explanations(explainer, body)._page()}


def audit(explainer: Explainer, body: bytes) -> dict[str, Any]:
    asked = _read(explainer, bodies.Audit, body)
    result = explainer.audit(asked.pop("counterfactuals"), **asked)
    [overall] = as_records(pd.DataFrame([result.overall]))
    return {
        "verdicts": as_records(result._summary),
        "overall": overall,
        "run": result._backdrop.run,
    }


def _explanations(explainer: Explainer, body: bytes) -> Explanations:
    asked = _read(explainer, bodies.Explain, body)
    return explainer.explain(asked.pop("cases"), **asked)


def _read(explainer: Explainer, kind: Any, body: bytes) -> dict[str, Any]:
    asked = bodies.parse(kind, body)
    if len(json.dumps(asked.get("rules"))) > limits.RULES_BYTES:
        raise HTTPException(413, f"The rules are over the limit of {limits.RULES_BYTES:,} bytes.")
    for key in ("cases", "counterfactuals", "originals"):
        if asked.get(key) is not None:
            asked[key] = _table(explainer, key, asked[key])
    return asked


def _table(explainer: Explainer, key: str, rows: list[dict[str, Any]]) -> Table:
    if len(rows) > limits.ROWS:
        raise HTTPException(
            413,
            f"{key} has {len(rows):,} rows, and the limit is {limits.ROWS:,}; send fewer at a "
            "time.",
        )
    for number, row in enumerate(rows):
        if differing := row.keys() ^ rows[0].keys():
            raise InputError(
                f"Rows 0 and {number} of {key} differ in having {min(differing)!r}; give every row "
                "the same keys, with null for a missing cell."
            )
        for name, cell in row.items():
            if isinstance(cell, list | dict):
                raise InputError(f"In row {number} of {key}, {name!r} must hold one value.")
    # As objects, so that no cell's type depends on the other rows.
    table = with_distinct_names(Table(pd.DataFrame(rows, dtype=object), key))
    return explainer._model.schema.check(table)
