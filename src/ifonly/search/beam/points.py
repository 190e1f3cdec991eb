"""One point of a beam, summed up so that a one-column move from it is quick to judge."""

from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from ifonly._util.compiled import inlined, subroutine
from ifonly.search.beam.distance import Distance, pull_of
from ifonly.search.beam.moves import Moves
from ifonly.search.beam.surrogate import Surrogate


class Scope(NamedTuple):
    """Which points a beam may return, and when two of them count as one."""

    norm: int
    max_columns: int
    avoided: np.ndarray  # (sets, columns): a point may not change all the columns of a set
    ceiling: float
    marks: np.ndarray  # for each move. Points whose marks have the same sum count as one.
    tried: np.ndarray  # such sums
    # For each column, the step of its grid, if the tables hold between moves too; else empty.
    step: np.ndarray
    charge: float  # what each move's cost holds for changing one more column


class Point(NamedTuple):
    held: np.ndarray  # the move in each column
    cost: float
    digest: int
    mark: int
    sums: np.ndarray  # of the surrogate's terms
    spread: np.ndarray  # of its deviations
    squared: float  # the distance
    pull: np.ndarray
    may_move: np.ndarray  # for each column


@subroutine
def summed(
    moves: Moves,
    surrogate: Surrogate,
    distance: Distance,
    scope: Scope,
    hashes: np.ndarray,
    held: np.ndarray,
) -> Point:
    sums, spread = surrogate.terms[-1].copy(), surrogate.deviations[-1].copy()
    cost, changes, digest, mark = 0.0, 0, 0, 0
    for column, move in enumerate(held):
        cost, digest, mark = (
            cost + moves.cost[move],
            digest + hashes[move],
            mark + scope.marks[move],
        )
        changes += move != moves.own[column]
        for term in range(len(sums)):
            sums[term] += surrogate.terms[move, term]
        for end in range(len(spread)):
            for draw in range(spread.shape[1]):
                spread[end, draw] += surrogate.deviations[move, end, draw]
    may_move = np.zeros(len(held), np.int64)
    for column in range(len(held)):
        if moves.first[column + 1] - moves.first[column] > 1:
            may_move[column] = held[column] != moves.own[column] or changes < scope.max_columns
    for at in range(len(scope.avoided)):
        unchanged, last = 0, 0
        for column in range(len(held)):
            if scope.avoided[at, column] and held[column] == moves.own[column]:
                unchanged, last = unchanged + 1, column
        if unchanged == 1:
            may_move[last] = 0
    squared, pull = pull_of(distance, moves, held)
    return Point(held, cost, digest, mark, sums, spread, squared, pull, may_move)


@inlined
def slack_after(surrogate: Surrogate, point: Point, now: int, move: int, term: int) -> float:
    """Of one of the goal's terms or a limit's, once `move` replaces `now`."""
    terms, deviations, own_terms, goal_terms = surrogate
    slack = point.sums[term] - terms[now, term] + terms[move, term]
    if term >= goal_terms:
        applies = term + (terms.shape[1] - goal_terms) // 2
        risen = point.sums[applies] - terms[now, applies] + terms[move, applies]
        return slack if risen > 0 else inf
    if term < own_terms:
        return slack
    total, end = np.float32(0), term - own_terms
    for draw in range(deviations.shape[2]):
        deviation = point.spread[end, draw] - deviations[now, end, draw]
        deviation += deviations[move, end, draw]
        total += deviation * deviation
    return slack - sqrt(total)
