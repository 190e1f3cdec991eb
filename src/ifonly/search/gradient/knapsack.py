"""The cheapest way to gain a given amount of slack, were the model linear.

It is a knapsack over whole grid steps and real categories; nothing is relaxed and rounded.
Each round notes the cheapest single move that would finish, then makes the move with the
best gain for its cost among those that would not. The cheapest finish noted wins.
"""

from math import inf

import numpy as np

from ifonly._util.compiled import compiled, dense, subroutine
from ifonly.rules.space import Space
from ifonly.search.gradient.moves import SpaceArrays, as_arrays, holdings
from ifonly.search.gradient.problem import Tangent

# Under l1, one more changed column must save this share of the cost to be worth reading.
_COLUMN_CHARGE = 0.01
# Under l2 the cost of a column grows as it moves, so grid columns move in this many small parts.
_L2_PARTS = 40
_TINY = 1e-12


def cheapest_point(
    space: Space, start: np.ndarray, tangent: Tangent, need: np.ndarray, norm: int
) -> np.ndarray:
    """Move on from `start` to gain `need`, or else as much as the space allows."""
    points = dense(start).copy()
    _fill(as_arrays(space), points, dense(np.hstack(tangent)), dense(need), norm)
    slid, unmoved = points[:, space.grid_columns], start[:, space.grid_columns]
    points[:, space.grid_columns] = np.where(slid == unmoved, unmoved, space.snapped(slid))
    return points


