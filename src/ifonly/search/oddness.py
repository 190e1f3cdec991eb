"""A point's squared distance from its normal, kept up to date inside the loop that mends it."""

from typing import NamedTuple

import numpy as np

from ifonly.search.compiled import Menu, compiled
from ifonly.search.shortfalls import Oddness


class Distance(NamedTuple):
    squared: np.ndarray  # one entry, so that it can be updated
    pull: np.ndarray  # half its gradient
    across: np.ndarray  # for each move: the precision between its input and the category held
    basis: np.ndarray
    diagonal: np.ndarray
    ridge: float


@compiled
def distance_of(menu: Menu, odd: Oddness, case: int, point: np.ndarray) -> Distance:
    across = np.zeros(len(menu.column_of))
    if not odd.limited:
        return Distance(np.zeros(1), across, across, odd.basis[0], across, 1.0)
    normal, deviation = odd.normal[case], odd.deviation[case]
    basis, ridge = odd.basis[normal], odd.ridge[normal]
    explained, pull = np.zeros(basis.shape[1]), np.zeros(len(deviation))
    for at in range(len(deviation)):
        for direction in range(len(explained)):
            explained[direction] += deviation[at] * basis[at, direction]
    for at in range(len(deviation)):
        pull[at] = (deviation[at] - _dot(basis[at], explained)) / ridge
    distance = Distance(np.zeros(1), pull, across, basis, odd.diagonal[normal], ridge)
    distance.squared[0] = _dot(pull, deviation)
    for move in range(len(across)):
        if odd.per_unit[move] == 0:
            held = odd.first_input[menu.column_of[move]] + int(point[menu.column_of[move]])
            across[move] = _precision(basis, ridge, odd.input_of[move], held)
    return distance


@compiled
def after_each(
    menu: Menu, odd: Oddness, distance: Distance, point: np.ndarray, codes: np.ndarray
) -> np.ndarray:
    """The squared distance after each move to its entry in `codes`."""
    squared, pull, diagonal = np.zeros(len(codes)), distance.pull, distance.diagonal
    for move in range(len(codes) if odd.limited else 0):
        column, raised = menu.column_of[move], odd.input_of[move]
        up = (codes[move] - point[column]) * odd.per_unit[move] if odd.per_unit[move] else 1.0
        squared[move] = distance.squared[0] + up * (2 * pull[raised] + up * diagonal[raised])
        if odd.per_unit[move] == 0:
            held = odd.first_input[column] + int(point[column])
            squared[move] += diagonal[held] - 2 * pull[held] - 2 * distance.across[move]
    return squared


@compiled
def follow(
    menu: Menu, odd: Oddness, distance: Distance, move: int, old: float, new: float, squared: float
) -> None:
    """Take in a move from the code `old` to `new`, which makes the squared distance `squared`."""
    basis, ridge = distance.basis, distance.ridge
    column, raised = menu.column_of[move], odd.input_of[move]
    distance.squared[0] = squared
    for at in range(len(distance.pull)):
        toward = _precision(basis, ridge, at, raised)
        if odd.per_unit[move]:
            distance.pull[at] += toward * (new - old) * odd.per_unit[move]
        else:
            lowered = odd.first_input[column] + int(old)
            distance.pull[at] += toward - _precision(basis, ridge, at, lowered)
    for other in range(len(menu.column_of) if odd.per_unit[move] == 0 else 0):
        if menu.column_of[other] == column:
            distance.across[other] = _precision(basis, ridge, odd.input_of[other], raised)


@compiled
def _precision(basis: np.ndarray, ridge: float, one: int, other: int) -> float:
    return ((one == other) - _dot(basis[one], basis[other])) / ridge


@compiled
def _dot(one: np.ndarray, other: np.ndarray) -> float:
    # Two sums side by side, since each addition waits for the last.
    even, odd = one[-1] * other[-1] if len(one) % 2 else 0.0, 0.0
    for at in range(0, len(one) - 1, 2):
        even += one[at] * other[at]
        odd += one[at + 1] * other[at + 1]
    return even + odd
