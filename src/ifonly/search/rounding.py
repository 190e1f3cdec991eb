"""Answers as a person would give them: with no idle change, and in round numbers."""

import numpy as np

from ifonly.search.candidates import Candidates, scored
from ifonly.search.problem import Problem

_ALLOWANCE = 0.03  # of the cost
# Among more changes than this, nobody would follow the advice anyway.
_MOST_CHANGES = 12
# Round numbers are multiples of these, times the power of ten of the column's span.
_UNITS = np.outer(10.0 ** -np.arange(7), [1, 0.5]).ravel()
# Of what is left of the allowance, tried in turn.
_SHARES = (1.0, 0.3, 0.05)
# Below this surrogate slack, the networks need not all be asked.
_HOPELESS = -0.6


def drop_idle(problem: Problem, best: Candidates, cases: np.ndarray | None = None) -> None:
    """In place: undo one change at a time, for as long as the point passes."""
    cases = _readable(problem, best) if cases is None else cases
    while len(cases) and not problem.must_stop():
        order = _by_cost(problem, best, cases)[:, ::-1]
        rows, places = np.nonzero((order >= 0) & ((order >= 0).sum(axis=1, keepdims=True) > 1))
        points = _undone(problem, best, cases[rows], order[rows, places])
        cases = _take(problem, best, cases[rows], points, screen=True)


def round_off(problem: Problem, best: Candidates) -> np.ndarray:
    """In place, and only by steps after which the point passes. Gives the cases that moved."""
    cases = _readable(problem, best)
    budget, before = best.cost * (1 + _ALLOWANCE), best.points.copy()
    _drop_slight(problem, best, cases, budget)
    _round(problem, best, cases, budget)
    return np.flatnonzero((best.points != before).any(axis=1))


def _readable(problem: Problem, best: Candidates) -> np.ndarray:
    changes = (best.points != problem.space.origin).sum(axis=1)
    return np.flatnonzero((best.slack >= 0) & (changes <= _MOST_CHANGES))


def _by_cost(problem: Problem, best: Candidates, cases: np.ndarray) -> np.ndarray:
    """(cases, places): the changed columns, cheapest first, and then -1."""
    costs = problem.space.take(cases).costs(best.points[cases])
    order = np.argsort(np.where(costs > 0, costs, np.inf), axis=1, kind="stable")
    order = np.where(np.take_along_axis(costs, order, axis=1) > 0, order, -1)
    return order[:, : (order >= 0).sum(axis=1).max(initial=0)]


def _take(
    problem: Problem, best: Candidates, cases: np.ndarray, points: np.ndarray, *, screen: bool
) -> np.ndarray:
    """Each case's first point that passes becomes its best. Gives those cases."""
    if len(cases) and screen:
        hopeful = problem.take(cases).excess(points) <= 0
        cases, points = cases[hopeful], points[hopeful]
    verifier = problem.verifier
    if len(cases) and screen and verifier.draws_have_a_say and verifier.draws.differentiable():
        hopeful = problem.take(cases).surrogate_slack(points) > _HOPELESS
        cases, points = cases[hopeful], points[hopeful]
    if not len(cases):
        return cases
    tried = scored(problem.take(cases), points)
    passing = np.flatnonzero(tried.slack >= 0)
    cases, first = np.unique(cases[passing], return_index=True)
    for mine, theirs in zip(best, tried.take(passing[first]), strict=True):
        mine[cases] = theirs
    return cases


def _undone(
    problem: Problem, best: Candidates, cases: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    points = best.points[cases]
    points[np.arange(len(cases)), columns] = problem.space.origin[cases, columns]
    return points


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
    _take(problem, best, cases[slight], points[slight], screen=True)


def _round(problem: Problem, best: Candidates, cases: np.ndarray, budget: np.ndarray) -> None:
    """All of an answer's numbers at once, which mostly passes; and else one at a time."""
    space = problem.space.take(cases)
    points = _rounded(problem.take(cases), best.points[cases], budget[cases], space.grid_columns)
    differs = (points != best.points[cases]).any(axis=1)
    cases = cases[differs]
    cases = np.setdiff1d(cases, _take(problem, best, cases, points[differs], screen=False))
    for columns in _by_cost(problem, best, cases).T if not problem.must_stop() else ():
        owners, trials = [cases[:0]], [points[:0]]
        for column in np.intersect1d(columns, space.grid_columns):
            rows = cases[columns == column]
            for share in _SHARES:
                most = best.cost[rows] + share * (budget - best.cost)[rows]
                owners.append(rows)
                trials.append(_rounded(problem.take(rows), best.points[rows], most, column[None]))
        rows, points = np.concatenate(owners), np.vstack(trials)
        differs = (points != best.points[rows]).any(axis=1)
        _take(problem, best, rows[differs], points[differs], screen=False)


def _rounded(
    problem: Problem, points: np.ndarray, budget: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """Each number first gets its share of the budget, and then whatever is left.

    It moves away from the case, since it only just passes.
    """
    space, points, norm = problem.space, points.copy(), problem.norm
    changed = (points != space.origin)[:, space.grid_columns] & np.isin(space.grid_columns, columns)
    costs, places = space.costs(points) ** norm, np.flatnonzero(changed.any(axis=0))
    value, own = (each[:, space.grid_columns] for each in (points, space.origin))
    way, spans = np.sign(value - own), space.schema.spans[space.grid_columns]
    units = _UNITS[:, None, None] * 10.0 ** np.floor(np.log10(spans))
    wanted = way * np.ceil(way * value / units - 1e-9) * units
    values = space.snapped(wanted.clip(space.lower, space.upper))
    prices = (np.abs(values - own) * space.unit_cost) ** norm
    prices[~(np.abs(values - wanted) < 1e-6 * units)] = np.inf
    cases, left = np.arange(len(points)), changed.sum(axis=1)
    for place in np.tile(places, 2):
        column = space.grid_columns[place]
        spare = (budget**norm - costs.sum(axis=1)) / np.maximum(left, 1)
        affordable = prices[..., place] <= costs[:, column] + spare
        rows = cases[changed[:, place] & affordable.any(axis=0)]
        roundest = affordable.argmax(axis=0)[rows], rows, place
        points[rows, column], costs[rows, column] = values[roundest], prices[roundest]
        left -= changed[:, place]
    return points
