"""Where a beam starts, besides the case and the anchor."""

from math import inf, sqrt

import numpy as np

from ifonly._util.compiled import allocation_free, subroutine
from ifonly.search.beam.moves import Moves
from ifonly.search.beam.surrogate import Surrogate, spread_with


@subroutine
def relaxation(moves: Moves, surrogate: Surrogate) -> tuple[float, np.ndarray, np.ndarray]:
    """What a unit of the most lacking margin costs, and the dearest point that is still short.

    At a given price each column picks its own best move, which settles many columns at once.
    """
    terms, deviations, own_terms, goal_terms = surrogate
    anchor = deviations[-1]
    count, held, need = moves.first[-1], moves.own.copy(), -inf
    gains, each = np.empty(count), np.empty(count)
    for term in range(goal_terms):
        at_anchor = 0.0
        if term >= own_terms:
            at_anchor = spread_with(deviations, count, term - own_terms, anchor) / 2
        for move in range(count):
            each[move] = terms[move, term]
            if term >= own_terms:
                each[move] -= spread_with(deviations, move, term - own_terms, anchor)
                each[move] += at_anchor
        lack = at_anchor - terms[count, term]
        for move in moves.own:
            lack -= each[move]
        if lack > need:
            need, gains, each = lack, each, gains
    if not need > 0:
        return 1.0, held, gains
    low, high = 1e-7 / need, 1e3 / need
    for turn in range(13):
        rate, gained = sqrt(low * high) if turn < 12 else low, 0.0
        for column in range(len(held)):
            own, least = moves.own[column], inf
            for move in range(moves.first[column], moves.first[column + 1]):
                net = moves.cost[move] - rate * min(gains[move] - gains[own], need)
                if net < least:
                    least, held[column] = net, move
            gained += gains[held[column]] - gains[own]
        low, high = (rate, high) if gained < need else (low, rate)
    return high, held, gains


@allocation_free
def keep_to(moves: Moves, held: np.ndarray, max_columns: int, avoided: np.ndarray) -> None:
    """Undo the cheapest changes of `held` until it has few enough, and none of those sets whole."""
    for at in range(len(avoided) + len(held)):
        cheapest, changes, whole = -1, 0, True
        for column in range(len(held)):
            if at < len(avoided) and not avoided[at, column]:
                continue
            if held[column] == moves.own[column]:
                whole = False
                continue
            changes += 1
            if cheapest < 0 or moves.cost[held[column]] < moves.cost[held[cheapest]]:
                cheapest = column
        if at >= len(avoided) and changes <= max_columns:
            return
        if whole or at >= len(avoided):
            held[cheapest] = moves.own[cheapest]
