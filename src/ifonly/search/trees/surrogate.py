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


@subroutine
def surrogate_at(
    own: Ensembles,
    draws: Ensembles,
    steering: int,
    spreads: float,
    goals: Goals,
    relations: Relations,
    case: int,
    point: np.ndarray,
    moves: Moves,
    held: np.ndarray,
) -> Surrogate:
    """`held` has the point's move in each column."""
    count, ends, links = moves.first[-1], len(goals.sign), len(relations.trigger)
    own_terms = len(own.order) * ends
    goal_terms = own_terms + ends * (steering > 0)
    terms = np.zeros((count + 1, goal_terms + 2 * links))
    deviations = np.zeros((count + 1, goal_terms - own_terms, steering), np.float32)
    scores = profiles(own, len(own.order), point, moves)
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
def distance_at(normals: Normals, case: int, moves: Moves, held: np.ndarray) -> Distance:
    count = moves.first[-1]
    input_of, amount = np.zeros(count, np.int64), np.zeros(count)
    nearest = Distance(normals.ridge, normals.basis[0], normals.ridge, 1.0, inf, input_of, amount)
    for column in range(len(normals.scale)):
        start, scale = normals.first_input[column], normals.scale[column]
        for move in range(moves.first[column], moves.first[column + 1]):
            value = moves.value[move]
            if start < 0 or value != value:
                input_of[move] = -1
            elif scale:
                input_of[move], amount[move] = (
                    start,
                    (value - moves.value[moves.own[column]]) / scale,
                )
            else:
                input_of[move], amount[move] = start + int(value), np.nan
    least = inf
    for normal in range(len(normals.ridge)):
        deviation, most = normals.inputs[case].copy(), normals.most[case]
        for at in range(len(deviation)):
            deviation[at] -= normals.mean[normal, at]
        allowed = sqrt(max(most - normals.offset[normal], 0.0) * (1 - _ROUNDING))
        basis, diagonal = normals.basis[normal], normals.diagonal[normal]
        each = Distance(
            deviation, basis, diagonal, normals.ridge[normal], allowed, input_of, amount
        )
        score = pull_of(each, moves, held)[0] + normals.offset[normal]
        if score < least:
            nearest, least = each, score
    return nearest


@vectorised
def pull_of(distance: Distance, moves: Moves, held: np.ndarray) -> tuple[float, np.ndarray]:
    """A point's squared distance, and half its gradient."""
    pull, basis, squared = distance.deviation.copy(), distance.basis, 0.0
    for column in range(len(held) if len(pull) else 0):
        move = held[column]
        if distance.input_of[move] >= 0 and distance.amount[move] == distance.amount[move]:
            pull[distance.input_of[move]] += distance.amount[move]
        elif distance.input_of[move] >= 0:
            pull[distance.input_of[move]] += 1
            pull[distance.input_of[moves.own[column]]] -= 1
    explained = np.zeros(basis.shape[1])
    for at in range(len(pull)):
        deviation = pull[at]
        for direction in range(len(explained)):
            explained[direction] += deviation * basis[at, direction]
    for at in range(len(pull)):
        along = 0.0
        for direction in range(len(explained)):
            along += basis[at, direction] * explained[direction]
        deviation, pull[at] = pull[at], (pull[at] - along) / distance.ridge
        squared += deviation * pull[at]
    return squared, pull


@vectorised
def spread_with(deviations: np.ndarray, move: int, end: int, others: np.ndarray) -> float:
    total = np.float32(0)
    for draw in range(others.shape[1]):
        deviation = others[end, draw] + deviations[move, end, draw]
        total += deviation * deviation
    return sqrt(total)
