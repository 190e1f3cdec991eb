"""Costs that no answer can undercut, where we hold a copy of the decider.

They leave out the vote, plausibility and any challenger without a copy, each of which can only
raise the cost.
"""

import numpy as np

from ifonly._util.compiled import dense
from ifonly.search.candidates import Candidates, scored
from ifonly.search.problem import Problem
from ifonly.search.trees import arrays
from ifonly.search.trees.proof import prove_case

# Work for each case, in visits to each node of the model. By default it is about the search's own,
# and less where the vote or plausibility will keep the answer's cost above the bound anyway.
_CHEAP, _IN_PASSING, _THOROUGH = 200, 40, 100_000
_FEWEST_NODES, _MOST_WORK = 1_500, 2_000_000_000


def lower_bounds(problem: Problem, best: Candidates, *, prove: bool) -> np.ndarray:
    """Infinite where no legal change is accepted. A cheaper answer found on the way is kept."""
    space, bounds = problem.space, np.full(len(problem), np.nan)
    shared = (
        arrays.columns_of(problem),
        arrays.goals_of(problem),
        arrays.relations_of(problem),
        arrays.own_ensembles(problem),
    )
    bare = problem.verifier.confidence is None and not problem.limits_anomaly
    nodes = max(len(shared[-1].nodes), _FEWEST_NODES)
    points, improved = dense(space.codes(best.points)), np.zeros(len(problem), bool)
    for case, cost in enumerate(best.cost_if_passing**problem.norm):
        if problem.must_stop():
            break
        visits = _THOROUGH if prove else _CHEAP if bare or cost == np.inf else _IN_PASSING
        work = min(visits * nodes, _MOST_WORK)
        bounds[case], improved[case] = prove_case(*shared, case, points[case], cost, work)
    # An answer that met plausibility's aim does not give way to one that only meets its floor.
    rows = np.flatnonzero(improved & ((best.slack < 0) | (not problem.limits_anomaly)))
    best.improve(rows, scored(problem.take(rows), space.as_typed(points)[rows]))
    return np.where(bounds > 0, bounds, np.nan) ** (1 / problem.norm)
