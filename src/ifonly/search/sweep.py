"""Where few columns may change, look all over the points that could beat the answer in hand."""

from collections.abc import Callable, Iterator

import numpy as np

from ifonly.rules.space import Space
from ifonly.search.candidates import Candidates, scored, try_points
from ifonly.search.problem import Problem
from ifonly.verify.verifier import SAFETY_MARGIN

# Tried in turn: the most values that a grid column gets, and the most points that may result.
_GRIDS = [(np.inf, 8_192), *((values, 2_048) for values in (128, 64, 40, 28, 20, 14, 10, 7))]
_POINTS_AT_ONCE = 4_096


def sweep(problem: Problem, best: Candidates) -> np.ndarray:
    """Improve `best`. Gives the cases whose new answer is on a coarse grid, and needs refining."""
    before = best.cost_if_passing
    grids = _Grids(problem, before * (1 - 1e-9))
    for owners, points in grids.points(np.flatnonzero(grids.values)):
        try_points(problem, owners, points, best)
    return np.flatnonzero((best.cost_if_passing < before) & np.isfinite(grids.values))


def exhaust(problem: Problem, best: Candidates, impossible: np.ndarray) -> np.ndarray:
    """Judge every legal point of the cases without an answer, where that can be done; say which."""
    grids = _Grids(problem, np.full(len(problem), np.inf))
    complete = (best.slack < 0) & np.isinf(grids.values) & ~impossible
    for owners, points in grids.points(np.flatnonzero(complete)):
        for refuses in _REFUSALS:
            left = np.flatnonzero(~refuses(problem.take(owners), points))
            owners, points = owners[left], points[left]
        best.improve(owners, scored(problem.take(owners), points))
    return complete & (not problem.must_stop())


# Sure signs that a point fails, the quickest first.
_REFUSALS: tuple[Callable[[Problem, np.ndarray], np.ndarray], ...] = (
    lambda problem, points: problem.excess(points) > 0,
    lambda problem, points: problem.own_models_slack(points) < -2 * SAFETY_MARGIN,
    lambda problem, points: problem.verifier.outvoted(problem.cases, problem.space.codes(points)),
)


class _Grids:
    """For each case, the finest grid of points cheaper than its `ceiling` that is small enough."""

    def __init__(self, problem: Problem, ceiling: np.ndarray) -> None:
        self._problem, self._ceiling, space = problem, ceiling, problem.space
        own, room = space.origin[:, space.grid_columns], ceiling[:, None] / space.unit_cost
        self._lower = lower = space.snapped(np.maximum(space.lower, own - room))
        self._upper = upper = space.snapped(np.minimum(space.upper, own + room))
        open_ = (space.lower <= space.upper) & (lower <= upper)
        self._on_grid = np.where(open_, np.round((upper - lower) / space.step) + 1, 0)
        own_on_grid = open_ & (lower <= own) & (own <= upper)
        self._affordable = (space.option_cost > 0) & (space.option_cost < ceiling[:, None])
        counts = np.zeros(space.origin.shape)
        np.add.at(counts.T, space.option_column, self._affordable.T)
        self.values = np.zeros(
            len(space)
        )  # for each grid column: 0 if none will do, infinite for all
        for most_values, most_points in reversed(_GRIDS):
            counts[:, space.grid_columns] = np.minimum(self._on_grid - own_on_grid, most_values)
            self.values[_combinations(counts, space.max_columns) <= most_points] = most_values

    def points(self, cases: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Owners and points, several cases at a time."""
        pending: dict[int, np.ndarray] = {}
        for case in cases.tolist():
            if self._problem.must_stop():
                return
            pending[case] = self._points_of(case)
            sizes = [len(points) for points in pending.values()]
            if sum(sizes) >= _POINTS_AT_ONCE or case == cases[-1]:
                yield np.repeat(list(pending), sizes), np.concatenate(list(pending.values()))
                pending = {}

    def _points_of(self, case: int) -> np.ndarray:
        one, on_grid = self._problem.space.take(np.array([case])), self._on_grid[case]
        shares = _spread(np.minimum(on_grid, self.values[case]))
        grid = one.snapped(self._lower[case] + shares * (self._upper[case] - self._lower[case]))
        grid = np.where(on_grid > 0, grid, one.origin[:, one.grid_columns])
        choices = _choices(one, grid, self._affordable[case])
        return _cheaper_points(one, choices, self._ceiling[case], self._problem.norm)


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
    for place, column in enumerate(space.grid_columns):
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
