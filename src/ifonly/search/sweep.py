"""Where few columns may change, look all over the points that could beat the answer in hand."""

import numpy as np

from ifonly.rules.space import Space
from ifonly.search.descent import Candidates, descend
from ifonly.search.problem import Problem

# Tried in turn: the most values that a slider gets, and the most points that may result.
_GRIDS = [(np.inf, 8_192), *((values, 2_048) for values in (128, 64, 40, 28, 20, 14, 10, 7))]
_POINTS_AT_ONCE = 4_096
# The verifier's slack is taken for this many, those that look best on the steering draws.
_SHORTLIST = 64
_HOPELESS = -0.75


def sweep(problem: Problem, best: Candidates) -> None:
    space, before = problem.space, best.cost_if_passing
    ceiling = before * (1 - 1e-9)
    own, room = space.origin[:, space.sliders], ceiling[:, None] / space.unit_cost
    lower = space.snapped(np.maximum(space.lower, own - room))
    upper = space.snapped(np.minimum(space.upper, own + room))
    open_ = (space.lower <= space.upper) & (lower <= upper)
    on_grid = np.where(open_, np.round((upper - lower) / space.step) + 1, 0)
    new_values = on_grid - (open_ & (lower <= own) & (own <= upper))
    affordable = (space.option_cost > 0) & (space.option_cost < ceiling[:, None])
    counts = np.zeros(space.origin.shape)
    np.add.at(counts.T, space.option_column, affordable.T)
    values = np.zeros(len(space))
    for most_values, most_points in reversed(_GRIDS):
        counts[:, space.sliders] = np.minimum(new_values, most_values)
        values[_combinations(counts, space.max_columns) <= most_points] = most_values

    pending: dict[int, np.ndarray] = {}
    for case in np.flatnonzero(values).tolist():
        if problem.must_stop():
            return
        one = space.take(np.array([case]))
        shares = _spread(np.minimum(on_grid[case], values[case]))
        grid = one.snapped(lower[case] + shares * (upper - lower)[case])
        choices = _choices(one, np.where(open_[case], grid, own[case]), affordable[case])
        pending[case] = _cheaper_points(one, choices, ceiling[case], problem.norm)
        if sum(map(len, pending.values())) >= _POINTS_AT_ONCE:
            _try(problem, pending, best)
            pending = {}
    if pending:
        _try(problem, pending, best)
    coarse = np.flatnonzero((best.cost_if_passing < before) & np.isfinite(values))
    best.improve(coarse, descend(problem.take(coarse), best.points[coarse], exact=True))


def _combinations(counts: np.ndarray, max_columns: int) -> np.ndarray:
    """How many ways there are to change at most `max_columns`, given each column's new values."""
    if max_columns >= counts.shape[1]:
        return (1 + counts).prod(axis=1)
    ways = np.zeros((len(counts), max_columns + 1))  # by the number of columns changed
    ways[:, 0] = 1
    for column in counts.T:
        ways[:, 1:] = ways[:, 1:] + ways[:, :-1] * column[:, None]
    return ways.sum(axis=1)


def _spread(counts: np.ndarray) -> np.ndarray:
    """A column for each count, of that many even steps from 0 to 1, padded with ones."""
    steps = np.arange(counts.max(initial=0))[:, None]
    return np.minimum(steps / np.maximum(counts - 1, 1), 1)


def _choices(
    space: Space, grid: np.ndarray, affordable: np.ndarray
) -> dict[int, tuple[np.ndarray, np.ndarray]]:
    """For a space of one case: each column's new codes and their costs."""
    choices = {}
    for place, column in enumerate(space.sliders):
        codes = np.setdiff1d(grid[:, place], space.origin[0, column])
        choices[column] = codes, np.abs(codes - space.origin[0, column]) * space.unit_cost[place]
    for column in np.unique(space.option_column):
        open_ = affordable & (space.option_column == column)
        choices[column] = space.option_code[open_], space.option_cost[0, open_]
    return {column: pair for column, pair in choices.items() if len(pair[0])}


def _cheaper_points(
    space: Space, choices: dict[int, tuple[np.ndarray, np.ndarray]], ceiling: float, norm: int
) -> np.ndarray:
    points, spent, changes = space.origin, np.zeros(1), np.zeros(1, int)
    for column, (codes, costs) in choices.items():
        bases = np.flatnonzero(changes < space.max_columns)
        rows, picks = np.nonzero(spent[bases, None] + costs**norm < ceiling**norm)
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
