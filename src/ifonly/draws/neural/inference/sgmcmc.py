"""Stochastic-gradient Hamiltonian Monte Carlo (Chen et al., 2014), in cycles (Zhang et al., 2020).

A mini-batch's noise heats the chain in proportion to the square of the step. So each cycle
explores with a large step, and then shrinks it, which lets the excess heat drain before the draw.
"""

from functools import partial
from math import ceil
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ifonly.draws.neural.inference.minibatches import CHUNK, minibatches
from ifonly.draws.neural.inference.posterior import LogDensity, Observations

_BATCH = 256
_FRICTION = 0.1
# The step is sized so that the batches' noise adds this much loss per row, in nats, at its peak.
_EXCESS_LOSS = 0.03
_LARGEST_STEP = 0.1
_EPOCHS_PER_CYCLE = 3
_FEWEST_CHUNKS, _MOST_CHUNKS = 10, 60


class _State(NamedTuple):
    position: Any
    momentum: Any
    noise: Any  # a running mean of the gradient's squared norm, which is nearly all noise


class StochasticGradientChain:
    """One `step` is a whole cycle."""

    warm_start_steps: ClassVar[int] = 0
    warm_up_steps: ClassVar[int] = 9
    steps_per_draw: ClassVar[int] = 1

    def __init__(self, log_density: LogDensity, position: np.ndarray) -> None:
        self._log_density = log_density
        self._state = _State(position, np.zeros_like(position), np.float32(0))
        self.step_size = 0.0

    @property
    def position(self) -> Any:
        return self._state.position

    def observe(self, data: Observations, key: Any) -> None:
        self._data = data

    def step(self, key: Any, *, tune: bool) -> bool:
        random, rows, state = np.random.default_rng(key), len(self._data.inputs), self._state
        chunks = ceil(_EPOCHS_PER_CYCLE * rows / (_BATCH * CHUNK))
        chunks = min(max(chunks, _FEWEST_CHUNKS), _MOST_CHUNKS)
        for shares in _schedule(chunks * CHUNK).reshape(chunks, CHUNK):
            batches = minibatches(self._data, random, _BATCH)
            bits = random.integers(2**32, size=(CHUNK, ceil(len(self.position) / 32)), dtype="u4")
            state = jax.block_until_ready(
                _steps(self._log_density, state, rows, shares, batches, bits)
            )
        diverged = not (np.isfinite(state.noise) and np.isfinite(state.position).all())
        if not diverged:
            self._state, self.step_size = state, float(_peak_step(state.noise, rows))
        return diverged


def _schedule(steps: int) -> np.ndarray:
    """Each step as a share of the peak."""
    return np.interp(np.linspace(0, 1, steps), [0, 0.3, 1], [1, 1, 0.05]).astype(np.float32)


def _peak_step(noise: Any, rows: Any) -> Any:
    return jnp.minimum(jnp.sqrt(4 * _FRICTION * _EXCESS_LOSS * rows / noise), _LARGEST_STEP)


@partial(jax.jit, static_argnums=0)
def _steps(
    log_density: LogDensity, state: _State, rows: int, shares: Any, batches: Any, bits: Any
) -> _State:
    def step(state: _State, given: Any) -> tuple[_State, None]:
        share, batch, words = given
        gradient = jax.grad(log_density)(state.position, batch)
        size_now = gradient @ gradient
        # Never far below the present gradient, so that a steep spot cannot throw the chain off.
        noise = jnp.maximum(0.98 * state.noise + 0.02 * size_now, size_now / 4)
        size = share * _peak_step(noise, rows)
        # The momentum sums many kicks, so coin flips do as well as normal numbers, and far faster.
        flips = ((words >> jnp.arange(32, dtype=jnp.uint32)[:, None]) & 1).ravel()[: len(gradient)]
        kick = (2 * flips.astype(jnp.float32) - 1) * (_FRICTION * (2 - _FRICTION)) ** 0.5
        momentum = (1 - _FRICTION) * state.momentum + size * gradient + kick
        return _State(state.position + size / (1 - _FRICTION / 2) * momentum, momentum, noise), None

    return jax.lax.scan(step, state, (shares, batches, bits))[0]
