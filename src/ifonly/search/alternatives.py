"""Several answers for a case, each from one more search that avoids the columns of those before."""

from dataclasses import replace

import numpy as np

from ifonly.search.aim import aim
from ifonly.search.candidates import Candidates
from ifonly.search.problem import Problem
from ifonly.search.searcher import Searcher

# A later answer must do without one of an earlier one's so many dearest changes.
_DEAREST = 4


def alternatives(
    problem: Problem, first: Candidates, count: int, searcher: Searcher
) -> tuple[np.ndarray, np.ndarray]:
    """The cases and points of up to `count` answers for each, `first` among them.

    One that changes only some of a cheaper one's columns is kept where the others are too few.
    """
    answers: list[list[tuple[float, set[int], np.ndarray]]] = [[] for _ in range(len(problem))]
    cases, batch, found = np.arange(len(problem)), problem, first
    apart = np.zeros(len(problem), int)
    for turn in range(2 * count):
        costs = batch.space.costs(found.points)
        for at in np.flatnonzero(found.slack >= 0):
            columns, earlier = set(np.flatnonzero(costs[at]).tolist()), answers[cases[at]]
            apart[cases[at]] += not any(columns <= others for _, others, _ in earlier)
            earlier.append((found.cost[at], columns, found.points[at]))
        going = np.flatnonzero((found.slack >= 0) & (apart[cases] < count))
        if not len(going) or turn == 2 * count - 1 or problem.must_stop():
            break
        dearest = np.argsort(-costs, axis=1, kind="stable").argsort(axis=1) < _DEAREST
        batch = replace(batch, space=batch.space.avoiding(dearest & (costs > 0))).take(going)
        cases, found = cases[going], aim(searcher, batch)
    kept = [(case, point) for case, each in enumerate(answers) for point in _chosen(each, count)]
    points = np.array([point for _, point in kept]).reshape(len(kept), first.points.shape[1])
    return np.array([case for case, _ in kept], int), points


def _chosen(answers: list[tuple[float, set[int], np.ndarray]], count: int) -> list[np.ndarray]:
    cheaper: list[set[int]] = []
    apart: list[np.ndarray] = []
    within: list[np.ndarray] = []
    for _, columns, point in sorted(answers, key=lambda answer: answer[0]):
        if not any(others <= columns for others in cheaper):
            (within if any(columns < others for others in cheaper) else apart).append(point)
            cheaper.append(columns)
    return (apart + within)[:count]
