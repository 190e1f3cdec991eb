"""Several answers for a case, none of whose changed columns include all of another's."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ifonly.search.aim import aim
from ifonly.search.candidates import Candidates
from ifonly.search.problem import Problem
from ifonly.search.searcher import Searcher

_BRANCHES = 4
_SPARE_ROUNDS = 3


class _Lead(NamedTuple):
    cost: float
    point: np.ndarray
    columns: list[int]  # those that change, dearest first
    barred: frozenset[int]


@dataclass
class _Tree:
    """A different answer must do without some column of each earlier one, so bar each in turn."""

    leads: list[_Lead] = field(default_factory=list)
    kept: list[_Lead] = field(default_factory=list)
    tried: set[frozenset[int]] = field(default_factory=set)

    def next_bars(self, count: int) -> list[frozenset[int]]:
        """Take up the cheapest leads until one opens new ways, and say what to bar on those."""
        while self.leads and len(self.kept) < count:
            self.leads.sort(key=lambda lead: lead.cost)
            lead = self.leads.pop(0)
            own, branch_on = set(lead.columns), lead.columns
            clash = next(
                (k for k in self.kept if own <= set(k.columns) or own >= set(k.columns)), None
            )
            if clash is None:
                self.kept.append(lead)
            elif own >= set(clash.columns):
                branch_on = clash.columns
            bars = [lead.barred | {column} for column in branch_on[:_BRANCHES]]
            bars = [bar for bar in bars if bar not in self.tried]
            self.tried.update(bars)
            if bars and len(self.kept) < count:
                return bars
        return []


def alternatives(
    problem: Problem, first: Candidates, count: int, searcher: Searcher
) -> tuple[np.ndarray, np.ndarray]:
    """The cases and points of up to `count` answers for each, `first` among them."""
    trees = [_Tree() for _ in range(len(problem))]
    owners, found = np.arange(len(problem)), first
    bars: list[frozenset[int]] = [frozenset()] * len(problem)
    for _ in range(2 * count + _SPARE_ROUNDS):
        costs = problem.space.take(owners).costs(found.points)
        for at in np.flatnonzero(found.slack >= 0):
            columns = np.argsort(-costs[at], kind="stable")[: np.count_nonzero(costs[at])].tolist()
            trees[owners[at]].leads.append(
                _Lead(found.cost[at], found.points[at], columns, bars[at])
            )
        ways = [(case, bar) for case, tree in enumerate(trees) for bar in tree.next_bars(count)]
        if not ways or problem.must_stop():
            break
        owners, bars = np.array([case for case, _ in ways]), [bar for _, bar in ways]
        closed = np.zeros((len(ways), costs.shape[1]), bool)
        for row, bar in zip(closed, bars, strict=True):
            row[list(bar)] = True
        batch = problem.take(owners)
        found = aim(searcher, replace(batch, space=batch.space.barring(closed)))
    for tree in trees:
        while tree.next_bars(count):
            pass
    kept = [(case, lead.point) for case, tree in enumerate(trees) for lead in tree.kept]
    points = np.array([point for _, point in kept]).reshape(len(kept), first.points.shape[1])
    return np.array([case for case, _ in kept], int), points
