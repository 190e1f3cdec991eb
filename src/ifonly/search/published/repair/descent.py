"""From a point that breaks a limit to one that does not, and still gains what the goal needs.

It is a greedy descent on the sum of the squared shortfalls. Each round makes the one move that
lowers that sum most for its cost, so giving a change back comes first. Where the goal and the
limits cannot both be met, the goal gives way.
"""

from math import sqrt

import numpy as np

from ifonly._util.compiled import compiled, dense, subroutine
from ifonly.search.published.problem import GradientProblem, Tangent
from ifonly.search.published.repair import shortfalls
from ifonly.search.published.repair.anomaly import Distance, after_each, distance_of, follow
from ifonly.search.published.repair.moves import SpaceArrays, as_arrays, holdings
from ifonly.search.published.repair.shortfalls import AnomalyLimit, Linear

# Shares of the point's cost.
_AIM_PAST = 0.01  # since a sum of squares only creeps up on zero
_LONGEST_SLIDE = 0.2
_COLUMN_CHARGE = 0.03
_LEAST_COST = 0.1
# Of the shortfall. Without it, many tiny moves would be preferred to one that gets somewhere.
_MOVE_CHARGE = 0.05
# About what it costs to move a row by one standard deviation.
_COST_OF_A_DEVIATION = 0.2
# The goal's weight after each time that a descent has stalled.
_GOAL_WEIGHTS = (1.0, 0.2, 0.02, 0.0, 0.0)
_LIMITS_ONLY = 3
_STALLED = 0.01  # of the sum of squares, over the number of columns
_MET = 1e-11
_RISEN = 1e-12
_ATTEMPTS = 8


def repair(
    problem: GradientProblem,
    points: np.ndarray,
    tangent: Tangent,
    need: np.ndarray,
    ceiling: np.ndarray,
) -> np.ndarray:
    """`need` is what the goal still lacks. A point is given up once it costs its `ceiling`."""
    space, terms = problem.space, shortfalls.linear(problem, points, tangent, need)
    limit, points = shortfalls.anomaly_limit(problem, points), dense(points).copy()
    _repair_each(as_arrays(space), terms, limit, points, dense(ceiling), problem.norm)
    slid, own = points[:, space.grid_columns], space.origin[:, space.grid_columns]
    points[:, space.grid_columns] = np.where(slid != own, space.snapped(slid), own)
    return points


def repair_exactly(problem: GradientProblem, points: np.ndarray) -> np.ndarray:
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
        points[rows] = repair(batch, here, batch.tangent(here), need, np.full(len(rows), np.inf))
    return points


@compiled
def _repair_each(
    space: SpaceArrays,
    terms: Linear,
    limit: AnomalyLimit,
    points: np.ndarray,
    ceiling: np.ndarray,
    norm: int,
) -> None:
    rounds, count = (30 + 2 * points.shape[1]) * norm, terms.now.shape[1]
    for case in range(len(points)):
        point, now, rise = points[case], terms.now[case], terms.rise[case]
        costs, held = holdings(space, case, point)
        distance, stage = distance_of(space, limit, case, point), 0
        # The linear terms', then the anomaly score's.
        lacking = np.zeros(count + 1)
        for done in range(rounds + 10):
            cost = 0.0
            for share in costs:
                cost += share if norm == 1 else share * share
            cost = cost if norm == 1 else sqrt(cost)
            size = max(cost, _LEAST_COST)

            worst = _beyond(distance.squared[0], limit.allowed[case]) if limit.limited else -1.0
            lacking[0] = max(now[0] + _AIM_PAST * size, 0.0)
            lacking[count] = max(worst + _AIM_PAST * size, 0.0) if limit.limited else 0.0
            for term in range(1, count):  # not overshot: a relation may be half of an equality
                lacking[term] = max(now[term], 0.0) if rise[term] > _RISEN else 0.0
                worst = max(worst, lacking[term])

            # Near the end, the goal must not keep a relation from ending exactly.
            if done >= rounds or (count > 1 and now[0] <= 0 and worst <= _AIM_PAST * cost):
                stage = max(stage, _LIMITS_ONLY)
            met = worst <= _MET and (now[0] <= 0 or stage > 0)
            if met or stage == len(_GOAL_WEIGHTS) or not cost < ceiling[case]:
                break
            longest = _LONGEST_SLIDE * size / norm / (1 << stage)
            codes = _proposals(space, terms, limit, distance, case, point, lacking, stage, longest)
            squared = after_each(space, limit, distance, point, codes)
            move, new_cost = _best_move(
                space,
                terms,
                limit,
                case,
                point,
                costs,
                held,
                codes,
                squared,
                lacking,
                stage,
                size,
                norm,
            )
            if move < 0:
                stage += 1
                continue

            column, on_grid = space.column_of[move], move < len(space.step)
            amount = codes[move] - point[column] if on_grid else 1.0
            for term in range(count):
                now[term] += _change(terms.rate, case, term, move, amount, held[column])
                rise[term] += _change(terms.rise_rate, case, term, move, amount, held[column])
            if limit.limited:
                follow(space, limit, distance, move, point[column], codes[move], squared[move])
            point[column], costs[column] = codes[move], new_cost
            held[column] = -1 if on_grid else move


