"""The one place where a row can become an answer."""

from dataclasses import dataclass, replace
from math import ceil
from typing import NamedTuple

import numpy as np

from ifonly.models.stack import Stack
from ifonly.rules.policy import Policy, Rule
from ifonly.tables.frames import Table
from ifonly.tables.schema import Schema
from ifonly.verify.cases import Cases
from ifonly.verify.goal import Goal
from ifonly.verify.own_model import OwnModel
from ifonly.verify.realism import Realism

# In logits or standard deviations of the target. It exceeds float32's rounding, so that an
# answer also holds on a machine that sums in another order.
SAFETY_MARGIN = 1e-4
# Not the user's rules, but loosened and reported like them.
FLOOR, CHALLENGERS = Rule("plausible"), Rule("challengers")


class Standing(NamedTuple):
    output: np.ndarray  # (cases, outputs): the decider's
    reached: np.ndarray  # whether the decider gives the outcome
    confidence: np.ndarray
    slack: np.ndarray  # (cases, margins): how far both the decider and the confidence pass


class Verdict(NamedTuple):
    accepted: np.ndarray
    codes: np.ndarray
    cost: np.ndarray
    standing: Standing
    plausibility: np.ndarray
    broken: np.ndarray  # a tuple of `Rule` for each row


def votes_needed(confidence: float, checking: int) -> int:
    return max(1, ceil(confidence * checking - 1e-9))


@dataclass(frozen=True)
class Verifier:
    """Its methods take cases, and the codes that they would change to."""

    schema: Schema
    stack: Stack
    policy: Policy
    confidence: float | None
    norm: int
    realism: Realism | None = None
    floor: float = 0.0
    decider: OwnModel | None = None
    challengers: tuple[OwnModel, ...] = ()

    @property
    def own_models(self) -> tuple[OwnModel, ...]:
        return (self.decider, *self.challengers) if self.decider else self.challengers

    @property
    def draws_have_a_say(self) -> bool:
        return self.decider is None or self.confidence is not None

    def demands(self) -> list[Rule]:
        """All that could be loosened, besides the confidence."""
        return (
            self.policy.rules()
            + [FLOOR] * (self.floor > 0)
            + [CHALLENGERS] * bool(self.challengers)
        )

    def without(self, rule: Rule) -> "Verifier":
        if rule == FLOOR:
            return replace(self, floor=0.0)
        if rule == CHALLENGERS:
            return replace(self, challengers=())
        return replace(self, policy=self.policy.without(rule))

    def assess(self, cases: Cases, codes: np.ndarray) -> Standing:
        goal, outputs = cases.goal, self.stack.outputs(self.schema.encode(codes))
        if self.decider is None:
            output = goal.mean_output(outputs)
            slack = goal.margins(output)
        else:
            output, slack = own_standing(self.decider, cases, codes)
        reached = slack.min(axis=-1) >= 0
        if not self.stack.checking:
            return Standing(output, reached, np.full(len(codes), np.nan), slack)
        margins = goal.margins(outputs[self.stack.steering :])
        votes = margins.min(axis=-1)
        if self.confidence is not None:
            deciding = len(votes) - votes_needed(self.confidence, len(votes))
            # Each margin's own quantile, all lowered alike to meet that of the joint vote.
            each = np.partition(margins, deciding, axis=0)[deciding]
            joint = np.partition(votes, deciding, axis=0)[deciding]
            slack = np.minimum(slack, each - (each.min(axis=-1) - joint)[:, None])
        return Standing(output, reached, (votes >= 0).mean(axis=0), slack)

    def outvoted(self, goal: Goal, codes: np.ndarray) -> np.ndarray:
        """Where the first checking draws alone already put the confidence out of reach."""
        if self.confidence is None:
            return np.zeros(len(codes), bool)
        margins = goal.margins(self._first_checking_draws.outputs(self.schema.encode(codes)))
        return (margins.min(axis=-1) < 0).sum(axis=0) > self._dissent_allowed

    def floors(self, cases: Cases) -> np.ndarray:
        """The plausibility that each case's answer must have."""
        if self.realism is None or not self.floor:
            return np.zeros(len(cases))
        return np.minimum(self.floor, self.realism.plausibility(cases.codes, cases.goal))

    def as_they_stand(self, cases: Cases) -> Verdict:
        """The cases themselves, none of which is an answer."""
        codes, nothing = cases.codes, np.zeros(len(cases))
        standing, plausibility = self.assess(cases, codes), self._plausibility(codes, cases.goal)
        return Verdict(nothing > 0, codes, nothing, standing, plausibility, _unbroken(len(cases)))

    def verify(self, rows: Table, cases: Cases, *, paired: bool = True) -> Verdict:
        """Read the very rows that the user would get, and check everything afresh.

        Unless `paired`, nothing is known of where the rows came from, and only the goals count.
        """
        codes, complaints = self.schema.read(rows)
        answers = Cases(rows, np.arange(len(rows)), codes, cases.goal)
        standing = self.assess(answers, codes)
        breaches = self.policy.breaches(cases.codes if paired else None, codes)
        plausibility = self._plausibility(codes, cases.goal)
        if self.realism is not None:
            breaches[FLOOR] = plausibility < (self.floors(cases) if paired else self.floor)
        breaches[CHALLENGERS] = (
            own_slack(self.challengers, answers, codes).min(axis=-1) < SAFETY_MARGIN
        )

        broken = _unbroken(len(codes))
        accepted = standing.slack.min(axis=-1) >= SAFETY_MARGIN
        for rule, breaks in breaches.items():
            accepted &= ~breaks
            for row in np.flatnonzero(breaks):
                broken[row] += (rule,)
        accepted[list(complaints)] = False
        cost = np.linalg.norm(self.policy.costs(cases.codes, codes), self.norm, axis=1)
        return Verdict(accepted, codes, cost, standing, plausibility, broken)

    def _plausibility(self, codes: np.ndarray, goal: Goal) -> np.ndarray:
        if self.realism is None:
            return np.full(len(codes), np.nan)
        return self.realism.plausibility(codes, goal)

    @property
    def _dissent_allowed(self) -> int:
        return self.stack.checking - votes_needed(self.confidence or 0, self.stack.checking)

    @property
    def _first_checking_draws(self) -> Stack:
        first = self.stack.steering
        return self.stack.part(first, first + 3 * (self._dissent_allowed + 1) // 2)


def _unbroken(rows: int) -> np.ndarray:
    broken = np.empty(rows, object)
    broken.fill(())
    return broken


def own_standing(model: OwnModel, cases: Cases, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The output of a user's model, and its margins."""
    values = model.values(cases.table, cases.codes, codes)
    output = cases.goal.as_output(values)
    margins = cases.goal.margins(output)
    tie = np.where(cases.goal.reached_by(values), 3 * SAFETY_MARGIN, -SAFETY_MARGIN)
    # Tamed, since a tree's probability of 0 is an infinite margin that no tangent could cover.
    tamed = np.sign(margins) * np.log1p(np.log1p(np.abs(margins)))
    return output, np.where(np.abs(margins) < 1e-12, tie[:, None], tamed)


def own_slack(models: tuple[OwnModel, ...], cases: Cases, codes: np.ndarray) -> np.ndarray:
    """The least margins of all those models."""
    slack = np.full((len(codes), 1), np.inf)
    for model in models:
        slack = np.minimum(slack, own_standing(model, cases, codes)[1])
    return slack
