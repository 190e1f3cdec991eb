"""A quick way from a draw of the prior to somewhere near the posterior."""

from functools import partial
from typing import Any

import jax
import optax

from ifonly.draws.neural.inference.posterior import LogDensity, Observations

STEPS = 100
_ADAM = optax.adam(optax.cosine_decay_schedule(0.08, STEPS))


class WarmStart:
    """Optimises with the prior re-centred on the draw, so that the chains stay as far apart.

    A sampler's step is held down by its stiffest direction. Left to find the data alone, it can
    spend a whole run treating one output as noise.
    """

    def __init__(self, log_density: LogDensity, anchor: Any, data: Observations) -> None:
        self._step = partial(_step, log_density, anchor, jax.device_put(data))
        self.position, self._state = anchor, _ADAM.init(anchor)

    def step(self) -> None:
        self.position, self._state = jax.block_until_ready(self._step(self.position, self._state))


@partial(jax.jit, static_argnums=0)
def _step(
    log_density: LogDensity, anchor: Any, data: Observations, position: Any, state: Any
) -> Any:
    updates, state = _ADAM.update(-jax.grad(log_density)(position, data) - anchor, state)
    return position + updates, state
