"""A few made-up rows, whose predictions tell whether a model is the one that was saved."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ifonly.errors import InputError
from ifonly.tables.cells import Label, plain
from ifonly.tables.columns import Column, NumberColumn
from ifonly.tables.frames import Table
from ifonly.tables.rows import Rows, unchanged
from ifonly.tables.schema import Schema

_ROWS = 32


class Fingerprint(NamedTuple):
    codes: np.ndarray
    spare_cells: dict[str, Label | None]  # for the columns that only the user's model reads
    values: np.ndarray

    def rows(self, schema: Schema) -> Rows:
        cells = {
            column.name: [column.value(code) for code in codes.tolist()]
            for column, codes in zip(schema.columns, self.codes.T, strict=True)
        }
        table = Table(pd.DataFrame(cells | self.spare_cells), "a few made-up rows")
        return unchanged(table, self.codes)


def check_same(name: str, saved: np.ndarray, values: np.ndarray) -> None:
    if values.shape != saved.shape or not np.allclose(values, saved, 1e-3, 1e-3):
        raise InputError(
            f"This {name} is a different one from that which the model file was made with, as its "
            "predictions differ; pass the original, or fit again with this one."
        )


def made_up_codes(schema: Schema, rows: int = _ROWS) -> np.ndarray:
    random = np.random.default_rng(0)

    def draw(column: Column) -> np.ndarray:
        if isinstance(column, NumberColumn):
            values = random.normal(column.centre, column.scale, rows).round(column.decimals)
            return values.clip(column.minimum, column.maximum)
        return random.choice(column.width, rows, p=column.shares).astype(float)

    return np.column_stack([draw(column) for column in schema.columns])


def spare_cells(table: Table, schema: Schema, names: tuple[str, ...]) -> dict[str, Label | None]:
    """The first row's, except where those could say whose row it is."""
    cells: dict[str, Label | None] = {}
    for name in schema.left_out.keys() & set(names):
        cell = plain(table.column(name).iloc[0])
        if schema.left_out[name] in ("an identifier", "free text"):
            cell = "0" if isinstance(cell, str) else 0
        cells[name] = (
            None if pd.isna(cell) is True else cell if isinstance(cell, Label) else str(cell)
        )
    return cells
