"""The default search: explore on the steering draws, then settle on the verifier's measure."""

from dataclasses import replace

import numpy as np

from ifonly.search import probing
from ifonly.search.aim import ordinary, without_rare_values
from ifonly.search.candidates import Candidates, leading, scored, screen
from ifonly.search.descent import NEAR_MISS, descend, incumbent
from ifonly.search.imitation import imitate
from ifonly.search.knapsack import cheapest_point
from ifonly.search.mending import mend
from ifonly.search.problem import Problem
from ifonly.search.starts import random_points, real_points
from ifonly.search.sweep import sweep

_DETOURS = 3
_DETOUR_ROUNDS = 2
_SCATTERED, _REAL = 128, 32
_RESTARTS = 4
# Among more changes than this, no single one matters enough to try doing without it.
_MANY_CHANGES = 24


def search(problem: Problem, seed: int) -> Candidates:
    """For each case, the cheapest point found that passes, or else the one that came nearest."""
    if not problem.limits_oddness:
        return thorough_search(problem, seed)
    if problem.space.schema.image_shape:
        best = imitate(problem)
    else:
        best = thorough_search(ordinary(problem), seed, last_resort=False)
    stuck = np.flatnonzero(best.slack < 0)
    if len(stuck):
        best.improve(stuck, _at_the_floor(problem.take(stuck), seed))
    return best


def _at_the_floor(problem: Problem, seed: int) -> Candidates:
    best, common = thorough_search(problem, seed), without_rare_values(problem)
    rare = (common.space.legalised(best.points) != best.points).any(axis=1)
    rows = np.flatnonzero(rare & (best.slack >= 0))
    if len(rows) and not problem.space.schema.image_shape:
        again = thorough_search(common.take(rows), seed, last_resort=False)
        best.slack[rows[again.slack >= 0]] = -np.inf  # even if it is cheaper
        best.improve(rows, again)
    return best


def quick_search(problem: Problem) -> Candidates:
    rough = descend(problem, problem.space.origin, exact=False)
    return descend(problem, rough.points, exact=True)


def thorough_search(problem: Problem, seed: int, *, last_resort: bool = True) -> Candidates:
    best = quick_search(problem)
    _restart(problem, np.flatnonzero(best.slack < 0), best, seed)
    cases = np.flatnonzero(_changes(problem, best).sum(axis=1) <= _MANY_CHANGES)
    # For each cell: the cost of the answer from which a detour last set out by undoing it.
    undone_at = np.full(best.points.shape, np.nan)
    for _ in range(_DETOUR_ROUNDS):
        before = best.cost_if_passing[cases]
        _take_detours(problem, cases, best, undone_at)
        cases = cases[best.cost_if_passing[cases] < 0.95 * before]
    if problem.verifier.own_models:
        probing.shrink(problem, best, seed)
        probing.scatter(problem, best, seed, last_resort=last_resort)
    sweep(problem, best)
    _drop_needless_changes(problem, best, undone_at)
    return best


def warm_up(problem: Problem) -> None:
    """Run every compiled part of the search once, on as many rows as there are cases."""
    space, need = problem.space, np.ones(len(problem))
    _, tangent = problem.linearise(space.origin)
    points = cheapest_point(space, space.origin, tangent, need, problem.norm)
    points = mend(problem, points, tangent, need, need)
    problem.rough_slack(points)
    problem.slack(points)
    problem.verifier.outvoted(problem.goal, space.codes(points))


def _changes(problem: Problem, best: Candidates) -> np.ndarray:
    return best.points != problem.space.origin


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
    rival = incumbent(problem, best, owners)
    undone_at[owners, columns] = rival.cost
    best.improve(owners, descend(replace(batch, space=without), start, exact=True, rival=rival))


def _restart(problem: Problem, cases: np.ndarray, best: Candidates, seed: int) -> None:
    """Where the way from the case itself leads nowhere, start from random points and real rows."""
    chosen = []
    for group in probing.groups(problem, cases, _SCATTERED + _REAL):
        scattered = np.repeat(group, _SCATTERED)
        places, real = real_points(problem.take(group), _REAL)
        owners = np.concatenate([scattered, group[places]])
        points = np.vstack([random_points(problem.space.take(scattered), _SCATTERED, seed), real])
        top = leading(owners, -screen(problem.take(owners), points), _RESTARTS)
        chosen.append((owners[top], points[top]))
    if not chosen:
        return
    owners, start = map(np.concatenate, zip(*chosen, strict=True))
    batch = problem.take(owners)
    # A start may pass where its descent ends against a limit, or at a model's step.
    best.improve(owners, scored(batch, start))
    ends = descend(batch, start, exact=False).points
    distinct = np.sort(np.unique(np.column_stack([owners, ends]), axis=0, return_index=True)[1])
    owners, rival = owners[distinct], incumbent(problem, best, owners[distinct])
    best.improve(owners, descend(batch.take(distinct), ends[distinct], exact=True, rival=rival))


def _drop_needless_changes(problem: Problem, best: Candidates, undone_at: np.ndarray) -> None:
    """Undo one change at a time, until no answer passes without any one of its changes."""
    cases = np.flatnonzero(
        (best.slack >= 0) & (_changes(problem, best).sum(axis=1) <= _MANY_CHANGES)
    )
    while len(cases) and not problem.must_stop():
        changed = _changes(problem, best)[cases]
        untried = undone_at[cases] != best.cost[cases, None]
        places, columns = np.nonzero(changed & untried & (changed.sum(axis=1, keepdims=True) > 1))
        owners, cost_before = cases[places], best.cost[cases]
        points = best.points[owners]
        points[np.arange(len(owners)), columns] = problem.space.origin[owners, columns]
        rows = np.flatnonzero(problem.take(owners).excess(points) <= 0)
        rough = problem.take(owners[rows]).rough_slack(points[rows])
        rows = rows[~(rough + incumbent(problem, best, owners[rows]).bias < -NEAR_MISS)]
        best.improve(owners[rows], scored(problem.take(owners[rows]), points[rows]))
        cases = cases[best.cost[cases] < cost_before]
