"""How far a point is from meeting the goal and each limit, as arrays for the loop that repairs it.

Shortfalls are in units of cost, so that they can be added. They are positive where a point fails.
"""

from typing import NamedTuple

import numpy as np

from ifonly._util.compiled import dense
from ifonly.rules.completion import PLAIN
from ifonly.rules.policy import Relation
from ifonly.search.published.problem import GradientProblem, Tangent
from ifonly.search.published.repair.differences import tangents_by_trial

# The anomaly score cannot be followed through a formula here, so such moves seem not to touch it.
_UNSEEN = 1e-30
# A curved limit is met from outside, so each tangent aims past it by this share.
_PAST_A_CURVE = 0.05


class Linear(NamedTuple):
    """The goal's shortfall, and then each relation's."""

    now: np.ndarray  # (cases, terms)
    rate: (
        np.ndarray
    )  # (cases, terms, moves): a grid column's per unit, an option's from the case's own
    # A link counts only while its first column has risen. For the other terms that is always so.
    rise: np.ndarray
    rise_rate: np.ndarray


class AnomalyLimit(NamedTuple):
    """The distance from the nearest normal, less the distance that is allowed."""

    limited: bool
    normal: np.ndarray  # for each case
    allowed: np.ndarray
    deviation: np.ndarray  # (cases, inputs): from that normal's mean
    basis: np.ndarray  # (normals, inputs, directions)
    ridge: np.ndarray
    diagonal: np.ndarray  # (normals, inputs): of the precision
    input_of: np.ndarray  # for each move
    per_unit: np.ndarray  # for each move: how far a number moves its input; 0 for a category
    first_input: np.ndarray  # for each column


_Term = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


def linear(
    problem: GradientProblem, points: np.ndarray, tangent: Tangent, need: np.ndarray
) -> Linear:
    terms = [_of_goal(problem, tangent, need)]
    terms += [_of_relation(problem, each, points) for each in problem.verifier.policy.relations]
    terms += _of_formulas(problem, points) + _of_groups(problem, points)
    return Linear._make(dense(np.stack(parts, axis=1)) for parts in zip(*terms, strict=True))


def anomaly_limit(problem: GradientProblem, points: np.ndarray) -> AnomalyLimit:
    space, schema, real_rows = problem.space, problem.space.schema, problem.verifier.real_rows
    encoding = real_rows.encoding if real_rows else problem.networks.encoding
    columns = np.concatenate([space.grid_columns, space.option_column])
    codes = np.concatenate([space.grid_columns, space.option_code])
    by_move = (
        dense(encoding.input_of(columns, codes), int),
        np.where(
            space.dependencies.leading[columns],
            _UNSEEN,
            schema.numeric[columns] / encoding.scales[columns],
        ),
        dense(encoding.offsets, int),
    )
    if real_rows is None or not problem.limits_anomaly:
        none, flat = np.zeros(len(points)), np.zeros((len(points), 0))
        return AnomalyLimit(False, dense(none, int), none, flat, flat[None], none, flat, *by_move)
    normals, inputs = real_rows.density.stacked, encoding.encode(space.codes(points))
    nearest = real_rows.density.by_normal(inputs).argmin(axis=1)
    return AnomalyLimit(
        True,
        dense(nearest, int),
        np.sqrt((problem.max_anomaly - normals.offset[nearest]).clip(0, 1e100)),
        dense(inputs - normals.mean[nearest]),
        normals.basis,
        normals.ridge,
        normals.precision_diagonal,
        *by_move,
    )


def _unconditional(lacking: np.ndarray, gains: np.ndarray, per_cost: np.ndarray) -> _Term:
    rate = -gains / per_cost[:, None]
    return lacking / per_cost, rate, np.ones(len(rate)), np.zeros_like(rate)


def _of_goal(problem: GradientProblem, tangent: Tangent, need: np.ndarray) -> _Term:
    space = problem.space
    sliding = np.abs(tangent.slope) / space.unit_cost * (space.lower <= space.upper)
    swapping = np.abs(tangent.option_gain) / np.maximum(space.option_cost, 1e-9)
    best_rate = np.hstack([sliding, swapping]).max(axis=1, initial=1e-9)
    return _unconditional(need, np.hstack(tangent), best_rate)


def _of_formulas(problem: GradientProblem, points: np.ndarray) -> list[_Term]:
    space = problem.space
    if not space.dependencies.limits:
        return []
    slopes, gains = tangents_by_trial(
        space,
        points,
        space.dependencies.program.role != PLAIN,
        lambda cases, trials: space.take(cases).rooms(trials),
    )
    lacking = -np.nan_to_num(space.rooms(points), posinf=1e100, neginf=0)
    lacking *= np.where(lacking > 0, 1 + _PAST_A_CURVE, 1)
    return [
        _of_goal(problem, Tangent(slopes[..., at], gains[..., at]), lacking[:, at])
        for at in range(lacking.shape[1])
    ]


def _of_groups(problem: GradientProblem, points: np.ndarray) -> list[_Term]:
    space, ones = problem.space, np.ones(len(points))
    chosen, members = space.levels_chosen(points), space.dependencies.membership
    setting = space.option_code > space.origin[:, space.option_column]
    return [
        _unconditional(
            chosen[:, at] - 1,
            np.hstack([0 * space.lower, -members[space.option_column, at] * setting]),
            ones,
        )
        for at in range(members.shape[1])
    ]


def _of_relation(problem: GradientProblem, relation: Relation, points: np.ndarray) -> _Term:
    policy, space = problem.verifier.policy, problem.space
    old, new = problem.cases.codes, space.codes(points)

    def tangent(columns: np.ndarray, weights: np.ndarray) -> Tangent:
        slope, gain = np.zeros(space.lower.shape), np.zeros(space.option_cost.shape)
        for at, weight in zip(columns, weights, strict=True):
            options = space.option_column == at
            slope[:, space.grid_columns == at] = weight
            shift = policy.columns[at].shift(old[:, [at]], space.option_code[options])
            gain[:, options] = weight * np.nan_to_num(shift)
        return Tangent(slope, gain)

    along = tangent(relation.columns, relation.new)
    lacking = -policy.total(relation, old, new).clip(-1e100, 1e100)
    if relation.strict:  # a small part of a grid step, so that equality does not do
        steps = np.abs(along.slope) * space.step
        lacking += 1e-4 * np.where(steps > 0, steps, 1).min(axis=1, initial=1)
    unit_costs = [policy.columns[at].unit_cost for at in relation.columns]
    per_cost = np.full(len(points), (np.abs(relation.new) / unit_costs).max() or 1.0)
    term = _unconditional(lacking, np.hstack(along), per_cost)
    if relation.trigger is None:
        return term
    trigger = policy.columns[relation.trigger]
    risen = np.nan_to_num(trigger.shift(old[:, relation.trigger], new[:, relation.trigger]))
    rising = np.hstack(tangent(np.array([relation.trigger]), np.ones(1)))
    return *term[:2], risen * trigger.unit_cost, rising * trigger.unit_cost
