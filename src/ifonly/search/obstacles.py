"""For a case without an answer: which rule is in the way."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from ifonly.rules.policy import Rule
from ifonly.search.candidates import Candidates
from ifonly.search.default import quick_search, thorough_search
from ifonly.search.problem import Problem, pose
from ifonly.verify.verifier import CHALLENGERS, FLOOR, Verifier, own_slack

# Loosening one rule at a time is tried for this many of a case's suspects.
_MOST_SUSPECTS = 6


@dataclass(frozen=True)
class Obstacle:
    rules: tuple[Rule, ...]  # without these together, there is an answer
    columns: tuple[int, ...]  # that it changes


def find_obstacles(problem: Problem, best: Candidates, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """An `Obstacle` or None for each case, and the best slack with the rules or without.

    The suspects are the rules that an answer found without any rules breaks.
    """
    verifier, stuck = problem.verifier, np.flatnonzero(best.slack < 0)
    obstacles, best_slack = np.full(len(problem), None), best.slack.copy()
    demands = verifier.demands()
    if not demands or problem.must_stop():
        return obstacles, best_slack

    def posed(loosened: Verifier, rows: np.ndarray) -> Problem:
        return pose(loosened, problem.cases.take(rows), problem.must_stop)

    def changed(row: int, point: np.ndarray) -> tuple[int, ...]:
        return tuple(np.flatnonzero(point != problem.space.origin[row]).tolist())

    free = thorough_search(posed(reduce(Verifier.without, demands, verifier), stuck), seed)
    best_slack[stuck] = np.maximum(best_slack[stuck], free.slack)
    rows, points = stuck[free.slack >= 0], free.points[free.slack >= 0]
    suspects: dict[Rule, list[int]] = {}
    for row, point, rules in zip(
        rows, points, _broken(problem.take(rows), points, demands), strict=True
    ):
        obstacles[row] = Obstacle(rules, changed(row, point)) if rules else None
        for rule in rules[:_MOST_SUSPECTS] if len(rules) > 1 else ():
            suspects.setdefault(rule, []).append(row)

    cheapest = np.full(len(problem), np.inf)
    for rule in filter(suspects.__contains__, demands):
        cases = np.array(suspects[rule])
        found = quick_search(posed(verifier.without(rule), cases))
        for at in np.flatnonzero(found.cost_if_passing < cheapest[cases]):
            cheapest[cases[at]] = found.cost[at]
            obstacles[cases[at]] = Obstacle((rule,), changed(cases[at], found.points[at]))
    return obstacles, best_slack


def _broken(problem: Problem, points: np.ndarray, demands: list[Rule]) -> list[tuple[Rule, ...]]:
    verifier, cases, codes = problem.verifier, problem.cases, problem.space.codes(points)
    breaches = verifier.policy.breaches(cases.codes, codes)
    if problem.limits_oddness:
        breaches[FLOOR] = problem.too_odd_by(points) > 0
    breaches[CHALLENGERS] = own_slack(verifier.challengers, cases, codes).min(axis=1) < 0
    rules = [rule for rule in demands if rule in breaches]
    return [tuple(rule for rule in rules if breaches[rule][row]) for row in range(len(points))]
