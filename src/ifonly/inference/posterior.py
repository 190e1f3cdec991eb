"""The density that the samplers explore: a unit-normal prior times the likelihood."""

from collections.abc import Callable
from dataclasses import dataclass
from math import log, sqrt
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ifonly.models.network import Architecture, perceptron
from ifonly.models.stack import Stack, steering_count

# In units of the target's spread. Without a floor, noiseless data makes the density so
# steep that no chain can move.
_NOISE_FLOOR = 0.02
_TYPICAL_NOISE = 0.4


class Observations(NamedTuple):
    inputs: Any  # (rows, width)
    outcomes: Any  # (rows, outputs): one-hot classes, or standardised values
    weights: Any  # (rows,): 0 hides a row without changing any shape


# Of a flat position whose prior is unit normal.
LogDensity = Callable[[jax.Array, Observations], jax.Array]


@dataclass(frozen=True)
class Posterior:
    architecture: Architecture
    regression: bool

    @property
    def size(self) -> int:
        return self.architecture.size + self.regression * self.architecture.widths[-1]

    def __call__(self, position: jax.Array, data: Observations) -> jax.Array:
        outputs = perceptron(self.architecture.layers(position), data.inputs)
        log_prior = -0.5 * jnp.sum(position[: self.architecture.size] ** 2)
        if self.regression:
            log_noise = self._log_noise(position, len(data.inputs))
            log_prior -= 0.5 * jnp.sum((log_noise - log(_TYPICAL_NOISE)) ** 2)
            noise = _NOISE_FLOOR + jnp.exp(log_noise)
            fit = -0.5 * ((data.outcomes - outputs) / noise) ** 2 - jnp.log(noise)
        else:
            fit = data.outcomes * jax.nn.log_softmax(outputs)
        return log_prior + data.weights @ fit.sum(axis=1)

    def _log_noise(self, position: Any, rows: int) -> Any:
        # Every row informs the noise, so its coordinate is stretched to match the others.
        return log(_TYPICAL_NOISE) + position[..., self.architecture.size :] * 4 / sqrt(rows)

    def stack(self, positions: np.ndarray, rows: int) -> Stack:
        """`positions` has the shape (draws, size), and was sampled on `rows` rows."""
        noise = _NOISE_FLOOR + np.exp(self._log_noise(positions, rows)) if self.regression else None
        layers = jax.device_put(self.architecture.layers(positions))
        return Stack(perceptron, layers, steering_count(len(positions)), noise)
