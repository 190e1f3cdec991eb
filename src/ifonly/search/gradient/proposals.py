"""From each anchor, the points that its tables promise.

The steering draws misjudge what the vote makes of a column by about a third. So an anchor that
*explores* solves its tables several times, with each column's effect scaled at random.
A point's *pattern* is its options, and which of its numbers go markedly up or down.
"""

from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from ifonly._util.compiled import allocation_free, compiled, subroutine
from ifonly.search.beam.arrays import Columns, Formulas, Normals, Relations
from ifonly.search.beam.beam import beam
from ifonly.search.beam.distance import distance_at
from ifonly.search.beam.moves import Moves, moves_to
from ifonly.search.beam.points import Scope
from ifonly.search.beam.shortlists import Shortlist, scrambled, shortlist
from ifonly.search.beam.surrogate import Surrogate, add_limits, calibrate
from ifonly.search.beam.trials import trials_at
from ifonly.search.gradient.moves import list_moves
from ifonly.search.gradient.profiles import Profiles
from ifonly.search.gradient.surrogate import Inputs, surrogate_at
from ifonly.search.gradient.tangents import Tangents

# The beam's width, and the points taken: on exploring, and then for each scaling.
FIRST_PLACES, LATER_PLACES = 5, 2
_WIDE, _NARROW = 5, 2
_URGENCY = 1.5
# Shares of a case's size: what one more changed column must save under l1, and a marked change.
COLUMN_CHARGE, _MARKED = 0.005, 0.2
_USUAL_SIZE = 0.5
# A move as long as the case's size is trusted with this share less than the tables say.
_DISTRUST = 0.1
# When exploring, an option is credited with this share of the draws' disagreement about it.
_OPTIMISM = 0.3
# After so many misses in a row, nothing more is given back.
_MOST_RETREATS = 2


class Anchors(NamedTuple):
    case: np.ndarray
    codes: np.ndarray
    slack: np.ndarray  # what the tables are made to say there
    ceiling: np.ndarray  # on a proposal's cost, raised to the power of the norm
    explores: np.ndarray
    misses: np.ndarray


class Proposals(NamedTuple):
    """Of shape (anchors, places)."""

    codes: np.ndarray
    cost: np.ndarray  # infinite in an unused place
    pattern: np.ndarray


class Shared(NamedTuple):
    """What stays the same from round to round."""

    columns: Columns
    relations: Relations
    formulas: Formulas
    normals: Normals
    inputs: Inputs
    profiles: Profiles
    spreads: float
    sizes: np.ndarray  # for each case: the cost of its first proposal, up to 1; 0 before that


@compiled
def propose(
    shared: Shared,
    anchors: Anchors,
    tangents: Tangents,
    tried: np.ndarray,
    scalings: np.ndarray,
    proposals: Proposals,
) -> None:
    """`tried` has each case's patterns so far, to which only their own anchors return."""
    columns, relations, formulas, normals, inputs, profiles, spreads, sizes = shared
    links, norm = len(relations.trigger) + len(formulas.program.binding), columns.norm
    for at in range(len(anchors.case)):
        case, anchor, ceiling = anchors.case[at], anchors.codes[at], anchors.ceiling[at]
        explores, size = anchors.explores[at], sizes[case] or _USUAL_SIZE
        retreats = explores or anchors.misses[at] < _MOST_RETREATS
        moves = list_moves(columns, relations, case, anchor, ceiling, explores, retreats)
        held = moves_to(moves, anchor)
        trials = trials_at(formulas, case, anchor, moves, held)
        margins, gradients = tangents.margins[at], tangents.gradients[at]
        surrogate = surrogate_at(
            margins, gradients, profiles, inputs, spreads, links, case, trials, moves
        )
        add_limits(surrogate.terms, len(margins), relations, norm, case, trials, moves)
        calibrate(surrogate, anchors.slack[at], 0.0)
        distance = distance_at(normals, columns.origin[case], case, trials, moves)
        marks = _marks(moves, columns.step, (_MARKED * size) ** norm)
        charge = COLUMN_CHARGE * size * (norm == 1)
        _be_wary(surrogate, moves, columns, anchor, size, charge)
        scope = Scope(
            norm,
            columns.max_columns,
            columns.avoided[case],
            ceiling,
            marks,
            _all_but(tried[case], marks, held),
            columns.step,
            charge,
        )
        terms, filled = surrogate.terms.copy(), 0
        for turn in range(1 + explores * len(scalings)):
            if turn:
                _scale(surrogate, terms, moves, columns.step, scalings[turn - 1])
            places = LATER_PLACES if turn else FIRST_PLACES if explores else 1
            found, nearest = shortlist(places, len(anchor)), shortlist(1, len(anchor))
            width = _WIDE if explores and not turn else _NARROW
            beam(moves, surrogate, distance, scope, held, _URGENCY, width, found, nearest)
            if found.keys[0] == inf and (ceiling == inf or not turn):
                found = nearest
            filled = _write(found, moves, proposals, at, filled)
        if filled and not sizes[case]:
            sizes[case] = min(proposals.cost[at, 0], 1.0) ** (1 / norm)


