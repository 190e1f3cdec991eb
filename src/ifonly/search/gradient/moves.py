"""The values worth trying in each column, where the models are smooth. A number gets a ladder."""

from math import inf

import numpy as np

from ifonly._util.compiled import inlined, subroutine
from ifonly.search.beam.arrays import Columns, Relations
from ifonly.search.beam.grid import Grid, above, at_least, at_most, below, grid_of
from ifonly.search.beam.moves import (
    Moves,
    add_options,
    empty_moves,
    finish_numbers,
    insert,
    room_at,
)

# Shares of the way from the anchor to the farthest value on each side, and back to the case's own.
_ONWARD = (1.0, 0.7, 0.45, 0.2, 0.06)
_BACK = (0.65, 0.35, 0.15, 0.04)
# In units of cost. A ladder up to a bound of 1e300 would have no rung of any use.
_FARTHEST = 100.0
# Under a relation, how the last few steps round can decide which column moves.
_STEPS = 3
_MOST_RUNGS = 80


@subroutine
def list_moves(
    columns: Columns,
    relations: Relations,
    case: int,
    anchor: np.ndarray,
    most_cost: float,
    explores: bool,
    retreats: bool,
) -> Moves:
    """Unless the anchor `explores`, it keeps its options or gives them up.

    Unless it `retreats`, it keeps each change whole or gives it up.
    """
    count = len(anchor)
    rungs, filled = np.empty((count, _MOST_RUNGS)), np.zeros(count, np.int64)
    for column in range(count):
        if columns.step[column]:
            grid = grid_of(columns, case, column, most_cost)
            farthest = _FARTHEST / columns.unit_cost[column]
            filled[column] = _ladder(rungs[column], grid, anchor[column], retreats, farthest)
            related = False
            for relation in range(len(relations.trigger)):
                related |= relations.weights[relation, column] != 0
            for steps in range(
                -_STEPS, (_STEPS + 1) if related and grid.lower <= grid.upper else -_STEPS
            ):
                rungs[column, filled[column]] = _legal(
                    grid, anchor[column] + steps * grid.step, steps
                )
                filled[column] += 1
    plain = filled.copy()
    # So that a relation can end exactly, each rung gets one that makes up for it in the others.
    for relation in range(len(relations.trigger)):
        weights, room = (
            relations.weights[relation],
            room_at(columns, relations, case, relation, anchor),
        )
        for column in range(count):
            if not (weights[column] and filled[column] > 1):
                continue
            grid = grid_of(columns, case, column, most_cost)
            for other in range(count):
                for rung in range(1 if other == column else plain[other] * (weights[other] != 0)):
                    left = room + (other != column) * weights[other] * (
                        rungs[other, rung] - anchor[other]
                    )
                    if (left < 0 or other == column) and filled[column] < _MOST_RUNGS:
                        exact = _legal(
                            grid, anchor[column] - left / weights[column], weights[column]
                        )
                        rungs[column, filled[column]] = exact
                        filled[column] += grid.lower <= grid.upper

    moves = empty_moves(count, _MOST_RUNGS * count + len(columns.option_code))
    for column in range(count):
        if not columns.step[column]:
            add_options(
                columns, case, column, moves, most_cost if explores else -inf, anchor[column]
            )
            continue
        values, listed = moves.value[moves.first[column] :], 0
        for rung in range(filled[column]):
            listed = insert(values, listed, rungs[column, rung])
        finish_numbers(columns, case, column, moves, listed)
    return moves


@inlined
def _ladder(rungs: np.ndarray, grid: Grid, anchor: float, retreats: bool, farthest: float) -> int:
    """In no order, and with repeats. Gives their number."""
    rungs[0], rungs[1], filled = grid.own, anchor, 1 + (abs(anchor - grid.own) > 0)
    if grid.lower > grid.upper:
        return filled
    for side in (-1.0, 1.0):
        nearest = above(grid, grid.own) if side > 0 else below(grid, grid.own)
        rungs[filled], filled = min(max(nearest, grid.lower), grid.upper), filled + 1
        start = max(anchor * side, grid.own * side) * side
        reach = min(((grid.upper if side > 0 else grid.lower) - start) * side, farthest)
        for share in _ONWARD:
            rungs[filled], filled = (
                _legal(grid, start + side * share * max(reach, 0.0), side),
                filled + 1,
            )
    if anchor != grid.own and retreats:
        for share in _BACK:
            back = grid.own - anchor
            rungs[filled], filled = _legal(grid, anchor + share * back, back), filled + 1
    return filled


@inlined
def _legal(grid: Grid, value: float, side: float) -> float:
    """The first point of the grid from `value` on to that side, or else the last that there is."""
    value = min(max(value, grid.lower), grid.upper)
    value = at_least(grid, value) if side > 0 else at_most(grid, value)
    return min(max(value, grid.lower), grid.upper)
