"""Rules as statements, for the sentences that say what blocks a case or what a row breaks."""

from collections.abc import Sequence

import numpy as np

from ifonly.errors import listing
from ifonly.report.changes import value_in_words
from ifonly.rules.policy import Policy
from ifonly.rules.rule import Rule

_MOST_NAMED = 5
_STATEMENTS = {
    "fixed": "{name!r} is fixed",
    "protected": "{name!r} is protected",
    "min": "{name!r} is at least {rule.min} (min)",
    "max": "{name!r} is at most {rule.max} (max)",
    "max_change": "{name!r} changes by at most {rule.max_change} (max_change)",
    "min_change": "{name!r} changes by at least {rule.min_change} (min_change)",
    "round_to": "{name!r} becomes a multiple of {rule.round_to} (round_to)",
    "gap": "{name!r} keeps out of a wide gap between its real values",
    "sentinel": "{name!r} keeps to its real values, and away from what looks like a code",
    "derived": "{text} (derived)",
    "one_hot": "exactly one of {text} is set (one_hot)",
    "undefined": "{text}, which here divides by zero, or has no value for another reason",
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
    return _STATEMENTS[rule.key].format(name=column.label, rule=column.rule, text=rule.text)


def the_rules_that(policy: Policy, rules: Sequence[Rule], row: np.ndarray | None = None) -> str:
    """With `row`, its value follows each rule on a column."""
    parts = []
    for rule in rules[:_MOST_NAMED]:
        part = f"that {statement(policy, rule)}"
        if row is not None and rule.column is not None and not np.isnan(row[rule.column]):
            part += f", with {value_in_words(policy.columns[rule.column], row[rule.column])}"
        parts.append(part)
    rest = f"; and {len(rules) - _MOST_NAMED} more" if len(rules) > _MOST_NAMED else ""
    return f"the rule{'s' * (len(rules) > 1)} {'; '.join(parts)}{rest}"


def way_out(policy: Policy, rules: Sequence[Rule], columns: Sequence[int]) -> str:
    names = listing(policy.columns[at].label for at in columns)
    return f"Without {the_rules_that(policy, rules)}, changing {names} would do."
