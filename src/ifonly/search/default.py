"""The default search: explore on the steering draws, then settle on the verifier's measure."""

from dataclasses import replace

import numpy as np

from ifonly.search.descent import Candidates, descend
from ifonly.search.problem import Problem
from ifonly.search.starts import random_points
from ifonly.search.sweep import sweep

_DETOURS = 3
_DETOUR_ROUNDS = 2
_SCATTERED = 128
_RESTARTS = 4


def search(problem: Problem, seed: int) -> Candidates:
    """For each case, the cheapest point found that passes, or else the one that came nearest."""
    rough = descend(problem, problem.space.origin, exact=False)
    best = descend(problem, rough.points, exact=True)
    _restart(problem, np.flatnonzero(best.slack < 0), best, seed)
    cases = np.arange(len(problem))
    # For each cell: the cost of the answer from which a detour last set out by undoing it.
    undone_at = np.full(best.points.shape, np.nan)
    for _ in range(_DETOUR_ROUNDS):
        before = best.cost_if_passing[cases]
        _take_detours(problem, cases, best, undone_at)
        cases = cases[best.cost_if_passing[cases] < 0.95 * before]
    sweep(problem, best)
    _drop_needless_changes(problem, best, undone_at)
    return best


def _take_detours(
    problem: Problem, cases: np.ndarray, best: Candidates, undone_at: np.ndarray
) -> None:
    """Search again without each of the dearest changes, since a tangent can misjudge a big one."""
    costs = problem.space.costs(best.points)[cases]
    dearest = np.argsort(-costs, axis=1, kind="stable")[:, :_DETOURS]
    places, ranks = np.nonzero(np.take_along_axis(costs, dearest, axis=1) > 0)
    owners, columns, each = cases[places], dearest[places, ranks], np.arange(len(places))
    batch, start = problem.take(owners), best.points[owners]
    space = batch.space
    barred_option = space.taken(start) & (space.option_column == columns[:, None])
    barred_slider = space.sliders == columns[:, None]
    without = replace(
        space,
        option_cost=np.where(barred_option, np.inf, space.option_cost),
        lower=np.where(barred_slider, space.upper + 1 + np.abs(space.upper), space.lower),
    )
    start[each, columns] = space.origin[each, columns]
    undone_at[owners, columns] = ceiling = best.cost_if_passing[owners]
    best.improve(owners, descend(replace(batch, space=without), start, exact=True, ceiling=ceiling))


def _restart(problem: Problem, cases: np.ndarray, best: Candidates, seed: int) -> None:
    """Where the way from the case itself leads nowhere, start from the best of scattered points."""
    if not len(cases):
        return
    starts = []
    for group in np.array_split(cases, -(-len(cases) // 16)):
        if problem.must_stop():
            return
        batch = problem.take(np.repeat(group, _SCATTERED))
        points = random_points(batch.space, _SCATTERED, seed)
        slack = batch.rough_slack(points).reshape(len(group), _SCATTERED)
        top = np.argsort(-slack, axis=1, kind="stable")[:, :_RESTARTS]
        starts.append(points[(top + _SCATTERED * np.arange(len(group))[:, None]).ravel()])
    owners, start = np.repeat(cases, _RESTARTS), np.concatenate(starts)
    batch = problem.take(owners)
    best.improve(owners, Candidates(start, batch.slack(start), batch.cost(start)))
    rough = descend(batch, start, exact=False)
    best.improve(owners, descend(batch, rough.points, exact=True))


def _drop_needless_changes(problem: Problem, best: Candidates, undone_at: np.ndarray) -> None:
    """Undo one change at a time, until no answer passes without any one of its changes."""
    cases = np.flatnonzero(best.slack >= 0)
    while len(cases) and not problem.must_stop():
        changed = best.points[cases] != problem.space.origin[cases]
        untried = undone_at[cases] != best.cost[cases, None]
        places, columns = np.nonzero(changed & untried & (changed.sum(axis=1, keepdims=True) > 1))
        owners, cost_before = cases[places], best.cost[cases]
        batch, points = problem.take(owners), best.points[owners]
        points[np.arange(len(owners)), columns] = problem.space.origin[owners, columns]
        best.improve(owners, Candidates(points, batch.slack(points), batch.cost(points)))
        cases = cases[best.cost[cases] < cost_before]
