"""95% confidence intervals."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def named(self, name: str) -> dict[str, float]:
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}


def share(flags: np.ndarray) -> Estimate:
    """With Wilson's interval."""
    if not len(flags):
        return Estimate(np.nan, np.nan, np.nan)
    value, pull = float(np.mean(flags)), ndtri(0.975) ** 2 / len(flags)
    middle = (value + pull / 2) / (1 + pull)
    half = np.sqrt(pull * value * (1 - value) + pull**2 / 4) / (1 + pull)
    return Estimate(value, max(0.0, min(value, middle - half)), min(1.0, max(value, middle + half)))


def mean_size(values: np.ndarray) -> Estimate:
    """Of values that cannot be negative, with Student's interval. NaN values are left out."""
    values = values[~np.isnan(values)]
    if len(values) < 2:
        return Estimate(float(values[0]) if len(values) else np.nan, np.nan, np.nan)
    mean = float(values.mean())
    half = float(stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / np.sqrt(len(values)))
    return Estimate(mean, max(0.0, mean - half), mean + half)
