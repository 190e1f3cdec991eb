"""Searches know only unbroken ranges. Where an answer falls in a hole, each side is searched."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ifonly.search.candidates import Candidates, leading, scored, unscored
from ifonly.search.problem import Problem

_DEEPEST = 8
# For each case, so many of the cheapest branches go on.
_BRANCHES = 3


def around_holes(search: Callable[[Problem], Candidates], problem: Problem) -> Candidates:
    if not len(problem.space.hole_place):
        return search(problem)
    best, owners, batch = unscored(problem.space.origin), np.arange(len(problem)), problem
    for _ in range(_DEEPEST):
        found = search(replace(batch, space=batch.space.without_holes()))
        inside = batch.space.in_holes(found.points)
        legal, fallen = np.flatnonzero(~inside.any(axis=1)), np.flatnonzero(inside.any(axis=1))
        best.improve(owners[legal], found.take(legal))
        moved = batch.space.take(fallen).out_of_holes(found.points[fallen])
        best.improve(owners[fallen], scored(batch.take(fallen), moved))
        rows = fallen[found.cost_if_passing[fallen] < best.cost_if_passing[owners[fallen]]]
        rows = rows[leading(owners[rows], found.cost[rows], _BRANCHES)].repeat(2)
        if not len(rows) or problem.must_stop():
            break
        owners, batch, above = owners[rows], batch.take(rows), np.arange(len(rows)) % 2 == 1
        batch = replace(batch, space=batch.space.beside(inside[rows].argmax(axis=1), above))
    return best
