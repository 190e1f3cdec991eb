"""Ranges for verified answers. One that fills a missing number gets them unasked."""

from threading import Event
from time import monotonic

import numpy as np

from ifonly._util.batches import batches
from ifonly._util.threads import run_all
from ifonly.search.filling import filled
from ifonly.search.problem import pose
from ifonly.search.ranges import find_ranges
from ifonly.tables.decode import differences
from ifonly.verify.cases import Cases
from ifonly.verify.verifier import Verifier

_AT_ONCE = 8


def ranges_of(
    verifier: Verifier, cases: Cases, answers: np.ndarray, deadline: float, *, asked: bool
) -> np.ndarray:
    """The low and the high ends, each shaped like `answers`; NaN but for the numbers chosen."""
    verifier, ends = verifier.with_copies(), np.full((2, *answers.shape), np.nan)
    derived = np.array([column.derived for column in verifier.policy.columns])
    chosen = differences(cases.codes, answers) & verifier.schema.numeric & ~derived
    supplied = np.isnan(cases.codes) & ~np.isnan(answers)
    chosen &= asked | supplied
    wanted = chosen.any(axis=1)

    def job(rows: np.ndarray, abandoned: Event) -> None:
        loose, start = filled(verifier, cases.take(rows), np.where(supplied, answers, np.nan)[rows])
        problem = pose(loose, start, lambda: abandoned.is_set() or monotonic() >= deadline)
        points = problem.space.as_typed(np.where(derived, start.codes, answers[rows]))
        ends[:, rows] = np.where(chosen[rows], find_ranges(problem, points, chosen[rows]), np.nan)

    alike = (
        np.flatnonzero(wanted & (supplied == pattern).all(axis=1))
        for pattern in np.unique(supplied[wanted], axis=0)
    )
    run_all(job, [rows[at] for rows in alike for at in batches(len(rows), _AT_ONCE)])
    return ends