@subroutine
def _marks(moves: Moves, step: np.ndarray, slight: float) -> np.ndarray:
    """For each move. Their sum over a point stands for its pattern."""
    marks, bits = np.empty(moves.first[-1], np.int64), moves.value.view(np.int64)
    for column in range(len(step)):
        own = moves.own[column]
        for move in range(moves.first[column], moves.first[column + 1]):
            way = (int(move > own) - int(move < own)) * (moves.cost[move] > slight)
            marks[move] = scrambled(way if step[column] else bits[move], column)
    return marks


@subroutine
def _all_but(patterns: np.ndarray, marks: np.ndarray, held: np.ndarray) -> np.ndarray:
    others, own = patterns.copy(), 0
    for move in held:
        own += marks[move]
    for at in range(len(others)):
        others[at] *= others[at] != own
    return others


@allocation_free
def _be_wary(
    surrogate: Surrogate,
    moves: Moves,
    columns: Columns,
    anchor: np.ndarray,
    size: float,
    charge: float,
) -> None:
    """Of long moves, and of one more column."""
    for column in range(len(anchor)):
        for move in range(moves.first[column], moves.first[column + 1]):
            far = abs(moves.value[move] - anchor[column]) * columns.unit_cost[column]
            for end in range(surrogate.goal_terms if far > 0 else 0):
                doubt = _DISTRUST * min(far / size, 1.0)
                surrogate.terms[move, end] -= doubt * abs(surrogate.terms[move, end])
            moves.cost[move] += charge * (move != moves.own[column])


@allocation_free
def _scale(
    surrogate: Surrogate, terms: np.ndarray, moves: Moves, step: np.ndarray, scaling: np.ndarray
) -> None:
    for column in range(len(step)):
        for move in range(moves.first[column], moves.first[column + 1]):
            for end in range(surrogate.goal_terms):
                squares = 0.0
                for draw in range(0 if step[column] else surrogate.deviations.shape[2]):
                    squares += surrogate.deviations[move, end, draw] ** 2
                scaled = terms[move, end] * scaling[column]
                surrogate.terms[move, end] = scaled + _OPTIMISM * sqrt(squares)


@allocation_free
def _write(points: Shortlist, moves: Moves, proposals: Proposals, at: int, filled: int) -> int:
    for place in range(len(points.keys)):
        if points.keys[place] == inf:
            break
        cost, last = 0.0, points.last[place]
        for column in range(len(moves.own)):
            proposals.codes[at, filled, column] = moves.value[points.held[place, column]]
            cost += moves.cost[points.held[place, column]]
        proposals.codes[at, filled, last] -= points.short[place]
        proposals.cost[at, filled] = points.keys[place] if points.short[place] else cost
        proposals.pattern[at, filled], filled = points.hashes[place], filled + 1
    return filled
