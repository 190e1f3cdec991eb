"""A space as the compiled loops read it, one case at a time.

A *move* is a position among the grid columns and then the options.
"""

from typing import NamedTuple

import numpy as np

from ifonly._util.compiled import dense, subroutine
from ifonly.rules.space import Space


class SpaceArrays(NamedTuple):
    """A `Space` as plain arrays."""

    origin: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    anchor: np.ndarray
    option_cost: np.ndarray
    step: np.ndarray
    unit_cost: np.ndarray
    option_code: np.ndarray
    column_of: np.ndarray  # for each move
    max_columns: int


def as_arrays(space: Space) -> SpaceArrays:
    arrays = (dense(getattr(space, name)) for name in SpaceArrays._fields[:-2])
    column_of = dense(np.concatenate([space.grid_columns, space.option_column]), int)
    return SpaceArrays._make([*arrays, column_of, int(space.max_columns)])


@subroutine
def holdings(space: SpaceArrays, case: int, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each column: what its change costs, and the move to the option that it holds, or -1."""
    costs, held, grids = np.zeros(len(point)), np.zeros(len(point), np.int64), len(space.step)
    for column in range(len(point)):
        held[column] = -1
    for move in range(len(space.column_of)):
        column = space.column_of[move]
        shift = point[column] - space.origin[case, column]
        if move < grids:
            costs[column] = abs(shift) * space.unit_cost[move]
        elif shift != 0 and point[column] == space.option_code[move - grids]:
            costs[column], held[column] = space.option_cost[case, move - grids], move
    return costs, held
