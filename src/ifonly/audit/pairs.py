"""Counterfactuals from any source, each beside the case that it came from."""

from typing import Any

import numpy as np

from ifonly.errors import InputError
from ifonly.explain.question import Question, Reading
from ifonly.explain.result import ExplainResult
from ifonly.tables.cells import read_numbers
from ifonly.tables.frames import Table
from ifonly.verify.cases import Cases
from ifonly.verify.goal import goal_rows

_ROW_COLUMN = "ifonly_row"


def read_pairs(
    question: Question, counterfactuals: Any, originals: Any
) -> tuple[Reading, Cases | None]:
    """The counterfactuals, and for each of them its original, if those are given."""
    fitted, desired, pairs = question.fitted, question.request.desired, None
    if isinstance(counterfactuals, ExplainResult):
        result = counterfactuals
        originals = result.cases if originals is None else originals
        counterfactuals = result.rows.take(result.found)
        pairs = result.summary["row"].to_numpy()[result.found]
    table = fitted.open(counterfactuals)
    if originals is None:
        if desired is None:
            raise InputError("Say what the counterfactuals were to get, with desired (--desired).")
        return question.read(table), None

    opened = fitted.open(originals)
    pairs = _positions(table, opened, pairs)
    # A list of labels may have one for each counterfactual, or for each original as in `explain`.
    if np.ndim(desired) == 1 and len(desired) == len(table) != len(opened):
        source, places = (
            question.read(opened.take(pairs)),
            np.arange(len(table)),
        )
    else:
        source, places = question.read(opened), pairs
    codes, complaints = fitted.schema.read(table)
    for line, place in enumerate(places.tolist()):
        if place in source.complaints:
            complaints.setdefault(line, f"In its original, {source.complaints[place]}")
    goal = goal_rows(source.goal, places)
    return Reading(table, codes, complaints, goal), Cases(opened, pairs, source.codes[places], goal)


def _positions(table: Table, originals: Table, known: np.ndarray | None) -> np.ndarray:
    if known is None and table.find(_ROW_COLUMN) is not None:
        known = read_numbers(table.column(_ROW_COLUMN))[0]
    if known is None:
        if len(originals) not in (1, len(table)):
            raise InputError(
                f"There are {len(table):,} counterfactuals and {len(originals):,} originals; "
                f"give one for each, or add a column {_ROW_COLUMN} with its position, from 0."
            )
        return np.arange(len(table)) % max(len(originals), 1)
    wrong = ~np.isin(known, np.arange(len(originals)))
    if wrong.any():
        raise InputError(
            f"In {table.place(int(wrong.argmax()))}, {_ROW_COLUMN} is not the position of one of "
            f"the {len(originals):,} originals, counted from 0; give the table that was explained."
        )
    return known.astype(int)
