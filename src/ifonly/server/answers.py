"""A request's body to its answer. These run in the queue's threads."""

import json
from typing import Any

import pandas as pd
from fastapi import HTTPException

from ifonly.audit.run import audit as run_audit
from ifonly.errors import InputError
from ifonly.explain.question import threshold_for
from ifonly.explain.request import Request
from ifonly.explain.result import ExplainResult
from ifonly.explain.run import explain as run_explain
from ifonly.model.fitted import Fitted
from ifonly.report.export import as_records
from ifonly.rules.spec import as_rules
from ifonly.rules.tightening import tightened
from ifonly.server import bodies, limits
from ifonly.tables.frames import Table, with_distinct_names


def predict(fitted: Fitted, body: bytes) -> dict[str, Any]:
    asked = _read(fitted, bodies.Predict, body)
    rows, threshold = fitted.read(asked["cases"]), threshold_for(fitted, asked["threshold"])
    return {"predictions": as_records(fitted.predictions(rows, threshold))}


def explain(fitted: Fitted, body: bytes) -> dict[str, Any]:
    result = _explained(fitted, body)
    answers = as_records(result.summary)
    lines = {(line["row"], line["rank"]): line for line in answers}
    for line, row in zip(answers, as_records(result.rows.frame), strict=True):
        line |= {"counterfactual": row if line["status"] == "found" else None, "cells": []}
    for cell in as_records(result.changes):
        lines[cell.pop("row"), cell.pop("rank")]["cells"].append(cell)
    return {"answers": answers, "run": result.context.run}


def report(fitted: Fitted, body: bytes) -> dict[str, Any]:
    return {"html": _explained(fitted, body).page()}


def audit(fitted: Fitted, body: bytes) -> dict[str, Any]:
    asked = _read(fitted, bodies.Audit, body)
    tables = asked.pop("counterfactuals"), asked.pop("originals")
    result = run_audit(fitted, *tables, Request(**asked))
    [overall] = as_records(pd.DataFrame([result.overall]))
    return {"verdicts": as_records(result.summary), "overall": overall, "run": result.context.run}


def _explained(fitted: Fitted, body: bytes) -> ExplainResult:
    asked = _read(fitted, bodies.Explain, body)
    return run_explain(fitted, asked.pop("cases"), Request(**asked))


def _read(fitted: Fitted, kind: Any, body: bytes) -> dict[str, Any]:
    asked = bodies.parse(kind, body)
    if len(json.dumps(asked.get("rules"))) > limits.RULES_BYTES:
        raise HTTPException(413, f"The rules are over the limit of {limits.RULES_BYTES:,} bytes.")
    if asked.get("rules") is not None and fitted.rules and fitted.rules.as_dict():
        asked["rules"] = tightened(fitted.rules, as_rules(asked["rules"]), fitted.schema)
    for key in ("cases", "counterfactuals", "originals"):
        if asked.get(key) is not None:
            asked[key] = _table(fitted, key, asked[key])
    return asked


def _table(fitted: Fitted, key: str, rows: list[dict[str, Any]]) -> Table:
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
    return fitted.schema.check(table)
