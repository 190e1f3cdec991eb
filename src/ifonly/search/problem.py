"""What a search is given, and the two ways in which it may score a point."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import ndtri

from ifonly.models.stack import Network, Stack, each_draw, in_tiles
from ifonly.rules.space import Space
from ifonly.tables.columns import NumberColumn
from ifonly.verify.goal import Goal, goal_rows
from ifonly.verify.verifier import SAFETY_MARGIN, standing


class Tangent(NamedTuple):
    """The slack near a point, to first order."""

    slope: np.ndarray  # (cases, sliders): per unit of the column
    option_gain: np.ndarray  # (cases, options): from the case's own value to the option


@dataclass(frozen=True)
class Problem:
    """A batch of cases. *Slack* is how far a point passes its goal; below zero, it fails."""

    space: Space
    goal: Goal
    stack: Stack
    confidence: float | None
    norm: int
    must_stop: Callable[[], bool]

    def __len__(self) -> int:
        return len(self.space)

    def take(self, rows: np.ndarray) -> "Problem":
        return replace(self, space=self.space.take(rows), goal=goal_rows(self.goal, rows))

    def cost(self, points: np.ndarray) -> np.ndarray:
        return np.linalg.norm(self.space.costs(points), self.norm, axis=1)

    def slack(self, points: np.ndarray) -> np.ndarray:
        """As the verifier will see it, from the values of all the draws."""
        outputs = self.stack.outputs(self._inputs(points))
        result = standing(outputs, self.goal, self.stack.steering, self.confidence)
        return _combined(result.slack, np) - 2 * SAFETY_MARGIN

    def rough_slack(self, points: np.ndarray) -> np.ndarray:
        """An estimate from the steering draws alone."""
        return self._on_steering_draws(_rough_slack, points).astype(float)

    def linearise(self, points: np.ndarray) -> tuple[np.ndarray, Tangent]:
        """The rough slack and its tangent. No other gradient is ever taken."""
        slack, gradient = self._on_steering_draws(_rough_slack_and_gradient, points)
        space, offsets = self.space, self.space.schema.offsets
        scale = np.array([getattr(column, "scale", 1.0) for column in space.schema.columns])
        numeric = np.array([isinstance(column, NumberColumn) for column in space.schema.columns])
        slope = gradient[:, offsets[:-1]] / scale

        columns = space.option_column
        own = space.origin[:, columns]
        first, is_number = offsets[columns], numeric[columns]
        own_input = first + np.where(is_number, 0, own).astype(int)
        option_input = first + np.where(is_number, 0, space.option_code).astype(int)
        swap_gain = gradient[:, option_input] - np.take_along_axis(gradient, own_input, axis=1)
        gain = np.where(is_number, slope[:, columns] * (space.option_code - own), swap_gain)
        return slack.astype(float), Tangent(slope[:, space.sliders], gain)

    def _inputs(self, points: np.ndarray) -> np.ndarray:
        return self.space.schema.encode(self.space.codes(points))

    def _on_steering_draws(self, function: Callable[..., Any], points: np.ndarray) -> Any:
        spreads = max(0.0, float(ndtri(self.confidence or 0.5)))
        bound = partial(function, self.stack.network, self.stack.steering_parameters, spreads)
        return in_tiles(bound, self._inputs(points), self.goal)


def _combined(slacks: Any, xp: Any) -> Any:
    """The least of several slacks, but where some fail, one that all of those pull on."""
    least = slacks.min(axis=-1)
    if slacks.shape[-1] == 1:
        return least
    shortfall = xp.sqrt((xp.minimum(slacks, 0) ** 2).sum(axis=-1) + 1e-30)
    return xp.where(least < 0, -shortfall, least)


@partial(jax.jit, static_argnums=0)
def _rough_slack(
    network: Network, parameters: Any, spreads: float, inputs: jax.Array, goal: Goal
) -> jax.Array:
    # Taking the margins as normal gives a smooth stand-in for their quantile.
    margins = goal.margins(each_draw(network, parameters, inputs), jnp)
    return _combined(margins.mean(axis=0) - spreads * jnp.sqrt(margins.var(axis=0) + 1e-12), jnp)


@partial(jax.jit, static_argnums=0)
def _rough_slack_and_gradient(
    network: Network, parameters: Any, spreads: float, inputs: jax.Array, goal: Goal
) -> tuple[jax.Array, jax.Array]:
    slack, pull_back = jax.vjp(
        lambda at: _rough_slack(network, parameters, spreads, at, goal), inputs
    )
    return slack, pull_back(jnp.ones_like(slack))[0]
