"""The multilayer perceptron, and the unit-normal coordinates in which it is sampled."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import sqrt
from typing import Any

import jax

Layers = list[tuple[Any, Any]]  # weights and biases, as NumPy or JAX arrays

_BIAS_SCALE = 0.5


def perceptron(layers: Layers, inputs: jax.Array, masks: Sequence[Any] = ()) -> jax.Array:
    """Logits, or standardised regression means, of shape (rows, outputs). `masks` are dropout's."""
    for depth, (weights, biases) in enumerate(layers[:-1]):
        inputs = jax.nn.relu(inputs @ weights + biases)
        if masks:
            inputs *= masks[depth]
    weights, biases = layers[-1]
    return inputs @ weights + biases


@dataclass(frozen=True)
class Architecture:
    widths: tuple[int, ...]  # inputs, hidden layers, outputs
    output_scale: float = 1.0  # widens the prior of the last layer's weights

    @property
    def size(self) -> int:
        return sum((fan_in + 1) * fan_out for fan_in, fan_out in pairwise(self.widths))

    def unscaled_layers(self, position: Any) -> Layers:
        """The first `size` coordinates of the last axis, cut into layers. NumPy gives views."""
        layers, start = [], 0
        for fan_in, fan_out in pairwise(self.widths):
            middle = start + fan_in * fan_out
            weights = position[..., start:middle].reshape(*position.shape[:-1], fan_in, fan_out)
            start = middle + fan_out
            layers.append((weights, position[..., middle:start]))
        return layers

    def layers(self, position: Any) -> Layers:
        layers = [
            (weights * sqrt(2 / weights.shape[-2]), biases * _BIAS_SCALE)
            for weights, biases in self.unscaled_layers(position)
        ]
        weights, biases = layers[-1]
        return [*layers[:-1], (weights * self.output_scale, biases)]
