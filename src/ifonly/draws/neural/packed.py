"""The perceptron, laid out for answering.

With hidden layers padded by zeros to a multiple of 32, and every product taken with a transposed
matrix, XLA sums in the same order for every size of tile. So the weights are held both ways
round: one for the outputs, and one for the gradients.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import jax
import numpy as np

from ifonly.draws.neural.network import Layers
from ifonly.draws.neural.stack import Stack

_MULTIPLE = 32


class Packed(NamedTuple):
    by_output: jax.Array
    by_input: jax.Array
    biases: jax.Array


@dataclass(frozen=True)
class PackedPerceptron:
    widths: tuple[int, ...]  # without the padding

    def __call__(self, layers: list[Packed], inputs: jax.Array) -> jax.Array:
        for layer in layers[:-1]:
            inputs = jax.nn.relu(_through(layer, inputs))
        return _through(layers[-1], inputs)

    def unpacked(self, layers: list[Packed]) -> Layers:
        return [
            (
                np.asarray(layer.by_input)[:, :fan_in, :fan_out],
                np.asarray(layer.biases)[:, :fan_out],
            )
            for layer, (fan_in, fan_out) in zip(layers, pairwise(self.widths), strict=True)
        ]


@jax.custom_vjp
def _through(layer: Packed, inputs: jax.Array) -> jax.Array:
    return inputs @ layer.by_output.T + layer.biases


_through.defvjp(
    lambda layer, inputs: (_through(layer, inputs), layer.by_input),
    lambda by_input, gradient: (None, gradient @ by_input.T),
)


def packed_stack(layers: Layers, steering: int, noise: np.ndarray | None = None) -> Stack:
    """`layers` have the draws on their first axis."""
    widths = (layers[0][0].shape[1], *(biases.shape[1] for _, biases in layers))
    extra = [0, *(-width % _MULTIPLE * (width > _MULTIPLE) for width in widths[1:-1]), 0]
    packed = []
    for (weights, biases), (rows, columns) in zip(layers, pairwise(extra), strict=True):
        weights = np.pad(weights, ((0, 0), (0, rows), (0, columns)))
        parts = np.ascontiguousarray(weights.mT), weights, np.pad(biases, ((0, 0), (0, columns)))
        packed.append(Packed(*jax.device_put(parts)))
    return Stack(PackedPerceptron(widths), packed, steering, noise)
