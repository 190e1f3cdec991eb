"""Which of a model's codes stands for which of the table's labels."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from ifonly.errors import InputError, listing
from ifonly.tables.cells import Label, LabelIndex, plain
from ifonly.tables.target import ClassTarget

# In standard errors. A model that has learnt nothing passes it about once in 400 times.
_CLEAR = 3.0


def read_labels_option(labels: Any, target: Any) -> tuple[Label, ...] | None:
    """`labels=` as a code for each class."""
    if labels is None:
        return None
    if not isinstance(target, ClassTarget):
        raise InputError("labels is for classification; leave it out.")
    if isinstance(labels, Mapping):
        codes = {target.position(label): plain(code) for label, code in labels.items()}
        if target.width == 2 and len(codes) == 1:  # the other label has the other of 0 and 1
            codes |= {1 - at: int(not code) for at, code in codes.items() if code in (0, 1)}
        usable = all(isinstance(code, Label) for code in codes.values())
        if usable and len(set(codes.values())) == target.width:
            return tuple(codes[at] for at in range(target.width))
    example = {label: at for at, label in enumerate(target.classes[:3])}
    raise InputError(
        f"labels must give each of {listing(target.classes)} a code of its own, as in {example} "
        f"(--labels {target.classes[0]}=0 on the command line), and cannot be {labels!r}."
    )


def by_name(own: Sequence[Label], wanted: Sequence[Label]) -> tuple[Label, ...] | None:
    """The model's own spelling of each wanted label, if it has them all."""
    index = LabelIndex(own)
    found = [index.find(label) for label in wanted]
    found = [
        index.find(int(label)) if at is None and isinstance(label, bool) else at
        for at, label in zip(found, wanted, strict=True)
    ]
    return None if None in found else tuple(own[at] for at in found if at is not None)


def by_prediction(
    own: Sequence[Label], probabilities: np.ndarray, classes: np.ndarray
) -> tuple[Label, ...] | None:
    """The match under which the model is right, if swapping any two codes is clearly worse."""
    from scipy.optimize import linear_sum_assignment
    from scipy.stats import mannwhitneyu, norm

    if len(np.unique(classes)) != len(own):
        return None
    means = np.array([probabilities[classes == at].mean(axis=0) for at in range(len(own))])
    match = linear_sum_assignment(means, maximize=True)[1]
    for one, other in combinations(range(len(own)), 2):
        lead = probabilities[:, match[one]] - probabilities[:, match[other]]
        test = mannwhitneyu(lead[classes == one], lead[classes == other], alternative="greater")
        if not test.pvalue < norm.sf(_CLEAR):
            return None
    return tuple(own[at] for at in match)
