"""The cheapest way to gain a given amount of slack, were the model linear.

It is a knapsack over whole grid steps and real categories; nothing is relaxed and rounded.
Each round notes the cheapest single move that would finish, then makes the move with the
best gain for its cost among those that would not. The cheapest finish noted wins.
"""

from typing import NamedTuple

import numpy as np

from ifonly.rules.space import Space
from ifonly.search.problem import Tangent

# Under l1, one more changed column must save this share of the cost to be worth reading.
_COLUMN_CHARGE = 0.01
# Under l2 the cost of a column grows as it moves, so sliders move in this many small parts.
_L2_PARTS = 40
_TINY = 1e-12


class _Moves(NamedTuple):
    """Arrays of shape (cases, sliders + options)."""

    code: np.ndarray
    gain: np.ndarray
    cost: np.ndarray  # the column's cost after the move, to the power of the norm
    possible: np.ndarray


def cheapest_point(
    space: Space, start: np.ndarray, tangent: Tangent, need: np.ndarray, norm: int
) -> np.ndarray:
    """Move on from `start` to gain `need`, or else as much as the space allows."""
    points = _greedy(space, start, tangent, need, norm, with_options=True)
    # An option usually gains more than was left to gain, so the sliders can give some back.
    restart = points.copy()
    restart[:, space.sliders] = start[:, space.sliders]
    rows = np.flatnonzero((restart != start).any(axis=1) & (restart != points).any(axis=1))
    if len(rows):
        left = need - gain_between(space, tangent, start, restart)
        space, tangent = space.take(rows), tangent.take(rows)
        points[rows] = _greedy(space, restart[rows], tangent, left[rows], norm, with_options=False)
    return points


