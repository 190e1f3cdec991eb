"""The search on networks, in rounds: judge some points, and propose more from the best of them.

The cases of a batch go in step, so that each draw's weights are read once for all of them.
"""

from typing import NamedTuple

import numpy as np

from ifonly._util.batches import joined, taken
from ifonly._util.compiled import dense
from ifonly.draws.neural.networks import Networks
from ifonly.search.beam import arrays
from ifonly.search.candidates import Candidates, leading
from ifonly.search.gradient.profiles import profiles_of
from ifonly.search.gradient.proposals import (
    COLUMN_CHARGE,
    FIRST_PLACES,
    LATER_PLACES,
    Anchors,
    Proposals,
    Shared,
    propose,
)
from ifonly.search.gradient.surrogate import Inputs
from ifonly.search.gradient.tangents import tangents_at
from ifonly.search.problem import Problem

_MOST_ROUNDS = 14
# In so many rounds the best anchor explores, and in so many there are anchors at all. A case goes
# on beyond them while it has no answer, or while a round still saves that share of its cost.
_EXPLORING, _ANCHORING, _GOOD_SAVING = 3, 5, 0.03
# A case without an answer gives up after so many rounds that come no nearer.
_PATIENCE = 3
_ANCHORS, _SECANTS = 3, 2  # for each case and round
# For up to so many free columns. Among few, solving is quick; among many, errors average out.
_SCALINGS = {4: 8, 24: 4, 100: 2, np.inf: 0}
_SCALINGS_SPREAD = 0.3
# A saving of less than this share is not worth another look.
_TOLERANCE = 0.005
# A proposal may cost this many times the best answer, and an anchor's promise the second.
_DETOUR, _HOPE = 1.2, 1.05
# Of the slack: a step aims this far past the boundary, and three times as far after each miss.
_OVERSHOOT = 0.05
# Of the way to the boundary: a secant stops this short of it.
_SECANTS_MARGIN = 0.1


class _Points(NamedTuple):
    case: np.ndarray
    points: np.ndarray
    misses: np.ndarray  # how many points in a row failed on the way to it


class _Judged(NamedTuple):
    case: np.ndarray
    points: np.ndarray
    misses: np.ndarray
    slack: np.ndarray  # of the goal
    cost: np.ndarray  # infinite if it breaks a limit
    promise: np.ndarray  # the cost at which a point like it would just pass; infinite once used


def search_from(
    problem: Problem,
    networks: Networks,
    seed: int,
    starts: tuple[np.ndarray, np.ndarray] | None = None,
) -> Candidates:
    """Each case's best point. `starts` has cases and points to set out from, if not the cases."""
    search = _Search(problem, networks)
    scalings = np.random.default_rng(seed).normal(
        1, _SCALINGS_SPREAD, (_MOST_ROUNDS, search.scalings, problem.space.origin.shape[1])
    )
    if starts is not None:
        search.judged.promise[:] = np.inf
        search.judge(_Points(*starts, 0 * starts[0]))
    for turn in range(_MOST_ROUNDS):
        if problem.must_stop():
            break
        points = search.unseen(joined([search.proposals(turn, scalings[turn]), search.secants()]))
        if not len(points.case) and not len(search.anchors(turn + 1)):
            break
        search.judge(points)
    return search.best._replace(cost=problem.cost(search.best.points))


