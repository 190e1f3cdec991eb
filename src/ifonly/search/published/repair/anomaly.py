"""A point's squared distance from its normal, kept up to date inside the loop that repairs it."""

from typing import NamedTuple

import numpy as np

from ifonly._util.compiled import subroutine
from ifonly.search.published.repair.moves import SpaceArrays
from ifonly.search.published.repair.shortfalls import AnomalyLimit


class Distance(NamedTuple):
    squared: np.ndarray  # one entry, so that it can be updated
    pull: np.ndarray  # half its gradient
    across: np.ndarray  # for each move: the precision between its input and the category held
    basis: np.ndarray
    diagonal: np.ndarray
    ridge: float


@subroutine
def distance_of(space: SpaceArrays, limit: AnomalyLimit, case: int, point: np.ndarray) -> Distance:
    across = np.zeros(len(space.column_of))
    if not limit.limited:
        return Distance(np.zeros(1), across, across, limit.basis[0], across, 1.0)
    normal, deviation = limit.normal[case], limit.deviation[case]
    basis, ridge = limit.basis[normal], limit.ridge[normal]
    explained, pull = np.zeros(basis.shape[1]), np.zeros(len(deviation))
    for at in range(len(deviation)):
        for direction in range(len(explained)):
            explained[direction] += deviation[at] * basis[at, direction]
    for at in range(len(deviation)):
        pull[at] = (deviation[at] - _dot(basis[at], explained)) / ridge
    distance = Distance(np.zeros(1), pull, across, basis, limit.diagonal[normal], ridge)
    distance.squared[0] = _dot(pull, deviation)
    for move in range(len(across)):
        if limit.per_unit[move] == 0:
            held = limit.first_input[space.column_of[move]] + int(point[space.column_of[move]])
            across[move] = _precision(basis, ridge, limit.input_of[move], held)
    return distance


@subroutine
def after_each(
    space: SpaceArrays,
    limit: AnomalyLimit,
    distance: Distance,
    point: np.ndarray,
    codes: np.ndarray,
) -> np.ndarray:
    """The squared distance after each move to its entry in `codes`."""
    squared, pull, diagonal = np.zeros(len(codes)), distance.pull, distance.diagonal
    for move in range(len(codes) if limit.limited else 0):
        column, raised = space.column_of[move], limit.input_of[move]
        up = (codes[move] - point[column]) * limit.per_unit[move] if limit.per_unit[move] else 1.0
        squared[move] = distance.squared[0] + up * (2 * pull[raised] + up * diagonal[raised])
        if limit.per_unit[move] == 0:
            held = limit.first_input[column] + int(point[column])
            squared[move] += diagonal[held] - 2 * pull[held] - 2 * distance.across[move]
    return squared


@subroutine
def follow(
    space: SpaceArrays,
    limit: AnomalyLimit,
    distance: Distance,
    move: int,
    old: float,
    new: float,
    squared: float,
) -> None:
    """Take in a move from the code `old` to `new`, which makes the squared distance `squared`."""
    basis, ridge = distance.basis, distance.ridge
    column, raised = space.column_of[move], limit.input_of[move]
    distance.squared[0] = squared
    for at in range(len(distance.pull)):
        toward = _precision(basis, ridge, at, raised)
        if limit.per_unit[move]:
            distance.pull[at] += toward * (new - old) * limit.per_unit[move]
        else:
            lowered = limit.first_input[column] + int(old)
            distance.pull[at] += toward - _precision(basis, ridge, at, lowered)
    for other in range(len(space.column_of) if limit.per_unit[move] == 0 else 0):
        if space.column_of[other] == column:
            distance.across[other] = _precision(basis, ridge, limit.input_of[other], raised)


@subroutine
def _precision(basis: np.ndarray, ridge: float, one: int, other: int) -> float:
    return ((one == other) - _dot(basis[one], basis[other])) / ridge


@subroutine
def _dot(one: np.ndarray, other: np.ndarray) -> float:
    # Two sums side by side, since each addition waits for the last.
    even, odd = one[-1] * other[-1] if len(one) % 2 else 0.0, 0.0
    for at in range(0, len(one) - 1, 2):
        even += one[at] * other[at]
        odd += one[at + 1] * other[at + 1]
    return even + odd
