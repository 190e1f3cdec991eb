"""A profile holds the other columns still. Moves that others follow are tried one by one."""

from math import inf
from typing import NamedTuple

import numpy as np

from ifonly._util.compiled import allocation_free, subroutine
from ifonly.rules.completion import LEADING, PLAIN, complete
from ifonly.search.beam.arrays import Formulas
from ifonly.search.beam.moves import Moves

# In units of cost: the most room that a limit has, and what it lacks where it is undefined.
_MOST_ROOM = 50.0


class Trials(NamedTuple):
    """The anchor with each such move made, completed."""

    anchor: np.ndarray  # its own slots
    slots: np.ndarray  # (trials, slots)
    move: np.ndarray
    held: np.ndarray  # for each trial: the one with the anchor's move in the same column
    leads: np.ndarray  # for each trial: whether a model or plausibility can tell


@subroutine
def slots_at(formulas: Formulas, case: int, point: np.ndarray) -> np.ndarray:
    slots = formulas.known[case].copy()
    for column in range(len(point)):
        slots[column] = point[column]
    complete(formulas.program, slots, True)
    return slots


@subroutine
def trials_at(
    formulas: Formulas, case: int, anchor: np.ndarray, moves: Moves, held: np.ndarray
) -> Trials:
    role, group, known, count = (
        formulas.program.role,
        formulas.program.group,
        formulas.known[case],
        0,
    )
    for column in range(len(anchor)):
        count += (moves.first[column + 1] - moves.first[column]) * (role[column] != PLAIN)
    slots, at = np.empty((count, len(known))), 0
    move_of, held_of, leads = (
        np.zeros(count, np.int64),
        np.zeros(count, np.int64),
        np.zeros(count, np.int64),
    )
    for column in range(len(anchor)):
        for move in range(moves.first[column], moves.first[column + 1] * (role[column] != PLAIN)):
            for slot in range(len(known)):
                # A level takes the place of its group's other.
                chosen = slot < len(anchor) and not 0 <= group[column] == group[slot]
                slots[at, slot] = anchor[slot] if chosen else known[slot]
            slots[at, column] = moves.value[move]
            complete(formulas.program, slots[at], True)
            move_of[at], held_of[at] = move, at + held[column] - move
            leads[at], at = role[column] == LEADING, at + 1
    return Trials(slots_at(formulas, case, anchor), slots, move_of, held_of, leads)


@allocation_free
def add_room(
    trials: Trials, moves: Moves, norm: int, slot: int, terms: np.ndarray, term: int
) -> None:
    """One limit's column of the surrogate's terms, scaled by the move that shifts it best."""
    per_cost = 1e-300
    for trial in range(len(trials.move)):
        held = trials.held[trial]
        change = abs(trials.slots[trial, slot] - trials.slots[held, slot])
        paid = moves.cost[trials.move[trial]] ** (1 / norm) - moves.cost[trials.move[held]] ** (
            1 / norm
        )
        if change < inf and abs(paid) > 1e-9:
            per_cost = max(per_cost, change / abs(paid))
    terms[-1, term] = _scaled(trials.anchor[slot], per_cost)
    for trial in range(len(trials.move)):
        here, there = trials.slots[trials.held[trial], slot], trials.slots[trial, slot]
        terms[trials.move[trial], term] = _scaled(there, per_cost) - _scaled(here, per_cost)


@subroutine
def _scaled(room: float, per_cost: float) -> float:
    """With a little more where it is met, which a sum of the terms could otherwise round away."""
    return min(max(room / per_cost, -_MOST_ROOM), _MOST_ROOM) + (1e-11 if room >= 0 else 0.0)
