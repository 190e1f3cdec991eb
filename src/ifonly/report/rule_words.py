"""Rules as statements, for the sentences that say what blocks a case or what a row breaks."""

from collections.abc import Sequence

import numpy as np

from ifonly.errors import listing
from ifonly.rules.policy import Policy, Rule
from ifonly.tables.cells import spell

_MOST_NAMED = 5
_STATEMENTS = {
    "fixed": "{name!r} is fixed",
    "protected": "{name!r} is protected",
    "min": "{name!r} is at least {rule.min} (min)",
    "max": "{name!r} is at most {rule.max} (max)",
    "max_change": "{name!r} changes by at most {rule.max_change} (max_change)",
    "direction": "{name!r} only goes {rule.direction} (direction)",
    "allowed": "{name!r} takes only the allowed values",
    "step": "{name!r} changes in steps of {rule.step}",
    "order": "{name!r} takes only the categories in its order",
    "least": "{name!r} stays within its training range",
    "most": "{name!r} stays within its training range",
    "unseen": "{name!r} takes only categories seen in training",
    "whole": "{name!r} is a whole number",
    "missing": "{name!r} is missing only if it was before",
    "max_columns": "no more columns change than {text} (max_columns)",
    "require": "{text} (require)",
    "links": "{text} (links)",
    "plausible": "an answer looks like a real case (plausible)",
    "challengers": "every challenger accepts it (challengers)",
}


def statement(policy: Policy, rule: Rule) -> str:
    if rule.column is None:
        return _STATEMENTS[rule.key].format(text=rule.text)
    column = policy.columns[rule.column]
    return _STATEMENTS[rule.key].format(name=column.column.name, rule=column.rule)


def the_rules_that(policy: Policy, rules: Sequence[Rule], row: np.ndarray | None = None) -> str:
    """With `row`, its value follows each rule on a column."""
    parts = []
    for rule in rules[:_MOST_NAMED]:
        part = f"that {statement(policy, rule)}"
        if row is not None and rule.column is not None and not np.isnan(row[rule.column]):
            part += (
                f", with {spell(policy.columns[rule.column].column.value(float(row[rule.column])))}"
            )
        parts.append(part)
    rest = f"; and {len(rules) - _MOST_NAMED} more" if len(rules) > _MOST_NAMED else ""
    return f"the rule{'s' * (len(rules) > 1)} {'; '.join(parts)}{rest}"


def way_out(policy: Policy, rules: Sequence[Rule], columns: Sequence[int]) -> str:
    names = listing(policy.columns[at].column.name for at in columns)
    return f"Without {the_rules_that(policy, rules)}, changing {names} would do."
