"""Columns that all but give the target away, as one does that was filled in afterwards."""

import numpy as np
import pandas as pd

from ifonly.errors import listing
from ifonly.tables.copies import originals
from ifonly.tables.target import ClassTarget
from ifonly.tables.training import TrainingData

_MOST_ROWS, _FEWEST_ROWS = 5_000, 50
_FEW_VALUES, _BINS = 12, 32
# The share of a guess's error that a column alone must remove. A real measurement, such as a
# tumour's size, can remove most of it; a code of a few values seldom does.
_AS_A_CODE, _AS_A_MEASUREMENT = 0.7, 0.97


def leaks(data: TrainingData) -> list[str]:
    """A warning, or none."""
    if data.schema.image_shape or len(data.schema.columns) < 2:
        return []
    rows = np.random.default_rng(0).permutation(originals(data.codes, data.outcomes)[0])
    if len(rows := rows[:_MOST_ROWS]) < _FEWEST_ROWS:
        return []
    outcomes, names = data.outcomes[rows], []
    for column, numeric, codes in zip(
        data.schema.columns, data.schema.numeric, data.codes[rows].T, strict=True
    ):
        is_code = len(np.unique(codes)) <= _FEW_VALUES
        if numeric and not is_code:
            codes = np.ceil(pd.Series(codes).rank(pct=True).to_numpy() * _BINS)
        groups = np.unique(codes, return_inverse=True)[1]
        if isinstance(data.target, ClassTarget):
            removed = _of_mistakes(groups, outcomes.astype(int))
        else:
            removed, is_code = max(_of_variance(groups, each) for each in outcomes.T), False
        if removed >= (_AS_A_CODE if is_code else _AS_A_MEASUREMENT):
            names.append(column.name)
    if not names:
        return []
    return [
        f"{'Each of the columns' if len(names) > 1 else 'The column'} {listing(names)} all but "
        "gives the target away; if it is known only after the outcome, leave it out with ignore "
        "(--ignore)."
    ]


def _of_mistakes(groups: np.ndarray, classes: np.ndarray) -> float:
    """Each row is given the commonest class among the others of its group."""
    counts = np.zeros((groups.max() + 1, classes.max() + 1))
    np.add.at(counts, (groups, classes), 1)
    shares = counts.sum(axis=0) / len(classes)
    others = counts[groups] - np.eye(len(shares))[classes] + shares
    return float(1 - (others.argmax(axis=1) != classes).mean() / max(1 - shares.max(), 1e-9))


def _of_variance(groups: np.ndarray, values: np.ndarray) -> float:
    sizes, sums = np.bincount(groups)[groups], np.bincount(groups, values)[groups]
    others = np.where(sizes > 1, (sums - values) / np.maximum(sizes - 1, 1), values.mean())
    return float(1 - ((others - values) ** 2).mean() / max(values.var(), 1e-300))
