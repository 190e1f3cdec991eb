"""Rows that have been read, with what each of them wants."""

from dataclasses import dataclass

import numpy as np

from ifonly.tables.frames import Table
from ifonly.tables.rows import Rows
from ifonly.verify.goal import Goal, goal_rows


@dataclass(frozen=True, eq=False)
class Cases:
    source: Table
    rows: np.ndarray  # their positions in `source`, which is cut only when it is needed
    codes: np.ndarray
    goal: Goal

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def table(self) -> Table:
        return self.source.take(self.rows)

    def changed_to(self, codes: np.ndarray) -> Rows:
        return Rows(self.source, self.rows, self.codes, codes)

    def take(self, rows: np.ndarray) -> "Cases":
        goal = goal_rows(self.goal, rows)
        return Cases(self.source, self.rows[rows], self.codes[rows], goal)
