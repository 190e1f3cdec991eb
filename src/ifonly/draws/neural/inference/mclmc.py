"""Microcanonical Langevin Monte Carlo, with its step tuned by the energy error."""

from functools import partial
from math import sqrt
from typing import Any, ClassVar

import jax
import numpy as np
from blackjax.mcmc import mclmc

from ifonly.draws.neural.inference import warm_start
from ifonly.draws.neural.inference.posterior import LogDensity, Observations

# The variance of the energy error per step that the tuning aims at. It is not taken per
# parameter: the error gathers in the few directions that the data constrains, and those
# are the ones that predictions depend on.
_ENERGY_VARIANCE = 0.05
_ENERGY_VARIANCE_PER_PARAMETER = 1e-4
_TUNING_RATE = 0.02
_LARGEST_EXCESS = 10.0
_DIVERGENCE = 10.0


class MicrocanonicalChain:
    warm_start_steps: ClassVar[int] = warm_start.STEPS
    warm_up_steps: ClassVar[int] = 100
    steps_per_draw: ClassVar[int] = 11

    def __init__(self, log_density: LogDensity, position: np.ndarray) -> None:
        self._log_density = log_density
        self.position: Any = position
        self._radius = sqrt(len(position))
        self._aim = min(_ENERGY_VARIANCE, _ENERGY_VARIANCE_PER_PARAMETER * len(position))
        self._tuned = 0
        self.step_size = self._radius / 50

    def observe(self, data: Observations, key: Any) -> None:
        self._data = data = jax.device_put(data)
        self._state = _start(self._log_density, self.position, data, key)

    def step(self, key: Any, *, tune: bool) -> bool:
        state, info = _step(
            self._log_density, self._state, self._data, key, self._radius, self.step_size
        )
        error = abs(float(info.energy_change)) if info.nonans else np.inf
        diverged = error > _DIVERGENCE
        # Past the limit of stability one step can throw a chain far off, so it is taken back.
        self._state = self._state._replace(momentum=-self._state.momentum) if diverged else state
        self.position = self._state.position
        if tune:
            # Robbins-Monro on the log step: at rest where the error's variance meets the aim.
            self._tuned += 1
            rate = max(_TUNING_RATE, 1 / (10 + self._tuned / 4))
            factor = np.exp(rate * (1 - min(error**2 / self._aim, _LARGEST_EXCESS)))
            self.step_size = float(min(self.step_size * factor, self._radius / 4))
        elif diverged:
            self.step_size *= 0.9
        return diverged


@partial(jax.jit, static_argnums=0)
def _start(log_density: LogDensity, position: Any, data: Observations, key: Any) -> Any:
    return mclmc.init(position, lambda at: log_density(at, data), key)


@partial(jax.jit, static_argnums=0)
def _step(
    log_density: LogDensity, state: Any, data: Observations, key: Any, length: float, size: float
) -> Any:
    return mclmc.build_kernel()(key, state, lambda at: log_density(at, data), 1.0, length, size)
