"""Answers across cases: by column, and by group."""

import numpy as np
import pandas as pd

from ifonly._util import intervals
from ifonly.tables.cells import holds_numbers, spell

# A number column with more values than this is cut into quarters.
_MOST_NUMBERED_GROUPS = 12
_SEARCHED = ("found", "none", "timeout")


def by_column(summary: pd.DataFrame, changes: pd.DataFrame) -> pd.DataFrame:
    """Of each case's cheapest answer, so that the intervals count independent cases."""
    answers = int(((summary["status"] == "found") & (summary["rank"] == 0)).sum())
    return shares_of(changes.loc[changes["rank"] == 0, "column"].value_counts(), answers)


def shares_of(counts: pd.Series, answers: int) -> pd.DataFrame:
    lines = [
        {
            "column": name,
            "answers": count,
            **intervals.share(np.arange(answers) < count).named("share"),
        }
        for name, count in counts.items()
    ]
    return pd.DataFrame(lines, columns=["column", "answers", "share", "share_low", "share_high"])


def by_group(summary: pd.DataFrame, values: pd.Series) -> pd.DataFrame:
    """`values` has a cell for each case, as it stood."""
    cases, name = summary[summary["rank"] == 0].reset_index(drop=True), str(values.name)
    values = values.reset_index(drop=True)
    if holds_numbers(values) and values.nunique() > _MOST_NUMBERED_GROUPS:
        quarters = pd.qcut(values.astype(float), 4, duplicates="drop")
        ends = values.groupby(quarters, observed=False).agg(["min", "max"]).dropna()
        quarters = quarters.cat.remove_unused_categories()
        values = quarters.cat.rename_categories(
            [f"{spell(low)} to {spell(high)}" for low, high in ends.to_numpy()]
        )
    groups, lines = [], []
    for group, own in cases.groupby(values, dropna=False, observed=True):
        searched = own[own["status"].isin(_SEARCHED)]
        found = (searched["status"] == "found").to_numpy()
        groups.append(group)
        lines.append(
            {
                "cases": len(own),
                "searched": len(searched),
                "found": int(found.sum()),
                **intervals.share(found).named("found_rate"),
                **intervals.mean_size(searched["cost"].to_numpy()).named("cost"),
            }
        )
    frame = pd.DataFrame(lines)
    frame.insert(0, f"{name}_group" if name in frame else name, groups)
    return frame
