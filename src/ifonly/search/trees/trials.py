"""A profile holds the other columns still. Moves that others follow are tried one by one."""

from math import inf
from typing import NamedTuple

import numpy as np

from ifonly._util.compiled import subroutine
from ifonly.draws.trees.ensembles import Ensembles
from ifonly.draws.trees.scoring import sides_at
from ifonly.rules.completion import LEADING, PLAIN, complete
from ifonly.search.trees.arrays import Formulas
from ifonly.search.trees.moves import Moves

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


@subroutine
def rescore(e: Ensembles, scores: np.ndarray, trials: Trials) -> None:
    """Corrects the profiles `scores`. Only trees whose path meets a changed column are walked."""
    columns, point, slots = len(e.width), trials.anchor, trials.slots
    touched, leading = np.zeros(len(slots), np.int64), 0
    for trial in range(len(slots)):
        leading += trials.leads[trial]
        for column in range(columns * trials.leads[trial]):
            touched[trial] |= (abs(slots[trial, column] - point[column]) > 0) << (column & 63)
    if not leading:
        return
    sides, nodes, gains = sides_at(e, point[:columns]), e.nodes, np.empty(len(slots))
    for score in range(len(scores)):
        total = e.intercepts[score]
        gains.fill(0.0)
        for column in range(columns):
            if e.slopes[score, column] and point[column] == point[column]:
                total += e.slopes[score, column] * point[column]
                for trial in range(len(slots)):
                    gains[trial] += e.slopes[score, column] * (slots[trial, column] - point[column])
        for tree in range(e.first_tree[score], e.first_tree[score + 1]):
            node, path = e.roots[tree], 0
            while node >= 0:
                path |= 1 << (e.column[nodes[node, 0]] & 63)
                node = nodes[node, 1 + sides[nodes[node, 0]]]
            leaf = e.leaves[~node]
            total += leaf
            for trial in range(len(slots)):
                if path & touched[trial]:
                    node = e.roots[tree]
                    while node >= 0:
                        split = nodes[node, 0]
                        column, side = e.column[split], sides[split]
                        code = slots[trial, column]
                        if abs(code - point[column]) > 0:
                            side = np.uint8(code >= e.cut[split])
                            if e.width[column]:
                                side = e.levels[e.first_level[split] + int(code)]
                        node = nodes[node, 1 + side]
                    gains[trial] += e.leaves[~node] - leaf
        for trial in range(len(slots)):
            if trials.leads[trial]:
                scores[score, trials.move[trial]] = total + gains[trial] - gains[trials.held[trial]]


@subroutine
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
