"""The steering draws' margins along each number, with the other columns held at the case.

A tangent says nothing of a column that levels off, or turns back, or only begins to matter.
"""

from typing import NamedTuple

import numpy as np

from ifonly._util.compiled import dense
from ifonly.draws.neural.networks import Networks
from ifonly.search.gradient.tangents import margins_of
from ifonly.search.problem import Problem
from ifonly.verify.goal import goal_rows

# For up to so many numbers: the shares of the way to each bound at which the draws are asked.
_SHARES = {4: (0.08, 0.2, 0.35, 0.55, 0.75, 1.0), 12: (0.2, 0.5, 1.0), 64: (0.25, 1.0)}
_FARTHEST = 2.0  # spans


class Profiles(NamedTuple):
    place: np.ndarray  # for each column: where its profile is, or -1
    knots: np.ndarray  # (cases, places, knots): ascending, with the case's own in the middle
    margins: np.ndarray  # (cases, places, knots, margins, draws): less those at the case


def profiles_of(problem: Problem, networks: Networks) -> Profiles:
    space = problem.space
    # By the rules alone, since the number of knots must not depend on the other cases.
    policy = problem.verifier.policy.columns
    free = np.array(
        [not (policy[at].fixed or policy[at].derived) for at in space.grid_columns], bool
    )
    shares = np.array(next((each for most, each in _SHARES.items() if free.sum() <= most), ()))
    free &= len(shares) > 0
    columns, open_ = space.grid_columns[free], (space.lower <= space.upper)[:, free, None]
    own, farthest = space.origin[:, columns, None], _FARTHEST * space.schema.spans[columns, None]
    down = (own - space.lower[:, free, None]).clip(0, farthest) * open_
    up = (space.upper[:, free, None] - own).clip(0, farthest) * open_
    knots = np.concatenate([own - down * shares[::-1], own, own + up * shares], axis=2)

    asked = np.nonzero(knots != own)
    cases = np.append(np.arange(len(space)), asked[0])
    points = space.origin[cases]
    points[np.arange(len(space), len(cases)), columns[asked[1]]] = knots[asked]
    inputs = networks.encoding.encode(space.take(cases).codes(points))
    outputs = networks.stack.outputs(inputs, slice(networks.steering))
    at_case, at_knots = np.split(margins_of(goal_rows(problem.goal, cases), outputs), [len(space)])
    margins = np.zeros((*knots.shape, *at_case.shape[1:]), np.float32)
    margins[asked] = at_knots - at_case[asked[0]]
    place = np.full(space.origin.shape[1], -1)
    place[columns] = np.arange(len(columns))
    return Profiles(place, dense(knots), margins)
