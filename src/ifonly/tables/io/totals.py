"""A last row of totals, told by its numbers: it may have no label, or one in any language."""

import logging
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pandas as pd

_FEWEST_SUMMED = 5

_logger = logging.getLogger("ifonly")


def without_totals(source: object, parts: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """`parts` are those of one table, and have the same types."""
    sums: Any = 0.0
    summands: Any = 0
    largest: Any = 0.0
    for part, following in pairwise(chain(parts, [None])):
        assert part is not None
        numbers = part.select_dtypes("number").to_numpy(float, na_value=np.nan)
        above = np.nan_to_num(numbers[: -1 if following is None else None], posinf=0, neginf=0)
        sums, summands = sums + above.sum(axis=0), summands + np.count_nonzero(above, axis=0)
        largest = np.maximum(largest, np.abs(above).max(axis=0, initial=0))
        if following is None and len(part):
            last = numbers[-1]
            telling = np.isfinite(last) & (summands >= _FEWEST_SUMMED)
            summed = telling & np.isclose(last, sums, rtol=1e-4, atol=0) & (np.abs(last) > largest)
            if 2 * summed.sum() > telling.sum():
                _logger.warning(
                    f"The last row of {source} is skipped, as it holds the sums of the others."
                )
                if len(part) > 1:
                    yield part.iloc[:-1]
                return
        yield part
