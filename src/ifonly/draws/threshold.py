"""From probabilities to the class that is given."""

from typing import NamedTuple

import numpy as np


class Threshold(NamedTuple):
    position: int
    probability: float


def decide(probabilities: np.ndarray, threshold: Threshold | None) -> np.ndarray:
    """The class that is given, for probabilities along the last axis."""
    if threshold is None:
        return probabilities.argmax(axis=-1)
    thresholded = np.arange(probabilities.shape[-1]) == threshold.position
    passes = probabilities[..., threshold.position] >= threshold.probability
    return np.where(
        passes, threshold.position, np.where(thresholded, -1, probabilities).argmax(axis=-1)
    )
