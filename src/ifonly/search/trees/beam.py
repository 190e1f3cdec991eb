"""The cheapest points that a surrogate accepts, by a beam of one-column moves."""

from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from ifonly._util.compiled import subroutine, vectorised
from ifonly.search.trees.moves import Moves
from ifonly.search.trees.surrogate import Distance, Surrogate, pull_of, spread_with

_DEEPEST = 14
_PATIENCE = 2
# A point may cost this many times the best so far, since a later move can give something back.
_DETOUR = 1.3
# Each level charges this much more for what is still lacking, so that the beam comes to an end.
_URGENCY = 1.25
_LIMITS_WEIGHT = 2.0
# About what it costs to move a row by one standard deviation.
_COST_OF_A_DEVIATION = 0.2


class Shortlist(NamedTuple):
    """The points with the least keys, in order. An unused place has an infinite key."""

    held: np.ndarray  # (places, columns): the move in each column
    keys: np.ndarray
    hashes: np.ndarray


@subroutine
def shortlist(places: int, columns: int) -> Shortlist:
    keys = np.empty(places)
    keys.fill(inf)
    return Shortlist(np.zeros((places, columns), np.int64), keys, np.zeros(places, np.int64))


@subroutine
def offer(
    points: Shortlist, key: float, digest: int, held: np.ndarray, column: int, move: int
) -> None:
    """The point `held`, with that one move."""
    at, last = 0, len(points.keys) - 1
    if not key < points.keys[last] or is_among(points.hashes, digest):
        return
    while points.keys[at] <= key:
        at += 1
    for place in range(last, at - 1, -1):
        for each in range(len(held)):
            points.held[place, each] = points.held[place - 1, each] if place > at else held[each]
        points.keys[place] = points.keys[place - 1] if place > at else key
        points.hashes[place] = points.hashes[place - 1] if place > at else digest
    points.held[at, column] = move


@subroutine
def is_among(hashes: np.ndarray, digest: int) -> bool:
    found = False
    for at in range(len(hashes)):
        found |= hashes[at] == digest
    return found


@subroutine
def hashes_of(moves: Moves) -> np.ndarray:
    """A point's hash is the sum of its moves', whichever list they are in."""
    hashes, bits = np.empty(moves.first[-1], np.int64), moves.value.view(np.int64)
    for column in range(len(moves.own)):
        for move in range(moves.first[column], moves.first[column + 1]):
            mixed = (bits[move] ^ (bits[move] >> 29)) * 0x2545F4914F6CDD1D + column + 1
            mixed = (mixed ^ (mixed >> 32)) * 0x5851F42D4C957F2D
            hashes[move] = mixed ^ (mixed >> 31)
    return hashes


@subroutine
def beam(
    moves: Moves,
    surrogate: Surrogate,
    distance: Distance,
    anchor: np.ndarray,
    norm: int,
    max_columns: int,
    ceiling: float,
    urgency: float,
    width: int,
    tried: np.ndarray,
    found: Shortlist,
    nearest: Shortlist,
) -> None:
    """Fills `found` with untried points under `ceiling`, and `nearest` with the closest misses."""
    hashes, level = hashes_of(moves), shortlist(max(width, 3), len(anchor))
    rate, relaxed = _relaxation(moves, surrogate)
    for number, held in enumerate((moves.own, anchor, relaxed)):
        cost, changes, digest = _totals(moves, hashes, held)
        if changes <= max_columns:
            offer(level, float(number), digest, held, 0, held[0])
    size = sqrt(min(ceiling, max(cost, 0.01)))
    rate, weight = rate * urgency, _LIMITS_WEIGHT * urgency * (1.0 if norm == 1 else 2 * size)
    visited, idle = np.zeros(_DEEPEST * len(level.keys), np.int64), 0
    for depth in range(_DEEPEST):
        children, before = shortlist(len(level.keys), len(anchor)), (found.keys[0], nearest.keys[0])
        for place in range(len(level.keys)):
            visited[depth * len(level.keys) + place] = level.hashes[place]
        for place in range(len(level.keys)):
            if level.keys[place] < inf:
                _expand(
                    moves,
                    surrogate,
                    distance,
                    hashes,
                    level.held[place],
                    max_columns,
                    ceiling,
                    _DETOUR**norm * min(ceiling, found.keys[0]),
                    rate,
                    weight,
                    tried,
                    visited[: (depth + 1) * len(level.keys)],
                    children,
                    found,
                    nearest,
                )
        nearer = found.keys[0] == inf and nearest.keys[0] < 0.99 * before[1]
        idle = 0 if found.keys[0] < 0.999 * before[0] or nearer else idle + 1
        if idle == _PATIENCE:
            break
        level, rate, weight = children, rate * _URGENCY, weight * _URGENCY


