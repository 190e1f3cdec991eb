"""The spread of a prediction, split into the model's doubt and the outcome's own noise."""

from typing import NamedTuple

import numpy as np
from scipy.special import entr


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


def entropies(probabilities: np.ndarray) -> Uncertainty:
    """The same split of the prediction's entropy, in nats, from (draws, rows, classes)."""
    within = entr(probabilities).sum(axis=-1).mean(axis=0)
    return Uncertainty((entr(probabilities.mean(axis=0)).sum(axis=-1) - within).clip(0), within)
