"""Rows to put to a model: cases as the user wrote them, perhaps with some cells changed."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ifonly.tables.frames import Table
from ifonly.tables.schema import Schema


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

    def first_changed_to(self, codes: np.ndarray) -> "Rows":
        """The first case, once for each row of `codes`."""
        return replace(self.take(np.zeros(len(codes), int)), codes=codes)

    def take(self, rows: np.ndarray) -> "Rows":
        return Rows(self.source, self.positions[rows], self.old[rows], self.codes[rows])


def unchanged(table: Table, codes: np.ndarray) -> Rows:
    return Rows(table, np.arange(len(table)), codes, codes)


def one_case(rows: Rows, schema: Schema) -> Rows:
    """The first, but with a missing cell in each column that has any, spelt as it is there."""
    picks, table = np.isnan(rows.old).argmax(axis=0), rows.cases
    row_of = {table.position(c.name): pick for c, pick in zip(schema.columns, picks, strict=True)}
    cells = [table.frame.iloc[[row_of.get(at, 0)], at] for at in range(len(table.names))]
    frame = pd.concat([each.reset_index(drop=True) for each in cells], axis=1)
    return unchanged(Table(frame, "a made-up table"), rows.old[picks, np.arange(len(picks))][None])
