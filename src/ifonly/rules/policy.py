"""Rules bound to a model's columns: which rows they permit, and at what cost."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ifonly.errors import InputError, listing, suggestion
from ifonly.rules.column_policy import ColumnPolicy, bind_column
from ifonly.rules.relations import Inequality, Term
from ifonly.rules.spec import ColumnRule, Link, RuleSet
from ifonly.tables.cells import LabelIndex, spell
from ifonly.tables.decode import differences
from ifonly.tables.schema import Schema

# Sums of decimal numbers are inexact in binary; this much, relative, is forgiven.
_ROUNDING = 1e-13


class Rule(NamedTuple):
    """One thing that a row can break."""

    key: str
    column: int | None = None
    text: str = ""


@dataclass(frozen=True, eq=False)
class Relation:
    """A sum of the new and old levels of some columns that must not be negative."""

    rule: Rule
    columns: np.ndarray
    new: np.ndarray  # a weight for each of `columns`
    old: np.ndarray
    constant: float
    strict: bool
    trigger: int | None  # for a link: it applies only where this column has risen


@dataclass(frozen=True)
class Policy:
    columns: tuple[ColumnPolicy, ...]
    max_columns: int
    relations: tuple[Relation, ...]

    def breaches(self, old: np.ndarray | None, new: np.ndarray) -> dict[Rule, np.ndarray]:
        """The rules that any row of codes breaks, and which rows do.

        Without the rows that they came from, only the rules on the values themselves apply.
        """
        broken = {}
        if old is None:
            old = np.full_like(new, np.nan)
            for at, column in enumerate(self.columns):
                for key, rows in column.value_breaches(old[:, at], new[:, at]).items():
                    broken[Rule(key, at)] = rows
        else:
            changed = differences(old, new)
            for at in np.flatnonzero(changed.any(axis=0)).tolist():
                for key, rows in self.columns[at].breaches(old[:, at], new[:, at]).items():
                    broken[Rule(key, at)] = rows & changed[:, at]
            too_many = changed.sum(axis=1) > self.max_columns
            broken[Rule("max_columns", text=str(self.max_columns))] = too_many
        for relation in self.relations:
            fails = self.room(relation, old, new) < 0
            broken[relation.rule] = fails | broken.get(relation.rule, False)
        return {rule: rows for rule, rows in broken.items() if rows.any()}

    def room(self, relation: Relation, old: np.ndarray, new: np.ndarray) -> np.ndarray:
        """By how much a relation holds; infinite where it does not apply."""
        room = self.total(relation, old, new)
        if relation.trigger is None:
            return room
        risen = (
            self.columns[relation.trigger].shift(old[:, relation.trigger], new[:, relation.trigger])
            > 0
        )
        return np.where(risen, room, np.inf)

    def total(self, relation: Relation, old: np.ndarray, new: np.ndarray) -> np.ndarray:
        """The relation's sum, with its allowance for rounding; infinite where a cell is missing."""
        terms = np.array(
            [
                np.full(len(new), relation.constant),
                *(
                    weight * self.columns[at].level(codes[:, at])
                    for codes, weights in ((old, relation.old), (new, relation.new))
                    for at, weight in zip(relation.columns, weights, strict=True)
                    if weight
                ),
            ]
        )
        allowance = _ROUNDING * np.abs(terms).sum(axis=0) + 1e-300
        total = terms.sum(axis=0) + (-allowance if relation.strict else allowance)
        return np.where(np.isnan(total), np.inf, total)

    def costs(self, old: np.ndarray, new: np.ndarray) -> np.ndarray:
        """Each cell's share, of shape (rows, columns)."""
        cells = [policy.cost(old[:, at], new[:, at]) for at, policy in enumerate(self.columns)]
        return np.column_stack(cells)

    def rules(self) -> list[Rule]:
        """The user's rules that narrow what may change."""
        keys = ("min", "max", "max_change", "direction", "allowed", "step")
        columns = [(at, column) for at, column in enumerate(self.columns) if not column.protected]
        rules = [Rule("fixed", at) for at, column in columns if column.fixed]
        for at, column in columns:
            rules += [Rule(key, at) for key in keys if getattr(column.rule, key) is not None]
        if self.max_columns < len(self.columns):
            rules.append(Rule("max_columns", text=str(self.max_columns)))
        return [*rules, *dict.fromkeys(relation.rule for relation in self.relations)]

    def without(self, rule: Rule) -> "Policy":
        if rule.key == "max_columns":
            return replace(self, max_columns=len(self.columns))
        if rule.column is None:
            return replace(self, relations=tuple(r for r in self.relations if r.rule != rule))
        columns = list(self.columns)
        columns[rule.column] = columns[rule.column].without(rule.key)
        return replace(self, columns=tuple(columns))


