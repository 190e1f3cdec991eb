"""Rules bound to a model's columns: which changes each column permits, and at what cost."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ifonly.errors import InputError, is_finite_number, listing, suggestion
from ifonly.rules.spec import ColumnRule, Rules
from ifonly.tables.cells import Label, LabelIndex
from ifonly.tables.columns import CategoryColumn, Column, NumberColumn
from ifonly.tables.schema import Schema

# Differences of decimal numbers are inexact in binary; this much, relative, is forgiven.
_ROUNDING = 1e-14


@dataclass(frozen=True, eq=False)
class ColumnPolicy:
    """Methods take arrays of old and new codes, which broadcast against each other."""

    column: Column
    rule: ColumnRule
    fixed: bool
    options: np.ndarray | None  # the only codes that a new value may take
    ranks: np.ndarray | None  # each category's place, where they are ordered

    def shift(self, old: np.ndarray, new: np.ndarray) -> np.ndarray:
        """The signed size of a change: in the column's units, or in steps of its order."""
        if self.ranks is None:
            return new - old
        old_rank, new_rank = (self.ranks[np.nan_to_num(codes).astype(int)] for codes in (old, new))
        return new_rank - old_rank

    @property
    def unit_cost(self) -> float:
        if isinstance(self.column, NumberColumn):
            return self.rule.cost / self.column.span
        return self.rule.cost / (1 if self.ranks is None else max(1, np.nanmax(self.ranks)))

    def cost(self, old: np.ndarray, new: np.ndarray) -> np.ndarray:
        size = np.nan_to_num(np.abs(self.shift(old, new)))
        if isinstance(self.column, CategoryColumn) and self.ranks is None:
            size = size > 0
        return size * self.unit_cost

    def bounds(self, old: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where a number column's new values lie, before `direction` and `max_change`."""
        assert isinstance(self.column, NumberColumn)
        lower, upper = np.minimum(self.column.minimum, old), np.maximum(self.column.maximum, old)
        if self.options is not None:
            lower, upper = np.full_like(old, -np.inf), np.full_like(old, np.inf)
        if self.rule.min is not None:
            lower = np.full_like(old, self.rule.min)
        if self.rule.max is not None:
            upper = np.full_like(old, self.rule.max)
        return lower, upper

    def permits(self, old: np.ndarray, new: np.ndarray) -> np.ndarray:
        """Whether a cell may change from `old` to a different value `new`."""
        rule, shift = self.rule, self.shift(old, new)
        slack = _ROUNDING * np.maximum(np.abs(old), np.abs(new))
        legal = ~np.isnan(old + new + shift) & (not self.fixed)
        legal &= np.abs(shift) <= rule.largest_change(old) + slack
        if rule.direction is not None:
            legal &= shift > 0 if rule.direction == "up" else shift < 0
        if self.options is not None:
            legal &= np.isin(new, self.options)
        if isinstance(self.column, NumberColumn):
            lower, upper = self.bounds(old)
            legal &= (lower <= new) & (new <= upper)
            if rule.step is not None:
                legal &= np.abs(shift - np.round(shift / rule.step) * rule.step) <= 10 * slack
            elif self.column.decimals == 0:
                legal &= new == np.round(new)
        return legal


@dataclass(frozen=True)
class Policy:
    columns: tuple[ColumnPolicy, ...]
    max_columns: int

    def permits(self, old: np.ndarray, new: np.ndarray, changed: np.ndarray) -> np.ndarray:
        """For rows of codes, whether every rule holds."""
        legal = changed.sum(axis=1) <= self.max_columns
        for index in np.flatnonzero(changed.any(axis=0)):
            legal &= ~changed[:, index] | self.columns[index].permits(old[:, index], new[:, index])
        return legal

    def costs(self, old: np.ndarray, new: np.ndarray) -> np.ndarray:
        """Each cell's share, of shape (rows, columns)."""
        cells = [policy.cost(old[:, at], new[:, at]) for at, policy in enumerate(self.columns)]
        return np.column_stack(cells)


def bind(rules: Rules, schema: Schema) -> Policy:
    index = LabelIndex(schema.input_names)

    def known(name: str) -> str:
        position = index.find(name)
        if position is None:
            advice = suggestion(name, schema.input_names)
            raise InputError(f"The rules name {name!r}, which is not an input column; {advice}")
        return schema.input_names[position]

    fixed = set(map(known, rules._fixed))
    if rules._vary is not None:
        varying = set(map(known, rules._vary))
        if both := sorted(fixed & varying):
            raise InputError(f"The rules put {listing(both)} in both fixed and vary; keep one.")
        fixed = set(schema.input_names) - varying
    by_name = {known(name): rule for name, rule in rules._columns.items()}
    if len(by_name) < len(rules._columns):
        raise InputError("The rules name one column twice, in different spellings; merge them.")
    policies = [
        _bind_column(column, by_name.get(column.name, ColumnRule()), column.name in fixed)
        for column in schema.columns
    ]
    return Policy(tuple(policies), rules._max_columns or len(policies))


def _bind_column(column: Column, rule: ColumnRule, fixed: bool) -> ColumnPolicy:
    if isinstance(column, NumberColumn):
        return ColumnPolicy(column, rule, fixed, _number_options(column, rule), None)
    for key in ("min", "max", "step"):
        if getattr(rule, key) is not None:
            raise InputError(
                f"{key} is for numbers, and {column.name!r} has categories; use allowed."
            )
    if isinstance(rule.max_change, str):
        raise InputError(
            f"max_change of {column.name!r} counts steps, so it cannot be a percentage."
        )
    ranks = _ranks(column, rule)
    for key in ("direction", "max_change"):
        if ranks is None and getattr(rule, key) is not None:
            raise InputError(
                f"{key} of {column.name!r} needs an order for its categories; add one."
            )
    options: Any = np.flatnonzero(column.shares)
    if rule.allowed is not None:
        options = np.unique(_positions(column, "allowed", rule.allowed))
    return ColumnPolicy(column, rule, fixed, options.astype(float), ranks)


def _number_options(column: NumberColumn, rule: ColumnRule) -> np.ndarray | None:
    name = column.name
    if rule.order is not None:
        raise InputError(f"order is for categories, and {name!r} has numbers; use allowed.")
    if not all(map(is_finite_number, rule.allowed or ())):
        raise InputError(
            f"allowed of {name!r} must list numbers, not {listing(rule.allowed or ())}."
        )
    options = np.unique(np.array(rule.allowed or (), dtype=float))
    if column.decimals == 0 and ((options % 1).any() or (rule.step or 1) % 1):
        raise InputError(
            f"{name!r} holds whole numbers, so its step and allowed must be whole too."
        )
    lower, upper = (
        (-np.inf if rule.min is None else rule.min),
        (np.inf if rule.max is None else rule.max),
    )
    if rule.allowed is None:
        return None
    if not ((lower <= options) & (options <= upper)).any():
        raise InputError(f"No allowed value of {name!r} lies within its min and max; widen them.")
    return options


def _ranks(column: CategoryColumn, rule: ColumnRule) -> np.ndarray | None:
    if rule.order is None:
        return np.arange(column.width, dtype=float) if column.ordered else None
    positions = _positions(column, "order", rule.order)
    if len(set(positions)) < len(positions):
        raise InputError(f"order of {column.name!r} lists a category twice; keep one.")
    absent = [column.levels[at] for at in np.flatnonzero(column.shares) if at not in positions]
    if absent:
        raise InputError(f"order of {column.name!r} leaves out {listing(absent)}; list them all.")
    ranks = np.full(column.width, np.nan)
    ranks[positions] = np.arange(len(positions))
    return ranks


def _positions(column: CategoryColumn, key: str, labels: tuple[Label, ...]) -> list[int]:
    index, positions = LabelIndex(column.levels), []
    for label in labels:
        position = index.find(label)
        if position is None:
            raise InputError(
                f"{key} of {column.name!r} lists {label!r}, which is not one of its categories; "
                + suggestion(label, column.levels)
            )
        positions.append(position)
    return positions
