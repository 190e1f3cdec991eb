"""What the compiled loops share. They take one case at a time, without the interpreter's lock.

A *move* is a position among the sliders and then the options.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numba
import numpy as np

from ifonly.rules.space import Space


def compiled(function: Callable[..., Any]) -> Any:
    loop: Any = numba.njit(function, nogil=True, error_model="numpy")
    with suppress(RuntimeError):  # with nowhere to keep the code, each process compiles it
        loop.enable_caching()
    return loop


def dense(array: np.ndarray, kind: type = float) -> np.ndarray:
    """One memory layout and type, so that each loop is compiled once."""
    return np.require(array, kind, ["C", "W"])


class Menu(NamedTuple):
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


def menu_of(space: Space) -> Menu:
    arrays = (dense(getattr(space, name)) for name in Menu._fields[:-2])
    column_of = dense(np.concatenate([space.sliders, space.option_column]), int)
    return Menu._make([*arrays, column_of, int(space.max_columns)])


@compiled
def holdings(menu: Menu, case: int, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each column: what its change costs, and the move to the option that it holds, or -1."""
    costs, held, sliders = np.zeros(len(point)), np.zeros(len(point), np.int64), len(menu.step)
    for column in range(len(point)):
        held[column] = -1
    for move in range(len(menu.column_of)):
        column = menu.column_of[move]
        shift = point[column] - menu.origin[case, column]
        if move < sliders:
            costs[column] = abs(shift) * menu.unit_cost[move]
        elif shift != 0 and point[column] == menu.option_code[move - sliders]:
            costs[column], held[column] = menu.option_cost[case, move - sliders], move
    return costs, held
