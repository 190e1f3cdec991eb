"""From a point that breaks a limit to one that does not, and still gains what the goal needs.

It is a greedy descent on the sum of the squared shortfalls. Each round makes the one move that
lowers that sum most for its cost, so giving a change back comes first. Where the goal and the
limits cannot both be met, the goal gives way.
"""

from math import sqrt

import numpy as np

from ifonly.search import shortfalls
from ifonly.search.compiled import Menu, compiled, dense, holdings, menu_of
from ifonly.search.oddness import Distance, after_each, distance_of, follow
from ifonly.search.problem import Problem, Tangent
from ifonly.search.shortfalls import Linear, Oddness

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


def mend(
    problem: Problem, points: np.ndarray, tangent: Tangent, need: np.ndarray, ceiling: np.ndarray
) -> np.ndarray:
    """`need` is what the goal still lacks. A point is given up once it costs its `ceiling`."""
    space, terms = problem.space, shortfalls.linear(problem, points, tangent, need)
    odd, points = shortfalls.oddness(problem, points), dense(points).copy()
    _mend_each(menu_of(space), terms, odd, points, dense(ceiling), problem.norm)
    slid, own = points[:, space.sliders], space.origin[:, space.sliders]
    points[:, space.sliders] = np.where(slid != own, space.snapped(slid), own)
    return points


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


@compiled
def _mend_each(
    menu: Menu, terms: Linear, odd: Oddness, points: np.ndarray, ceiling: np.ndarray, norm: int
) -> None:
    rounds, count = (30 + 2 * points.shape[1]) * norm, terms.now.shape[1]
    for case in range(len(points)):
        point, now, rise = points[case], terms.now[case], terms.rise[case]
        costs, held = holdings(menu, case, point)
        distance, stage = distance_of(menu, odd, case, point), 0
        # The linear terms', then the oddness's.
        lacking = np.zeros(count + 1)
        for done in range(rounds + 10):
            cost = 0.0
            for share in costs:
                cost += share if norm == 1 else share * share
            cost = cost if norm == 1 else sqrt(cost)
            size = max(cost, _LEAST_COST)

            worst = _beyond(distance.squared[0], odd.allowed[case]) if odd.limited else -1.0
            lacking[0] = max(now[0] + _AIM_PAST * size, 0.0)
            lacking[count] = max(worst + _AIM_PAST * size, 0.0) if odd.limited else 0.0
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
            codes = _proposals(menu, terms, odd, distance, case, point, lacking, stage, longest)
            squared = after_each(menu, odd, distance, point, codes)
            move, new_cost = _best_move(
                menu,
                terms,
                odd,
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

            column, is_slider = menu.column_of[move], move < len(menu.step)
            amount = codes[move] - point[column] if is_slider else 1.0
            for term in range(count):
                now[term] += _change(terms.rate, case, term, move, amount, held[column])
                rise[term] += _change(terms.rise_rate, case, term, move, amount, held[column])
            if odd.limited:
                follow(menu, odd, distance, move, point[column], codes[move], squared[move])
            point[column], costs[column] = codes[move], new_cost
            held[column] = -1 if is_slider else move


@compiled
def _proposals(
    menu: Menu,
    terms: Linear,
    odd: Oddness,
    distance: Distance,
    case: int,
    point: np.ndarray,
    lacking: np.ndarray,
    stage: int,
    longest: float,
) -> np.ndarray:
    """Each move's code. A slider takes a Newton step: to the grid, and not past its own value."""
    codes, sliders = np.zeros(len(menu.column_of)), len(menu.step)
    for move in range(sliders, len(codes)):
        codes[move] = menu.option_code[move - sliders]
    factor = _COST_OF_A_DEVIATION / sqrt(max(distance.squared[0], 1e-12))
    for move in range(sliders):
        value, own = point[menu.column_of[move]], menu.origin[case, menu.column_of[move]]
        slope, curvature = 0.0, 1e-300
        for term in range(len(lacking) - 1):
            if lacking[term] > 0:
                weight, first = 1.0 if term else _GOAL_WEIGHTS[stage], terms.rate[case, term, move]
                slope += weight * lacking[term] * first
                curvature += weight * first * first
        if lacking[-1] > 0:
            at, per_unit = odd.input_of[move], odd.per_unit[move]
            first = factor * distance.pull[at] * per_unit
            second = factor * distance.diagonal[at] * per_unit * per_unit
            slope += lacking[-1] * first
            curvature += first * first + lacking[-1] * second

        sign, step, anchor = -1.0 if slope > 0 else 1.0, menu.step[move], menu.anchor[case, move]
        length = min(abs(slope) / curvature, longest / menu.unit_cost[move])
        # To the nearest grid point, but outward once a limit has to be met exactly.
        length -= step / 2 * (stage < _LIMITS_ONLY)
        wanted = value + sign * max(length, 2e-6 * step)
        steps = sign * np.ceil(sign * (wanted - anchor) / step - 1e-6)
        lower, upper = menu.lower[case, move], menu.upper[case, move]
        to = min(max(anchor + steps * step, lower), upper)
        if (value != own and (wanted - own) * (value - own) <= 0) or abs(to - own) < 1e-6 * step:
            codes[move] = own
        else:
            codes[move] = to if lower <= upper else value
    return codes


@compiled
def _best_move(
    menu: Menu,
    terms: Linear,
    odd: Oddness,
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
    before, changes, sliders = 0.0, 0, len(menu.step)
    for term in range(len(lacking)):
        before += (1.0 if term else _GOAL_WEIGHTS[stage]) * lacking[term] * lacking[term]
    for share in costs:
        changes += share > 0

    best, best_worth, best_cost = -1, 0.0, 0.0
    for move in range(len(codes)):
        column = menu.column_of[move]
        was, amount, shift = costs[column], 1.0, codes[move] - menu.origin[case, column]
        if move < sliders:
            amount, cost = codes[move] - point[column], abs(shift) * menu.unit_cost[move]
        else:
            cost = menu.option_cost[case, move - sliders] if shift else 0.0
        if cost == np.inf or (was == 0 and changes >= menu.max_columns):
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
        if odd.limited:
            lack = max(_beyond(squared[move], odd.allowed[case]) + _AIM_PAST * size, 0.0)
            drop -= lack * lack

        extra = cost - was if norm == 1 else (cost * cost - was * was) / (2 * size)
        charge = _MOVE_CHARGE * sqrt(before) + _COLUMN_CHARGE * size * (was == 0 and norm == 1)
        worth = drop / (max(extra, 0.0) + charge * min(1.0, 10 / len(point)) + 1e-300)
        if drop > _STALLED * before / len(point) and worth > best_worth:
            best, best_worth, best_cost = move, worth, cost
    return best, best_cost


@compiled
def _change(rate: np.ndarray, case: int, term: int, move: int, amount: float, held: int) -> float:
    return rate[case, term, move] * amount - (rate[case, term, held] if held >= 0 else 0.0)


@compiled
def _beyond(squared: float, allowed: float) -> float:
    return _COST_OF_A_DEVIATION * (sqrt(max(squared, 0.0)) - allowed)
