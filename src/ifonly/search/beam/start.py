"""Where a beam starts, besides the case and the anchor."""

from math import inf, sqrt

import numpy as np

from ifonly._util.compiled import allocation_free, subroutine
from ifonly.search.beam.moves import Moves
from ifonly.search.beam.surrogate import Surrogate, spread_with

# For a unit of a limit's room, which is in units of cost.
_HIGHEST_PRICE = 8.0


@subroutine
def relaxation(
    moves: Moves, surrogate: Surrogate, limited: bool
) -> tuple[float, np.ndarray, np.ndarray]:
    """What a unit of the most lacking margin costs, and the dearest point that is still short.

    At a given price each column picks its own best move, which settles many columns at once.
    If `limited`, the first limit that this breaks gets a price too.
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
    links = (terms.shape[1] - goal_terms) // 2
    rate, low, high = _at_a_price(moves, gains, need, terms, 0, 0.0, held), 0.0, _HIGHEST_PRICE
    for link in range(goal_terms, goal_terms + links * limited):
        if _sum(terms, link, held) < 0 < _sum(terms, link + links, held):
            for turn in range(9):
                price = (low + high) / 2 if turn < 8 else high
                rate = _at_a_price(moves, gains, need, terms, link, price, held)
                low, high = (price, high) if _sum(terms, link, held) < 0 else (low, price)
            break
    return rate, held, gains


@allocation_free
def _at_a_price(
    moves: Moves,
    gains: np.ndarray,
    need: float,
    terms: np.ndarray,
    link: int,
    price: float,
    held: np.ndarray,
) -> float:
    """Fills `held`, with that price on the room of one limit. Gives the price of the margin."""
    low, high = 1e-7 / need, 1e3 / need
    for turn in range(13):
        rate, gained = sqrt(low * high) if turn < 12 else low, 0.0
        for column in range(len(held)):
            own, least = moves.own[column], inf
            for move in range(moves.first[column], moves.first[column + 1]):
                net = moves.cost[move] - rate * min(gains[move] - gains[own], need)
                net -= price * terms[move, link] if price else 0.0
                if net < least:
                    least, held[column] = net, move
            gained += gains[held[column]] - gains[own]
        low, high = (rate, high) if gained < need else (low, rate)
    return high


@allocation_free
def _sum(terms: np.ndarray, term: int, held: np.ndarray) -> float:
    total = terms[-1, term]
    for move in held:
        total += terms[move, term]
    return total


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
