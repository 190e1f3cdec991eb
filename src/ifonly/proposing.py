"""What a method produces, whether or not it is valid."""

from dataclasses import replace
from threading import Event
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ifonly import asking
from ifonly.answering import batch_size, joined, verify_codes
from ifonly.errors import InputError, require_whole
from ifonly.explainer import Explainer, RulesLike
from ifonly.report.export import beside
from ifonly.search.problem import pose
from ifonly.search.published.walk import Method, read_method, walk
from ifonly.summarising import without_target
from ifonly.tables.decode import decode
from ifonly.threads import batches, run_all
from ifonly.verify.cases import Cases
from ifonly.verify.verifier import Verifier


class Proposals(NamedTuple):
    owners: np.ndarray
    start: np.ndarray
    step: np.ndarray  # along the path
    codes: np.ndarray
    valid: np.ndarray


def unverified(
    explainer: Explainer,
    method: Method,
    table: Any,
    desired: Any = None,
    *,
    rules: RulesLike = None,
    threshold: Any = None,
    path: bool = False,
    all_draws: bool = False,
    seed: int = 0,
) -> Any:
    """The rows that a method ends at, for studies. They are not answers, and may not even be valid.

    Args:
        path: Also every row on the way, numbered in `ifonly_step` from 0, which is the case.
        all_draws: Follow the gradients of every draw, as the papers do, not only the steering ones.

    Returns:
        A frame of the user's columns, then `ifonly_row`, `ifonly_start`, `ifonly_status`, which is
        always "unverified", and `ifonly_valid`, which says whether the decider gives the outcome.
    """
    verifier, cases = open_study(explainer, method, table, desired, rules, threshold)
    found = propose(
        verifier, method, cases, require_whole("seed", seed, 0), path=path, all_draws=all_draws
    )
    owners = cases.take(found.owners)
    rows = without_target(
        explainer._model, decode(verifier.schema, owners.table, owners.codes, found.codes)
    )
    lines = pd.DataFrame({"row": found.owners, "start": found.start, "step": found.step})
    lines = lines.drop(columns=[] if path else "step").assign(
        status="unverified", valid=found.valid
    )
    return rows.in_own_kind(beside(rows.frame, lines))


def open_study(
    explainer: Explainer, method: Any, table: Any, desired: Any, rules: Any, threshold: Any
) -> tuple[Verifier, Cases]:
    """As in the papers, only the decider counts."""
    if not isinstance(explainer, Explainer) or read_method(method) is None:
        raise InputError("Give an Explainer, then a method such as ifonly.methods.Gradient().")
    model = explainer._model
    verifier = asking.verifier_for(model, rules=rules, confidence=None, plausible=False)
    opened = model.open(table)
    model.schema.read_strictly(opened)
    return verifier, asking.read_cases(
        model, opened, desired, asking.threshold_for(model, threshold)
    ).readable()


def propose(
    verifier: Verifier,
    method: Method,
    cases: Cases,
    seed: int,
    *,
    path: bool = False,
    all_draws: bool = False,
) -> Proposals:
    def one_batch(at: np.ndarray, abandoned: Event) -> tuple[np.ndarray, np.ndarray]:
        places, codes = [np.zeros((0, 3), int)], [cases.codes[:0]]
        problem = pose(verifier, cases.take(at), abandoned.is_set)
        walks = walk(method, problem, seed, all_draws=all_draws, path=path) if len(at) else []
        for row, points in zip(at, walks, strict=True):
            start, step = np.indices(points.shape[1::-1]).reshape(2, -1)
            places.append(np.column_stack([np.full_like(start, row), start, step]))
            codes.append(np.where(np.isnan(cases.codes[row]), np.nan, points[step, start]))
        return np.concatenate(places), np.concatenate(codes)

    size = batch_size(len(cases), verifier.schema.width)
    places, codes = joined(run_all(one_batch, batches(len(cases), size)))
    owners, start, step = places.T
    verdict = verify_codes(replace(verifier, realism=None), cases.take(owners), codes)
    return Proposals(owners, start, step, codes, verdict.standing.reached)
