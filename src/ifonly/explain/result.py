"""All that `explain` found. `Explanations` is its public face; front ends use it directly."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ifonly.explain.carried import with_carried_columns
from ifonly.explain.challengers import OtherModels
from ifonly.report import groups, pages, text
from ifonly.report.changes import Phrase, as_frame, phrases
from ifonly.report.context import Details
from ifonly.report.lines import Reportable
from ifonly.tables.decode import decode
from ifonly.tables.frames import Table
from ifonly.verify.cases import Cases
from ifonly.verify.verifier import challenger_margins


@dataclass(frozen=True, eq=False)
class ExplainResult(Reportable):
    """Each of its rows is the answer, or else the case as it stands."""

    cases: Table
    with_ranges: bool
    details: Details
    answers: Cases  # the verified rows
    fallback_codes: np.ndarray  # for each `none` line
    others: OtherModels

    @cached_property
    def changes(self) -> pd.DataFrame:
        details = self.details
        ranges = details.ranges if self.with_ranges else None
        return as_frame(self.context.policy, self.summary, details.old, details.new, ranges)

    def fallbacks(self) -> Table:
        lines = np.flatnonzero(self.summary["status"] == "none")
        old, new = self.details.old[lines], self.fallback_codes
        rows = decode(self.context.schema, self.rows.take(lines), old, new)
        return with_carried_columns(self.context.policy, rows, old, new)

    def by(self, column: str | int) -> pd.DataFrame:
        return groups.by_group(self.summary, self.cases.column(column))

    def leans_on(self) -> pd.DataFrame:
        return groups.by_column(self.summary, self.changes)

    def accepted_by(self, models: Any) -> np.ndarray:
        """(models, answers): which of the user's models give each answer its outcome."""
        answers = self.answers
        adopted = self.others.adopt("Model", models, answers)
        accepted = [
            challenger_margins(each, answers, answers.codes).min(axis=1) >= 0 for each in adopted
        ]
        return np.array(accepted).reshape(len(adopted), len(answers))

    def page(self, by: str | int | None = None, *, fragment: bool = False) -> str:
        grouped = [
            self.by(name) for name in (self.context.fixed_categories() if by is None else [by])
        ]
        return pages.explanations(
            self.context, self.summary, self.changes, self.details, grouped, fragment=fragment
        )

    def text(self, limit: int | None, hint: str) -> str:
        def of(line: int) -> list[Phrase]:
            return (
                []
                if self.rows.image_shape
                else phrases(self.context.policy, *self.details.cells(line))
            )

        return text.explanations(self.summary, of, self.details.goals, limit=limit, hint=hint)
