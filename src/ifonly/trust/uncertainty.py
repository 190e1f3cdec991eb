"""The spread of a prediction, split into the model's doubt and the outcome's own noise."""

from typing import NamedTuple

import numpy as np


class Uncertainty(NamedTuple):
    """Variances that add up to that of the outcome."""

    epistemic: np.ndarray  # between the draws: more data would shrink it
    aleatoric: np.ndarray  # within each draw: more data would not


def of_event(probabilities: np.ndarray) -> Uncertainty:
    """`probabilities` has the shape (draws, rows)."""
    return Uncertainty(
        probabilities.var(axis=0), (probabilities * (1 - probabilities)).mean(axis=0)
    )


def of_quantity(means: np.ndarray, noise: np.ndarray) -> Uncertainty:
    """`means` has the shape (draws, rows, outputs), and `noise` (draws, outputs)."""
    return Uncertainty(means.var(axis=0), np.broadcast_to((noise**2).mean(axis=0), means.shape[1:]))
