"""The training rows that a model keeps, to tell what real cases look like."""

from typing import NamedTuple

import numpy as np

from ifonly.tables.target import ClassTarget
from ifonly.tables.training import TrainingData

MOST_ROWS = 6_000
_MOST_INPUTS = 5_000_000
_FEWEST_OF_A_CLASS = 150
_REFERENCE_EVERY = 3


class Sample(NamedTuple):
    codes: np.ndarray
    outcomes: np.ndarray  # class positions, or standardised values
    reference: np.ndarray  # a mask of the rows that no detector is fitted on


def draw_sample(data: TrainingData, seed: int) -> tuple[Sample, np.ndarray]:
    """In random order, with a rare class kept whole; and the rows' positions."""
    order = np.random.default_rng(seed).permutation(len(data.codes))
    most = min(MOST_ROWS, _MOST_INPUTS // data.schema.width)
    classes = data.outcomes[order] if isinstance(data.target, ClassTarget) else np.zeros(len(order))
    labels, place = np.unique(classes), np.zeros(len(order), int)
    for label in labels:
        place[classes == label] = np.arange((classes == label).sum())
    protected = place < min(_FEWEST_OF_A_CLASS, most // len(labels))
    kept = np.sort(np.argsort(~protected, kind="stable")[:most])
    rows, reference = order[kept], place[kept] % _REFERENCE_EVERY == 1
    if not reference.any():
        reference[0] = True
    return Sample(np.ascontiguousarray(data.codes[rows]), data.outcomes[rows], reference), rows
