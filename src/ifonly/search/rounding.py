"""Answers as a person would give them: with no idle change, and in round numbers."""

import numpy as np

from ifonly.search.candidates import Candidates, scored
from ifonly.search.problem import Problem

_ALLOWANCE = 0.03  # of the cost
# Among more changes than this, nobody would follow the advice anyway.
_MOST_CHANGES = 12
# Round numbers are multiples of these, times the power of ten of the column's span.
_UNITS = np.outer(10.0 ** -np.arange(7), [1, 0.5]).ravel()
_TRIES = 4
# Below this surrogate slack, the draws need not all be asked.
_HOPELESS = -1.0


def tidy(problem: Problem, best: Candidates) -> None:
    """In place. Every step is taken only if the point still passes."""
    changes = (best.points != problem.space.origin).sum(axis=1)
    cases = np.flatnonzero((best.slack >= 0) & (changes <= _MOST_CHANGES))
    _drop_idle(problem, best, cases)
    budget, before = best.cost * (1 + _ALLOWANCE), best.points.copy()
    _drop_slight(problem, best, cases, budget)
    _round(problem, best, cases, budget)
    _drop_idle(problem, best, cases[(best.points != before).any(axis=1)[cases]])


def _by_cost(problem: Problem, best: Candidates, cases: np.ndarray) -> np.ndarray:
    """(cases, places): the changed columns, cheapest first, and then -1."""
    costs = problem.space.take(cases).costs(best.points[cases])
    order = np.argsort(np.where(costs > 0, costs, np.inf), axis=1, kind="stable")
    order = np.where(np.take_along_axis(costs, order, axis=1) > 0, order, -1)
    return order[:, : (order >= 0).sum(axis=1).max(initial=0)]


def _take(problem: Problem, best: Candidates, cases: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Which of the points pass, and are now the best."""
    batch, passes = problem.take(cases), np.zeros(len(cases), bool)
    rows = np.flatnonzero(batch.excess(points) <= 0)
    if problem.verifier.draws_have_a_say:
        rows = rows[batch.take(rows).surrogate_slack(points[rows]) > _HOPELESS]
    tried = scored(batch.take(rows), points[rows])
    passes[rows] = tried.slack >= 0
    for mine, theirs in zip(best, tried, strict=True):
        mine[cases[passes]] = theirs[tried.slack >= 0]
    return passes


def _undone(
    problem: Problem, best: Candidates, cases: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    points = best.points[cases]
    points[np.arange(len(cases)), columns] = problem.space.origin[cases, columns]
    return points


def _drop_idle(problem: Problem, best: Candidates, cases: np.ndarray) -> None:
    while len(cases) and not problem.must_stop():
        order, before = _by_cost(problem, best, cases), best.cost[cases]
        for columns in order.T:
            several = (best.points != problem.space.origin)[cases].sum(axis=1) > 1
            rows = np.flatnonzero((columns >= 0) & several)
            _take(problem, best, cases[rows], _undone(problem, best, cases[rows], columns[rows]))
        cases = cases[best.cost[cases] < before]


def _drop_slight(problem: Problem, best: Candidates, cases: np.ndarray, budget: np.ndarray) -> None:
    """A change that is only just needed gives way to a little more of the others."""
    order = _by_cost(problem, best, cases)
    if order.shape[1] < 2:
        return
    cases, columns = cases[order[:, 1] >= 0], order[order[:, 1] >= 0, 0]
    batch, points = problem.take(cases), _undone(problem, best, cases, columns)
    space, cost = batch.space, batch.cost(points)
    stretch = (best.cost[cases] + budget[cases]) / 2 / cost
    stretched = space.origin + (points - space.origin) * stretch[:, None]
    points = space.legalised(np.where(space.schema.numeric, stretched, points))
    slight = (cost > (1 - 3 * _ALLOWANCE) * best.cost[cases]) & (
        batch.cost(points) <= budget[cases]
    )
    _take(problem, best, cases[slight], points[slight])


def _round(problem: Problem, best: Candidates, cases: np.ndarray, budget: np.ndarray) -> None:
    """Each number first gets its share of the budget, and then whatever is left."""
    order = _by_cost(problem, best, cases)
    order = np.where(np.isin(order, problem.space.grid_columns), order, -1)
    for shared in (True, False):
        for place, columns in enumerate(order.T):
            rows = np.flatnonzero((columns >= 0) & (shared | ((order >= 0).sum(axis=1) > 1)))
            if len(rows) and not problem.must_stop():
                ways = (order[rows, place:] >= 0).sum(axis=1) if shared else 1
                cost = best.cost[cases[rows]]
                most = cost + (budget[cases[rows]] - cost) / ways
                _round_one(problem, best, cases[rows], columns[rows], most)


def _round_one(
    problem: Problem, best: Candidates, cases: np.ndarray, columns: np.ndarray, most: np.ndarray
) -> None:
    """The roundest value first. Each lies past the present one, since that only just passes."""
    space, each = problem.space.take(cases), np.arange(len(cases))
    value, own = best.points[cases, columns, None], space.origin[each, columns, None]
    units = 10.0 ** np.floor(np.log10(space.schema.spans[columns, None])) * _UNITS
    way = np.sign(value - own)
    wanted = way * np.ceil(way * value / units - 1e-9) * units
    already = (np.abs(wanted - value) < 1e-6 * units).cumsum(axis=1) > 0

    owners, ranks = np.nonzero(~already)
    batch, points = problem.take(cases[owners]), best.points[cases[owners]]
    at, wanted = (np.arange(len(owners)), columns[owners]), wanted[owners, ranks]
    points[at] = wanted
    points[at] = batch.space.legalised(points)[at]
    usable = np.abs(points[at] - wanted) < 1e-6 * units[owners, ranks]
    usable &= batch.cost(points) <= most[owners]
    owners, points = owners[usable], points[usable]
    for _ in range(_TRIES):
        first = np.unique(owners, return_index=True)[1]
        done = owners[first][_take(problem, best, cases[owners[first]], points[first])]
        tried = np.zeros((len(cases), points.shape[1]))
        tried[owners[first]] = points[first]
        left = ~np.isin(owners, done) & (points != tried[owners]).any(axis=1)
        owners, points = owners[left], points[left]
        if not len(owners):
            break
