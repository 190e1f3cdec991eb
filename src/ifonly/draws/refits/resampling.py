"""The rows of each refit: a bootstrap sample, with nothing that is rare left out."""

import numpy as np

from ifonly.tables.schema import Schema

# Enough of a class for a learner's own five folds.
_FEWEST_OF_A_CLASS = 5


def bootstrap(
    codes: np.ndarray, classes: np.ndarray | None, schema: Schema, random: np.random.Generator
) -> np.ndarray:
    """How many times each row is taken."""
    counts = np.bincount(random.integers(len(codes), size=len(codes)), minlength=len(codes))
    for label in () if classes is None else np.unique(classes):
        rows = np.flatnonzero(classes == label)
        lacking = min(len(rows), _FEWEST_OF_A_CLASS) - np.count_nonzero(counts[rows])
        if lacking > 0:
            counts[random.permutation(rows[counts[rows] == 0])[:lacking]] = 1
    # An encoder fails on a category that it has not seen, and an imputer drops an empty column.
    for cells, numeric in zip(codes.T, schema.numeric, strict=True):
        kinds = np.isnan(cells) if numeric else np.nan_to_num(cells, nan=-1) + 1
        kinds = kinds.astype(int)
        for kind in np.flatnonzero((np.bincount(kinds) > 0) & (np.bincount(kinds, counts) == 0)):
            counts[random.choice(np.flatnonzero(kinds == kind))] = 1
    return counts
