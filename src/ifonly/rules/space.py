"""A policy compiled to arrays: every point that each case may move to.

A *grid column* takes evenly spaced numbers. Any other column has a list of *options*.
Its own value is always open to a case, even where that is off the grid or out of bounds. A *point*
holds only what a search chooses. Its *codes* also hold what follows from that.
"""

from dataclasses import dataclass, replace

import numpy as np

from ifonly.rules.column_policy import ColumnPolicy
from ifonly.rules.completion import LOWER, UPPER
from ifonly.rules.dependencies import Dependencies
from ifonly.rules.policy import Policy
from ifonly.rules.spec import ColumnRule
from ifonly.tables.columns import NumberColumn
from ifonly.tables.schema import Schema

# Of a grid step: what division may be off by.
_TOLERANCE = 1e-6
_PER_CASE = "origin missing lower upper anchor option_cost holes known avoided".split()  # noqa: SIM905


@dataclass(frozen=True, eq=False)
class Space:
    # One entry per case.
    origin: np.ndarray  # (cases, columns): the cases' own codes, 0 where missing
    missing: np.ndarray  # (cases, columns)
    lower: np.ndarray  # (cases, grid columns): on the grid; above `upper` where nothing is open
    upper: np.ndarray
    anchor: np.ndarray  # (cases, grid columns): a point of the grid
    option_cost: np.ndarray  # (cases, options): infinite where closed
    holes: np.ndarray  # (cases, holes, 2): the grid points on either side of some that are closed
    known: np.ndarray  # (cases, slots), for the dependencies
    avoided: np.ndarray  # (cases, sets, columns): a point may not change all the columns of a set
    # Shared by the cases.
    grid_columns: np.ndarray
    step: np.ndarray
    unit_cost: np.ndarray
    option_column: np.ndarray  # ascending
    option_code: np.ndarray
    hole_place: np.ndarray  # for each hole: which of the grid columns it is in
    max_columns: int
    schema: Schema
    dependencies: Dependencies

    def __len__(self) -> int:
        return len(self.origin)

    def take(self, rows: np.ndarray) -> "Space":
        per_case = {name: getattr(self, name)[rows] for name in _PER_CASE}
        return Space(**vars(self) | per_case)

    def barring(self, columns: np.ndarray) -> "Space":
        """With the cells in the mask `columns`, of shape (cases, columns), closed."""
        return replace(
            self,
            lower=np.where(
                columns[:, self.grid_columns], self.upper + 1 + abs(self.upper), self.lower
            ),
            option_cost=np.where(columns[:, self.option_column], np.inf, self.option_cost),
        )

    def avoiding(self, columns: np.ndarray) -> "Space":
        """With one more set for each case: the mask `columns`, of shape (cases, columns)."""
        alone = columns & (columns.sum(axis=1, keepdims=True) == 1)
        return replace(self.barring(alone), avoided=np.hstack([self.avoided, columns[:, None]]))

    def repeats(self, points: np.ndarray) -> np.ndarray:
        """(cases, sets): which of the avoided sets the points change whole."""
        return ((points != self.origin)[:, None] >= self.avoided).all(axis=2)

    def within(self, low: np.ndarray, high: np.ndarray) -> "Space":
        """With the grid columns kept between those values or the case's own, whichever is wider."""
        own = self.origin[:, self.grid_columns]
        ends = np.stack([np.fmin(low, own), np.fmax(high, own)])
        low, high = self.snapped(
            ends.clip(np.minimum(self.lower, own), np.maximum(self.upper, own))
        )
        return replace(self, lower=np.maximum(self.lower, low), upper=np.minimum(self.upper, high))

    @property
    def can_move(self) -> np.ndarray:
        own = self.origin[:, self.grid_columns]
        slides = (self.lower <= self.upper) & ((self.lower != own) | (self.upper != own))
        offers = np.isfinite(self.option_cost) & (self.option_cost > 0)
        return slides.any(axis=1) | offers.any(axis=1)

    def codes(self, points: np.ndarray) -> np.ndarray:
        if not self.dependencies.leading.any():
            return self.chosen(points)
        return self._completed(points)[:, : points.shape[1]]

    @property
    def carried(self) -> np.ndarray:
        return self.known[:, 2 * self.origin.shape[1] : self.dependencies.program.first_derived]

    def chosen(self, points: np.ndarray) -> np.ndarray:
        """As codes, but with nothing following yet."""
        return np.where(self.missing, np.nan, points)

    def rooms(self, points: np.ndarray) -> np.ndarray:
        """(cases, limits): by how much each limit that a formula sets is met."""
        if not self.dependencies.limits:
            return np.zeros((len(points), 0))
        return self.dependencies.rooms(self._completed(points))

    def levels_chosen(self, points: np.ndarray) -> np.ndarray:
        """(cases, groups): how many new levels of each one-hot group. More than one is illegal."""
        return (points != self.origin) @ self.dependencies.membership

    def in_holes(self, points: np.ndarray) -> np.ndarray:
        """(cases, holes)"""
        columns = self.grid_columns[self.hole_place]
        values, (low, high) = points[:, columns], self.holes.transpose(2, 0, 1)
        return (low < values) & (values < high) & (values != self.origin[:, columns])

    def without_holes(self) -> "Space":
        return replace(self, holes=self.holes[:, :0], hole_place=self.hole_place[:0])

    def beside(self, holes: np.ndarray, above: np.ndarray) -> "Space":
        """With each case kept to one side of one hole."""
        lower, upper, cases = self.lower.copy(), self.upper.copy(), np.arange(len(self))
        at, (low, high) = (cases, self.hole_place[holes]), self.holes[cases, holes].T
        lower[at] = np.where(above, np.maximum(lower[at], high), lower[at])
        upper[at] = np.where(above, upper[at], np.minimum(upper[at], low))
        return replace(self, lower=lower, upper=upper)

    def out_of_holes(self, points: np.ndarray) -> np.ndarray:
        """Onward from the case's own value, or back to that if there is nothing beyond."""
        points = points.copy()
        for hole, place in enumerate(self.hole_place):
            column, (low, high) = self.grid_columns[place], self.holes[:, hole].T
            own, value = self.origin[:, column], points[:, column]
            onward = np.where(value > own, high, low)
            open_ = (self.lower[:, place] <= onward) & (onward <= self.upper[:, place])
            inside = self.in_holes(points)[:, hole]
            points[inside, column] = np.where(open_, onward, own)[inside]
        return points

    def one_level_each(self, points: np.ndarray) -> np.ndarray:
        """With only the first new level of each one-hot group."""
        points = points.copy()
        for group in self.dependencies.groups:
            later = (points[:, group] != self.origin[:, group]).cumsum(axis=1) > 1
            points[:, group] = np.where(later, self.origin[:, group], points[:, group])
        return points

    def _completed(self, points: np.ndarray) -> np.ndarray:
        return self.dependencies.completed(self.known, self.chosen(points), follow=True)

    def taken(self, points: np.ndarray) -> np.ndarray:
        """(cases, options): which ones the points have changed to."""
        here = points[:, self.option_column]
        return (here == self.option_code) & (here != self.origin[:, self.option_column])

    def costs(self, points: np.ndarray) -> np.ndarray:
        """Each cell's share, of shape (cases, columns)."""
        costs = np.zeros_like(points)
        costs[:, self.grid_columns] = (
            np.abs(points - self.origin)[:, self.grid_columns] * self.unit_cost
        )
        if len(self.option_code):
            rows, options = np.nonzero(self.taken(points))
            costs[rows, self.option_column[options]] = self.option_cost[rows, options]
        return costs

    def snapped(self, values: np.ndarray) -> np.ndarray:
        """The grid columns' nearest grid points, exactly as they would be typed."""
        points = _grid_point(np.rint((values - self.anchor) / self.step), self.anchor, self.step)
        own = self.origin[:, self.grid_columns]
        return np.where(np.abs(points - own) < _TOLERANCE * self.step, own, points)

    def as_typed(self, codes: np.ndarray) -> np.ndarray:
        """Codes that lie on the grid but for rounding, as points."""
        points = np.where(np.isnan(codes), 0, codes)
        if self.dependencies.groups:
            points = np.where(self.dependencies.program.group < 0, points, points.clip(self.origin))
        numbers, own = points[:, self.grid_columns], self.origin[:, self.grid_columns]
        points[:, self.grid_columns] = np.where(numbers == own, own, self.snapped(numbers))
        return points

    def legalised(self, wanted: np.ndarray) -> np.ndarray:
        """For any codes, near points that every column's rules and `max_columns` allow."""
        points, own, to = (
            self.origin.copy(),
            self.origin[:, self.grid_columns],
            wanted[:, self.grid_columns],
        )
        slid = self.snapped(np.clip(np.where(np.isnan(to), own, to), self.lower, self.upper))
        nearer = (self.lower <= self.upper) & (np.abs(slid - to) < np.abs(own - to))
        points[:, self.grid_columns] = np.where(nearer, slid, own)
        for column in np.unique(self.option_column):
            options, to = self.option_column == column, wanted[:, [column]]
            codes = np.broadcast_to(self.option_code[options], (len(self), options.sum()))
            codes = np.hstack([points[:, [column]], codes])
            distance = np.nan_to_num(np.abs(codes - to))
            if not self.schema.numeric[column]:
                distance = np.sign(distance)
            distance[:, 1:][np.isinf(self.option_cost[:, options])] = np.inf
            points[:, column] = codes[np.arange(len(self)), distance.argmin(axis=1)]
        points = self.one_level_each(points)
        if self.max_columns < points.shape[1]:
            place = np.argsort(-self.costs(points), axis=1, kind="stable").argsort(axis=1)
            points = np.where(place < self.max_columns, points, self.origin)
        return points


