"""The search's one loop: linearise the slack, step to the cheapest point that passes, repeat."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ifonly.search.candidates import Candidates, unscored
from ifonly.search.gradient.knapsack import cheapest_point, gain_between
from ifonly.search.gradient.problem import GradientProblem, Tangent
from ifonly.search.gradient.repair import repair
from ifonly.search.problem import OUT_OF_BOUNDS, limited

_MOST_STEPS = 20
# A descent that has yet to pass gives up after this many steps that come no nearer.
_PATIENCE = 3
# A step that promises to save less than this share of the cost is not worth another look.
_SURROGATE_TOLERANCE = 0.03
_EXACT_TOLERANCE = 0.005
# While exploring, a point this near the boundary, as a share of the way there, stands for it.
_NEAR = 0.1
# A tangent may overstate the cost of a step by about this share of it.
_OPTIMISM = 0.25
_PROGRESS = 1e-3
_REPAIRS_OF_A_CURVE = 3
# How far the surrogate slack may be off, once its bias nearby is known. At half this, answers cost
# 1% more, for a tenth less time.
NEAR_MISS = 0.8


class Incumbent(NamedTuple):
    """For each start: the best point that its case has so far."""

    slack: np.ndarray
    cost: np.ndarray  # infinite unless it passes
    bias: np.ndarray  # its exact slack less the surrogate's; NaN if that says nothing

    def take(self, rows: np.ndarray) -> "Incumbent":
        return Incumbent(*(part[rows] for part in self))


def incumbent_of(problem: GradientProblem, best: Candidates, owners: np.ndarray) -> Incumbent:
    cases, places = np.unique(owners, return_inverse=True)
    slack, bias = best.slack[cases], np.full(len(cases), np.nan)
    if not problem.verifier.own_models:  # whose answers the draws cannot foresee
        known = np.flatnonzero(slack > -OUT_OF_BOUNDS)
        surrogate = problem.take(cases[known]).surrogate_slack(best.points[cases[known]])
        bias[known] = slack[known] - surrogate
    return Incumbent(slack, best.cost_if_passing[cases], bias).take(places)


def descend(
    problem: GradientProblem, start: np.ndarray, *, exact: bool, incumbent: Incumbent | None = None
) -> Candidates:
    """The best point met from each start.

    Without `exact`, this explores by the surrogate, and its costs are estimates. With it, this
    moves to the verifier's boundary, and no farther than that takes. The exact slack is taken only
    where a point may be the best yet. A descent that cannot beat its `incumbent` is given up.
    """
    tolerance = _EXACT_TOLERANCE if exact else _SURROGATE_TOLERANCE
    incumbent = incumbent or Incumbent(
        *np.repeat([[-np.inf], [np.inf], [np.nan]], len(start), axis=1)
    )
    ceiling, bias = incumbent.cost, incumbent.bias.copy()
    best, points = unscored(start), start.copy()
    # A linear model's answer jumps between columns where the true one mixes them. So each
    # reversal halves how far that grid column may move, and an option that wavers is kept.
    reach = np.full(problem.space.lower.shape, np.inf)
    heading = np.zeros_like(reach)
    switches = np.zeros(start.shape, int)
    misses, idle = np.zeros((2, len(start)))
    nearest, nearest_slack = np.full((2, len(start)), -np.inf)
    rows = np.arange(len(start))
    for _ in range(_MOST_STEPS):
        if not len(rows) or problem.must_stop():
            break
        batch, here = problem.take(rows), points[rows]
        space, cost = batch.space, batch.cost(here)
        slack, tangent = batch.linearise(here)
        surrogate, excess = slack, batch.excess(here)
        to_beat, looks = np.minimum(ceiling[rows], best.cost_if_passing[rows]), np.arange(len(rows))
        need, onward, retreat = -slack, np.zeros(len(rows), bool), reach[rows]
        if exact:
            slack = surrogate + bias[rows]
            floor = np.maximum(incumbent.slack[rows], best.slack[rows])
            may_pass = (slack > -NEAR_MISS) & (cost < to_beat)
            nearer = (floor < 0) & (limited(slack, excess) > floor + _PROGRESS)
            looks = np.flatnonzero(np.isnan(slack) | (may_pass & (excess <= 0)) | nearer)
            slack[looks] = batch.take(looks).goal_slack(here[looks])
            if not problem.verifier.own_models:
                bias[rows] = slack - surrogate
            onward = slack < 0
            misses[rows] += onward
            # Aiming past the goal, and further after each miss, ends on the right side of it.
            overshoot = 0.05 * 2 ** misses[rows].clip(0, 6)
            need = -slack * np.where(onward, 1 + overshoot, 0.9)
            retreat = np.minimum(retreat, 1.2 * np.abs(slack[:, None] / (tangent.slope + 1e-200)))
        keep = (switches[rows] >= 2) | onward[:, None]
        advance = np.where(onward[:, None], np.inf, reach[rows])
        step = _next_point(batch, here, tangent, need, retreat, advance, keep, onward)
        step = _within_limits(batch, here, step, tangent, need, (1 + _OPTIMISM / 2) * to_beat)
        step_cost = batch.cost(step)

        if not exact:
            gained = gain_between(space, tangent, space.origin, here)
            near = np.abs(slack) <= _NEAR * gained
            near &= gain_between(space, tangent, here, step) >= need - 1e-9
            share = np.divide(slack, gained, out=np.zeros_like(slack), where=near)
            cost = np.maximum(cost * (1 - share), np.where(near, step_cost, 0))
            slack = np.where(near, 0, slack)
        limited_slack = limited(slack, excess)
        best.improve(rows[looks], Candidates(here, limited_slack, cost).take(looks))
        # The draws count too, since a tree's own answer stays flat until its step is reached.
        progress = limited_slack + surrogate
        idle[rows] = np.where(progress > nearest[rows] + _PROGRESS, 0, idle[rows] + 1)
        nearest[rows] = np.maximum(nearest[rows], progress)
        nearest_slack[rows] = np.maximum(nearest_slack[rows], limited_slack)
        hopeless = (idle[rows] >= _PATIENCE) & (nearest_slack[rows] < -_NEAR)

        moved = (step - here)[:, space.grid_columns]
        turned, held = moved * heading[rows] < 0, np.abs(moved) >= 0.99 * reach[rows]
        reach[rows] = np.where(turned, np.abs(moved) / 2, reach[rows] * (1 + 0.5 * held))
        heading[rows] = np.where(moved != 0, np.sign(moved), heading[rows])
        switches[rows] += step != here
        points[rows] = step
        hopeful = step_cost - _OPTIMISM * np.abs(step_cost - cost) < (1 - tolerance) * ceiling[rows]
        saves = step_cost < (1 - tolerance) * best.cost_if_passing[rows]
        rows = rows[(step != here).any(axis=1) & hopeful & saves & ~hopeless]
    return best


def _next_point(
    problem: GradientProblem,
    here: np.ndarray,
    tangent: Tangent,
    need: np.ndarray,
    retreat: np.ndarray,
    advance: np.ndarray,
    keep: np.ndarray,
    onward: np.ndarray,
) -> np.ndarray:
    """Give back what `retreat` and `keep` allow, unless `onward`, then buy the slack afresh."""
    space = problem.space
    value, own = here[:, space.grid_columns], space.origin[:, space.grid_columns]
    retreat, advance = np.maximum(retreat, space.step), np.maximum(advance, space.step)
    low = value - np.where(value > own, retreat, advance)
    high = value + np.where(value < own, retreat, advance)
    # From the nearest legal value, the case's own is one step away, however far that is.
    home = ((low <= own) & (own <= high)) | (value == np.clip(own, space.lower, space.upper))
    closed = space.lower > space.upper
    low = np.where(closed, space.lower, space.snapped(np.clip(low, space.lower, space.upper)))
    high = np.where(closed, space.upper, space.snapped(np.clip(high, space.lower, space.upper)))

    start = np.where(keep, here, space.origin)
    given_back = np.where(home, own, own.clip(low, high))
    start[:, space.grid_columns] = np.where(onward[:, None], value, given_back)
    need = need + gain_between(space, tangent, start, here)
    return cheapest_point(replace(space, lower=low, upper=high), start, tangent, need, problem.norm)


def _within_limits(
    problem: GradientProblem,
    here: np.ndarray,
    step: np.ndarray,
    tangent: Tangent,
    need: np.ndarray,
    ceiling: np.ndarray,
) -> np.ndarray:
    rows = np.arange(len(step))
    for _ in range(_REPAIRS_OF_A_CURVE if problem.space.dependencies.limits else 1):
        if not len(rows := rows[problem.take(rows).excess(step[rows]) > 0]):
            break
        left = (need - gain_between(problem.space, tangent, here, step))[rows]
        local = tangent.take(rows)
        step[rows] = repair(problem.take(rows), step[rows], local, left, ceiling[rows])
    return step
