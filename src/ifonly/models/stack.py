"""A stack of networks with one shape: what every model is to the search and the verifier."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import jax
import numpy as np

Network = Callable[[Any, jax.Array], jax.Array]

# Every matrix product has this many rows. Nothing compiles twice, and a row's result does
# not depend on how many rows are with it, which it would through rounding.
TILE = 64
MOST_STEERING = 32


@dataclass(frozen=True, eq=False)
class Stack:
    network: Network
    parameters: Any  # a tree of arrays, with draws along the first axis
    steering: int  # the first this many draws steer the search; the rest check it
    noise: np.ndarray | None = None  # (draws, outputs): a regression's standard deviations

    def __len__(self) -> int:
        return len(jax.tree.leaves(self.parameters)[0])

    @property
    def checking(self) -> int:
        return len(self) - self.steering

    @cached_property
    def steering_parameters(self) -> Any:
        return self.part(slice(self.steering)).parameters

    def part(self, draws: slice) -> "Stack":
        return Stack(self.network, jax.tree.map(lambda leaf: leaf[draws], self.parameters), 0)

    def outputs(self, inputs: np.ndarray) -> np.ndarray:
        """Logits or standardised means, of shape (draws, rows, outputs)."""
        compute = partial(_rows_first, self.network, self.parameters)
        return in_tiles(compute, inputs).transpose(2, 0, 1)


def steering_count(draws: int) -> int:
    """A lone draw steers, and leaves none to check."""
    return min(MOST_STEERING, max(1, draws // 4))


def each_draw(network: Network, parameters: Any, inputs: jax.Array) -> jax.Array:
    # A loop of plain matrix products is several times faster than `vmap` on a CPU.
    return jax.lax.map(lambda draw: network(draw, inputs), parameters)


@partial(jax.jit, static_argnums=0)
def _rows_first(network: Network, parameters: Any, inputs: jax.Array) -> jax.Array:
    # Draws last in memory: NumPy reduces over a short last axis very slowly.
    return each_draw(network, parameters, inputs).transpose(1, 2, 0)


def in_tiles(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call `function` on TILE rows at a time. Arguments and results have rows on the first axis."""
    leaves, structure = jax.tree.flatten(arguments)
    rows = len(leaves[0])
    tiles = []
    for start in range(0, max(rows, 1), TILE):
        tile = [_padded(leaf[start : start + TILE]) for leaf in leaves]
        tiles.append(function(*jax.tree.unflatten(structure, tile)))
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:rows], *tiles)


def _padded(rows: np.ndarray) -> np.ndarray:
    tile = np.zeros((TILE, *rows.shape[1:]), np.float32 if rows.dtype.kind == "f" else rows.dtype)
    tile[: len(rows)] = rows
    return tile
