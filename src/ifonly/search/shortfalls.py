"""How far a point is from meeting the goal or a limit, kept up to date as it moves.

Shortfalls are in units of cost, so that they can be added. They are positive where a point fails.
"""

from typing import NamedTuple, Protocol

import numpy as np

from ifonly.rules.policy import Relation
from ifonly.search.problem import Problem, Tangent

# About what it costs to move a row by one standard deviation.
_COST_OF_A_DEVIATION = 0.2


class Moves(NamedTuple):
    """For some cases: a move of each slider, and from the option that is held to each other."""

    rows: np.ndarray
    slide: np.ndarray  # (rows, sliders)
    held_option: np.ndarray  # (rows, options): its position, or -1 for the case's own value
    held_code: np.ndarray  # (rows, options)


class Shortfall(Protocol):
    now: np.ndarray

    def derivatives(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray | float]:
        """The first and the second, along each slider."""

    def after(self, moves: Moves) -> np.ndarray:
        """Its value after each of those moves, of shape (rows, sliders + options)."""

    def make(self, chosen: np.ndarray, picks: np.ndarray) -> None:
        """Of the moves last asked about, make `picks` in the places `chosen`."""


class LinearShortfall:
    def __init__(self, lacking: np.ndarray, tangent: Tangent, per_cost: np.ndarray) -> None:
        self.now = lacking / per_cost
        self._slope = -tangent.slope / per_cost[:, None]
        self._options = np.pad(-tangent.option_gain / per_cost[:, None], ((0, 0), (0, 1)))

    def derivatives(self, rows: np.ndarray) -> tuple[np.ndarray, float]:
        return self._slope[rows], 0.0

    def after(self, moves: Moves) -> np.ndarray:
        self._rows, options = moves.rows, self._options[moves.rows]
        swaps = options[:, :-1] - np.take_along_axis(options, moves.held_option, axis=1)
        change = np.hstack([self._slope[moves.rows] * moves.slide, swaps])
        self._after = self.now[moves.rows, None] + change
        return self._after

    def make(self, chosen: np.ndarray, picks: np.ndarray) -> None:
        self.now[self._rows[chosen]] = self._after[chosen, picks]


class LinkShortfall:
    """A linear one that counts only while another quantity is above zero."""

    def __init__(self, link: LinearShortfall, rise: LinearShortfall) -> None:
        self._link, self._rise = link, rise
        self.now = self._gated(link.now, rise.now)

    def derivatives(self, rows: np.ndarray) -> tuple[np.ndarray, float]:
        return self._link.derivatives(rows)

    def after(self, moves: Moves) -> np.ndarray:
        return self._gated(self._link.after(moves), self._rise.after(moves))

    def make(self, chosen: np.ndarray, picks: np.ndarray) -> None:
        self._link.make(chosen, picks)
        self._rise.make(chosen, picks)
        self.now = self._gated(self._link.now, self._rise.now)

    @staticmethod
    def _gated(link: np.ndarray, rise: np.ndarray) -> np.ndarray:
        return np.where(rise > 1e-12, link, -1.0)


def of_goal(problem: Problem, tangent: Tangent, need: np.ndarray) -> LinearShortfall:
    space = problem.space
    sliding = np.abs(tangent.slope) / space.unit_cost * (space.lower <= space.upper)
    swapping = np.abs(tangent.option_gain) / np.maximum(space.option_cost, 1e-9)
    best_rate = np.hstack([sliding, swapping]).max(axis=1, initial=1e-9)
    return LinearShortfall(need, tangent, best_rate)


def of_relation(problem: Problem, relation: Relation, points: np.ndarray) -> Shortfall:
    policy, space = problem.verifier.policy, problem.space
    old, new = problem.cases.codes, space.codes(points)

    def tangent(columns: np.ndarray, weights: np.ndarray) -> Tangent:
        slope, gain = np.zeros(space.lower.shape), np.zeros(space.option_cost.shape)
        for at, weight in zip(columns, weights, strict=True):
            options = space.option_column == at
            slope[:, space.sliders == at] = weight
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
    linear = LinearShortfall(lacking, along, per_cost)
    if relation.gate is None:
        return linear
    gate = policy.columns[relation.gate]
    risen = np.nan_to_num(gate.shift(old[:, relation.gate], new[:, relation.gate]))
    rising = tangent(np.array([relation.gate]), np.array([-1.0]))
    return LinkShortfall(
        linear, LinearShortfall(risen, rising, np.full(len(points), 1 / gate.unit_cost))
    )


