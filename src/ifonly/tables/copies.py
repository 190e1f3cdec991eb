"""Rows that are copies of each other, as after oversampling or a join that went wrong."""

import numpy as np
import pandas as pd

# The share of rows that repeat, beyond those that would if the columns were independent. Real
# cases also coincide, the more so where columns are few and go together.
_MOST_BY_CHANCE = 0.2


def originals(codes: np.ndarray, outcomes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the rows that are no copy, and each row's place among those."""
    columns, every = [*codes.T, *outcomes.reshape(len(codes), -1).T], np.arange(len(codes))
    places, most = _places(columns), _MOST_BY_CHANCE * len(codes)
    if len(codes) - places.max() > most:
        shuffled = _places(list(map(np.random.default_rng(0).permutation, columns)))
        if shuffled.max() - places.max() > most:
            return np.unique(places, return_index=True)[1], places
    return every, every


def _places(columns: list[np.ndarray]) -> np.ndarray:
    frame = pd.DataFrame(dict(enumerate(columns)), copy=False)
    return pd.factorize(pd.util.hash_pandas_object(frame, index=False))[0]
