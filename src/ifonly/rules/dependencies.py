"""How columns depend on each other: derived columns, one-hot groups, and non-linear relations."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ifonly._util.compiled import dense
from ifonly.rules.completion import BEFORE, LEADING, VALUE, Program, complete_each
from ifonly.rules.rule import Rule
from ifonly.tables.decode import differences

# Of a value: what a float32 column may be off by.
_FLOAT32 = 2e-7


class Derived(NamedTuple):
    name: str
    text: str
    column: int | None  # None for a name that only the rules know
    inputs: tuple[int, ...]  # the columns that it follows, however indirectly

    @property
    def rule(self) -> Rule:
        return Rule("derived", self.column, f"{self.name} = {self.text}")


@dataclass(frozen=True, eq=False)
class Dependencies:
    program: Program
    derived: tuple[Derived, ...]
    limits: tuple[Rule | None, ...]  # None for a bound on a derived column, which is its own rule
    carried: tuple[str, ...]  # columns that only the formulas read
    groups: tuple[np.ndarray, ...]
    group_rules: tuple[Rule, ...]

    @cached_property
    def leading(self) -> np.ndarray:
        """For each column, whether others change with it, or it with others."""
        return self.program.role == LEADING

    @property
    def follows_formulas(self) -> bool:
        return any(each.column is not None for each in self.derived)

    @cached_property
    def membership(self) -> np.ndarray:
        """(columns, groups)"""
        return (self.program.group[:, None] == np.arange(len(self.groups))).astype(float)

    def rules(self) -> list[Rule]:
        pairs = zip(self.limits, self.program.binding, strict=True)
        return [rule for rule, binding in pairs if rule and binding]

    def without(self, rule: Rule) -> "Dependencies":
        kept = np.array([each != rule for each in self.limits], bool)
        return replace(self, program=self.program._replace(binding=self.program.binding & kept))

    def block(self, which: int) -> slice:
        start = self.program.first_derived + which * len(self.derived)
        return slice(start, start + len(self.derived))

    def known(self, old: np.ndarray, carried: np.ndarray) -> np.ndarray:
        """Each case's slots, before anything changes."""
        rest = np.full((len(old), 4 * len(self.derived) + len(self.limits)), np.nan)
        slots = self.completed(np.hstack([old, old, carried, rest]), old, follow=False)
        slots[:, self.block(BEFORE)] = slots[:, self.block(VALUE)]
        return slots

    def completed(self, known: np.ndarray, codes: np.ndarray, *, follow: bool) -> np.ndarray:
        slots = dense(np.hstack([codes, known[:, codes.shape[1] :]]))
        if self.derived or self.limits or (self.groups and follow):
            complete_each(self.program, slots, follow)
        return slots

    def rooms(self, slots: np.ndarray) -> np.ndarray:
        return slots[:, slots.shape[1] - len(self.limits) :]

    def breaches(
        self, old: np.ndarray, new: np.ndarray, carried: np.ndarray, *, paired: bool
    ) -> list[tuple[Rule, np.ndarray]]:
        """Unless `paired`, `old` is all missing."""
        changed, broken = differences(old, new), []
        for columns, rule in zip(self.groups, self.group_rules, strict=True):
            wrong = np.abs(new[:, columns].sum(axis=1) - 1) > 0
            broken.append((rule, wrong & changed[:, columns].any(axis=1)))
        if not (self.derived or self.limits):
            return broken
        slots = self.completed(self.known(old, carried), new, follow=False)
        for limit, room in zip(self.limits, self.rooms(slots).T, strict=True):
            if limit:
                broken.append((limit, np.isfinite(room) & (room < 0)))
                broken.append((Rule("undefined", text=limit.text), room == -np.inf))
        values, before = slots[:, self.block(VALUE)], slots[:, self.block(BEFORE)]
        for at, each in enumerate(self.derived):
            if each.column is not None:
                value, moved = values[:, at], changed[:, each.column]
                touched = moved | differences(before[:, at], value)
                allowed = 0.5 / self.program.digits[at] + _FLOAT32 * np.abs(value)
                wrong = np.abs(new[:, each.column] - value) > allowed
                wrong |= np.isnan(value) & moved & paired
                broken.append((each.rule, wrong & touched))
                broken.append((Rule("undefined", text=each.rule.text), np.isinf(value) & touched))
        return broken
