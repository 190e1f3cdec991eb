"""The anomaly score near one point, in a form that a one-column move can update."""

from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from ifonly._util.compiled import inlined, subroutine, vectorised
from ifonly.search.beam.arrays import Normals
from ifonly.search.beam.moves import Moves
from ifonly.search.beam.trials import Trials

# Of the anomaly score: what the float32 of its inputs may be off by.
_ROUNDING = 1e-6
# About what it costs to move a row by one standard deviation.
_COST_OF_A_DEVIATION = 0.2


class Distance(NamedTuple):
    """From the normal that is nearest to the point. Without a limit it has no inputs."""

    deviation: np.ndarray  # the case's own
    basis: np.ndarray
    diagonal: np.ndarray
    ridge: float
    allowed: float
    input_of: np.ndarray  # for each move; -1 if it has none
    amount: np.ndarray  # for each move: how far a number moves its input; NaN for a category
    tried: np.ndarray  # for each move that was tried: what it adds to the squared distance


@subroutine
def distance_at(
    normals: Normals, origin: np.ndarray, case: int, trials: Trials, moves: Moves
) -> Distance:
    count = moves.first[-1]
    input_of, amount, tried = np.zeros(count, np.int64), np.zeros(count), np.zeros(count)
    if not len(normals.ridge):
        none = normals.ridge
        return Distance(none, normals.basis[0], none, 1.0, inf, input_of, amount, tried)
    normal, codes = nearest_normal(normals, origin, case, trials.anchor)[0], origin.copy()
    basis, ridge, squared = normals.basis[normal], normals.ridge[normal], np.zeros(len(trials.move))
    for trial in range(len(squared)):
        if trials.leads[trial]:
            deviation = _deviation(normals, normal, origin, case, trials.slots[trial])
            squared[trial], input_of[trials.move[trial]] = _pulled(deviation, basis, ridge), -1
    for trial in range(len(squared)):
        tried[trials.move[trial]] = squared[trial] - squared[trials.held[trial]]
    for column in range(len(origin)):
        start, scale = normals.first_input[column], normals.scale[column]
        for move in range(moves.first[column], moves.first[column + 1]):
            value = moves.value[move]
            if input_of[move] < 0:
                codes[column] = trials.anchor[column]
            elif start < 0 or value != value:
                input_of[move] = -1
            elif scale:
                input_of[move], amount[move] = start, (value - origin[column]) / scale
            else:
                input_of[move], amount[move] = start + int(value), np.nan
    allowed = sqrt(max(normals.most[case] - normals.offset[normal], 0.0) * (1 - _ROUNDING))
    deviation, diagonal = _deviation(normals, normal, origin, case, codes), normals.diagonal[normal]
    return Distance(deviation, basis, diagonal, ridge, allowed, input_of, amount, tried)


@subroutine
def nearest_normal(
    normals: Normals, origin: np.ndarray, case: int, codes: np.ndarray
) -> tuple[int, float]:
    """And the anomaly score."""
    nearest, least = 0, inf
    for normal in range(len(normals.ridge)):
        deviation = _deviation(normals, normal, origin, case, codes)
        score = _pulled(deviation, normals.basis[normal], normals.ridge[normal])
        if score + normals.offset[normal] < least:
            nearest, least = normal, score + normals.offset[normal]
    return nearest, least


@subroutine
def _deviation(
    normals: Normals, normal: int, origin: np.ndarray, case: int, codes: np.ndarray
) -> np.ndarray:
    deviation = normals.inputs[case].copy()
    for at in range(len(deviation)):
        deviation[at] -= normals.mean[normal, at]
    for column in range(len(origin)):
        start, scale = normals.first_input[column], normals.scale[column]
        if start >= 0 and abs(codes[column] - origin[column]) > 0:
            if scale:
                deviation[start] += (codes[column] - origin[column]) / scale
            else:
                deviation[start + int(codes[column])] += 1
                deviation[start + int(origin[column])] -= 1
    return deviation


@vectorised
def pull_of(distance: Distance, moves: Moves, held: np.ndarray) -> tuple[float, np.ndarray]:
    """A point's squared distance, and half its gradient."""
    pull, squared = distance.deviation.copy(), 0.0
    for column in range(len(held) if len(pull) else 0):
        move = held[column]
        squared += distance.tried[move]
        if distance.input_of[move] >= 0 and distance.amount[move] == distance.amount[move]:
            pull[distance.input_of[move]] += distance.amount[move]
        elif distance.input_of[move] >= 0:
            pull[distance.input_of[move]] += 1
            pull[distance.input_of[moves.own[column]]] -= 1
    return squared + _pulled(pull, distance.basis, distance.ridge), pull


@vectorised
def _pulled(pull: np.ndarray, basis: np.ndarray, ridge: float) -> float:
    """A deviation's squared distance. It becomes half the gradient of that."""
    explained, squared = np.zeros(basis.shape[1]), 0.0
    for at in range(len(pull)):
        deviation = pull[at]
        for direction in range(len(explained)):
            explained[direction] += deviation * basis[at, direction]
    for at in range(len(pull)):
        along = 0.0
        for direction in range(len(explained)):
            along += basis[at, direction] * explained[direction]
        deviation, pull[at] = pull[at], (pull[at] - along) / ridge
        squared += deviation * pull[at]
    return squared


@inlined
def room_after(distance: Distance, squared: float, pull: np.ndarray, now: int, move: int) -> float:
    """In units of cost, once `move` replaces `now` in a point with that distance and pull."""
    new = squared + distance.tried[move] - distance.tried[now]
    raised, lowered = distance.input_of[move], distance.input_of[now]
    if raised >= 0 and distance.amount[move] == distance.amount[move]:
        up = distance.amount[move] - distance.amount[now]
        new += up * (2 * pull[raised] + up * distance.diagonal[raised])
    elif raised != lowered:
        across = 0.0
        for direction in range(distance.basis.shape[1]):
            across += distance.basis[raised, direction] * distance.basis[lowered, direction]
        new += 2 * (pull[raised] - pull[lowered] + across / distance.ridge)
        new += distance.diagonal[raised] + distance.diagonal[lowered]
    return _COST_OF_A_DEVIATION * (distance.allowed - sqrt(max(new, 0.0)))
