"""From a point that breaks a limit to one that does not, and still gains what the goal needs.

It is a greedy descent on the sum of the squared shortfalls. Each round makes the one move that
lowers that sum most for its cost, so giving a change back comes first. Where the goal and the
limits cannot both be met, the goal gives way.
"""

import numpy as np

from ifonly.rules.space import Space
from ifonly.search import shortfalls
from ifonly.search.problem import Problem, Tangent
from ifonly.search.shortfalls import Moves, Shortfall

# Shares of the point's cost.
_AIM_PAST = 0.01  # since a sum of squares only creeps up on zero
_LONGEST_SLIDE = 0.2
_MOVE_CHARGE = 0.02
_COLUMN_CHARGE = 0.03
_LEAST_COST = 0.1
# The goal's weight after each time that a descent has stalled.
_GOAL_WEIGHTS = np.array([1, 0.2, 0.02, 0])
_MET = 1e-11


def mend(problem: Problem, points: np.ndarray, tangent: Tangent, need: np.ndarray) -> np.ndarray:
    """`need` is what the goal still lacks at `points`; negative for a surplus."""
    space, points = problem.space, points.copy()
    goal = shortfalls.of_goal(problem, tangent, need)
    relations = [
        shortfalls.of_relation(problem, r, points) for r in problem.verifier.policy.relations
    ]
    oddness = [shortfalls.OddnessShortfall(problem, points)] if problem.most_oddness.size else []
    terms: list[Shortfall] = [goal, *oddness, *relations]
    # A relation is not overshot: it may be one half of an equality.
    aims_past = np.array([_AIM_PAST] * (1 + len(oddness)) + [0] * len(relations))

    sliders, width = len(space.sliders), points.shape[1]
    column_of = np.concatenate([space.sliders, space.option_column])
    costs, held = space.costs(points), np.full(points.shape, -1)
    taken_rows, taken = np.nonzero(space.taken(points))
    held[taken_rows, space.option_column[taken]] = taken
    going_home = space.option_code == space.origin[:, space.option_column]
    option_cost = np.where(going_home, 0, space.option_cost)
    stalls, rows = np.zeros(len(points), int), np.arange(len(points))
    rounds = (30 + 2 * width) * problem.norm
    for done in range(rounds + 10):
        size = np.maximum(np.linalg.norm(costs[rows], problem.norm, axis=1), _LEAST_COST)
        now = np.array([term.now[rows] for term in terms])
        nearly = (now[0] <= 0) & (now[1:] <= _AIM_PAST * size).all(axis=0)
        last = len(_GOAL_WEIGHTS) - 1
        stalls[rows] = np.maximum(
            stalls[rows], last * ((nearly & bool(relations)) | (done >= rounds))
        )
        met = (now[1:] <= _MET).all(axis=0) & ((now[0] <= 0) | (stalls[rows] > 0))
        going = ~met & (stalls[rows] <= last + 1)
        rows, size, now = rows[going], size[going], now[:, going]
        if not len(rows) or not len(column_of) or problem.must_stop():
            break
        weights = np.ones_like(now)
        weights[0] = _GOAL_WEIGHTS[stalls[rows].clip(0, last)]
        margins = aims_past[:, None] * size
        lacking = (now + margins).clip(0)

        here, at = space.take(rows), points[rows]
        longest = _LONGEST_SLIDE * size / problem.norm / 2.0 ** stalls[rows]
        slid = _slides(here, at, [t.derivatives(rows) for t in terms], weights, lacking, longest)
        moves = Moves(
            rows,
            slid - at[:, space.sliders],
            held[rows][:, space.option_column],
            at[:, space.option_column],
        )
        before = (weights * lacking**2).sum(axis=0)
        drop = before[:, None] - sum(
            weight[:, None] * (term.after(moves) + margin[:, None]).clip(0) ** 2
            for term, weight, margin in zip(terms, weights, margins, strict=True)
        )
        cost = np.hstack(
            [np.abs(slid - here.origin[:, space.sliders]) * space.unit_cost, option_cost[rows]]
        )
        was = costs[rows][:, column_of]
        extra = (cost**problem.norm - was**problem.norm) / (
            problem.norm * size[:, None] ** (problem.norm - 1)
        )
        charge = size[:, None] * (_MOVE_CHARGE + _COLUMN_CHARGE * (was == 0) * (problem.norm == 1))
        worth = drop / (extra.clip(0) + charge * min(1, 10 / width))
        worth[(was == 0) & ((costs[rows] > 0).sum(axis=1, keepdims=True) >= space.max_columns)] = 0
        worth[drop <= 0.01 * before[:, None] / width] = 0

        picks = worth.argmax(axis=1)
        helps = worth[np.arange(len(rows)), picks] > 0
        stalls[rows[~helps]] += 1
        if helps.any():
            chosen, picks = np.flatnonzero(helps), picks[helps]
            for term in terms:
                term.make(chosen, picks)
            codes = np.hstack([slid, np.tile(space.option_code, (len(rows), 1))])
            cell = rows[chosen], column_of[picks]
            points[cell], costs[cell] = codes[chosen, picks], cost[chosen, picks]
            held[cell] = np.maximum(picks - sliders, -1)
    slid = points[:, space.sliders]
    points[:, space.sliders] = np.where(
        costs[:, space.sliders] > 0, space.snapped(slid), space.origin[:, space.sliders]
    )
    return points


def _slides(
    space: Space,
    points: np.ndarray,
    derivatives: list[tuple[np.ndarray, np.ndarray | float]],
    weights: np.ndarray,
    lacking: np.ndarray,
    longest: np.ndarray,
) -> np.ndarray:
    """Where a Newton step takes each slider: outward to the grid, and not past the case's own."""
    value, own = points[:, space.sliders], space.origin[:, space.sliders]
    slope, curvature = np.zeros_like(value), np.full_like(value, 1e-300)
    for (first, second), weight, lack in zip(
        derivatives, weights[..., None], lacking[..., None], strict=True
    ):
        slope += weight * lack * first
        curvature += weight * (lack > 0) * (first**2 + lack * second)
    sign = np.where(slope > 0, -1.0, 1.0)
    length = np.minimum(np.abs(slope) / curvature, longest[:, None] / space.unit_cost)
    wanted = value + sign * np.maximum(length, 2e-6 * space.step)
    steps = sign * np.ceil(sign * (wanted - space.anchor) / space.step - 1e-6)
    to = np.clip(space.anchor + steps * space.step, space.lower, space.upper)
    home = (value != own) & ((wanted - own) * (value - own) <= 0) | (
        np.abs(to - own) < 1e-6 * space.step
    )
    return np.where(home, own, np.where(space.lower <= space.upper, to, value))