class _Search:
    """Its costs hold a slight charge for each changed column."""

    def __init__(self, problem: Problem, networks: Networks) -> None:
        space, encoding, everyone = problem.space, networks.encoding, np.arange(len(problem))
        first = np.where(encoding.visible[encoding.offsets[:-1]], encoding.offsets[:-1], -1)
        self._problem, self._networks = problem, networks
        self._shared = Shared(
            arrays.columns_of(problem),
            arrays.relations_of(problem),
            arrays.formulas_of(problem),
            arrays.normals_of(problem),
            Inputs(first, encoding.scales * space.schema.numeric),
            profiles_of(problem, networks),
            problem.spreads,
            np.zeros(len(problem)),
        )
        free = sum(not each.fixed for each in problem.verifier.policy.columns)
        self.scalings = next(count for most, count in _SCALINGS.items() if free <= most)
        self._numbers = self._shared.columns.step > 0
        self._tried, self._seen = (
            np.zeros((len(problem), 0), int),
            np.sort(_digests(everyone, space.origin)),
        )
        self._own_slack, none = problem.goal_slack(space.origin), np.zeros(len(problem))
        self.judged = _Judged(everyone, space.origin, 0 * everyone, self._own_slack, none, 0 * none)
        slack = problem.limited(self._own_slack, space.origin)
        self.best = Candidates(space.origin.copy(), slack, 0 * none)
        # For each case: the rounds since it last came nearer, and whether it is still on its way.
        self._idle, self._under_way = 0 * everyone, np.ones(len(problem), bool)

    @property
    def _ceiling(self) -> np.ndarray:
        return self.best.cost_if_passing * (1 - _TOLERANCE)

    def judge(self, new: _Points) -> None:
        batch, best, case, points = self._problem.take(new.case), self.best, new.case, new.points
        slack, costs = batch.goal_slack(points), batch.space.costs(points)
        cost, limited = self._charged(case, costs), batch.limited(slack, points)
        nearest, cheapest = best.slack.copy(), best.cost_if_passing
        best.improve(case, Candidates(points, limited, cost))
        self._idle = np.where((best.slack > nearest + 1e-3) | (best.slack >= 0), 0, self._idle + 1)
        self._under_way = (best.slack < 0) | (best.cost < (1 - _GOOD_SAVING) * cheapest)

        # As if the slack grew evenly with the cost. An option cannot be had in part.
        need = -self._own_slack[case]
        promise = cost * need / np.maximum(slack + need, 1e-9)
        options = np.linalg.norm(costs * ~self._numbers, batch.norm, axis=1)
        promise = np.where(slack > 0, np.maximum(promise, options), promise)
        promise[(limited < 0) & (limited == best.slack[case])] = 0
        misses, cost = (new.misses + 1) * (limited < 0), np.where(limited < slack, np.inf, cost)
        self.judged = joined([self.judged, _Judged(case, points, misses, slack, cost, promise)])

    def anchors(self, turn: int) -> np.ndarray:
        """Positions among the judged points, by case and then by promise."""
        case, promise = self.judged.case, self.judged.promise
        going = (self._idle < _PATIENCE) & (self._under_way | (turn < _ANCHORING))
        useful = (self.judged.cost < np.inf) | (self.best.slack < 0)[case]
        useful |= bool(self._problem.space.dependencies.limits)  # which the tables only estimate
        rows = np.flatnonzero(useful & (promise < (_HOPE * self._ceiling)[case]))
        return _first(rows[going[case[rows]]], case, promise, _ANCHORS)

    def proposals(self, turn: int, scalings: np.ndarray) -> _Points:
        rows, problem = self.anchors(turn), self._problem
        case, points, misses, slack, *_ = taken(self.judged, rows)
        if not len(rows):
            return _Points(case, points, misses)
        self.judged.promise[rows] = np.inf
        explores = (_places(case) == 0) & ((turn < _EXPLORING) | (self.best.slack[case] < 0))
        batch, ceiling = problem.take(case), self._ceiling[case] ** problem.norm
        aim = slack * (1 + _OVERSHOOT * np.where(slack < 0, 3.0 ** misses.clip(0, 4) / 2, -1))
        codes, most = dense(batch.space.chosen(points)), ceiling * _DETOUR**problem.norm
        shape = len(rows), FIRST_PLACES + LATER_PLACES * len(scalings)
        out = Proposals(
            np.zeros((*shape, points.shape[1])), np.full(shape, np.inf), np.zeros(shape, int)
        )
        anchors = Anchors(case, codes, aim, most, explores, misses)
        tangents = tangents_at(batch, self._networks, points)
        propose(self._shared, anchors, tangents, self._tried, scalings, out)

        at = np.nonzero(out.cost < np.where(explores | (slack < 0), most, ceiling)[:, None])
        case, places = case[at[0]], _places(case[at[0]])
        patterns = np.zeros((len(problem), places.max(initial=-1) + 1), int)
        patterns[case, places] = out.pattern[at]
        self._tried = np.hstack([self._tried, patterns])
        points = problem.space.take(case).as_typed(out.codes[at])
        return _Points(case, points, misses[at[0]] * (at[1] == 0))

    def secants(self) -> _Points:
        """Where the line from the best answer to a cheaper point that failed meets the boundary."""
        judged, best = self.judged, self.best
        # Where one number changes, anyone can see whether it is the least that will do.
        lone = (best.points != self._problem.space.origin).sum(axis=1) == 1
        ceiling = np.where(lone, best.cost_if_passing * (1 - _TOLERANCE / 10), self._ceiling)
        case = judged.case
        rows = np.flatnonzero(
            (judged.slack < 0) & (judged.cost < ceiling[case]) & (best.slack[case] >= 0)
        )
        rows = rows[((judged.points[rows] == best.points[case[rows]]) | self._numbers).all(axis=1)]
        case, points, misses, slack, *_ = taken(judged, rows)
        if not len(rows):
            return _Points(case, points, misses)
        share = (
            best.slack[case]
            / (best.slack[case] - slack)
            * (1 - _SECANTS_MARGIN / (1 + 9 * lone[case]))
        )
        points = best.points[case] + share[:, None] * (points - best.points[case])
        space = self._problem.space.take(case)
        values, own = points[:, space.grid_columns], space.origin[:, space.grid_columns]
        slid = space.snapped(values).clip(space.lower, space.upper)
        points[:, space.grid_columns] = np.where(values == own, own, slid)
        costs = space.costs(points)
        cost = np.where(
            (costs > 0).sum(axis=1) > space.max_columns, np.inf, self._charged(case, costs)
        )
        rows = np.flatnonzero((cost < ceiling[case]) & self._are_new(_digests(case, points)))
        return taken(_Points(case, points, 0 * misses), _first(rows, case, cost, _SECANTS))

    def unseen(self, points: _Points) -> _Points:
        digests, rows = np.unique(_digests(*points[:2]), return_index=True)
        new = self._are_new(digests)
        self._seen = np.sort(np.append(self._seen, digests[new]))
        return taken(points, np.sort(rows[new]))

    def _are_new(self, digests: np.ndarray) -> np.ndarray:
        return self._seen[np.searchsorted(self._seen, digests) % len(self._seen)] != digests

    def _charged(self, case: np.ndarray, costs: np.ndarray) -> np.ndarray:
        norm = self._problem.norm
        charges = COLUMN_CHARGE * (norm == 1) * self._shared.sizes[case] * (costs > 0).sum(axis=1)
        return np.linalg.norm(costs, norm, axis=1) + charges


def _first(rows: np.ndarray, case: np.ndarray, keys: np.ndarray, count: int) -> np.ndarray:
    """Of those rows, each case's with the least keys."""
    return rows[leading(case[rows], keys[rows], count)]


def _places(groups: np.ndarray) -> np.ndarray:
    """Each entry's position in its group. `groups` is sorted."""
    return np.arange(len(groups)) - np.searchsorted(groups, groups)


def _digests(case: np.ndarray, points: np.ndarray) -> np.ndarray:
    """In whole numbers, whose sum does not round differently in another batch."""
    bits = dense(points).view(np.int64)
    mixed = ((bits ^ (bits >> 31)) + np.arange(points.shape[1])) * 0x2545F4914F6CDD1D
    return ((mixed ^ (mixed >> 29)) * (2 * np.arange(points.shape[1]) + 1)).sum(axis=1) + case
