"""The No-U-Turn sampler, with its step tuned by dual averaging."""

from functools import partial
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from blackjax.adaptation.step_size import dual_averaging_adaptation
from blackjax.mcmc import nuts

from ifonly.draws.neural.inference import warm_start
from ifonly.draws.neural.inference.posterior import LogDensity, Observations

_begin_tuning, _tune, _tuned_step = map(jax.jit, dual_averaging_adaptation(target=0.8))


class NoUTurnChain:
    warm_start_steps: ClassVar[int] = warm_start.STEPS
    warm_up_steps: ClassVar[int] = 60
    steps_per_draw: ClassVar[int] = 1

    def __init__(self, log_density: LogDensity, position: np.ndarray) -> None:
        self._log_density = log_density
        self.position: Any = position
        self.step_size = 0.01
        self._tuning = _begin_tuning(self.step_size)

    def observe(self, data: Observations, key: Any) -> None:
        self._data = data = jax.device_put(data)
        self._state = _start(self._log_density, self.position, data)

    def step(self, key: Any, *, tune: bool) -> bool:
        size = float(np.exp(self._tuning.log_step_size)) if tune else self.step_size
        self._state, acceptance, diverged = _step(
            self._log_density, self._state, self._data, key, size
        )
        self.position = self._state.position
        if tune:
            self._tuning = _tune(self._tuning, acceptance)
            self.step_size = float(_tuned_step(self._tuning))
        return bool(diverged)


@partial(jax.jit, static_argnums=0)
def _start(log_density: LogDensity, position: Any, data: Observations) -> Any:
    return nuts.init(position, lambda at: log_density(at, data))


@partial(jax.jit, static_argnums=0)
def _step(log_density: LogDensity, state: Any, data: Observations, key: Any, size: float) -> Any:
    # The prior already gives every coordinate unit scale, so the mass matrix is not adapted.
    mass = jnp.ones_like(state.position)
    state, info = nuts.build_kernel()(key, state, lambda at: log_density(at, data), size, mass)
    return state, info.acceptance_rate, info.is_divergent
