"""The cheapest points that a surrogate accepts, by a beam of one-column moves."""

from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from ifonly._util.compiled import allocation_free, inlined, subroutine
from ifonly.search.beam.distance import Distance, room_after
from ifonly.search.beam.moves import Moves
from ifonly.search.beam.points import Point, Scope, slack_after, summed
from ifonly.search.beam.shortlists import Shortlist, hashes_of, is_among, offer, shortlist
from ifonly.search.beam.start import keep_to, relaxation
from ifonly.search.beam.surrogate import Surrogate

_DEEPEST = 14
# Levels without progress, before the beam gives up. Between smooth moves there is less to find.
_PATIENCE, _SMOOTH_PATIENCE = 2, 1
# A point may cost this many times the best so far, since a later move can give something back.
_DETOUR = 1.3
# Each level charges this much more for what is still lacking, so that the beam comes to an end.
_URGENCY = 1.25
_LIMITS_WEIGHT = 2.0
# Among points of one cost, the one that passes by most comes first.
_TIE_BREAK = 1e-9
# For each level: so many of its points are also moved along the limits that hold them back.
_ALONG_LIMITS = 2


class _Level(NamedTuple):
    """A point's key is its cost, plus a price for what the goal lacks and for broken limits."""

    most_cost: float
    rate: float
    weight: float
    gains: np.ndarray  # for each move, if they alone say which moves are of no use; else empty
    visited: np.ndarray
    children: Shortlist
    found: Shortlist
    nearest: Shortlist


@subroutine
def beam(
    moves: Moves,
    surrogate: Surrogate,
    distance: Distance,
    scope: Scope,
    anchor: np.ndarray,
    urgency: float,
    width: int,
    found: Shortlist,
    nearest: Shortlist,
) -> None:
    """Fills `found` with the cheapest points in scope, and `nearest` with the closest misses."""
    hashes, parents, cost = hashes_of(moves), shortlist(max(width, 3), len(anchor)), 0.0
    smooth = len(scope.step) > 0
    rate, relaxed, gains = relaxation(moves, surrogate, smooth)
    for number, held in enumerate((moves.own, anchor.copy(), relaxed)):
        keep_to(moves, held, scope.max_columns, scope.avoided)
        offer(parents, float(number), _digest(hashes, held), held, 0, held[0], 0.0)
    for move in relaxed:
        cost += moves.cost[move]
    size = sqrt(min(scope.ceiling, max(cost, 0.01)))
    rate, weight = rate * urgency, _LIMITS_WEIGHT * urgency * (1.0 if scope.norm == 1 else 2 * size)
    visited, seen, idle = np.zeros(_DEEPEST * len(parents.keys), np.int64), 0, 0
    for _ in range(_DEEPEST):
        children = shortlist(width, len(anchor))
        cheapest, closest = found.keys[0], nearest.keys[0]
        for place in range(len(parents.keys)):
            visited[seen], seen = _digest(hashes, parents.held[place]), seen + 1
        for place in range(len(parents.keys)):
            if parents.keys[place] == inf:
                break
            most_cost = _DETOUR**scope.norm * min(scope.ceiling, found.keys[0])
            point = summed(moves, surrogate, distance, scope, hashes, parents.held[place])
            plain = smooth and len(point.sums) == 1 and point.squared <= distance.allowed**2
            level = _Level(
                most_cost,
                rate,
                weight,
                gains[: len(gains) * plain],
                visited[:seen],
                children,
                found,
                nearest,
            )
            _expand(moves, surrogate, distance, scope, hashes, point, level)
            if smooth and place < _ALONG_LIMITS:
                _along_limits(moves, surrogate, distance, scope, hashes, point, level)
        nearer = found.keys[0] == inf and nearest.keys[0] < 0.99 * closest
        idle = 0 if found.keys[0] < 0.999 * cheapest or nearer else idle + 1
        if idle >= (_SMOOTH_PATIENCE if smooth and found.keys[0] < inf else _PATIENCE):
            break
        parents, rate, weight = children, rate * _URGENCY, weight * _URGENCY


@allocation_free
def _expand(
    moves: Moves,
    surrogate: Surrogate,
    distance: Distance,
    scope: Scope,
    hashes: np.ndarray,
    point: Point,
    level: _Level,
) -> None:
    for column in range(len(point.held)):
        if point.may_move[column]:
            _expand_column(moves, surrogate, distance, scope, hashes, point, column, level)


