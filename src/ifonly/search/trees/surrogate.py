"""The models and limits near one point, as tables of what each move adds."""

from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from ifonly._util.compiled import subroutine, vectorised
from ifonly.draws.trees.ensembles import Ensembles
from ifonly.search.trees.arrays import Goals, Normals, Relations
from ifonly.search.trees.margins import margins_of
from ifonly.search.trees.moves import Moves
from ifonly.search.trees.profiles import profiles
from ifonly.search.trees.trials import Trials, add_room, rescore

# Of the anomaly score: what the float32 of its inputs may be off by.
_ROUNDING = 1e-6


class Surrogate(NamedTuple):
    """A point's terms are the sum of its moves' rows and the last row.

    The terms are the margins of the user's models, the steering draws' mean margins, each
    relation's room, and whether each relation applies.
    """

    terms: np.ndarray
    deviations: np.ndarray  # (moves + 1, margins, draws): from that mean. Their norm is the spread.
    own_terms: int
    goal_terms: int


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
def surrogate_at(
    own: Ensembles,
    draws: Ensembles,
    steering: int,
    spreads: float,
    goals: Goals,
    relations: Relations,
    limits: int,
    norm: int,
    case: int,
    trials: Trials,
    moves: Moves,
    held: np.ndarray,
) -> Surrogate:
    """`held` has the anchor's move in each column. `limits` counts those that formulas set."""
    count, ends, links = moves.first[-1], len(goals.sign), len(relations.trigger) + limits
    point = trials.anchor[: len(held)]
    own_terms = len(own.order) * ends
    goal_terms = own_terms + ends * (steering > 0)
    terms = np.zeros((count + 1, goal_terms + 2 * links))
    deviations = np.zeros((count + 1, goal_terms - own_terms, steering), np.float32)
    scores = profiles(own, len(own.order), point, moves)
    rescore(own, scores, trials)
    for model in range(len(own.order)):
        margins = margins_of(
            own, model, scores, own.first_score[own.first_member[model]], goals, case
        )
        for end in range(ends):
            terms[count, model * ends + end] = margins[held[0], end] - goals.least[case]
            for move in range(count):
                terms[move, model * ends + end] = margins[move, end] - margins[held[0], end]
    if steering:
        scores = profiles(draws, steering, point, moves)
        rescore(draws, scores, trials)
    for draw in range(steering):
        first = draws.first_score[draws.first_member[draw]]
        margins = margins_of(draws, draw, scores, first, goals, case)
        for end in range(ends):
            for move in range(count + 1):
                here = margins[held[0], end]
                change = here if move == count else margins[move, end] - here
                deviations[move, end, draw] = change
                terms[move, own_terms + end] += change / steering
    for move in range(count + 1 if steering else 0):
        for end in range(ends):
            for draw in range(steering):
                deviation = deviations[move, end, draw] - terms[move, own_terms + end]
                deviations[move, end, draw] = deviation * spreads / sqrt(steering)
    for link in range(links):
        room, applies = goal_terms + link, goal_terms + links + link
        if link >= len(relations.trigger):
            add_room(trials, moves, norm, len(trials.anchor) - links + link, terms, room)
            terms[count, applies] = 1.0
            continue
        terms[count, room], terms[count, applies] = (
            relations.room[case, link],
            relations.trigger[link] < 0,
        )
        for column in range(len(point)):
            for move in range(moves.first[column], moves.first[column + 1]):
                terms[move, room] = relations.weights[link, column] * moves.shift[move]
                terms[move, applies] = column == relations.trigger[link] and moves.shift[move] > 0
    return Surrogate(terms, deviations, own_terms, goal_terms)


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


@vectorised
def spread_with(deviations: np.ndarray, move: int, end: int, others: np.ndarray) -> float:
    total = np.float32(0)
    for draw in range(others.shape[1]):
        deviation = others[end, draw] + deviations[move, end, draw]
        total += deviation * deviation
    return sqrt(total)
