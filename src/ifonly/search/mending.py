"""From a point that breaks a limit to one that does not, and still gains what the goal needs.

It is a greedy descent on the sum of the squared shortfalls. Each round makes the one move that
lowers that sum most for its cost, so giving a change back comes first. Where the goal and the
limits cannot both be met, the goal gives way.
"""

from typing import Any

import numpy as np

from ifonly.search import shortfalls
from ifonly.search.problem import Problem, Tangent
from ifonly.search.shortfalls import Moves, Shortfall

# Shares of the point's cost.
_AIM_PAST = 0.01  # since a sum of squares only creeps up on zero
_LONGEST_SLIDE = 0.2
_COLUMN_CHARGE = 0.03
_LEAST_COST = 0.1
# Of the shortfall. Without it, many tiny moves would be preferred to one that gets somewhere.
_MOVE_CHARGE = 0.05
# The goal's weight after each time that a descent has stalled.
_GOAL_WEIGHTS = np.array([1, 0.2, 0.02, 0, 0])
_LIMITS_ONLY = 3
_STALLED = 0.01  # of the sum of squares, over the number of columns
_MET = 1e-11
_ATTEMPTS = 8


def mend(
    problem: Problem, points: np.ndarray, tangent: Tangent, need: np.ndarray, ceiling: np.ndarray
) -> np.ndarray:
    """`need` is what the goal still lacks. A point is given up once it costs its `ceiling`."""
    descent, rows = _Descent(problem, points, tangent, need), np.arange(len(points))
    rounds = (30 + 2 * points.shape[1]) * problem.norm
    for done in range(rounds + 10):
        if done == rounds:
            descent.stage[:] = descent.stage.clip(_LIMITS_ONLY)
        rows = descent.unfinished(rows[descent.cost(rows) < ceiling[rows]])
        if not len(rows) or problem.must_stop():
            break
        descent.step(rows)
    return descent.points_on_grid()


def mend_exactly(problem: Problem, points: np.ndarray) -> np.ndarray:
    """Points that pass the goal and break a limit, moved until they do both if they can."""
    points, rows = points.copy(), np.flatnonzero(problem.excess(points) > 0)
    rows = rows[problem.take(rows).goal_slack(points[rows]) >= 0]
    for attempt in range(_ATTEMPTS):
        batch, here = problem.take(rows), points[rows]
        slack = batch.goal_slack(here)
        failing = np.flatnonzero(batch.limited(slack, here) < 0)
        rows, batch, here, slack = rows[failing], batch.take(failing), here[failing], slack[failing]
        if not len(rows):
            break
        need = -slack * np.where(slack < 0, 1 + attempt / 4, 0.5)
        points[rows] = mend(batch, here, batch.linearise(here)[1], need, np.full(len(rows), np.inf))
    return points


