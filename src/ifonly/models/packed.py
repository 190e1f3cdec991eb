"""The perceptron, laid out for answering.

With hidden layers padded by zeros to a multiple of 32, and the last one transposed, XLA sums in
the same order for every size of tile. It is no slower.
"""

from dataclasses import dataclass
from itertools import pairwise

import jax
import numpy as np

from ifonly.models.network import Layers
from ifonly.models.stack import Stack

_MULTIPLE = 32


@dataclass(frozen=True)
class PackedPerceptron:
    widths: tuple[int, ...]  # without the padding

    def __call__(self, layers: Layers, inputs: jax.Array) -> jax.Array:
        for weights, biases in layers[:-1]:
            inputs = jax.nn.relu(inputs @ weights + biases)
        weights, biases = layers[-1]
        return inputs @ weights.T + biases

    def unpacked(self, packed: Layers) -> Layers:
        layers = [(np.asarray(weights), np.asarray(biases)) for weights, biases in packed]
        layers[-1] = layers[-1][0].mT, layers[-1][1]
        return [
            (weights[:, :fan_in, :fan_out], biases[:, :fan_out])
            for (weights, biases), (fan_in, fan_out) in zip(
                layers, pairwise(self.widths), strict=True
            )
        ]


def packed_stack(layers: Layers, steering: int, noise: np.ndarray | None = None) -> Stack:
    """`layers` have the draws on their first axis."""
    widths = (layers[0][0].shape[1], *(biases.shape[1] for _, biases in layers))
    extra = [0, *(-width % _MULTIPLE * (width > _MULTIPLE) for width in widths[1:-1]), 0]
    packed = [
        (np.pad(weights, ((0, 0), (0, rows), (0, columns))), np.pad(biases, ((0, 0), (0, columns))))
        for (weights, biases), (rows, columns) in zip(layers, pairwise(extra), strict=True)
    ]
    packed[-1] = np.ascontiguousarray(packed[-1][0].mT), packed[-1][1]
    return Stack(PackedPerceptron(widths), jax.device_put(packed), steering, noise)
