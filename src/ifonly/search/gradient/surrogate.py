"""The surrogate slack: the draws' mean margin less so many standard deviations.

Taking the margins as normal gives a smooth stand-in for their quantile. Moments are updated draw
by draw, since the order of a plain sum would depend on the size of the tile.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from ifonly.draws.neural.stack import Network
from ifonly.search.problem import combined
from ifonly.verify.goal import Goal


def slack_of_draws(outputs: jax.Array, goal: Goal, spreads: float) -> jax.Array:
    margins = goal.margins(outputs, jnp)
    return _slack(margins.mean(axis=0), margins.var(axis=0), spreads)


@partial(jax.jit, static_argnums=0)
def surrogate_slack(
    network: Network, parameters: Any, spreads: float, inputs: jax.Array, goal: Goal
) -> jax.Array:
    def margins(draw: Any) -> jax.Array:
        return goal.margins(network(draw, inputs), jnp)[..., None]

    mean, covariance = _moments(margins, parameters)
    return _slack(mean[..., 0], covariance[..., 0], spreads)


@partial(jax.jit, static_argnums=0)
def surrogate_slack_and_gradient(
    network: Network, parameters: Any, spreads: float, inputs: jax.Array, goal: Goal
) -> tuple[jax.Array, jax.Array]:
    # Each draw goes forward and back at once, while its weights are still in the cache.
    def with_gradients(draw: Any) -> jax.Array:
        margins, pull_back = jax.vjp(lambda at: goal.margins(network(draw, at), jnp), inputs)
        picks = jnp.eye(margins.shape[1], dtype=margins.dtype)
        gradients = [pull_back(jnp.broadcast_to(pick, margins.shape))[0] for pick in picks]
        return jnp.concatenate([margins[..., None], jnp.stack(gradients, axis=1)], axis=-1)

    mean, covariance = _moments(with_gradients, parameters)
    slack, pull_back = jax.vjp(partial(_slack, spreads=spreads), mean[..., 0], covariance[..., 0])
    by_mean, by_variance = (part[..., None] for part in pull_back(jnp.ones_like(slack)))
    return slack, (by_mean * mean + 2 * by_variance * covariance).sum(axis=1)[:, 1:]


def _slack(mean: jax.Array, variance: jax.Array, spreads: float) -> jax.Array:
    return combined(mean - spreads * jnp.sqrt(variance + 1e-12), jnp)


def _moments(measure: Any, parameters: Any) -> tuple[jax.Array, jax.Array]:
    """Of each draw's `measure`: the mean, and the covariance with its first entry (Welford's)."""

    def update(carried: Any, draw: Any) -> tuple[Any, None]:
        (count, mean, products), values = carried, measure(draw)
        change, share = values - mean, 1 / (count + 1)
        return (
            count + 1,
            mean + share * change,
            products + (1 - share) * change * change[..., :1],
        ), None

    shape = jax.eval_shape(
        lambda every: measure(jax.tree.map(lambda leaf: leaf[0], every)), parameters
    )
    zeros = jnp.zeros(shape.shape, shape.dtype)
    count, mean, products = jax.lax.scan(
        update, (jnp.zeros((), shape.dtype), zeros, zeros), parameters
    )[0]
    return mean, products / count