def gain_between(space: Space, tangent: Tangent, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    sliding = np.vecdot(tangent.slope, dense((new - old)[:, space.grid_columns]))
    switched = space.taken(new).astype(float) - space.taken(old)
    return sliding + (tangent.option_gain * switched).sum(axis=1)


@compiled
def _fill(
    space: SpaceArrays, points: np.ndarray, gains: np.ndarray, need: np.ndarray, norm: int
) -> None:
    """`gains` is for each move: per unit of a grid column, or from the case's own to an option."""
    grids, moves = len(space.step), len(space.column_of)
    for case in range(len(points)):
        start, gain = points[case], gains[case]
        point = _greedy(space, case, start, gain, need[case], norm, moves)

        # An option usually gains more than was left to gain, so numbers can give some back.
        restart, slid, switched, left = point.copy(), False, False, need[case]
        for column in space.column_of[:grids]:
            slid |= point[column] != start[column]
            restart[column] = start[column]
        before, after = holdings(space, case, start)[1], holdings(space, case, point)[1]
        changes = 0  # an option may have taken the place of a grid column that went home
        for column in range(len(point)):
            changes += restart[column] != space.origin[case, column]
            if before[column] != after[column]:
                switched = True
                left -= gain[after[column]] - (gain[before[column]] if before[column] >= 0 else 0.0)
        if slid and switched and changes <= space.max_columns:
            point = _greedy(space, case, restart, gain, left, norm, grids)
        for column in range(len(point)):
            points[case, column] = point[column]


@subroutine
def _greedy(
    space: SpaceArrays,
    case: int,
    start: np.ndarray,
    gain: np.ndarray,
    need: float,
    norm: int,
    moves: int,
) -> np.ndarray:
    """By the first `moves` moves alone."""
    origin, column_of, grids = space.origin[case], space.column_of, len(space.step)
    charge = _COLUMN_CHARGE if norm == 1 else 0.0
    parts = 1 if norm == 1 else max(_L2_PARTS, 2 * grids)
    point, best, best_price = start.copy(), start, inf
    costs, held = holdings(space, case, point)
    left, slid_gain, slid_cost = need, 0.0, 0.0

    for _ in range(2 * len(point) + 2 * parts if need > 0 else 0):
        total, changes = 0.0, 0
        for column in range(len(point)):
            total += _power(costs[column], norm)
            changes += point[column] != origin[column]
        usable = _within_column_limit(space, case, point, held, gain, left)
        finish, finish_code = -1, 0.0
        advance, worth, code, gained, cost, extra = -1, 0.0, 0.0, 0.0, 0.0, 0.0

        for move in range(moves):
            column = column_of[move]
            if not usable[column]:
                continue
            here, end_price, to_gain = point[column], inf, 0.0
            if move < grids:
                end, to = _slides(
                    here,
                    gain[move],
                    left,
                    need / parts,
                    space.lower[case, move],
                    space.upper[case, move],
                    space.anchor[case, move],
                    space.step[move],
                    norm,
                )
                if end != here:
                    end_price = _power(abs(end - origin[column]) * space.unit_cost[move], norm)
                to_gain = (to - here) * gain[move]
                to_cost = abs(to - origin[column]) * space.unit_cost[move]
            else:
                end = to = space.option_code[move - grids]
                to_cost = space.option_cost[case, move - grids]
                more = gain[move] - (gain[held[column]] if held[column] >= 0 else 0.0)
                if more <= 0 or to_cost == inf:
                    continue
                if more >= left:
                    refund = slid_cost * min((more - left) / (slid_gain + _TINY), 1.0)
                    end_price = _power(to_cost, norm) - refund
                else:
                    to_gain = more

            before, count = _power(costs[column], norm), changes + (here == origin[column])
            price = (total + end_price - before) * (1 + charge * count)
            if price < best_price and count <= space.max_columns:
                best_price, finish, finish_code = price, move, end
            to_extra = max(_power(to_cost, norm) - before, _TINY)
            if to_gain > worth * to_extra:
                advance, worth = move, to_gain / to_extra
                code, gained, cost, extra = to, to_gain, to_cost, to_extra

        if finish >= 0:
            best = point.copy()
            best[column_of[finish]] = finish_code
        # Gains by grid columns may be refunded later, so only the rest is sure to be paid.
        if advance < 0 or total - slid_cost * (moves > grids) + extra >= best_price:
            break
        point[column_of[advance]], costs[column_of[advance]] = code, cost
        left -= gained
        if advance < grids:
            slid_gain, slid_cost = slid_gain + gained, slid_cost + extra
        else:
            held[column_of[advance]] = advance
    return best if best_price < inf else point


@subroutine
def _power(cost: float, norm: int) -> float:
    return cost if norm == 1 else cost * cost


@subroutine
def _slides(
    here: float,
    slope: float,
    left: float,
    part: float,
    lower: float,
    upper: float,
    anchor: float,
    step: float,
    norm: int,
) -> tuple[float, float]:
    """The nearest value that gains `left`, and one that gains less; `here` where there is none."""
    if slope == 0 or lower > upper:
        return here, here
    # Mirrored, so that up is always the way that gains.
    sign, near, far = (1.0, lower, upper) if slope > 0 else (-1.0, -upper, -lower)
    value, anchor, nudge = sign * here, sign * anchor, 1e-6 * step

    def gaining(amount: float) -> float:
        wanted = min(max(value + amount / abs(slope), value + 2 * nudge), far + 2 * step)
        return max(near, anchor + np.ceil((wanted - nudge - anchor) / step) * step)

    def if_open(to: float) -> float:
        return sign * to if to > value + nudge and near - nudge <= to <= far + nudge else here

    enough = gaining(left)
    short = min(enough - step, far)
    return if_open(enough), if_open(short if norm == 1 else min(short, gaining(part)))


@subroutine
def _within_column_limit(
    space: SpaceArrays,
    case: int,
    point: np.ndarray,
    held: np.ndarray,
    gain: np.ndarray,
    left: float,
) -> np.ndarray:
    """Which columns leave enough gain within reach of those that may still change."""
    usable, grids = np.zeros(len(point), np.int64), len(space.step)
    if space.max_columns >= len(point):
        usable.fill(1)
        return usable
    capacity = np.zeros(len(point))
    for move in range(len(space.column_of)):
        column, room = space.column_of[move], 0.0
        if move < grids and space.lower[case, move] <= space.upper[case, move]:
            end = space.upper[case, move] if gain[move] > 0 else space.lower[case, move]
            room = (end - point[column]) * gain[move]
        elif move >= grids and space.option_cost[case, move - grids] < inf:
            room = gain[move] - (gain[held[column]] if held[column] >= 0 else 0.0)
        capacity[column] = max(capacity[column], room)

    slots, lacking, unranked = space.max_columns, left, capacity.copy()
    for column in range(len(point)):
        if point[column] != space.origin[case, column]:
            usable[column], unranked[column] = 1, 0.0
            slots, lacking = slots - 1, lacking - capacity[column]
    last = inf
    for slot in range(slots):
        top = 0
        for column in range(len(point)):
            top = column if unranked[column] > unranked[top] else top
        last, unranked[top] = unranked[top], 0.0
        lacking -= last * (slot < slots - 1)
    # Where nothing suffices, the columns that gain most are still worth taking.
    for column in range(len(point) if slots > 0 else 0):
        usable[column] |= capacity[column] >= min(lacking, last)
    return usable
