"""What a search is given, and the ways in which it may score a point."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from ifonly._util.batches import taken
from ifonly.rules.completion import PLAIN
from ifonly.rules.space import Space, compile_space
from ifonly.verify.cases import Cases
from ifonly.verify.goal import Goal
from ifonly.verify.verifier import SAFETY_MARGIN, Verifier, challengers_slack, own_margins

# Taken from the slack of a point that breaks a limit, so that it ranks below all that do not.
OUT_OF_BOUNDS = 1e3


class Aim(NamedTuple):
    """What a plausible answer should meet if it can. It depends on the case alone."""

    low: np.ndarray  # (cases, grid columns)
    high: np.ndarray
    max_anomaly: np.ndarray
    lowest: np.ndarray  # even where the rest cannot be met
    highest: np.ndarray


@dataclass(frozen=True)
class Problem:
    """A batch of cases. *Slack* is how far a point passes its goal; below zero, it fails.

    *Limits* are what the space cannot express: relations between columns, holes in a grid, and the
    anomaly score.
    """

    verifier: Verifier
    cases: Cases
    space: Space
    max_anomaly: np.ndarray  # for each case
    must_stop: Callable[[], bool]
    aim: Aim | None

    def __len__(self) -> int:
        return len(self.space)

    @property
    def goal(self) -> Goal:
        return self.cases.goal

    @property
    def norm(self) -> int:
        return self.verifier.norm

    @property
    def spreads(self) -> float:
        """How many standard deviations of the draws' margins the confidence comes to."""
        return max(0.0, float(ndtri(self.verifier.confidence or 0.5)))

    @property
    def limits_anomaly(self) -> bool:
        return self.verifier.floor > 0

    def take(self, rows: np.ndarray) -> Self:
        return replace(
            self,
            cases=self.cases.take(rows),
            space=self.space.take(rows),
            max_anomaly=self.max_anomaly[rows],
            aim=self.aim and taken(self.aim, rows),
        )

    def cost(self, points: np.ndarray) -> np.ndarray:
        return np.linalg.norm(self.space.costs(points), self.norm, axis=1)

    def goal_slack(self, points: np.ndarray) -> np.ndarray:
        """As the verifier will see it, from all the draws and the user's own models."""
        if not len(points):
            return np.zeros(0)
        verifier, codes = self.verifier, self.space.codes(points)
        if not verifier.draws_have_a_say:
            return self.own_models_slack(points)
        slack = verifier.assess(self.cases, codes).slack
        if verifier.challengers:
            slack = np.minimum(slack, challengers_slack(verifier.challengers, self.cases, codes))
        return combined(slack, np) - 2 * SAFETY_MARGIN

    def own_models_slack(self, points: np.ndarray) -> np.ndarray:
        verifier, codes = self.verifier, self.space.codes(points)
        slack = challengers_slack(verifier.challengers, self.cases, codes)
        if verifier.decider is not None:
            slack = np.minimum(slack, own_margins(verifier.decider, self.cases, codes)[1])
        return combined(slack, np) - 2 * SAFETY_MARGIN

    def slack(self, points: np.ndarray) -> np.ndarray:
        return self.limited(self.goal_slack(points), points)

    def surrogate_slack(self, points: np.ndarray) -> np.ndarray:
        """An estimate of the goal's slack: the steering draws' mean margin less `spreads`."""
        if not len(points):
            return np.zeros(0)
        draws, rows = self.verifier.draws, self.cases.changed_to(self.space.codes(points))
        margins = self.goal.margins(draws.outputs(rows, slice(draws.steering)))
        return combined(margins.mean(axis=0) - self.spreads * margins.std(axis=0), np)

    def limited(self, slack: np.ndarray, points: np.ndarray) -> np.ndarray:
        return limited(slack, self.excess(points))

    def excess(self, points: np.ndarray) -> np.ndarray:
        """Above zero where a point breaks a limit."""
        policy, codes = self.verifier.policy, self.space.codes(points)
        space = self.space
        excess = np.zeros(len(points))
        if space.dependencies.limits or space.dependencies.groups:
            excess += np.hstack([space.rooms(points) < 0, space.levels_chosen(points) > 1]).sum(
                axis=1
            )
        if space.max_columns < points.shape[1]:
            excess += (points != space.origin).sum(axis=1) > space.max_columns
        if space.holes.size or space.avoided.size:
            excess += np.hstack([space.in_holes(points), space.repeats(points)]).sum(axis=1)
        for relation in policy.relations:
            excess += policy.room(relation, self.cases.codes, codes) < 0
        if self.limits_anomaly:
            excess += np.log1p(self.anomaly_excess(points).clip(0))
        return excess

    def anomaly_excess(self, points: np.ndarray) -> np.ndarray:
        assert self.verifier.real_rows is not None
        return self.verifier.real_rows.anomaly_score(self.space.codes(points)) - self.max_anomaly


def pose(verifier: Verifier, cases: Cases, must_stop: Callable[[], bool]) -> Problem:
    """The problem whose solutions are just what the verifier accepts."""
    max_anomaly = np.full(len(cases), np.inf)
    if verifier.real_rows is not None and verifier.floor:
        max_anomaly = verifier.real_rows.max_anomaly(verifier.floors(cases), cases.goal)
    policy, carried = verifier.policy, np.zeros((len(cases), 0))
    if policy.dependencies.carried:
        carried = policy.carried(cases.table)
    space = compile_space(policy, verifier.schema, cases.codes, carried)
    if verifier.schema.unread and not verifier.challengers:
        idle = np.array(
            [column.name in verifier.schema.unread for column in verifier.schema.columns]
        )
        idle &= policy.dependencies.program.role == PLAIN
        for relation in policy.relations:
            idle[relation.columns] = False
        space = space.barring(np.broadcast_to(idle, cases.codes.shape))
    return Problem(verifier, cases, space, max_anomaly, must_stop, None)


def limited(slack: np.ndarray, excess: np.ndarray) -> np.ndarray:
    return np.where(excess > 0, np.minimum(slack, 0) - OUT_OF_BOUNDS - excess, slack)


def combined(slacks: Any, xp: Any) -> Any:
    """The least of several slacks, but where some fail, one that all of those pull on."""
    least = slacks.min(axis=-1)
    if slacks.shape[-1] == 1:
        return least
    shortfall = xp.sqrt((xp.minimum(slacks, 0) ** 2).sum(axis=-1) + 1e-30)
    return xp.where(least < 0, -shortfall, least)
