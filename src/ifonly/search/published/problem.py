"""A problem whose draws have gradients."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from ifonly.draws.neural.networks import Networks
from ifonly.search.gradient.tangents import tangents_at
from ifonly.search.problem import Problem, combined
from ifonly.search.published.repair.differences import tangents_by_trial
from ifonly.verify.goal import Goal


class Tangent(NamedTuple):
    """A quantity near a point, to first order."""

    slope: np.ndarray  # (cases, grid columns): per unit of the column
    option_gain: np.ndarray  # (cases, options): from the case's own value to the option

    def take(self, rows: np.ndarray) -> "Tangent":
        return Tangent(self.slope[rows], self.option_gain[rows])


@dataclass(frozen=True)
class GradientProblem(Problem):
    networks: Networks

    def tangent(self, points: np.ndarray) -> Tangent:
        """Of the least of the steering draws' mean margins."""
        margins, gradients = tangents_at(self, self.networks, points)
        gradient = gradients[np.arange(len(points)), margins.mean(axis=2).argmin(axis=1)].mean(
            axis=1
        )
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
        return Tangent(slope, gain)

    def inputs(self, points: np.ndarray) -> np.ndarray:
        return self.networks.encoding.encode(self.space.codes(points))


def with_gradients(problem: Problem, networks: Networks) -> GradientProblem:
    parts: dict[str, Any] = vars(problem) | {"networks": networks}
    return GradientProblem(**parts)


def slack_of_draws(outputs: Any, goal: Goal, spreads: float) -> Any:
    """The surrogate slack, for JAX to differentiate."""
    margins = goal.margins(outputs, jnp)
    return combined(margins.mean(axis=0) - spreads * jnp.sqrt(margins.var(axis=0) + 1e-12), jnp)