class _Descent:
    def __init__(
        self, problem: Problem, points: np.ndarray, tangent: Tangent, need: np.ndarray
    ) -> None:
        self._space, self._norm, self._points = problem.space, problem.norm, points.copy()
        space, relations = problem.space, problem.verifier.policy.relations
        self._terms: list[Shortfall] = [shortfalls.of_goal(problem, tangent, need)]
        if problem.limits_oddness:
            self._terms.append(shortfalls.OddnessShortfall(problem, points))
        # A relation is not overshot: it may be one half of an equality.
        self._aims = np.array([_AIM_PAST] * len(self._terms) + [0] * len(relations))
        self._terms += [shortfalls.of_relation(problem, each, points) for each in relations]

        self._column_of = np.concatenate([space.sliders, space.option_column])
        self._costs, self._held = space.costs(points), np.full(points.shape, -1)
        rows, taken = np.nonzero(space.taken(points))
        self._held[rows, space.option_column[taken]] = taken
        going_home = space.option_code == space.origin[:, space.option_column]
        self._option_cost = np.where(going_home, 0, space.option_cost)
        self.stage = np.full(len(points), 0 if len(self._column_of) else len(_GOAL_WEIGHTS))

    def cost(self, rows: np.ndarray) -> np.ndarray:
        return np.linalg.norm(self._costs[rows], self._norm, axis=1)

    def unfinished(self, rows: np.ndarray) -> np.ndarray:
        goal, *limits = (term.now[rows] for term in self._terms)
        worst = np.max(limits, axis=0)
        if not self._aims.all():  # so that the goal does not keep a relation from ending exactly
            nearly = (goal <= 0) & (worst <= _AIM_PAST * self.cost(rows))
            self.stage[rows] = np.maximum(self.stage[rows], _LIMITS_ONLY * nearly)
        met = (worst <= _MET) & ((goal <= 0) | (self.stage[rows] > 0))
        return rows[~met & (self.stage[rows] < len(_GOAL_WEIGHTS))]

    def step(self, rows: np.ndarray) -> None:
        """Make each row's best move, or else go on to its next stage."""
        space, norm, column_of = self._space, self._norm, self._column_of
        points, stage = self._points[rows], self.stage[rows, None]
        size = np.maximum(self.cost(rows), _LEAST_COST)[:, None]
        weights = [_GOAL_WEIGHTS[stage], *[1.0] * (len(self._terms) - 1)]
        margins = [aim * size for aim in self._aims]
        lacking = [
            np.maximum(t.now[rows, None] + m, 0) for t, m in zip(self._terms, margins, strict=True)
        ]

        slid = self._slides(rows, weights, lacking, _LONGEST_SLIDE * size / norm / 2.0**stage)
        slide, options = slid - points[:, space.sliders], space.option_column
        moves = Moves(rows, slide, self._held[rows][:, options], points[:, options])
        before = sum(weight * lack**2 for weight, lack in zip(weights, lacking, strict=True))
        drop = before - sum(
            weight * np.maximum(term.after(moves) + margin, 0) ** 2
            for term, weight, margin in zip(self._terms, weights, margins, strict=True)
        )
        slid_cost = np.abs(slid - space.origin[rows][:, space.sliders]) * space.unit_cost
        cost, was = np.hstack([slid_cost, self._option_cost[rows]]), self._costs[rows][:, column_of]
        extra = np.maximum(cost**norm - was**norm, 0) / (norm * size ** (norm - 1))
        charge = _MOVE_CHARGE * np.sqrt(before) + _COLUMN_CHARGE * size * (was == 0) * (norm == 1)
        worth = drop / (extra + charge * min(1, 10 / points.shape[1]) + 1e-300)
        worth[drop <= _STALLED * before / points.shape[1]] = 0
        if space.max_columns < points.shape[1]:
            full = (self._costs[rows] > 0).sum(axis=1, keepdims=True) >= space.max_columns
            worth[full & (was == 0)] = 0

        picks, helps = worth.argmax(axis=1), worth.max(axis=1) > 0
        self.stage[rows] += ~helps
        chosen = np.flatnonzero(helps)
        if len(chosen):
            picks = picks[chosen]
            for term in self._terms:
                term.make(chosen, picks)
            codes = np.hstack([slid, np.tile(space.option_code, (len(rows), 1))])
            cell = rows[chosen], column_of[picks]
            self._points[cell], self._costs[cell] = codes[chosen, picks], cost[chosen, picks]
            self._held[cell] = np.maximum(picks - len(space.sliders), -1)

    def points_on_grid(self) -> np.ndarray:
        space, points = self._space, self._points
        slid, own = space.snapped(points[:, space.sliders]), space.origin[:, space.sliders]
        points[:, space.sliders] = np.where(self._costs[:, space.sliders] > 0, slid, own)
        return points

    def _slides(
        self, rows: np.ndarray, weights: list[Any], lacking: list[np.ndarray], longest: np.ndarray
    ) -> np.ndarray:
        """Where a Newton step takes each slider: on the grid, and not past its own value."""
        space = self._space
        value, own = self._points[rows][:, space.sliders], space.origin[rows][:, space.sliders]
        slope, curvature = np.zeros_like(value), np.full_like(value, 1e-300)
        for term, weight, lack in zip(self._terms, weights, lacking, strict=True):
            first, second = term.derivatives(rows)
            slope += weight * lack * first
            curvature += weight * (lack > 0) * (first**2 + lack * second)

        sign, anchor = np.where(slope > 0, -1.0, 1.0), space.anchor[rows]
        length = np.minimum(np.abs(slope) / curvature, longest / space.unit_cost)
        # To the nearest grid point, but outward once a limit has to be met exactly.
        length -= space.step / 2 * (self.stage[rows, None] < _LIMITS_ONLY)
        wanted = value + sign * np.maximum(length, 2e-6 * space.step)
        steps = sign * np.ceil(sign * (wanted - anchor) / space.step - 1e-6)
        lower, upper = space.lower[rows], space.upper[rows]
        to = np.minimum(np.maximum(anchor + steps * space.step, lower), upper)
        home = (value != own) & ((wanted - own) * (value - own) <= 0)
        home |= np.abs(to - own) < 1e-6 * space.step
        return np.where(home, own, np.where(lower <= upper, to, value))
