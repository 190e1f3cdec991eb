"""The continuous space in which the papers' searches move.

A *shift* has a coordinate for each input of the network, and is zero at the case itself. A number
shifts in units of cost, and a category by its one-hot coordinates. Arrays have the shape
(cases, starts, inputs), or broadcast to it.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from ifonly.draws.neural.stack import Network, each_draw
from ifonly.search.published.problem import GradientProblem
from ifonly.tables.columns import NumberColumn
from ifonly.verify.goal import Goal


class Box(NamedTuple):
    """What differs between cases."""

    inputs: Any  # of the case itself
    lower: Any
    upper: Any
    own_level: Any  # 1 at each of the case's categories
    goal: Goal


class Scene(NamedTuple):
    """What the cases share."""

    parameters: Any  # of the draws whose gradients are followed
    spreads: float
    gain: Any  # how far a unit of shift moves each input
    extent: Any  # the training range, as a shift
    deviation: Any  # the median absolute deviation, as a shift
    weight: Any  # the rules' cost
    column: Any  # of each input
    is_level: Any
    max_columns: int


def relax(problem: GradientProblem, parameters: Any) -> tuple[Scene, Box]:
    space, schema, policy = problem.space, problem.space.schema, problem.verifier.policy
    encoding = problem.networks.encoding
    column = np.repeat(np.arange(len(schema.columns)), np.diff(encoding.offsets))
    is_level, spans = ~schema.numeric[column], schema.spans
    extent, deviation = np.ones((2, schema.width))
    real_rows = problem.verifier.real_rows
    for at, number in enumerate(schema.columns):
        if isinstance(number, NumberColumn):
            full = (number.maximum - number.minimum) or number.span
            values = pd.Series(real_rows.sample.codes[:, at] if real_rows else [0.0])
            typical = (values - values.median()).abs().median()
            extent[encoding.offsets[at]] = full / number.span
            deviation[encoding.offsets[at]] = (typical if typical > 0 else full) / number.span

    lower, upper, own_level = np.zeros((3, len(space), schema.width))
    own, open_ = space.origin[:, space.grid_columns], space.lower <= space.upper
    lower[:, encoding.offsets[space.grid_columns]] = (
        open_ * (space.lower - own) / spans[space.grid_columns]
    ).clip(max=0)
    upper[:, encoding.offsets[space.grid_columns]] = (
        open_ * (space.upper - own) / spans[space.grid_columns]
    ).clip(min=0)
    columns = space.option_column
    shift = (space.option_code - space.origin[:, columns]) / spans[columns]
    shift = np.where(schema.numeric[columns], shift, shift != 0) * np.isfinite(space.option_cost)
    np.minimum.at(lower.T, encoding.input_of(columns, space.option_code), shift.T)
    np.maximum.at(upper.T, encoding.input_of(columns, space.option_code), shift.T)
    rows, categories = np.nonzero(~schema.numeric & ~space.missing)
    own_inputs = rows, encoding.input_of(categories, space.origin[rows, categories])
    own_level[own_inputs] = 1
    lower[own_inputs] = -np.maximum.reduceat(upper, encoding.offsets[:-1], axis=1)[rows, categories]

    weight = np.array([policy.columns[at].rule.cost for at in column])
    gain = np.where(is_level, encoding.visible, encoding.number_spans)
    gain, extent, deviation, weight = np.array([gain, extent, deviation, weight], np.float32)
    scene = Scene(
        parameters,
        problem.spreads,
        gain,
        extent,
        deviation,
        weight,
        column.astype(np.int32),
        is_level,
        space.max_columns,
    )
    box = Box(
        problem.inputs(space.origin),
        lower.clip(-1e12),
        upper.clip(max=1e12),
        own_level,
        problem.goal,
    )
    return scene, jax.tree.map(lambda part: part[:, None], box)


def as_points(problem: GradientProblem, shifts: np.ndarray) -> np.ndarray:
    """The legal points nearest to hardened shifts, of shape (cases, inputs)."""
    space, offsets = problem.space, problem.networks.encoding.offsets
    wanted = space.origin + shifts[:, offsets[:-1]] * space.schema.spans
    for at in np.flatnonzero(~space.schema.numeric):
        levels = shifts[:, offsets[at] : offsets[at + 1]]
        wanted[:, at] = np.where(levels.max(axis=1) > 0, levels.argmax(axis=1), space.origin[:, at])
    return space.legalised(wanted)


def hardened(scene: Scene, box: Box, shift: jax.Array) -> jax.Array:
    """With each category at its strongest level, and no more columns changed than the rules allow.

    Its gradient passes straight through, so a network only ever sees real categories.
    """
    width = shift.shape[-1]
    open_ = box.upper + box.own_level > 0
    # The case's own level wins a tie at 0, and loses one at 1.
    strength = jnp.where(open_, shift + box.own_level * (1 - 1e-6 - 2e-6 * shift), -1)
    first = jnp.where(strength == per_column(scene, strength, "max"), jnp.arange(width), width)
    chosen = (jnp.arange(width) == per_column(scene, first, "min")) & (strength >= 0)
    hard = jnp.where(scene.is_level, chosen - box.own_level, shift)

    def fewer(hard: jax.Array) -> jax.Array:
        size = per_column(scene, jnp.abs(hard) * scene.weight, "max")
        once = jnp.where(jnp.diff(scene.column, prepend=-1) > 0, size, -1)
        return hard * (size >= jnp.sort(once, axis=-1)[..., -scene.max_columns][..., None])

    hard = jax.lax.cond(scene.max_columns <= scene.column[-1], fewer, lambda hard: hard, hard)
    # Only differences between levels matter, so their mean is kept out of the gradient.
    levels = (scene.is_level & open_).astype(shift.dtype)
    mean = per_column(scene, levels * shift, "sum") / jnp.maximum(
        per_column(scene, levels, "sum"), 1
    )
    passed = shift - levels * mean
    return jax.lax.stop_gradient(hard) + (passed - jax.lax.stop_gradient(passed))


def per_column(scene: Scene, values: jax.Array, reduction: str) -> jax.Array:
    """For each input, the "max", "min" or "sum" over the inputs of its column."""
    reduce = getattr(jax.ops, f"segment_{reduction}")
    reduced = reduce(values.T, scene.column, values.shape[-1], indices_are_sorted=True)
    return reduced[scene.column].T


def outputs(network: Network, scene: Scene, box: Box, shift: jax.Array) -> jax.Array:
    """Of shape (draws, cases, starts, outputs)."""
    inputs = (box.inputs + scene.gain * shift).reshape(-1, shift.shape[-1])
    flat = each_draw(network, scene.parameters, inputs)
    return flat.reshape(len(flat), *shift.shape[:2], -1)
