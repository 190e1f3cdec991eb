"""What a plausible search aims at. It is more than the floor, which is only what it settles for."""

from dataclasses import replace

import numpy as np

from ifonly.rules.space import Space
from ifonly.search.candidates import Candidates
from ifonly.search.imitation import imitate
from ifonly.search.problem import Aim, Problem
from ifonly.search.rounding import drop_idle, round_off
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


def with_aim(problem: Problem) -> Problem:
    """The usual values of similar rows, and no odder than most rows or the case itself."""
    real_rows, space = problem.verifier.real_rows, problem.space
    if real_rows is None or not problem.limits_anomaly or space.schema.image_shape:
        return problem
    limit = real_rows.max_anomaly(np.full(len(problem), _AIM), problem.goal)
    limit = np.maximum(limit, real_rows.anomaly_score(problem.cases.codes))
    low, high = np.multiply.outer([-1e300, 1e300], np.ones(space.lower.shape))
    for cases, examples in real_rows.examples(problem.goal):
        if len(examples) >= FEWEST_REFERENCES:
            low[cases], high[cases] = _middle(examples[None][..., space.grid_columns], _RARE)
    usual = low.copy(), high.copy()
    for cases, similar in similar_rows(problem, _SIMILAR):
        if similar.shape[1] >= FEWEST_REFERENCES:
            least, most = _middle(similar[..., space.grid_columns], _TAIL)
            usual[0][cases] = np.fmax(low[cases], least - _WIDENING * (most - least))
            usual[1][cases] = np.fmin(high[cases], most + _WIDENING * (most - least))
    return replace(problem, aim=Aim(*usual, np.minimum(problem.max_anomaly, limit), low, high))


def aim(searcher: Searcher, problem: Problem) -> Candidates:
    """Search under the aim, and under the floor alone for the cases where that fails."""
    if problem.space.schema.image_shape and problem.limits_anomaly and searcher.thorough:
        best = imitate(problem)
        if len(stuck := np.flatnonzero(best.slack < 0)):
            best.improve(stuck, searcher.solve(problem.take(stuck)))
        return best
    if problem.aim is None:
        return searcher.solve(problem)
    low, high, max_anomaly = problem.aim.low, problem.aim.high, problem.aim.max_anomaly
    aimed = replace(problem, space=problem.space.within(low, high), max_anomaly=max_anomaly)
    best = searcher.solve(aimed, last_resort=False)
    stuck = np.flatnonzero(best.slack < 0)
    if len(stuck):
        best.slack[stuck] = -np.inf
        best.improve(stuck, _at_the_floor(searcher, problem.take(stuck)))
    drop_idle(problem, best)
    # Rounding must not cost a row the aim.
    missed = misses_aim(problem, best.points)
    ends = (np.where(missed[:, None], far, end) for far, end in ((-1e300, low), (1e300, high)))
    max_anomaly = np.where(missed, problem.max_anomaly, max_anomaly)
    rounded = round_off(
        replace(problem, space=problem.space.within(*ends), max_anomaly=max_anomaly), best
    )
    drop_idle(problem, best, rounded)
    return best


def misses_aim(problem: Problem, points: np.ndarray) -> np.ndarray:
    if problem.aim is None:
        return np.zeros(len(points), bool)
    odd = replace(problem, max_anomaly=problem.aim.max_anomaly).anomaly_excess(points) > 0
    return odd | _outside(problem.space.within(problem.aim.low, problem.aim.high), points)


def _at_the_floor(searcher: Searcher, problem: Problem) -> Candidates:
    """An odd case's floor allows almost anything, such as a blood glucose of 0."""
    assert problem.aim is not None
    best = searcher.solve(problem)
    common = problem.space.within(problem.aim.lowest, problem.aim.highest)
    rows = np.flatnonzero(_outside(common, best.points) & (best.slack >= 0))
    if len(rows):
        again = searcher.solve(replace(problem, space=common).take(rows), last_resort=False)
        best.slack[rows[again.slack >= 0]] = -np.inf  # even if it is cheaper
        best.improve(rows, again)
    return best


def _outside(space: Space, points: np.ndarray) -> np.ndarray:
    values, own = points[:, space.grid_columns], space.origin[:, space.grid_columns]
    return ((values != own) & ((values < space.lower) | (values > space.upper))).any(axis=1)


def _middle(values: np.ndarray, tail: float) -> np.ndarray:
    """Two quantiles along the second axis, without missing cells. `nanquantile` loops in Python."""
    values = np.sort(values, axis=1)
    last = (~np.isnan(values)).sum(axis=1, keepdims=True) - 1
    places = np.round(last * np.array([[tail], [1 - tail]])).astype(int)
    return np.take_along_axis(values, places, axis=1).swapaxes(0, 1)
