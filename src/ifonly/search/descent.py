"""The search's one loop: linearise the slack, step to the cheapest point that passes, repeat."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ifonly.search.knapsack import cheapest_point, gain_between
from ifonly.search.problem import Problem, Tangent

_MOST_STEPS = 20
# A step that would change the cost by less than this share is not worth another look.
_ROUGH_TOLERANCE = 0.02
_EXACT_TOLERANCE = 0.003


class Candidates(NamedTuple):
    points: np.ndarray
    slack: np.ndarray
    cost: np.ndarray

    def take(self, rows: np.ndarray) -> "Candidates":
        return Candidates(*(part[rows] for part in self))

    def improve(self, rows: np.ndarray, others: "Candidates") -> None:
        """Keep the cheaper of two that pass, or else the one with more slack. `rows` may repeat."""
        passes = others.slack >= 0
        order = np.lexsort((np.where(passes, others.cost, -others.slack), ~passes, rows))
        first = order[np.unique(rows[order], return_index=True)[1]]
        rows, others = rows[first], others.take(first)
        both_pass = (others.slack >= 0) & (self.slack[rows] >= 0)
        wins = np.where(both_pass, others.cost < self.cost[rows], others.slack > self.slack[rows])
        for mine, theirs in zip(self, others, strict=True):
            mine[rows[wins]] = theirs[wins]


def unscored(points: np.ndarray) -> Candidates:
    return Candidates(points.copy(), np.full(len(points), -np.inf), np.full(len(points), np.inf))


def descend(problem: Problem, start: np.ndarray, *, exact: bool) -> Candidates:
    """The best point met from each start, by the verifier's slack if `exact`, else the rough one."""
    tolerance = _EXACT_TOLERANCE if exact else _ROUGH_TOLERANCE
    best, points, previous = unscored(start), start.copy(), start.copy()
    # A linear model's answer jumps between columns where the true one mixes them. So each
    # reversal halves how far that slider may move, and an option that wavers is kept.
    reach = np.full(problem.space.lower.shape, np.inf)
    heading = np.zeros_like(reach)
    switches = np.zeros(start.shape, int)
    misses = np.zeros(len(start))
    rows = np.arange(len(start))
    for _ in range(_MOST_STEPS):
        if not len(rows) or problem.must_stop():
            break
        batch, here = problem.take(rows), points[rows]
        slack, tangent = batch.linearise(here)
        if exact:
            slack = batch.slack(here)
        cost, failing = batch.cost(here), slack < 0
        misses[rows] += failing
        # Aiming a little past the goal, and further after each miss, ends on the right side.
        aim = np.where(failing, -slack * 0.02 * 1.6 ** misses[rows].clip(0, 8), slack * 0.05)
        keep = (switches[rows] >= 2) | (failing & exact)[:, None]
        step = _next_point(batch, here, tangent, aim - slack, reach[rows], keep, failing & exact)

        settled = np.abs(batch.cost(step) - cost) <= tolerance * cost
        if not exact:
            # Near enough counts as passing: the exact descent will close the gap.
            near = settled & (gain_between(batch.space, tangent, here, step) >= -slack)
            near &= ((step != batch.space.origin) == (here != batch.space.origin)).all(axis=1)
            near &= -slack <= 0.1 * gain_between(batch.space, tangent, batch.space.origin, here)
            slack = np.where(near, np.maximum(slack, 0), slack)
        best.improve(rows, Candidates(here, slack, cost))

        moved = (step - here)[:, batch.space.sliders]
        reversed_ = moved * heading[rows] < 0
        limited = np.abs(moved) >= 0.99 * reach[rows]
        reach[rows] = np.where(reversed_, np.abs(moved) / 2, reach[rows] * (1 + 0.5 * limited))
        heading[rows] = np.where(moved != 0, np.sign(moved), heading[rows])
        switches[rows] += step != here
        repeats = (step == here).all(axis=1) | ((step == previous[rows]).all(axis=1) & exact)
        previous[rows], points[rows] = here, step
        rows = rows[~(repeats | (settled & (slack >= 0)))]
    return best


def _next_point(
    problem: Problem,
    here: np.ndarray,
    tangent: Tangent,
    need: np.ndarray,
    reach: np.ndarray,
    keep: np.ndarray,
    onward: np.ndarray,
) -> np.ndarray:
    """Give back what `reach` and `keep` allow, unless `onward`, then buy the slack afresh."""
    space = problem.space
    value, own = here[:, space.sliders], space.origin[:, space.sliders]
    reach = np.maximum(reach, space.step)
    low, high = (
        space.snapped(np.clip(value + way * reach, space.lower, space.upper)) for way in (-1, 1)
    )
    closed = space.lower > space.upper
    low, high = np.where(closed, space.lower, low), np.where(closed, space.upper, high)
    # From the nearest legal value, the case's own is one step away, however far that is.
    home = (np.abs(own - value) <= reach) | (value == np.clip(own, space.lower, space.upper))
    start = np.where(keep, here, space.origin)
    start[:, space.sliders] = np.where(
        onward[:, None], value, np.where(home, own, own.clip(low, high))
    )
    need = need + gain_between(space, tangent, start, here)
    return cheapest_point(replace(space, lower=low, upper=high), start, tangent, need, problem.norm)
