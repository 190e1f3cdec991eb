"""The columns that a model reads: from tables to codes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ifonly.errors import InputError, suggestion
from ifonly.tables.cells import Label, loosely
from ifonly.tables.columns import CategoryColumn, Column, NumberColumn
from ifonly.tables.frames import Table
from ifonly.tables.io.source import Needs


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]
    left_out: dict[str, str]  # name -> why
    input_names: tuple[str, ...]  # both of the above, in the training table's order
    image_shape: tuple[int, ...] | None = None
    protected: tuple[str, ...] = ()  # columns that never change
    unread: tuple[str, ...] = ()  # by the user's model
    one_hot: tuple[tuple[str, ...], ...] = ()  # columns of which every training row sets one

    @property
    def hidden(self) -> set[str]:
        """The columns that neither networks nor plausibility may read."""
        return {*self.protected, *self.unread}

    @cached_property
    def width(self) -> int:
        """How many numbers and categories there are, which is what memory grows with."""
        return sum(column.width for column in self.columns)

    @cached_property
    def numeric(self) -> np.ndarray:
        """For each column, whether it holds numbers."""
        return np.array([isinstance(column, NumberColumn) for column in self.columns])

    @cached_property
    def spans(self) -> np.ndarray:
        """For each column, the change of its number that costs 1."""
        return np.array([getattr(column, "span", 1.0) for column in self.columns])

    @cached_property
    def sizes(self) -> np.ndarray:
        """For each column, the size of its largest number."""
        ends = [[getattr(c, end, 1) for end in ("minimum", "maximum")] for c in self.columns]
        return np.abs(np.array(ends, float)).max(axis=1)

    def needs(self, outcomes: tuple[Label, ...]) -> Needs:
        """What a file of cases is read by."""
        categories = [column for column in self.columns if isinstance(column, CategoryColumn)]
        names = frozenset(loosely(column.name) for column in self.columns)
        text = frozenset(loosely(c.name) for c in categories if isinstance(c.levels[0], str))
        return Needs(
            names,
            inputs=self.input_names,
            outcomes=outcomes,
            numbers=names - text,
            whole=frozenset(
                loosely(c.name) for c in self.columns if getattr(c, "decimals", 1) == 0
            ),
            text=text,
            categories=frozenset(loosely(level) for c in categories for level in c.levels),
        )

    def check(self, table: Table) -> Table:
        """That it has every column that the model reads."""
        for column in self.columns:
            if table.find(column.name) is None:
                spare = [name for name in table.names if name not in self.input_names]
                advice = suggestion(column.name, spare)
                if not advice.startswith("did you mean"):
                    advice = "add it, empty if its values are unknown."
                raise InputError(
                    f"The model needs the column {column.name!r}, which is not in the header of "
                    f"{table.source}; {advice}"
                )
        return table

    def read(self, table: Table) -> tuple[np.ndarray, dict[int, str]]:
        """Codes of shape (rows, columns), and what is wrong with each unreadable row."""
        codes = np.empty((len(table), len(self.columns)), order="F")
        complaints: dict[int, str] = {}
        for position, column in enumerate(self.columns):
            cells = table.column(column.name)
            codes[:, position], unreadable = column.read(cells)
            for row in np.flatnonzero(unreadable).tolist():
                if row not in complaints:
                    complaints[row] = column.complaint(cells.iloc[row])
        return codes, complaints

    def read_strictly(self, table: Table) -> np.ndarray:
        codes, complaints = self.read(table)
        if complaints:
            row = min(complaints)
            raise InputError(f"In {table.place(row)}, {complaints[row]}")
        return codes
