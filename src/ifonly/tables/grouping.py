"""Cases sorted into groups: by the values of some columns, with numbers in bands."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ifonly.errors import InputError, is_finite_number, listing, suggestion
from ifonly.tables.cells import LabelIndex, holds_numbers, read_labels, read_numbers, spell
from ifonly.tables.frames import Table
from ifonly.tables.infer import seen_labels

# A number column with more values than this is cut into quarters.
_MOST_NUMBERED_GROUPS = 12


class Groups(NamedTuple):
    values: pd.DataFrame  # a row for each group, in order
    of_case: np.ndarray
    reference: int | None  # the one that was named

    def name(self, group: int) -> str:
        cells = {name: each.iloc[group] for name, each in self.values.items()}
        said = (f"{k} {'missing' if pd.isna(v) else spell(v)}" for k, v in cells.items())
        return " with ".join(said)


class Grouping(NamedTuple):
    """The arguments of `Explanations.by`."""

    columns: Any
    reference: Any = None
    bands: Any = None

    def of(self, table: Table) -> Groups:
        given = self.columns if isinstance(self.columns, list | tuple) else [self.columns]
        names = list(dict.fromkeys(table.names[table.position(name)] for name in given))
        if not names:
            raise InputError("by needs a column, and its list is empty.")
        edges = self._edges(table, names)
        cells = pd.DataFrame({name: _values(table, name, edges.get(name)) for name in names})
        of_case = cells.groupby(names, dropna=False, observed=True).ngroup().to_numpy()
        values = cells.take(np.unique(of_case, return_index=True)[1]).reset_index(drop=True)
        return Groups(values, of_case, self._named(values, edges) if len(values) else None)

    def _edges(self, table: Table, names: list[str]) -> dict[str, list[float]]:
        bands = {} if self.bands is None else self.bands
        if not isinstance(bands, Mapping):
            numbers = [name for name in names if not read_numbers(table.column(name))[1].any()]
            if len(numbers) > 1:
                numbers = [name for name in numbers if table.column(name).nunique() > 2]
            if len(numbers) != 1:
                raise InputError(
                    "Say which column of numbers the bands are for, as in {'age': [25, 40, 60]} "
                    "(--bands age=25,40,60)."
                )
            bands = {numbers[0]: bands}
        edges = {table.names[table.position(name)]: ends for name, ends in bands.items()}
        for name, ends in edges.items():
            if name not in names:
                raise InputError(f"There are bands for {name!r}, so name it in by too.")
            if np.ndim(ends) != 1 or not len(ends) or not all(map(_is_edge, ends)):
                raise InputError(
                    f"The bands of {name!r} must list where each starts, as in [25, 40, 60], not "
                    f"{ends!r}."
                )
        return {n: sorted(set(filter(np.isfinite, map(float, e)))) for n, e in edges.items()}

    def _named(self, values: pd.DataFrame, edges: dict[str, list[float]]) -> int | None:
        if self.reference is None:
            return None
        parts = self.reference if isinstance(self.reference, list | tuple) else [self.reference]
        if len(parts) != values.shape[1]:
            raise InputError(f"reference needs a value for each of {listing(values)}.")
        matches = np.ones(len(values), bool)
        for (name, cells), part in zip(values.items(), parts, strict=True):
            labels, number = cells.dropna().unique().tolist(), read_numbers(pd.Series([part]))[0]
            if name in edges and np.isfinite(number[0]):
                part = _banded(number, edges[name])[0]
            if (at := LabelIndex(labels).find(part)) is None:
                raise InputError(f"No case has {name} {part!r}; {suggestion(part, labels)}")
            matches &= cells.isin([labels[at]]).to_numpy(bool)
        if not matches.any():
            raise InputError(f"No case is in the group {listing(parts)}; name another reference.")
        return int(matches.argmax())


def grouping(columns: Any, reference: Any, bands: Any) -> Grouping | None:
    if columns is None and not (reference is None and bands is None):
        raise InputError("reference and bands are for groups, so name their column with by (--by).")
    return None if columns is None else Grouping(columns, reference, bands)


def _is_edge(value: Any) -> bool:
    return is_finite_number(value) or value in (np.inf, -np.inf)


def _values(table: Table, name: str, edges: list[float] | None) -> Any:
    cells = table.column(name).reset_index(drop=True)
    if edges is not None:
        numbers, unreadable = read_numbers(cells)
        if unreadable.any():
            row = int(unreadable.argmax())
            raise InputError(
                f"Bands are for numbers, and in {table.place(row)}, {name!r} holds "
                f"{cells.iloc[row]!r}; leave the bands out."
            )
        return _banded(numbers, edges)
    if holds_numbers(cells) and cells.nunique() > _MOST_NUMBERED_GROUPS:
        quarters = pd.qcut(cells.astype(float), 4, duplicates="drop")
        ends = cells.groupby(quarters, observed=False).agg(["min", "max"]).dropna()
        return quarters.cat.remove_unused_categories().cat.rename_categories(
            [f"{spell(low)} to {spell(high)}" for low, high in ends.to_numpy()]
        )
    if pd.api.types.infer_dtype(cells) == "string":  # "Female" and "female " are one group
        labels = seen_labels(cells)
        places = np.nan_to_num(read_labels(cells, labels)[0], nan=-1).astype(int)
        return pd.Series(np.array([*labels, None], object)[places])
    return cells


def _banded(numbers: np.ndarray, edges: list[float]) -> pd.Categorical:
    ends = list(map(spell, edges))
    names = [f"{low} to under {high}" for low, high in pairwise(ends)]
    names = [f"under {ends[0]}", *names, f"{ends[-1]} and over"] if ends else ["any"]
    places = np.where(np.isnan(numbers), -1, np.searchsorted(edges, numbers, "right"))
    return pd.Categorical.from_codes(places, names, ordered=True)
