"""What a plausible search aims at. It is more than the floor, which is only what it settles for."""

from dataclasses import replace

import numpy as np

from ifonly.search.problem import Problem
from ifonly.search.starts import similar_rows
from ifonly.verify.realism import FEWEST_REFERENCES

# Cheapest answers gather at whatever limit they are given, so at the floor they would all be odd.
_AIM = 0.25
# A number moves no farther out than this share of so many similar real rows, at either end.
_TAIL, _SIMILAR = 0.1, 100


def ordinary(problem: Problem) -> Problem:
    """With the usual values of similar rows, and no odder than most real rows or the case itself."""
    realism = problem.verifier.realism
    assert realism is not None
    limit = realism.most_oddness(np.full(len(problem), _AIM), problem.goal)
    limit = np.maximum(limit, realism.oddness(problem.cases.codes))
    return replace(
        problem,
        space=problem.space.within(*_usual_values(problem)),
        most_oddness=np.minimum(problem.most_oddness, limit),
    )


def _usual_values(problem: Problem) -> np.ndarray:
    """The low and the high end for each case and slider."""
    space = problem.space
    ends = np.stack([space.lower, space.upper])
    for cases, similar in similar_rows(problem, _SIMILAR):
        if similar.shape[1] >= FEWEST_REFERENCES:
            values = np.sort(similar[..., space.sliders], axis=1)  # missing ones last
            last = (~np.isnan(values)).sum(axis=1, keepdims=True) - 1
            for end, share in zip(ends, (_TAIL, 1 - _TAIL), strict=True):
                end[cases] = np.take_along_axis(values, np.round(share * last).astype(int), 1)[:, 0]
    return ends
