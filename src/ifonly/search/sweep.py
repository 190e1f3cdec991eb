"""Where the rules leave few points, look at every one that could beat the answer in hand."""

import numpy as np

from ifonly.rules.space import Space
from ifonly.search.descent import Candidates
from ifonly.search.problem import Problem

MOST_POINTS = 8_192
# Only a corner of the grid of all combinations is cheap enough, so the grid may be larger.
_MOST_COMBINATIONS = 32 * MOST_POINTS
_POINTS_AT_ONCE = 4_096
# The verifier's slack is taken for this many, those that look best on the steering draws.
_SHORTLIST = 64
_HOPELESS = -0.75


def sweep(problem: Problem, best: Candidates) -> None:
    space, ceiling = problem.space, best.cost_if_passing * (1 - 1e-9)
    own, room = space.origin[:, space.sliders], ceiling[:, None] / space.unit_cost
    lower = space.snapped(np.maximum(space.lower, own - room))
    upper = space.snapped(np.minimum(space.upper, own + room))
    counts = np.zeros(space.origin.shape)
    counts[:, space.sliders] = (np.round((upper - lower) / space.step) + 1) * (lower <= upper)
    counts[:, space.sliders] *= space.lower <= space.upper
    affordable = (space.option_cost > 0) & (space.option_cost < ceiling[:, None])
    np.add.at(counts.T, space.option_column, affordable.T)
    widest = -np.sort(-counts, axis=1)[:, : space.max_columns]
    few = np.log1p(widest).sum(axis=1) <= np.log(_MOST_COMBINATIONS)

    pending: dict[int, np.ndarray] = {}
    for case in np.flatnonzero(few & (counts.sum(axis=1) <= MOST_POINTS)):
        if problem.must_stop():
            return
        one = space.take(np.array([case]))
        choices = _choices(one, lower[case], counts[case], affordable[case])
        pending[int(case)] = _cheaper_points(one, choices, ceiling[case], problem.norm)
        if sum(map(len, pending.values())) >= _POINTS_AT_ONCE:
            _try(problem, pending, best)
            pending = {}
    if pending:
        _try(problem, pending, best)


def _choices(
    space: Space, lower: np.ndarray, counts: np.ndarray, affordable: np.ndarray
) -> dict[int, tuple[np.ndarray, np.ndarray]]:
    """For a space of one case: each column's new codes and their costs."""
    steps = np.arange(counts[space.sliders].max(initial=0))
    grid = space.snapped(lower + steps[:, None] * space.step)
    choices = {}
    for place, column in enumerate(space.sliders):
        codes = grid[: int(counts[column]), place]
        costs = np.abs(codes - space.origin[0, column]) * space.unit_cost[place]
        choices[column] = codes[costs > 0], costs[costs > 0]
    for column in np.unique(space.option_column):
        open_ = affordable & (space.option_column == column)
        choices[column] = space.option_code[open_], space.option_cost[0, open_]
    return {column: pair for column, pair in choices.items() if len(pair[0])}


def _cheaper_points(
    space: Space, choices: dict[int, tuple[np.ndarray, np.ndarray]], ceiling: float, norm: int
) -> np.ndarray:
    """All of them, or none if they are too many."""
    points, spent, changes = space.origin, np.zeros(1), np.zeros(1, int)
    for column, (codes, costs) in choices.items():
        bases = np.flatnonzero(changes < space.max_columns)
        rows, picks = np.nonzero(spent[bases, None] + costs**norm < ceiling**norm)
        if len(points) + len(rows) > MOST_POINTS:
            return points[:0]
        rows = bases[rows]
        added = points[rows]
        added[:, column] = codes[picks]
        points = np.concatenate([points, added])
        spent = np.concatenate([spent, spent[rows] + costs[picks] ** norm])
        changes = np.concatenate([changes, changes[rows] + 1])
    return points[1:]


def _try(problem: Problem, pending: dict[int, np.ndarray], best: Candidates) -> None:
    owners = np.repeat(list(pending), [len(points) for points in pending.values()])
    points = np.concatenate(list(pending.values()))
    rough = problem.take(owners).rough_slack(points)
    order = np.lexsort((-rough, owners))
    place = np.arange(len(order)) - np.searchsorted(owners[order], owners[order])
    chosen = order[(place < _SHORTLIST) & (rough[order] > _HOPELESS)]
    batch, points = problem.take(owners[chosen]), points[chosen]
    best.improve(owners[chosen], Candidates(points, batch.slack(points), batch.cost(points)))