def gain_between(space: Space, tangent: Tangent, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    sliding = (tangent.slope * (new - old)[:, space.sliders]).sum(axis=1)
    switched = space.taken(new).astype(float) - space.taken(old)
    return sliding + (tangent.option_gain * switched).sum(axis=1)


def _greedy(
    space: Space,
    start: np.ndarray,
    tangent: Tangent,
    need: np.ndarray,
    norm: int,
    *,
    with_options: bool,
) -> np.ndarray:
    sliders = len(space.sliders)
    column_of = np.concatenate([space.sliders, space.option_column])
    charge = _COLUMN_CHARGE if norm == 1 else 0.0
    parts = 1 if norm == 1 else max(_L2_PARTS, 2 * sliders)

    points, best, best_cost = start.copy(), start.copy(), np.full(len(start), np.inf)
    costs, left = space.costs(start) ** norm, need.copy()
    slid_gain, slid_cost = np.zeros((2, len(start)))
    rows = np.flatnonzero(need > 0)
    for _ in range(2 * start.shape[1] + 2 * parts):
        if not len(rows) or not len(column_of):
            break
        here, each = space.take(rows), np.arange(len(rows))
        local = tangent.take(rows)
        finish, advance = _moves(here, points[rows], local, left[rows], need[rows] / parts, norm)
        changed = points[rows] != here.origin
        usable = _within_column_limit(here, points[rows], local, advance, left[rows], column_of)
        usable[:, sliders:] &= with_options
        count = changed.sum(axis=1, keepdims=True) + ~changed[:, column_of]
        before, total = costs[rows][:, column_of], costs[rows].sum(axis=1, keepdims=True)

        surplus = (finish.gain - left[rows, None]) / (slid_gain[rows, None] + _TINY)
        surplus[:, :sliders] = 0
        refund = slid_cost[rows, None] * surplus.clip(0, 1)
        price = (total + finish.cost - before - refund) * (1 + charge * count)
        price = np.where(finish.possible & usable & (count <= space.max_columns), price, np.inf)
        pick = price.argmin(axis=1)
        better = price[each, pick] < best_cost[rows]
        won = rows[better]
        best[won], best_cost[won] = points[won], price[each, pick][better]
        best[won, column_of[pick[better]]] = finish.code[each, pick][better]

        extra = np.maximum(advance.cost - before, _TINY)
        worth = np.where(advance.possible & usable, advance.gain / extra, 0)
        pick = worth.argmax(axis=1)
        # Gains by sliders may be refunded later, so only the rest is sure to be paid.
        sure = total[:, 0] - slid_cost[rows] * (len(column_of) > sliders and with_options)
        going = (worth[each, pick] > 0) & (sure + extra[each, pick] < best_cost[rows])
        rows, each, pick = rows[going], each[going], pick[going]
        points[rows, column_of[pick]] = advance.code[each, pick]
        costs[rows, column_of[pick]] = advance.cost[each, pick]
        left[rows] -= advance.gain[each, pick]
        slid_gain[rows] += advance.gain[each, pick] * (pick < sliders)
        slid_cost[rows] += extra[each, pick] * (pick < sliders)

    points = np.where(np.isfinite(best_cost)[:, None], best, points)
    slid, unmoved = points[:, space.sliders], start[:, space.sliders]
    points[:, space.sliders] = np.where(slid == unmoved, unmoved, space.snapped(slid))
    return points


def _moves(
    space: Space,
    points: np.ndarray,
    tangent: Tangent,
    left: np.ndarray,
    part: np.ndarray,
    norm: int,
) -> tuple[_Moves, _Moves]:
    """For every slider and option: the least move that gains `left`, and a move that gains less."""
    # Mirror the sliders so that up is always the way that gains.
    sign, rate = np.where(tangent.slope < 0, -1.0, 1.0), np.abs(tangent.slope) + 1e-200
    value, own = sign * points[:, space.sliders], sign * space.origin[:, space.sliders]
    near = np.where(sign > 0, space.lower, -space.upper)
    far = np.where(sign > 0, space.upper, -space.lower)
    anchor, nudge = sign * space.anchor, 1e-6 * space.step

    def gaining(amount: np.ndarray) -> np.ndarray:
        wanted = np.clip(value + amount[:, None] / rate, value + 2 * nudge, far + 2 * space.step)
        steps = np.ceil((wanted - nudge - anchor) / space.step)
        return np.maximum(near, anchor + steps * space.step)

    held = np.zeros_like(points)
    rows, options = np.nonzero(space.taken(points))
    held[rows, space.option_column[options]] = tangent.option_gain[rows, options]
    option_gain = tangent.option_gain - held[:, space.option_column]
    helps = (option_gain > 0) & np.isfinite(space.option_cost)
    option_cost = np.where(helps, space.option_cost, 0) ** norm
    option_code = np.broadcast_to(space.option_code, helps.shape)

    def moves(to: np.ndarray, options: np.ndarray) -> _Moves:
        slides = (to > value + nudge) & (near - nudge <= to) & (to <= far + nudge)
        return _Moves(
            np.hstack([sign * to, option_code]),
            np.hstack([(to - value) * rate, option_gain]),
            np.hstack([(np.abs(to - own) * space.unit_cost) ** norm, option_cost]),
            np.hstack([slides & (tangent.slope != 0), options]),
        )

    enough = gaining(left)
    short = np.minimum(enough - space.step, far)
    if norm != 1:
        short = np.minimum(short, gaining(part))
    finishes = option_gain >= left[:, None]
    return moves(enough, helps & finishes), moves(short, helps & ~finishes)


def _within_column_limit(
    space: Space,
    points: np.ndarray,
    tangent: Tangent,
    advance: _Moves,
    left: np.ndarray,
    column_of: np.ndarray,
) -> np.ndarray:
    """Which moves leave enough gain within reach of the columns that may still change."""
    if space.max_columns >= points.shape[1]:
        return np.ones(advance.gain.shape, bool)
    sliders, value = len(space.sliders), points[:, space.sliders]
    capacity = np.zeros_like(points)
    room = np.maximum((space.upper - value) * tangent.slope, (space.lower - value) * tangent.slope)
    capacity[:, space.sliders] = np.where(space.lower <= space.upper, room.clip(0), 0)
    offered = np.where(np.isfinite(space.option_cost), advance.gain[:, sliders:], 0)
    np.maximum.at(capacity.T, space.option_column, offered.T)

    changed = points != space.origin
    slots = space.max_columns - changed.sum(axis=1, keepdims=True)
    ranked = -np.sort(-np.where(changed, 0, capacity), axis=1)
    others = (ranked * (np.arange(points.shape[1]) < slots - 1)).sum(axis=1)
    lacking = left - others - (capacity * changed).sum(axis=1)
    # Where nothing suffices, the columns that gain most are still worth taking.
    least = np.minimum(lacking[:, None], np.take_along_axis(ranked, (slots - 1).clip(0), axis=1))
    return (changed | ((slots > 0) & (capacity >= least)))[:, column_of]
