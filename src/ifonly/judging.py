"""A verdict in the user's terms: the decider's output, and the first thing that is wrong."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ifonly.fitted import Fitted
from ifonly.report import rule_words, words
from ifonly.tables.cells import spell
from ifonly.tables.target import ClassTarget, NumberTarget
from ifonly.verify.goal import FAR, ClassGoal, Goal, RangeGoal
from ifonly.verify.verifier import FLOOR, Verdict, Verifier

_MOST_BLAMED = 3
_SHARE_OF_THE_WORST = 0.4


@dataclass(frozen=True)
class Judgement:
    model: Fitted
    verifier: Verifier
    goal: Goal
    verdict: Verdict

    @cached_property
    def outcomes(self) -> dict[str, np.ndarray]:
        """The summary's `probability`, or its `prediction` for each output."""
        target, values = self.model.target, values_of(self.model, self.verdict.standing.output)
        if isinstance(target, NumberTarget):
            return target.per_output("prediction", values)
        assert isinstance(self.goal, ClassGoal)
        known = self.model.has_probabilities
        return {"probability": np.where(known, values[self.goal.desired], np.nan)}

    def outcome(self, line: int) -> str:
        target, values = self.model.target, [part[line] for part in self.outcomes.values()]
        if isinstance(target, NumberTarget):
            return words.number_outcome(target.names, values)
        return words.class_outcome(target.classes[self.goal[0][line].argmax()], values[0])

    def fault(self, line: int) -> tuple[str, str]:
        """The audit's verdict on a readable row, and its reason."""
        verdict = self.verdict
        broken = [rule for rule in verdict.broken[line] if rule != FLOOR]
        if not verdict.standing.reached[line]:
            return (
                "not_reached",
                f"The model gives it {self.outcome(line)}, which is not the outcome.",
            )
        if broken:
            rules = rule_words.the_rules_that(self.verifier.policy, broken, verdict.codes[line])
            return "breaks_rules", f"It breaks {rules}."
        if verdict.broken[line]:
            odder = words.percent(1 - verdict.plausibility[line])
            return "implausible", f"It is odder than {odder} of real rows{self._odd_cells(line)}."
        unsure = words.too_unsure(verdict.standing.confidence[line], self.verifier.confidence)
        return ("fragile", unsure) if unsure else ("sound", "")

    def _odd_cells(self, line: int) -> str:
        blame, codes = self._blame[line], self.verdict.codes[line]
        worst = np.argsort(-blame, kind="stable")[:_MOST_BLAMED]
        columns = self.model.schema.columns
        cells = [
            f"{columns[at].name} = {spell(columns[at].value(float(codes[at])))}"
            for at in worst
            if blame[at] > _SHARE_OF_THE_WORST * blame.max()
        ]
        return f", mostly for having {', '.join(cells)} with its other values" if cells else ""

    @cached_property
    def _blame(self) -> np.ndarray:
        assert self.model.realism is not None
        return self.model.realism.blame(self.verdict.codes)


def values_of(model: Fitted, output: np.ndarray) -> np.ndarray:
    """The decider's output as probabilities, or in the target's own units."""
    target = model.target
    return target.in_own_units(output) if isinstance(target, NumberTarget) else np.exp(output)


def goals_in_words(model: Fitted, goal: Goal) -> list[str]:
    """What each case was to get."""
    target = model.target
    if isinstance(target, ClassTarget):
        assert isinstance(goal, ClassGoal)
        named = [f"{target.names[0]} = {spell(label)}" for label in target.classes]
        return [named[desired] for desired in goal.desired.argmax(axis=1)]
    assert isinstance(goal, RangeGoal)
    bounds = [
        f"{name} {sign} {value:.10g}"
        for sign, ends in (("≥", goal.lower[:1]), ("≤", goal.upper[:1]))
        for end in ends
        for name, value, standard in zip(target.names, target.in_own_units(end), end, strict=True)
        if abs(standard) < FAR
    ]
    return [" and ".join(bounds)] * len(goal.lower)
