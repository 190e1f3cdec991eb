"""The steering draws' margins near some points, each draw to first order."""

from typing import NamedTuple

import numpy as np

from ifonly._util.compiled import dense
from ifonly.draws.neural.networks import Networks
from ifonly.search.beam.arrays import goals_of
from ifonly.search.problem import Problem
from ifonly.verify.goal import ClassGoal, Goal

_NUDGE = 1e-3  # of a logit


class Tangents(NamedTuple):
    """A class has one margin. A regression has one for each end of each range."""

    margins: np.ndarray  # (points, margins, draws)
    gradients: np.ndarray  # (points, margins, draws, inputs)


def tangents_at(problem: Problem, networks: Networks, points: np.ndarray) -> Tangents:
    goal, stack = problem.goal, networks.stack
    inputs = networks.encoding.encode(problem.space.codes(points))
    if isinstance(goal, ClassGoal):
        seeds = _by_logit(goal, networks, inputs)
    else:
        goals = goals_of(goal)
        seeds = (np.eye(goal.lower.shape[1])[goals.output] * goals.sign[:, None])[None, :, None]
        seeds = np.tile(seeds, (len(points), 1, stack.steering, 1))
    outputs, gradients = stack.gradients(inputs, seeds)
    return Tangents(margins_of(goal, outputs), dense(gradients, np.float32))


def margins_of(goal: Goal, outputs: np.ndarray) -> np.ndarray:
    """From (draws, points, outputs) to (points, margins, draws)."""
    if isinstance(goal, ClassGoal):
        return dense(goal.margins(outputs).transpose(1, 2, 0))
    goals = goals_of(goal)
    return dense((goals.sign * (outputs[..., goals.output] - goals.end)).transpose(1, 2, 0))


def _by_logit(goal: ClassGoal, networks: Networks, inputs: np.ndarray) -> np.ndarray:
    """How each draw's margin depends on each of its logits."""
    classes = goal.desired.shape[1]
    if classes == 2:
        return np.repeat(2.0 * goal.desired[:, None, None] - 1, networks.steering, axis=2)
    logits = networks.stack.outputs(inputs, slice(networks.steering)).astype(float)
    nudged = goal.margins(logits + _NUDGE * np.eye(classes)[:, None, None])
    return ((nudged - goal.margins(logits)) / _NUDGE).transpose(2, 3, 1, 0)
