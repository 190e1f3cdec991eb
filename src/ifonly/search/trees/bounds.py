"""Costs that no answer can undercut, where we hold a copy of the decider.

They leave out the vote, plausibility, holes in a grid, the limits that formulas set, and any
challenger without a copy. Each of those can only raise the cost.
"""

import numpy as np

from ifonly._util.compiled import dense
from ifonly.search.beam import arrays
from ifonly.search.candidates import Candidates, scored
from ifonly.search.problem import Problem
from ifonly.search.trees.copies import own_ensembles
from ifonly.search.trees.proof import prove_case

# Work for each case, in visits to each node of the model. By default it is about the search's own,
# and less where the vote or plausibility will keep the answer's cost above the bound anyway.
_CHEAP, _IN_PASSING, _THOROUGH = 200, 40, 100_000
_FEWEST_NODES, _MOST_WORK = 1_500, 2_000_000_000


def lower_bounds(problem: Problem, best: Candidates, *, prove: bool) -> np.ndarray:
    """Infinite where no legal change is accepted. A cheaper answer found on the way is kept."""
    space, bounds = problem.space, np.full(len(problem), np.nan)
    if space.dependencies.follows_formulas:
        return bounds
    columns, relations = _with_free_groups(problem)
    shared = columns, arrays.goals_of(problem.goal), relations, own_ensembles(problem)
    levels = np.nan_to_num(problem.cases.codes) @ space.dependencies.membership
    bare = problem.verifier.confidence is None and not problem.limits_anomaly
    nodes = max(len(shared[-1].nodes), _FEWEST_NODES)
    points, improved = dense(space.codes(best.points)), np.zeros(len(problem), bool)
    for case, cost in enumerate(best.cost_if_passing**problem.norm):
        if problem.must_stop():
            break
        if (levels[case] != 1).any():
            continue
        visits = _THOROUGH if prove else _CHEAP if bare or cost == np.inf else _IN_PASSING
        work = min(visits * nodes, _MOST_WORK)
        bounds[case], improved[case] = prove_case(*shared, case, points[case], cost, work)
    # An answer that met plausibility's aim does not give way to one that only meets its floor.
    rows = np.flatnonzero(improved & ((best.slack < 0) | (not problem.limits_anomaly)))
    best.improve(rows, scored(problem.take(rows), space.as_typed(points)[rows]))
    return np.where(bounds > 0, bounds, np.nan) ** (1 / problem.norm)


def _with_free_groups(problem: Problem) -> tuple[arrays.Columns, arrays.Relations]:
    """In a proof nothing follows. A group's old level is cleared by a move that shares the cost."""
    space, columns, relations = (
        problem.space,
        arrays.columns_of(problem),
        arrays.relations_of(problem),
    )
    costs, members = columns.option_cost.copy(), space.dependencies.membership.T
    for group in members > 0:
        options, shift = group[space.option_column], columns.option_shift
        share = np.where(options & (shift > 0), costs, np.inf).min(axis=1, initial=np.inf) / 2
        lighter = costs - np.nan_to_num(share, posinf=0)[:, None]
        costs = np.where(options & (shift > 0), lighter, costs)
        costs = np.where(options & (shift < 0), share[:, None], costs)
    others = len(relations.trigger) - len(members)
    level = np.full((len(problem), 2 * len(members)), arrays.TIE)
    return columns._replace(
        option_cost=dense(costs), max_columns=columns.max_columns + len(members)
    ), arrays.Relations(
        dense(np.vstack([relations.weights, members])),
        dense(np.hstack([relations.room[:, :others], level])),
        np.append(relations.trigger, np.full(len(members), -1)),
    )
