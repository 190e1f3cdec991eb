"""Counterfactuals from any source, each beside the case that it came from."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from ifonly.errors import InputError
from ifonly.explain.question import Question, Reading
from ifonly.explain.result import ExplainResult
from ifonly.explain.saved import ROW, open_saved, originals_of, with_all_digits
from ifonly.tables.frames import Table
from ifonly.verify.cases import Cases
from ifonly.verify.goal import goal_rows

_logger = logging.getLogger("ifonly")


def read_pairs(
    question: Question, counterfactuals: Any, originals: Any
) -> tuple[Reading, Cases | None, np.ndarray]:
    """The counterfactuals; their originals, if those are given; and their places in the table."""
    fitted, desired, pairs = question.fitted, question.request.desired, None
    if isinstance(counterfactuals, ExplainResult):
        result = counterfactuals
        originals = result.cases if originals is None else originals
        counterfactuals = result.rows.take(result.found)
        pairs = result.summary["row"].to_numpy()[result.found]
    saved = open_saved(fitted, counterfactuals)
    table, kept = saved.table, np.flatnonzero(saved.found | (saved.texts("status") == "unverified"))
    if len(kept) < len(table):
        _logger.warning(f"Rows that are no answer are left out: {len(table) - len(kept):,}.")
        table = table.take(kept)
    if originals is None:
        if desired is None:
            raise InputError("Say what the counterfactuals were to get, with desired (--desired).")
        return question.read(table), None, kept

    opened = fitted.open(originals)
    pairs = _positions(table, opened, pairs)
    # A list of labels may have one for each counterfactual, or for each original as in `explain`.
    in_originals = question
    if question.request.id is not None and table.has(question.request.id):
        in_originals = replace(question, request=replace(question.request, id=None))
    if np.ndim(desired) == 1 and len(desired) == len(table) != len(opened):
        source, places = in_originals.read(opened.take(pairs)), np.arange(len(table))
    else:
        source, places = in_originals.read(opened), pairs
    table = with_all_digits(fitted.schema, table, source.codes[places])
    codes, complaints = fitted.schema.read(table)
    for line, place in enumerate(places.tolist()):
        if place in source.complaints:
            complaints.setdefault(line, f"In its original, {source.complaints[place]}")
    goal = goal_rows(source.goal, places)
    own_id = None if source.id and in_originals is question else question.id_in(table)
    reading = Reading(table, codes, complaints, goal, own_id)
    return reading, Cases(opened, pairs, source.codes[places], goal), kept


def _positions(table: Table, originals: Table, known: np.ndarray | None) -> np.ndarray:
    if known is None and not table.has(ROW):
        if len(originals) not in (1, len(table)):
            raise InputError(
                f"There are {len(table):,} counterfactuals and {len(originals):,} originals; "
                f"give one for each, or add a column {ROW} with its position, from 0."
            )
        return np.arange(len(table)) % max(len(originals), 1)
    return originals_of(table, originals, known)
