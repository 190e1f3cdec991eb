"""Paper B's autoencoder, whose error in reconstructing a row tells how novel it is."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from math import ceil, sqrt
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from ifonly._util.forks import require_jax
from ifonly.draws.neural.network import Layers, perceptron
from ifonly.draws.neural.tiles import in_tiles

_HIDDEN = (64, 32, 16, 32, 64)
_MOST_EPOCHS, _PATIENCE = 1_000, 50
_MOST_ROWS = 2_000
_BATCH = 64
_ADAM = optax.adam(1e-3)


def fit_autoencoder(rows: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """`rows` are in random order, and lie between 0 and 1."""
    require_jax()
    random, rows = np.random.default_rng(0), rows[:_MOST_ROWS].astype(np.float32)
    validation, training = np.split(rows, [ceil(len(rows) / 10)])
    layers = []
    for shape in pairwise((rows.shape[1], *_HIDDEN, rows.shape[1])):
        weights = random.uniform(-1, 1, shape) * sqrt(6 / sum(shape))  # Glorot's
        layers.append((weights.astype(np.float32), np.zeros(shape[1], np.float32)))
    steps = ceil(len(training) / _BATCH)
    with jax.enable_x64(False):
        state, best, least, best_epoch = _ADAM.init(layers), layers, np.inf, 0
        for epoch in range(_MOST_EPOCHS):
            batches = training[np.resize(random.permutation(len(training)), (steps, _BATCH))]
            layers, state = _epoch(layers, state, batches)
            error = float(np.mean(np.asarray(_errors(layers, validation))))
            if error < least:
                best, least, best_epoch = layers, error, epoch
            elif epoch >= best_epoch + _PATIENCE:
                break
    return partial(_scores, best)


def _scores(layers: Layers, rows: np.ndarray) -> np.ndarray:
    return in_tiles(partial(_errors, layers), rows).astype(float)


@jax.jit
def _errors(layers: Layers, rows: jax.Array) -> jax.Array:
    return jnp.mean((jax.nn.sigmoid(perceptron(layers, rows)) - rows) ** 2, axis=1)


@jax.jit
def _epoch(layers: Layers, state: Any, batches: jax.Array) -> Any:
    def step(carried: Any, batch: jax.Array) -> tuple[Any, None]:
        layers, state = carried
        updates, state = _ADAM.update(jax.grad(lambda at: _errors(at, batch).mean())(layers), state)
        return (optax.apply_updates(layers, updates), state), None

    return jax.lax.scan(step, (layers, state), batches)[0]
