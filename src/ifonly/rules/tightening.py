"""One set of rules on top of another, so that it can only take answers away."""

from dataclasses import replace
from typing import Any

import numpy as np

from ifonly.errors import InputError
from ifonly.rules.binding import bind, change_limit
from ifonly.rules.column_policy import ColumnPolicy
from ifonly.rules.compiler import Names
from ifonly.rules.formulas import written
from ifonly.rules.relations import parse_relation
from ifonly.rules.spec import ColumnRule, RuleSet
from ifonly.tables.cells import LabelIndex
from ifonly.tables.columns import NumberColumn
from ifonly.tables.schema import Schema


def tightened(base: RuleSet, extra: RuleSet, schema: Schema) -> RuleSet:
    names, policy = Names(schema, [*base.derived, *extra.derived]), bind(base, schema)
    derived = set(map(names.spelt, base.derived))
    taken = {*derived, *schema.input_names, *policy.dependencies.carried}
    for name, (text, _) in extra.derived.items():
        if (
            LabelIndex(sorted(taken)).find(name) is not None
            and base.derived.get(name, [""])[0] != text
        ):
            raise InputError(f"Only the service's own rules can say what {name!r} is derived from.")
    fixed = {c.column.name for c in policy.columns if c.fixed} | set(map(names.known, extra.fixed))
    if extra.vary is not None:
        fixed |= names.positions.keys() - set(map(names.known, extra.vary))
    columns, texts = {names.known(name): rule for name, rule in base.columns.items()}, list[str]()
    for name, rule in ((names.known(name), rule) for name, rule in extra.columns.items()):
        if name not in names.positions:  # a derived name, on which a first rule can only tighten
            if columns.setdefault(name, rule) != rule:
                raise InputError(f"Here a rule on {name!r} must be written in require.")
            continue
        merged = _merged(policy.columns[names.positions[name]], rule, texts)
        fixed |= {name} if merged is None else set()
        columns |= {name: merged} if merged else {}
    texts += [
        f"{written(name)} == old({written(name)})"
        for name in sorted(fixed & derived & set(map(names.known, extra.fixed)))
    ]
    limits = [each for each in (base.max_columns, extra.max_columns) if each]
    return RuleSet(
        tuple(name for name in schema.input_names if name in fixed - derived),
        None,
        min(limits, default=None),
        columns,
        list(
            dict([*base.require, *extra.require, *((t, parse_relation(t)) for t in texts)]).items()
        ),
        list(dict.fromkeys(base.links + extra.links)),
        base.one_hot + [group for group in extra.one_hot if group not in base.one_hot],
        extra.derived | base.derived,
    )


def _merged(policy: ColumnPolicy, extra: ColumnRule, texts: list[str]) -> ColumnRule | None:
    """None if no new value is left. What one key cannot hold is added to `texts`, as a relation."""
    base, column = policy.rule, policy.column
    given = {key: value for key, value in vars(extra).items() if value != getattr(ColumnRule, key)}
    rule = replace(replace(base, **given), fill=base.fill)
    if policy.ranks is not None:
        rule = replace(rule, order=base.order)
    if base.direction not in (None, rule.direction):
        return None
    for key in ("step", "round_to", "min_change"):
        if getattr(base, key) not in (None, getattr(rule, key)) or (rule.step and rule.round_to):
            raise InputError(f"The service's own rules set {key} of {column.name!r}; leave it out.")
    if base.max_change not in (None, rule.max_change) and rule.max_change is not None:
        texts.append(change_limit(column.name, rule.max_change))
        rule = replace(rule, max_change=base.max_change)
    if isinstance(column, NumberColumn):
        rule = replace(rule, min=_inward(policy, extra.min, 1), max=_inward(policy, extra.max, -1))
        if rule.min is not None and rule.max is not None and rule.min > rule.max:
            return None
    if extra.allowed is None:
        return rule
    allowed = tuple(value for value in extra.allowed if _is_open(policy, value))
    return replace(rule, allowed=allowed) if allowed else None


def _inward(policy: ColumnPolicy, end: float | None, way: int) -> float | None:
    """A bound replaces the training range and opens a gap, so it is kept out of both."""
    own = policy.rule.min if way > 0 else policy.rule.max
    if end is None:
        return own
    end = way * max(way * end, way * float(policy.bounds(np.array(np.nan))[way < 0]))
    for gap in policy.gaps:
        end = gap[way > 0] if gap[0] < end < gap[1] else end
    return end


def _is_open(policy: ColumnPolicy, value: Any) -> bool:
    column = policy.column
    code = value if isinstance(column, NumberColumn) else LabelIndex(column.levels).find(value)
    if code is None or isinstance(code, str):
        return True  # so that it is refused by name
    breaches = policy.value_breaches(np.full(1, np.nan), np.full(1, float(code)))
    return not np.any(list(breaches.values()))