class OddnessShortfall:
    """The distance from the nearest normal, less the distance that is allowed."""

    def __init__(self, problem: Problem, points: np.ndarray) -> None:
        assert problem.verifier.realism is not None
        space, schema = problem.space, problem.space.schema
        self._normals, self._space = problem.verifier.realism.density.normals, space
        inputs, each = problem.inputs(points).astype(float), np.arange(len(points))
        self._nearest = problem.verifier.realism.density.by_normal(inputs).argmin(axis=1)
        offsets = np.array([normal.offset for normal in self._normals])[self._nearest]
        allowed = problem.most_oddness - offsets
        self._allowed = np.sqrt(allowed.clip(0, 1e100))

        self._squared = self._per_normal("squared_distance", each, inputs)
        self._pull = self._per_normal("pull", each, inputs)
        self._diagonal = np.array([n.precision_diagonal for n in self._normals])[self._nearest]
        self._slider_input = schema.offsets[space.sliders]
        self._option_input = schema.input_of(space.option_column, space.option_code)
        # For each option: the precision between its input and that of the value now held.
        self._across = np.zeros(space.option_cost.shape)
        for column in np.unique(space.option_column):
            rows = self._per_normal(
                "precision_rows", each, schema.input_of(column, points[:, column])
            )
            options = space.option_column == column
            self._across[:, options] = rows[:, self._option_input[options]]
        self.now = self._beyond(self._squared, self._allowed)

    def derivatives(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scale = self._space.schema.scales[self._space.sliders]
        factor = _COST_OF_A_DEVIATION / np.sqrt(self._squared[rows, None].clip(1e-12))
        at = np.ix_(rows, self._slider_input)
        return factor * self._pull[at] / scale, factor * self._diagonal[at] / scale**2

    def after(self, moves: Moves) -> np.ndarray:
        # A move adds `up` to one input, and for a category takes 1 from the input `held`.
        space, schema, rows = self._space, self._space.schema, moves.rows
        columns, numeric = space.option_column, schema.numeric[space.option_column]
        swap = np.where(numeric, (space.option_code - moves.held_code) / schema.scales[columns], 1)
        up = np.hstack([moves.slide / schema.scales[space.sliders], swap])
        raised = np.concatenate([self._slider_input, self._option_input])
        held = schema.input_of(columns, moves.held_code)
        pull, diagonal = self._pull[rows], self._diagonal[rows]
        squared = self._squared[rows, None] + up * (2 * pull[:, raised] + up * diagonal[:, raised])
        lowering = np.take_along_axis(diagonal - 2 * pull, held, axis=1) - 2 * self._across[rows]
        squared[:, len(space.sliders) :] += lowering * ~numeric
        self._asked = rows, up, raised, held, squared
        return self._beyond(squared, self._allowed[rows, None])

    def make(self, chosen: np.ndarray, picks: np.ndarray) -> None:
        rows, up, raised, held, squared = self._asked
        rows, space = rows[chosen], self._space
        self._squared[rows] = squared[chosen, picks]
        self.now[rows] = self._beyond(self._squared[rows], self._allowed[rows])
        precision = self._per_normal("precision_rows", rows, raised[picks])
        self._pull[rows] += up[chosen, picks, None] * precision
        options = picks - len(space.sliders)
        swaps = np.flatnonzero(options >= 0)
        swaps = swaps[~space.schema.numeric[space.option_column[options[swaps]]]]
        if len(swaps):
            rows, options = rows[swaps], options[swaps]
            self._pull[rows] -= self._per_normal(
                "precision_rows", rows, held[chosen[swaps], options]
            )
            same = space.option_column == space.option_column[options, None]
            self._across[rows] = np.where(
                same, precision[swaps][:, self._option_input], self._across[rows]
            )

    @staticmethod
    def _beyond(squared: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        return _COST_OF_A_DEVIATION * (np.sqrt(squared.clip(0)) - allowed)

    def _per_normal(self, method: str, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        nearest = self._nearest[rows]
        parts = [
            getattr(self._normals[n], method)(values[nearest == n]) for n in np.unique(nearest)
        ]
        return np.concatenate(parts)[np.argsort(nearest, kind="stable").argsort()]
