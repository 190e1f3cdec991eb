"""A problem as the compiled loops read it. Costs in them are raised to the power of the norm."""

from typing import NamedTuple

import numpy as np

from ifonly._util.compiled import dense
from ifonly.rules.completion import Program
from ifonly.search.problem import Problem
from ifonly.verify.goal import FAR, ClassGoal, Goal

# A margin of nothing, but for rounding.
TIE = 1e-12


class Columns(NamedTuple):
    """What each case may change."""

    origin: np.ndarray  # (cases, columns): NaN where missing
    lower: np.ndarray  # (cases, columns): above `upper` unless it is an open grid column
    upper: np.ndarray
    anchor: np.ndarray
    digits: np.ndarray  # (cases, columns): the power of ten that a grid point is rounded by
    step: np.ndarray  # 0 for a column of options
    unit_cost: np.ndarray
    first_option: np.ndarray
    option_code: np.ndarray
    option_cost: np.ndarray  # (cases, options)
    option_shift: np.ndarray  # (cases, options): as relations count it
    avoided: np.ndarray  # (cases, sets, columns)
    max_columns: int
    norm: int


class Goals(NamedTuple):
    """A class has one margin. A regression has one for each end of each range."""

    desired: np.ndarray  # (cases, classes)
    thresholded: int  # the class that has a threshold, or -1
    threshold: np.ndarray  # for each case
    least: np.ndarray  # for each case: the margin at which a model of the user's accepts
    output: np.ndarray  # for each margin
    sign: np.ndarray
    end: np.ndarray  # (cases, margins)


class Relations(NamedTuple):
    """In units of cost. One holds unless its room plus its weights times the shifts is negative."""

    weights: np.ndarray  # (relations, columns)
    room: np.ndarray  # (cases, relations)
    trigger: np.ndarray  # for a link, the column that must have risen; else -1


class Normals(NamedTuple):
    """The density's, as `Stacked` has them, and where the cases are. Empty without a limit."""

    mean: np.ndarray
    basis: np.ndarray
    ridge: np.ndarray
    offset: np.ndarray
    diagonal: np.ndarray
    inputs: np.ndarray  # (cases, inputs)
    most: np.ndarray  # for each case: the highest anomaly score
    first_input: np.ndarray  # for each column; -1 if it is hidden
    scale: np.ndarray  # for each column; 0 for categories


class Formulas(NamedTuple):
    program: Program
    known: np.ndarray  # (cases, slots)


def formulas_of(problem: Problem) -> Formulas:
    return Formulas(problem.space.dependencies.program, dense(problem.space.known))


def columns_of(problem: Problem) -> Columns:
    space, policy = problem.space, problem.verifier.policy
    grid, origin = space.grid_columns, problem.cases.codes
    lower, upper, anchor = np.ones(origin.shape), np.zeros(origin.shape), np.zeros(origin.shape)
    lower[:, grid], upper[:, grid], anchor[:, grid] = space.lower, space.upper, space.anchor
    step, unit_cost = np.zeros((2, origin.shape[1]))
    step[grid], unit_cost[grid] = space.step, space.unit_cost
    size = np.maximum(
        np.abs(space.origin), np.maximum(space.schema.sizes, np.maximum(step, 1e-280))
    )
    shift = np.zeros(space.option_cost.shape)
    summed = [*(relation.columns for relation in policy.relations), *policy.dependencies.groups]
    for at in {int(at) for columns in summed for at in columns}:
        options = space.option_column == at
        shift[:, options] = policy.columns[at].shift(origin[:, [at]], space.option_code[options])
    return Columns(
        dense(origin),
        lower,
        upper,
        anchor,
        dense(10.0 ** np.maximum(13 - np.floor(np.log10(size)), 0)),
        step,
        unit_cost,
        dense(np.searchsorted(space.option_column, np.arange(origin.shape[1] + 1)), int),
        dense(space.option_code),
        dense(space.option_cost**problem.norm),
        np.nan_to_num(shift),
        dense(space.avoided, bool),
        int(space.max_columns),
        problem.norm,
    )


def goals_of(goal: Goal) -> Goals:
    cases = len(goal[0])
    if isinstance(goal, ClassGoal):
        thresholded = goal.rule.position if goal.rule else -1
        least = np.where(goal.desired[:, max(thresholded, 0)], -TIE, TIE)
        one = np.zeros(1, int), np.ones(1), np.zeros((cases, 1))
        return Goals(dense(goal.desired, bool), thresholded, dense(goal.threshold), least, *one)
    ends = np.hstack([goal.lower, goal.upper])
    closed = np.flatnonzero((np.abs(ends) < FAR).any(axis=0))
    is_upper, output = np.divmod(closed, goal.lower.shape[1])
    sides = output, 1.0 - 2 * is_upper, dense(ends[:, closed])
    return Goals(np.zeros((cases, 1), bool), -1, np.full(cases, 0.5), np.full(cases, -TIE), *sides)


def relations_of(problem: Problem) -> Relations:
    policy, codes = problem.verifier.policy, problem.cases.codes
    weights = np.zeros((len(policy.relations), codes.shape[1]))
    room = np.zeros((len(codes), len(weights)))
    for at, relation in enumerate(policy.relations):
        unit_costs = [policy.columns[column].unit_cost for column in relation.columns]
        per_cost = (np.abs(relation.new) / unit_costs).max() or 1.0
        weights[at, relation.columns] = relation.new / per_cost
        room[:, at] = (policy.total(relation, codes, codes) / per_cost).clip(-1e100, 1e100)
        room[:, at] += -TIE if relation.strict else TIE
    triggers = [-1 if each.trigger is None else each.trigger for each in policy.relations]
    # At most one new level is set in each one-hot group.
    members = policy.dependencies.membership.T
    return Relations(
        dense(np.vstack([weights, -members])),
        np.hstack([room, np.full((len(codes), len(members)), 1 + TIE)]),
        np.array(triggers + [-1] * len(members), int),
    )


def normals_of(problem: Problem) -> Normals:
    real_rows, schema = problem.verifier.real_rows, problem.space.schema
    if real_rows is None or not problem.limits_anomaly:
        one, two = np.zeros(0), np.zeros((0, 0))
        return Normals(two, two[None], one, one, two, two, one, np.zeros(0, int), one)
    encoding, hidden = real_rows.encoding, schema.hidden
    return Normals(
        *real_rows.density.stacked,
        dense(encoding.encode(problem.cases.codes)),
        dense(problem.max_anomaly.clip(max=1e100)),
        np.where([column.name in hidden for column in schema.columns], -1, encoding.offsets[:-1]),
        encoding.scales * schema.numeric,
    )