@vectorised
def _expand(
    moves: Moves,
    surrogate: Surrogate,
    distance: Distance,
    hashes: np.ndarray,
    held: np.ndarray,
    max_columns: int,
    ceiling: float,
    most_cost: float,
    rate: float,
    weight: float,
    tried: np.ndarray,
    visited: np.ndarray,
    children: Shortlist,
    found: Shortlist,
    nearest: Shortlist,
) -> None:
    """Offers each column's best move from the point `held`, and its cheapest that passes."""
    terms, deviations, own_terms, goal_terms = surrogate
    links, (cost, changes, digest) = (
        (terms.shape[1] - goal_terms) // 2,
        _totals(moves, hashes, held),
    )
    sums, spread = _sums(surrogate, held)
    others, others_spread = sums.copy(), spread.copy()
    squared, pull = pull_of(distance, moves, held)
    input_of, amount, basis, costs = distance.input_of, distance.amount, distance.basis, moves.cost
    for column in range(len(held)):
        now, start, stop = held[column], moves.first[column], moves.first[column + 1]
        if stop - start == 1 or (now == moves.own[column] and changes >= max_columns):
            continue
        for term in range(len(sums)):
            others[term] = sums[term] - terms[now, term]
        for end in range(len(spread)):
            for draw in range(spread.shape[1]):
                others_spread[end, draw] = spread[end, draw] - deviations[now, end, draw]
        best, best_key, finish, finish_cost = (
            -1,
            children.keys[-1],
            -1,
            min(ceiling, found.keys[-1]),
        )
        closest, closest_lack = -1, nearest.keys[-1] if found.keys[0] == inf else 0.0
        for move in range(start, stop):
            new_cost, lack, broken = cost - costs[now] + costs[move], 0.0, 0.0
            if new_cost > most_cost:
                continue
            for term in range(own_terms):
                lack += max(-(others[term] + terms[move, term]), 0.0)
            for end in range(goal_terms - own_terms):
                total = np.float32(0)
                for draw in range(others_spread.shape[1]):
                    deviation = others_spread[end, draw] + deviations[move, end, draw]
                    total += deviation * deviation
                mean = others[own_terms + end] + terms[move, own_terms + end]
                lack += max(sqrt(total) - mean, 0.0)
            for term in range(goal_terms, goal_terms + links):
                if others[term + links] + terms[move, term + links] > 0:
                    broken += max(-(others[term] + terms[move, term]), 0.0)
            key = new_cost + rate * lack + weight * broken
            may_finish = lack + broken == 0 and new_cost < finish_cost
            if not (may_finish or key < best_key or lack + broken < closest_lack):
                continue
            if len(pull):
                new = squared + distance.tried[move] - distance.tried[now]
                raised, lowered = input_of[move], input_of[now]
                if raised >= 0 and amount[move] == amount[move]:
                    up = amount[move] - amount[now]
                    new += up * (2 * pull[raised] + up * distance.diagonal[raised])
                elif raised != lowered:
                    across = 0.0
                    for direction in range(basis.shape[1]):
                        across += basis[raised, direction] * basis[lowered, direction]
                    new += 2 * (pull[raised] - pull[lowered] + across / distance.ridge)
                    new += distance.diagonal[raised] + distance.diagonal[lowered]
                beyond = _COST_OF_A_DEVIATION * max(sqrt(max(new, 0.0)) - distance.allowed, 0.0)
                broken, key = broken + beyond, key + weight * beyond
            new_digest = digest - hashes[now] + hashes[move]
            if key < best_key and not is_among(visited, new_digest):
                best, best_key = move, key
            if may_finish and broken == 0 and not is_among(tried, new_digest):
                finish, finish_cost = move, new_cost
            elif 0 < lack + broken < closest_lack and not is_among(tried, new_digest):
                closest, closest_lack = move, lack + broken
        rest = digest - hashes[now]
        if best >= 0:
            offer(children, best_key, rest + hashes[best], held, column, best)
        if finish >= 0:
            offer(found, finish_cost, rest + hashes[finish], held, column, finish)
        if closest >= 0:
            offer(nearest, closest_lack, rest + hashes[closest], held, column, closest)


@subroutine
def _totals(moves: Moves, hashes: np.ndarray, held: np.ndarray) -> tuple[float, int, int]:
    cost, changes, digest = 0.0, 0, 0
    for column in range(len(held)):
        cost, digest = cost + moves.cost[held[column]], digest + hashes[held[column]]
        changes += held[column] != moves.own[column]
    return cost, changes, digest


@subroutine
def _sums(surrogate: Surrogate, held: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sums, spread = surrogate.terms[-1].copy(), surrogate.deviations[-1].copy()
    for move in held:
        for term in range(len(sums)):
            sums[term] += surrogate.terms[move, term]
        for end in range(len(spread)):
            for draw in range(spread.shape[1]):
                spread[end, draw] += surrogate.deviations[move, end, draw]
    return sums, spread


@subroutine
def _relaxation(moves: Moves, surrogate: Surrogate) -> tuple[float, np.ndarray]:
    """What a unit of the most lacking margin costs, and the dearest point that is still short.

    At a given price each column picks its own best move, which settles many columns at once.
    """
    terms, deviations, own_terms, goal_terms = surrogate
    count, held, need = moves.first[-1], moves.own.copy(), -inf
    gains, each = np.empty(count), np.empty(count)
    for term in range(goal_terms):
        at_anchor = 0.0
        if term >= own_terms:
            at_anchor = spread_with(deviations, count, term - own_terms, deviations[count]) / 2
        for move in range(count):
            each[move] = terms[move, term]
            if term >= own_terms:
                each[move] -= spread_with(deviations, move, term - own_terms, deviations[count])
                each[move] += at_anchor
        lack = at_anchor - terms[count, term]
        for move in moves.own:
            lack -= each[move]
        if lack > need:
            need, gains, each = lack, each, gains
    if not need > 0:
        return 1.0, held
    low, high = 1e-7 / need, 1e3 / need
    for turn in range(17):
        rate, gained = sqrt(low * high) if turn < 16 else low, 0.0
        for column in range(len(held)):
            own, least = moves.own[column], inf
            for move in range(moves.first[column], moves.first[column + 1]):
                net = moves.cost[move] - rate * min(gains[move] - gains[own], need)
                if net < least:
                    least, held[column] = net, move
            gained += gains[held[column]] - gains[own]
        low, high = (rate, high) if gained < need else (low, rate)
    return high, held
