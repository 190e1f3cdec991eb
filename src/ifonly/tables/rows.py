"""Rows to put to a model: cases as the user wrote them, perhaps with some cells changed."""

from dataclasses import dataclass

import numpy as np

from ifonly.tables.frames import Table


@dataclass(frozen=True, eq=False)
class Rows:
    source: Table  # cut only for a model that needs more than the codes
    positions: np.ndarray  # of each row's case in `source`
    old: np.ndarray  # the cases' own codes
    codes: np.ndarray

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def cases(self) -> Table:
        return self.source.take(self.positions)

    def take(self, rows: np.ndarray) -> "Rows":
        return Rows(self.source, self.positions[rows], self.old[rows], self.codes[rows])


def unchanged(table: Table, codes: np.ndarray) -> Rows:
    return Rows(table, np.arange(len(table)), codes, codes)
