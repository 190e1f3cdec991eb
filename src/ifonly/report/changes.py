"""Changed cells in the words that the rules give them."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ifonly.report.words import plural
from ifonly.rules.column_policy import ColumnPolicy
from ifonly.rules.policy import Policy
from ifonly.tables.cells import spell
from ifonly.tables.decode import differences


class Phrase(NamedTuple):
    """One changed cell."""

    label: str
    old: str
    new: str  # with its range, if it has one
    follows: bool  # from a formula

    def __str__(self) -> str:
        opening = f"so {self.label}" if self.follows else f"{self.label}:"
        return f"{opening} {self.old} → {self.new}"


def phrase(column: ColumnPolicy, old: float, new: float, low: float, high: float) -> Phrase:
    low, high = float(low), float(high)
    text = value_in_words(column, new)
    if low < high:
        least, most = value_in_words(column, low), value_in_words(column, high)
        limits = [f"at least {least}"] * (low > getattr(column.column, "minimum", low))
        limits += [f"at most {most}"] * (high < getattr(column.column, "maximum", high))
        filled = np.isnan(old) and ", and ".join(limits)
        text += f" ({filled or f'anywhere from {least} to {most}'})"
    return Phrase(column.label, value_in_words(column, old), text, column.derived)


def value_in_words(column: ColumnPolicy, code: float) -> str:
    if code != code:
        return "missing"
    return f"{spell(column.column.value(float(code)))} {column.rule.unit or ''}".rstrip(" ")


def changed_columns(policy: Policy, old: np.ndarray, new: np.ndarray) -> list[int]:
    """Of one row: what is to be done, and then what follows from it."""
    changed = np.flatnonzero(differences(old, new)).tolist()
    return sorted(changed, key=lambda at: policy.columns[at].derived)


def phrases(policy: Policy, old: np.ndarray, new: np.ndarray, ranges: np.ndarray) -> list[Phrase]:
    return [
        phrase(policy.columns[at], old[at], new[at], *ranges[:, at])
        for at in changed_columns(policy, old, new)
    ]


def in_words(
    policy: Policy, old: np.ndarray, new: np.ndarray, ranges: np.ndarray, *, images: bool
) -> list[str]:
    """Each row's changes."""
    if images:
        return [
            plural(count, "pixel") * bool(count) for count in differences(old, new).sum(1).tolist()
        ]
    rows = zip(old, new, ranges.swapaxes(0, 1), strict=True)
    return ["; ".join(map(str, phrases(policy, *row))) for row in rows]


def as_frame(
    policy: Policy, lines: pd.DataFrame, old: np.ndarray, new: np.ndarray, ranges: Any
) -> pd.DataFrame:
    """A line for each changed cell."""
    places, positions = np.nonzero(differences(old, new))
    columns = [policy.columns[at].column for at in positions]

    def values(codes: np.ndarray) -> pd.Series:
        pairs = zip(columns, codes[places, positions].tolist(), strict=True)
        return pd.Series(
            [c.value(code) if code == code else None for c, code in pairs], dtype=object
        )

    ends = (
        {}
        if ranges is None
        else dict(zip(("low", "high"), ranges[:, places, positions], strict=True))
    )
    return pd.DataFrame(
        {
            "row": lines["row"].to_numpy()[places],
            "rank": lines["rank"].to_numpy()[places],
            "column": pd.Series([column.name for column in columns], dtype=str),
            "old": values(old),
            "new": values(new),
            **ends,
        }
    )
