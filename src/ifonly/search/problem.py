"""What a search is given, and the ways in which it may score a point."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from ifonly.rules.space import Space, compile_space
from ifonly.search.rough import combined, rough_slack, rough_slack_and_gradient
from ifonly.verify.cases import Cases
from ifonly.verify.goal import Goal
from ifonly.verify.verifier import SAFETY_MARGIN, Verifier, own_slack

# Taken from the slack of a point that breaks a limit, so that it ranks below all that do not.
OUT_OF_BOUNDS = 1e3


class Tangent(NamedTuple):
    """A quantity near a point, to first order."""

    slope: np.ndarray  # (cases, sliders): per unit of the column
    option_gain: np.ndarray  # (cases, options): from the case's own value to the option

    def take(self, rows: np.ndarray) -> "Tangent":
        return Tangent(self.slope[rows], self.option_gain[rows])


@dataclass(frozen=True)
class Problem:
    """A batch of cases. *Slack* is how far a point passes its goal; below zero, it fails.

    *Limits* are what the space cannot express: relations between columns, and oddness.
    """

    verifier: Verifier
    cases: Cases
    space: Space
    most_oddness: np.ndarray  # for each case
    must_stop: Callable[[], bool]

    def __len__(self) -> int:
        return len(self.space)

    @property
    def goal(self) -> Goal:
        return self.cases.goal

    @property
    def norm(self) -> int:
        return self.verifier.norm

    @property
    def spreads(self) -> float:
        """How many standard deviations of the draws' margins the confidence comes to."""
        return max(0.0, float(ndtri(self.verifier.confidence or 0.5)))

    @property
    def limits_oddness(self) -> bool:
        return self.verifier.floor > 0

    def take(self, rows: np.ndarray) -> "Problem":
        return replace(
            self,
            cases=self.cases.take(rows),
            space=self.space.take(rows),
            most_oddness=self.most_oddness[rows],
        )

    def cost(self, points: np.ndarray) -> np.ndarray:
        return np.linalg.norm(self.space.costs(points), self.norm, axis=1)

    def goal_slack(self, points: np.ndarray) -> np.ndarray:
        """As the verifier will see it, from all the draws and the user's own models."""
        if not len(points):
            return np.zeros(0)
        verifier, codes = self.verifier, self.space.codes(points)
        if not verifier.draws_have_a_say:
            return self.own_models_slack(points)
        slack = verifier.assess(self.cases, codes).slack
        slack = np.minimum(slack, own_slack(verifier.challengers, self.cases, codes))
        return combined(slack, np) - 2 * SAFETY_MARGIN

    def own_models_slack(self, points: np.ndarray) -> np.ndarray:
        slack = own_slack(self.verifier.own_models, self.cases, self.space.codes(points))
        return combined(slack, np) - 2 * SAFETY_MARGIN

    def slack(self, points: np.ndarray) -> np.ndarray:
        return self.limited(self.goal_slack(points), points)

    def rough_slack(self, points: np.ndarray) -> np.ndarray:
        """An estimate of the goal's slack from the steering draws alone."""
        if not len(points):
            return np.zeros(0)
        return self._on_steering_draws(rough_slack, points).astype(float)

    def limited(self, slack: np.ndarray, points: np.ndarray) -> np.ndarray:
        return limited(slack, self.excess(points))

    def excess(self, points: np.ndarray) -> np.ndarray:
        """Above zero where a point breaks a limit."""
        policy, codes = self.verifier.policy, self.space.codes(points)
        excess = np.zeros(len(points))
        for relation in policy.relations:
            excess += policy.room(relation, self.cases.codes, codes) < 0
        if self.limits_oddness:
            excess += np.log1p(self.too_odd_by(points).clip(0))
        return excess

    def too_odd_by(self, points: np.ndarray) -> np.ndarray:
        assert self.verifier.realism is not None
        return self.verifier.realism.density.oddness(self.inputs(points)) - self.most_oddness

    def linearise(self, points: np.ndarray) -> tuple[np.ndarray, Tangent]:
        """The rough slack and its tangent."""
        slack, gradient = self._on_steering_draws(rough_slack_and_gradient, points)
        space, schema = self.space, self.space.schema
        slope = gradient[:, schema.offsets[:-1]] / schema.scales

        columns = space.option_column
        own = space.origin[:, columns]
        own_input = schema.input_of(columns, own)
        swap_gain = gradient[:, schema.input_of(columns, space.option_code)]
        swap_gain = swap_gain - np.take_along_axis(gradient, own_input, axis=1)
        slide_gain = slope[:, columns] * (space.option_code - own)
        gain = np.where(schema.numeric[columns], slide_gain, swap_gain)
        return slack.astype(float), Tangent(slope[:, space.sliders], gain)

    def inputs(self, points: np.ndarray) -> np.ndarray:
        return self.space.schema.encode(self.space.codes(points))

    def _on_steering_draws(self, function: Callable[..., Any], points: np.ndarray) -> Any:
        stack = self.verifier.stack
        shared = stack.network, stack.steering_parameters, self.spreads
        return stack.tiler.run(function, shared, self.inputs(points), self.goal)


def pose(verifier: Verifier, cases: Cases, must_stop: Callable[[], bool]) -> Problem:
    """The problem whose solutions are just what the verifier accepts."""
    most_oddness = np.full(len(cases), np.inf)
    if verifier.realism is not None and verifier.floor:
        most_oddness = verifier.realism.most_oddness(verifier.floors(cases), cases.goal)
    space = compile_space(verifier.policy, verifier.schema, cases.codes)
    return Problem(verifier, cases, space, most_oddness, must_stop)


def limited(slack: np.ndarray, excess: np.ndarray) -> np.ndarray:
    return np.where(excess > 0, np.minimum(slack, 0) - OUT_OF_BOUNDS - excess, slack)
