"""The values that a search considers for each column of one case. A *move* is one of them."""

from math import inf
from typing import NamedTuple

import numpy as np

from ifonly._util.compiled import allocation_free, inlined, subroutine
from ifonly.search.beam.arrays import Columns, Relations
from ifonly.search.beam.grid import count_up_to


class Moves(NamedTuple):
    first: np.ndarray  # for each column
    value: np.ndarray  # ascending within a column
    cost: np.ndarray
    shift: np.ndarray  # from the case's own value, as relations count it
    own: np.ndarray  # for each column: the move that leaves it as it is


@subroutine
def empty_moves(columns: int, room: int) -> Moves:
    first, own = np.zeros(columns + 1, np.int64), np.zeros(columns, np.int64)
    return Moves(first, np.empty(room), np.empty(room), np.empty(room), own)


@allocation_free
def add_options(
    columns: Columns, case: int, column: int, moves: Moves, most_cost: float, also: float
) -> None:
    own, at, placed = columns.origin[case, column], moves.first[column], False
    start, stop = columns.first_option[column], columns.first_option[column + 1]
    for option in range(start, stop + 1):
        if not placed and (option == stop or not columns.option_code[option] < own):
            moves.value[at], moves.cost[at], moves.shift[at], moves.own[column] = own, 0.0, 0.0, at
            at, placed = at + 1, True
        if option < stop:
            code, cost = columns.option_code[option], columns.option_cost[case, option]
            if code != own and cost < inf and (cost <= most_cost or code == also):
                moves.value[at], moves.cost[at] = code, cost
                moves.shift[at] = columns.option_shift[case, option]
                at += 1
    moves.first[column + 1] = at


@allocation_free
def finish_numbers(columns: Columns, case: int, column: int, moves: Moves, count: int) -> None:
    """Once a column's values are in place."""
    moves.first[column + 1] = moves.first[column] + count
    for at in range(moves.first[column], moves.first[column + 1]):
        shift = moves.value[at] - columns.origin[case, column]
        if not abs(shift) > 0:
            shift, moves.own[column] = 0.0, at
        cost = abs(shift) * columns.unit_cost[column]
        moves.shift[at], moves.cost[at] = shift, cost if columns.norm == 1 else cost * cost


@allocation_free
def room_at(
    columns: Columns, relations: Relations, case: int, relation: int, point: np.ndarray
) -> float:
    room = relations.room[case, relation]
    for column in range(len(point)):
        shift = point[column] - columns.origin[case, column] if columns.step[column] else 0.0
        for option in range(columns.first_option[column], columns.first_option[column + 1]):
            if columns.option_code[option] == point[column]:
                shift = columns.option_shift[case, option]
        if shift == shift:
            room += relations.weights[relation, column] * shift
    return room


@inlined
def insert(values: np.ndarray, filled: int, value: float) -> int:
    """Into the sorted start of `values`, unless it is there. Gives their new number."""
    at = count_up_to(values[:filled], value)
    if at and values[at - 1] == value:
        return filled
    for later in range(filled, at, -1):
        values[later] = values[later - 1]
    values[at] = value
    return filled + 1


@subroutine
def moves_to(moves: Moves, point: np.ndarray) -> np.ndarray:
    """For each column, the move to that point's value, which must be listed."""
    held = np.zeros(len(point), np.int64)
    for column in range(len(point)):
        held[column] = moves.first[column]
        while moves.value[held[column]] < point[column]:
            held[column] += 1
    return held
