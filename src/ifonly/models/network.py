"""The multilayer perceptron, and the unit-normal coordinates in which it is sampled."""

from dataclasses import dataclass
from itertools import pairwise
from math import sqrt
from typing import Any

import jax

Layers = list[tuple[Any, Any]]  # weights and biases, as NumPy or JAX arrays

_BIAS_SCALE = 0.5


def perceptron(layers: Layers, inputs: jax.Array) -> jax.Array:
    """Logits, or standardised regression means, of shape (rows, outputs)."""
    for weights, biases in layers[:-1]:
        inputs = jax.nn.relu(inputs @ weights + biases)
    weights, biases = layers[-1]
    return inputs @ weights + biases


@dataclass(frozen=True)
class Architecture:
    widths: tuple[int, ...]  # inputs, hidden layers, outputs
    output_scale: float = 1.0  # widens the prior of the last layer's weights

    @property
    def size(self) -> int:
        return sum((fan_in + 1) * fan_out for fan_in, fan_out in pairwise(self.widths))

    def layers(self, position: Any) -> Layers:
        """Scale the first `size` unit-normal coordinates of the last axis into layers."""
        layers, start = [], 0
        for fan_in, fan_out in pairwise(self.widths):
            middle = start + fan_in * fan_out
            weights = position[..., start:middle].reshape(*position.shape[:-1], fan_in, fan_out)
            start = middle + fan_out
            layers.append((weights * sqrt(2 / fan_in), position[..., middle:start] * _BIAS_SCALE))
        weights, biases = layers[-1]
        return [*layers[:-1], (weights * self.output_scale, biases)]
