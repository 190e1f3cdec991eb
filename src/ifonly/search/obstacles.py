"""For a case without an answer: what is in the way, as data."""

from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from ifonly.rules.rule import Rule
from ifonly.search.candidates import Candidates
from ifonly.search.holes import around_holes
from ifonly.search.problem import Problem, pose
from ifonly.search.searcher import Searcher
from ifonly.search.sweep import exhaust
from ifonly.verify.verifier import CHALLENGERS, FLOOR, Verifier, challengers_slack

# Loosening one rule at a time is tried for this many of a case's suspects.
_MOST_SUSPECTS = 6
# A model whose slack no search could raise by this much, in logits or in standard deviations
# of the target, does not respond to its inputs.
_NO_RESPONSE = 0.02


class WayOut(NamedTuple):
    rules: tuple[Rule, ...]  # without these together, there is an answer
    columns: tuple[int, ...]  # that it changes


@dataclass(frozen=True)
class Obstacle:
    can_move: bool = True
    exhausted: bool = False  # every legal point was judged
    responds: bool = True  # some change moves the models, with the rules or without
    way_out: WayOut | None = None
    impossible: bool = False  # proved: the user's models accept no legal change


def find_obstacles(
    searcher: Searcher, problem: Problem, best: Candidates, impossible: np.ndarray
) -> np.ndarray:
    """An `Obstacle` for each case that `best` does not answer. This may still improve `best`."""
    can_move = problem.space.can_move
    obstacles = np.array([Obstacle(bool(each)) for each in can_move], object)
    if not searcher.thorough or (best.slack >= 0).all():
        return obstacles
    exhausted = exhaust(problem, best, impossible)
    ways_out, best_slack = _ways_out(searcher, problem, best)
    stuck = np.flatnonzero(best.slack < 0)
    cases = problem.cases.take(stuck)
    before = problem.verifier.assess(cases, cases.codes).slack.min(axis=1)
    for row, gain in zip(stuck, best_slack[stuck] - before, strict=True):
        obstacles[row] = Obstacle(
            can_move[row], exhausted[row], gain > _NO_RESPONSE, ways_out[row], impossible[row]
        )
    return obstacles


def _ways_out(
    searcher: Searcher, problem: Problem, best: Candidates
) -> tuple[list[WayOut | None], np.ndarray]:
    """One or None for each case, and the best slack with the rules or without.

    The suspects are the rules that an answer found without any rules breaks.
    """
    verifier, stuck = problem.verifier, np.flatnonzero(best.slack < 0)
    ways: list[WayOut | None] = [None] * len(problem)
    best_slack, demands = best.slack.copy(), verifier.demands()
    if not demands or not len(stuck) or problem.must_stop():
        return ways, best_slack

    def posed(loosened: Verifier, rows: np.ndarray) -> Problem:
        return pose(loosened, problem.cases.take(rows), problem.must_stop)

    def changed(row: int, point: np.ndarray) -> tuple[int, ...]:
        return tuple(np.flatnonzero(point != problem.space.origin[row]).tolist())

    free = searcher.solve(posed(reduce(Verifier.without, demands, verifier), stuck))
    best_slack[stuck] = np.maximum(best_slack[stuck], free.slack)
    rows, points = stuck[free.slack >= 0], free.points[free.slack >= 0]
    suspects: dict[Rule, list[int]] = {}
    for row, point, rules in zip(
        rows, points, _broken(problem.take(rows), points, demands), strict=True
    ):
        ways[row] = WayOut(rules, changed(row, point)) if rules else None
        for rule in rules[:_MOST_SUSPECTS] if len(rules) > 1 else ():
            suspects.setdefault(rule, []).append(row)

    cheapest = np.full(len(problem), np.inf)
    for rule in filter(suspects.__contains__, demands):
        cases = np.array(suspects[rule])
        found = around_holes(searcher.quick_search, posed(verifier.without(rule), cases))
        for at in np.flatnonzero(found.cost_if_passing < cheapest[cases]):
            cheapest[cases[at]] = found.cost[at]
            ways[cases[at]] = WayOut((rule,), changed(cases[at], found.points[at]))
    return ways, best_slack


def _broken(problem: Problem, points: np.ndarray, demands: list[Rule]) -> list[tuple[Rule, ...]]:
    verifier, cases, codes = problem.verifier, problem.cases, problem.space.codes(points)
    breaches = verifier.policy.breaches(cases.codes, codes, problem.space.carried)
    for rule in [rule for rule in breaches if rule.key == "undefined"]:
        required = rule._replace(key="require")
        breaches[required] = breaches[rule] | breaches.get(required, False)
    if problem.limits_anomaly:
        breaches[FLOOR] = problem.anomaly_excess(points) > 0
    breaches[CHALLENGERS] = challengers_slack(verifier.challengers, cases, codes).min(axis=1) < 0
    rules = [rule for rule in demands if rule in breaches]
    return [tuple(rule for rule in rules if breaches[rule][row]) for row in range(len(points))]
