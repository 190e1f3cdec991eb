"""The search on networks: explore on the steering draws, then settle on the verifier's measure."""

from dataclasses import dataclass, replace

import numpy as np

from ifonly.draws.neural import tiles
from ifonly.draws.neural.networks import Networks
from ifonly.search.blackbox import probing
from ifonly.search.candidates import Candidates, groups, leading, scored, screen
from ifonly.search.gradient.descent import NEAR_MISS, descend, incumbent_of
from ifonly.search.gradient.knapsack import cheapest_point
from ifonly.search.gradient.problem import GradientProblem, with_gradients
from ifonly.search.gradient.repair import repair
from ifonly.search.problem import Problem
from ifonly.search.searcher import Searcher
from ifonly.search.starts import random_points, real_points
from ifonly.search.sweep import sweep

_DETOURS = 3
_DETOUR_ROUNDS = 2
_SCATTERED, _REAL = 128, 32
_RESTARTS = 4
# Among more changes than this, no single one matters enough to try doing without it.
_MANY_CHANGES = 24


@dataclass(frozen=True)
class GradientSearcher(Searcher):
    networks: Networks
    seed: int

    def search(self, problem: Problem, *, last_resort: bool = True) -> Candidates:
        problem, best = with_gradients(problem, self.networks), self.quick_search(problem)
        _restart(problem, np.flatnonzero(best.slack < 0), best, self.seed)
        cases = np.flatnonzero(_changes(problem, best).sum(axis=1) <= _MANY_CHANGES)
        # For each cell: the cost of the answer from which a detour last set out by undoing it.
        undone_at = np.full(best.points.shape, np.nan)
        for _ in range(_DETOUR_ROUNDS):
            before = best.cost_if_passing[cases]
            _take_detours(problem, cases, best, undone_at)
            cases = cases[best.cost_if_passing[cases] < 0.95 * before]
        if problem.verifier.own_models:
            probing.shrink(problem, best, self.seed)
            probing.scatter(problem, best, self.seed, last_resort=last_resort)
        coarse = sweep(problem, best)
        best.improve(coarse, descend(problem.take(coarse), best.points[coarse], exact=True))
        _drop_needless_changes(problem, best, undone_at)
        return best

    def quickened(self, problem: Problem) -> Problem:
        return with_gradients(problem, self.networks)

    def quick_search(self, problem: Problem) -> Candidates:
        problem = with_gradients(problem, self.networks)
        explored = descend(problem, problem.space.origin, exact=False)
        return descend(problem, explored.points, exact=True)

    def warm_up(self, problem: Problem) -> None:
        for rows in (tiles.SMALL, tiles.TILE, tiles.LARGE):
            batch = with_gradients(problem.take(np.zeros(rows, int)), self.networks)
            space, need = batch.space, np.ones(rows)
            _, tangent = batch.linearise(space.origin)
            points = cheapest_point(space, space.origin, tangent, need, batch.norm)
            points = repair(batch, points, tangent, need, need)
            batch.surrogate_slack(points)
            batch.slack(points)
            batch.verifier.outvoted(batch.cases, space.codes(points))


def _changes(problem: GradientProblem, best: Candidates) -> np.ndarray:
    return best.points != problem.space.origin


def _take_detours(
    problem: GradientProblem, cases: np.ndarray, best: Candidates, undone_at: np.ndarray
) -> None:
    """Search again without each of the dearest changes, since a tangent can misjudge a big one."""
    costs = problem.space.costs(best.points)[cases]
    dearest = np.argsort(-costs, axis=1, kind="stable")[:, :_DETOURS]
    places, ranks = np.nonzero(np.take_along_axis(costs, dearest, axis=1) > 0)
    owners, columns, each = cases[places], dearest[places, ranks], np.arange(len(places))
    batch, start = problem.take(owners), best.points[owners]
    space = batch.space
    barred_option = space.taken(start) & (space.option_column == columns[:, None])
    barred_grid = space.grid_columns == columns[:, None]
    without = replace(
        space,
        option_cost=np.where(barred_option, np.inf, space.option_cost),
        lower=np.where(barred_grid, space.upper + 1 + np.abs(space.upper), space.lower),
    )
    start[each, columns] = space.origin[each, columns]
    incumbent = incumbent_of(problem, best, owners)
    undone_at[owners, columns] = incumbent.cost
    best.improve(
        owners, descend(replace(batch, space=without), start, exact=True, incumbent=incumbent)
    )


def _restart(problem: GradientProblem, cases: np.ndarray, best: Candidates, seed: int) -> None:
    """Where the way from the case itself leads nowhere, start from random points and real rows."""
    chosen = []
    for group in groups(problem, cases, _SCATTERED + _REAL):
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
    owners, incumbent = owners[distinct], incumbent_of(problem, best, owners[distinct])
    best.improve(
        owners, descend(batch.take(distinct), ends[distinct], exact=True, incumbent=incumbent)
    )


def _drop_needless_changes(
    problem: GradientProblem, best: Candidates, undone_at: np.ndarray
) -> None:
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
        surrogate = problem.take(owners[rows]).surrogate_slack(points[rows])
        rows = rows[~(surrogate + incumbent_of(problem, best, owners[rows]).bias < -NEAR_MISS)]
        best.improve(owners[rows], scored(problem.take(owners[rows]), points[rows]))
        cases = cases[best.cost[cases] < cost_before]
