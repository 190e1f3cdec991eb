"""The models and limits near one point, as tables of what each move adds."""

from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from ifonly._util.compiled import allocation_free, inlined, subroutine
from ifonly.search.beam.arrays import Relations
from ifonly.search.beam.moves import Moves
from ifonly.search.beam.trials import Trials, add_room


class Surrogate(NamedTuple):
    """A point's terms are the sum of its moves' rows and the last row.

    The terms are the margins of the user's models, the steering draws' mean margins, each
    relation's room, and whether each relation applies.
    """

    terms: np.ndarray
    deviations: np.ndarray  # (moves + 1, margins, draws): from that mean. Their norm is the spread.
    own_terms: int
    goal_terms: int


@inlined
def spread_with(deviations: np.ndarray, move: int, end: int, others: np.ndarray) -> float:
    total = np.float32(0)
    for draw in range(others.shape[1]):
        deviation = others[end, draw] + deviations[move, end, draw]
        total += deviation * deviation
    return sqrt(total)


@allocation_free
def add_limits(
    terms: np.ndarray,
    goal_terms: int,
    relations: Relations,
    norm: int,
    case: int,
    trials: Trials,
    moves: Moves,
) -> None:
    """The terms of the relations, and then of the limits that formulas set."""
    count, links = moves.first[-1], (terms.shape[1] - goal_terms) // 2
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
        for column in range(len(moves.own)):
            for move in range(moves.first[column], moves.first[column + 1]):
                terms[move, room] = relations.weights[link, column] * moves.shift[move]
                terms[move, applies] = column == relations.trigger[link] and moves.shift[move] > 0


@subroutine
def calibrate(surrogate: Surrogate, slack: float, push: float) -> None:
    """Make the steering draws' estimate at the anchor equal `slack`, unless that is NaN.

    Then take `push` times their spread from it.
    """
    terms, deviations, first, _ = surrogate
    last, estimate, spread = len(terms) - 1, inf, 0.0
    for end in range(deviations.shape[1]):
        spread = spread_with(deviations, last, end, deviations[last]) / 2
        estimate = min(estimate, terms[last, first + end] - spread)
    for end in range(deviations.shape[1]):
        terms[last, first + end] += (slack - estimate if slack == slack else 0.0) - push * spread
