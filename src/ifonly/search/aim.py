"""What a plausible search aims at. It is more than the floor, which is only what it settles for."""

from dataclasses import replace

import numpy as np

from ifonly.search.candidates import Candidates
from ifonly.search.imitation import imitate
from ifonly.search.problem import Problem
from ifonly.search.rounding import tidy
from ifonly.search.searcher import Searcher
from ifonly.search.starts import similar_rows
from ifonly.verify.real_rows import FEWEST_REFERENCES

# Cheapest answers gather at whatever limit they are given, so at the floor they would all be odd.
_AIM = 0.25
# A number stays within the middle 60% of so many similar real rows, widened by a share of that at
# each end: by enough to take in the whole of an even spread, and none of a long tail.
_SIMILAR, _TAIL, _WIDENING = 100, 0.2, 0.4
# Even where that fails, it is kept from this share of all the rows of the outcome, at each end.
_RARE = 0.025


def aim(searcher: Searcher, problem: Problem) -> Candidates:
    """Search under the aim, and under the floor alone for the cases where that fails."""
    if not (problem.limits_anomaly and searcher.thorough):
        return searcher.solve(problem)
    if problem.space.schema.image_shape:
        best = imitate(problem)
    else:
        best = searcher.solve(_ordinary(problem), last_resort=False)
    stuck = np.flatnonzero(best.slack < 0)
    if len(stuck):
        best.improve(stuck, _at_the_floor(searcher, problem.take(stuck)))
    if not problem.space.schema.image_shape:
        tidy(searcher.quickened(problem), best)
    return best


def _at_the_floor(searcher: Searcher, problem: Problem) -> Candidates:
    best, common = searcher.solve(problem), _without_rare_values(problem)
    rare = (common.space.legalised(best.points) != best.points).any(axis=1)
    rows = np.flatnonzero(rare & (best.slack >= 0))
    if len(rows) and not problem.space.schema.image_shape:
        again = searcher.solve(common.take(rows), last_resort=False)
        best.slack[rows[again.slack >= 0]] = -np.inf  # even if it is cheaper
        best.improve(rows, again)
    return best


def _ordinary(problem: Problem) -> Problem:
    """With the usual values of similar rows, and no odder than most rows or the case itself."""
    real_rows = problem.verifier.real_rows
    assert real_rows is not None
    limit = real_rows.max_anomaly(np.full(len(problem), _AIM), problem.goal)
    limit = np.maximum(limit, real_rows.anomaly_score(problem.cases.codes))
    return replace(
        problem,
        space=_without_rare_values(problem).space.within(*_usual_values(problem)),
        max_anomaly=np.minimum(problem.max_anomaly, limit),
    )


def _without_rare_values(problem: Problem) -> Problem:
    """An odd case's floor allows almost anything, such as a blood glucose of 0."""
    real_rows, space = problem.verifier.real_rows, problem.space
    ends = np.stack([space.lower, space.upper])
    for cases, examples in real_rows.examples(problem.goal) if real_rows else ():
        if len(examples) >= FEWEST_REFERENCES:
            ends[:, cases] = _middle(examples[None][..., space.grid_columns], _RARE)
    return replace(problem, space=space.within(*ends))


def _usual_values(problem: Problem) -> np.ndarray:
    """The low and the high end for each case and grid column."""
    space = problem.space
    ends = np.stack([space.lower, space.upper])
    for cases, similar in similar_rows(problem, _SIMILAR):
        if similar.shape[1] >= FEWEST_REFERENCES:
            low, high = _middle(similar[..., space.grid_columns], _TAIL)
            ends[:, cases] = low - _WIDENING * (high - low), high + _WIDENING * (high - low)
    return ends


def _middle(values: np.ndarray, tail: float) -> np.ndarray:
    """Two quantiles along the second axis, without missing cells. `nanquantile` loops in Python."""
    values = np.sort(values, axis=1)
    last = (~np.isnan(values)).sum(axis=1, keepdims=True) - 1
    places = np.round(last * np.array([[tail], [1 - tail]])).astype(int)
    return np.take_along_axis(values, places, axis=1).swapaxes(0, 1)
