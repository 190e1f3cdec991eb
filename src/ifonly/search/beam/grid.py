"""A number column's legal values, exactly as they would be typed."""

from typing import NamedTuple

import numpy as np

from ifonly._util.compiled import allocation_free, inlined, subroutine
from ifonly.search.beam.arrays import Columns

_NUDGE = 1e-6  # of a step: what division may be off by


class Grid(NamedTuple):
    own: float
    anchor: float
    step: float
    digits: float
    lower: float  # above `upper` if no value is open
    upper: float


@allocation_free
def grid_of(columns: Columns, case: int, column: int, most_cost: float) -> Grid:
    """With only the values that cost at most so much."""
    own, lower, upper = (
        columns.origin[case, column],
        columns.lower[case, column],
        columns.upper[case, column],
    )
    anchor, step, digits = (
        columns.anchor[case, column],
        columns.step[column],
        columns.digits[case, column],
    )
    grid = Grid(own, anchor, step, digits, lower, upper)
    if lower > upper:
        return grid
    reach = min(most_cost ** (1 / columns.norm), 1e50) / columns.unit_cost[column]
    lower = at_least(grid, own - reach) if own - reach > lower else lower
    upper = at_most(grid, own + reach) if own + reach < upper else upper
    return Grid(own, anchor, step, digits, lower, upper)


@subroutine
def point(grid: Grid, steps: float) -> float:
    value = grid.anchor + steps * grid.step
    if abs(value - grid.own) < _NUDGE * grid.step:
        return grid.own
    return np.rint(value * grid.digits) / grid.digits if abs(value * grid.digits) < 1e16 else value


@subroutine
def at_least(grid: Grid, value: float) -> float:
    steps = np.ceil((value - grid.anchor) / grid.step - _NUDGE)
    found = point(grid, steps)
    return found if found >= value else point(grid, steps + 1)


@subroutine
def at_most(grid: Grid, value: float) -> float:
    steps = np.floor((value - grid.anchor) / grid.step + _NUDGE)
    found = point(grid, steps)
    return found if found <= value else point(grid, steps - 1)


@subroutine
def below(grid: Grid, value: float) -> float:
    found = at_most(grid, value)
    return found if found < value else at_most(grid, value - grid.step / 2)


@subroutine
def above(grid: Grid, value: float) -> float:
    found = at_least(grid, value)
    return found if found > value else at_least(grid, value + grid.step / 2)


@inlined
def count_up_to(cuts: np.ndarray, value: float) -> int:
    """How many of the sorted cuts send `value` up."""
    low, high = 0, len(cuts)
    while low < high:
        middle = (low + high) // 2
        if cuts[middle] <= value:
            low = middle + 1
        else:
            high = middle
    return low
