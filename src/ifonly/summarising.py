"""Verdicts as the frames of an `Explanations`."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ifonly.answering import Attempt
from ifonly.fitted import Fitted
from ifonly.report import words
from ifonly.results import Explanations
from ifonly.tables.cells import spell
from ifonly.tables.decode import decode, differences
from ifonly.tables.frames import Table
from ifonly.tables.target import ClassTarget, NumberTarget
from ifonly.verify.goal import FAR, ClassGoal, Goal, RangeGoal
from ifonly.verify.verifier import Standing

# A model whose slack no search could raise by this much, in logits or in standard deviations
# of the target, does not respond to its inputs.
_NO_RESPONSE = 0.02


@dataclass(frozen=True)
class Findings:
    """All that is known about a table of cases once the search is over."""

    model: Fitted
    cases: Table
    codes: np.ndarray
    complaints: dict[int, str]
    goal: Goal
    confidence: float | None
    before: Standing
    searched: np.ndarray  # the rows that `attempt` is about
    attempt: Attempt

    def explanations(self) -> Explanations:
        verdict, count = self.attempt.verdict, len(self.cases)
        found = self.searched[verdict.accepted]
        answers = self.codes.copy()
        answers[found] = verdict.codes[verdict.accepted]
        changed = differences(self.codes, answers)
        changes = self._changes(answers, changed)

        status, reason = self._statuses()
        confidence, output = self.before.confidence.copy(), self.before.output.copy()
        confidence[self.searched] = verdict.standing.confidence
        output[self.searched] = verdict.standing.output
        confidence[status == "unreadable"] = output[status == "unreadable"] = np.nan
        cost = np.where(status == "already", 0.0, np.nan)
        cost[found] = verdict.cost[verdict.accepted]
        cells: list[list[tuple[str, object, object]]] = [[] for _ in range(count)]
        for row, _, name, old, new in changes.itertuples(index=False):
            cells[row].append((name, old, new))
        summary = pd.DataFrame(
            {
                "row": np.arange(count),
                "rank": np.zeros(count, int),
                "status": pd.Series(status, dtype=str),
                "reason": pd.Series(reason, dtype=str),
                "confidence": confidence,
                **self._outcomes(output),
                "cost": cost,
                "changed": changed.sum(axis=1),
                "changes": pd.Series(map(words.changes, cells), dtype=str),
            }
        )
        rows = decode(self.model.schema, self.cases, self.codes, answers)
        return Explanations(self._without_target(rows), summary, changes, self._goals())

    def _statuses(self) -> tuple[np.ndarray, np.ndarray]:
        status = np.full(len(self.cases), "already", object)
        reason = np.array(
            [words.already(c, self.confidence) for c in self.before.confidence], object
        )
        for place, row in enumerate(self.searched):
            if self.attempt.verdict.accepted[place]:
                status[row], reason[row] = "found", ""
            elif self.attempt.timed_out[place]:
                status[row], reason[row] = "timeout", words.TIMEOUT
            else:
                status[row], reason[row] = "none", self._why_none(place, row)
        for row, complaint in self.complaints.items():
            status[row], reason[row] = "unreadable", complaint
        return status, reason

    def _why_none(self, place: int, row: int) -> str:
        target, best = self.model.target, self.attempt.verdict.standing
        if isinstance(target, NumberTarget):
            nearest = words.nearest_values(
                target.names, list(target.in_own_units(best.output[place]))
            )
        else:
            assert isinstance(self.goal, ClassGoal)
            desired = self.goal.desired[row].argmax()
            probability = np.exp(best.output[place, desired])
            nearest = words.nearest_probability(target.classes[desired], probability)
        columns = self.model.schema.columns
        return words.none_found(
            can_move=self.attempt.can_move[place],
            responds=self.attempt.best_slack[place] - self.before.slack[row].min() > _NO_RESPONSE,
            reached=best.reached[place],
            confidence=best.confidence[place],
            nearest=nearest,
            freed_columns=[columns[at].name for at in np.flatnonzero(self.attempt.freed[place])],
        )

    def _outcomes(self, output: np.ndarray) -> dict[str, np.ndarray]:
        target = self.model.target
        if isinstance(target, NumberTarget):
            return target.per_output("prediction", target.in_own_units(output))
        assert isinstance(self.goal, ClassGoal)
        return {"probability": np.exp(output[self.goal.desired])}

    def _changes(self, answers: np.ndarray, changed: np.ndarray) -> pd.DataFrame:
        rows, positions = np.nonzero(changed)
        columns = [self.model.schema.columns[at] for at in positions]

        def values(codes: np.ndarray) -> pd.Series:
            pairs = zip(columns, codes[rows, positions].tolist(), strict=True)
            return pd.Series([column.value(code) for column, code in pairs], dtype=object)

        return pd.DataFrame(
            {
                "row": rows,
                "rank": np.zeros(len(rows), int),
                "column": pd.Series([column.name for column in columns], dtype=str),
                "old": values(self.codes),
                "new": values(answers),
            }
        )

    def _without_target(self, rows: Table) -> Table:
        targets = {rows.find(name) for name in self.model.target.names}
        kept = [position for position in range(len(rows.names)) if position not in targets]
        return replace(rows, frame=rows.frame.iloc[:, kept])

    def _goals(self) -> list[str]:
        """What each case was to get, in words."""
        target, goal = self.model.target, self.goal
        if isinstance(target, ClassTarget):
            assert isinstance(goal, ClassGoal)
            named = [f"{target.names[0]} = {spell(label)}" for label in target.classes]
            return [named[desired] for desired in goal.desired.argmax(axis=1)]
        assert isinstance(goal, RangeGoal)
        bounds = [
            f"{name} {sign} {value:.10g}"
            for sign, ends in (("≥", goal.lower[:1]), ("≤", goal.upper[:1]))
            for end in ends
            for name, value, standard in zip(
                target.names, target.in_own_units(end), end, strict=True
            )
            if abs(standard) < FAR
        ]
        return [" and ".join(bounds)] * len(self.cases)
