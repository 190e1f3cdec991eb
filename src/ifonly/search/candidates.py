"""Scored points, and a thrifty way to try many."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ifonly.search.problem import Problem

# The verifier's slack is taken for those that look best, and the cheapest that look good enough.
_MOST_PROMISING, _CHEAPEST = 64, 16
_HOPELESS = -0.75
_CELLS_AT_ONCE = 400_000


class Candidates(NamedTuple):
    points: np.ndarray
    slack: np.ndarray
    cost: np.ndarray

    @property
    def cost_if_passing(self) -> np.ndarray:
        return np.where(self.slack >= 0, self.cost, np.inf)

    def take(self, rows: np.ndarray) -> "Candidates":
        return Candidates(*(part[rows] for part in self))

    def ranked(self, owners: np.ndarray) -> np.ndarray:
        """By owner; then the cheapest of those that pass; then the rest, by slack."""
        return np.lexsort((-self.slack, self.cost_if_passing, owners))

    def improve(self, rows: np.ndarray, others: "Candidates") -> None:
        """Keep the better of each pair, in place. `rows` may repeat."""
        order = others.ranked(rows)
        first = order[np.searchsorted(rows[order], rows[order]) == np.arange(len(order))]
        rows, others = rows[first], others.take(first)
        both_pass = (others.slack >= 0) & (self.slack[rows] >= 0)
        wins = np.where(both_pass, others.cost < self.cost[rows], others.slack > self.slack[rows])
        for mine, theirs in zip(self, others, strict=True):
            mine[rows[wins]] = theirs[wins]


def unscored(points: np.ndarray) -> Candidates:
    return Candidates(points.copy(), np.full(len(points), -np.inf), np.full(len(points), np.inf))


def scored(problem: Problem, points: np.ndarray) -> Candidates:
    return Candidates(points, problem.slack(points), problem.cost(points))


def screen(problem: Problem, points: np.ndarray) -> np.ndarray:
    """An estimate of the slack. The draws, which are dearest, see only what the rest allow."""
    slack = problem.limited(np.full(len(points), np.inf), points)
    rows = np.flatnonzero(slack >= 0)
    if problem.verifier.own_models:
        slack[rows] = problem.take(rows).own_models_slack(points[rows])
        rows = rows[slack[rows] >= 0]
    if problem.verifier.draws_have_a_say:
        slack[rows] = np.minimum(slack[rows], problem.take(rows).surrogate_slack(points[rows]))
    return slack


def leading(owners: np.ndarray, keys: np.ndarray, count: int) -> np.ndarray:
    """The positions of each owner's `count` least keys."""
    order = np.lexsort((keys, owners))
    return order[np.arange(len(order)) - np.searchsorted(owners[order], owners[order]) < count]


def try_points(
    problem: Problem, owners: np.ndarray, points: np.ndarray, best: Candidates, *, thrift: int = 1
) -> None:
    """Improve `best` by those points. With `thrift`, that many times fewer are scored exactly."""
    cost = problem.take(owners).cost(points)
    cheaper = np.flatnonzero(cost < best.cost_if_passing[owners])
    owners, points, cost = owners[cheaper], points[cheaper], cost[cheaper]
    estimate = screen(problem.take(owners), points)
    hopeful = estimate > _HOPELESS
    promising = leading(owners, -estimate, _MOST_PROMISING // thrift**2)
    cheapest = leading(owners, np.where(estimate >= 0, cost, np.inf), _CHEAPEST // thrift)
    chosen = np.union1d(promising[hopeful[promising]], cheapest[estimate[cheapest] >= 0])
    best.improve(owners[chosen], scored(problem.take(owners[chosen]), points[chosen]))


def groups(problem: Problem, cases: np.ndarray, points_each: int) -> Iterator[np.ndarray]:
    """Few enough cases at a time to bound memory, until the time is up."""
    size = max(1, _CELLS_AT_ONCE // (points_each * problem.space.schema.width))
    for start in range(0, len(cases), size):
        if not problem.must_stop():
            yield cases[start : start + size]
