"""A problem whose draws have gradients."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ifonly.draws.neural.networks import Networks
from ifonly.search.gradient.differences import tangents_by_trial
from ifonly.search.gradient.surrogate import surrogate_slack, surrogate_slack_and_gradient
from ifonly.search.problem import Problem


class Tangent(NamedTuple):
    """A quantity near a point, to first order."""

    slope: np.ndarray  # (cases, grid columns): per unit of the column
    option_gain: np.ndarray  # (cases, options): from the case's own value to the option

    def take(self, rows: np.ndarray) -> "Tangent":
        return Tangent(self.slope[rows], self.option_gain[rows])


@dataclass(frozen=True)
class GradientProblem(Problem):
    networks: Networks

    def surrogate_slack(self, points: np.ndarray) -> np.ndarray:
        if not len(points):
            return np.zeros(0)
        return self._on_steering_draws(surrogate_slack, points).astype(float)

    def linearise(self, points: np.ndarray) -> tuple[np.ndarray, Tangent]:
        """The surrogate slack and its tangent."""
        slack, gradient = self._on_steering_draws(surrogate_slack_and_gradient, points)
        space, encoding = self.space, self.networks.encoding
        gradient = gradient * encoding.visible
        slope = gradient[:, encoding.offsets[:-1]] / encoding.scales

        columns = space.option_column
        own = space.origin[:, columns]
        own_input = encoding.input_of(columns, own)
        swap_gain = gradient[:, encoding.input_of(columns, space.option_code)]
        swap_gain = swap_gain - np.take_along_axis(gradient, own_input, axis=1)
        slide_gain = slope[:, columns] * (space.option_code - own)
        gain = np.where(space.schema.numeric[columns], slide_gain, swap_gain)
        slope = slope[:, space.grid_columns]
        if (leading := space.dependencies.leading).any():

            def along(cases: np.ndarray, trials: np.ndarray) -> np.ndarray:
                inputs = encoding.encode(space.take(cases).codes(trials))
                return (inputs * gradient[cases].astype(float)).sum(axis=1, keepdims=True)

            slopes, gains = tangents_by_trial(space, points, leading, along)
            slope = np.where(leading[space.grid_columns], slopes[..., 0], slope)
            gain = np.where(leading[columns], gains[..., 0], gain)
        return slack.astype(float), Tangent(slope, gain)

    def inputs(self, points: np.ndarray) -> np.ndarray:
        return self.networks.encoding.encode(self.space.codes(points))

    def _on_steering_draws(self, function: Callable[..., Any], points: np.ndarray) -> Any:
        stack = self.networks.stack
        shared = stack.network, stack.steering_parameters, self.spreads
        return stack.tiler.run(function, shared, self.inputs(points), self.goal)


def with_gradients(problem: Problem, networks: Networks) -> GradientProblem:
    parts: dict[str, Any] = vars(problem) | {"networks": networks}
    return GradientProblem(**parts)
