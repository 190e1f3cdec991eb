"""The one place where a row can become an answer."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ifonly.models.stack import Stack
from ifonly.rules.policy import Policy
from ifonly.tables.decode import differences
from ifonly.tables.frames import Table
from ifonly.tables.schema import Schema
from ifonly.verify.goal import Goal
from ifonly.verify.request import votes_needed

# In logits or standard deviations of the target. It exceeds float32's rounding, so that an
# answer also holds on a machine that sums in another order.
SAFETY_MARGIN = 1e-4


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


def standing(outputs: np.ndarray, goal: Goal, steering: int, confidence: float | None) -> Standing:
    """Judge the draws' outputs, of shape (draws, cases, outputs)."""
    output = goal.mean_output(outputs)
    slack = goal.margins(output)
    reached = slack.min(axis=-1) >= 0
    margins = goal.margins(outputs[steering:])
    votes = margins.min(axis=-1)
    if confidence is not None:
        deciding = len(votes) - votes_needed(confidence, len(votes))
        # Each margin's own quantile, all lowered alike to meet that of the joint vote.
        each = np.partition(margins, deciding, axis=0)[deciding]
        joint = np.partition(votes, deciding, axis=0)[deciding]
        slack = np.minimum(slack, each - (each.min(axis=-1) - joint)[:, None])
    return Standing(output, reached, (votes >= 0).mean(axis=0), slack)


@dataclass(frozen=True)
class Verifier:
    schema: Schema
    stack: Stack
    policy: Policy
    confidence: float | None
    norm: int

    def assess(self, codes: np.ndarray, goal: Goal) -> Standing:
        outputs = self.stack.outputs(self.schema.encode(codes))
        return standing(outputs, goal, self.stack.steering, self.confidence)

    def verify(self, rows: Table, originals: np.ndarray, goal: Goal) -> Verdict:
        """Read the very rows that the user would get, and check everything afresh."""
        codes, complaints = self.schema.read(rows)
        result = self.assess(codes, goal)
        accepted = result.slack.min(axis=-1) >= SAFETY_MARGIN
        accepted &= self.policy.permits(originals, codes, differences(originals, codes))
        accepted[list(complaints)] = False
        cost = np.linalg.norm(self.policy.costs(originals, codes), self.norm, axis=1)
        return Verdict(accepted, codes, cost, result)
