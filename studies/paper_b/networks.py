"""The paper's classifier and autoencoder, trained as Keras would by default."""

from functools import partial
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
import optax

DROPOUT = 0.3
_AUTOENCODER = (64, 32, 16, 32, 64)
_PATIENCE = 50
_BATCH = 32
_ADAM = optax.adam(1e-3, eps=1e-7)


def forward(arrays, inputs, masks=()):
    """`arrays` holds each layer's weights and then its biases."""
    for depth, (weights, biases) in enumerate(zip(arrays[:-2:2], arrays[1:-2:2], strict=True)):
        inputs = jax.nn.relu(inputs @ weights + biases)
        if masks:
            inputs *= masks[depth]
    return inputs @ arrays[-2] + arrays[-1]


def dropout_masks(random, widths, shape):
    kept = [random.random((*shape, width), np.float32) >= DROPOUT for width in widths]
    return [mask / np.float32(1 - DROPOUT) for mask in kept]


def classifier(inputs, classes, hidden, epochs, seed):
    random = np.random.default_rng(seed)
    arrays = _glorot(random, (inputs.shape[1], *hidden, 2))
    state = _ADAM.init(arrays)
    for _ in range(epochs):
        rows = _batches(random, len(inputs))
        batches = inputs[rows], classes[rows], dropout_masks(random, hidden, rows.shape)
        arrays, state = jax.block_until_ready(_epoch(_cross_entropy, arrays, state, batches))
    return arrays


def autoencoder(training, validation, epochs, seed):
    random = np.random.default_rng(seed)
    arrays = _glorot(random, (training.shape[1], *_AUTOENCODER, training.shape[1]))
    state, least, best_epoch = _ADAM.init(arrays), np.inf, 0
    for epoch in range(epochs):
        batches = (training[_batches(random, len(training))],)
        arrays, state = _epoch(_squared_error, arrays, state, batches)
        if (error := np.mean(np.asarray(_errors(arrays, validation)))) < least:
            least, best_epoch = error, epoch
        elif epoch >= best_epoch + _PATIENCE:
            break
    return arrays


def errors(arrays, rows):
    """Each row's summed squared error under an autoencoder."""
    return np.asarray(_errors(arrays, rows), float)


def _glorot(random, widths):
    arrays = []
    for shape in pairwise(widths):
        weights = random.uniform(-1, 1, shape) * np.sqrt(6 / sum(shape))
        arrays += [weights.astype(np.float32), np.zeros(shape[1], np.float32)]
    return arrays


def _batches(random, rows):
    return np.resize(random.permutation(rows), (-(-rows // _BATCH), _BATCH))


def _cross_entropy(arrays, inputs, classes, masks):
    logits = forward(arrays, inputs, masks)
    return optax.softmax_cross_entropy_with_integer_labels(logits, classes).mean()


@jax.jit
def _errors(arrays, rows):
    return jnp.sum((jax.nn.sigmoid(forward(arrays, rows)) - rows) ** 2, axis=1)


def _squared_error(arrays, rows):
    return _errors(arrays, rows).mean() / rows.shape[1]


@partial(jax.jit, static_argnums=0)
def _epoch(loss, arrays, state, batches):
    def step(carried, batch):
        arrays, state = carried
        updates, state = _ADAM.update(jax.grad(loss)(arrays, *batch), state)
        return (optax.apply_updates(arrays, updates), state), None

    return jax.lax.scan(step, (arrays, state), batches)[0]
