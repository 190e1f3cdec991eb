"""The default search: explore on the steering draws, then settle on the verifier's measure."""

from dataclasses import replace

import numpy as np

from ifonly.search.descent import Candidates, descend, unscored
from ifonly.search.problem import Problem
from ifonly.search.starts import random_points

_DETOURS = 3
_FINALISTS = 2
# A candidate that looks dearer than the cheapest by more than this is not settled.
_CONTENTION = 1.15
_SCATTERED = 128
_RESTARTS = 4


def search(problem: Problem, seed: int) -> Candidates:
    """For each case, the cheapest point found that passes, or else the one that came nearest."""
    cases = np.arange(len(problem))
    first = descend(problem, problem.space.origin, exact=False)
    owners, detours = _detours(problem, first)
    candidates = Candidates(*map(np.concatenate, zip(first, detours, strict=True)))
    best = unscored(problem.space.origin)
    _settle(problem, np.concatenate([cases, owners]), candidates, best)
    _restart(problem, np.flatnonzero(best.slack < 0), best, seed)
    _drop_needless_changes(problem, best)
    return best


def _detours(problem: Problem, first: Candidates) -> tuple[np.ndarray, Candidates]:
    """Search again without each of the dearest changes, since a tangent can misjudge a big one."""
    costs = problem.space.costs(first.points)
    dearest = np.argsort(-costs, axis=1, kind="stable")[:, :_DETOURS]
    owners, places = np.nonzero(np.take_along_axis(costs, dearest, axis=1) > 0)
    columns, each = dearest[owners, places], np.arange(len(owners))
    batch, start = problem.take(owners), first.points[owners]
    space = batch.space
    barred_option = space.taken(start) & (space.option_column == columns[:, None])
    barred_slider = space.sliders == columns[:, None]
    without = replace(
        space,
        option_cost=np.where(barred_option, np.inf, space.option_cost),
        lower=np.where(barred_slider, space.upper + 1 + np.abs(space.upper), space.lower),
    )
    start[each, columns] = space.origin[each, columns]
    return owners, descend(replace(batch, space=without), start, exact=False)


def _settle(problem: Problem, owners: np.ndarray, rough: Candidates, best: Candidates) -> None:
    """Carry each case's most promising distinct candidates to the verifier's boundary."""
    passes = rough.slack >= 0
    order = np.lexsort((np.where(passes, rough.cost, -rough.slack), ~passes, owners))
    shape = np.column_stack([owners, rough.points != problem.space.origin[owners]])
    shape = np.column_stack([shape, problem.space.take(owners).taken(rough.points)])
    order = order[np.sort(np.unique(shape[order], axis=0, return_index=True)[1])]
    leader = np.searchsorted(owners[order], owners[order])
    close = ~passes[order[leader]] | (rough.cost[order] <= _CONTENTION * rough.cost[order[leader]])
    chosen = order[close & (np.arange(len(order)) - leader < _FINALISTS)]
    owners = owners[chosen]
    best.improve(owners, descend(problem.take(owners), rough.points[chosen], exact=True))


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
    _settle(problem, owners, descend(batch, start, exact=False), best)


def _drop_needless_changes(problem: Problem, best: Candidates) -> None:
    """Undo one change at a time, until no answer passes without any one of its changes."""
    cases = np.flatnonzero(best.slack >= 0)
    while len(cases) and not problem.must_stop():
        changed = best.points[cases] != problem.space.origin[cases]
        places, columns = np.nonzero(changed & (changed.sum(axis=1, keepdims=True) > 1))
        owners, cost_before = cases[places], best.cost[cases]
        batch, points = problem.take(owners), best.points[owners]
        points[np.arange(len(owners)), columns] = problem.space.origin[owners, columns]
        best.improve(owners, Candidates(points, batch.slack(points), batch.cost(points)))
        cases = cases[best.cost[cases] < cost_before]