def compile_space(policy: Policy, schema: Schema, codes: np.ndarray, carried: np.ndarray) -> Space:
    grid_columns = [at for at, column in enumerate(policy.columns) if column.listed is None]
    lower, upper, anchor = np.zeros((3, len(codes), len(grid_columns)))
    step, holes, hole_place = np.zeros(len(grid_columns)), [np.zeros((len(codes), 0, 2))], []
    for place, at in enumerate(grid_columns):
        grid = _Grid(policy.columns[at], codes[:, at])
        lower[:, place], upper[:, place] = grid.lower, grid.upper
        anchor[:, place], step[place] = grid.anchor, grid.step
        holes += [hole[:, None] for hole in grid.holes]
        hole_place += [place] * len(grid.holes)

    option_column, option_code, option_cost = [], [], [np.zeros((len(codes), 0))]
    joinable = _joinable(policy, codes)
    for at, column in enumerate(policy.columns):
        if column.listed is not None and not column.fixed:
            old, new = codes[:, at, None], column.listed
            open_ = column.permits(old, new) & ~np.isnan(old)
            open_ &= joinable[:, [at]] & (new >= old) if column.grouped else True
            option_cost.append(np.where(open_, column.cost(old, new), np.inf))
            option_column += [at] * len(new)
            option_code += list(new)
    return Space(
        origin=np.nan_to_num(codes),
        missing=np.isnan(codes),
        lower=lower,
        upper=upper,
        anchor=anchor,
        option_cost=np.hstack(option_cost),
        holes=np.hstack(holes),
        known=_known(policy, codes, carried),
        avoided=np.zeros((len(codes), 0, codes.shape[1]), bool),
        grid_columns=np.array(grid_columns, dtype=int),
        step=step,
        unit_cost=np.array([policy.columns[at].unit_cost for at in grid_columns]),
        option_column=np.array(option_column, dtype=int),
        option_code=np.array(option_code, dtype=float),
        hole_place=np.array(hole_place, dtype=int),
        max_columns=policy.max_columns,
        schema=schema,
        dependencies=policy.dependencies,
    )


