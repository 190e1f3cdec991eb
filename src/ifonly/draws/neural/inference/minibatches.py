"""Random batches of rows, gathered a few at a time so that memory does not grow with the table."""

import numpy as np

from ifonly.draws.neural.inference.posterior import Observations

CHUNK = 16


def minibatches(
    data: Observations, random: np.random.Generator, size: int, among: np.ndarray | None = None
) -> Observations:
    """CHUNK batches along a new first axis, each weighted to stand for all the rows `among`."""
    count = len(data.inputs if among is None else among)
    picks = random.integers(count, size=(CHUNK, size))
    inputs, outcomes, weights = (
        part.take(picks if among is None else among[picks], axis=0) for part in data
    )
    return Observations(inputs, outcomes, weights * np.float32(count / size))