@subroutine
def _proposals(
    space: SpaceArrays,
    terms: Linear,
    limit: AnomalyLimit,
    distance: Distance,
    case: int,
    point: np.ndarray,
    lacking: np.ndarray,
    stage: int,
    longest: float,
) -> np.ndarray:
    """Each move's code. A number takes a Newton step: to the grid, and not past its own value."""
    codes, grids = np.zeros(len(space.column_of)), len(space.step)
    for move in range(grids, len(codes)):
        codes[move] = space.option_code[move - grids]
    factor = _COST_OF_A_DEVIATION / sqrt(max(distance.squared[0], 1e-12))
    for move in range(grids):
        value, own = point[space.column_of[move]], space.origin[case, space.column_of[move]]
        slope, curvature = 0.0, 1e-300
        for term in range(len(lacking) - 1):
            if lacking[term] > 0:
                weight, first = 1.0 if term else _GOAL_WEIGHTS[stage], terms.rate[case, term, move]
                slope += weight * lacking[term] * first
                curvature += weight * first * first
        if lacking[-1] > 0:
            at, per_unit = limit.input_of[move], limit.per_unit[move]
            first = factor * distance.pull[at] * per_unit
            second = factor * distance.diagonal[at] * per_unit * per_unit
            slope += lacking[-1] * first
            curvature += first * first + lacking[-1] * second

        sign, step, anchor = -1.0 if slope > 0 else 1.0, space.step[move], space.anchor[case, move]
        length = min(abs(slope) / curvature, longest / space.unit_cost[move])
        # To the nearest grid point, but outward once a limit has to be met exactly.
        length -= step / 2 * (stage < _LIMITS_ONLY)
        wanted = value + sign * max(length, 2e-6 * step)
        steps = sign * np.ceil(sign * (wanted - anchor) / step - 1e-6)
        lower, upper = space.lower[case, move], space.upper[case, move]
        to = min(max(anchor + steps * step, lower), upper)
        if (value != own and (wanted - own) * (value - own) <= 0) or abs(to - own) < 1e-6 * step:
            codes[move] = own
        else:
            codes[move] = to if lower <= upper else value
    return codes


@subroutine
def _best_move(
    space: SpaceArrays,
    terms: Linear,
    limit: AnomalyLimit,
    case: int,
    point: np.ndarray,
    costs: np.ndarray,
    held: np.ndarray,
    codes: np.ndarray,
    squared: np.ndarray,
    lacking: np.ndarray,
    stage: int,
    size: float,
    norm: int,
) -> tuple[int, float]:
    """The move, or -1 if none helps, and its column's cost after it."""
    before, changes, grids = 0.0, 0, len(space.step)
    for term in range(len(lacking)):
        before += (1.0 if term else _GOAL_WEIGHTS[stage]) * lacking[term] * lacking[term]
    for share in costs:
        changes += share > 0

    best, best_worth, best_cost = -1, 0.0, 0.0
    for move in range(len(codes)):
        column = space.column_of[move]
        was, amount, shift = costs[column], 1.0, codes[move] - space.origin[case, column]
        if move < grids:
            amount, cost = codes[move] - point[column], abs(shift) * space.unit_cost[move]
        else:
            cost = space.option_cost[case, move - grids] if shift else 0.0
        if cost == np.inf or (was == 0 and changes >= space.max_columns):
            continue

        drop = before
        for term in range(len(lacking) - 1):
            risen = _change(terms.rise_rate, case, term, move, amount, held[column])
            if terms.rise[case, term] + risen > _RISEN:
                change = _change(terms.rate, case, term, move, amount, held[column])
                lack = max(
                    terms.now[case, term] + change + (0.0 if term else _AIM_PAST * size), 0.0
                )
                drop -= (1.0 if term else _GOAL_WEIGHTS[stage]) * lack * lack
        if limit.limited:
            lack = max(_beyond(squared[move], limit.allowed[case]) + _AIM_PAST * size, 0.0)
            drop -= lack * lack

        extra = cost - was if norm == 1 else (cost * cost - was * was) / (2 * size)
        charge = _MOVE_CHARGE * sqrt(before) + _COLUMN_CHARGE * size * (was == 0 and norm == 1)
        worth = drop / (max(extra, 0.0) + charge * min(1.0, 10 / len(point)) + 1e-300)
        if drop > _STALLED * before / len(point) and worth > best_worth:
            best, best_worth, best_cost = move, worth, cost
    return best, best_cost


@subroutine
def _change(rate: np.ndarray, case: int, term: int, move: int, amount: float, held: int) -> float:
    return rate[case, term, move] * amount - (rate[case, term, held] if held >= 0 else 0.0)


@subroutine
def _beyond(squared: float, allowed: float) -> float:
    return _COST_OF_A_DEVIATION * (sqrt(max(squared, 0.0)) - allowed)