def _joinable(policy: Policy, codes: np.ndarray) -> np.ndarray:
    """(cases, columns): a level may be set only if the case's own level may be cleared."""
    joinable, one = np.ones(codes.shape, bool), np.ones(1)
    for group in policy.dependencies.groups:
        free = [
            (codes[:, at] == 0) | ((codes[:, at] == 1) & policy.columns[at].permits(one, 0 * one))
            for at in group
        ]
        joinable[:, group] = np.all(free, axis=0)[:, None]
    return joinable


def _known(policy: Policy, codes: np.ndarray, carried: np.ndarray) -> np.ndarray:
    dependencies = policy.dependencies
    known = dependencies.known(codes, carried)
    for at, each in enumerate(dependencies.derived):
        if each.column is not None:
            own = codes[:, each.column]
            lower, upper = policy.columns[each.column].reach(own)
            known[:, dependencies.block(LOWER)][:, at] = np.minimum(lower, own)
            known[:, dependencies.block(UPPER)][:, at] = np.maximum(upper, own)
    return known


class _Grid:
    """One number column's open values, for each case."""

    def __init__(self, policy: ColumnPolicy, own: np.ndarray) -> None:
        assert isinstance(policy.column, NumberColumn)
        rule, closed = policy.rule, np.isnan(own) | policy.fixed | policy.derived
        self._policy, self._own = policy, (own := np.nan_to_num(own))
        self.step = rule.step or rule.round_to or 10.0**-policy.column.decimals
        self.anchor = own if rule.step else np.zeros_like(own)
        lower, upper = policy.reach(own)
        least = rule.smallest_change(own)
        holes = [(own * 0 + low, own * 0 + high) for low, high in policy.gaps]
        holes += [(own - least, own + least)] * bool(rule.min_change)
        for low, high in holes * 2:  # the edge of one may lie in another
            lower = np.where((low < lower) & (lower < high), high, lower)
            upper = np.where((low < upper) & (upper < high), low, upper)
        closed |= lower > upper
        lower, upper = np.where(closed, own, lower), np.where(closed, own, upper)
        lower, upper = self._end(np.array([lower, upper]), np.array([[1], [-1]]))
        closed |= lower > upper
        self.lower, self.upper = (
            np.where(closed, own + 1 + abs(own), lower),
            np.where(closed, own, upper),
        )
        self.holes = [
            np.column_stack([self._end(low, -1, check=False), self._end(high, 1, check=False)])
            for low, high in holes
            if (~closed & (lower <= low) & (high <= upper)).any()
        ]

    def _end(
        self, value: np.ndarray, inward: int | np.ndarray, *, check: bool = True
    ) -> np.ndarray:
        steps = inward * np.ceil(inward * (value - self.anchor) / self.step - _TOLERANCE) + 0.0
        point = _grid_point(steps, self.anchor, self.step)
        if not check or (self._policy.rule == ColumnRule() and (point == value).all()):
            return point
        legal = (point == self._own) | self._policy.permits(self._own, point)
        return np.where(legal, point, _grid_point(steps + inward, self.anchor, self.step))


def _grid_point(steps: np.ndarray, anchor: np.ndarray, step: np.ndarray | float) -> np.ndarray:
    value = anchor + steps * step
    size = np.maximum(np.maximum(np.abs(value), np.abs(anchor)), step)
    # Fifteen digits are all that the sum has right: 0.1 + 0.2 becomes 0.3.
    scale = 10.0 ** np.minimum(np.maximum(14 - np.floor(np.log10(size)), 0), 300)
    return np.where(steps == 0, anchor, np.rint(value * scale) / scale)
