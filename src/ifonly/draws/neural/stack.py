"""A stack of networks with one shape, run on encoded rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import jax
import numpy as np

from ifonly.draws.neural.tiles import Tiler

Network = Callable[[Any, jax.Array], jax.Array]

# With fewer weights than this, more tile sizes would take longer to compile than they save.
_MANY_WEIGHTS = 2_000_000


@dataclass(frozen=True, eq=False)
class Stack:
    network: Network
    parameters: Any  # a tree of arrays, with draws along the first axis
    steering: int  # the first this many draws steer the search; the rest check it
    noise: np.ndarray | None = None  # (draws, outputs): a regression's standard deviations
    _last_part: dict[tuple[int, int], "Stack"] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(jax.tree.leaves(self.parameters)[0])

    @property
    def checking(self) -> int:
        return len(self) - self.steering

    @cached_property
    def steering_parameters(self) -> Any:
        return self._cut(0, self.steering).parameters

    @cached_property
    def tiler(self) -> Tiler:
        weights = sum(leaf.size for leaf in jax.tree.leaves(self.parameters))
        return Tiler(varied=weights >= _MANY_WEIGHTS)

    def part(self, start: int, stop: int) -> "Stack":
        """It is a copy of the weights, so only the last one asked for is kept."""
        part = self._last_part.get((start, stop)) or self._cut(start, stop)
        self._last_part.clear()
        self._last_part[start, stop] = part
        return part

    def _cut(self, start: int, stop: int) -> "Stack":
        # In NumPy: JAX would compile a program for each slice.
        cut = jax.tree.map(lambda leaf: np.asarray(leaf)[start:stop], self.parameters)
        return Stack(self.network, jax.device_put(cut), 0)

    def outputs(self, inputs: np.ndarray) -> np.ndarray:
        """Logits or standardised means, of shape (draws, rows, outputs)."""
        by_row = self.tiler.run(_rows_first, (self.network, self.parameters), inputs)
        return by_row.transpose(2, 0, 1)


def each_draw(network: Network, parameters: Any, inputs: jax.Array) -> jax.Array:
    if jax.default_backend() != "cpu":
        return jax.vmap(network, (0, None))(parameters, inputs)
    # A loop of plain matrix products is several times faster than `vmap` on a CPU.
    return jax.lax.map(lambda draw: network(draw, inputs), parameters)


@partial(jax.jit, static_argnums=0)
def _rows_first(network: Network, parameters: Any, inputs: jax.Array) -> jax.Array:
    # Draws last in memory: NumPy reduces over a short last axis very slowly.
    return each_draw(network, parameters, inputs).transpose(1, 2, 0)