def bind(rules: RuleSet, schema: Schema) -> Policy:
    index = LabelIndex(schema.input_names)

    def known(name: str) -> str:
        position = index.find(name)
        if position is None:
            advice = suggestion(name, schema.input_names)
            raise InputError(f"The rules name {name!r}, which is not an input column; {advice}")
        return schema.input_names[position]

    fixed = set(map(known, rules.fixed))
    if rules.vary is not None:
        varying = set(map(known, rules.vary))
        if both := sorted(fixed & varying):
            raise InputError(f"The rules put {listing(both)} in both fixed and vary; keep one.")
        fixed = set(schema.input_names) - varying
    by_name = {known(name): rule for name, rule in rules.columns.items()}
    if len(by_name) < len(rules.columns):
        raise InputError("The rules name one column twice, in different spellings; merge them.")
    policies = [
        bind_column(column, by_name.get(column.name, ColumnRule()), column.name in fixed)
        for column in schema.columns
    ]
    policies = [
        replace(each, fixed=True, protected=True) if each.column.name in schema.protected else each
        for each in policies
    ]
    positions = {column.name: at for at, column in enumerate(schema.columns)}

    def summable(name: str) -> int:
        name = known(name)
        if name not in positions:
            raise InputError(
                f"A relation or link names {name!r}, which the model leaves out as "
                f"{schema.left_out[name]}; write it without that column."
            )
        if not schema.numeric[positions[name]] and policies[positions[name]].ranks is None:
            raise InputError(
                f"A relation or link names {name!r}, whose categories have no order; add one."
            )
        return positions[name]

    relations = [
        _relation(Rule("require", text=text), inequality, summable, None)
        for text, inequalities in rules.require
        for inequality in inequalities
    ]
    relations += [_link(link, summable) for link in rules.links]
    return Policy(tuple(policies), rules.max_columns or len(policies), tuple(relations))


def _relation(
    rule: Rule, inequality: Inequality, position: Callable[[str], int], trigger: int | None
) -> Relation:
    weights: dict[int, list[float]] = {}
    for term, weight in inequality.terms.items():
        if term.column is not None:
            weights.setdefault(position(term.column), [0.0, 0.0])[term.old] += weight
    new, old = np.array(list(weights.values())).T
    constant = inequality.terms.get(Term(None), 0.0)
    return Relation(rule, np.array(list(weights)), new, old, constant, inequality.strict, trigger)


def _link(link: Link, position: Callable[[str], int]) -> Relation:
    when, then, by = link
    if position(when) == position(then):
        raise InputError(f"A link joins {when!r} to itself; name two columns.")
    sign = 1.0 if by > 0 else -1.0
    terms = {
        Term(then): sign,
        Term(then, old=True): -sign,
        Term(when): -abs(by),
        Term(when, old=True): abs(by),
    }
    verb = f"adds at least {spell(by)} to" if by > 0 else f"takes at least {spell(-by)} from"
    rule = Rule("links", text=f"each step up in {when} {verb} {then}")
    return _relation(rule, Inequality(terms, strict=False), position, position(when))
