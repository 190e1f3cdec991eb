"""A policy compiled to arrays: every point that each case may move to.

A *grid column* takes evenly spaced numbers. Any other column has a list of *options*.
Its own value is always open to a case, even where that is off the grid or out of bounds.
"""

from dataclasses import dataclass, replace

import numpy as np

from ifonly.rules.column_policy import ColumnPolicy
from ifonly.rules.policy import Policy
from ifonly.tables.columns import NumberColumn
from ifonly.tables.schema import Schema

# Of a grid step: what division may be off by.
_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class Space:
    # One entry per case.
    origin: np.ndarray  # (cases, columns): the cases' own codes, 0 where missing
    missing: np.ndarray  # (cases, columns)
    lower: np.ndarray  # (cases, grid columns): on the grid; above `upper` where nothing is open
    upper: np.ndarray
    anchor: np.ndarray  # (cases, grid columns): a point of the grid
    option_cost: np.ndarray  # (cases, options): infinite where closed
    # Shared by the cases.
    grid_columns: np.ndarray
    step: np.ndarray
    unit_cost: np.ndarray
    option_column: np.ndarray  # ascending
    option_code: np.ndarray
    max_columns: int
    schema: Schema

    def __len__(self) -> int:
        return len(self.origin)

    def take(self, rows: np.ndarray) -> "Space":
        per_case = ("origin", "missing", "lower", "upper", "anchor", "option_cost")
        return replace(self, **{name: getattr(self, name)[rows] for name in per_case})

    def barring(self, columns: np.ndarray) -> "Space":
        """With the cells in the mask `columns`, of shape (cases, columns), closed."""
        return replace(
            self,
            lower=np.where(
                columns[:, self.grid_columns], self.upper + 1 + abs(self.upper), self.lower
            ),
            option_cost=np.where(columns[:, self.option_column], np.inf, self.option_cost),
        )

    def within(self, low: np.ndarray, high: np.ndarray) -> "Space":
        """With the grid_columns kept between those values or the case's own, whichever is wider."""
        own = self.origin[:, self.grid_columns]
        low, high = (
            self.snapped(pick(end, own)) for pick, end in ((np.fmin, low), (np.fmax, high))
        )
        return replace(self, lower=np.maximum(self.lower, low), upper=np.minimum(self.upper, high))

    @property
    def can_move(self) -> np.ndarray:
        own = self.origin[:, self.grid_columns]
        slides = (self.lower <= self.upper) & ((self.lower != own) | (self.upper != own))
        offers = np.isfinite(self.option_cost) & (self.option_cost > 0)
        return slides.any(axis=1) | offers.any(axis=1)

    def codes(self, points: np.ndarray) -> np.ndarray:
        return np.where(self.missing, np.nan, points)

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
        rows, options = np.nonzero(self.taken(points))
        costs[rows, self.option_column[options]] = self.option_cost[rows, options]
        return costs

    def snapped(self, values: np.ndarray) -> np.ndarray:
        """The grid_columns' nearest grid points, exactly as they would be typed."""
        points = _grid_point(np.round((values - self.anchor) / self.step), self.anchor, self.step)
        own = self.origin[:, self.grid_columns]
        return np.where(np.abs(points - own) < _TOLERANCE * self.step, own, points)

    def as_typed(self, codes: np.ndarray) -> np.ndarray:
        """Codes that lie on the grid but for rounding, as points."""
        points = np.nan_to_num(codes)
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
        if self.max_columns < points.shape[1]:
            place = np.argsort(-self.costs(points), axis=1, kind="stable").argsort(axis=1)
            points = np.where(place < self.max_columns, points, self.origin)
        return points


def compile_space(policy: Policy, schema: Schema, codes: np.ndarray) -> Space:
    grid_columns = [at for at, column in enumerate(policy.columns) if column.options is None]
    lower, upper, anchor = np.zeros((3, len(codes), len(grid_columns)))
    step = np.zeros(len(grid_columns))
    for place, at in enumerate(grid_columns):
        grid = _grid(policy.columns[at], codes[:, at])
        lower[:, place], upper[:, place], anchor[:, place], step[place] = grid

    option_column, option_code, option_cost = [], [], [np.zeros((len(codes), 0))]
    for at, column in enumerate(policy.columns):
        if column.options is not None and not column.fixed:
            old, new = codes[:, at, None], column.options
            option_cost.append(np.where(column.permits(old, new), column.cost(old, new), np.inf))
            option_column += [at] * len(new)
            option_code += list(new)
    return Space(
        origin=np.nan_to_num(codes),
        missing=np.isnan(codes),
        lower=lower,
        upper=upper,
        anchor=anchor,
        option_cost=np.hstack(option_cost),
        grid_columns=np.array(grid_columns, dtype=int),
        step=step,
        unit_cost=np.array([policy.columns[at].unit_cost for at in grid_columns]),
        option_column=np.array(option_column, dtype=int),
        option_code=np.array(option_code, dtype=float),
        max_columns=policy.max_columns,
        schema=schema,
    )


def _grid(
    policy: ColumnPolicy, own: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    assert isinstance(policy.column, NumberColumn)
    rule, closed = policy.rule, np.isnan(own) | policy.fixed
    own = np.nan_to_num(own)
    lower, upper = policy.bounds(own)
    reach = rule.largest_change(own)
    lower = np.maximum(lower, own if rule.direction == "up" else own - reach)
    upper = np.minimum(upper, own if rule.direction == "down" else own + reach)
    step = rule.step or 10.0**-policy.column.decimals
    anchor = own if rule.step else np.zeros_like(own)

    def end(steps: np.ndarray, inward: int) -> np.ndarray:
        point = _grid_point(steps, anchor, step)
        legal = (point == own) | policy.permits(own, point)
        return np.where(legal, point, _grid_point(steps + inward, anchor, step))

    lower = end(np.ceil((lower - anchor) / step - _TOLERANCE), 1)
    upper = end(np.floor((upper - anchor) / step + _TOLERANCE), -1)
    closed |= lower > upper
    return np.where(closed, own + 1 + abs(own), lower), np.where(closed, own, upper), anchor, step


def _grid_point(steps: np.ndarray, anchor: np.ndarray, step: np.ndarray | float) -> np.ndarray:
    value = anchor + steps * step
    size = np.maximum(np.maximum(np.abs(value), np.abs(anchor)), step)
    # Fifteen digits are all that the sum has right: 0.1 + 0.2 becomes 0.3.
    scale = 10.0 ** np.clip(14 - np.floor(np.log10(size)), 0, 300)
    return np.where(steps == 0, anchor, np.round(value * scale) / scale)
