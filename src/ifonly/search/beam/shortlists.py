"""The few best points that a beam has met, told apart by hashes."""

from math import inf
from typing import NamedTuple

import numpy as np

from ifonly._util.compiled import inlined, subroutine
from ifonly.search.beam.moves import Moves


class Shortlist(NamedTuple):
    """The points with the least keys, in order. An unused place has an infinite key."""

    held: np.ndarray  # (places, columns): the move in each column
    keys: np.ndarray
    hashes: np.ndarray
    last: np.ndarray  # the column that moved last
    short: np.ndarray  # how far that column stops short of its move


@subroutine
def shortlist(places: int, columns: int) -> Shortlist:
    keys, held = np.empty(places), np.zeros((places, columns), np.int64)
    keys.fill(inf)
    hashes, last = np.zeros(places, np.int64), np.zeros(places, np.int64)
    return Shortlist(held, keys, hashes, last, np.zeros(places))


@inlined
def offer(
    points: Shortlist,
    key: float,
    digest: int,
    held: np.ndarray,
    column: int,
    move: int,
    short: float,
) -> None:
    """The point `held`, with that one move. Of two with the same hash, the better stays."""
    at = len(points.keys) - 1
    for place in range(at):
        if points.hashes[place] == digest and points.keys[place] < inf:
            at = place
    if not key < points.keys[at]:
        return
    while at and points.keys[at - 1] > key:
        for each in range(len(held)):
            points.held[at, each] = points.held[at - 1, each]
        points.keys[at], points.hashes[at] = points.keys[at - 1], points.hashes[at - 1]
        points.last[at], points.short[at] = points.last[at - 1], points.short[at - 1]
        at -= 1
    for each in range(len(held)):
        points.held[at, each] = move if each == column else held[each]
    points.keys[at], points.hashes[at] = key, digest
    points.last[at], points.short[at] = column, short


@inlined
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
            hashes[move] = scrambled(bits[move], column)
    return hashes


@inlined
def scrambled(bits: int, column: int) -> int:
    mixed = (bits ^ (bits >> 29)) * 0x2545F4914F6CDD1D + column + 1
    mixed = (mixed ^ (mixed >> 32)) * 0x5851F42D4C957F2D
    return mixed ^ (mixed >> 31)