@inlined
def _expand_column(
    moves: Moves,
    surrogate: Surrogate,
    distance: Distance,
    scope: Scope,
    hashes: np.ndarray,
    point: Point,
    column: int,
    level: _Level,
) -> None:
    """Offers the column's best move from the point, its cheapest that passes, and its closest."""
    held, found, marks, goal_terms = point.held, level.found, scope.marks, surrogate.goal_terms
    now, links = held[column], (surrogate.terms.shape[1] - goal_terms) // 2
    others, digest, mark = (
        point.cost - moves.cost[now],
        point.digest - hashes[now],
        point.mark - marks[now],
    )
    slides = len(scope.step) and scope.step[column] > 0
    best, best_key = -1, level.children.keys[-1]
    finish, finish_cost = -1, inf if slides else min(scope.ceiling, found.keys[-1])
    closest, closest_lack = -1, level.nearest.keys[-1] if found.keys[0] == inf else 0.0
    for move in range(moves.first[column], moves.first[column + 1]):
        cost, lack, broken, surplus = others + moves.cost[move], 0.0, 0.0, inf
        if cost > level.most_cost:
            continue
        if len(level.gains) and cost > point.cost and level.gains[move] <= level.gains[now]:
            continue
        for term in range(goal_terms):
            slack = slack_after(surrogate, point, now, move, term)
            lack, surplus = lack + max(-slack, 0.0), min(surplus, slack)
        for term in range(goal_terms, goal_terms + links):
            broken += max(-slack_after(surrogate, point, now, move, term), 0.0)
        key = cost + level.rate * lack + level.weight * broken
        may_finish = lack + broken == 0 and cost < finish_cost
        if not (may_finish or key < best_key or lack + broken < closest_lack):
            continue
        if len(point.pull):
            beyond = max(-room_after(distance, point.squared, point.pull, now, move), 0.0)
            broken, key = broken + beyond, key + level.weight * beyond
        if key < best_key and not is_among(level.visited, digest + hashes[move]):
            if len(scope.step):
                offer(level.children, key, mark + marks[move], held, column, move, 0.0)
                best_key = level.children.keys[-1]
            else:
                best, best_key = move, key
        if may_finish and broken == 0 and not is_among(scope.tried, mark + marks[move]):
            if len(scope.step) and not slides:
                key = cost * (1 - _TIE_BREAK * surplus / (1 + surplus))
                offer(found, key, mark + marks[move], held, column, move, 0.0)
            else:
                finish, finish_cost = move, cost
        elif 0 < lack + broken < closest_lack and not is_among(scope.tried, mark + marks[move]):
            closest, closest_lack = move, lack + broken
    if best >= 0:
        offer(level.children, best_key, digest + hashes[best], held, column, best, 0.0)
    if closest >= 0:
        offer(level.nearest, closest_lack, mark + marks[closest], held, column, closest, 0.0)
    if finish >= 0:
        short = _spare(moves, surrogate, distance, scope, point, column, finish) if slides else 0.0
        if short:
            kept = (1 - short / moves.shift[finish]) ** scope.norm
            finish_cost -= (moves.cost[finish] - scope.charge) * (1 - kept)
        if finish_cost < scope.ceiling:
            offer(found, finish_cost, mark + marks[finish], held, column, finish, short)


@inlined
def _spare(
    moves: Moves,
    surrogate: Surrogate,
    distance: Distance,
    scope: Scope,
    point: Point,
    column: int,
    move: int,
) -> float:
    """How far a move that passes may stop short, in whole steps toward the one before it.

    Each slack is concave along the way, so a straight line between the two understates it.
    """
    now, own, share = point.held[column], moves.own[column], 1.0
    if abs(move - own) < 2:
        return 0.0
    before = move - 1 if move > own else move + 1
    terms = (surrogate.terms.shape[1] + surrogate.goal_terms) // 2
    for term in range(terms + (len(point.pull) > 0)):
        if term < terms:
            passing = slack_after(surrogate, point, now, move, term)
            failing = slack_after(surrogate, point, now, before, term)
        else:
            passing = room_after(distance, point.squared, point.pull, now, move)
            failing = room_after(distance, point.squared, point.pull, now, before)
        if failing < 0:
            share = min(share, passing / (passing - failing))
    step = scope.step[column] if move > own else -scope.step[column]
    return np.floor(share * (moves.value[move] - moves.value[before]) / step) * step


@subroutine
def _along_limits(
    moves: Moves,
    surrogate: Surrogate,
    distance: Distance,
    scope: Scope,
    hashes: np.ndarray,
    point: Point,
    level: _Level,
) -> None:
    """Expands each point that breaks a limit by one move, in the other columns of that limit.

    A beam would drop such points, though under an equality there is no other way to go.
    """
    terms, goal_terms = surrogate.terms, surrogate.goal_terms
    links, held = (terms.shape[1] - goal_terms) // 2, point.held
    if not links:
        return
    bears = np.zeros((len(held), links), np.int64)
    for column in range(len(held)):
        for move in range(moves.first[column], moves.first[column + 1]):
            for link in range(links):
                bears[column, link] |= terms[move, goal_terms + link] != 0
    for column in range(len(held)):
        now = held[column]
        for move in range(moves.first[column], moves.first[column + 1] * point.may_move[column]):
            broken, gain = -1, 0.0
            for link in range(links if move != now else 0):
                if slack_after(surrogate, point, now, move, goal_terms + link) < 0:
                    broken = link
            for term in range(goal_terms):
                gain = max(gain, terms[move, term] - terms[now, term])
            extra = moves.cost[move] - moves.cost[now]
            if broken < 0 or (gain == 0 and extra > 0) or point.cost + extra > level.most_cost:
                continue
            moved = held.copy()
            moved[column] = move
            beyond = summed(moves, surrogate, distance, scope, hashes, moved)
            for other in range(len(held)):
                beyond.may_move[other] &= other != column and bears[other, broken]
            _expand(moves, surrogate, distance, scope, hashes, beyond, level)


@inlined
def _digest(hashes: np.ndarray, held: np.ndarray) -> int:
    digest = 0
    for move in held:
        digest += hashes[move]
    return digest
