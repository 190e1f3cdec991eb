"""The columns that a model reads: tables to codes, and codes to network inputs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ifonly.errors import InputError, suggestion
from ifonly.tables.cells import Label, loosely
from ifonly.tables.columns import CategoryColumn, Column, NumberColumn
from ifonly.tables.frames import Table
from ifonly.tables.source import Needs

# Far enough for any real value, and near enough that no network overflows float32.
_FARTHEST = 1e12


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]
    left_out: dict[str, str]  # name -> why
    input_names: tuple[str, ...]  # both of the above, in the training table's order
    image_shape: tuple[int, ...] | None = None

    @cached_property
    def offsets(self) -> np.ndarray:
        """Where each column's inputs start, then the total width."""
        return np.cumsum([0, *(column.width for column in self.columns)])

    @property
    def width(self) -> int:
        return int(self.offsets[-1])

    @cached_property
    def numeric(self) -> np.ndarray:
        """For each column, whether it holds numbers."""
        return np.array([isinstance(column, NumberColumn) for column in self.columns])

    @cached_property
    def scales(self) -> np.ndarray:
        """For each column, what its numbers are divided by."""
        return np.array([getattr(column, "scale", 1.0) for column in self.columns])

    @cached_property
    def spans(self) -> np.ndarray:
        """For each column, the change of its number that costs 1."""
        return np.array([getattr(column, "span", 1.0) for column in self.columns])

    def input_of(self, columns: Any, codes: np.ndarray) -> np.ndarray:
        """The input that stands for each of those cells."""
        return self.offsets[columns] + np.where(self.numeric[columns], 0, codes).astype(int)

    @cached_property
    def number_spans(self) -> np.ndarray:
        """For each input, how far a unit of cost moves it; 0 for categories and flags."""
        spans = np.zeros(self.width)
        for column, start in zip(self.columns, self.offsets, strict=False):
            if isinstance(column, NumberColumn):
                spans[start] = column.span / column.scale
        return spans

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

    def encode(self, codes: np.ndarray) -> np.ndarray:
        """Numbers standardised, with a flag where they may be missing, and categories one-hot.

        Both are centred, so that a missing cell, all zeros, is the average one.
        """
        inputs, starts, numeric = (
            np.empty((len(codes), self.width), np.float32),
            self.offsets[:-1],
            self.numeric,
        )
        inputs[:] = self._blank
        missing = np.isnan(codes)
        standard = (codes[:, numeric] - self._centres) / self.scales[numeric]
        inputs[:, starts[numeric]] = standard.clip(-_FARTHEST, _FARTHEST)
        rows, columns = np.nonzero(~(missing | numeric))
        inputs[rows, starts[columns] + codes[rows, columns].astype(int)] += 1
        for at in np.flatnonzero(missing.any(axis=0)):
            inputs[missing[:, at], starts[at] : self.offsets[at + 1]] = 0
            if numeric[at] and self.columns[at].width > 1:
                inputs[:, starts[at] + 1] = missing[:, at]
        return inputs

    @cached_property
    def _centres(self) -> np.ndarray:
        return np.array([c.centre for c in self.columns if isinstance(c, NumberColumn)])

    @cached_property
    def _blank(self) -> np.ndarray:
        return -np.concatenate([getattr(c, "shares", [0] * c.width) for c in self.columns])

    def min_max_scaled(self, codes: np.ndarray) -> np.ndarray:
        """The papers' vectors: numbers from 0 to 1 over the training range, categories one-hot."""
        vectors = self.encode(codes).astype(float)
        for column, start in zip(self.columns, self.offsets, strict=False):
            if isinstance(column, NumberColumn):
                above_least = vectors[:, start] * column.scale + column.centre - column.minimum
                vectors[:, start] = above_least / (column.maximum - column.minimum or 1)
            else:
                vectors[:, start : start + column.width] += column.shares
        return vectors
